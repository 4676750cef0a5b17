import signal
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from support.programs import require

expect.set_options(timeout=30_000)


@pytest.fixture
def link(cli):
    """Makes links to a running `realm ui`."""
    server = cli.spawn("ui", "--no-open")
    try:
        printed = urlsplit(server.stdout.readline().split()[-1])
        yield lambda path="", more="": f"http://{printed.netloc}/{path}?{printed.query}{more}"
    finally:
        server.send_signal(signal.SIGTERM)
        _, errors = server.communicate(timeout=60)
    assert (server.returncode, "Traceback" in errors) == (0, False), errors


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
