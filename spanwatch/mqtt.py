"""Reaching a broker, for the daemon and the publisher alike."""

from urllib.parse import urlsplit

from paho.mqtt.client import Client

from spanwatch.credentials import secret, tls_context


def prepare(client: Client, url: str) -> tuple[str, int]:
    """Give the client its credentials and, for mqtts, verified TLS. Returns the host and port."""
    parts = urlsplit(url)
    secure = parts.scheme == "mqtts"
    if secure:
        client.tls_set_context(tls_context("MQTT"))
    if username := secret("MQTT_USERNAME"):
        client.username_pw_set(username, secret("MQTT_PASSWORD"))
    return parts.hostname or "", parts.port or (8883 if secure else 1883)
