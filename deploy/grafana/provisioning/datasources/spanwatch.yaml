apiVersion: 1
datasources:
  - name: InfluxDB
    uid: influxdb
    type: influxdb
    access: proxy
    url: http://influxdb:8086
    isDefault: true
    jsonData: { dbName: spanwatch, httpMode: POST, httpHeaderName1: Authorization, timeInterval: 30s }
    secureJsonData: { httpHeaderValue1: "Token ${INFLUXDB_TOKEN}" }
  - name: Prometheus
    uid: prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
