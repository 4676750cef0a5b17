"""An MCP server over HTTP that can forget its session, or refuse calls."""

from support import plain_server
from support.loopback import LoopbackServer, Reply

FIND = plain_server.tool("find")


class Sessions(LoopbackServer):
    """Knows only its newest session. The queued `faults` answer calls first."""

    def __init__(self, *faults, lost=None):
        super().__init__()
        self.faults, self.lost = list(faults), lost or Reply("", 404)
        self.greetings, self.session, self.taken, self.tools = 0, None, [], [FIND]

    def serve(self, request):
        if "id" not in (request.body or {}):
            return Reply("", 202 if request.body else 405)
        method, params = request.body["method"], request.body.get("params") or {}
        if method == "initialize":
            self.greetings += 1
            self.session = str(self.greetings)
        elif request.headers["mcp-session-id"] != self.session:
            is_answer = self.lost.status == 200
            return Reply(self.lost.body | {"id": request.body["id"]}) if is_answer else self.lost
        if method == "tools/call":
            if self.faults:
                return self.faults.pop(0)
            self.taken.append(params["arguments"])
        known = {"tools/list": {"tools": self.tools}, "ping": {}}
        result = known[method] if method in known else plain_server.result_of(method, params)
        reply = {"jsonrpc": "2.0", "id": request.body["id"], "result": result}
        delay = params.get("arguments", {}).get("delay", 0)
        return Reply(reply, headers={"mcp-session-id": self.session}, delay=delay)
