"""Runs workflows that are written as YAML text, as their authors write them."""

from textwrap import dedent

import realm
from support.loopback import LoopbackServer, Reply


def saved(folder, text, name="flow.yaml"):
    (path := folder / name).write_text(dedent(text), "utf-8")
    return path


def flow(folder, text, name="flow.yaml"):
    return realm.compile_file(saved(folder, text, name))


def failure(run):
    """The code and the message of the one thing that failed or stopped the run."""
    (fault,) = run.failures or run.diagnostics
    return fault.code, fault.message


def asked(request):
    """The text of the last message of a request on the Messages wire."""
    content = request["messages"][-1]["content"]
    return content if isinstance(content, str) else "".join(block["text"] for block in content)


class Site(LoopbackServer):
    """`reply_to` is a function from a request to a Reply, or to the JSON of one."""

    def __init__(self, reply_to=lambda _: {}):
        super().__init__()
        self.reply_to = reply_to

    def serve(self, request):
        reply = self.reply_to(request)
        return reply if isinstance(reply, Reply) else Reply(reply)

    @property
    def posts(self):
        return [request.body for request in self.received if request.method == "POST"]
