import json
import random
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from realm_compiler.pipeline import compile_path, compile_source
from realm_grammar.source import Source

CASES = Path(__file__).parent / "cases"
SOUND = [(CASES / n / "sound.yaml").read_text("utf-8") for n in ("UNKNOWN_FIELD", "UNKNOWN_SERVER")]


def compiled(text):
    return compile_source(Source(Path("workflow.yaml"), text))


def slots(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def test_no_input_raises():
    rng = random.Random(1)
    junk = [None, True, 0, 1.5, 10**400, "", "{{ run", [], [[]], {}, {"": {}}, "auto", ["draft"]]
    for _ in range(400):
        text = rng.choice(SOUND)
        value = yaml.load(text, yaml.BaseLoader)
        holder, key = rng.choice(list(slots(value)))
        holder[key] = rng.choice(junk)
        at = rng.randrange(len(text))
        spliced = text[:at] + rng.choice([*"\t\n:-[]{}&*!|'\"#?", "<<: "]) + text[at + 1 :]
        for result in map(compiled, (json.dumps(value), spliced)):
            assert all(d.span and d.hint for d in result.diagnostics)
            assert (result.plan is None) == any(d.severity == "error" for d in result.diagnostics)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("text", SOUND, ids=["prompts", "tools"])
def test_digests_ignore_layout(tmp_path, text, encoding):
    other = yaml.safe_dump(yaml.safe_load(text) | {"version": 1.0}, allow_unicode=True)
    other = other.replace("execution: agent", "<<: {execution: agent, max_tool_calls: 20} # same")
    (tmp_path / "workflow.yml").write_bytes(other.replace("\n", "\r\n").encode(encoding))
    assert compile_path(tmp_path).plan.digest == compiled(text).plan.digest


def test_digests_follow_meaning():
    before = compiled(SOUND[0]).plan.step_digests
    late = compiled(SOUND[0].replace("upper", "lower")).plan.step_digests
    early = compiled(SOUND[0].replace("string", "number")).plan.step_digests
    assert [name for name in before if late[name] != before[name]] == ["review"]
    assert [name for name in before if early[name] != before[name]] == ["draft", "review"]


def test_params_that_prompts_need_are_required_without_a_schema():
    text = SOUND[0].replace("params_schema", "x-unused")
    assert compiled(text).plan.required_params == ("topic",)


def test_a_clean_compile_imports_no_slow_library():
    code = (
        "import pathlib, sys; from realm_compiler.pipeline import compile_path\n"
        "assert compile_path(pathlib.Path(sys.argv[1])).plan\n"
        "assert not {'networkx', 'jsonschema'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, CASES / "UNKNOWN_FIELD/sound.yaml"], check=True)
