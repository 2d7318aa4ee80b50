"""The page in Chromium, against the real daemon on a simulated line."""

import csv
import os
import signal
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.daemon.rig import PATIENCE_S, wait_for
from tests.web.browsing import go_to, shows, tap
from tests.web.stations import Station

pytestmark = pytest.mark.browser

DEFECT = "<img src=x>mouldy"
LOT = "=1+1 <script>alert(1)</script> 花生/&#?"


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    with Station(tmp_path_factory.mktemp("page"), DEFECT, name="<b>line</b>") as station:
        yield station.serve()


@pytest.fixture
def page(browser, station):
    with browser.new_context(viewport={"width": 1280, "height": 800}, has_touch=True) as context:
        page, errors, addresses = context.new_page(), [], []
        page.set_default_timeout(1000 * PATIENCE_S)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: addresses.append(request.url))
        page.goto(station.url)
        yield page
        assert not errors
        assert all(address.startswith((station.url, "blob:", "data:")) for address in addresses)


def test_start_shows_the_live_line_and_stop_leaves_the_daemons_counts(page, station):
    shows(page, "Stopped")
    tap(page, "Start")
    assert not station.outputs.feeder
    tap(page, "Start sorting")
    shows(page, "Running")
    wait_for(lambda: len(station.board.pulses()))
    expect(page.locator("#picture")).to_have_js_property("naturalWidth", 320)
    expect(page.locator("#line")).to_have_text("<b>line</b>")
    expect(page.locator("#grades")).to_contain_text(DEFECT)
    expect(page.locator("#nozzles rect")).to_have_count(16)

    go_to(page, "Review")
    page.locator(".crop").first.tap()
    tap(page, "Stop")  # with a question open
    shows(page, "Stopped")
    assert not station.outputs.feeder
    go_to(page, "Run")
    counts = station.halt()
    expect(page.locator("#figures")).to_contain_text(f"{counts['items']:,} since")
    expect(page.locator("#figures")).to_contain_text(f"{counts['outcomes']['ejected']:,} items")


def test_a_fault_gives_cause_and_remedy_in_both_languages_and_is_reset(page, station):
    station.ask("start")
    go_to(page, "Lots")
    station.board.set_interlock("door")
    shows(page, "Fault")
    for words in ("A door is open", "Close the door", "unsorted from"):
        expect(page.locator("#alarms")).to_contain_text(words)
    expect(page.locator("#start")).to_be_disabled()
    tap(page, "Reset alarm")
    expect(page.locator("#toast")).to_contain_text("Remove the cause first")

    tap(page, "中文")
    page.reload()
    expect(page.locator("#alarms")).to_contain_text("防护门打开")
    station.board.set_interlock("door", False)
    station.until(lambda status: not status["board"]["open_interlocks"])
    tap(page, "报警复位")
    shows(page, "已停止")
    assert not station.outputs.feeder


def test_a_sensitivity_is_previewed_then_alters_the_shots_and_is_undone(page, station):
    station.start_sorting()
    go_to(page, "Tune")
    page.get_by_role("slider", name=DEFECT).press("End")
    expect(page.locator("#preview tr", has_text="Ejected").locator("td").last).to_contain_text("100.0%")
    assert not station.status["can_undo"]
    assert DEFECT not in station.status["grades"]

    tap(page, "Apply")
    before = station.until(lambda status: status["grades"].get(DEFECT, 0) > 10)
    station.board.pulses()
    after = station.until(lambda status: status["items"] > before["items"] + 40)
    assert after["outcomes"]["passed"] == before["outcomes"]["passed"] > 0
    assert len(station.board.pulses()) >= 25

    tap(page, "Undo last change")
    tap(page, "Undo")
    station.until(lambda status: status["outcomes"]["passed"] > after["outcomes"]["passed"])
    expect(page.locator("#sliders output")).to_have_text("1")


def test_a_colour_limit_is_previewed_then_ejects_and_is_turned_off_in_chinese(page, station):
    station.start_sorting()
    go_to(page, "Tune")
    page.get_by_role("slider", name="too-dark").press("End")
    expect(page.locator("#preview tr", has_text="too-dark").locator("td").last).to_contain_text("100.0%")
    tap(page, "Apply")
    station.until(lambda status: status["grades"].get("too-dark", 0) > 10)
    expect(page.locator("#limits output").first).to_have_text("99")

    tap(page, "中文")
    page.get_by_role("slider", name="过暗").press("Home")
    expect(page.locator("#draft")).to_contain_text("99 → 关")
    tap(page, "应用")
    station.until(lambda status: status["product"]["limits"][0]["value"] is None)


def test_a_relabel_reaches_the_teaching_set(page, station):
    station.start_sorting()
    go_to(page, "Review")
    page.locator("#filters").get_by_text("small").tap()
    expect(page.locator(".crop", has_not_text="small")).to_have_count(0)
    page.locator(".crop").first.tap()
    page.get_by_role("dialog").get_by_role("button", name="mouldy").tap()
    expect(page.locator(".labelled")).to_contain_text("mouldy")
    assert [path.parent.name for path in (station.data / "teaching").rglob("*.png")] == ["mouldy"]


def test_the_product_is_chosen(page, station):
    go_to(page, "Tune")
    tap(page, "other")
    tap(page, "Change product")
    expect(page.locator("#product")).to_have_text("other")
    assert station.status["product"]["name"] == "other"


