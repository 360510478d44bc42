"""MQTT payloads and recording files, to and from sample blocks."""
