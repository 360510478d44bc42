import numpy as np
import pytest

from spanwatch import identify
from spanwatch.config import EXAMPLES, load_config
from spanwatch.errors import InputError
from spanwatch.modal.shapes import mac
from spanwatch.samples import DAY_S, NS
from spanwatch.simulator.bridge import Bridge
from spanwatch.simulator.events import Damage, Impact, SensorFault, SupportDamage
from spanwatch.simulator.schedule import parse_event
from spanwatch.simulator.weather import Weather
from spanwatch.structures.twin import model_of

THREE_SPAN, RAILWAY, FRAME = (
    load_config(EXAMPLES / f"{name}.toml").structures[0] for name in ("three-span", "railway", "asce-frame")
)


@pytest.mark.parametrize(
    "bridge",
    [
        Bridge(THREE_SPAN, events=[Damage(0, 10, 12, 0.5), SupportDamage(0, 1, "seized", 0.5)]),
        Bridge(RAILWAY, "moderate", scatter=0.1),
        Bridge(FRAME, events=[Damage(0, 0, 0.9, 0.9, "east-*")]),
    ],
    ids=lambda bridge: bridge.structure.name,
)
def test_the_accelerations_hold_the_modes_of_the_true_condition(bridge):
    structure, model = bridge.structure, model_of(bridge.structure)
    hz, vectors = model.modes(bridge.condition(model, 0, 0), 3)
    modes = identify(bridge.samples(800), structure.sample_rate_hz).modes
    for true_hz, shape in zip(hz, (model.readings(structure.sensors) @ vectors).T, strict=True):
        found = min(modes, key=lambda mode: abs(mode.frequency_hz - true_hz))
        assert found.frequency_hz == pytest.approx(true_hz, rel=0.006)
        assert mac(np.array([found.shape]), shape[None]) > 0.99


def test_a_seed_repeats_a_record_and_damage_leaves_its_past_alone():
    healthy = Bridge(THREE_SPAN, "dense").samples(60, seed=4)
    damaged = Bridge(THREE_SPAN, "dense", events=[Damage(40, 10, 12, 0.5)]).samples(60, seed=4)
    assert np.array_equal(healthy[:4000], damaged[:4000])
    assert np.std(healthy[4000:] - damaged[4000:]) > 0.1 * healthy.std()
    assert not np.allclose(healthy, Bridge(THREE_SPAN, "dense").samples(60, seed=5))


def test_sensor_faults_alter_only_what_they_name():
    faults = [("A1", "gain", 0.5), ("A2", "swap", "A3"), ("A4", "dead"), ("A5", "polarity")]
    sound = Bridge(THREE_SPAN).samples(20)
    spoiled = Bridge(THREE_SPAN, events=[SensorFault(0, *fault) for fault in faults]).samples(20)
    assert spoiled == pytest.approx(sound[:, [0, 2, 1, 3, 4]] * [1.5, 1, 1, 0, -1], rel=1e-6)


def test_an_impact_rings_from_its_moment():
    samples = np.abs(Bridge(THREE_SPAN, events=[Impact(10, 11, 1e6)]).samples(20)[:, 2])
    assert samples[1000:1100].max() > 10 * samples[:1000].max()


def test_a_stream_has_temperatures_and_the_skew():
    bridge = Bridge(THREE_SPAN, weather=Weather(0), events=[SensorFault(0, "A2", "skew", 0.02)])
    readings = list(bridge.stream(20, start_ns=NS).readings())
    assert readings[0].quantity == "temperature"
    assert [r.start_ns - NS for r in readings if r.quantity == "acceleration"] == [0, 20_000_000, 0, 0, 0]


def test_summer_softens_and_frost_stiffens():
    weather, times = Weather(0), np.arange(0, 365 * DAY_S, DAY_S / 3)
    celsius = np.array([weather.deck_c(time) for time in times])
    assert weather.stiffness(times[celsius.argmax()], np.zeros(1)) < 0.98
    assert weather.stiffness(times[celsius.argmin()], np.zeros(1)) > 1.08


def test_events_are_read_as_people_write_them():
    assert parse_event("damage", "8-8.5:0.3@60", THREE_SPAN) == Damage(60, 8, 8.5, 0.3)
    assert parse_event("damage", "east2:0.9", FRAME) == Damage(0, 0.9, 1.8, 0.9, "east-*")
    assert parse_event("support", "4:seized:0.5", THREE_SPAN) == SupportDamage(0, 4, "seized", 0.5)


@pytest.mark.parametrize(
    ("kind", "text", "structure", "message"),
    [
        ("damage", "E9:0.3", THREE_SPAN, "the zones are E7, E22, E38"),
        ("damage", "E7:30", THREE_SPAN, "30 is not from 0 to 0.99"),
        ("support", "5:seized:0.5", THREE_SPAN, "5 is not from 1 to 4"),
        ("impact", "1:100", FRAME, "only for a beam"),
        ("fault", "A9:dead", THREE_SPAN, "the sensors are A1"),
    ],
    ids=range(5),
)
def test_a_bad_event_is_refused(kind, text, structure, message):
    with pytest.raises(InputError, match=message):
        parse_event(kind, text, structure)