def test_the_lot_dialogs_act_only_on_the_lot_that_they_name(page, station):
    dialog = page.get_by_role("dialog")
    station.ask("lot_start", name="first")
    go_to(page, "Lots")
    expect(page.locator("#lot")).to_have_text("first")
    tap(page, "End lot")
    station.ask("lot_start", name="second")
    dialog.get_by_role("button", name="End lot").tap()
    expect(page.locator("#toast")).to_contain_text("changed meanwhile")
    expect(page.locator("#lot")).to_have_text("second")

    page.get_by_label("Name of the next lot").fill("first")
    tap(page, "Start lot")
    dialog.get_by_role("button", name="Start lot").tap()
    expect(dialog).to_contain_text("Continue lot first?")
    assert station.status["lot"] == "second"
    dialog.get_by_role("button", name="Continue lot").tap()
    expect(page.locator("#lot")).to_have_text("first")


def test_a_lot_and_its_report_keep_a_name_as_text(page, station):
    station.start_sorting()
    go_to(page, "Lots")
    expect(page.locator("#end-lot")).to_be_enabled()
    page.get_by_label("Name of the next lot").fill(LOT)
    tap(page, "Start lot")
    page.get_by_role("dialog").get_by_role("button", name="Start lot").tap()
    expect(page.locator("#lot")).to_have_text(LOT)
    wait_for(lambda: any(lot["name"] == LOT and lot["ejected"] for lot in station.ask("lots")))
    tap(page, "End lot")
    page.get_by_role("dialog").get_by_role("button", name="End lot").tap()
    row = page.locator(".lot.closed", has_text=LOT)

    row.get_by_role("button", name="Report").tap()
    report = page.frame_locator("#report iframe")
    expect(report.locator("h1")).to_contain_text(LOT)
    expect(report.locator("img").first).not_to_have_js_property("naturalWidth", 0)
    assert not report.locator("script").count()
    tap(page, "Back")
    with page.expect_download() as download:
        row.get_by_role("button", name="CSV").tap()
    rows = csv.reader(download.value.path().read_text("utf-8-sig").splitlines())
    cells = [cell for row in rows for cell in row]
    assert f"'{LOT}" in cells
    assert not any(cell.startswith("=") for cell in cells)


@pytest.mark.parametrize("size", [(1280, 800), (390, 844)])
def test_every_view_fits_and_has_targets_for_a_finger(page, station, size):
    station.start_sorting()
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    for name, part in {
        "Run": "#picture",
        "Tune": ".slider",
        "Review": ".crop",
        "Lots": ".lot",
        "Check": "#verdict",
    }.items():
        go_to(page, name)
        expect(page.locator(part).first).to_be_visible()
        assert page.locator("main").evaluate("main => main.scrollWidth") <= size[0]
        assert page.locator(".card:visible").evaluate_all(
            "all => all.every((card) => card.scrollWidth <= card.clientWidth)"
        )
        expect(page.locator("#stop")).to_be_in_viewport(ratio=1)
        sides = page.evaluate("""() => [...document.querySelectorAll("button, a, input")]
            .filter((node) => node.checkVisibility()).flatMap((node) => [node.offsetWidth, node.offsetHeight])""")
        assert min(sides) >= 48


def test_another_site_in_the_same_browser_can_neither_drive_nor_read(browser, station, tmp_path):
    station.start_sorting()
    site = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=site.serve_forever, args=(0.05,), daemon=True).start()
    attempts = """async (url) => {
        const got = (promise) => promise.then(() => true, () => false);
        const picture = Object.assign(new Image(), {src: url + "api/picture"});
        const frame = Object.assign(document.createElement("iframe"), {src: url});
        await new Promise((resolve) => { frame.onload = resolve; document.body.append(frame); });
        await got(fetch(url + "api/stop", {method: "POST", mode: "no-cors", body: "{}"}));
        const headers = {"Content-Type": "application/json"};
        const stop = fetch(url + "api/stop", {method: "POST", headers, body: "{}"});
        return Promise.all([stop, fetch(url + "api/status"), fetch(url + "metrics"), picture.decode()].map(got));
    }"""
    with site, browser.new_page() as other:
        for host in ("localhost", "127.0.0.1"):
            other.goto(f"http://{host}:{site.server_port}/")
            assert other.evaluate(attempts, station.url) == [False] * 4
            assert not other.frames[1].locator("#stop").count()
        site.shutdown()
    assert station.status["state"] == "running"
    assert station.outputs.feeder


def test_the_page_goes_stale_without_the_daemon_and_recovers_after_a_restart(page, station):
    station.start_sorting()
    shows(page, "Running")
    os.kill(station.process.pid, signal.SIGSTOP)
    shows(page, "No connection")
    station.kill()
    expect(page.locator("#offline")).to_contain_text("Everything below is old")
    expect(page.locator("#start")).to_be_disabled()
    tap(page, "Stop")
    expect(page.locator("#not-stopped")).to_be_visible()

    station.serve()
    shows(page, "Fault")
    expect(page.locator("#offline")).to_be_hidden()
    expect(page.locator("#not-stopped")).to_be_hidden()
    station.until(lambda status: status["camera"]["connected"] and status["board"]["connected"])
    tap(page, "Reset alarm")
    tap(page, "Start")
    tap(page, "Start sorting")
    shows(page, "Running")
    expect(page.locator("#picture")).to_be_visible()
