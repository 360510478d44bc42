"""What leaves the machine: InfluxDB's points, notifications, the state on MQTT, metrics and heartbeats."""
