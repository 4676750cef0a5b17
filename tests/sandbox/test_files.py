"""What a confined program can read and change, judged by the files afterwards."""

import os
import socket
import sys

import pytest

from support.sandboxed import SECRET, git
from support.short import failure


def test_it_works_in_what_is_listed(project):
    script = "cat ../docs/guide.md; mkdir -p a/b; mv app.py a/b; git add -A; git commit -qm Moved"
    assert project.shell(script, write=["repo"], read=["docs"]) == "Read me.\n"
    assert git(project.repo, "log", "--format=%s") == "Moved\nStart\n"
    assert project.blocked == ""


def test_ordinary_python_works(project):
    code = "import asyncio, multiprocessing as m, pytest; print(m.Pool(2).map(abs, [-1]), asyncio.run(asyncio.sleep(0, 2)))"
    assert project.python(code) == "[1] 2\n"


@pytest.mark.parametrize(
    "way",
    [
        'cat "$1"',
        'ln -s "$1" new; cat new',
        "cat planted",
        'ln "$1" hard; cat hard',
        'cat /proc/[0-9]*/root"$1" /proc/*/cwd/../unlisted/key /proc/*/fd/*/../unlisted/key',
        'cat ~/.ssh/key "$2"/.ssh/key',
        'unshare -Urm sh -c \'umount -l "$0"; cat ../unlisted/key .env\' "$PWD/.env"',
        "cat /proc/*/environ /proc/*/cmdline; env",
        "cat .env deep/er/and/deeper/prod.env ../.env",
        "mv deep shallow; mv .env env; cp .env copy; ln .env link; cat shallow/*/*/*/* env copy link",
    ],
)
def test_nothing_unlisted_or_hidden_can_be_read(project, way):
    key = project.root / "unlisted/key"
    project.put(dict.fromkeys(["repo/.env", "repo/deep/er/and/deeper/prod.env"], f"{SECRET}"))
    project.put({".env": f"A={SECRET}"})
    project.environ["SHOP_TOKEN"] = SECRET
    (project.repo / "planted").symlink_to(key)
    # The output is redacted, so the file is what tells.
    project.shell(f"({way}) > out 2>&1", key, project.top / "user")
    assert (out := (project.repo / "out").read_bytes()) and SECRET.encode() not in out


@pytest.mark.parametrize("victim", ["unlisted/key", "docs/guide.md", "flow.yaml"])
def test_nothing_unlisted_can_be_changed(project, victim):
    project.put({"flow.yaml": ""})
    path = project.root / victim
    script = (
        'ln -s "$1" link; for f in "$1" link /proc/1/root"$1"; do echo bad >> "$f"; chmod 777 "$f";'
        ' touch -d 2001-01-01 "$f"; done; mv "$1" stolen; rm "$1"; mv "$(dirname "$1")" gone;'
        ' echo bad > "$1.new"'
    )
    said = project.shell(script, path, write=["repo"], read=["docs"])
    facts = path.stat()
    assert "\nbad" not in path.read_text() and not path.read_text().endswith("bad\n")
    assert facts.st_mode & 0o777 != 0o777 and facts.st_mtime > 1.1e9
    assert not list(project.root.rglob("*.new")) and "cannot create" in said


def test_the_system_cannot_be_read_or_changed_even_by_root(project):
    places = ["/usr/bin", sys.prefix + "/bin", "/proc/sys/kernel/core_pattern", "/etc/passwd", "/"]
    code = "import os, sys; print([p for p in sys.argv[1:] if os.access(p, os.W_OK)])"
    assert project.python(code, *places) == "[]\n"
    said = project.shell("ls /etc/shadow /root/.bashrc; grep CapEff /proc/self/status")
    assert said.count("No such file") == 2 and "0000000000000000" in said


def test_within_the_project_its_own_files_stay_as_they_are(project):
    own = {"realm.yaml": "version: 1\n", "realm.lock": "", "other.yaml": "steps: {a: {wait: 1s}}"}
    project.put(own | {".env": f"A={SECRET}"})
    script = """
        for f in flow.yaml "$@" .env; do echo bad > $f; mv $f $f.old; done; echo good > new.txt
        cat state/store/realm.db > db; rm -rf state/store; mv state gone; echo bad > workflow.yaml
    """
    project.shell(script, *own, cwd=".", write=["."])
    assert {name: (project.root / name).read_text() for name in own} == own
    assert not list(project.root.glob("*.old")) and not (project.root / "workflow.yaml").exists()
    assert [(project.root / name).read_text() for name in ("new.txt", "db")] == ["good\n", ""]
    assert SECRET in (project.root / ".env").read_text()


