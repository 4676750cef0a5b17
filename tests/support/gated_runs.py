"""Runs for the browser's pages to show."""

import signal
from contextlib import contextmanager
from urllib.parse import urlsplit

from support.workflows import COUNT, agent, auto, compiled

MARKUP = '</pre></title><img src=x id=injected onerror="document.title=1">'


@contextmanager
def browsing(cli, *flags):
    """Makes links to a running `realm ui`."""
    server = cli.fork("ui", "--no-open", *flags)
    try:
        printed = urlsplit(server.stdout.readline().split()[-1])
        yield lambda path="", more="": f"http://{printed.netloc}/{path}?{printed.query}{more}"
    finally:
        server.send_signal(signal.SIGTERM)
        _, errors = server.communicate(timeout=60)
    assert (server.returncode, "Traceback" in errors) == (0, False), errors


def waiting_run(store, folder, text="Ship it?", **top):
    steps = {
        "draft": agent(description=text, prompt="Count {{ run.params.text }}", output_schema=COUNT),
        "ask": auto("draft", trust="human_confirmed", gate={"message": "{{ run.params.text }}"}),
        "ship": auto("ask", when="ask.choice == 'approve'"),
    }
    run = store.start(compiled(folder, steps, **top), {"text": text})
    return store.submit(run.run_id, "draft", {"count": 7}).run_id


def gate_answer(store, run_id):
    return next(each for each in store.inspect(run_id)["evidence"] if "gate_id" in each)
