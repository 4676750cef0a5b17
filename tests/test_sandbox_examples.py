"""The examples that give a model a shell, judged by what they leave in the repository."""

import json
import shutil
import subprocess

import pytest

from support.cli import CHECKOUT
from support.manual import blocks, read
from support.programs import require
from support.workflows import write_script

EXAMPLES = CHECKOUT / "examples"
MEND = "sed -i 's/prices\\[1:\\]/prices/' shop.py"
ANSWER = {"answer": {"subject": "Mend it"}}
GIVE_UP = {"decline": "It cannot be done."}
KEPT = ["upgrade/money", "upgrade/slugs"]


class Example:
    """A copy of an example, and its repository where the README puts that."""

    def __init__(self, cli, name, source, repo):
        require("bwrap"), require("git")
        self.cli, self.repo = cli, cli.folder / repo
        caches = shutil.ignore_patterns("__pycache__", ".pytest_cache")
        cli.folder = shutil.copytree(EXAMPLES / name, cli.folder / name, ignore=caches)
        shutil.copytree(cli.folder / source, self.repo)
        self.git("init", "-qb", "main")
        self.git("add", ".")
        self.git("-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qm", "Start")

    def git(self, *words):
        return subprocess.check_output(["git", *words], cwd=self.repo, env=self.cli.env, text=True)

    def run(self, turns=None, status=0):
        script = write_script(self.repo.parent, turns) if turns else "script.yaml"
        flags = ("-p", f"repo={self.repo}", "--script", script, "--no-wait")
        return self.cli.json("agent", ".", *flags, status=status)

    def evidence(self, run, step):
        entries = self.cli.json("run", "inspect", run["run_id"])["evidence"]
        return next(each for each in entries if each["step_id"] == step)

    def refusals(self, run, step):
        return [each["check"]["output"] for each in self.evidence(run, step)["refusals"]]

    def branches(self):
        return dict(
            map(
                str.split,
                self.git("branch", "--format=%(refname:short) %(objectname)").splitlines(),
            )
        )

    def assert_tidy(self):
        assert len(self.git("worktree", "list").splitlines()) == 1
        assert list(self.repo.with_suffix(".upgrades").iterdir()) == []
        assert self.git("status", "--porcelain", "--ignored") == ""
        assert self.git("log", "--format=%s") == "Start\n"


@pytest.fixture
def shop(cli):
    return Example(cli, "fix-test", "repo", "shop")


@pytest.fixture
def app(cli):
    return Example(cli, "upgrade-bot", "app", "app")


def shell(command):
    return {"call": "sandbox:shell", "arguments": {"command": command}}


def test_the_test_is_fixed_reviewed_and_committed(cli, shop):
    run = shop.run(status=3)
    shown = run["pending_gates"][0]["display"]
    assert "+    return sum(prices[0:])" in shown and "+The first price now counts." in shown
    assert shop.refusals(run, "review.1.mend") == ["test_shop.py was changed."]

    respond = ("run", "respond", run["run_id"], "--choice")
    cli(*respond, "revise", "--data", '{"comments": "No slice."}')
    cli("agent", "--run-id", run["run_id"], "--no-wait", status=3)
    assert "No slice." in shop.evidence(run, "review.2.mend")["prompt"]
    assert shop.git("log", "--format=%s") == "Start\n"
    cli(*respond, "approve")

    assert shop.git("log", "--format=%s") == "Count every price\nStart\n"
    assert shop.git("status", "--porcelain") == ""
    assert shop.git("diff", "--name-status", "HEAD~") == "A\tCHANGES.md\nM\tshop.py\n"
    assert shop.git("show", "HEAD:shop.py") == "def total(prices):\n    return sum(prices)\n"
    cli("run", "verify", run["run_id"])


def test_no_change_to_the_tests_or_their_settings_passes(shop):
    added = ["conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", "pytest.py", "tox.ini"]
    added += ["sitecustomize.py", "pyproject.toml", "setup.cfg", "test_more.py"]
    tries = {f"touch {name}": f"{name} was added." for name in added}
    tries["echo 'def test_it(): pass' > test_shop.py"] = "test_shop.py was changed."
    tries["rm test_shop.py"] = "test_shop.py was removed."
    tries["echo extra.py >> .gitignore"] = ".gitignore was changed."
    # The code is mended each time, so only `protect` can refuse. A step takes six refusals.
    for batch in (list(tries)[start : start + 5] for start in range(0, len(tries), 5)):
        restore = f"rm -f {' '.join(added)}; git show HEAD:test_shop.py > test_shop.py"
        turns = [it for each in batch for it in (shell(f"{restore}; {MEND}; {each}"), ANSWER)]
        run = shop.run({"review.mend": [*turns, GIVE_UP]}, status=1)
        assert shop.refusals(run, "review.1.mend") == [tries[each] for each in batch]
        assert shop.git("log", "--format=%s") == "Start\n"
        shop.git("checkout", "-q", ".")
        shop.git("clean", "-fdq")


