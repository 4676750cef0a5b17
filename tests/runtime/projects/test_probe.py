import os

import pytest

import realm
from realm_runtime.drive.probe import probe
from realm_runtime.projects import Projects
from support.cli import eventually
from support.tool_server import declaration
from support.workflows import COUNT, agent, auto


def probed(site):
    """Whether it is still valid, and each new diagnostic with the text that it points at."""
    before = realm.validate(site.path)
    assert before.plan, before.diagnostics
    after = probe(before, Projects({}))
    found = [d for d in after.diagnostics if d not in before.diagnostics]
    lines = [after.source.line(d.span.line).strip(" ,") for d in found]
    return bool(after.plan), [(d.code, d.severity, at) for d, at in zip(found, lines, strict=True)]


def test_tools_variables_and_servers_are_checked(tree):
    dead = {"id": "dead", "transport": "stdio", "command": "no-such-program"}
    servers = [declaration(), declaration(id="keyed", KEY="${UNSET}"), dead]
    tools = ["test:echo", "test:ecko", "keyed:echo", "keyed:log", "dead:a", "dead:b"]
    site = tree({}, steps={"ask": agent(tools=tools, output_schema=COUNT)}, mcp_servers=servers)
    assert probed(site) == (
        False,
        [
            ("MCP_CONNECTION_FAILED", "error", '"id": "keyed"'),
            ("MCP_CONNECTION_FAILED", "error", '"id": "dead"'),
            ("MCP_TOOL_NOT_FOUND", "error", '"test:ecko"'),
        ],
    )


def test_what_the_project_lacks_is_a_warning(tree):
    manifest = "version: 1\nadapters: {chat: {use: slack, config: {webhook_url: '${secret:URL}'}}}"
    services = {"a": {"adapter": "chat"}, "b": {"adapter": "crm"}}
    steps = {"x": auto(handler="gone"), "y": auto(uses_service="a"), "z": auto(uses_service="b")}
    assert probed(tree({"realm.yaml": manifest}, services=services, steps=steps)) == (
        True,
        [
            ("EXTENSION_SENTINEL", "warn", "{"),
            ("EXTENSION_SENTINEL", "warn", "{"),
            ("ADAPTER_NOT_PROVIDED", "warn", '"adapter": "crm"'),
            ("HANDLER_NOT_PROVIDED", "warn", '"handler": "gone"'),
        ],
    )


def test_a_call_that_the_adapter_would_refuse_is_an_error(tree):
    steps = {"x": auto(uses_service="disk", service_method="update", config={"depth": 1})}
    assert probed(tree({}, services={"disk": {"adapter": "filesystem"}}, steps=steps)) == (
        False,
        [
            ("ADAPTER_OP_UNSUPPORTED", "error", '"service_method": "update"'),
            ("ADAPTER_VALIDATION_FAILED", "error", '"config": {'),
        ],
    )


def test_a_load_fault_brings_no_follow_on_warnings(tree):
    site = tree({"e.py": "1/0"}, extensions="e.py", steps={"x": auto(handler="go")})
    assert probed(site) == (False, [("EXTENSION_LOAD_FAILED", "error", '"extensions": "e.py"')])


def test_a_templates_step_is_reported_at_its_use(tree):
    templates = {"t": {"steps": {"go": auto(handler="gone")}}}
    site = tree({}, templates=templates, steps={"first": {"use_template": "t", "prefix": "p"}})
    assert probed(site) == (True, [("HANDLER_NOT_PROVIDED", "warn", '"first": {')])


def test_a_warning_can_be_silenced(tree):
    site = tree({})
    step = (
        "{description: Act., execution: auto, handler: gone}  # realm: ignore[HANDLER_NOT_PROVIDED]"
    )
    site.write({"workflow.yaml": f"id: a\nname: A\nversion: 1\nsteps:\n  x: {step}\n"})
    assert probed(site) == (True, [])


def test_nothing_runs_without_the_flag(tree, cli):
    extension = "print('noise')\nopen(__file__ + '.ran', 'w')\nhandlers = {'go': print}"
    server = {"id": "s", "transport": "stdio", "command": "touch", "args": ["server.ran"]}
    steps = {"x": auto(handler="go"), "y": agent(tools=["s:a"], output_schema=COUNT)}
    site = tree({"e.py": extension}, extensions="e.py", mcp_servers=[server], steps=steps)
    assert cli.json("validate", site.path)["valid"]
    done = cli("validate", site.path, "--extensions-module", site.root / "e.py")
    assert "only with --probe" in done.stderr
    assert not list(site.root.glob("*.ran"))

    (report,) = cli.json("validate", site.path, "--probe", status=1)["files"]
    assert [found["code"] for found in report["diagnostics"]] == ["MCP_CONNECTION_FAILED"]
    assert {path.name for path in site.root.glob("*.ran")} == {"e.py.ran", "server.ran"}


def test_the_code_flags_reach_the_probe(tree, cli):
    shared = {"realm.yaml": "version: 1\nadapters: {disk: {use: filesystem}}"}
    other = tree(shared | {"m.py": "handlers = {'go': print}"}, name="other").root
    steps = {"x": auto(handler="go"), "y": auto(uses_service="a")}
    site = tree({}, marked=False, services={"a": {"adapter": "disk"}}, steps=steps)
    lacking = cli("validate", site.path, "--probe", "--strict", status=1).stdout
    assert "HANDLER_NOT_PROVIDED" in lacking
    assert "ADAPTER_NOT_PROVIDED" in lacking
    flags = ["--project", other, "--extensions-module", other / "m.py"]
    cli("validate", site.path, "--probe", "--strict", *flags)


def test_a_registered_workflow_is_probed_where_it_was_found(tree, cli):
    steps = {"x": auto(handler="go"), "y": auto(handler="gone")}
    site = tree({"e.py": "handlers = {'go': print}"}, extensions="e.py", steps=steps)
    cli("workflow", "register", site.path)
    (report,) = cli.json("validate", "--registered", "sample", "--probe")["files"]
    assert [(d["code"], d["step"]) for d in report["diagnostics"]] == [
        ("HANDLER_NOT_PROVIDED", "y")
    ]


def test_a_terminated_probe_leaves_no_server_running(tree, cli):
    script = "echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 300"
    server = {"id": "s", "transport": "stdio", "command": "sh", "args": ["-c", script]}
    site = tree({}, mcp_servers=[server], steps={"y": agent(tools=["s:a"], output_schema=COUNT)})
    with cli.fork("validate", site.path, "--probe") as command:
        eventually((site.root / "pid").exists)
        command.terminate()
        assert "INTERRUPTED" in command.communicate()[1]
    with pytest.raises(ProcessLookupError):
        os.kill(int((site.root / "pid").read_text()), 0)
