"""The alert policy, through the store that holds its state."""

import pytest

from spanwatch.config import EXAMPLES, load_config
from spanwatch.monitor.assessment import Assessment, Finding
from spanwatch.samples import NS

[STRUCTURE] = load_config(EXAMPLES / "three-span.toml").structures  # a window of 1,600 s
DEAD = Finding("sensor", "A3", "warning", "A3 is dead.")
SILENCE = Finding("silence", "", "warning", "No samples.")


def damage(loss, zone="E22"):
    return Finding(
        "damage", zone, "critical" if (loss or 0) >= 0.3 else "warning", "Stiffness is lost.", loss
    )


class Timeline:
    def __init__(self, store):
        self.store, self.now_s, self.told = store, 1_800_000_000, []

    def hold(self, seconds, *findings):
        times = range(self.now_s + 20, self.now_s + seconds + 1, 20)
        assessments = [Assessment(STRUCTURE.name, t * NS, "damaged", findings=findings) for t in times]
        notices = self.store.record(STRUCTURE, assessments, 0, None)
        self.told += [(n.alert.id, n.news, n.alert.finding.subject, n.alert.finding.loss) for n in notices]
        self.now_s = times[-1]

    @property
    def open(self):
        return [alert.id for alert in self.store.alerts(STRUCTURE.name) if alert.closed_ns is None]


@pytest.fixture
def timeline(store):
    return Timeline(store)


def test_a_ramp_is_told_at_its_start_and_at_its_full_size(timeline):
    for step in range(8, 81):
        timeline.hold(20, damage(step / 400))
    timeline.hold(5000, damage(0.2))
    timeline.hold(5000, damage(0.22))
    assert timeline.told == [(1, "opened", "E22", 0.02), (1, "worsened", "E22", 0.2)]


def test_turning_critical_is_told_at_once_and_only_once(timeline):
    for loss in (0.29, 0.31, 0.29, 0.31):
        timeline.hold(20, damage(loss))
    assert timeline.told == [(1, "opened", "E22", 0.29), (1, "worsened", "E22", 0.31)]


def test_damage_stays_open_after_the_evidence_has_gone(timeline):
    timeline.hold(20, damage(0.1))
    timeline.hold(10_000)
    assert timeline.open == [1]


def test_damage_in_a_second_zone_is_a_second_alert(timeline):
    timeline.hold(100, damage(0.1))
    timeline.hold(100, damage(0.1), damage(0.05, "E7"))
    assert timeline.told == [(1, "opened", "E22", 0.1), (2, "opened", "E7", 0.05)]


def test_damage_that_is_soon_located_is_told_once_with_its_zone(timeline):
    for finding in (damage(None, ""), damage(0.05), damage(None, ""), damage(0.06)):
        timeline.hold(60, finding)
    assert timeline.told == [(1, "opened", "E22", 0.05)]


def test_damage_that_is_located_late_stays_one_alert(timeline):
    timeline.hold(20, damage(None, ""))
    timeline.hold(200)
    timeline.hold(200, damage(0.05))
    assert timeline.told == [(1, "opened", "", None), (1, "located", "E22", 0.05)]


def test_critical_damage_does_not_wait_for_a_location(timeline):
    timeline.hold(20, damage(0.5, ""))
    assert timeline.told == [(1, "opened", "", 0.5)]


def test_an_open_alert_does_not_hide_damage_that_the_zones_cannot_explain(timeline):
    timeline.hold(100, damage(0.1))
    timeline.hold(2000, damage(None, ""))
    assert timeline.told[1:] == [(2, "opened", "", None)]


@pytest.mark.parametrize(("pause_s", "loss"), [(20, 0.15), (2000, 0.1)])
def test_a_closed_alert_comes_back_only_on_new_evidence(timeline, pause_s, loss):
    timeline.hold(100, damage(0.1))
    timeline.store.close_alert(1, "inspected")
    timeline.hold(5000, damage(0.11))
    assert not timeline.open
    timeline.hold(pause_s)
    timeline.hold(20, damage(loss))
    assert timeline.told[1:] == [(2, "opened", "E22", loss)]


def test_a_flickering_sensor_is_one_alert_that_clears_by_itself(timeline):
    for _ in range(10):
        timeline.hold(40, DEAD)
        timeline.hold(200)
    assert timeline.open == [1]
    timeline.hold(200)
    assert not timeline.open
    timeline.hold(20, DEAD)
    assert [told[:2] for told in timeline.told] == [(1, "opened"), (2, "opened")]


def test_silence_does_not_pass_for_a_mended_sensor(timeline):
    timeline.hold(20, DEAD)
    timeline.hold(5000, SILENCE)
    assert timeline.open == [1, 2]


def test_silence_clears_when_a_backlog_turns_time_back(timeline):
    timeline.hold(5000, SILENCE)
    timeline.now_s -= 5000
    timeline.hold(440)
    assert not timeline.open
