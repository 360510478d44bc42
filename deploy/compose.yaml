# Spanwatch with its broker, database and dashboards. See docs/deployment.md.
name: spanwatch

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging: { driver: local }  # which rotates its files

x-spanwatch: &spanwatch
  <<: *service
  build: { context: .., dockerfile: deploy/Dockerfile }
  init: true
  read_only: true
  cap_drop: [ALL]
  tmpfs: [/tmp]
  env_file: [{ path: spanwatch.env, required: false }]
  environment:
    SPANWATCH_MQTT_USERNAME: spanwatch
    SPANWATCH_MQTT_PASSWORD: ${MQTT_PASSWORD:?set it in .env}
    SPANWATCH_INFLUXDB_TOKEN: ${INFLUXDB_TOKEN:?set it in .env}
  volumes:
    - ./config.toml:/etc/spanwatch/config.toml:ro
    - state:/var/lib/spanwatch
  depends_on: [mosquitto]

services:
  spanwatch:
    <<: *spanwatch
    ports: ["${WEB_BIND:-127.0.0.1}:9470:9470"]
    stop_grace_period: 1m
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9470/healthz')"]
      start_period: 1m

  simulator:
    <<: *spanwatch
    profiles: [simulator]
    command: [simulate, --weather, --traffic, moderate]

  mosquitto:
    <<: *service
    image: eclipse-mosquitto:2.0.20
    environment:
      PASSWORD: ${MQTT_PASSWORD:?set it in .env}
    command:
      - sh
      - -ec
      - |
        cd /mosquitto/data
        touch passwords
        chmod 600 passwords
        mosquitto_passwd -b passwords spanwatch "$$PASSWORD"
        chown mosquitto: passwords
        exec mosquitto -c /mosquitto/config/mosquitto.conf
    ports:
      - "${MQTT_BIND:-127.0.0.1}:1883:1883"
      - "${MQTTS_BIND:-127.0.0.1}:8883:8883"
    volumes:
      - ./mosquitto:/mosquitto/config:ro
      - mosquitto:/mosquitto/data

  influxdb:
    <<: *service
    image: influxdb:2.7.11
    environment:
      DOCKER_INFLUXDB_INIT_MODE: setup
      DOCKER_INFLUXDB_INIT_USERNAME: admin
      DOCKER_INFLUXDB_INIT_PASSWORD: ${INFLUXDB_PASSWORD:?set it in .env}
      DOCKER_INFLUXDB_INIT_ADMIN_TOKEN: ${INFLUXDB_TOKEN:?set it in .env}
      DOCKER_INFLUXDB_INIT_ORG: spanwatch
      DOCKER_INFLUXDB_INIT_BUCKET: spanwatch
      INFLUXD_REPORTING_DISABLED: "true"
    volumes:
      - influxdb:/var/lib/influxdb2
      - influxdb-config:/etc/influxdb2

  prometheus:
    <<: *service
    image: prom/prometheus:v2.55.1
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *service
    image: grafana/grafana:11.4.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in .env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/fleet.json
      INFLUXDB_TOKEN: ${INFLUXDB_TOKEN:?set it in .env}
    ports: ["${WEB_BIND:-127.0.0.1}:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  state:
  mosquitto:
  influxdb:
  influxdb-config:
  prometheus:
  grafana:
