"""Using the page as an operator does."""

from contextlib import contextmanager

from playwright.sync_api import expect

from tests.daemon.rig import PATIENCE_S

PANEL, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 844}


@contextmanager
def opened(browser, url, viewport=PANEL, **options):
    with browser.new_context(viewport=viewport, has_touch=True, **options) as context:
        page, errors = context.new_page(), []
        page.set_default_timeout(1000 * PATIENCE_S)
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(url)
        yield page
        assert not errors


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.press("Enter")


def tap(page, name):
    page.get_by_role("button", name=name, exact=True).last.tap()


def go_to(page, name):
    page.get_by_role("link", name=name, exact=True).tap()


def shows(page, state):
    expect(page.locator("#state")).to_have_text(state)
