"""The page under an operator's habits: double taps, swipes, keys, a phone, Chinese and paper."""

import base64
import codecs
import re
import time

import pytest
from playwright.sync_api import expect

from tests.daemon.rig import BY_SIZE, wait_for
from tests.records.checked_lots import check_lot, sort_lot
from tests.teaching.samples import write_colour_model
from tests.web.browsing import PHONE, go_to, opened, press, shows, tap
from tests.web.stations import Station

pytestmark = pytest.mark.browser

A4_WITHIN_MARGINS = {"width": 688, "height": 1017}
REPORT_MS = 120_000  # it is made at a low priority
LOT = "花生 7"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Station(tmp_path_factory.mktemp("habits")) as station:
        station.data.mkdir(exist_ok=True)
        check_lot(station.data, sort_lot(station.data, lot=LOT, kept=200, missed=20, removed=20), 240, LOT)
        station.product = station.write("by-size.yaml", BY_SIZE)
        station.write("lost.yaml", BY_SIZE | {"name": "lost", "model": "gone.onnx"})
        station.write("twin.yaml", BY_SIZE | {"name": "twin", "grades": [{"name": "any", "outlet": "accept"}]})
        yield station.serve()


@pytest.fixture
def station(served):
    served.come_to_rest()
    served.ask("product", name="by-size")
    return served


@pytest.fixture(scope="module")
def open_page(browser, served):
    """A phone that is set to another time zone than the line's PC."""
    with opened(browser, served.url, viewport=PHONE, timezone_id="Pacific/Chatham") as page:
        yield page


@pytest.fixture
def page(open_page, station):
    open_page.unroute_all(behavior="ignoreErrors")
    open_page.evaluate("localStorage.clear()")
    open_page.reload()
    shows(open_page, "Stopped")
    return open_page


def middle(locator):
    locator.tap(trial=True)  # once a finger can reach it
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def double_tap(locator):
    locator.page.mouse.dblclick(*middle(locator))


def drag(page, start, by):
    """The finger rests before it lifts. After a flick, the browser would take the next tap for a brake."""
    finger, began_s = page.context.new_cdp_session(page), time.time() - 1
    for step in range(7):
        point = {"x": start[0] + by[0] * step / 6, "y": start[1] + by[1] * step / 6}
        touch = {
            "type": "touchMove" if step else "touchStart",
            "touchPoints": [point],
            "timestamp": began_s + step / 20,
        }
        finger.send("Input.dispatchTouchEvent", touch)
    finger.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def double_tap_onto(page, locator):
    """With the dialog's first choice coming up just under the finger."""
    x, y = middle(locator)
    place = f"position: fixed; left: {x - 50}px; top: {y - 30}px; width: 100px"
    rule = f"#dialog .choices :first-child {{ {place} }}"
    page.evaluate("(rule) => document.styleSheets[0].insertRule(rule)", rule)
    page.mouse.dblclick(x, y)
    expect(page.get_by_role("dialog")).to_be_visible()
    page.evaluate("document.styleSheets[0].deleteRule(0)")


def labels(station):
    return [path.parent.name for path in (station.data / "teaching").rglob("*.png")]


def test_a_double_tap_is_one_action_and_labels_can_be_found_corrected_and_removed(page, station):
    station.start_sorting()
    go_to(page, "Review")
    double_tap_onto(page, page.locator(".crop").first)
    assert not labels(station)
    page.get_by_role("dialog").get_by_role("button", name="large").tap()
    expect(page.locator(".labelled")).to_have_count(1)

    go_to(page, "Lots")
    lot = station.status["lot"]
    double_tap_onto(page, page.get_by_role("button", name="Start lot"))
    tap(page, "Cancel")
    assert station.status["lot"] == lot

    go_to(page, "Review")
    tap(page, "Labelled")
    expect(page.locator(".crop")).to_have_text(["✓ large"])
    expect(page.locator(".crop img")).not_to_have_js_property("naturalWidth", 0)
    page.locator(".crop").tap()
    page.get_by_role("dialog").get_by_role("button", name="small").tap()
    expect(page.locator(".crop")).to_have_text(["✓ small"])
    assert labels(station) == ["small"]
    page.locator(".crop").tap()
    tap(page, "Remove from the teaching set")
    expect(page.locator(".crop")).to_have_count(0)
    assert not labels(station)

    (station.data / "teaching/by-size/small/review-7.png").write_bytes(b"")  # as an earlier daemon left it, but broken
    page.locator(".crop").tap()
    page.get_by_role("dialog").get_by_role("button", name="large").tap()
    wait_for(lambda: labels(station) == ["large"])


