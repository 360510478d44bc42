"""Reaching a broker, for the daemon and the publisher alike."""

import time
from urllib.parse import urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from spanwatch.credentials import secret, tls_context

TIMEOUT_S = 30.0
FILTERS = 8  # of topics in one request, which is the most that AWS IoT takes


def prepare(client: Client, url: str) -> tuple[str, int]:
    """Give the client its credentials and, for mqtts, verified TLS. Returns the host and port."""
    parts = urlsplit(url)
    secure = parts.scheme == "mqtts"
    if secure:
        client.tls_set_context(tls_context("MQTT"))
    if username := secret("MQTT_USERNAME"):
        client.username_pw_set(username, secret("MQTT_PASSWORD"))
    return parts.hostname or "", parts.port or (8883 if secure else 1883)


def connect(url: str) -> Client:
    """A client without a lasting session, once the broker has accepted it."""
    client = Client(CallbackAPIVersion.VERSION2)
    address = prepare(client, url)
    try:
        client.connect(*address)
    except OSError as error:
        raise ConnectionError(f"cannot reach the broker at {url}: {error}") from None
    deadline = time.monotonic() + TIMEOUT_S
    while not client.is_connected():
        if client.loop() or time.monotonic() > deadline:
            raise ConnectionError(
                f"the broker at {url} refused us; check SPANWATCH_MQTT_USERNAME and SPANWATCH_MQTT_PASSWORD"
            )
    return client
