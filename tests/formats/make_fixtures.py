"""Writes a small store and a signed bundle in today's format: python make_fixtures.py FOLDER

A released folder never changes. A new format gets a new one. The model's turns are scripted.
"""

import json
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import realm
from realm_compiler.files.origin import Origin
from realm_runtime.verify.signing import create_key, signed

WORKFLOW = """\
id: sample
name: Sample
version: 1
outputs: {verdicts: context.resources.review.results}
steps:
  survey:
    description: List the items.
    execution: agent
    input_schema: {type: object, required: [items], properties: {items: {type: array}}}
  approve:
    description: Ask a person.
    execution: auto
    depends_on: [survey]
    trust: human_confirmed
    gate: {message: 'Review {{ context.resources.survey.items | count }} items?'}
  review:
    description: Review one item.
    execution: agent
    depends_on: [approve]
    when: approve.choice == approve
    for_each: context.resources.survey.items
    prompt: Review {{ item }}.
"""
USAGE = {"input_tokens": 10, "output_tokens": 5}
TURNS = {
    "survey": [
        {"call": "unlisted", "usage": USAGE},
        {"answer": {}, "usage": USAGE},
        {"answer": {"items": ["größe", 1.5]}, "usage": USAGE},
    ],
    "review": [{"answer": {"ok": True}, "usage": USAGE}],
}


def scripted(turns):
    Path("script.json").write_text(json.dumps({"steps": turns}))
    return realm.AgentOptions(realm.ModelChoice("script", script="script.json"))


def make(folder):
    Path("workflow.yaml").write_text(WORKFLOW)
    with realm.Realm(folder / "home", environ={"REALM_OPERATOR": "operator"}) as store:
        store.register(replace(realm.compile_file("workflow.yaml"), origin=Origin()))
        completed, at_gate, talking = (
            store.start("sample", idempotency_key=key).run_id
            for key in ("completed", "at-gate", "talking")
        )
        store.drive(talking, scripted({"survey": TURNS["survey"][:2]}))
        store.drive(at_gate, scripted(TURNS))
        store.drive(completed, scripted(TURNS))
        store.respond(completed, None, "approve", note="Go on.")
        store.drive(completed, scripted(TURNS))
        public = create_key(Path("signing.key"))
        (folder / "signing.key.pub").write_bytes(public.read_bytes())
        bundle = signed(store.export(completed), Path("signing.key"))
    (folder / "bundle.json").write_text(json.dumps(bundle, indent=1) + "\n")


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        make(target)
