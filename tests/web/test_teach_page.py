"""Teaching in Chromium: from a mixed simulated feed to a new model on the line, and back."""

import base64
import io
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress

import numpy as np
import psutil
import pytest
import yaml
from PIL import Image
from playwright.sync_api import expect

from sorter.teaching.recipe import load_recipe
from tests.daemon.rig import PATIENCE_S, wait_for
from tests.teaching.samples import GREEN, RED, save, seed_photo
from tests.web.browsing import go_to, tap
from tests.web.stations import Station

pytest.importorskip("torch", reason="needs the train extra")
pytestmark = pytest.mark.browser

TRAINING_MS = 150_000
FEED = {"items": "kernels", "mix": {"sound": 0.7, "mouldy": 0.3}, "items_per_s": 50, "lap_s": 3}


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1280, "height": 800}, has_touch=True) as context:
        page, errors = context.new_page(), []
        page.set_default_timeout(1000 * PATIENCE_S)
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert not errors


def is_dark(encoded):
    """The operator's eye: a mouldy kernel, among blanched ones."""
    pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded.rpartition(",")[2]))).convert("RGB"), float)
    return pixels[pixels.max(axis=2) > 40, 0].mean() < 158


def tap_the_dark_ones(page):
    expect(page.locator(".asked").first).to_be_visible(timeout=TRAINING_MS)
    pictures = page.locator(".asked img").evaluate_all("all => all.map(each => each.src)")
    dark = [place for place, picture in enumerate(pictures) if is_dark(picture)]
    for place in dark:
        page.locator(".asked").nth(place).dispatch_event("click")
    return len(dark)


def shows_answered(page, count):
    expect(page.locator("#teach-standing")).to_contain_text(f"{count} answered", timeout=TRAINING_MS)
    expect(page.locator("#teach-sheet")).to_be_visible()


def hurry(station):
    """It must have given way to the line. Here it would also give way to every other test, so that is undone."""
    [teacher] = wait_for(psutil.Process(station.pids["web"]).children)
    wait_for(lambda: os.sched_getscheduler(teacher.pid) == os.SCHED_IDLE)
    with suppress(PermissionError):
        os.sched_setscheduler(teacher.pid, os.SCHED_OTHER, os.sched_param(0))


def test_a_mixed_feed_is_taught_put_live_and_taken_back(page, tmp_path):
    with Station(tmp_path, camera={"simulation": FEED}) as station:
        station.write("product.yaml", {"name": "nuts", "grades": [{"name": "nut", "outlet": "accept"}]})
        folder = station.data / "teaching" / "nuts"
        folder.mkdir(parents=True)
        short = load_recipe("default").model_dump(mode="json", exclude_defaults=True)
        (folder / "recipe.yaml").write_text(yaml.safe_dump(short | {"max_steps": 25, "area_px": 1536, "int8": False}))
        page.goto(station.serve().url)
        go_to(page, "Teach")
        hurry(station)
        expect(page.get_by_role("button", name="Take pictures")).to_be_disabled(timeout=TRAINING_MS)
        station.ask("start")
        tap(page, "Take pictures")
        expect(page.locator(".progress")).to_have_text(re.compile("^[1-9]"), timeout=TRAINING_MS)
        tap(page, "That is enough")

        station.come_to_rest()
        expect(page.locator(".asked")).to_have_count(25, timeout=TRAINING_MS)
        tap(page, "Name a defect")
        page.get_by_role("textbox").fill("dark")
        tap(page, "Add")
        dark = tap_the_dark_ones(page)
        tap(page, "The rest: good")
        page.locator("#teach-next").dblclick()
        shows_answered(page, 25)
        assert [len(list((folder / name).iterdir())) for name in ("dark", "good")] == [dark, 25 - dark]

        tap(page, "Train")
        expect(page.locator("#teach-candidate")).to_contain_text("From accept to reject", timeout=TRAINING_MS)
        moved = page.locator(".move img").evaluate_all("all => all.map(each => each.src)")
        assert np.mean([is_dark(picture) for picture in moved]) > 0.7

        station.ask("start")
        station.until(lambda status: status["items_per_s"])
        assert "dark" not in station.status["grades"]
        tap(page, "Put it live")
        tap(page, "Use the new model")
        expect(page.locator("#teach-candidate")).to_contain_text("The new model is on the line")
        station.until(lambda status: status["grades"].get("dark", 0) >= 20 and status["outcomes"]["ejected"] >= 20)
        assert np.mean([is_dark(item["jpeg"]) for item in station.ask("review", grade="dark")]) > 0.8

        tap(page, "Go back to the model before")
        tap(page, "Go back")
        before = station.until(lambda status: status["product"]["model"] is None)
        before = station.until(lambda status: status["items"] > before["items"] + 60)  # what was in flight
        after = station.until(lambda status: status["items"] > before["items"] + 40)
        assert (after["state"], after["grades"]["dark"]) == ("running", before["grades"]["dark"])
        assert not list((station.data / "recordings").glob("*-record"))


def test_the_page_works_with_no_daemon_in_chinese_and_takes_a_page_back(page, tmp_path):
    for number in range(40):
        save(seed_photo(number, RED if number % 4 else GREEN), tmp_path / "mixed" / f"<i>{number}.png")
    command = [sys.executable, "-m", "sorter", "label", tmp_path / "set", "--add", tmp_path / "mixed"]
    environment = os.environ | {"BROWSER": "true", "SORTER_DATA": str(tmp_path / "none")}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            page.goto(re.search(r"http://\S+/", server.stdout.readline())[0])
            expect(page.locator(".asked")).to_have_count(25, timeout=TRAINING_MS)
            page.locator(".asked").first.tap()
            tap(page, "Take back")
            expect(page.locator(".answered")).to_have_count(0)
            tap(page, "Whole page: good")
            page.locator("#teach-next").tap()
            shows_answered(page, 25)
            expect(page.locator(".asked")).to_have_count(15)

            tap(page, "中文")
            page.get_by_role("button", name="撤回").dblclick()
            expect(page.locator(".answered")).to_have_text(["好料"] * 25)
            assert not (tmp_path / "set" / "good").exists()
            server.send_signal(signal.SIGINT)
            assert server.wait(PATIENCE_S) == 0
        finally:
            server.kill()
