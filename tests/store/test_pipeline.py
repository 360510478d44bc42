"""The monitor, as the daemon makes it again from the journal."""

from dataclasses import replace as changed

import pytest
from msgspec.structs import replace

from spanwatch.commissioning.learning import learn_baseline
from spanwatch.config import EXAMPLES, load_config
from spanwatch.samples import NS
from spanwatch.simulator.bridge import Bridge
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
    store.journal.append(("bridge", block) for block in blocks)
    entries = store.journal.after(pipeline.position, len(blocks))
    if real_time:
        entries = [entry._replace(received_s=entry.reading.end_ns / NS) for entry in entries]
    return [assessment for entry in entries for assessment in pipeline.feed(entry)]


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


@pytest.mark.parametrize("trouble", ["none", "damaged", "config"])
def test_a_restart_goes_on_from_the_checkpoint_or_else_from_the_journal(store, trouble):
    first = commissioned(store)
    feed(first, store, period(0, 600))
    first.checkpoint()
    store.record(STRUCTURE, feed(first, store, period(600, 700)), first.position, first.newest_ns)
    if trouble == "damaged":
        store.save_checkpoint("bridge", first._signature(), 1, b"\x91")
    second = commissioned(store, replace(STRUCTURE, critical_loss=0.4) if trouble == "config" else STRUCTURE)
    second.resume(store.latest("bridge"))
    for entry in second.missed(first.position):
        second.feed(entry)
    resumed, undisturbed = (feed(each, store, period(700, 720)) for each in (second, first))
    assert seconds(resumed) == [705, 710, 715, 720]
    assert (resumed == undisturbed) == (trouble == "none")
    assert resumed[0].modes[1].frequency_hz == pytest.approx(undisturbed[0].modes[1].frequency_hz, rel=1e-3)
