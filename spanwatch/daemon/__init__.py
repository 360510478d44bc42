"""The service: MQTT intake, InfluxDB, notifications and HTTP."""
