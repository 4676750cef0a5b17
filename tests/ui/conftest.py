import pytest
from playwright.sync_api import expect, sync_playwright

from support.gated_runs import browsing
from support.programs import require

expect.set_options(timeout=30_000)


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
def page(browser):
    """A tab in which no script fails and nothing breaks the content security policy."""
    complaints = []
    with browser.new_context() as context:
        tab = context.new_page()
        tab.on("pageerror", complaints.append)
        tab.on("console", lambda m: "Security Policy" in m.text and complaints.append(m.text))
        yield tab
    assert complaints == []
