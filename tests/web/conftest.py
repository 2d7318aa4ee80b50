import pytest
from playwright.sync_api import expect, sync_playwright

from tests.daemon.rig import PATIENCE_S
from tests.web.stations import program


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=1000 * PATIENCE_S)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))
