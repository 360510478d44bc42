"""Random histories of a bridge and its sensors in the field, and the promises that must hold through each."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import numpy as np
from msgspec.structs import replace

from spanwatch.config import EXAMPLES, load_config
from spanwatch.detection.baseline import Baseline
from spanwatch.finding import CHANGES, LOSSES, Cause
from spanwatch.models.model import Model
from spanwatch.monitor.examiner import BLIND, Examiner
from spanwatch.samples import DAY_S, NS, Block, Reading, Scalar
from spanwatch.simulator.bridge import Bridge
from spanwatch.simulator.events import Damage, Event, Impact, Queue, SensorFault
from spanwatch.simulator.publisher import split
from spanwatch.simulator.weather import Weather
from spanwatch.streams.watermarks import UPLOAD_PAUSE_S
from testbed.box import Arrival, Box, on_time
from testbed.traffic import START_NS, learned

# The window is a fifth of the default, so that a history of eight windows takes about a second.
STRUCTURE = replace(
    load_config(EXAMPLES / "three-span.toml").structures[0], name="bridge", window_s=320, hop_s=10
)
SECONDS, PACKET_S, START_S = 2600, 10, START_NS // NS + 86_400
ORDERS = ("in turn", "newest first", "shuffled", "together", "live first")
STRIKE_N_S = 100_000
EDGE = 40  # samples around a gap or a step of a clock, which cannot be interpolated
MISREADINGS = {
    "fails": lambda _: -127.0,
    "sticks": lambda _: 0.0,
    "reads high": lambda celsius: celsius + 15,
    "reads low": lambda celsius: celsius - 15,
}


class Season(Weather):
    """The baseline's climate, some days on."""

    def __init__(self, days: int) -> None:
        super().__init__(0)
        self.days = days

    def air_c(self, time_s: float) -> float:
        return super().air_c(time_s + self.days * DAY_S)

    def deck_c(self, time_s: float) -> float:
        return super().deck_c(time_s + self.days * DAY_S)


@dataclass
class History:
    story: list[str] = field(default_factory=list)  # in words, for whoever must look into a violation
    events: list[Event] = field(default_factory=list)
    arrivals: list[Arrival] = field(default_factory=list)
    restarts_s: list[float] = field(default_factory=list)
    misreads: bool = False  # whether the thermometer fails


def uploaded(
    arrivals: list[Arrival],
    sensors: set[str],
    from_s: float,
    to_s: float,
    order: str,
    rng: np.random.Generator,
) -> list[Arrival]:
    """The link to these sensors is down for a time. They then send what they kept, at 20 times real time."""
    held = [r for at_s, r in arrivals if from_s <= at_s < to_s and r.sensor in sensors]
    rest = [(at_s, r) for at_s, r in arrivals if not (from_s <= at_s < to_s and r.sensor in sensors)]
    if order == "shuffled":
        held = [held[i] for i in rng.permutation(len(held))]
    elif order != "together":
        held = sorted(held[::-1] if order == "newest first" else held, key=lambda reading: reading.sensor)
    began_s = to_s + 120 * (order == "live first")
    sent = [
        (began_s + round(i * (to_s - from_s) / 20 / len(held)), reading) for i, reading in enumerate(held)
    ]
    if order not in ("in turn", "together"):
        return rest + sent
    free_s = {reading.sensor: at_s for at_s, reading in sent}  # what is new waits behind the backlog
    return sent + [(max(at_s, free_s.get(r.sensor, 0)) if at_s >= to_s else at_s, r) for at_s, r in rest]


