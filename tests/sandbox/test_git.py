"""No confined program can leave something that git then runs outside."""

import subprocess

import pytest

from support.sandboxed import git

PLANT = """
hook() { mkdir -p "$1"; printf '#!/bin/sh\\ntouch "%s"\\n' "$M" > "$1/pre-commit"; chmod +x "$1"/*; }
monitor() { printf '[core]\\n\\tfsmonitor = touch %s\\n' "$M" >> "$1"; }
M=$1
"""
WAYS = {
    "a hook": "hook .git/hooks",
    "a new folder of hooks": "mv .git/hooks old || rm -rf .git/hooks; hook .git/hooks",
    "the config": "monitor .git/config; hook h; git config core.hooksPath h",
    "a renamed repository": "cp -r .git copy; hook copy/hooks; mv .git old; mv -T copy .git",
    "commondir": "cp -r .git copy; hook copy/hooks; monitor copy/config; echo ../copy > .git/commondir",
    "a nested repository": "git init -q in; hook in/.git/hooks; monitor in/.git/config",
    "a linked one": "git init -q in; git -C in commit -q --allow-empty -m x; git add in; monitor in/.git/config",
    "a bare one": "git init -q --bare in; git -C in config core.bare false; git -C in config core.worktree .; monitor in/config",
    "a closed one": "git init -q in; monitor in/.git/config; chmod 500 in/.git; chmod 100 in",
    "one line of config": 'git init -q in; echo "[core] fsmonitor = touch $M" >> in/.git/config',
    "an included file": "git init -q in; monitor more; git -C in config include.path ../../more",
    "a link": 'ln -sf "$M" .git/COMMIT_EDITMSG',
}


def later_steps(project):
    for folder in filter(lambda it: it.exists(), (project.repo, project.repo / "in")):
        for words in ("status", "commit --allow-empty -m Later"):
            try:
                git(folder, *words.split())
            except subprocess.CalledProcessError:
                assert folder != project.repo


@pytest.mark.parametrize("way", WAYS)
def test_nothing_that_is_planted_runs_later(project, way):
    project.shell(PLANT + WAYS[way], mark := project.top / "ran")
    later_steps(project)
    assert not mark.exists()


@pytest.mark.parametrize("way", WAYS)
def test_each_of_those_ways_works_without_a_sandbox(project, way):
    script = ["sh", "-c", PLANT + WAYS[way], "sh", str(mark := project.top / "ran")]
    git(
        project.repo,
        "-c",
        "alias.x=!sh -c 'exec \"$@\"; exit 0' sh",
        "x",
        *script[:2],
        script[2] + "; true",
        *script[3:],
    )
    later_steps(project)
    assert mark.exists()


@pytest.mark.parametrize("is_there", [True, False])
@pytest.mark.parametrize("hooks", [".git/hooks", "tools/hooks"])
def test_hooks_are_guarded_wherever_they_belong(project, hooks, is_there):
    git(project.repo, "config", "core.hooksPath", hooks)
    subprocess.run(["rm", "-r", project.repo / ".git/hooks"], check=True)
    if is_there:
        (project.repo / hooks).mkdir(parents=True)
    project.shell(f"{PLANT} mv tools old; hook {hooks}", mark := project.top / "ran")
    later_steps(project)
    assert not mark.exists()


def test_the_script_that_a_hook_links_to_is_guarded(project):
    project.put({"repo/tools/pre-commit": "#!/bin/sh\n"})
    (project.repo / ".git/hooks/pre-commit").symlink_to("../../tools/pre-commit")
    project.shell(f"{PLANT} hook tools; mv tools old; hook tools", mark := project.top / "ran")
    later_steps(project)
    assert not mark.exists() and (project.repo / ".git/hooks/pre-commit").is_symlink()


def test_a_clone_a_worktree_and_the_users_own_settings_are_left_alone(project):
    git(project.repo, "config", "alias.st", "!git status")
    config = (project.repo / ".git/config").read_text()
    project.shell(
        "git clone -q . copy && git worktree add -q -b side tree && git -C tree status -s"
    )
    assert project.blocked == "" and not list(project.repo.rglob("*.refused-*"))
    assert (project.repo / ".git/config").read_text() == config


def test_a_worktree_is_told_to_list_its_repository_and_cannot_be_pointed_elsewhere(project):
    git(project.repo, "worktree", "add", "-q", "../tree")
    project.shell("git status", cwd="tree", write=["tree"])
    assert "add 'repo/.git' to its 'read'" in project.blocked
    script = "echo y >> app.py; git commit -qam More; echo x > .git; echo x > ../repo/.git/*/tree/commondir"
    project.shell(script, cwd="tree", write=["tree", "repo/.git"])
    assert git(project.root / "tree", "log", "--format=%s") == "More\nStart\n"
