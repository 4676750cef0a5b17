import copy
import json
import random
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from realm_compiler.pipeline import compile_path, compile_source
from realm_grammar.source import Source
from support.cli import CHECKOUT

SAMPLE = Path(__file__).parent / "samples" / "whole" / "workflow.yaml"
TEXT = SAMPLE.read_text("utf-8")
VALUE = yaml.safe_load(TEXT)
FUZZ = runpy.run_path(str(CHECKOUT / "tests/fuzz/targets.py"))
JUNK = [None, True, 0, -1, 1.5, 10**400, "", "{{ run", "\0", "a.", [], [[]], {}, {"": {}}]
DEFAULTS = {
    "read": {"service_method": "fetch", "timeout_seconds": 3600, "depends_on": [], "config": {}},
    "judge": {"max_tool_calls": 20, "tool_timeout": 30, "trigger_rule": "all_success"},
    "sell": {"idempotent": False, "trust": "auto"},
}


def compiled(text):
    return compile_source(Source(SAMPLE, text))


def digests(result):
    assert result.plan, result.diagnostics
    return result.plan.digest, dict(result.plan.step_digests)


def slots(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def shuffled(value, rng, keeps_order=False):
    if isinstance(value, list):
        return [shuffled(item, rng) for item in value]
    if not isinstance(value, dict):
        return float(value) if type(value) is int and rng.random() < 0.5 else value
    keys = list(value) if keeps_order else rng.sample(list(value), len(value))
    return {key: shuffled(value[key], rng, key in ("steps", "properties")) for key in keys}


def test_the_sample_is_sound():
    assert compiled(TEXT).diagnostics == ()


@pytest.mark.parametrize("seed", range(4))
def test_no_value_raises(seed):
    rng = random.Random(seed)
    for _ in range(150):
        value = copy.deepcopy(VALUE)
        places = list(slots(value))
        for holder, key in rng.sample(places, rng.randint(1, 3)):
            other, other_key = rng.choice(places)
            holder[key] = copy.deepcopy(rng.choice([rng.choice(JUNK), other[other_key]]))
            if isinstance(holder, dict) and isinstance(other_key, str) and rng.random() < 0.3:
                holder[other_key] = copy.deepcopy(other[other_key])
        FUZZ["check_yaml"](json.dumps(value))


@pytest.mark.parametrize("front_end", FUZZ["TARGETS"])
def test_no_text_raises(front_end):
    rng = random.Random(1)
    pieces = [*"\t\n:-[]{}()&*!|'\"#?%.,é", "<<: ", "{{", "%}", " not ", ""]
    for _ in range(400):
        text = rng.choice(FUZZ["SEEDS"][front_end])
        at = rng.randrange(len(text))
        FUZZ["TARGETS"][front_end](text[:at] + rng.choice(pieces) + text[at + rng.randrange(4) :])


@pytest.mark.parametrize("seed", range(12))
def test_digests_ignore_layout(tmp_path, seed):
    rng = random.Random(seed)
    value = copy.deepcopy(VALUE) | {"profiles_dir": "profiles"}
    steps = value["steps"]
    for name, defaults in DEFAULTS.items():
        steps[name] |= rng.sample(list(defaults.items()), 2)
    steps["ask"]["gate"]["reminder_max"] = 3
    steps["judge"]["depends_on"].reverse()
    steps["sell"]["when"] = ["( ask.choice==sell )", 'not(judge.grade in [ "poor" ])']
    text = yaml.safe_dump(
        shuffled(value, rng),
        sort_keys=False,
        allow_unicode=rng.random() < 0.5,
        default_flow_style=rng.choice([False, None, True]),
        indent=rng.randint(2, 6),
        width=rng.choice([30, 200]),
    )
    text = text.replace("execution: agent", '<<: &agent {"execution": "agent"}', 1)
    text = "# A comment\n---\n" + text.replace("execution: agent", "<<: *agent")
    folder = shutil.copytree(SAMPLE.parent, tmp_path / "moved é")
    (folder / SAMPLE.name).write_text(text, "utf-8")
    for file in filter(Path.is_file, folder.rglob("*")):
        encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
        file.write_text(file.read_text("utf-8"), encoding, newline=rng.choice(["\n", "\r\n"]))
    assert digests(compile_path(folder)) == digests(compiled(TEXT))


def test_every_value_counts_in_the_digest():
    value, seen = copy.deepcopy(VALUE), [digests(compiled(TEXT))[0]]
    for holder, key in slots(value):
        was = holder[key]
        if isinstance(was, str | int) and key != "required":
            holder[key] = was + "x" if isinstance(was, str) else was + 1
            if plan := compiled(json.dumps(value)).plan:
                assert plan.digest not in seen, (key, was)
                seen.append(plan.digest)
            holder[key] = was
    assert len(seen) > 40


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("fee: 2", "fee: true", "sell"),
        ("crates > 0", "crates >= 0", "sell"),
        ("[sell, hold]", "[hold, sell]", "ask sell"),
        ("| upper", "| lower", "judge sane ask sell"),
        ("--metric", "--imperial", "judge sane ask sell"),
        ("wrapper: brackets", "wrapper: xml", "judge sane ask sell"),
        ("burst: 4", "burst: 5", "read judge sane ask sell"),
        ("row: seven", "row: eight", "north_poll judge sane ask sell estimate"),
        ("version: 1", "version: 2", ""),
    ],
)
def test_a_change_reaches_the_step_and_its_descendants(old, new, changed):
    (plan, before), (other, after) = (
        digests(compiled(TEXT)),
        digests(compiled(TEXT.replace(old, new))),
    )
    assert plan != other
    assert {name for name in before if before[name] != after[name]} == set(changed.split())


def test_params_that_prompts_need_are_required_without_a_schema():
    assert compiled(TEXT.replace("params_schema", "x-unused")).plan.required_params == ("field",)


def test_a_clean_compile_imports_no_slow_library():
    code = (
        "import pathlib, sys; from realm_compiler.pipeline import compile_path\n"
        "assert compile_path(pathlib.Path(sys.argv[1])).plan\n"
        "assert not {'networkx', 'jsonschema', 'jinja2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, SAMPLE], check=True)
