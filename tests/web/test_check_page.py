"""Checking a lot in Chromium: on the page of `sorter check`, and on the operator's screen."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from sorter.records.report import lot_report
from tests.records.checked_lots import sort_lot
from tests.web.browsing import go_to, opened, press
from tests.web.stations import Station, fetch

pytestmark = pytest.mark.browser


@contextmanager
def check_command(folder):
    command = [sys.executable, "-m", "sorter", "check", "--data", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | {"BROWSER": "true"}) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.kill()


def call(page, item, name):
    page.locator(f'.tile[data-id="{item}"]').press("Enter")
    page.locator("dialog").get_by_role("button", name=name, exact=True).press("Enter")
    expect(page.locator(f'.tile[data-id="{item}"]')).to_have_accessible_name(f"{item}: {name}")


def shown_items(page, place):
    expect(page.locator("#check-view h2")).to_contain_text(place)
    return page.locator(".tile").evaluate_all("tiles => tiles.map(tile => tile.dataset.id)")


def test_a_lot_is_checked_with_no_daemon_and_its_verdict_follows_a_changed_answer(browser, tmp_path):
    truth = sort_lot(tmp_path, kept=76, removed=4)
    with check_command(tmp_path) as url, opened(browser, url) as page:
        expect(page.locator("#verdict")).to_have_text("Undecided")
        expect(page.locator("#good-lost")).to_contain_text("Not known")
        page.get_by_role("button", name="Check 80 pictures").tap()
        for place in ("1 to 40 of 80", "41 to 80 of 80"):
            items = shown_items(page, place)
            expect(page.locator("#check-view")).not_to_contain_text("mouldy")
            for item in (item for item in items if truth[item] == "mouldy"):
                call(page, item, "mouldy")
            press(page, "The rest are sound: next")
        expect(page.locator("#verdict")).to_have_text("Pass")
        expect(page.locator("#good-lost")).to_contain_text("0.00% to 0.00%")

        press(page, "Change answers")
        for item in [item for item in shown_items(page, "41 to 80") if truth[item] == "sound"][:2]:
            call(page, item, "mouldy")
        press(page, "中文")
        press(page, "查看结论")
        expect(page.locator("#verdict")).to_have_text("不合格")
        expect(page.locator("#accepted-defects b")).to_have_text("2.63%")
    assert lot_report(tmp_path).verdict == "fail"


def test_on_the_screen_a_double_tap_is_one_action_and_a_bin_sample_prevails(browser, tmp_path):
    with Station(tmp_path) as station:
        station.data.mkdir(exist_ok=True)
        sort_lot(station.data, lot="<i>A</i>")
        sort_lot(station.data, lot="B", kept=5, removed=1)
        with opened(browser, station.serve().url) as page:
            go_to(page, "Lots")
            page.locator(".lot", has_text="<i>A</i>").get_by_role("link", name="Check lot").tap()
            press(page, "Check 600 pictures")
            shown_items(page, "1 to 40 of 600")
            page.locator(".tile").nth(20).dblclick()  # where the dialog's buttons come up
            expect(page.locator("dialog")).to_be_visible()
            press(page, "Cancel")
            page.get_by_role("button", name="The rest are sound").dblclick()
            shown_items(page, "41 to 80 of 600")
            press(page, "Show the verdict")
            expect(page.locator("#accepted-defects")).to_contain_text("from 35 pictures")

            press(page, "Enter a bin sample")
            page.get_by_label("sound").fill("80")
            page.get_by_label("mouldy").fill("20")
            page.get_by_role("button", name="Keep this sample").dblclick()
            expect(page.locator("#verdict")).to_have_text("Fail")
            expect(page.locator("#accepted-defects")).to_contain_text("from 100 items out of the bin")
            expect(page.locator("#check-view")).to_contain_text("The bin sample prevails")
        assert fetch(station.port, "/api/check-ask", {"lot": "B", "count": -1}).code == 400
        assert "no lot 'C'" in fetch(station.port, "/api/check-standing?lot=C").json()["error"]
