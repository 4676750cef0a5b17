"""A command or a file that is odd in a small way does not fail a job that is being done."""

import pytest

from support import anthropic_server as claude
from support.cli import tried
from support.short import asked, saved
from support.wires import MESSAGES

LOG = "yes a line of the log | head -c 3000000"


def run(cli, text, **options):
    saved(cli.folder, text)
    return cli.json("agent", "flow.yaml", **options)


def test_a_stray_byte_is_replaced_with_a_warning(cli):
    (cli.folder / "in.txt").write_bytes(b"caf\xe9")
    command = "[sh, -c, 'cat in.txt; cat in.txt >&2']"
    saved(cli.folder, f"steps: {{a: {{command: {command}}}}}\noutputs: {{a: a}}")
    done = tried(cli, "agent", "flow.yaml")
    assert (done.status, done.text.count("caf\ufffd")) == (0, 2) and "BYTES_REPLACED" in done.text


@pytest.mark.parametrize(
    "back",
    [
        "write: {path: in.txt, content: '{{ a.stdout }}'}",
        "command: {argv: [tee, in.txt], stdin: '{{ a.stdout }}'}",
    ],
)
def test_a_replaced_byte_is_not_written_back(cli, back):
    (cli.folder / "in.txt").write_bytes(b"caf\xe9")
    run(cli, f"steps: {{a: {{command: [cat, in.txt]}}, b: {{{back}}}}}", status=1)
    assert (cli.folder / "in.txt").read_bytes() == b"caf\xe9"


@pytest.mark.parametrize("to", ["", ">&2"])
def test_a_long_log_keeps_its_end_and_the_command_its_life(cli, to):
    script = f"({LOG}; echo the end) {to}; touch built"
    output = run(cli, f"steps: {{a: {{command: [sh, -c, '{script}']}}}}")["step_outputs"]["a"]
    kept = output["stderr" if to else "stdout"]
    assert kept.endswith("the end\n") and len(kept) < 1_100_000 and (cli.folder / "built").exists()


def test_half_an_output_is_never_passed_on(cli):
    text = f"""
    steps:
      a: {{command: [sh, -c, '{LOG}']}}
      b: {{write: {{path: out.txt, content: '{{{{ a.stdout }}}}'}}}}
    """
    run(cli, text, status=1)
    assert not (cli.folder / "out.txt").exists()


def test_lines_have_no_byte_order_mark_and_no_blanks(cli):
    (cli.folder / "in.txt").write_bytes("\ufeffa.txt\r\n  \r\nb.txt".encode())
    done = run(cli, "steps: {a: {command: {argv: [cat, in.txt], parse: lines}}}")
    assert done["step_outputs"]["a"]["data"] == ["a.txt", "b.txt"]


@pytest.mark.parametrize(
    ("text", "encoding", "keys"), [("José", "cp1252", ""), ("Иван", "cp1251", "encoding: cp1251")]
)
def test_an_attachment_need_not_be_utf8(cli, text, encoding, keys):
    (cli.folder / "in.csv").write_bytes(f"name\n{text}\n".encode(encoding))
    saved(cli.folder, f"""steps: {{a: {{prompt: Hi., attachments: ["'in.csv'"], {keys}}}}}""")
    with claude.AnthropicServer([MESSAGES.says("Hello.")]) as model:
        done = tried(cli, "agent", "flow.yaml", "--model", claude.MODEL, env=model.env)
    assert text in asked(model.requests[0]) and ("Windows-1252" in done.text) == (not keys)


@pytest.mark.parametrize(
    ("name", "content", "words", "cause"),
    [
        ("p.md", " \n", "validate prompted.yaml", "empty"),
        ("s.json", '{\n// note\n"type": "object"}', "validate typed.yaml", "comment"),
        ("c.jsonl", '[\n{"params": {}},\n{"params": {}}\n]', "eval flow.yaml --cases c.jsonl", "JSON Lines"),
        ("c.yaml", "- params: {}\n\xa0\xa0name: a\n", "eval flow.yaml --cases c.yaml", "U+00A0"),
        ("p.json", "x: 1", "agent flow.yaml --params-file p.json", "YAML"),
    ],
)  # fmt: skip
def test_a_message_names_the_cause_once(cli, name, content, words, cause):
    saved(cli.folder, "steps: {a: {output_map: {n: 1}}}")
    saved(cli.folder, "steps: {a: {prompt_file: p.md}}", "prompted.yaml")
    saved(cli.folder, "steps: {a: {prompt: Hi., output_schema: {$ref: s.json}}}", "typed.yaml")
    (cli.folder / name).write_text(content, "utf-8")
    done = tried(cli, *words.split())
    assert (done.status > 0, cause in done.text, done.text.count("error[")) == (True, True, 1)


def test_endings_in_capitals_are_not_passed_over(cli):
    saved(
        cli.folder, "params: {x: string}\nsteps: {a: {prompt: '{{ params.x }}'}}", "workflow.yaml"
    )
    (cli.folder / "fixtures").mkdir()
    case = "name: case\nparams: {x: a}\nagent_responses: {a: Hi.}\nexpected: {final_state: failed}"
    saved(cli.folder / "fixtures", case, "CASE.YAML")
    assert "completed" in cli("workflow", "test", ".", status=1).stdout
