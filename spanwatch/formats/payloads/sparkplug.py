"""Sparkplug B: a metric that holds an array of samples, or one sample each time it occurs."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from spanwatch.formats.payloads.limits import MAX_SAMPLES, BadMessage
from spanwatch.formats.payloads.reader import Reader, unpack
from spanwatch.samples import NS, Array, Block

BOOLEAN = 11
SCALARS = {9: "float_value", 10: "double_value"}
ARRAYS = {23: "<i2", 24: "<i4", 30: "<f4", 31: "<f8"}
MS = NS // 1000
REBIRTH_NS = 10 * NS  # between requests for one
MAX_PIECES = 256  # of one sensor's samples, in a message

_FIELDS = {
    "Metric": {
        "name": (1, "BYTES"),
        "alias": (2, "UINT64"),
        "timestamp": (3, "UINT64"),
        "datatype": (4, "UINT32"),
        "is_null": (7, "BOOL"),
        "float_value": (12, "FLOAT"),
        "double_value": (13, "DOUBLE"),
        "boolean_value": (14, "BOOL"),
        "bytes_value": (16, "BYTES"),
    },
    "Payload": {"timestamp": (1, "UINT64")},
}


def _payload_class() -> Any:
    """The part of the schema that is used. Protobuf skips the rest, and with it all nesting."""
    schema: Any = descriptor_pb2.FileDescriptorProto(name="sparkplug")
    for message, fields in _FIELDS.items():
        described = schema.message_type.add(name=message)
        for name, (number, kind) in fields.items():
            described.field.add(name=name, number=number, type=f"TYPE_{kind}", label="LABEL_OPTIONAL")
    described.field.add(name="metrics", number=2, type_name="Metric", label="LABEL_REPEATED")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Payload"))


Payload = _payload_class()


@lru_cache(maxsize=1)  # several sensors read the same message
def _parse(payload: bytes) -> Any:
    try:
        message = Payload.FromString(payload)
    except DecodeError:
        raise BadMessage("malformed", "it is not a Sparkplug B payload") from None
    if len(message.metrics) > MAX_SAMPLES:
        raise BadMessage("too large", f"over {MAX_SAMPLES:,} metrics")
    return message


@dataclass
class Sparkplug(Reader):
    born: bool = False  # Never kept across connections: a birth that was missed may have moved the aliases.
    alias: int | None = None
    datatype: int = 0
    asked_ns: int = 0

    @property
    def topics(self) -> list[str]:
        namespace, group, kind, *device = self.topic.split("/")
        birth = "/".join([namespace, group, f"{kind[0]}BIRTH", *device])
        return list(dict.fromkeys([self.topic, birth, self._node_topic("NBIRTH")]))

    def read(self, topic: str, payload: bytes, now_ns: int) -> list[Block]:
        message, name = _parse(payload), (self.source.metric or "").encode()
        if topic != self.topic:
            self._learn(topic, [metric for metric in message.metrics if metric.name == name])
            return []
        own = [m for m in message.metrics if m.name == name or (not m.name and m.alias == self.alias)]
        if not self.born and not (own and all(metric.datatype for metric in own)):
            if own or not all(metric.name for metric in message.metrics):
                self._ask_rebirth(now_ns)
                raise BadMessage("no metadata", "its birth was not seen, and is asked for")
            return []
        return self._joined([((m.timestamp or message.timestamp) * MS, self._samples(m)) for m in own])

    def _learn(self, topic: str, declared: list[Any]) -> None:
        self.born, self.alias = topic.count("/") == self.topic.count("/"), None
        if self.born and not declared:
            raise BadMessage("bad field", f"the birth declares no metric {self.source.metric!r}")
        if self.born:
            self.alias = declared[0].alias if declared[0].HasField("alias") else None
            self.datatype = declared[0].datatype

    def _samples(self, metric: Any) -> Array:
        datatype = metric.datatype or self.datatype
        if datatype in ARRAYS:
            return unpack(metric.bytes_value, ARRAYS[datatype])
        if datatype not in SCALARS:
            raise BadMessage("bad field", f"datatype {datatype} is no float, and no array of numbers")
        present = metric.HasField(SCALARS[datatype]) and not metric.is_null
        return np.array([getattr(metric, SCALARS[datatype]) if present else math.nan])

    def _joined(self, pieces: list[tuple[int, Array]]) -> list[Block]:
        """Single samples that follow one another make one block."""
        step_ns = NS / (self.source.rate_hz or self.nominal_hz)
        tolerance_ns = max(step_ns / 2, MS)  # timestamps are whole milliseconds
        runs: list[tuple[int, list[Array]]] = []
        for time_ns, samples in pieces:
            single = runs and len(samples) == len(runs[-1][1][0]) == 1 and self.source.stamp != "last"
            if single and abs(time_ns - runs[-1][0] - len(runs[-1][1]) * step_ns) < tolerance_ns:
                runs[-1][1].append(samples)
            elif len(samples):
                runs.append((time_ns, [samples]))
        if len(runs) > MAX_PIECES:
            raise BadMessage("too large", f"over {MAX_PIECES} separate runs of samples; check rate_hz")
        if not all(time_ns for time_ns, _ in runs):
            raise BadMessage("bad field", "it has no timestamp")
        return [self.block(time_ns, None, np.concatenate(parts)) for time_ns, parts in runs]

    def _ask_rebirth(self, now_ns: int) -> None:
        if abs(now_ns - self.asked_ns) >= REBIRTH_NS:
            self.asked_ns, command = now_ns, Payload(timestamp=now_ns // MS)
            command.metrics.add(name=b"Node Control/Rebirth", datatype=BOOLEAN, boolean_value=True)
            self.context.requests[self._node_topic("NCMD")] = command.SerializeToString()

    def _node_topic(self, kind: str) -> str:
        namespace, group, _, node, *_ = self.topic.split("/")
        return "/".join([namespace, group, kind, node])
