import hashlib
import sys

import pytest

from realm import RealmError
from realm_runtime.projects import Projects, fingerprint
from support.workflows import auto

ADAPTER = "class A:\n    fetch = create = update = print\n"


def call(project, name="go"):
    return project.handlers[name]({}, None)


def test_projects_keep_their_modules_apart_and_their_state(tree, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    extension = """
        import helpers
        def go(params, context):
            from late import WORD
            helpers.seen.append(WORD)
            return list(helpers.seen)
        handlers = {"go": go}
    """
    shared = {"ext.py": extension, "helpers.py": "seen = []"}
    one, two = (
        tree(shared | {"late.py": f"WORD = '{name}'"}, name=name, extensions="ext.py")
        for name in ("one", "two")
    )
    assert [call(site.load()) for site in (one, two, one)] == [["one"], ["two"], ["one", "one"]]
    assert "helpers" not in sys.modules
    assert not list(one.root.rglob("__pycache__"))


def test_every_form_of_import_reaches_the_same_module(tree):
    extension = """
        import importlib
        import lib.deep.count
        import lib.deep.count as aliased
        from lib.deep import count
        from . import near
        from near import count as through
        from ...lib.deep import count as relative
        dynamic = importlib.import_module(".near", __package__).count
        found = {lib.deep.count, aliased, count, near.count, through, relative, dynamic}
        handlers = {"go": lambda *_: len(found)}
    """
    files = {"lib/__init__.py": "", "lib/deep/count.py": "", "flows/v1.2/my-ext.v2.py": extension}
    files["flows/v1.2/near.py"] = "from lib.deep import count"
    assert call(tree(files, folder="flows/v1.2", extensions="my-ext.v2.py").load()) == 1


def test_a_file_or_folder_named_like_a_library_does_not_hide_it(tree):
    extension = """
        import dotenv, email.utils, realm, yaml
        handlers = {"go": lambda *_: [yaml.safe_load("1"), bool(dotenv.dotenv_values and realm.Plan)]}
    """
    files = {"yaml.py": extension, "email.py": "1/0", "realm.py": "1/0", "dotenv/notes.txt": ""}
    assert call(tree(files, extensions="yaml.py").load()) == [1, True]


def test_dataclasses_and_pickling_work(tree):
    extension = """
        from __future__ import annotations
        import dataclasses, pickle, typing
        @dataclasses.dataclass
        class Point:
            x: int
            next: Point | None = None
        class Go:
            def execute(self, params, context):
                return pickle.loads(pickle.dumps(Point(3))).x, list(typing.get_type_hints(Point))
        handlers = {"go": Go()}
    """
    assert call(tree({"ext.py": extension}, extensions="ext.py").load()) == (3, ["x", "next"])


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("\ndef broken(:", "ext.py:2: SyntaxError"),
        ("import sys\nsys.exit(3)", "ext.py:2: SystemExit: 3"),
        ("raise BaseException", "ext.py:1: BaseException"),
        ("import no_such_library", "ext.py:1: ModuleNotFoundError"),
        ("import json\njson.loads('')", "ext.py:2: JSONDecodeError"),
        ("import sibling", "sibling.py:2: ZeroDivisionError"),
        ("class E(Exception):\n  def __str__(self): 1/0\nraise E", "ext.py:3: E"),
    ],
)
def test_code_that_fails_is_located_and_tried_again(tree, code, words):
    site = tree({"ext.py": code, "sibling.py": "\n1/0"}, extensions="ext.py")
    (fault,) = site.faults()
    assert fault.code == "EXTENSION_LOAD_FAILED"
    assert words in fault.message
    site.write({"ext.py": "handlers = {'go': lambda *_: 'mended'}"})
    assert call(site.load()) == "mended"


@pytest.mark.parametrize(
    ("code", "expected", "words"),
    [
        ("handlers = [print]", "EXTENSION_INVALID", "must be a dict"),
        ("handlers = {'go': 1}", "EXTENSION_INVALID", "cannot be called"),
        (ADAPTER + "adapters = {'a': A}", "EXTENSION_INVALID", "is a class"),
        ("adapters = {'a': print}", "EXTENSION_INVALID", "none of the methods"),
        (ADAPTER + "A.config_schema = {'type': 'x'}\nadapters = {'a': A()}", "EXTENSION_INVALID", "config_schema"),
        ("processors = {'p': 1}", "NOT_SUPPORTED", "processors"),
        ("def go(*_): ...\ngo.uses_resources = ['act', 'gone']\nhandlers = {'go': go}", "UNKNOWN_STEP", "'gone'"),
        ("def go(*_): ...\ngo.uses_resources = 'act'\nhandlers = {'go': go}", "EXTENSION_INVALID", "uses_resources"),
    ],
)  # fmt: skip
def test_what_an_extension_exports_is_checked(tree, code, expected, words):
    (fault,) = tree({"e.py": code}, steps={"act": auto(handler="go")}, extensions="e.py").faults()
    assert fault.code == expected
    assert words in fault.message


