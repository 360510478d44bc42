"""Gives each message to the readers of the sensors that it is for."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from spanwatch.config import Config, Sensor, Source, Structure
from spanwatch.formats.payloads.cpsens import CpSens
from spanwatch.formats.payloads.limits import MAX_BYTES, Allowance, BadMessage
from spanwatch.formats.payloads.mapping import Mapped, openeew
from spanwatch.formats.payloads.native import Native, native_topic, read_scalar
from spanwatch.formats.payloads.reader import Context, Reader
from spanwatch.samples import UNITS, Reading, SlowQuantity


class Decoded(NamedTuple):
    structure: str  # empty, as the sensor is, where the topic does not tell
    sensor: str
    result: Reading | BadMessage


class Decoder:
    """For one connection to the broker. `notes` are those of an earlier decoder's context."""

    def __init__(self, config: Config, notes: Mapping[str, bytes] = {}) -> None:
        self.context = Context(dict(notes))
        self._readers: dict[str, list[tuple[str, Reader]]] = defaultdict(list)
        self._allowances: dict[str, Allowance] = {}
        self._slow: dict[tuple[str, str], SlowQuantity] = {}
        subscriptions = []
        for structure in config.structures:
            self._slow |= {
                (structure.name, each.id): each.quantity
                for each in structure.sensors
                if each.quantity != "acceleration"
            }
            self._allowances[structure.name] = Allowance(
                len(structure.watched_ids), config.mqtt.messages_per_sensor_s, structure.sample_rate_hz
            )
            subscriptions.append(native_topic(structure.name, "+", "+"))
            for sensor in structure.accelerometers:
                reader = _reader(structure, sensor, self.context)
                for topic in reader.topics:
                    self._readers[topic].append((structure.name, reader))
                if reader.source.topic:
                    subscriptions += reader.topics
        self.subscriptions = list(dict.fromkeys(subscriptions))

    def decode(self, topic: str, payload: bytes, now_ns: int, retained: bool = False) -> list[Decoded]:
        """A `retained` message is the broker's stale copy: good for metadata, but not for samples."""
        decoded = []
        for structure, reader in self._readers.get(topic, ()):
            results: Sequence[Reading | BadMessage]
            try:
                _check_size(payload)
                if retained and topic == reader.topic:
                    raise BadMessage("retained", "it is an old copy; publish samples without the retain flag")
                results = [
                    self._admitted(structure, each, now_ns) for each in reader.read(topic, payload, now_ns)
                ]
            except BadMessage as bad:
                results = [bad.with_traceback(None)]
            decoded += [Decoded(structure, reader.sensor, result) for result in results]
        return decoded if topic in self._readers else [self._unlisted(topic, payload, now_ns)]

    def _unlisted(self, topic: str, payload: bytes, now_ns: int) -> Decoded:
        match topic.split("/"):
            case ["spanwatch", structure, sensor, quantity] if structure in self._allowances:
                try:
                    _check_size(payload)
                    if quantity not in ("accel", *UNITS):
                        raise BadMessage("unknown topic", f"it should end in /accel, /{', /'.join(UNITS)}")
                    # A thermometer need not be listed, and an instrument may have one built in.
                    known = (
                        "temperature" if quantity == "temperature" else self._slow.get((structure, sensor))
                    )
                    if known is None or known != quantity:
                        raise BadMessage("unknown sensor", "the config has no sensor on this topic")
                    reading = read_scalar(sensor, known, payload)
                    return Decoded(structure, sensor, self._admitted(structure, reading, now_ns))
                except BadMessage as bad:
                    return Decoded(structure, sensor, bad.with_traceback(None))
        return Decoded("", "", BadMessage("unknown topic", "the config has nothing on it"))

    def _admitted(self, structure: str, reading: Reading, now_ns: int) -> Reading:
        self._allowances[structure].spend(reading, now_ns)
        return reading


def _check_size(payload: bytes) -> None:
    if len(payload) > MAX_BYTES:
        raise BadMessage("too large", f"{len(payload):,} bytes, and the limit is {MAX_BYTES:,}")


def _reader(structure: Structure, sensor: Sensor, context: Context) -> Reader:
    source = sensor.source or Source()
    kind: type[Reader]
    match source.format:
        case "native":
            kind = Native
        case "json":
            kind = Mapped
        case "openeew":
            kind, source = Mapped, openeew(source, structure.sample_rate_hz)
        case "cpsens":
            kind = CpSens
        case "sparkplug":
            from spanwatch.formats.payloads.sparkplug import Sparkplug  # imports protobuf

            kind = Sparkplug
    topic = source.topic or native_topic(structure.name, sensor.id)
    return kind(sensor.id, source, topic, structure.sample_rate_hz, context)
