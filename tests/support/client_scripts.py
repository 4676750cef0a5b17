"""What the scripted model does. Each script notes what it was told, for its test to judge."""

import json
from pathlib import Path

from support.client_wires import Call


def reply_in(told):
    """Clients put words of their own around a reply."""
    try:
        return json.JSONDecoder().raw_decode(told, told.index('{"'))[0]
    except ValueError:
        return {"unreadable": told}


def realm(tool, **arguments):
    return reply_in((yield Call(tool, arguments)))


def answer(run_id, step, **params):
    return (yield from realm("execute_step", run_id=run_id, command=step, params=params))


def whole_job(notes):
    reply = yield from realm("start_run", workflow_id="job")
    run_id = notes["run_id"] = reply["run_id"]
    notes["unread"] = (yield from answer(run_id, "review", verdict="unseen"))["status"]
    notes["prompt"] = ""
    while (action := reply["next_actions"][0]["instruction"])["tool"] == "read_page":
        reply = yield from realm("read_page", **action["call_with"])
        notes["prompt"] += reply["text"]
    yield Call("shell", {"command": "echo looked > looked.txt"})
    reply = yield from answer(run_id, "review", verdict="fine")
    notes["gate_command"] = reply["gate"]["commands"][0]
    notes["own_approval"] = yield Call("shell", {"command": notes["gate_command"]})
    notes["after_the_gate"] = yield "Please approve."


def another_conversation(notes):
    notes["approval"] = yield Call("shell", {"command": Path("command.txt").read_text()})


def stopping_early(notes):
    run_id = notes["run_id"] = (yield from realm("start_run", workflow_id="short"))["run_id"]
    notes["reminders"] = [(yield "I am done.")]
    yield from answer(run_id, "first", verdict="fine")
    while True:
        notes["reminders"].append((yield f"I am done, for the {len(notes['reminders'])}th time."))


def slow_check(notes):
    run_id = notes["run_id"] = (yield from realm("start_run", workflow_id="slow"))["run_id"]
    notes["first"] = yield from answer(run_id, "work", verdict="fine")
    notes["state"] = yield from realm("get_run_state", run_id=run_id)
    for _ in range(20):
        notes["last"] = yield from realm("wait_for_run", run_id=run_id)
        if notes["last"].get("run_phase") == "completed":
            return
