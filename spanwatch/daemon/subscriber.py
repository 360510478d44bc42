"""A paho client that takes and acknowledges messages in bulk.

paho makes several system calls and builds large objects for each message, which costs more than to decode
and store it. It still does all else: the connection, TLS, subscriptions and keepalive.
"""

import select
import ssl
import struct
import time
from collections.abc import Sequence
from typing import NamedTuple

from paho.mqtt.client import PUBACK, PUBLISH, Client
from paho.mqtt.enums import MQTTErrorCode, MQTTProtocolVersion

READ_BYTES = 2**18


class Message(NamedTuple):
    topic: str
    payload: bytes
    retained: bool
    id: int | None  # None at QoS 0, which is not acknowledged


class Subscriber(Client):
    """For subscriptions of QoS 0 or 1."""

    def reconnect(self) -> MQTTErrorCode:
        self._unread, self._for_paho = bytearray(), bytearray()
        self._messages: list[Message] = []
        return super().reconnect()

    def exchange(self, timeout_s: float) -> list[Message] | None:
        """As `loop`. Returns the messages that have come, or None once the connection is lost."""
        if (connection := self.socket()) is None:
            return None
        if not (isinstance(connection, ssl.SSLSocket) and connection.pending()):
            waiter = select.poll()
            waiter.register(connection, select.POLLIN | select.POLLOUT * self.want_write())
            waiter.poll(1000 * timeout_s)
        failure = self.loop_read()
        while self._for_paho and not failure:
            failure = self.loop_read()
        messages, self._messages = self._messages, []
        is_lost = failure or self.loop_write() or self.loop_misc()
        return None if is_lost and not messages else messages

    def acknowledge(self, ids: Sequence[int]) -> None:
        """In the order in which the messages came."""
        if ids:
            packets = b"".join([struct.pack("!BBH", PUBACK, 2, each) for each in ids])
            self._packet_queue(PUBACK, packets, ids[-1], 1)

    def _sock_recv(self, bufsize: int) -> bytes:
        """paho reads through here, and is given every packet but the messages."""
        if not self._for_paho:
            if not (data := super()._sock_recv(READ_BYTES)):
                return data
            self._unread += data
            self._last_bytes_received = time.monotonic()
            self._sort_packets()
            if not self._for_paho:
                raise BlockingIOError
        data = bytes(self._for_paho[:bufsize])
        del self._for_paho[:bufsize]
        return data

    def _sort_packets(self) -> None:
        data, start = self._unread, 0
        while (extent := _variable_length(data, start + 1)) and extent[1] <= len(data):
            body, end = extent
            if data[start] & 0xF0 == PUBLISH:
                self._messages.append(self._message(data[start], bytes(data[body:end])))
            else:
                self._for_paho += data[start:end]
            start = end
        del data[:start]

    def _message(self, flags: int, body: bytes) -> Message:
        """See section 3.3 of the MQTT standard."""
        topic_end = 2 + int.from_bytes(body[:2])
        start = topic_end + 2 * bool(flags & 0b110)
        id = int.from_bytes(body[topic_end:start]) or None
        if self._protocol == MQTTProtocolVersion.MQTTv5:  # the properties are skipped
            start = (_variable_length(body, start) or (0, len(body)))[1]
        return Message(body[2:topic_end].decode(errors="replace"), body[start:], bool(flags & 1), id)


def _variable_length(data: bytes | bytearray, at: int) -> tuple[int, int] | None:
    """Where the part starts and ends whose length is written here; None if that length is cut short."""
    length = shift = 0
    while at < len(data):
        byte, at = data[at], at + 1
        length, shift = length | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            return at, at + length
    return None
