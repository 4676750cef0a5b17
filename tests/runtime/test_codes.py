"""The table of run-time codes, their explanations and the source agree."""

import re
from pathlib import Path

from realm.cli.commands.explain import runtime_explanations
from realm_grammar.codes import Code as CompilerCode
from realm_runtime.codes import Code

CHECKOUT = Path(__file__).parents[2]


def test_each_code_has_a_meaning_and_a_way_out_and_each_entry_a_code():
    explained = runtime_explanations()
    assert list(explained) == sorted(Code)
    assert [code for code, text in explained.items() if ". " not in text] == []
    assert not explained.keys() & set(CompilerCode)


def test_each_code_is_used():
    files = [*(CHECKOUT / "realm").rglob("*.py"), *(CHECKOUT / "runtime").rglob("*.py")]
    source = "\n".join(path.read_text("utf-8") for path in files)
    assert set(Code) - set(re.findall(r"Code\.(\w+)", source)) == set()


def test_explain_knows_both_kinds(cli):
    assert "Give more of the id." in cli("explain", "state-run-ambiguous").stdout
    assert "Did you mean 'TOOL_CHANGED'?" in cli("explain", "TOOL_CHANGE", status=2).stderr
    listed = [line.split()[:2] for line in cli("explain").stdout.splitlines()[1:]]
    assert listed == [
        *([code, "compile"] for code in sorted(CompilerCode)),
        *([code, "run"] for code in sorted(Code)),
    ]
