"""An edge box under a simulated clock: the real intake, store, monitor and alert policy, without a broker."""

from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from threading import Event
from typing import Self

from spanwatch.alerts.alert import Alert, Notice
from spanwatch.commissioning.files import baseline_path, model_path
from spanwatch.config import Config, Structure
from spanwatch.daemon.analysis import Analysis
from spanwatch.daemon.holding import QUIET_S
from spanwatch.daemon.intake import Intake
from spanwatch.detection.baseline import Baseline
from spanwatch.formats.payloads import encode, encode_binary
from spanwatch.models.model import Model
from spanwatch.monitor.assessment import Assessment
from spanwatch.outputs.health import Health
from spanwatch.outputs.metrics import Metrics
from spanwatch.samples import NS, Reading
from spanwatch.store.disk import Disk
from spanwatch.store.outbox import Address
from spanwatch.store.store import Store

Arrival = tuple[float, Reading]  # when it reaches the box, in seconds since 1970
TICK_S = 5.0


def on_time(readings: Iterable[Reading]) -> list[Arrival]:
    return [(reading.end_ns / NS, reading) for reading in readings]


class Box:
    def __init__(
        self, folder: Path, structure: Structure, baseline: Baseline | None = None, model: Model | None = None
    ) -> None:
        self.structure, self.now_s = structure, 0.0
        self.notices: list[tuple[float, Notice]] = []  # each with the time at which it could be sent
        self.said: list[Assessment] = []  # every verdict, also those that were later replaced
        self.closed_s: dict[int | None, float] = {}  # when people saw each alert close, by its number
        self.metrics, self._folder, self._stop = Metrics(), folder, Event()
        self.store = Store(folder, durable=False, clock=lambda: self.now_s)
        self.store.wall_clock = self.store.clock
        self.store.route([Address("person", "person", (Notice, Assessment, Alert))])
        self.commission(baseline, model)
        self.restart()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.store.db.close()

    @property
    def config(self) -> Config:
        return Config((self.structure,), state_dir=str(self._folder), device="cpu")

    @property
    def verdicts(self) -> list[Assessment]:
        """As they now stand in the store."""
        return list(self.store.results(self.structure.name, 0, 2**62))

    @property
    def dropped(self) -> Counter[str]:
        [family] = self.metrics.dropped.collect()
        return Counter({s.labels["cause"]: s.value for s in family.samples if s.name.endswith("_total")})

    def commission(self, baseline: Baseline | None, model: Model | None = None) -> None:
        if baseline:
            baseline.save(baseline_path(self.config, self.structure))
        if model:
            model.save(model_path(self.config, self.structure))

    def restart(self) -> None:
        """As after a kill."""
        self.health = Health([self.structure], Disk(self._folder))
        parts = self.config, self.store, self.metrics, self.health, Event()
        self._intake, self._analysis = Intake(*parts), Analysis(*parts)
        self._analysis.resume(self._stop)

    def receive(self, arrivals: Iterable[Arrival]) -> None:
        for time_s, together in groupby(sorted(arrivals, key=itemgetter(0)), key=itemgetter(0)):
            self.now_s = self.now_s or time_s
            self._pass(time_s - self.now_s)
            for _, reading in together:
                encoded = encode_binary if reading.quantity == "acceleration" else encode
                self._intake.take(*encoded(self.structure.name, reading), self.now_s)
            self._intake.commit(self._stop, self.now_s)
            self._work()
        self._release()

    def _pass(self, seconds: float) -> None:
        """Time without messages, after some of which the intake stores all that it holds."""
        if seconds > QUIET_S:
            self.now_s, seconds = self.now_s + QUIET_S, seconds - QUIET_S
            self._release()
        self.wait(seconds)

    def _release(self) -> None:
        self._intake.commit(self._stop)
        self._work()

    def wait(self, seconds: float) -> None:
        until_s = self.now_s + max(seconds, 0)
        while self.now_s + TICK_S < until_s:
            self.now_s += TICK_S
            self._work()
        self.now_s = until_s

    def _work(self) -> None:
        while self._analysis.turn(self._stop):
            pass
        while items := self.store.outbox.peek("person", 1000):
            self.store.outbox.remove(items)
            self.notices += [(self.now_s, item) for item in items.values() if isinstance(item, Notice)]
            self.said += [
                item for item in items.values() if isinstance(item, Assessment) and not item.is_early
            ]
            alerts = [item for item in items.values() if isinstance(item, Alert)]
            self.closed_s |= {alert.id: self.now_s for alert in alerts if not alert.is_open}
