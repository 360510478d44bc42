"""The modes of every window, kept for good, from which a baseline can be made once the samples are gone."""

import zlib
from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from spanwatch.config import Sensor, Structure
from spanwatch.monitor.assessment import Assessment
from spanwatch.samples import Array
from spanwatch.store.database import Database, pack, unpack

BATCH = 1000


class KeptWindow(Struct, frozen=True, array_like=True):
    time_ns: int
    seconds: float
    thermometers_c: dict[str, float]
    sensors: tuple[str, ...]
    modes: bytes  # little-endian float32: for each mode its frequency in Hz, and then its shape
    places: tuple[int, ...] = ()  # a checksum of where each sensor was; the oldest windows lack it

    @property
    def table(self) -> Array:
        return np.frombuffer(self.modes, "<f4").reshape(-1, 1 + len(self.sensors)).astype(float)

    def shapes_at(self, sensor: Sensor, former_name: str) -> Array:
        """Each mode's entry for a sensor, or 0 if it was then absent or somewhere else."""
        for name in (sensor.id, former_name):
            if name in self.sensors:
                column = self.sensors.index(name)
                if not self.places or self.places[column] == _place(sensor):
                    return self.table[:, 1 + column]
        return np.zeros(len(self.table))


class Windows:
    def __init__(self, db: Database) -> None:
        self._db = db

    def keep(self, structure: Structure, verdict: Assessment) -> None:
        """If it is the one verdict in a window's length that shares no samples with the last kept."""
        hop = structure.last_hop(verdict.time_ns)
        whole = structure.report_every_s or 2 * verdict.window_s >= structure.window_s
        if verdict.modes and whole and hop % structure.window_hops == 0:
            modes = np.array([(mode.frequency_hz, *mode.shape) for mode in verdict.modes.values()], "<f4")
            kept = KeptWindow(
                verdict.time_ns,
                verdict.window_s,
                verdict.thermometers_c,
                structure.deck_ids,
                modes.tobytes(),
                tuple(map(_place, structure.deck_sensors)),
            )
            self._db.execute(
                "REPLACE INTO windows VALUES (?, ?, ?)", (structure.name, kept.time_ns, pack(kept))
            )

    def between(self, structure_name: str, from_ns: int, to_ns: int) -> Iterator[KeptWindow]:
        """Those that end in a period. In batches, since an open cursor keeps the log from being recycled."""
        query = f"""SELECT modes FROM windows WHERE structure = ? AND time_ns BETWEEN ? AND ?
                    ORDER BY time_ns LIMIT {BATCH}"""
        while rows := self._db.execute(query, (structure_name, from_ns, to_ns)).fetchall():
            batch = [unpack(packed, KeptWindow) for [packed] in rows]
            yield from batch
            from_ns = batch[-1].time_ns + 1


def _place(sensor: Sensor) -> int:
    return zlib.crc32(f"{sensor.x_m:z.3f} {sensor.y_m:z.3f} {sensor.z_m:z.3f} {sensor.direction}".encode())
