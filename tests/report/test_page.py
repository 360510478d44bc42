import re
import time

from msgspec.structs import replace

from spanwatch.config import EXAMPLES, Config, Sensor, Zone, load_config
from spanwatch.finding import Cause, Finding
from spanwatch.modal.results import Fault, Mode
from spanwatch.monitor.assessment import Assessment, Loss
from spanwatch.report.page import status_page
from spanwatch.report.plots import Axis
from spanwatch.samples import NS, Scalar

MARKUP = '<img src="x">'
[EXAMPLE] = load_config(EXAMPLES / "three-span.toml").structures
STRUCTURE = replace(EXAMPLE, name=MARKUP, sensors=(Sensor(MARKUP, 1),), zones=(Zone(MARKUP, 3, 4),))


def damaged(time_s):
    return Assessment(
        MARKUP,
        time_s * NS,
        "damaged",
        reason=MARKUP,
        zones={MARKUP: Loss(0.123, 0.1, 0.15)},
        location_m=3.5,
        modes={1: Mode(9.412, 0.01, 0.02, 0.001, (1.0,), (0.0,))},
        faults=(Fault(MARKUP, "dead", MARKUP),),
        findings=(Finding(Cause.DAMAGE, MARKUP, "warning", MARKUP, 0.123),),
    )


def test_the_page_shows_the_verdict_and_keeps_text_as_text(store):
    store.record(STRUCTURE, [damaged(5), damaged(10)], 0, None)
    store.alerts.close(1, MARKUP)
    page = status_page(Config((STRUCTURE,)), store, time.time(), connected=True)
    for fact in (">damaged<", "12.3 %", "10.0 to 15.0 %", "9.412 Hz", "3.5 m", "dead", "&lt;img"):
        assert fact in page
    for absent in ("<img", "://", "Stale", "not connected"):
        assert absent not in page


def test_the_page_says_when_it_cannot_be_trusted(store):
    store.record(STRUCTURE, [damaged(5)], 0, None)
    assert "Stale: the last verdict is 2 h old" in status_page(
        Config((STRUCTURE,)), store, time.time() + 7500, True
    )
    assert "not connected" in status_page(Config((STRUCTURE,)), store, time.time(), connected=False)


def test_a_fresh_verdict_on_a_real_bridges_old_samples_is_stale(store):
    store.record(STRUCTURE, [damaged(int(time.time()) - 7500)], 0, None)
    real = Config((replace(STRUCTURE, simulated=False),))
    assert "is 2 h old" in status_page(real, store, time.time(), connected=True)


def test_the_page_says_why_there_is_no_verdict(store):
    bare = replace(STRUCTURE, beam=None, zones=())
    assert "No samples have arrived" in status_page(Config((bare,)), store, 0, connected=True)
    store.journal.append([(MARKUP, Scalar("air", "temperature", 0, 1.0))])
    assert "The first window is filling" in status_page(Config((bare,)), store, 0, connected=True)


def test_the_page_lists_the_last_ten_closed_alerts_and_counts_all(store):
    for number in range(1, 14):
        store.alerts.raise_once(MARKUP, Finding(Cause.SENSOR_DEAD, f"A{number}", "warning", "dead"), 0)
    for number in range(1, 13):
        store.alerts.close(number, "mended")
    page = status_page(Config((STRUCTURE,)), store, 0, connected=True)
    assert re.findall(r'id="alert-(\d+)"', page) == [str(number) for number in range(13, 2, -1)]
    assert "the last 10 of 12" in page


def test_an_axis_has_round_ticks():
    axis = Axis(9.43, 9.33)
    assert axis.ticks(4) == [9.35, 9.4]
    assert axis.at(9.405) == 25
