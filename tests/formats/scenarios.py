"""The workflows behind test_replies.py. No two auto steps are ready at once, which fixes the order."""

import json
import shutil

from support import plain_server
from support.workflows import COUNT, agent, auto, write_script, write_workflow

HANDLERS = """
import os
from pathlib import Path

import realm

def is_first_try(context):
    mark = Path(__file__).parent / f"{context.run_id}.tried"
    is_first = not mark.exists()
    mark.touch()
    return is_first

def fetch(params, context):
    if is_first_try(context):
        raise realm.StepError("The shelf is busy.", retryable=True)
    context.warn("The shelf is nearly empty.")
    return {"files": ["a.py", "b.lock", "c.py"], "given": params}

def pay(params, context):
    if params["fault"] == "dies":
        os._exit(9)
    if params["fault"] == "aborts":
        raise realm.Abort("Nothing is owed.")
    if is_first_try(context):
        raise realm.StepError("The card was declined.", code="DECLINED", details={"bank": 51})
    return {"count": 1}

def halve(params, context):
    if params["item"] % 2:
        raise ValueError("It is odd.")
    return {"half": params["item"] // 2}

handlers = {"fetch": fetch, "pay": pay, "halve": halve, "note": lambda params, context: {"noted": True}}
"""

TOPIC = {"topic": "pears"}
SERVER = {"id": "plain", "transport": "stdio", "command": "python", "args": ["server.py"]}


def finalizer(outcome):
    return {
        "description": "Clear up.",
        "execution": "finalizer",
        "handler": "note",
        "on_outcome": outcome,
    }


def gate(*depends_on, **settings):
    return auto(*depends_on, trust="human_confirmed", gate=settings)


TOUR = {
    "fetch": auto(
        handler="fetch",
        input_map={"topic": "run.params.topic", "most": {"$literal": 3}},
        retry={"max_attempts": 2},
        timeout_seconds=60,
    ),
    "count": agent(
        "fetch", prompt="Count {{ run.params.topic }}.", tools=["plain:look"], input_schema=COUNT
    ),
    "sane": {
        "description": "Stop on nothing.",
        "execution": "guard",
        "depends_on": ["count"],
        "abort_unless": "count.count > 0",
        "abort_message": "There are none.",
    },
    "rate": agent(
        "sane",
        output_schema=COUNT,
        validation_exhaustion={"threshold": 2, "mode": "default", "default_output": {"count": 0}},
    ),
    "review": agent(
        "rate",
        for_each="context.resources.fetch.files",
        where="not item ends_with '.lock'",
        on_item_failure="continue",
        prompt="Review {{ item }}.",
        output_schema=COUNT,
        validation_exhaustion={"threshold": 1},
    ),
    "polish": {
        "depends_on": ["review"],
        "repeat": {"max": 3, "until": "write.count > 1"},
        "steps": {
            "write": agent(
                prompt="Beat {{ previous.write.count | default: 0 }}.", output_schema=COUNT
            )
        },
    },
    "ask": gate(
        "polish",
        message="Ship {{ context.resources.count.count }}?",
        owner="dana",
        resolution_messages={"approve": "Shipping."},
    ),
    "ship": auto("ask", when="ask.choice == 'approve'", handler="note"),
    "shelve": auto("ask", when="ask.choice == 'reject'"),
    "tidy": finalizer("always"),
}

# What a caller answers in the tour, as far as its gate. Those with a text for `count` are refused.
ANSWERS = [
    ("count", {"count": "two", "extra": 1}),
    ("count", {"count": 2}),
    ("rate", {"count": "high"}),
    ("rate", {"count": "higher"}),
    ("review[0]", {"count": 1}),
    ("review[2]", {"count": "none"}),
    ("polish.1.write", {"count": 1}),
    ("polish.2.write", {"count": 2}),
]

STEPS = {
    "tour": TOUR,
    "payment": {
        "pay": auto(handler="pay", input_map={"fault": "run.params.fault"}, output_schema=COUNT),
        "mail": auto("pay"),
        "alarm": finalizer("fail"),
        "tidy": finalizer("always"),
    },
    "halves": {
        "halve": auto(handler="halve", for_each="run.params.numbers", on_item_failure="continue")
    },
    "blocked": {"open": auto(), "enter": auto("open", preconditions=["open.key == 'brass'"])},
    "unhandled": {"work": auto(handler="absent")},
    "asks": {"ask": gate(message="Go on?")},
    "lapses": {"ask": gate(timeout_seconds=2, on_expiry="settle_default", default_choice="reject")},
    "expires": {"ask": gate(timeout_seconds=2, on_expiry="abort"), "tidy": finalizer("abort")},
}

TOUR_KEYS = {
    "description": "Most of the language.",
    "mcp_servers": [SERVER],
    "params_schema": {
        "type": "object",
        "required": ["topic"],
        "properties": {"topic": {"type": "string"}},
    },
    "outputs": {
        "count": "context.resources.count.count",
        "rounds": "context.resources.polish.rounds",
    },
}


def write_all(root):
    """A folder for each workflow, named by its id; and three that are only compiled."""
    for name, steps in STEPS.items():
        _write(root / name, steps, **(TOUR_KEYS if name == "tour" else {}))
    changed = TOUR | {"rate": agent("sane", prompt="Rate."), "wave": auto("ship")}
    _write(root / "changed", {k: v for k, v in changed.items() if k != "shelve"}, **TOUR_KEYS)
    _write(root / "faulty", {"one": agent("onf"), "two": auto("one", promt="Hello.")})
    _write(root / "warned", {"one": auto(handler="note", retry={"max_attempts": 2})})

    shutil.copy(plain_server.__file__, root / "tour" / "server.py")
    (root / "tour" / "tools.json").write_text(json.dumps([plain_server.tool("look")]))
    usage = {"input_tokens": 30, "output_tokens": 5}
    turns = {"count": [{"call": "plain:look", "arguments": {"text": "pears"}, "usage": usage}]}
    for step, answer in ANSWERS:
        turns.setdefault(step, []).append({"answer": answer})
    write_script(root / "tour", turns)

    (root / "halves" / "fixtures").mkdir()
    for name, state in (("passes", "completed"), ("fails", "aborted")):
        fixture = {"name": name, "params": {"numbers": [2]}, "expected": {"final_state": state}}
        fixture["handlers"] = {"halve": "run"}
        (root / "halves" / "fixtures" / f"{name}.yaml").write_text(json.dumps(fixture))


def _write(folder, steps, **top):
    folder.mkdir()
    (folder / "steps.py").write_text(HANDLERS)
    write_workflow(folder, steps, id=folder.name, extensions="steps.py", **top)
