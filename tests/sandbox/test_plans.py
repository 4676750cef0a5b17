"""What the compiler says of a sandbox before anything runs."""

import pytest

import realm
from realm_compiler.rechecking.errors import errors_in
from support.short import flow, saved

MEND = """
steps:
  mend:
    prompt: Mend it.
    tools: [sandbox:shell] # realm: ignore[UNTRUSTED_FLOW]
    sandbox: {write: [repo], network: [a.example.com]}
    check: {argv: [pytest], cwd: repo, protect: ['tests/**']}
"""


def step(keys):
    return f"steps:\n  a: {{{keys}}}\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (step("command: [x], sandbox: false"), "For no sandbox, leave it out"),
        (step("command: [x], sandbox: "), "'sandbox' has no value"),
        (step("command: [x], sandbox: {writes: [a]}"), "Did you mean 'write'?"),
        (step("command: [x], sandbox: {network: ['https://a.test/']}"), "with no scheme"),
        (step("command: [x], sandbox: {network: ['{{ params.h }}']}"), "or template"),
        (step("command: [x], sandbox: {network: ['*']}"), "must be a host"),
        (step("command: [x], sandbox: {read: ['{{ item }}']}"), "'item' does not exist here"),
        (step("command: {argv: [x], protect: [a]}"), "'command.protect'"),
        (step("command: [x], sandbox: {write: 'src/*.c'}"), "and no pattern"),
        (step("prompt: Go., check: {argv: [x], protect: ../a}"), "must lead down"),
        (step("prompt: Go., check: {argv: [x], protect: '[z-a]'}"), "as in a .gitignore"),
        (step("handler: h, sandbox: true"), "Python code cannot have one"),
        (step("prompt: Go., tools: [sandbox:edit]"), "no folder that it can change"),
        (step("prompt: Go., tools: [sandbox:bash]"), "sandbox:shell, sandbox:read"),
        (
            step("prompt: Go., tools: [sandbox:shell], sandbox: {write: a}, gate: true"),
            "before its gate",
        ),
        (
            "mcp_servers: [{id: s, url: 'https://a.test', sandbox: true}]\n" + step("tool: 's:t'"),
            "'sandbox'",
        ),
    ],
)
def test_one_mistake_gives_one_report_that_names_it(tmp_path, text, words):
    [fault] = realm.validate(saved(tmp_path, text)).diagnostics
    assert words in f"{fault.message} {fault.hint}"


def test_spellings_of_one_sandbox_have_one_digest(tmp_path):
    spellings = ("true", "{}", "{read: .}", "{read: [.], network: [], memory_mb: 4096}")
    assert (
        len({flow(tmp_path, step(f"command: [x], sandbox: {s}")).plan.digest for s in spellings})
        == 1
    )


def test_a_folder_that_reads_a_step_waits_for_it_and_a_registered_plan_still_passes(tmp_path):
    text = MEND + "  more: {command: [x], sandbox: {read: [], write: '{{ mend.text }}'}}\n"
    workflow = flow(tmp_path, text)
    assert workflow.plan.steps["more"].depends_on == ("mend",)
    assert errors_in(workflow.plan, workflow.origin) == []


def test_compile_states_what_each_program_can_touch(cli, tmp_path):
    path = saved(tmp_path, MEND + "  free: {command: [make]}\n")
    shown = cli("compile", path).stdout
    assert "sandbox: reads repo; writes repo; reaches a.example.com" in shown
    assert "protects: tests/**" in shown and "none, so its command can do all" in shown
    assert cli.json("compile", path)["steps"]["mend"]["sandbox"]["network"] == ["a.example.com"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("[repo]", "[repo, docs]", "it can write docs"),
        ("write: [repo]", "write: [repo], read: [..]", "it can read .."),
        ("[a.example.com]", "true", "it can reach any host"),
        ("a.example", "b.example", "it can reach b.example.com"),
        ("write:", "memory_mb: 9000, write:", "memory_mb goes from 4096 to 9000"),
        ("    sandbox: {write: [repo], network: [a.example.com]}\n", "", "its sandbox is removed"),
        ("'tests/**'", "x", "no longer protects tests/**"),
        ("write: [repo], network: [a.example.com]", "read: [repo]", None),
    ],
)
def test_diff_tells_when_that_grows(cli, tmp_path, old, new, words):
    paths = saved(tmp_path, MEND, "old.yaml"), saved(tmp_path, MEND.replace(old, new), "new.yaml")
    shown = cli("diff", *paths).stdout
    assert words in shown.partition("can now do more")[2] if words else "do more" not in shown


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("check: [x]", "check: [x], sandbox: {network: true}", "reach any host"),
        ("sandbox: {write: a, read: a/.git}", "sandbox: {write: a}", "write a/.git"),
        ("sandbox: {read: docs}", "max_tool_calls: 20", "read ."),
    ],
)
def test_diff_compares_what_a_models_tools_really_have(cli, tmp_path, old, new, words):
    texts = {
        name: step(f"prompt: Go., tools: [sandbox:shell], {it}")
        for name, it in (("a", old), ("b", new))
    }
    paths = [saved(tmp_path, text, f"{name}.yaml") for name, text in texts.items()]
    assert f"it can {words}" in cli("diff", *paths).stdout


@pytest.mark.parametrize(
    ("keys", "is_reported"),
    [
        ("depends_on: [mend], command: {argv: [make], cwd: repo}", True),
        ("depends_on: [mend], command: [make]", True),
        ("command: [make]", True),
        ("depends_on: [mend], command: {argv: [sh, ../repo/x], cwd: other}", True),
        ("on_outcome: always, command: {argv: [make], cwd: repo/src}", True),
        ("depends_on: [mend], command: {argv: [make], cwd: other}", False),
        ("depends_on: [mend], command: {argv: [make], cwd: repo}, sandbox: {write: repo}", False),
        ("depends_on: [mend], command: {argv: [make], cwd: repo}, confirm: true", False),
    ],
)
def test_the_audit_reports_an_unconfined_command_on_a_models_files(tmp_path, keys, is_reported):
    found = realm.validate(saved(tmp_path, f"{MEND}  b: {{{keys}}}\n"), audit=True).diagnostics
    assert ["files that the model of 'mend' can edit" in it.message for it in found] == [
        True
    ] * is_reported


def test_the_audit_reports_an_unconfined_check_of_what_a_server_edits(tmp_path):
    text = "mcp_servers: [{id: f, command: x, args: [repo]}]\n"
    text += step(
        "prompt: Go., tools: [f:edit], returns: {a: string}, check: {argv: [pytest], cwd: repo}"
    )
    found = realm.validate(saved(tmp_path, text), audit=True).diagnostics
    assert any("the check 'pytest', which has no sandbox" in each.message for each in found)
