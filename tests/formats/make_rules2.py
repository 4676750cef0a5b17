"""Wrote the folder `rules2`: python make_rules2.py FOLDER, with Realm as of commit 94ea16f.

Most of its runs rest on a rule that has changed since. Every answer in them is scripted.
"""

import json
import os
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import realm
from realm_compiler.files.origin import Origin
from realm_runtime.verify.signing import create_key, signed

AGENT = {"description": "Do it.", "execution": "agent"}
GATE = {"description": "Ask.", "execution": "auto", "trust": "human_confirmed"}
FRAGILE = AGENT | {
    "input_schema": {"type": "object", "required": ["ok"]},
    "validation_exhaustion": {"threshold": 1},
}


def after(step, *names, **keys):
    return step | {"depends_on": list(names)} | keys


WORKFLOWS = {
    "payment": {"approve": GATE, "pay": after(AGENT, "approve"), "mail": after(AGENT, "pay")},
    "batch": {"approve": GATE, "pay": after(AGENT, "approve", for_each="run.params.bills")},
    "shipping": {
        "approve": GATE,
        "ship": {"depends_on": ["approve"], "steps": {"pack": AGENT, "send": after(AGENT, "pack")}},
    },
    "threshold": {
        "approve": GATE | {"when": "run.params.amount > 50"},
        "pay": after(AGENT, "approve", trigger_rule="none_failed"),
    },
    "backup": {
        "backup": FRAGILE,
        "tidy": after(AGENT, "backup", trigger_rule="all_done"),
        "drop": after(AGENT, "tidy"),
    },
    "chain": {"first": FRAGILE, "second": after(AGENT, "first")},
    "polish": {
        "polish": {
            "repeat": {"max": 2, "until": "ask.choice == 'approve'"},
            "steps": {"ask": GATE},
        },
        "publish": after(AGENT, "polish"),
    },
    "bills": {
        "bills": {
            "for_each": "run.params.bills",
            "steps": {"ask": GATE, "pay": after(AGENT, "ask", when="ask.choice == 'approve'")},
        }
    },
    "gaps": {
        "look": AGENT,
        "pick": after(
            {"description": "Pick.", "execution": "auto"},
            "look",
            output_map={"id": "context.resources.look.id"},
        ),
        "ask": after(GATE, "pick", gate={"choices": ["yes", "no"]}),
        "act": after(AGENT, "ask"),
    },
}
BILLS = {"bills": [1, 2]}
# By its idempotency key: the workflow, its params, and each gate's choice or step's answer.
RUNS = {
    "at-gate": ("payment", {}, {}),
    "approved": ("payment", {}, {"approve": "approve"}),
    "rejected": ("payment", {}, {"approve": "reject"}),
    "rejected-and-paid": ("payment", {}, {"approve": "reject", "pay": {}}),
    "rejected-and-completed": ("payment", {}, {"approve": "reject", "pay": {}, "mail": {}}),
    "batch-rejected": ("batch", BILLS, {"approve": "reject", "pay[0]": {}}),
    "group-rejected": ("shipping", {}, {"approve": "reject", "ship.pack": {}}),
    "gate-skipped": ("threshold", {"amount": "9000.00"}, {"pay": {}}),
    "tidied": ("backup", {}, {"backup": {}, "tidy": {}}),
    "dropped": ("backup", {}, {"backup": {}, "tidy": {}, "drop": {}}),
    "failed": ("chain", {}, {"first": {}}),
    "second-round": ("polish", {}, {"polish.1.ask": "reject"}),
    "never-converged": (
        "polish",
        {},
        {"polish.1.ask": "reject", "polish.2.ask": "reject", "publish": {}},
    ),
    "one-bill-open": ("bills", BILLS, {"bills[0].ask": "reject"}),
    "gap-passed": ("gaps", {}, {"look": {}}),
}


def make(folder):
    with realm.Realm(folder / "home", environ={"REALM_OPERATOR": "operator"}) as store:
        for id, steps in WORKFLOWS.items():
            written = {"id": id, "name": id, "version": 1, "steps": steps}
            if id == "gaps":
                written["outputs"] = {"id": "context.resources.pick.id", "at": {"$literal": 1}}
            Path("workflow.yaml").write_text(json.dumps(written))
            store.register(replace(realm.compile_file("workflow.yaml"), origin=Origin()))
        ids = {}
        for key, (id, params, answers) in RUNS.items():
            ids[key] = run_id = store.start(id, params, idempotency_key=key).run_id
            for step, answer in answers.items():
                if isinstance(answer, str):
                    store.respond(run_id, step, answer)
                else:
                    with suppress(realm.RealmError):
                        store.submit(run_id, step, answer)
        public = create_key(Path("signing.key"))
        (folder / "signing.key.pub").write_bytes(public.read_bytes())
        bundle = signed(store.export(ids["rejected-and-completed"]), Path("signing.key"))
        print({row.run_id[:8]: row.run_phase for row in store.runs()})
    (folder / "bundle.json").write_text(json.dumps(bundle, indent=1) + "\n")


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        make(target)
