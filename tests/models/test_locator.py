"""From drawings that are wrong, with the default zones, to verdicts."""

from dataclasses import replace as changed

import pytest
from msgspec.structs import replace

from spanwatch.commissioning.learning import learn_baseline
from spanwatch.config.structure import Support
from spanwatch.errors import InputError
from spanwatch.models.model import Model
from spanwatch.models.sensitivity import blind_spots, detection_limits
from spanwatch.models.training.model import train
from spanwatch.monitor.monitor import assess
from spanwatch.simulator.bridge import Bridge
from spanwatch.simulator.events import Damage, SensorFault, SupportDamage


@pytest.fixture(scope="module")
def drawn(three_span):
    return replace(three_span, zones=())


@pytest.fixture(scope="module")
def built(drawn):
    springs = (Support(1, None, 5e7), Support(3, None, 3e7))
    beam = replace(drawn.beam, bending_stiffness_n_m2=7e8, supports=springs, element_m=0.4)
    return Bridge(replace(drawn, beam=beam), scatter=0.05)


@pytest.fixture(scope="module")
def learned(drawn, built):
    baseline = learn_baseline(drawn, [built.stream(9600)])
    return baseline, train(drawn, baseline, quick=True)


@pytest.fixture
def verdict(drawn, built, learned):
    return lambda *events: list(assess(drawn, *learned, changed(built, events=events).stream(1600, seed=1)))[
        -1
    ]


@pytest.mark.parametrize("events", [[], *([SensorFault(0, sensor, "gain", 0.05)] for sensor in ("A1", "A3"))])
def test_the_gap_to_the_model_is_no_damage(verdict, events):
    healthy = verdict(*events)
    assert (healthy.state, healthy.advice.condition) == ("healthy", "undamaged")
    assert max(zone.low for zone in healthy.zones.values()) < 0.01
    assert max(zone.loss for zone in healthy.zones.values()) < 0.02
    assert [fault.sensor for fault in healthy.faults] == [event.sensor for event in events]


@pytest.mark.parametrize("x_m", [2.5, 8, 12.5, 19])
def test_a_local_loss_is_placed(verdict, x_m):
    damaged = verdict(Damage(0, x_m - 1, x_m + 1, 0.25))
    assert (damaged.state, damaged.location_m) == ("damaged", pytest.approx(x_m, abs=0.6))
    assert damaged.advice.condition != "undamaged"


def test_two_zones_are_sized_within_their_intervals(verdict):
    damaged = verdict(Damage(0, 2, 4, 0.3), Damage(0, 28 / 3, 38 / 3, 0.2))
    assert [finding.subject for finding in damaged.findings] == ["span1-middle", "span2-middle"]
    for name, true in (("span1-middle", 0.3), ("span2-middle", 0.2)):
        assert true - 0.15 < damaged.zones[name].low < true < damaged.zones[name].high < true + 0.15


def test_a_softened_support_is_not_blamed_on_a_zone(verdict):
    damaged = verdict(SupportDamage(0, 2, "softened", 0.02))
    assert (damaged.zones, damaged.findings[0].subject) == ({}, "support 2")


def test_the_deck_is_blind_only_at_its_ends(drawn, learned):
    baseline, model = learned
    limits = detection_limits(drawn, baseline, model.scan)[: model.scan.singles]
    assert limits[21].severity < 0.2
    assert all(end <= 1 or start >= 21 for start, end in blind_spots(limits))


def test_a_model_is_refused_for_another_beam_or_baseline(drawn, learned, baseline, tmp_path):
    learned[1].save(path := tmp_path / "model.npz")
    with pytest.raises(InputError, match="another baseline"):
        Model.load(path, drawn, baseline)
    with pytest.raises(InputError, match="other beam"):
        Model.load(path, replace(drawn, beam=replace(drawn.beam, shear_stiffness_n=1e9)), learned[0])
