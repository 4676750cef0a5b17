"""Variables and params in a tool server's `args`, `env` and `cwd`."""

import json
import sys

import pytest

import realm
from support import plain_server
from support.workflows import auto, compiled

SPY = (
    "import json, os, runpy, sys;"
    "print(json.dumps([sys.argv[2:], os.environ.get('MODE'), os.getcwd()]), file=open('started', 'a'));"
    "runpy.run_path(sys.argv[1], run_name='__main__')"
)


def server(folder, *args, **keys):
    declared = plain_server.declaration(folder, [plain_server.tool("look")])
    return declared | {
        "command": sys.executable,
        "args": ["-c", SPY, plain_server.__file__, *args],
        **keys,
    }


def started(home, folder, declared, params=None, **environ):
    with realm.Realm(home, environ=environ) as store:
        return store.start(
            compiled(folder, {"s": auto(tool="plain:look")}, mcp_servers=[declared]), params
        )


def test_each_is_filled_in_once_and_other_braces_stay(home, tmp_path):
    (tmp_path / "sub").mkdir()
    args = [
        "${DIR}/x",
        "${UNSET:---fast}",
        "{{ run.params.v }}",
        '{"a":{"b":1}}',
        "{{.Id}}",
        "Bearer ${MODE}",
    ]
    declared = server(
        tmp_path / "sub", *args, env={"MODE": "${EMPTY:-test}"}, cwd="{{ run.params.in }}"
    )
    run = started(
        home, tmp_path, declared, {"v": "${DIR} a", "in": "sub"}, DIR="{{ run.params.v }}", EMPTY=""
    )
    assert run.phase == "completed"
    given = ["{{ run.params.v }}/x", "--fast", "${DIR} a", *args[3:]]
    assert json.loads((tmp_path / "sub/started").read_text()) == [
        given,
        "test",
        str(tmp_path / "sub"),
    ]


@pytest.mark.parametrize("params", [{"v": "--allow-all"}, {}])
def test_a_value_that_is_missing_or_an_option_starts_no_server(home, tmp_path, params):
    run = started(home, tmp_path, server(tmp_path, "{{ run.params.v }}"), params)
    assert [fault.code for fault in run.failures] == ["ARGUMENT_REFUSED"]
    assert not (tmp_path / "started").exists()


def test_an_unset_variable_is_named_and_the_run_stays_open(home, tmp_path):
    run = started(home, tmp_path, server(tmp_path, "${DIR}"))
    assert run.is_open and "DIR is not set" in run.diagnostics[0].message


def test_each_use_of_a_workflow_has_a_server_for_its_own_params(store, tmp_path):
    (inner := tmp_path / "inner").mkdir()
    steps = {"a": auto(tool="plain:look"), "b": auto("a", tool="plain:look")}
    compiled(inner, steps, mcp_servers=[server(inner, "{{ run.params.v }}")])
    use = {"uses": "inner", "for_each": "run.params.vs", "with": {"v": "item"}}
    assert store.start(compiled(tmp_path, {"u": use}), {"vs": ["x", "y", "x"]}).phase == "completed"
    assert sorted(json.loads(line)[0] for line in (inner / "started").read_text().splitlines()) == [
        ["x"],
        ["y"],
    ]


def test_lock_follows_with_to_a_used_workflows_server(cli, tmp_path):
    (inner := tmp_path / "inner").mkdir()
    compiled(
        inner, {"a": auto(tool="plain:look")}, mcp_servers=[server(inner, "{{ run.params.v }}")]
    )
    compiled(tmp_path, {"u": {"uses": "inner", "with": {"v": "run.params.out"}}})
    cli("lock", ".", "--params", '{"out": "x"}')
    assert json.loads((inner / "started").read_text())[0] == ["x"]
    assert "plain:look" in (inner / "realm.lock").read_text()