def test_undo_says_what_it_will_undo_and_is_answered_by_keys(page, station):
    station.ask("product", name="twin")
    go_to(page, "Tune")
    expect(page.locator("#unusable")).to_contain_text(re.compile("lost cannot be used. There is no file .*gone.onnx"))
    dialog = page.get_by_role("dialog")
    double_tap(page.locator("#undo"))
    expect(dialog).to_contain_text("product: twin → by-size")
    page.keyboard.press("Space")  # on Cancel
    expect(dialog).to_be_hidden()
    assert station.status["product"]["name"] == "twin"

    press(page, "Undo last change")
    expect(dialog).to_be_visible()
    station.ask("limit", name="too-dark", value=5)
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("changed meanwhile")
    tap(page, "中文")
    press(page, "撤销上次更改")
    expect(dialog).to_contain_text("“过暗”的限值: 5 → 关")
    press(page, "撤销")
    station.until(lambda status: status["product"]["limits"][0]["value"] is None)
    assert station.status["product"]["name"] == "twin"


def test_the_figures_are_of_this_lot_this_product_and_this_kind_of_run(page, station):
    go_to(page, "Run")
    figures = page.locator("#figures")
    station.ask("start", dry=True)
    dry = station.until(lambda status: status["present"]["outcomes"]["escaped"] > 5)
    expect(figures).to_contain_text("Would be ejected")
    expect(page.locator("#share-key")).to_have_text("Would be ejected")
    expect(page.locator("#feeder")).to_have_text("On")

    station.ask("stop")
    station.start_sorting()
    sorted_ = station.until(lambda status: status["present"]["outcomes"]["ejected"])
    assert "dry-run" not in sorted_["present"]["reasons"]
    assert sorted_["outcomes"]["escaped"] >= dry["outcomes"]["escaped"]  # scripts still get the daemon's totals
    expect(page.locator("#share-key")).to_have_text("Ejected")
    expect(page.locator("#trend")).to_contain_text("The trend begins")

    station.ask("product", name="twin")
    station.until(lambda status: status["present"]["grades"].get("any", 0) > 20)
    expect(page.locator("#grades > span")).to_have_text(["any", "foreign-matter", "ungraded"])
    assert not station.ask("stop")["present"]["grades"].keys() & {"large", "small"}
    station.ask("lot_start")
    expect(figures).to_contain_text("Items/s00 since")


def test_with_a_real_camera_and_an_untried_model_start_says_what_the_feeder_will_do(browser, tmp_path):
    with Station(tmp_path, camera={"source": None}) as station:
        model = write_colour_model(tmp_path / "corn.onnx", classes=("split", "sound"))
        grades = [{"name": "sound", "outlet": "accept"}, {"name": "split", "outlet": "reject"}]
        station.write("product.yaml", {"name": "corn", "model": str(model), "grades": grades})
        with opened(browser, station.serve().url) as page:
            expect(page.locator("#warnings")).to_contain_text("The feeder stays off, except in a dry run")
            dialog = page.get_by_role("dialog")
            for choice, words in (("Grade only", "The feeder stays off"), ("Dry run", "The feeder will run")):
                assert not station.feeder_starts(0)
                station.come_to_rest()
                tap(page, "Start")
                expect(dialog.get_by_role("button")).to_have_text(["Dry run", "Grade only", "Cancel"])
                expect(dialog.locator("p", has=page.get_by_text(choice, exact=True))).to_contain_text(words)
                tap(page, choice)
                station.until(lambda status: status["dry"])
            wait_for(lambda: station.feeder_starts(0))


