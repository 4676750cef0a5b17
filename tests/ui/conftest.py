import pytest
from playwright.sync_api import expect, sync_playwright

from realm.pages.run_page import run_page
from support.gated_runs import browsing
from support.programs import require

expect.set_options(timeout=20_000)

_HURRIED = "{ const wait = setTimeout; setTimeout = (call, ms) => wait(call, Math.min(ms, 150)); }"


@pytest.fixture
def link(cli):
    with browsing(cli) as make_link:
        yield make_link


@pytest.fixture(scope="module")
def browser():
    program = require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def tab(browser):
    """Opens tabs in which no script may fail, and nothing break the content security policy."""
    complaints = []

    def tab(address=None):
        page = context.new_page()
        page.on("pageerror", complaints.append)
        page.on("console", lambda m: "Security Policy" in m.text and complaints.append(m.text))
        if address:
            page.goto(address)
        return page

    with browser.new_context() as context:
        context.add_init_script(_HURRIED)
        yield tab
    assert complaints == []


@pytest.fixture
def page(tab):
    return tab()


@pytest.fixture
def show(store, page):
    """Opens a run's page as it is exported."""

    def show(run_id):
        page.set_content(run_page(store, run_id))
        return page

    return show
