"""Readings to a broker, as sensors would send them."""

import heapq
import itertools
import math
import time
from collections import deque
from collections.abc import Iterable, Iterator
from threading import Event

from paho.mqtt.client import MQTTMessageInfo

from spanwatch.config import Structure
from spanwatch.formats.payloads import encode
from spanwatch.mqtt import TIMEOUT_S, connect
from spanwatch.samples import NS, Block, Reading

LONGEST_PACKET_S = 20.0
MOST_SAMPLES = 8192
MESSAGES_PER_S = 200  # a broker does not tell publishers of a slow subscriber, it drops; so stay well below
UNACKNOWLEDGED = 20


def publish(
    url: str,
    structure: Structure,
    readings: Iterable[Reading],
    speed: float | None,
    stop: Event | None = None,
) -> None:
    """Send the readings at `speed` times real time, or as fast as is safe, and wait for the broker.

    Once `stop` is set, the rest is left unsent.
    """
    packet_s = min(max(1.0, (speed or math.inf) / 10), LONGEST_PACKET_S)
    client = connect(url)
    client.loop_start()
    waiting: deque[MQTTMessageInfo] = deque()
    try:
        for reading in _paced(split(readings, packet_s), speed):
            if stop and stop.is_set():
                break
            waiting.append(client.publish(*encode(structure.name, reading), qos=1))
            if len(waiting) >= UNACKNOWLEDGED:
                _await(waiting.popleft(), url)
        for message in waiting:
            _await(message, url)
    finally:
        client.disconnect()
        client.loop_stop()


def _await(message: MQTTMessageInfo, url: str) -> None:
    if not message.rc:
        message.wait_for_publish(TIMEOUT_S)
    if message.rc or not message.is_published():
        raise ConnectionError(f"the broker at {url} stopped acknowledging messages")


def split(readings: Iterable[Reading], packet_s: float) -> Iterator[tuple[int, Reading]]:
    """Short packets with the time at which each is complete, in that order across the sensors."""
    heap: list[tuple[int, int, Reading]] = []
    order = itertools.count()
    for reading in readings:
        start_ns = reading.time_ns
        while heap and heap[0][0] <= start_ns:
            yield heapq.heappop(heap)[::2]
        if reading.quantity == "acceleration":
            size = min(math.ceil(packet_s * reading.fs), MOST_SAMPLES)
            for first in range(0, len(reading.values), size):
                at_ns = start_ns + round(first * NS / reading.fs)
                packet = Block(reading.sensor, at_ns, reading.fs, reading.values[first : first + size])
                heapq.heappush(heap, (packet.end_ns, next(order), packet))
        else:
            heapq.heappush(heap, (start_ns, next(order), reading))
    while heap:
        yield heapq.heappop(heap)[::2]


def _paced(packets: Iterable[tuple[int, Reading]], speed: float | None) -> Iterator[Reading]:
    started, first_ns = time.monotonic(), None
    allowed = started
    for due_ns, reading in packets:
        first_ns = due_ns if first_ns is None else first_ns
        now = time.monotonic()
        due = started + (due_ns - first_ns) / NS / (speed or math.inf)
        allowed = max(allowed + 1 / MESSAGES_PER_S, now - 0.5)  # bursts of half a second's worth are fine
        time.sleep(max(due - now, allowed - now, 0))
        yield reading
