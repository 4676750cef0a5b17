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
    "one within hooks": "git init -q a; git init -q a/.git/hooks/r; monitor a/.git/hooks/r/.git/config; ln -s a/.git/hooks/r in",
    "a blank commondir": 'git init -q s; mkdir -p worktrees/x in; mv s/.git "worktrees/x/ "; cd worktrees/x; mv " /HEAD" .; printf " " > commondir; monitor " /config"; echo "gitdir: $PWD" > ../../in/.git',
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


def test_a_repository_cannot_be_hidden_in_what_is_set_aside(project):
    mark = project.top / "ran"
    project.shell(PLANT + WAYS["one within hooks"], mark)
    project.shell("rm in; mkdir in; echo gitdir: $PWD/a/.git/hooks.ref*/r/.git > in/.git")
    later_steps(project)
    assert not mark.exists()


@pytest.mark.parametrize("target", ["prod.env", "tests", "."])
def test_a_planted_link_does_not_have_its_target_renamed(project, target):
    project.put({"repo/prod.env": "A=1", "repo/tests/a": ""})
    project.shell('ln -s "../$1" .git/x', target, write=["repo"], read=["repo/tests"])
    assert [each.parent.name for each in project.root.rglob("*.refused-*")] == [".git"]


def test_a_false_repository_does_not_have_a_listed_folder_renamed(project):
    project.put({"repo/src/hooks/use.js": ""})
    script = "cd src; mkdir objects refs; echo 'ref: refs/heads/a' > HEAD"
    project.shell(script, write=["repo"], read=["repo/src/hooks"])
    assert (project.repo / "src/hooks/use.js").exists()


def test_a_false_repository_does_not_uncover_a_hidden_file(project):
    project.put({"repo/src/hooks/dev": "plum"})
    (project.repo / ".env").symlink_to("src/hooks/dev")
    project.shell("cd src; mkdir objects refs; echo 'ref: refs/heads/a' > HEAD")
    assert "plum" not in project.shell("grep -r plum src")


def test_planted_dotenv_names_do_not_keep_a_hook_from_being_swept(project):
    project.shell("mkdir -p in/.git/refs in/hooks; touch in/hooks/a.env; rm -r in/.git")
    script = "git init -q --bare in; git -C in config core.bare false; hook in/hooks"
    project.shell(PLANT + script, project.top / "ran")
    assert not (project.repo / "in/hooks/pre-commit").exists()


def test_a_repository_cannot_be_hidden_deeper_than_a_path_can_reach(project):
    script = """
        n=$(printf %0200d 0); d=$n/$n/$n/$n/$n/$n/$n/$n/$n/$n/$n/$n; mkdir -p $d; ln -s $d half
        git init -q s; monitor s/.git/config; mkdir -p half/$d; mv s/.git half/$d/g
    """
    project.shell(PLANT + script, project.top / "ran")
    [config] = project.repo.glob("*.refused-*/**/g/config")
    assert "fsmonitor" not in config.read_text()


def test_a_config_that_is_listed_itself_can_be_changed(project):
    project.shell("echo '[a] b = c' >> .git/config", write=["repo", "repo/.git/config"])
    assert git(project.repo, "config", "a.b") == "c\n"


def test_the_users_ignore_file_cannot_be_pointed_at_a_secret(project):
    project.put({"../user/.gitconfig": f"[core]\nexcludesFile = {project.repo}/ignore # mine\n"})
    project.put({"repo/ignore": "x\n"})
    project.shell('ln -sf "$1" ignore', project.root / "unlisted/key")
    assert project.shell("cat /etc/gitignore") == "x\n"


def test_a_new_file_that_tools_run_is_set_aside(project):
    names = [".mcp.json", ".pre-commit-config.yaml", "lefthook.yml", "realm.yaml"]
    project.shell('touch "$@"', *names)
    assert not any((project.repo / name).exists() for name in names)


def test_what_only_looks_like_gits_is_left_alone(project):
    script = "mkdir -p node_modules/commondir src/objects src/refs src/hooks; touch src/hooks/a"
    project.shell(script)
    assert project.shell("rm -r node_modules src") == "" == project.blocked


def test_a_script_that_the_config_names_is_guarded(project):
    project.put({"repo/tools/watch": "#!/bin/sh\n"})
    git(project.repo, "config", "core.fsmonitor", "tools/watch --all")
    assert "Read-only" in project.shell("echo x >> tools/watch")


def test_a_new_worktree_has_only_the_hooks_that_were_there(project):
    project.put({"repo/.githooks/pre-commit": "#!/bin/sh\n"})
    for words in ("add .", "commit -qm Hooks", "config core.hooksPath .githooks"):
        git(project.repo, *words.split())
    add = "git worktree add -q a; git worktree add -q modules"
    project.shell(f"{add}; echo x >> modules/.githooks/pre-commit")
    assert [(project.repo / it / ".githooks").exists() for it in ("a", "modules")] == [True, False]


def test_one_element_cannot_prune_the_worktree_of_another(project):
    for name in "ab":
        git(project.repo, "worktree", "add", "-q", f"../{name}")
    project.shell("git worktree prune", cwd="a", write=["a", "repo/.git"])
    assert git(project.root / "b", "status", "--porcelain") == ""


def test_what_one_step_planted_is_not_the_users_to_a_step_beside_it(project):
    def confined(script):
        command = ["sh", "-c", f"{PLANT} cd repo; {script}", "sh", str(project.top / "ran")]
        return {"command": command, "sandbox": {"write": "repo"}}

    plant = "hook in/.git/hooks"
    steps = {
        "a": confined(
            f"git init -q in; {plant}; touch ready; until [ -e go ]; do sleep 0.02; done"
        ),
        "wait": {"command": ["sh", "-c", "until [ -e repo/ready ]; do sleep 0.02; done"]},
        "b": confined(
            f"touch go; until ls in/.git | grep -q refused; do sleep 0.02; done; {plant}"
        ),
    }
    steps["b"]["depends_on"] = ["wait"]
    assert project.run(steps).phase == "completed"
    later_steps(project)
    assert not (project.top / "ran").exists()


def test_git_works_beside_a_committed_sample_and_ignores_what_the_user_does(project):
    project.put({"repo/.env.test": "A=1\n", "repo/.gitignore": "*.local\n"})
    git(project.repo, "add", ".")
    project.put(
        {"../user/.gitconfig": "[core]\nexcludesFile = ~/ignore\n", "../user/ignore": "mine"}
    )
    project.put({"repo/mine": "", "repo/.env.local": "A=2\n"})
    said = project.shell("git add -A && git commit -qm More; cat .env.local")
    assert git(project.repo, "ls-files").split() == [".env.test", ".gitignore", "app.py"]
    assert "denied" in said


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
