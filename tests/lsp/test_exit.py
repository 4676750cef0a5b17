import json

import pytest


@pytest.mark.parametrize(("last", "status"), [(["shutdown", "exit"], 0), (["exit"], 1), ([], 1)])
def test_it_ends_quietly_with_the_status_that_the_protocol_asks_for(cli, last, status):
    messages = [{"id": 1, "method": "initialize", "params": {"capabilities": {}}}]
    messages += ({"method": name} | ({"id": 2} if name == "shutdown" else {}) for name in last)
    bodies = (json.dumps({"jsonrpc": "2.0", **message}) for message in messages)
    sent = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)
    done = cli("lsp", "--stdio", input=sent, status=status)
    assert ("renameProvider" in done.stdout, done.stderr) == (True, "")
