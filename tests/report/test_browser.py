"""The status page and the report, in headless Chromium."""

import json
import logging
import re
import time
from contextlib import contextmanager
from threading import Event, Thread

import numpy as np
import pytest
from msgspec.structs import replace
from playwright.sync_api import expect, sync_playwright

from spanwatch.alerts.links import Links
from spanwatch.cli import main
from spanwatch.config import EXAMPLES, Alerts, Config, Http, Mqtt, load_config
from spanwatch.daemon.service import Daemon
from spanwatch.daemon.web import Web
from spanwatch.finding import Cause, Finding
from spanwatch.modal.results import Fault
from spanwatch.monitor.assessment import Assessment, Loss
from spanwatch.samples import NS, Block
from spanwatch.simulator.broker import free_port
from spanwatch.store.store import Store
from spanwatch.wording import clock_time
from testbed.box import Box, on_time
from testbed.servers import Nginx, Spanwatch, eventually, example_structure, fetch
from tests.requirements import require

PHONE = {"width": 360, "height": 740}
OTHER = 'Mill & "Lane" <i>'
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require("chromium"), args=QUIET)


@pytest.fixture
def page(browser):
    """It keeps the URL of each request in `.fetched`, and fails the test on an error in a script."""
    page, errors = browser.new_page(viewport=PHONE), []
    page.fetched = []
    page.on("request", lambda request: page.fetched.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


def fits_the_phone(page):
    return page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_the_page_leads_with_the_damage_follows_changes_and_says_when_it_is_cut_off(
    page, watched, mosquitto, tmp_path
):
    other = example_structure().replace('"three-span"', f"'{OTHER}'")
    own = (tmp_path / "watched/config.toml").read_text()
    with Spanwatch(tmp_path / "watched", f'[mqtt]\nurl = "{mosquitto.url}"\n{other}{own}') as daemon:
        page.goto(daemon.url)
        expect(page).to_have_title(re.compile("three-span: damaged.* · Spanwatch"))
        expect(page.locator(".alert").first).to_contain_text("damage at E22")
        expect(page.locator(".sensors .faulty").last).to_contain_text(re.compile("A5 (dead|silent)"))
        expect(page.locator("path.usual").first).to_be_visible()
        for plot in ("Loss of stiffness by zone", "Loss at E22 over time", "Mode 1 over time"):
            expect(page.get_by_role("img", name=plot)).to_be_visible()
        assert fits_the_phone(page)

        page.get_by_role("link", name="year").click()
        with Store(watched.state_dir) as store:
            store.alerts.close(1, "<b>inspected</b>")
        expect(page.locator(".alert.closed")).to_contain_text("<b>inspected</b>")
        expect(page.locator(".periods [aria-current]")).to_have_text("year")

        page.get_by_role("link", name=OTHER).click()
        expect(page.locator("h2")).to_have_text(OTHER)
        expect(page.locator("#offline")).to_be_hidden()
    expect(page.locator("#offline")).to_be_in_viewport()
    assert all(url.startswith(daemon.url) for url in page.fetched)


def test_the_report_stands_alone_and_prints(page, watched, tmp_path):
    report = tmp_path / "report.html"
    assert main(["report", "--out", str(report), "-c", str(tmp_path / "watched/config.toml")]) == 0
    page.goto(report.as_uri())
    expect(page.locator(".state")).to_contain_text("damaged")
    for plot in ("State over the period", "The smallest detectable loss along the deck"):
        expect(page.get_by_role("img", name=plot)).to_be_visible()
    assert fits_the_phone(page)
    assert page.fetched == [report.as_uri()]
    assert 1 <= page.pdf(format="A4").count(b"/Type /Page\n") <= 4


[BRIDGE] = load_config(EXAMPLES / "three-span.toml").structures
LONG_NAME = "Travée est, près de la culée"


def verdict(structure, time_s, loss=0.0):
    """With that loss in the last zone."""
    zones = {zone.name: Loss(0, 0, 0.01) for zone in structure.watched_zones}
    if not loss:
        return Assessment(structure.name, round(time_s) * NS, "healthy", zones=zones, change_index=0.2)
    name, level = structure.watched_zones[-1].name, "critical" if loss > 0.3 else "warning"
    finding = Finding(Cause.DAMAGE, name, level, f"{name} has lost {loss:.0%}", loss)
    zones[name] = Loss(loss, loss - 0.01, loss + 0.01)
    return Assessment(
        structure.name, round(time_s) * NS, "damaged", finding.summary, zones, findings=(finding,)
    )


def silence(structure, time_s):
    finding = Finding(Cause.NO_DATA, "", "warning", "no data for 6 minutes")
    return Assessment(
        structure.name, round(time_s) * NS, "inconclusive", finding.summary, findings=(finding,)
    )


def tap(sensor, end_s, size=0.01, seconds=5):
    """Noise with an RMS of exactly `size`, whatever the time that seeds it."""
    noise = np.random.default_rng(round(end_s)).standard_normal(100 * seconds)
    values = size * (noise - noise.mean()) / noise.std()
    return Block(sensor, round(end_s - seconds) * NS, 100, values.astype(np.float32))


@contextmanager
def served(box, *others):
    """The real server over a box's store, without a broker."""
    config, stop = replace(box.config, structures=(box.structure, *others), http=Http("127.0.0.1:0")), Event()
    box.health.subscribed.set()
    with Web(config, box.metrics, box.health, lambda: True, Links("")) as web:
        (thread := Thread(target=web.run, args=[stop])).start()
        try:
            yield f"http://127.0.0.1:{web.server_port}/"
        finally:
            stop.set()
            thread.join()


@pytest.fixture
def box(tmp_path):
    with Box(tmp_path, BRIDGE) as box:
        box.now_s = float(int(time.time()) // 5 * 5)
        yield box


def refreshed(page):
    page.evaluate("refresh()")
    return page


def test_the_link_acknowledges_its_own_alert_behind_a_proxy(page, tmp_path, mosquitto, webhook, caplog):
    require("nginx")
    caplog.set_level(logging.DEBUG, "spanwatch")
    fleet, port = tuple(replace(BRIDGE, name=f"bridge {i}") for i in range(20)), free_port()
    with Nginx(tmp_path, "/watch/bridges", port) as proxy:
        http, alerts = Http(f"127.0.0.1:{port}", proxy.url), Alerts((f"json://{webhook.address}/",))
        config = Config(fleet, str(tmp_path), Mqtt(mosquitto.url), http=http, alerts=alerts)
        with Daemon(config), Store(tmp_path) as store:
            for structure in fleet[-2:]:
                store.record(structure, [verdict(structure, time.time(), 0.4)], 0, None)
            eventually(lambda: len(webhook.received) == 2)
            first, second = (
                re.search(r"http\S+", json.loads(body)["message"])[0] for *_, body in webhook.received
            )
            key = first.partition("#key=")[2]

            assert fetch(first)[0] == 200  # as a chat's preview does
            page.goto(second.partition("#")[0])
            expect(page.locator("#linked-2")).to_be_in_viewport(ratio=1)
            expect(page.locator("form")).to_be_hidden()
            request = {"alert": 2, "key": key, "action": "acknowledge", "name": "x", "reason": "x"}
            for changed, status in (({}, 403), ({"key": ""}, 403), ({"alert": 1, "action": "close"}, 400)):
                assert fetch(f"{proxy.url}/act", json.dumps(request | changed).encode())[0] == status
            assert [len(store.alerts.history(alert)) for alert in store.alerts.all_open()] == [1, 1]

            page.goto(first)
            page.get_by_label("Your name").fill("Zoë <b>")
            refreshed(page).get_by_label("Reason").fill("on my way")
            expect(page.get_by_role("button", name="Acknowledge")).to_be_in_viewport(ratio=1)
            page.get_by_role("button", name="Acknowledge").click()
            expect(page.locator("#linked .handling")).to_contain_text("by Zoë <b>: on my way")
            page.get_by_role("combobox").select_option("8 hours")
            page.get_by_role("button", name="Silence").click()
            expect(page.get_by_role("status")).to_have_text("The alert is silenced.")
            assert store.alerts.get(1).silenced_until_ns / NS == pytest.approx(
                time.time() + 8 * 3600, abs=600
            )

            page.get_by_role("link", name="bridge 18").click()
            expect(page.locator("#alert-1")).to_contain_text("Zoë <b>: on my way")
            assert key not in caplog.text + proxy.requests.read_text() + page.content() + repr(
                store.alerts.all_open()
            )
    assert fits_the_phone(page)


def test_in_the_first_minute_each_sensor_shows_whether_it_answers(page, box):
    start_s = box.now_s = box.now_s - 90
    box.receive(on_time(tap(id, start_s + s) for s in range(5, 90, 5) for id in BRIDGE.deck_ids[:4]))
    with served(box) as url:
        page.goto(url)
        expect(page.locator("#standing")).to_contain_text(
            re.compile("first window has .* cannot yet be detected.* spanwatch baseline", re.S)
        )
        expect(page.locator(".sensors .faulty")).to_have_text("A5 dead: it has no signal")
        expect(page.locator("#sensor-1")).to_contain_text(re.compile("last sample .*100 Hz, RMS 0.01 and"))
        for plot in ("Trace of A1", "Spectrum of A4"):
            expect(page.get_by_role("img", name=plot)).to_be_visible()
        box.receive(on_time([tap("A1", start_s + 90, size=1)]))
        expect(page.locator("#sensor-1")).to_contain_text("RMS 0.58 and")  # the tap fills a third of 15 s
    assert fits_the_phone(page)


def test_damage_stays_red_and_drawn_when_the_sensors_stop(page, box, tmp_path):
    verdicts = [
        verdict(BRIDGE, box.now_s - 900, 0.5),
        silence(BRIDGE, box.now_s - 500),
        silence(BRIDGE, box.now_s),
    ]
    box.store.record(BRIDGE, verdicts, 0, None)
    (tmp_path / "config.toml").write_text(f'state_dir = "."\n{example_structure()}')
    assert main(["report", "--out", str(tmp_path / "r.html"), "-c", str(tmp_path / "config.toml")]) == 0
    with served(box) as url:
        for address in (url, (tmp_path / "r.html").as_uri()):
            page.goto(address)
            expect(page.locator(".state.damaged")).to_have_text("damaged, no data")
            expect(page.locator("#deck")).to_contain_text(
                f"as last known, at {clock_time(verdicts[0].time_ns)}"
            )
            expect(page.locator("rect.bad")).to_have_count(2)


@pytest.mark.parametrize(("silent_s", "told_s"), [(150, None), (340, 10), (600, 270)])
def test_a_sound_bridge_whose_sensors_stop_has_one_steady_state(page, box, silent_s, told_s):
    now_s, box.now_s = box.now_s, box.now_s - silent_s
    box.store.journal.append((BRIDGE.name, tap(id, box.now_s)) for id in BRIDGE.deck_ids)
    box.store.record(BRIDGE, [verdict(BRIDGE, box.now_s)], 0, None)
    if told_s:
        box.now_s = now_s - told_s
        box.store.record(BRIDGE, [silence(BRIDGE, box.now_s)], 0, None)
    with served(box) as url:
        page.goto(url)
        expect(page.locator(".state.inconclusive")).to_have_text("no data")
        expect(page.locator(".banner:visible")).to_contain_text(clock_time(round(now_s - silent_s) * NS))
        expect(page.locator(".sensors .faulty")).to_have_count(5)


def test_nothing_is_green_once_the_broker_stops(page, tmp_path, mosquitto):
    config = Config((BRIDGE,), str(tmp_path), Mqtt(mosquitto.url), http=Http("127.0.0.1:0"))
    with Daemon(config) as daemon, Store(tmp_path) as store:
        assert daemon.subscribed.wait(60)
        store.record(BRIDGE, [verdict(BRIDGE, time.time())], 0, None)
        page.goto(daemon.url)
        expect(page).to_have_title("three-span: healthy · Spanwatch")
        mosquitto.stop()
        eventually(lambda: not daemon.subscribed.is_set())
        assert refreshed(page).title() == "three-span: no data · Spanwatch"
        expect(page.locator(".healthy")).to_have_count(0)


def test_a_worsening_has_its_time_and_a_report_gives_the_alert_and_the_period_as_they_stood(
    page, box, tmp_path
):
    def report(start, end):
        words = [
            "--from",
            start,
            "--to",
            end,
            "--out",
            str(tmp_path / "r.html"),
            "-c",
            str(tmp_path / "config.toml"),
        ]
        assert main(["report", *words]) == 0
        page.goto((tmp_path / "r.html").as_uri())

    then_s = box.now_s // 86_400 * 86_400 - 86_400 + 3600
    times = {then_s: 0.12, then_s + 600: 0.12, then_s + 1200: 0.56, box.now_s: 0.56}
    box.store.record(BRIDGE, [verdict(BRIDGE, *each) for each in times.items()], 0, None)
    (tmp_path / "config.toml").write_text(f'state_dir = "."\n{example_structure()}')
    with served(box) as url:
        page.goto(url)
        expect(page.locator(".alert")).to_contain_text(f"{clock_time(round(then_s + 1200) * NS)}: worsened")
    day = clock_time(round(then_s) * NS)[:10]
    report(day, str(then_s + 620))
    expect(page.locator(".alert.warning")).to_contain_text("12%")
    assert "56" not in page.locator(".alert").inner_text()
    report(day, day)
    expect(page.locator(".alert.critical")).to_contain_text("56%")
    report(day, "2199-01-01")
    expect(page.locator(".state")).to_have_text("damaged")
    assert "2199" not in page.content()


def test_the_page_holds_its_structure_and_what_the_reader_is_doing(page, box):
    other = replace(BRIDGE, name="other")
    box.store.record(BRIDGE, [verdict(BRIDGE, box.now_s - s, 0.12) for s in (50, 40)], 0, None)
    with served(box, other) as url:
        assert page.goto(f"{url}?structure=nowhere").status == 404
        expect(page.locator("#unknown")).to_contain_text("There is no structure “nowhere”")
        expect(page.locator("h2")).to_have_count(0)

        page.goto(url)
        page.get_by_role("link", name="week").focus()
        page.evaluate("getSelection().selectAllChildren(document.querySelector('.alert p'))")
        box.store.record(other, [verdict(other, box.now_s, 0.9)], 0, None)
        box.store.record(BRIDGE, [verdict(BRIDGE, box.now_s, 0.13)], 0, None)
        expect(refreshed(page).locator("nav a").first).to_contain_text("other")
        expect(page.locator("h2")).to_have_text("three-span")
        expect(page.locator("#zones")).to_contain_text("13.0 %")
        expect(page.get_by_role("link", name="week")).to_be_focused()
        assert page.evaluate("getSelection().toString().trim()") == "E38 has lost 12%."

        page.get_by_role("link", name="month").hover()
        scrolled = page.evaluate("scrollY")
        page.mouse.down()
        refreshed(page).mouse.up()
        expect(page.locator(".periods [aria-current]")).to_have_text("month")
        assert page.evaluate("scrollY") == pytest.approx(scrolled, abs=40)
        assert scrolled > 100


CLASHES = """() => {
  const texts = [...document.querySelectorAll("#deck text")].filter(t => t.textContent);
  const boxes = texts.map(t => t.getBoundingClientRect());
  const apart = (a, b) => a.right <= b.left + 1 || b.right <= a.left + 1
    || a.bottom <= b.top + 3 || b.bottom <= a.top + 3;
  const clashes = (a, i) => a.left < 0 || a.right > innerWidth || boxes.slice(i + 1).some(b => !apart(a, b));
  return boxes.filter(clashes).length;
}"""


@pytest.mark.parametrize("example", ["three-span", "asce-frame", "cable-stayed"])
def test_long_names_and_crowded_sensors_stay_readable(page, tmp_path, example):
    [structure] = load_config(EXAMPLES / f"{example}.toml").structures
    *zones, last = structure.watched_zones
    structure, dead = replace(structure, zones=(*zones, replace(last, name=LONG_NAME))), structure.deck_ids[0]
    with Box(tmp_path, structure) as box, served(box) as url:
        box.now_s = time.time()
        box.store.record(
            structure, [replace(verdict(structure, box.now_s, 0.4), faults=(Fault(dead, "dead"),))], 0, None
        )
        page.goto(url)
        for width, media in ((360, "screen"), (680, "print")):
            page.set_viewport_size({"width": width, "height": 740})
            page.emulate_media(media=media)
            assert (page.evaluate(CLASHES), page.evaluate("document.documentElement.scrollWidth")) == (
                0,
                width,
            )
        expect(page.locator("tr.bad")).to_contain_text(LONG_NAME)
        expect(page.locator("#deck .sensor.faulty text").first).to_contain_text(dead)