def test_a_handler_that_the_workflow_does_not_use_may_name_other_steps(tree):
    code = "def go(*_): ...\ngo.uses_resources = ['gone']\nhandlers = {'go': go}"
    assert "go" in tree({"e.py": code}, extensions="e.py").load().handlers


def test_warnings(tree):
    files = {"a.py": ADAPTER + "A.id = 'disk'\nadapters = {'filesystem': A()}"}
    files["b.py"] = "from logging import handlers"
    project = tree(files, extensions=["a.py", "b.py"]).load()
    codes = ["EXTENSION_ID_MISMATCH", "EXTENSION_OVERRIDES_BUILT_IN", "EXTENSION_EMPTY"]
    assert [warning.code for warning in project.warnings] == codes
    assert project.adapters["filesystem"].id == "disk"


def test_a_name_may_be_used_once_in_each_kind(tree):
    files = {
        "realm.yaml": "version: 1\nadapters: {x: {use: filesystem}}",
        "a.py": ADAPTER + "handlers = {'x': print}\nadapters = {'x': A()}",
        "b.py": "handlers = {'x': print}",
    }
    site = tree(files, extensions=["a.py", "b.py"])
    assert [fault.message for fault in site.faults()] == [
        f"a.py: The adapter 'x' is also in '{site.root / 'realm.yaml'}'.",
        "b.py: The handler 'x' is also in 'a.py'.",
    ]


def test_links_cannot_lead_out_of_the_project(tree, tmp_path):
    outside = tmp_path / "outside.py"
    outside.write_text("open(__file__ + '.ran', 'w')")
    site = tree({"ext.py": "import linked"}, extensions="ext.py")
    plan = site.plan
    (site.root / "linked.py").symlink_to(outside)
    assert "outside the project" in site.faults()[0].message
    (site.root / "ext.py").unlink()
    (site.root / "ext.py").symlink_to(outside)
    with pytest.raises(RealmError, match="outside the project"):
        Projects({}).load(plan, site.project())
    assert not (tmp_path / "outside.py.ran").exists()


def test_a_named_module_replaces_the_extensions_but_never_for_an_assistants_plan(tree):
    other = tree({"mod.py": "import near\nhandlers = {'go': near.go}", "near.py": "go = print"})
    manifest = "version: 1\nadapters: {disk: {use: filesystem}}"
    site = tree({"ext.py": "1/0", "realm.yaml": manifest}, name="site", extensions="ext.py")
    projects = Projects({}, extensions_module=other.root / "mod.py")
    project = site.load(projects)
    assert (list(project.handlers), list(project.adapters)) == (["go"], ["filesystem", "disk"])
    created = projects.load(
        site.plan.model_copy(update={"origin": "agent"}), projects.of(site.origin)
    )
    assert (list(created.handlers), list(created.adapters)) == ([], ["filesystem", "disk"])
    assert site.faults(Projects({}, None, site.root / "mod.js"))[0].code == "NOT_SUPPORTED"


def test_the_fingerprint_covers_the_manifest_and_what_its_modules_import(tree, monkeypatch):
    covered = {
        "realm.yaml": "version: 1\nhandlers: {h: {use: lib/make.py}}",
        "flow/ext.py": "import json, sub.deep",
        "flow/sub/deep.py": "def later():\n    from .. import near\n",
        "flow/near.py": "1 +",
        "lib/make.py": "from a import thing",
        "lib/a.py": "from lib import make\nimport top",
        "top.py": "",
    }
    others = ["far.py", "flow/notes.py", "flow/sub/unused.py", "lib/b.py"]
    site = tree(covered | dict.fromkeys(others, ""), folder="flow/sub", extensions="../ext.py")
    assert site.fingerprint() == {
        name: f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"
        for name, text in covered.items()
    }
    monkeypatch.setattr(fingerprint, "MAX_FILES", 3)
    named = ["flow/ext.py", "lib/make.py", "realm.yaml"]
    assert list(site.fingerprint()) == named
