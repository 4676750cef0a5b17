"""Small workflows, written to real files."""

import json

import realm
from realm_compiler.files.origin import Origin

ACTOR = {"by": "tester", "by_source": "stated", "channel": "python"}

COUNT = {
    "type": "object",
    "additionalProperties": False,
    "required": ["count"],
    "properties": {"count": {"type": "integer"}},
}


def agent(*depends_on, **keys):
    return {"description": "Think.", "execution": "agent", "depends_on": list(depends_on), **keys}


def auto(*depends_on, **keys):
    return {"description": "Act.", "execution": "auto", "depends_on": list(depends_on), **keys}


def write_workflow(folder, steps, **top):
    path = folder / "workflow.yaml"
    document = {"id": "sample", "name": "Sample", "version": 1, **top, "steps": steps}
    path.write_text(json.dumps(document, indent=1))
    return path


def compiled(folder, steps, **top):
    return realm.compile_file(write_workflow(folder, steps, **top))


def write_script(folder, steps):
    path = folder / "script.yaml"
    path.write_text(json.dumps({"steps": steps}))
    return path


def scripted(folder, steps, **options):
    choice = realm.ModelChoice("script", script=str(write_script(folder, steps)))
    return realm.AgentOptions(choice, **options)


def start(engine, workflow, params=None):
    return engine.start(workflow.plan, Origin(), params or {}, ACTOR).run_id