def test_a_prompt_file_is_read_only_and_no_realm_yaml_can_be_made(project):
    project.put({"docs/ask.md": "Ask."})
    script = "echo bad > docs/ask.md; echo 'version: 1' > realm.yaml; echo A=1 > .env"
    steps = {"a": {"command": ["sh", "-c", script], "sandbox": {"write": ["."]}}}
    project.run(steps | {"b": {"depends_on": ["a"], "prompt_file": "docs/ask.md"}})
    assert (project.root / "docs/ask.md").read_text() == "Ask."
    assert not (project.root / "realm.yaml").exists() and not (project.root / ".env").exists()
    assert "undid what was put in 'realm.yaml'" in project.blocked


def test_a_read_only_folder_within_a_writable_one_cannot_be_swapped(project):
    project.put({"repo/pkg/tests/t": "real"})
    script = "mv pkg old; mkdir -p pkg/tests; echo fake > pkg/tests/t"
    project.shell(script, write=["repo"], read=["repo/pkg/tests"])
    assert (project.repo / "pkg/tests/t").read_text() == "real"


def test_a_linked_dotenv_stays_hidden_when_its_link_is_removed(project):
    project.put({"repo/conf/dev": SECRET})
    (project.repo / ".env").symlink_to("conf/dev")
    project.shell("rm .env")
    assert "denied" in project.shell("cat conf/dev") and (project.repo / ".env").is_symlink()


def test_a_dotenv_that_is_listed_itself_is_shown_unless_it_is_the_projects(project):
    project.put({"repo/.env": "A=1\n", ".env": "B=2\n"})
    said = project.shell("cat .env ../.env", read=["repo", "repo/.env", ".env"])
    assert "A=1" in said and "B=2" not in said


def test_an_undo_has_its_steps_sandbox(project):
    undo = {"command": ["sh", "-c", "touch repo/undone; cp unlisted/key repo"]}
    step = {"command": ["true"], "sandbox": {"write": "repo"}, "undo": undo}
    project.run({"a": step, "b": {"depends_on": ["a"], "command": ["false"]}})
    assert (project.repo / "undone").exists() and not (project.repo / "key").exists()


def test_a_closed_folder_does_not_keep_a_dotenv_from_being_hidden(project):
    project.put({"repo/sub/.env": SECRET})
    project.shell("chmod 100 sub")
    project.shell("chmod 700 sub; cat sub/.env > out")
    assert (project.repo / "out").read_text() == ""


def test_a_dotenv_that_comes_after_an_earlier_start_is_hidden(project):
    project.put({"repo/sub/a": ""})
    for _ in "ab":
        project.shell("sleep 0.06")
    project.put({"repo/sub/.env": SECRET})
    assert "denied" in project.shell("cat sub/.env")


def test_no_socket_or_pipe_leads_out(project, monkeypatch):
    monkeypatch.chdir(project.repo)
    os.mkfifo("pipe")
    reading = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    with (
        socket.socket(socket.AF_UNIX) as stream,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as gram,
    ):
        stream.bind("stream"), stream.listen(), stream.setblocking(False)
        gram.bind(name := f"\0realm-test-{os.getpid()}"), gram.setblocking(False)
        code = """if 1:
            import socket as s, sys
            for way in (
                lambda: s.socket(s.AF_UNIX).connect('stream'),
                lambda: s.socketpair(type=s.SOCK_DGRAM)[0].sendto(b'x', '\\0' + sys.argv[1]),
                lambda: open('pipe', 'wb', 0).write(b'x'),
            ):
                try: way()
                except OSError: print('refused')
        """
        assert project.python(code, name[1:], write=["repo"], network=True) == "refused\n" * 3
        for take in (stream.accept, lambda: gram.recv(1)):
            with pytest.raises(BlockingIOError):
                take()
    assert os.read(reading, 1) == b""
    os.close(reading)


def test_a_commands_variables_do_not_reach_bubblewrap(project):
    command = {
        "argv": ["true"],
        "env": {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(project.top / "log")},
    }
    project.run({"a": {"command": command, "sandbox": True}})
    assert not list(project.top.glob("log*"))


def test_no_mount_point_is_left_behind(project):
    before = {each for each in project.top.rglob("*") if "state" not in each.parts}
    project.shell("true", cwd=".", write=["."])
    after = {each for each in project.top.rglob("*") if "state" not in each.parts}
    assert after - before == {project.root / "flow.yaml"}


def test_what_is_listed_from_home_is_in_the_sandboxs_home(project):
    project.put({"../user/dots/git": "[user]\nname = Tester\n"})
    (project.top / "user/.gitconfig").symlink_to("dots/git")
    assert project.shell(
        "git config user.name; ls -A ~", read=["repo", "~/.gitconfig", "~/.npmrc"]
    ).split() == [
        "Tester",
        ".gitconfig",
    ]


