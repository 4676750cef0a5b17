"""One workflow with tools, a gate and `for_each`, a user who sees it through, and an audit."""

import asyncio
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import realm
from crashes.services import TURNS, ledger, write_down
from realm_runtime.system import clock
from realm_runtime.verify.bundle import verify
from support.openai_server import MODEL
from support.workflows import agent, auto, compiled

ITEMS = {"type": "object", "required": ["items"], "properties": {"items": {"type": "array"}}}
OUTCOME = {
    "fetch": {"text": "did fetch"},
    "survey": {"items": ["a", "b"]},
    "approve": {"items": ["a", "b"], "choice": "approve"},
    "review": {"results": [{"verdict": "a is fine"}, {"verdict": "b is fine"}], "failures": []},
    "post": {"text": "did post"},
}


def workflow(folder, tools_url):
    def tool_step(what, *depends_on, **keys):
        arguments = {"folder": "run.params.folder", "what": {"$literal": what}}
        return auto(*depends_on, tool="work:act", input_map=arguments, **keys)

    steps = {
        "fetch": tool_step("fetch", idempotent=True),
        "survey": agent(
            "fetch", tools=["work:act"], prompt="survey {{ run.params.folder }}", input_schema=ITEMS
        ),
        "approve": auto("survey", trust="human_confirmed"),
        "review": agent(
            "approve",
            for_each="context.resources.survey.items",
            tools=["work:act"],
            prompt="review[{{ index }}] {{ run.params.folder }}",
            input_schema={"type": "object"},
        ),
        "post": tool_step("post", "review"),
    }
    servers = [{"id": "work", "transport": "http", "url": tools_url}]
    return compiled(folder, steps, mcp_servers=servers)


@dataclass(frozen=True)
class Case:
    """One run. The store is open only within a call, so that forking is safe between calls."""

    flow: realm.Workflow
    model_url: str
    home: Path
    folder: Path
    concurrency: int = 1

    def open(self):
        return realm.Realm(self.home, environ={})

    def start(self):
        self.folder.mkdir(exist_ok=True)
        params, key = {"folder": str(self.folder)}, self.folder.name
        with self.open() as store:
            run_id = store.start(self.flow, params, idempotency_key=key, advance=False).run_id
        write_down(self.folder, "started", run_id=run_id)
        return run_id

    def finish(self):
        """Start or continue it, answer its gate, and reclaim only what Realm says to."""
        run_id = self.start()
        model = realm.AgentOptions(realm.ModelChoice("openai", MODEL, base_url=self.model_url))
        options = realm.DriveOptions(model, self.concurrency, observer=self._acknowledge)
        with self.open() as store:
            while (run := asyncio.run(store.drive_async(run_id, options))).is_open:
                if run.pending_gates:
                    store.respond(run_id, None, "approve", advance=False)
                    write_down(self.folder, "approved")
                    continue
                [stop] = run.diagnostics
                assert (stop.step, "realm run reclaim" in stop.hint) == ("post", True), stop
                store.reclaim(run_id, stop.step)

    def _acknowledge(self, _run, entries):
        for entry in entries:
            write_down(self.folder, "stored", seq=entry.seq, time=clock.to_text(entry.at))

    def events(self):
        with self.open() as store:
            return store.export(ledger(self.folder, "started")[0]["run_id"])["events"]

    def audit(self):
        """What is wrong with the finished run, and a count of what its crashes left behind."""
        with self.open() as store:
            run = store.state(ledger(self.folder, "started")[0]["run_id"])
            bundle = store.export(run.run_id)
        verify(bundle)
        events = defaultdict(list)
        for event in bundle["events"]:
            events[event["type"]].append(event)
        faults = [
            *(f"lost: {what}" for what in _lost(self.folder, bundle, events)),
            *(f"repeated: {what}" for what in _repeated_requests(self.folder, events)),
            *_faults_of_calls(self.folder, events),
        ]
        if (run.phase, run.step_outputs) != ("completed", OUTCOME):
            faults.append(f"another outcome: {run.phase} with {run.step_outputs}")
        return faults, Counter(
            acknowledged=len(ledger(self.folder, "stored")),
            asked_again=len(ledger(self.folder, "request")) - len(events["model_replied"]),
            interrupted=sum("error" in event for event in events["tool_returned"]),
            reclaimed=sum(event["cause"] == "reclaimed" for event in events["claim_released"]),
        )


def _work(event):
    return f"{event['step']}[{event['index']}]" if "index" in event else event["step"]


def _lost(folder, bundle, events):
    times = {event["seq"]: event["at"] for event in bundle["events"]}
    for line in ledger(folder, "stored"):
        if times.get(line["seq"]) != line["time"]:
            yield f"event {line['seq']}"
    if any(line["run_id"] != bundle["run_id"] for line in ledger(folder, "started")):
        yield "the start"
    if len(ledger(folder, "approved")) > 1 or len(events["gate_answered"]) != 1:
        yield "the gate's answer"


def _repeated_requests(folder, events):
    for work, turns in TURNS.items():
        recorded = [clock.from_text(e["at"]) for e in events["model_replied"] if _work(e) == work]
        if len(recorded) != len(turns):
            yield f"{work} paid for {len(recorded)} turns"
        for line in ledger(folder, "request"):
            if line["work"] == work and line["at"] > recorded[line["turn"]]:
                yield f"turn {line['turn']} of {work}"


def _faults_of_calls(folder, events):
    made = Counter(line["what"] for line in ledger(folder, "call"))
    shown = {id: text for line in ledger(folder, "request") for id, text in line["shown"].items()}
    for what, count in made.items():
        calls = [event for event in events["tool_called"] if event["args"]["what"] == what]
        if count > len(calls) or (len(calls) > 1 and what not in ("fetch", "post")):
            yield f"repeated: the call '{what}'"
    for step in ("fetch", "post"):
        if sum(event["step"] == step for event in events["tool_returned"]) > 1:
            yield f"repeated: the step '{step}', whose result was stored"
    if made["post"] > 1 + sum(e["cause"] == "reclaimed" for e in events["claim_released"]):
        yield "repeated: the step 'post', unasked"
    for call in (event for event in events["tool_called"] if event["call_id"]):
        what, result = call["args"]["what"], shown.get(call["call_id"], "")
        if not ("possibly done" in result or (result == f"did {what}" and made[what])):
            yield f"lost: the result of the call '{what}'"
