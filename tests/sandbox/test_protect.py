"""A check's `protect`, for a model and for an assistant."""

import json
from contextlib import nullcontext

import pytest

import realm
from support.sandboxed import Project
from support.short import flow

CHECK = {"argv": ["true"], "cwd": "repo", "protect": ["tests/**", "conftest.py", "!tests/out"]}
FILES = {"repo/tests/test_a.py": "def test_a(): assert False\n"}


@pytest.fixture
def plain(tmp_path):
    """It needs no sandbox."""
    (made := Project(tmp_path)).put(FILES)
    return made


def started(project, store, steps):
    return store.run(flow(project.root, json.dumps({"steps": steps}))).run_id


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda repo: (repo / "tests/test_a.py").write_text(""), "tests/test_a.py was changed"),
        (lambda repo: (repo / "tests/test_a.py").unlink(), "tests/test_a.py was removed"),
        (lambda repo: (repo / "conftest.py").touch(), "conftest.py was added"),
        (lambda repo: (repo / "x.env").symlink_to("tests/test_a.py"), "x.env was added"),
        (lambda repo: (repo / "tests/up").symlink_to("/"), "tests/up was added"),
        (lambda repo: (repo / "tests/__pycache__").symlink_to(".."), "__pycache__ was added"),
    ],
)
def test_an_assistant_that_changes_a_protected_file_cannot_pass(plain, change, words):
    with plain.opened() as store:
        run = started(plain, store, {"a": {"prompt": "Go.", "check": CHECK}})
        change(plain.repo)
        with pytest.raises(realm.RealmError, match=words):
            store.submit(run, "a", {"text": "Done."})
        assert store.check() == []


@pytest.mark.parametrize(
    "place", ["__pycache__", ".git/x", ".pytest_cache", "../docs", "tests/out", "a\nb"]
)
def test_a_file_cannot_be_hidden_behind_a_link(plain, place):
    with plain.opened() as store:
        run = started(plain, store, {"a": {"prompt": "Go.", "check": CHECK}})
        plain.put({f"repo/{place}/conftest.py": ""})
        (plain.repo / "more").symlink_to(place)
        with pytest.raises(realm.RealmError, match="was added"):
            store.submit(run, "a", {})


def test_tests_that_lie_behind_a_link_are_protected(plain):
    (plain.repo / "tests").rename(plain.repo / "spec")
    (plain.repo / "tests").symlink_to("spec")
    with plain.opened() as store:
        run = started(plain, store, {"a": {"prompt": "Go.", "check": CHECK}})
        plain.put({"repo/spec/test_a.py": ""})
        with pytest.raises(realm.RealmError, match=r"tests/test_a\.py was changed"):
            store.submit(run, "a", {})


@pytest.mark.parametrize("is_edited", [True, False])
def test_a_folder_that_is_named_only_after_an_edit_is_held_to_the_start(plain, is_edited):
    judge = {"prompt": "Go.", "check": CHECK | {"cwd": "{{ a.text }}"}}
    with plain.opened() as store:
        run = started(plain, store, {"a": {"prompt": "Where?"}, "b": judge})
        plain.put({"repo/tests/test_a.py": ""} if is_edited else {})
        store.submit(run, "a", {"text": "repo"})
        with pytest.raises(realm.RealmError, match="was changed") if is_edited else nullcontext():
            assert store.submit(run, "b", {}).phase == "completed"


def test_a_folder_that_a_model_has_renamed_is_not_a_fresh_start(plain):
    judge = {"prompt": "Go.", "check": CHECK | {"cwd": "{{ a.text }}"}}
    with plain.opened() as store:
        run = started(plain, store, {"a": {"prompt": "Where?"}, "b": judge})
        plain.repo.rename(plain.root / "other")
        store.submit(run, "a", {"text": "other"})
        with pytest.raises(realm.RealmError, match="was added"):
            store.submit(run, "b", {})


def test_other_files_may_change_and_a_forged_compiled_copy_is_dropped(plain):
    with plain.opened() as store:
        run = started(plain, store, {"a": {"prompt": "Go.", "check": CHECK}})
        forged = "repo/tests/__pycache__/test_a.cpython-311-pytest-9.pyc"
        plain.put({"repo/app.py": "", "repo/tests/out/log": "", forged: "x"})
        assert store.submit(run, "a", {"text": "Done."}).phase == "completed"
    assert not (plain.root / forged).exists()


def test_a_check_that_changes_them_itself_does_not_pass(plain):
    check = CHECK | {"argv": ["sh", "-c", "echo > tests/test_a.py"]}
    with plain.opened() as store:
        run = started(plain, store, {"a": {"prompt": "Go.", "check": check}})
        with pytest.raises(realm.RealmError, match="was changed"):
            store.submit(run, "a", {"text": "Done."})


def test_an_earlier_step_or_a_retry_does_not_make_an_edit_the_start(plain):
    steps = {"a": {"prompt": "Go."}, "b": {"depends_on": ["a"], "prompt": "Go.", "check": CHECK}}
    steps["b"]["validation_exhaustion"] = {"threshold": 1}
    with plain.opened() as store:
        run = started(plain, store, steps)
        plain.put({"repo/tests/test_a.py": ""})
        for _ in "ab":
            store.submit(run, "a", {"text": "Done."})
            with pytest.raises(realm.RealmError, match="was changed"):
                store.submit(run, "b", {"text": "Done."})
            run = store.retry(run).run_id
        plain.put(FILES)
        store.submit(run, "a", {"text": "Done."})
        assert store.submit(run, "b", {"text": "Done."}).phase == "completed"


def test_each_elements_folder_is_recorded_before_any_model_meets_it(project):
    project.put(FILES)
    box = {
        "returns": {"text": "string"},
        "tools": ["sandbox:shell"],
        "sandbox": {"write": "{{ tree }}"},
        "prompt": "Go.",
    }
    judged = {"check": CHECK | {"cwd": "{{ tree }}"}, "validation_exhaustion": {"threshold": 1}}
    steps = {
        "copy": {"command": ["cp", "-r", "repo", "{{ tree }}"]},
        "edit": {"depends_on": ["copy"], **box},
        "judge": {"depends_on": ["edit"], **box, **judged},
    }
    each = {"for_each": ["x", "y"], "let": {"tree": "w-{{ item }}"}, "on_item_failure": "continue"}
    done = [{"answer": {"text": "Done."}}]
    cheat = [{"call": "sandbox:shell", "arguments": {"command": "echo > tests/test_a.py"}}, *done]
    script = {"each[0].edit": cheat, "each.edit": done, "each.judge": done}
    run = project.run({"each": each | {"steps": steps}}, script=script)
    assert [each["index"] for each in run.step_outputs["each"]["failures"]] == [0]


def test_patterns_that_fit_nothing_are_told_of(plain):
    plain.run({"a": {"prompt": "Go.", "check": CHECK | {"protect": "test/**"}}})
    assert "PROTECTS_NOTHING" in str(plain.events())