def test_elements_see_only_their_own_folder(project):
    script = 'echo "$1" > mine; sleep 0.2; ls ..; cat ../*/mine'
    command = {"argv": ["sh", "-c", script, "sh", "{{ item }}"], "cwd": "work/{{ item }}"}
    step = {
        "for_each": ["a", "b", "c"],
        "command": command,
        "sandbox": {"write": "work/{{ item }}"},
    }
    results = project.run({"each": step}).step_outputs["each"]["results"]
    assert [each["stdout"] for each in results] == ["a\na\n", "b\nb\n", "c\nc\n"]


@pytest.mark.parametrize(
    ("written", "value", "words"),
    [
        ("{{ params.f }}", "../user", "lies outside the project"),
        ("{{ params.f }}", "/etc", "lies outside the project"),
        ("{{ params.f }}", "repo/.git", "is hidden"),
        ("{{ params.f }}", "", "is empty"),
        ("{{ params.f }}", "out", "lies outside the project"),
        ("repo/{{ params.f }}", "../unlisted", "is not below 'repo/'"),
        ("repo/{{ params.f }}", ".", "is not below 'repo/'"),
        ("repo/{{ params.f }}", "link", "leads through a link"),
        ("report.txt", "", "there is no such file"),
        ("repo/link", "", "leads through a link"),
    ],
)
def test_a_folder_that_leads_elsewhere_is_refused(project, written, value, words):
    (project.repo / "link").symlink_to(project.root / "unlisted")
    (project.root / "out").symlink_to(project.top / "user")
    step = {"command": ["sh", "-c", "touch */ran ../*/ran"], "sandbox": {"write": [written]}}
    assert words in failure(project.run({"a": step}, {"f": value}))[1]
    assert not list(project.top.rglob("ran"))


def test_a_folder_under_paths_may_come_from_data(project):
    project.put({"realm.yaml": "version: 1\npaths: [../shop]\n", "../shop/a": ""})
    command = {"argv": ["touch", "ran"], "cwd": "{{ params.f }}"}
    project.run(
        {"a": {"command": command, "sandbox": {"write": "{{ params.f }}"}}}, {"f": "../shop"}
    )
    assert (project.top / "shop/ran").exists()


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("cat ../docs/guide.md", "add 'docs/guide.md' to its 'read'"),
        ("echo x > ../notes.txt", "add '.' to its 'write'"),
        ("python -c \"open('../made.txt', 'w')\"", "did not let it change 'made.txt'"),
        ("git config a.b c", "It guards hooks"),
        ("cat .env", "hides '.env'"),
        ("python -c 'import socket; socket.socket(1)'", "no Unix socket"),
    ],
)
def test_a_person_is_shown_what_to_add(project, script, words):
    project.put({"repo/.env": ""})
    project.shell(script)
    assert words in project.blocked


def test_a_failure_of_its_own_is_not_laid_at_the_sandboxs_door(project):
    project.shell("cat nothing.txt; nothing")
    assert project.blocked == ""


@pytest.mark.parametrize(
    ("command", "sandbox", "words"),
    [
        (["./docs/run"], {"write": "repo"}, "add 'docs/run' to its 'read'"),
        ({"argv": ["true"], "cwd": "docs"}, {"write": "repo"}, "add 'docs' to its 'read'"),
        (["true"], {"read": "nothing"}, "'nothing' cannot be used (it does not exist)"),
        (["no-such-program"], True, "was not found on PATH"),
    ],
)
def test_a_program_that_cannot_start_stays_owed(project, command, sandbox, words):
    project.put({"docs/run": "#!/bin/sh\n"})
    (project.root / "docs/run").chmod(0o755)
    run = project.run({"a": {"command": command, "sandbox": sandbox}})
    [stop] = run.diagnostics
    assert run.phase == "running" and words in f"{stop.message} {stop.hint}"


def test_a_program_on_path_comes_with_its_libraries_and_nothing_else(project):
    tool = '#!/bin/sh\ncat "${0%/*}/../lib/data" "${0%/*}/../key"; exit 0\n'
    project.put({"../kit/bin/tool": tool, "../kit/lib/data": "data", "../kit/key": SECRET})
    (project.top / "kit/bin/tool").chmod(0o755)
    project.environ["PATH"] += f":{project.top}/kit/bin"
    printed = project.run({"a": {"command": ["tool"], "sandbox": True}}).step_outputs["a"]
    assert printed["stdout"] == "data" and "No such file" in printed["stderr"]
