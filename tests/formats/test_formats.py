"""What an earlier Realm wrote still opens, verifies and goes on."""

import json
import shutil
from pathlib import Path

import pytest

from formats.make_fixtures import TURNS
from realm_runtime.interpreter.events import FORMAT_VERSION
from support.workflows import scripted

HERE = Path(__file__).parent
OUTPUTS = {"verdicts": [{"ok": True}] * 2}


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request):
    return HERE / f"v{request.param}"


@pytest.fixture
def home(stored, tmp_path):
    return shutil.copytree(stored / "home", tmp_path / "home")


def test_the_bundle_and_its_signature_verify(cli, stored, store):
    path = stored / "bundle.json"
    verdict = cli.json("run", "verify", path, "--key", stored / "signing.key.pub")
    assert (verdict["run_phase"], verdict["signature_checked"]) == ("completed", True)
    assert store.export(verdict["run_id"])["events"] == json.loads(path.read_bytes())["events"]


@pytest.mark.parametrize(
    ("key", "phase"),
    [
        ("completed", "completed"),
        ("at-gate", "gate_waiting"),
        ("talking", "running"),
        ("new", "running"),
    ],
)
def test_each_run_is_finished_with_no_turn_asked_twice(tmp_path, store, key, phase):
    assert store.check() == []
    run = store.start("sample", idempotency_key=key)
    assert (run.phase, len(store.runs())) == (phase, 3 + (key == "new"))
    model = scripted(tmp_path, TURNS)
    if store.drive(run.run_id, model).pending_gates:
        store.respond(run.run_id, None, "approve")
    run = store.drive(run.run_id, model)
    assert (run.phase, run.outputs, run.cost["input_tokens"]) == ("completed", OUTPUTS, 50)
