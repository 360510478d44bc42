"""A monitor's state as plain data, from which it goes on exactly as it would have.

The state is all that lies under the monitor: numbers, text, containers, arrays and this package's classes.
Shared objects stay shared, and arrays keep their layout, on which the last bits of a product depend.
Restoring makes no object of any other class.
"""

import hashlib
import sys
from collections import Counter, deque
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct, msgpack

from spanwatch.samples import Array

CONSTANTS = {"Structure", "Baseline", "Model", "Locator"}  # left out, and taken from a new monitor
CONTAINERS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
MAPPINGS: dict[str, Any] = {kind.__name__: kind for kind in (dict, Counter)}


def signature(*constants: object) -> str:
    """A checkpoint holds only for the code that made it, and for constants that print the same."""
    return hashlib.sha256(_code_digest() + repr(constants).encode()).hexdigest()


def save(state: object) -> bytes:
    return msgpack.encode(_Saver().node(state))


def restore[T](data: bytes, new: T) -> T:
    """The saved state, with the constants of `new`, which is the same thing newly made."""
    saver = _Saver()
    saver.node(new)
    restored: T = _Restorer(saver.constants).value(msgpack.decode(data))
    return restored


@cache
def _code_digest() -> bytes:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


class _Saver:
    """Each node but the plainest is a list: its kind, and then its contents."""

    def __init__(self) -> None:
        self.constants: dict[str, object] = {}
        self._seen: dict[int, tuple[int, object]] = {}  # holds each object, so that its id is not reused

    def node(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str, bytes):
            return value
        if id(value) in self._seen:
            return ["seen", self._seen[id(value)][0]]
        node = self._contents(value)
        self._seen[id(value)] = len(self._seen), value
        return node

    def _contents(self, value: Any) -> list[Any]:
        kind, name = type(value), type(value).__name__
        if isinstance(value, np.ndarray):
            return self._array(value)
        if isinstance(value, np.generic):
            return ["scalar", value.dtype.str, value.tobytes()]
        if kind in (slice, range):
            return [name, *map(self.node, (value.start, value.stop, value.step))]
        if kind is deque:
            return [name, value.maxlen, *map(self.node, value)]
        if CONTAINERS.get(name) is kind:
            return [name, *map(self.node, value)]
        if MAPPINGS.get(name) is kind:
            return [name, *([self.node(key), self.node(item)] for key, item in value.items())]
        if not kind.__module__.startswith("spanwatch."):
            raise TypeError(f"a checkpoint cannot hold a {kind.__module__}.{name}")
        if name in CONSTANTS:
            self.constants[name] = value
            return ["constant", name]
        names = getattr(kind, "_fields", None) or getattr(kind, "__slots__", None) or vars(value)
        return ["object", kind.__module__, name, {key: self.node(getattr(value, key)) for key in names}]

    def _array(self, array: Array) -> list[Any]:
        owner, base = array, array.base
        while base is not None:
            owner, base = base if isinstance(base, np.ndarray) else owner, getattr(base, "base", None)
        layout = [array.dtype.str, array.shape, array.strides]
        if owner is array:
            return ["array", array.ravel("K").tobytes(), *layout]
        return ["view", self.node(owner), array.ctypes.data - owner.ctypes.data, *layout]


class _Restorer:
    def __init__(self, constants: dict[str, object]) -> None:
        self._constants = constants
        self._seen: list[Any] = []

    def value(self, node: Any) -> Any:
        if not isinstance(node, list):
            return node
        if node[0] == "seen":
            return self._seen[node[1]]
        self._seen.append(value := self._built(node))
        return value

    def _built(self, node: list[Any]) -> Any:
        match node:
            case ["array", data, dtype, shape, strides]:
                memory = np.frombuffer(data, dtype).copy()
                return np.ndarray(shape, memory.dtype, memory, 0, strides)
            case ["view", owner, offset, dtype, shape, strides] if not np.dtype(dtype).hasobject:
                return np.ndarray(shape, dtype, self.value(owner).base, offset, strides)
            case ["scalar", dtype, data]:
                return np.frombuffer(data, dtype)[0]
            case ["slice" | "range" as name, *parts]:
                return {"slice": slice, "range": range}[name](*map(self.value, parts))
            case ["deque", length, *items]:
                return deque(map(self.value, items), length)
            case [name, *items] if name in CONTAINERS:
                return CONTAINERS[name](map(self.value, items))
            case [name, *pairs] if name in MAPPINGS:
                return MAPPINGS[name]({self.value(key): self.value(item) for key, item in pairs})
            case ["constant", name]:
                return self._constants[name]
            case ["object", module, name, fields]:
                kind = getattr(sys.modules[module], name)
                if isinstance(kind, type) and kind.__module__.startswith("spanwatch."):
                    return _instance(kind, {key: self.value(item) for key, item in fields.items()})
        raise ValueError("the checkpoint is damaged")


def _instance(kind: type, fields: dict[str, Any]) -> Any:
    if issubclass(kind, tuple | Struct):
        return kind(**fields)
    made: Any = object.__new__(kind)
    for name, value in fields.items():
        object.__setattr__(made, name, value)
    return made
