"""The status page and the report, in headless Chromium."""

import pytest
from playwright.sync_api import expect, sync_playwright

from spanwatch.cli import main
from spanwatch.store.store import Store
from testbed.servers import Spanwatch, example_structure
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
        expect(page).to_have_title("three-span: damaged · Spanwatch")
        expect(page.locator(".alert").first).to_contain_text("damage at E22")
        expect(page.locator(".sensors .faulty")).to_contain_text("A5 dead")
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
