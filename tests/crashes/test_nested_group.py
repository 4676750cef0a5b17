"""A kill at every commit, in nested groups with a gate, a command, a check and a wait."""

import signal
from collections import Counter
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pytest

import realm
from crashes.services import FORK
from crashes.test_commit_points import finish_or_die
from support.workflows import agent, auto, compiled, scripted

FORM = {"choices": ["pay"], "data_schemas": {"pay": {"type": "object", "required": ["to"]}}}
IN_CASE = {"cwd": "{{ run.params.folder }}"}
PAY = ["sh", "-c", 'echo "$1" >> paid', "sh", "{{ context.resources.ask.data.to }}"]
INNER = {
    "mend": agent(check={"argv": ["grep", "-q", "good"]}),
    "ask": auto("mend", trust="human_confirmed", gate=FORM),
    "pause": auto("ask", wait="1ms"),
    "pay": auto("pause", command={"argv": PAY, **IN_CASE}),
}
STEPS = {
    "each": {
        "for_each": "run.params.items",
        "steps": {"round": {"repeat": {"max": 2, "until": "pay.exit_code == 0"}, "steps": INNER}},
    }
}
TURNS = {"each.round.mend": [{"answer": {"is": "bad"}}, {"answer": {"is": "good"}}]}


@dataclass
class Case:
    flow: realm.Workflow
    model: realm.AgentOptions
    folder: Path

    def finish(self):
        """As an operator would: a payment in doubt is looked up, and then settled or reclaimed."""
        self.folder.mkdir(exist_ok=True)
        (paid := self.folder / "paid").touch()
        with realm.Realm(self.folder, environ={}) as store:
            params = {"folder": str(self.folder), "items": ["a"]}
            run = store.start(self.flow, params, idempotency_key="k", advance=False)
            while (run := store.drive(run.run_id, self.model, concurrency=1)).is_open:
                for gate in run.pending_gates:
                    store.respond(
                        run.run_id, gate["gate_id"], "pay", data={"to": "a"}, advance=False
                    )
                for stop in run.diagnostics:
                    assert stop.code == "STATE_CLAIM_STALE", stop
                    if paid.read_text():
                        store.settle(run.run_id, stop.step, {"exit_code": 0})
                    else:
                        store.reclaim(run.run_id, stop.step)
            store.verify(run.run_id)
            return run.phase, Counter(event["type"] for event in store.export(run.run_id)["events"])


@pytest.mark.parametrize("side", ["before", "after"])
def test_it_pays_once_whenever_it_is_killed(tmp_path, side):
    flow, model = compiled(tmp_path, STEPS), scripted(tmp_path, TURNS)
    for point in count():
        case = Case(flow, model, tmp_path / str(point))
        process = FORK.Process(target=finish_or_die, args=(case, point, side))
        process.start()
        process.join()
        if process.exitcode == 0:
            break
        assert process.exitcode == -signal.SIGKILL
        phase, events = case.finish()
        once = [events[kind] for kind in ("answer_refused", "gate_answered", "wait_began")]
        assert (phase, once, events["model_replied"]) == ("completed", [1, 1, 1], 2), point
        assert (case.folder / "paid").read_text() == "a\n", point
    assert point > 10
