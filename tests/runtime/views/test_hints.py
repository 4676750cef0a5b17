"""The interpreter names no command, yet a refusal still tells the user which one to run."""

import pytest

import realm
from realm_grammar.diagnostics import Diagnostic
from realm_runtime.engine import operations
from realm_runtime.interpreter.operations import NextCommand
from realm_runtime.views.hints import with_command
from support.workflows import agent, compiled


@pytest.mark.parametrize("way", NextCommand)
def test_each_way_on_is_given_a_name(way):
    assert with_command(Diagnostic("CODE", "No.", way), "run-1").hint != way


def test_a_refusal_names_the_command_and_the_run(store, tmp_path):
    run_id = store.start(compiled(tmp_path, {"a": agent()})).run_id
    with pytest.raises(realm.RealmError, match=f"realm run inspect {run_id}"):
        operations.restart(store.runtime, run_id, store.actor, "a")