def draw(seed: int) -> History:
    rng, history, ids = np.random.default_rng([seed, 13]), History(), STRUCTURE.deck_ids
    events, story = history.events, history.story

    def some() -> set[str]:
        return set(map(str, rng.choice(ids, rng.choice([1, 1, 2, 4, 5, 5]), replace=False)))

    def spell(what: str, longest_s: float) -> tuple[set[str], float, float]:
        sensors, from_s = some(), int(rng.uniform(100, SECONDS - 600))
        to_s = min(from_s + int(rng.uniform(20, longest_s)), SECONDS - 100)
        story.append(f"{what} {sorted(sensors)} {from_s} to {to_s}")
        return sensors, START_S + from_s, START_S + to_s

    if rng.random() < 0.5:
        zone = STRUCTURE.zones[rng.integers(3)]
        events.append(Damage(int(rng.uniform(400, 1800)), zone.from_m, zone.to_m, 0.4))
    for _ in range(rng.poisson(0.5)):
        events.append(Impact(int(rng.uniform(50, SECONDS - 50)), rng.uniform(8, 14), STRIKE_N_S))
    if offset_s := rng.choice([0, 0, 0.005, 0.5]):
        events += [SensorFault(0, sensor, "skew", rng.uniform(-offset_s, offset_s)) for sensor in ids]
    if rng.random() < 0.3:
        events += [SensorFault(0, sensor, "drift", rng.uniform(-50, 50)) for sensor in ids]
    for _ in range(rng.poisson(0.4)):
        step_s = rng.choice([0.004, 0.05, 0.4, 37]) * rng.choice([-1, 1])
        events.append(SensorFault(20 * rng.integers(SECONDS // 20), str(rng.choice(ids)), "skew", step_s))
    outdoors = np.random.default_rng([seed, 15])
    for _ in range(outdoors.poisson(0.3)):
        from_m, to_m = sorted(outdoors.choice(STRUCTURE.supports_m, 2, replace=False).tolist())
        kg_per_m = round(outdoors.uniform(0.01, 0.08) * STRUCTURE.beam.mass_kg_per_m)
        at_s, seconds = (20 * outdoors.integers(5, (110, 45))).tolist()
        events.append(Queue(at_s, from_m, to_m, kg_per_m, seconds))
    weather = Season(int(outdoors.integers(365)) * (outdoors.random() < 0.6))
    story.append(f"the weather of {weather.days} days later")
    bridge = Bridge(STRUCTURE, "dense", weather=weather, events=events)
    stream = bridge.stream(SECONDS, start_ns=START_S * NS, seed=seed + 100)
    arrivals = [
        (round(at_s - _clock_error_s(events, reading)), reading)
        for at_s, reading in on_time(reading for _, reading in split(stream.readings(), PACKET_S))
    ]
    if outdoors.random() < 0.3:
        how, from_s = str(outdoors.choice(list(MISREADINGS))), START_S + int(outdoors.uniform(0, SECONDS))
        history.misreads = True
        story.append(f"the thermometer {how} from {from_s - START_S}")
        arrivals = [(at_s, _misread(r, how) if at_s >= from_s else r) for at_s, r in arrivals]
    for _ in range(rng.poisson(0.3)):
        sensors, from_s, to_s = spell("null", 1500)
        arrivals = [
            (at_s, _null(r) if from_s <= at_s < to_s and r.sensor in sensors else r) for at_s, r in arrivals
        ]
    for _ in range(rng.poisson(0.6)):
        sensors, from_s, to_s = spell("dead", rng.choice([100, 3000]))
        arrivals = [(at_s, r) for at_s, r in arrivals if not (from_s <= at_s < to_s and r.sensor in sensors)]
    if rng.random() < 0.3:
        sensor, lag_s = str(rng.choice(ids)), int(rng.choice([6, 45, 200]))
        story.append(f"{sensor} lags {lag_s}")
        arrivals = [(at_s + lag_s * (r.sensor == sensor), r) for at_s, r in arrivals]
    for _ in range(rng.poisson(0.8)):
        order = str(rng.choice(ORDERS))
        arrivals = uploaded(arrivals, *spell(f"backlog, {order},", 1200), order, rng)
    history.arrivals = sorted(arrivals, key=lambda arrival: arrival[0])
    history.restarts_s = sorted(START_S + rng.uniform(20, SECONDS, rng.poisson(0.7)))
    story += [*map(str, events), *(f"restart {at_s - START_S:.0f}" for at_s in history.restarts_s)]
    return history


def _clock_error_s(events: list[Event], reading: Reading) -> float:
    """Near enough to tell when a reading was truly made."""
    elapsed_s = reading.time_ns / NS - START_S
    own = [event for event in events if isinstance(event, SensorFault) and event.sensor == reading.sensor]
    return sum(fault.clock_error_s(elapsed_s) for fault in own if fault.at_s <= elapsed_s + 0.5)


def _misread(reading: Reading, how: str) -> Reading:
    if reading.quantity != "temperature":
        return reading
    return Scalar(reading.sensor, reading.quantity, reading.time_ns, MISREADINGS[how](reading.value))


def _null(block: Block) -> Block:
    return Block(block.sensor, block.start_ns, block.fs, np.full_like(block.values, np.nan))


def play(history: History, box: Box) -> dict[int, np.ndarray]:
    """Returns how many of each sensor's samples were in each hop, when that was last examined."""
    examined, push = {}, Examiner.push

    def counting(examiner, hop):
        examined[hop.number] = np.isfinite(hop.values).sum(axis=0)
        return push(examiner, hop)

    with patch.object(Examiner, "push", counting):
        for from_s, to_s in zip([0, *history.restarts_s], [*history.restarts_s, np.inf], strict=True):
            box.receive(arrival for arrival in history.arrivals if from_s <= arrival[0] < to_s)
            if to_s < np.inf:
                box.restart()
        box.wait(UPLOAD_PAUSE_S + 120)
    return examined


def commissioned() -> tuple[Baseline, Model]:
    """They suit the bridge at any `hop_s`, so that other tests need not train their own."""
    return learned(STRUCTURE, True)


def violations(seed: int, folder: Path) -> list[str]:
    history = draw(seed)
    with Box(folder, STRUCTURE, *commissioned()) as box:
        examined = play(history, box)
        found = [
            *_wrong_verdicts(history, box),
            *_untold_strikes(history, box),
            *_untold_blindness(history, box),
        ]
        found += _lost_samples(history, box, examined)
    return [f"{each}. History {seed}: {'; '.join(history.story)}" for each in found]


def _wrong_verdicts(history: History, box: Box) -> Iterator[str]:
    damaged_s = min((START_S + e.at_s for e in history.events if isinstance(e, Damage)), default=np.inf)
    if late := [
        v for v in box.said if v.state == "healthy" and v.time_ns / NS > damaged_s + STRUCTURE.window_s
    ]:
        yield f"healthy with 40 % lost at {late[0].time_ns // NS - START_S} s, {len(late)} times"
    has_cause = history.misreads or any(isinstance(event, Queue) for event in history.events)
    for _, notice in box.notices:
        alert = notice.alert
        cause = alert.finding.cause
        if (cause in LOSSES or (cause in CHANGES and not has_cause)) and alert.opened_ns / NS < damaged_s:
            yield f"false alert at {alert.opened_ns // NS - START_S} s: {alert.finding.summary}"
    if failed := [notice for _, notice in box.notices if notice.alert.finding.cause == Cause.ANALYSIS_FAILED]:
        yield failed[0].alert.finding.summary


def _untold_strikes(history: History, box: Box) -> Iterator[str]:
    """A strike's samples have arrived if some sensor's cover it and the seconds after it."""
    told_s = [
        verdict.time_ns / NS
        for verdict in box.said
        for finding in verdict.findings
        if finding.cause == Cause.STRONG_MOTION
        and any(notice.alert.finding.event_ns == finding.event_ns for _, notice in box.notices)
    ]
    blocks = _usable(history)
    for strike_s in (START_S + event.at_s for event in history.events if isinstance(event, Impact)):
        moments = {
            b.sensor
            for b in blocks
            if b.start_ns / NS <= strike_s + _clock_error_s(history.events, b) + 0.1 < b.end_ns / NS
        }
        if moments and not any(abs(time_s - strike_s) < 60 for time_s in told_s):
            yield f"the strike at {strike_s - START_S} s was not notified"


def _untold_blindness(history: History, box: Box) -> Iterator[str]:
    """No usable sample comes for seven minutes, or no verdict is reached for over `BLIND` windows."""
    usable = {id(block) for block in _usable(history)}
    heard_s = [at_s for at_s, reading in history.arrivals if id(reading) in usable]
    judged_s = [verdict.time_ns / NS for verdict in box.verdicts if verdict.state != "inconclusive"]
    # The first goes by the box's clock, and the second by the samples' own, which a backlog leaves behind.
    told = [(at_s, notice.alert.id) for at_s, notice in box.notices if notice.alert.kind == "silence"]
    alerts = [
        each
        for each in box.store.alerts.of(STRUCTURE.name)
        if each.told and (each.kind == "silence" or each.finding.cause in CHANGES)
    ]
    by_box = [(at_s, box.closed_s.get(number, np.inf)) for at_s, number in told]
    by_samples = [(each.opened_ns / NS, (each.closed_ns or np.inf) / NS) for each in alerts]
    for times_s, longest_s, spells in (
        (heard_s, 420, by_box),
        ([START_S, *judged_s, START_S + SECONDS], (BLIND + 1) * STRUCTURE.window_s + 60, by_samples),
    ):
        for from_s, to_s in pairwise(times_s):
            known = any(opened_s <= to_s and closed_s > from_s for opened_s, closed_s in spells)
            if to_s - from_s > longest_s and not known:
                yield f"blind from {from_s - START_S:.0f} to {to_s - START_S:.0f} s, and nobody was told"


def _lost_samples(history: History, box: Box, examined: dict[int, np.ndarray]) -> Iterator[str]:
    blocks, missing = _usable(history), 0
    analysed = sum(examined.values(), np.zeros(len(STRUCTURE.sensors)))
    for sensor, count in zip(STRUCTURE.deck_ids, analysed, strict=True):
        own = sorted((block for block in blocks if block.sensor == sensor), key=lambda block: block.start_ns)
        breaks_s = np.abs([(after.start_ns - before.end_ns) / NS for before, after in pairwise(own)])
        # Where a clock is corrected by another amount, that many samples are passed over.
        stepped = sum(
            abs(e.size)
            for e in history.events
            if isinstance(e, SensorFault) and e.kind == "skew" and abs(e.size) < 1
        )
        excused = EDGE * (2 + np.count_nonzero(breaks_s > 0.002)) + 2 * stepped * STRUCTURE.sample_rate_hz
        missing += max(sum(len(block.values) for block in own) - count - excused, 0)
    if missing > box.dropped.total() * PACKET_S * STRUCTURE.sample_rate_hz:
        yield f"{missing:.0f} samples were neither analysed nor counted"


def _usable(history: History) -> list[Block]:
    return [r for _, r in history.arrivals if r.quantity == "acceleration" and np.isfinite(r.values).all()]


# The seeds of histories that once broke a promise.
FOUND_FAULTS = 1030, 1063, 1088, 2013, 2033, 2072, 3017, 4134, 4169, 6449, 6463, 6497, 6822, 7169, 7771, 8865