def test_a_swipe_from_a_slider_scrolls_and_a_draft_stays_in_view(page, station):
    go_to(page, "Tune")
    page.set_viewport_size(PHONE | {"height": 600})
    x, y = middle(page.locator(".track").first)
    scrolled = page.locator("main").evaluate("main => main.scrollTop")
    drag(page, (x, y), (4, -150))
    page.wait_for_function("(before) => document.querySelector('main').scrollTop > before", arg=scrolled)
    expect(page.locator("#draft")).to_be_hidden()
    drag(page, middle(page.locator(".track").nth(1)), (60, 3))
    expect(page.locator("#draft")).to_contain_text("too-light: Off → ")
    tap(page, "Cancel")

    page.set_viewport_size(PHONE)
    page.get_by_role("button", name="Raise too-dark").tap()
    expect(page.locator("#apply")).to_be_in_viewport(ratio=1)
    go_to(page, "Run")
    expect(page.locator("#draft")).to_contain_text("too-dark: Off → 1, not yet applied")
    tap(page, "Apply")
    station.until(lambda status: status["product"]["limits"][0]["value"] == 1)
    station.ask("undo")


def test_a_report_shows_progress_and_its_failure_leaves_the_screen_and_stop(page):
    go_to(page, "Lots")
    row, held = page.locator(".lot", has_text=LOT), []
    page.route("**/report.*", lambda route: held.append(route))
    for button, place in (("CSV", "#toast"), ("Report", "#report")):
        with page.expect_request("**/report.*"):
            row.get_by_role("button", name=button).tap()
        expect(page.locator(place)).to_contain_text("Making the report")
        held.pop().abort("connectionrefused")
        expect(page.locator(place)).to_contain_text("There is no report.The sorter does not answer.")
    tap(page, "Back")

    page.route("**/api/status*", lambda route: route.abort("connectionrefused"))
    shows(page, "No connection")
    page.locator("main").evaluate("main => main.scrollTo(0, 1e6)")
    for part in ("#offline", "#stop"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)


def test_refusals_and_reports_are_in_chinese_and_a_report_fits_a_phone_and_a4(page, station):
    go_to(page, "Lots")
    tap(page, "中文")
    page.locator("#lot-name").fill("a\x01")
    station.ask("lot_end")
    expect(page.locator("#end-lot")).to_be_disabled()
    tap(page, "开始批次")
    expect(page.locator("#toast")).to_contain_text("批次名称须为 1 至 80 个")

    row = page.locator(".lot", has_text=LOT)
    started = re.search(r"\d{4}-\d\d-\d\d \d\d:\d\d", row.inner_text())[0]
    [recorded] = [lot["started_at"] for lot in station.ask("lots") if lot["name"] == LOT]
    assert started == time.strftime("%Y-%m-%d %H:%M", time.localtime(recorded))
    row.get_by_role("button", name="报告").tap()
    report = page.frame_locator("#report iframe")
    expect(report.locator("#verdict")).to_have_text("不合格", timeout=REPORT_MS)
    for words in (started, "成品中的damaged，按粒数 %", "的人工抽检结果", "张已抽检图片"):  # noqa: RUF001
        expect(report.locator("body")).to_contain_text(words)
    expect(page.locator("#stop")).to_be_in_viewport(ratio=1)

    chart = report.locator(".charts img").first
    drawing = base64.b64decode(chart.get_attribute("src").partition(",")[2]).decode()
    smallest_pt = min(map(float, re.findall(r"font(?:-size)?: ([\d.]+)px", drawing)))
    width_pt = float(re.search(r'width="([\d.]+)pt"', drawing)[1])
    for media, size in (("print", A4_WITHIN_MARGINS), ("screen", PHONE)):
        page.emulate_media(media=media)
        page.set_viewport_size(size)
        assert report.locator("html").evaluate("page => page.scrollWidth <= page.clientWidth")
        assert smallest_pt * chart.bounding_box()["width"] / width_pt >= 10

    with page.expect_download(timeout=REPORT_MS) as download:
        tap(page, "CSV")
    assert download.value.suggested_filename.startswith("lot-花生-7")
    assert download.value.path().read_bytes().startswith(codecs.BOM_UTF8)
    tap(page, "返回")
    expect(row).to_be_visible()
