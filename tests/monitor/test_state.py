import pytest
from msgspec.structs import replace

from spanwatch import archive
from spanwatch.commissioning.learning import learn_baseline
from spanwatch.finding import Cause
from spanwatch.models.device import chosen_gpu
from spanwatch.monitor.monitor import Monitor, assess, refill_s
from spanwatch.monitor.standing import Standing
from spanwatch.monitor.state import MonitorState
from spanwatch.samples import NS, Stream
from spanwatch.simulator.bridge import Bridge
from spanwatch.simulator.events import Damage, Impact, SensorFault
from spanwatch.simulator.weather import Weather
from testbed import field
from testbed.traffic import START_NS

STRUCTURE = replace(field.STRUCTURE, hop_s=5)
EVENTS = [Damage(500, 10.5, 11, 0.3), Impact(700, 9, 100_000), SensorFault(900, "A2", "gain", 1.3)]
STREAM = Bridge(STRUCTURE, "dense", weather=Weather(0), events=EVENTS).stream(1200, start_ns=START_NS)


def restored(monitor, commissioning, readings, structure=STRUCTURE):
    state = archive.decode(archive.encode(monitor.state()), MonitorState, "the state")
    monitor = Monitor(structure, *commissioning, state)
    for reading in readings:
        if reading.time_ns >= state.time_ns - refill_s(structure) * NS:
            assert not monitor.feed(reading)
    return monitor


def gist(verdict):
    findings = [(finding.cause, finding.subject, finding.level) for finding in verdict.findings]
    return (
        verdict.time_ns,
        verdict.state,
        findings,
        [fault.kind for fault in verdict.faults],
        list(verdict.modes),
    )


@pytest.mark.parametrize("commissioned", [False, True])
def test_a_restored_monitor_gives_the_same_verdicts(commissioned):
    commissioning = field.commissioned() if commissioned else (None, None)
    stream = STREAM if commissioned else Bridge(STRUCTURE, "dense").stream(900, start_ns=START_NS)
    readings, causes = list(stream.readings()), set()
    steady, rough = Monitor(STRUCTURE, *commissioning), Monitor(STRUCTURE, *commissioning)
    for count, reading in enumerate(readings):
        if count % 29 == 28:
            rough = restored(rough, commissioning, readings[:count])
        for expected, verdict in zip(steady.feed(reading), rough.feed(reading), strict=True):
            assert (gist(verdict), verdict.temperature_c) == (gist(expected), expected.temperature_c)
            for name, zone in expected.zones.items():
                assert verdict.zones[name].loss == pytest.approx(zone.loss, abs=(zone.high - zone.low) / 10)
            for number, mode in expected.modes.items():
                assert abs(verdict.modes[number].frequency_hz - mode.frequency_hz) < mode.frequency_sd_hz / 3
            causes |= {finding.cause for finding in verdict.findings}
    assert causes >= ({Cause.DAMAGE, Cause.AFTER_MOTION, Cause.SENSOR_FAULT} if commissioned else set())


def test_the_state_is_small_and_names_its_baseline_and_model():
    baseline, model = field.commissioned()
    monitor = Monitor(STRUCTURE, baseline, model)
    for reading in STREAM.readings():
        monitor.feed(reading)
    state = monitor.state()
    assert len(archive.encode(state)) < 60_000
    assert (state.examination.baseline, state.examination.model) == (baseline.fingerprint, model.fingerprint)
    without_model = Monitor(STRUCTURE, baseline, None, state).state().examination
    assert without_model.model is None
    assert (without_model.memory.mean.total == state.examination.memory.mean.total).all()


def test_torch_gives_the_verdicts_that_numpy_does():
    baseline, model = field.commissioned()
    device = chosen_gpu("auto") or "cpu"
    by_numpy, by_torch = (
        list(assess(STRUCTURE, baseline, each, STREAM)) for each in (model, model.on(device))
    )
    assert list(map(gist, by_torch)) == list(map(gist, by_numpy))
    assert by_torch[-1].zones["E22"].loss == pytest.approx(by_numpy[-1].zones["E22"].loss, abs=1e-5)


def test_verdicts_that_stand_between_judgements_are_those_of_judging_every_hop(monkeypatch):
    structure = replace(STRUCTURE, window_s=960)
    baseline = learn_baseline(
        structure, [Bridge(structure, "dense", weather=Weather(0)).stream(2880, start_ns=START_NS)]
    )
    bridge = Bridge(structure, "dense", weather=Weather(0), events=[Damage(1200, 10.5, 11, 0.3)])
    stream = bridge.stream(2300, start_ns=START_NS, seed=5)
    readings, rough = list(stream.readings()), Monitor(structure, baseline)
    quick = list(assess(structure, baseline, None, stream))
    indices = [verdict.change_index for verdict in quick]
    assert len(set(indices)) < 0.7 * len(indices)
    assert len({verdict.modes[1].frequency_hz for verdict in quick if verdict.modes}) > 0.9 * len(quick)

    said = []
    for count, reading in enumerate(readings):
        if count in (len(readings) * 9 // 20, len(readings) * 19 // 20):
            rough = restored(rough, (baseline, None), readings[:count], structure)
        said += rough.feed(reading)
    assert [verdict.change_index for verdict in said] == pytest.approx(indices, rel=0.02)

    monkeypatch.setattr(Standing, "is_settled", lambda *_: False)
    assert list(map(gist, quick)) == list(map(gist, assess(structure, baseline, None, stream)))
    assert quick[-1].state == "damaged"


def test_a_recording_without_timestamps_is_assessed_on_a_grid_with_an_offset():
    structure = replace(STRUCTURE, hop_offset_s=203)
    summer = Bridge(structure, "dense", weather=Weather(0)).stream(700, start_ns=START_NS)
    untimed = Stream("", False, lambda: (reading.shifted(-START_NS) for reading in summer.readings()))
    *_, last = assess(structure, *field.commissioned(), untimed)
    assert (last.time_ns, last.state) == (703 * NS, "healthy")
    assert last.window_s <= 320
