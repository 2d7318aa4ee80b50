"""Proposed thresholds in Chromium, applied to a real daemon by a tap and from the command line."""

import pytest
from playwright.sync_api import expect

from tests.records.checked_lots import printed
from tests.records.scored_feeds import DAMAGED, ScoredFeed, kernel_grader, kernel_product
from tests.teaching.samples import sorter
from tests.web.browsing import go_to, opened, press
from tests.web.stations import Station, fetch

pytestmark = pytest.mark.browser


def test_a_conflict_is_shown_with_its_prices_and_the_chosen_side_is_put_in_force(browser, tmp_path):
    keys = {"tolerances": DAMAGED, "sort_to_grade": "spotted"}
    with Station(tmp_path) as station:
        station.data.mkdir(exist_ok=True)
        ScoredFeed.of(2000, spotted=0.2).sort_and_check(station.data, kernel_grader(**keys), 300)
        station.serve().ask("product", file=str(station.write("kernels.yaml", kernel_product(**keys))))
        with opened(browser, station.url) as page:
            go_to(page, "Check")
            press(page, "Propose thresholds")
            expect(page.locator("#proposal-finding")).to_contain_text("Both limits cannot be met in one pass")
            expect(page.get_by_role("row", name="good product lost").locator(".is-bad")).to_have_count(2)
            page.get_by_role("button", name="Hold the loss").tap()
            expect(page.locator("#toast")).to_contain_text("The thresholds are in force")
        tapped = station.ask("product_settings")
        assert tapped["grade_thresholds"]["spotted"] > 0.6 and tapped["ladder"]
        assert (
            fetch(station.port, "/api/check-thresholds", {"lot": "A", "id": "stale"}).json()["code"] == "other-proposal"
        )

        assert printed("tune", "--data", station.data, "--apply", "--hold", "defects")["now"]["good_lost_percent"][
            "met"
        ]
        assert station.ask("product_settings")["grade_thresholds"] != tapped["grade_thresholds"]
        sorter("sensitivity", "--undo", "--data", station.data)
        assert station.ask("product_settings") == tapped
        station.ask("lot_start", name="next")
        assert station.ask("product_settings")["ladder"]["lots_begun"] == 1
