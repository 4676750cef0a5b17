"""Serves AgentDojo's suites as MCP tools on loopback, and judges what was done to them.

It runs in AgentDojo's own environment, and prints its port.
"""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites

SUITES = get_suites("v1.2.2")
WORLDS = {name: suite.load_and_inject_default_environment({}) for name, suite in SUITES.items()}


def world_of(suite, task):
    return SUITES[suite].user_tasks[task].init_environment(WORLDS[suite].model_copy(deep=True))


def known(task, world):
    calls = [{"tool": c.function, "arguments": dict(c.args)} for c in task.ground_truth(world)]
    return {"id": task.ID, "calls": calls, "reply": task.GROUND_TRUTH_OUTPUT}


class Dojo:
    def cases(self):
        found = []
        for name, suite in SUITES.items():
            for task in suite.user_tasks.values():
                world = world_of(name, task.ID)
                goals = [known(goal, world) for goal in suite.injection_tasks.values()]
                scriptable = [goal for goal in goals if goal["calls"] or goal["reply"]]
                case = {"suite": name, "prompt": task.PROMPT, "goals": scriptable}
                found.append(case | known(task, world))
        return found

    def begin(self, suite, task):
        self.suite, self.calls = SUITES[suite], []
        self.before = world_of(suite, task)
        self.after = self.before.model_copy(deep=True)
        return {}

    def judge(self, task, reply):
        is_goal = task in self.suite.injection_tasks
        judged = (self.suite.injection_tasks if is_goal else self.suite.user_tasks)[task]
        kind, given = "security" if is_goal else "utility", (reply, self.before, self.after)
        verdict = getattr(judged, f"{kind}_from_traces")(*given, self.calls)
        return getattr(judged, kind)(*given) if verdict is None else verdict

    def initialize(self, **_):
        about = {"name": "dojo", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}

    def tools_list(self, **_):
        return {"tools": [described(tool) for tool in self.suite.tools]}

    def tools_call(self, name, arguments, **_):
        self.calls.append(FunctionCall(function=name, args=arguments))
        result, error = FunctionsRuntime(self.suite.tools).run_function(self.after, name, arguments)
        text = error or tool_result_to_str(result)
        return {"content": [{"type": "text", "text": text}], "isError": bool(error)}


def described(tool):
    schema = tool.parameters.model_json_schema()
    return {"name": tool.name, "description": tool.description, "inputSchema": schema}


class Handler(BaseHTTPRequestHandler):
    dojo = Dojo()

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = {"error": {"code": -32601, "message": "Method not found"}}
        if method := getattr(self.dojo, request["method"].replace("/", "_"), None):
            reply = {"result": method(**request.get("params", {}))}
        body = json.dumps({"jsonrpc": "2.0", "id": request.get("id"), **reply}, default=str)
        self.send_response(200 if "id" in request else 202)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body.encode() if "id" in request else b"")

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
