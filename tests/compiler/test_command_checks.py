"""Mistakes in commands, checks, waits, forms and servers' settings are reported once, in place."""

import pytest

from support.authoring import PARAMS, compiled, gate, server, step, workflow
from support.mistakes import cases, only_report

KIND = "'{{ context.resources.t.kind }}'"


def command(written):
    return step(f"command: {written}", "auto")


def args(written):
    return server(f"transport: stdio, command: c, args: [{written}]") + PARAMS


def reader(path):
    return f"  r: {{@agent, depends_on: [s], prompt: '{{{{ context.resources.s.{path} }}}}'}}\n"


MISTAKES = {
    "TEMPLATE_IN_PROGRAM": [
        command(f"[»{KIND}]"),
        command(f"[sh, -c, »{KIND}]"),
        command(f"[sudo, /bin/bash, -euo, pipefail, -lc, »{KIND}]"),
        command(f"[bash, -c, -e, --, »{KIND}]"),
        command(f"[python3, -c, »{KIND}]"),
        command(f"{{argv: [sh], stdin: »{KIND}}}"),
        step(f"check: [zsh, -c, »{KIND}]"),
        server("transport: stdio, command: sh, args: [-c, »'x {{ run.params.a }}']"),
    ],
    "WRONG_TYPE": [command("»pytest -q"), command("[ls, »[a]]")],
    "INVALID_VALUE": [
        command("»[]"),
        command("[echo, '--region=»${AWS_REGION}']"),
        command("[sh, -c, 'for N in 1; do echo $N /x/»$DEPLOY_ENV; done']"),
        command("[echo, hi, »'|', wc]"),
        command("[»'']"),
        command("{argv: [ls], parse: »yaml}"),
        command("{argv: [ls], ok_exit_codes: [»256]}"),
        step("wait: »10 minutes or so", "auto"),
        step("wait: »400d", "auto"),
        server("transport: stdio, command: sh, args: [-c, 'x »${DATA_DIR}']"),
    ],
    "UNKNOWN_KEY": [(command("{argv: [ls], »cdw: a}"), "cwd"), step("check: {argv: [ls], »stdin: a}")],
    "KEY_NOT_ALLOWED": [
        step("»command: [ls]"),
        step("»check: [ls]", "auto"),
        step("»timeout_seconds: 5"),
        step("wait: 1s, »output_schema: {type: object}", "auto"),
        step("handler: h, »command: [ls]", "auto"),
        step("command: [ls], »input_map: {a: run.params.a}", "auto"),
        step("command: [ls], »wait: 1s", "auto"),
    ],
    "UNKNOWN_FIELD": [
        (command("[ls, '{{ context.resources.t.»knd }}']"), "kind"),
        (command("[ls]") + reader("»stdot"), "stdout"),
        command("[ls]") + reader("»data"),
        (step("output_map: {kind: context.resources.t.kind}", "auto") + reader("»knd"), "kind"),
    ],
    "UNKNOWN_PARAM": [(args("'--in={{ run.params.»nmae }}'"), "name")],
    "UNKNOWN_ROOT": [args("'{{ »context.resources.t.kind }}'")],
    "TEMPLATE_SYNTAX": [step("prompt: 'Go »{# for now'")],
    "NOT_SUPPORTED": [command("{argv: [ls], env: {A: '»${B:?gone}'}}")],
    "LITERAL_CREDENTIAL": [command("{argv: [ls], env: {API_TOKEN: »abcdefgh}}")],
    "INVALID_SCHEMA": [gate("data_schemas: {reject: {type: »objekt}}")],
}  # fmt: skip

SOUND = [
    step("prompt: 'Go {# for now #} {{ [10, 9] | sort }}'"),
    step("wait: 1h30m", "auto"),
    command(f"[sh, -c, 'echo \"$1\" ${{HOME}}', sh, {KIND}]"),
    command(f"[git, -c, {KIND}, log]"),
    command(f"[python3, -m, pytest, -c, {KIND}]"),
    command(f"[sh, script.sh, -c, {KIND}]"),
    command("{argv: [ls], parse: lines}") + reader("data | count"),
    step("check: [sleep, 1], timeout_seconds: 5"),
    args("'{{ run.params.name }}', '{{.Id}}', '${A:-b}'"),
]


@pytest.mark.parametrize(("code", "text", "guess"), list(cases(MISTAKES)))
def test_a_mistake_is_reported_once_where_it_was_written(tmp_path, code, text, guess):
    fault = only_report(tmp_path, code, text)
    assert guess in (None, fault.did_you_mean)


@pytest.mark.parametrize("text", SOUND)
def test_what_is_sound_is_silent(tmp_path, text):
    assert compiled(tmp_path, workflow(text)).diagnostics == ()
