"""MQTT messages, to and from readings."""

from spanwatch.formats.payloads.decoder import Decoder
from spanwatch.formats.payloads.limits import MAX_BYTES, BadMessage
from spanwatch.formats.payloads.native import encode, encode_binary

__all__ = ["MAX_BYTES", "BadMessage", "Decoder", "encode", "encode_binary"]
