"""The monitor, as the daemon makes it again from the journal."""

from dataclasses import replace as changed

import pytest
from msgspec.structs import replace

from spanwatch.commissioning.learning import learn_baseline
from spanwatch.config import EXAMPLES, load_config
from spanwatch.monitor.monitor import assess
from spanwatch.samples import DAY_S, NS
from spanwatch.simulator.bridge import Bridge
from spanwatch.simulator.events import Damage
from spanwatch.simulator.weather import Weather
from spanwatch.store.checkpoints import Checkpoints
from spanwatch.store.pipeline import Pipeline
from testbed.traffic import START_NS, learned

STRUCTURE = replace(load_config(EXAMPLES / "three-span.toml").structures[0], name="bridge", window_s=320)
BLOCKS = list(Bridge(STRUCTURE, "dense").stream(800, start_ns=START_NS).readings())
YEAR_S = 365 * 86_400


def period(from_s, to_s, shift_s=0):
    inside = (block for block in BLOCKS if from_s <= (block.start_ns - START_NS) / NS < to_s)
    return [changed(block, start_ns=block.start_ns + shift_s * NS) for block in inside]


def commissioned(store, structure=STRUCTURE):
    pipeline = Pipeline(structure, store)
    pipeline.commission(*learned(STRUCTURE, False))
    return pipeline


def feed(pipeline, store, blocks, real_time=False):
    last_id = store.journal.last_id()
    store.journal.append(("bridge", block) for block in blocks)
    entries = store.journal.after(last_id, len(blocks))
    if real_time:
        entries = [entry._replace(received_s=entry.reading.end_ns / NS) for entry in entries]
    if verdicts := [assessment for entry in entries for assessment in pipeline.feed(entry)]:
        pipeline.record(verdicts)
        pipeline.recorded()
    return verdicts


def seconds(assessments):
    return [(assessment.time_ns - START_NS) // NS for assessment in assessments]


def test_clocks_that_leap_ahead_and_return_are_followed_back(store):
    pipeline = commissioned(store)
    feed(pipeline, store, period(0, 400) + period(400, 500, YEAR_S))
    verdicts = feed(pipeline, store, period(500, 800))
    assert seconds(verdicts) == list(range(545, 801, 5))
    assert {verdict.state for verdict in verdicts} == {"healthy"}


def test_clocks_that_were_wrong_from_the_start_are_followed_back(store):
    pipeline = commissioned(store)
    feed(pipeline, store, period(0, 100, 3600))
    assert seconds(feed(pipeline, store, period(100, 800), real_time=True)) == list(range(420, 801, 5))


def test_a_rush_of_repeats_is_no_step_of_the_clocks(store):
    pipeline = commissioned(store)
    feed(pipeline, store, period(0, 700))
    assert not feed(pipeline, store, period(0, 700))
    assert seconds(feed(pipeline, store, period(700, 720))) == [705, 710, 715, 720]


def test_a_new_baseline_needs_no_new_window(store):
    pipeline = commissioned(store)
    feed(pipeline, store, period(0, 700))
    pipeline.commission(learn_baseline(STRUCTURE, [Bridge(STRUCTURE, "dense").stream(1600, seed=5)]), None)
    verdicts = feed(pipeline, store, period(700, 720))
    assert [verdict.state for verdict in verdicts] == ["healthy"] * 4


def test_modes_are_tracked_until_the_first_baseline_arrives(store):
    pipeline = Pipeline(STRUCTURE, store)
    verdicts = feed(pipeline, store, period(0, 400))
    assert {verdict.state for verdict in verdicts} == {"learning"}
    assert verdicts[-1].modes[1].frequency_hz == pytest.approx(9.4367, abs=0.02)
    pipeline.commission(*learned(STRUCTURE, False))
    assert [verdict.state for verdict in feed(pipeline, store, period(400, 420))] == ["healthy"] * 4


def test_evidence_and_lagged_temperatures_outlast_a_new_baseline(store):
    start_ns, events = START_NS + DAY_S * NS, [Damage(0, 10.5, 11, 0.1)]
    stream = Bridge(STRUCTURE, "dense", weather=Weather(0), events=events).stream(3020, start_ns=start_ns)
    readings, new = list(stream.readings()), learned(STRUCTURE, False)[0]
    pipeline = Pipeline(STRUCTURE, store)
    pipeline.commission(learn_baseline(STRUCTURE, [Bridge(STRUCTURE, "dense").stream(1600, seed=5)]), None)
    feed(pipeline, store, readings[:-6])
    pipeline.commission(new, None)
    verdict, always = feed(pipeline, store, readings[-6:])[-1], list(assess(STRUCTURE, new, None, stream))[-1]
    assert verdict.change_index == pytest.approx(always.change_index, rel=0.3)
    assert verdict.temperature_c == pytest.approx(always.temperature_c, abs=0.02)
    pipeline.checkpoint()
    state = Checkpoints(store.db, "bridge").at(2**62)
    assert state.examination.memory.weight.min() > 3  # windows
    assert state.thermometry.error_c[0] < 0.25  # a cold start has 5 °C


@pytest.mark.parametrize("trouble", ["none", "damaged", "other window"])
def test_a_restart_goes_on_from_the_checkpoint_or_else_from_the_journal(store, trouble):
    first = commissioned(store)
    feed(first, store, period(0, 700))
    if trouble == "damaged":
        store.db.execute("UPDATE checkpoints SET state = x'91'")
    second = commissioned(store, replace(STRUCTURE, window_s=300) if trouble == "other window" else STRUCTURE)
    assert not second.resume(store.latest("bridge"))
    resumed, undisturbed = (feed(each, store, period(700, 720)) for each in (second, first))
    assert seconds(resumed) == [705, 710, 715, 720]
    assert resumed[0].modes[1].frequency_hz == pytest.approx(undisturbed[0].modes[1].frequency_hz, rel=1e-3)
    if trouble == "none":
        assert resumed[0].change_index == pytest.approx(undisturbed[0].change_index, rel=1e-3)