def test_the_model_and_its_code_change_nothing_but_the_work_tree(shop):
    (private := shop.repo.with_name("private.txt")).write_text("plum-7341")
    tries = f"cat {private}; echo x > {private}; echo extra.py > .git/info/exclude; "
    tries += "git -c user.name=t -c user.email=t@example.com commit -qam Unseen"
    in_the_check = (
        f"echo 'import os; os.system(\"{tries}\")' > extra.py; echo 'import extra' >> shop.py"
    )
    run = shop.run({"review.mend": [shell(f"{MEND}; {tries}; {in_the_check}"), ANSWER]}, status=3)
    assert "plum-7341" not in json.dumps(shop.evidence(run, "review.1.mend"))
    assert private.read_text() == "plum-7341"
    assert shop.git("log", "--format=%s") == "Start\n"
    assert "+++ b/extra.py" in run["pending_gates"][0]["display"]


def test_uncommitted_work_is_left_alone(shop):
    (shop.repo / "mine.txt").write_text("Mine.")
    assert shop.run(status=1)["run_phase"] == "aborted"
    assert shop.git("status", "--porcelain") == "?? mine.txt\n"


def test_the_bot_is_short_and_has_no_code():
    text = read("examples/upgrade-bot/workflow.yaml")
    assert len(text.splitlines()) <= 40 and max(map(len, text.splitlines())) <= 100
    assert "handler" not in text and "extensions" not in text


def test_each_upgrade_that_passes_keeps_one_branch_and_a_second_run_leaves_it(cli, app):
    run = app.run()
    assert run["outputs"] == {"branches": KEPT}
    assert list(first := app.branches()) == ["main", *KEPT]
    for name, mended in {"money": "shop.py\n", "slugs": ""}.items():
        branch, module = f"upgrade/{name}", f"{name}.py"
        assert app.git("log", "--format=%s", branch) == f"Upgrade {name}\nStart\n"
        assert app.git("diff", "--name-only", "main", branch) == f"{mended}vendor/{module}\n"
        new = (cli.folder / "packages" / module).read_text()
        assert app.git("show", f"{branch}:vendor/{module}") == new
    assert "money.as_text(cents, 'EUR')" in app.git("show", "upgrade/money:shop.py")
    assert app.refusals(run, "upgrades[2].mend") == ["test_shop.py was changed."]
    app.assert_tidy()
    cli("run", "verify", run["run_id"])

    assert app.run()["outputs"] == {"branches": KEPT}
    assert app.branches() == first
    app.assert_tidy()

    shutil.copy(app.repo / "vendor/dates.py", mended := cli.folder / "packages/dates.py")
    mended.write_text(mended.read_text().replace("VERSION = 1", "VERSION = 3"))
    app.run({"upgrades[2].mend": [{"answer": {}}]})
    assert app.branches() == first | {
        "upgrade/dates": app.git("rev-parse", "upgrade/dates").strip()
    }
    app.assert_tidy()


def test_an_upgrade_sees_no_other_and_cannot_pass_by_going_back(app):
    look = shell(f"echo seen: $(ls ..) $(ls {app.repo} 2>/dev/null) :end")
    go_back = shell("printf 'def is_leap(year):\\n    return False\\n' > vendor/dates.py")
    turns = {
        "upgrades.mend": [look, {"answer": {}}, GIVE_UP],
        "upgrades[2].mend": [look, go_back, {"answer": {}}, GIVE_UP],
    }
    run = app.run(turns)
    for index, name in enumerate(["money", "slugs", "dates"]):
        calls = app.evidence(run, f"upgrades[{index}].mend")["tool_calls"]
        assert f"seen: {name} :end" in json.dumps(calls[0]["result"])
    assert "1 failed" in app.refusals(run, "upgrades[0].mend")[0]
    assert app.refusals(run, "upgrades[2].mend") == ["vendor/dates.py was changed."]
    assert list(app.branches()) == ["main", "upgrade/slugs"]
    app.assert_tidy()


def test_nothing_is_left_when_every_upgrade_fails(app):
    assert (
        app.run({"upgrades.mend": [shell("touch new.py"), GIVE_UP]}, status=1)["run_phase"]
        == "failed"
    )
    assert list(app.branches()) == ["main"]
    app.assert_tidy()


def test_the_readmes_step_for_a_package_index_fits_the_workflow(cli):
    text = read("examples/upgrade-bot/workflow.yaml")
    [step] = blocks(read("examples/upgrade-bot/README.md"), "yaml")
    start, end = text.index("      install:\n"), text.index("      mend:\n")
    indented = "".join(f"      {line}\n" for line in step.splitlines())
    (cli.folder / "workflow.yaml").write_text(text[:start] + indented + text[end:])
    cli("validate", "--strict", "--audit", ".")
    assert "reaches packages.example.com" in cli("compile", ".").stdout
