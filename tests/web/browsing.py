"""Using the page as an operator does."""

from playwright.sync_api import expect


def tap(page, name):
    page.get_by_role("button", name=name, exact=True).last.tap()


def go_to(page, name):
    page.get_by_role("link", name=name, exact=True).tap()


def shows(page, state):
    expect(page.locator("#state")).to_have_text(state)
