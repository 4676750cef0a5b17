"""An open route in a workflow with a trigger is refused by all that compiles it."""

import pytest

import realm

OPEN = """\
id: post
name: Post
version: 1
trigger: {type: webhook, auth: {mode: none}, params_map: {text: body.text}}
steps:
  post:
    description: Post it.
    execution: auto
    command: [touch, --, '{{ run.params.text }}']
"""
PARAMS = ("--params", '{"text": "posted"}')


@pytest.mark.parametrize(
    "words",
    [
        ("validate", "."),
        ("validate", "--audit", "."),
        ("agent", "--workflow", ".", *PARAMS),
        ("run", "start", ".", *PARAMS),
        ("workflow", "register", "."),
        ("listen", "--port", "0"),
    ],
)
def test_a_command_refuses_it(cli, tmp_path, store, words):
    (tmp_path / "workflow.yaml").write_text(OPEN)
    done = cli(*words, status=1)
    assert (done.stdout + done.stderr).count("error[UNTRUSTED_FLOW]") == 1
    assert (store.runs(), store.workflows()[0], (tmp_path / "posted").exists()) == ([], [], False)


def test_python_refuses_it(tmp_path):
    (tmp_path / "workflow.yaml").write_text(OPEN)
    with pytest.raises(realm.RealmError, match="untrusted text"):
        realm.compile_file(tmp_path)


def test_its_line_can_accept_it(cli, tmp_path):
    (tmp_path / "workflow.yaml").write_text(f"{OPEN.rstrip()}  # realm: ignore[UNTRUSTED_FLOW]\n")
    cli("validate", "--strict", "--audit", ".")
    cli("workflow", "register", ".")
    cli("validate", "--strict", "--audit", "--registered", "post")
    cli("run", "advance", cli("run", "start", "post", *PARAMS).stdout.strip())
    assert (tmp_path / "posted").exists()


def test_the_trigger_of_a_used_workflow_does_not_count(cli, tmp_path):
    (tmp_path / "post.yaml").write_text(OPEN)
    use = "{uses: post.yaml, with: {text: run.params.text}}"
    (tmp_path / "workflow.yaml").write_text(f"id: a\nname: A\nversion: 1\nsteps: {{u: {use}}}\n")
    cli("validate", "--strict", "workflow.yaml")
