"""`--audit` reports each route of untrusted text, and a planted marker takes no other."""

import json
import random
from collections import Counter

import pytest

import realm
from realm_runtime.models.conversation import ANSWER_TOOL, ModelTurn, ToolCall
from realm_runtime.models.script import ScriptProvider
from support import plain_server
from support.workflows import agent, auto, scripted, write_workflow


def closed(**properties):
    return {
        "type": "object",
        "additionalProperties": False,
        "required": [*properties],
        "properties": properties,
    }


TEXT = {"type": "string"}
ANSWER = closed(text=TEXT, n={"type": "integer"}, kind={"enum": ["a", "b"]})
PARAMS = closed(text=TEXT, own=TEXT | {"x-trusted": True}, list={"type": "array", "items": TEXT})
SERVER = {
    "id": "t",
    "transport": "stdio",
    "command": "t",
    "labels": {"read": ["untrusted"], "send": ["effect"]},
}
APPROVED = "g.choice == 'approve'"


def draft(*after, prompt="{{ run.params.text }}", **keys):
    return agent(
        *after, prompt=prompt.replace("~", "context.resources."), output_schema=ANSWER, **keys
    )


def gate(*after, **keys):
    return auto(*after, trust="human_confirmed", **keys)


def effect(text, *after, **keys):
    return auto(*after, command=["post", "--", text.replace("~", "context.resources.")], **keys)


def sender(*tools, prompt="{{ run.params.text }}", **rule):
    return draft(prompt=prompt, tools=[*tools, {"tool": "t:send", **rule}])


def flows(folder, steps):
    pins = {
        "t:read": {},
        "t:send": {"input_schema": {"properties": {"to": TEXT, "n": {"type": "number"}}}},
    }
    pins = {label: pin | {"digest": "sha256:" + "0" * 64} for label, pin in pins.items()}
    (folder / "realm.lock").write_text(
        json.dumps({"format_version": 1, "workflows": {"sample": pins}})
    )
    found = realm.validate(
        write_workflow(folder, steps, params_schema=PARAMS, mcp_servers=[SERVER]), audit=True
    )
    assert found.plan, found.diagnostics
    return [each for each in found.diagnostics if each.code == "UNTRUSTED_FLOW"]


def rounds(steps, **keys):
    return {
        "r": {"repeat": {"max": 3, "until": APPROVED}, "steps": steps},
        "e": effect("{{ ~r.d.text }}", "r", **keys),
    }


def each_gated(text, asks=None, **keys):
    group = {
        "for_each": "run.params.list",
        "steps": {"d": draft(prompt="{{ item }}"), "g": gate("d", when=asks)},
    }
    return {
        "all": group,
        "e": effect(text, "all", for_each="context.resources.all.results", **keys),
    }


D, DG = {"d": draft()}, {"d": draft(), "g": gate("d")}
OPEN = [
    D | {"e": effect("{{ ~d.text }}", "d")},
    D | {"p": auto("d"), "m": auto("p", output_map={"x": "context.resources.p.text"}), "e": effect("{{ ~m.x }}", "m")},
    D | {"a": agent("d"), "e": effect("{{ ~a.x }}", "a")},
    D | {"e": effect("{% set x = ~d %}{% for y in [x] %}{{ y.text | fence }}{% endfor %}", "d")},
    D | {"e": effect("{{ context.resources | tojson }}", "d")},
    {"h": auto(handler="h"), "e": effect("{{ ~h.x }}", "h")},
    {"c": auto(command=["ls"]), "e": effect("{{ ~c.stdout }}", "c")},
    DG | {"e": effect("{{ ~d.text }}", "g", trigger_rule="all_done")},
    DG | {"x": auto("g", when="g.choice in [approve, reject]"), "e": effect("{{ ~d.text }}", "x")},
    DG | {"x": auto("g", when="g.choice == 'reject'"), "e": effect("{{ ~d.text }}", "g", "x")},
    D | {"g": gate("d", when="d.n > 5"), "e": effect("{{ ~d.text }}", "g", trigger_rule="none_failed")},
    D | {"g": gate("d", gate={"refusals": []}), "e": effect("{{ ~d.text }}", "g")},
    D | {"c": auto("d", confirm=True), "e": effect("{{ ~d.text }}", "c", when="c.choice == 'reject'")},
    {"e": sender("t:read", prompt="Go.") | {"confirm": True}},
    {"c": auto(command=["ls"]), "e": effect("{{ ~$settlement.c.error.message }}", "c", trigger_rule="one_failed")},
    {"a": agent(), "e": effect("{{ ~a.x }}", "a")},
    DG | {"m": auto("g", trigger_rule="all_done", output_map={"v": "'approve' if g.choice == 'reject' else 'no'"}), "e": effect("{{ ~d.text }}", "g", "m", when="m.v == 'approve'")},
    DG | {"e": effect("{{ ~d.text }}", "g", when="g.choice == 'reject'")},
    DG | {"e": effect("{{ ~d.text }}", "g", when=f"{APPROVED} or d.n < 5")},
    DG | {"e": effect("{{ ~d.text }}", "g", when="not (g.choice == 'reject')", trigger_rule="all_done")},
    DG | {"x": draft("g", when=APPROVED), "e": effect("{{ ~x.text }}", "x")},
    D | {"g": gate("d", gate={"timeout_seconds": 1, "on_expiry": "settle_default", "default_choice": "approve"}), "e": effect("{{ ~d.text }}", "g", when=APPROVED)},
    rounds({"g": gate(), "d": draft("g")}, when="r.converged"),
    each_gated("{{ item.d.text }}", asks="d.n > 5"),
    each_gated("{{ ~all.results | last }}", asks="d.n > 5", where="item.g.choice == 'approve'"),
    {"all": {"steps": {"a": gate(), "d": draft(), "g": gate("a", "d")}}, "e": effect("{{ ~all.d.text }}", "all", when="all.a.choice == 'reject'")},
    each_gated("{{ item.d.text }}") | {"all": {"for_each": "run.params.list", "steps": D | {"c": auto("d", command=["ls"]), "alt": auto("c", trigger_rule="one_failed", recovers=True), "g": gate("c")}}},
    {"e": sender()},
    {"e": sender("t:read", prompt="Go.")},
    {"e": sender(ask="args.n > 5")},
    {"e": sender(bind={"to": "run.params.text"})},
    {"e": sender(allow="args.to in run.params.list")},
    {"e": sender(allow="args.to == 'a' or args.n < 5")},
]  # fmt: skip
CLOSED = [
    D | {"e": effect("{{ ~d.n }} {{ ~d.kind }} {{ run.params.own }} {{ run.params.list | count }}", "d")},
    D | {"p": auto("d"), "e": effect("{% if ~p.text %}{{ ~p.n }}{% endif %}", "p")},
    {"d": draft(for_each="run.params.list"), "e": effect("{% for r in ~d.results %}{{ r.kind }}{% endfor %}", "d")},
    {"d": draft(prompt="{{ run.params.own }}"), "e": effect("{{ ~d.text }}", "d")},
    DG | {"e": effect("{{ ~d.text }}", "g", when=APPROVED)},
    DG | {"x": {"description": "x", "execution": "guard", "depends_on": ["g"], "abort_unless": APPROVED}, "e": effect("{{ ~d.text }}", "x")},
    {"g": draft(trust="human_confirmed"), "e": effect("{{ ~g.text }}", "g", when="g.choice != 'reject'")},
    DG | {"e": effect("{{ ~d.text }}", "g")},
    D | {"e": effect("{{ ~d.text }}", "d", confirm=True)},
    {"r": {"steps": DG}, "e": effect("{{ ~r.d.text }}", "r")},
    each_gated("{{ item.d.text }}"),
    rounds(DG),
    rounds(DG, when="r.converged"),
    rounds(DG, when="r.g.choice == 'approve'"),
    each_gated("{{ item.d.text }}", where="item.g.choice == 'approve'"),
    {"e": sender(prompt="Go.")},
    {"e": sender(ask=True)},
    {"e": sender(bind={"to": "run.params.own"})},
    {"e": sender(allow="args.to in ['a', run.params.own]")},
]  # fmt: skip


@pytest.mark.parametrize("steps", OPEN)
def test_an_open_route_is_reported_once_at_its_effect(tmp_path, steps):
    assert [each.step for each in flows(tmp_path, steps)] == ["e"]


@pytest.mark.parametrize("steps", CLOSED)
def test_a_closed_route_is_silent(tmp_path, steps):
    assert flows(tmp_path, steps) == []


def test_a_route_through_a_used_workflow_is_told_from_source_to_sink_in_its_file(tmp_path):
    (inner := tmp_path / "inner").mkdir()
    file = write_workflow(inner, {"e": effect("{{ run.params.x }}")})
    use = {"uses": "inner", "depends_on": ["d"], "with": {"x": "context.resources.d.text"}}
    [found] = flows(
        tmp_path,
        D
        | {
            "r": {
                "repeat": {"max": 2},
                "depends_on": ["d"],
                "steps": {"u": use | {"depends_on": []}},
            }
        },
    )
    assert found.details["route"] == [
        "run.params.text",
        "d.text",
        "run.params.x",
        "the command 'post'",
    ]
    assert (found.file, '"command"' in file.read_text().split("\n")[found.span.line - 1]) == (
        str(file),
        True,
    )


def test_a_long_chain_is_followed_to_its_end(tmp_path):
    steps = {"s0": draft()}
    for n in range(1, 600):
        before = f"s{n - 1}"
        kinds = [
            auto(before),
            auto(before, output_map={"text": {"$first": [f"context.resources.{before}.text"] * 2}}),
            draft(before, prompt="{{ ~" + before + ".text }}"),
        ]
        steps[f"s{n}"] = kinds[n % 3 if n > 300 else n % 2]
    [found] = flows(tmp_path, steps | {"e": effect("{{ ~s599.text }}", "s599")})
    assert found.details["route"][0] == "run.params.text" and len(found.details["route"]) <= 11


MARKER = "zq-planted"
OWN = closed(text=TEXT, n={"type": "integer"})


def random_steps(rng, prefix, outer, depth=0):
    """Every step's output has `text` and `n`, and every effect is given its step's name."""
    steps, paths, gates = {}, list(outer), []
    for name in (f"{prefix}{n}" for n in range(rng.randint(3, 5))):
        path, keys = (
            rng.choice(paths[-5:] + paths[:2]),
            {"depends_on": list(steps), "trigger_rule": "all_done"},
        )
        text = rng.choice(
            ["{{ P }}", "{% set v = P %}{{ v }}", "{{ [P] | first }}", "{{ 'x' if P else 'y' }}"]
        ).replace("P", f"({path} | default: '')")
        if gates and rng.random() < 0.5:
            keys["when"] = rng.choice(
                [
                    "G.choice == 'approve'",
                    "G.choice != 'approve'",
                    "G.choice == 'approve' or G.n == 1",
                ]
            ).replace("G", rng.choice(gates))
        made = {"text": {"$template": text}, "n": {"$literal": 1}}
        named = {"from": {"$literal": name}}
        match kind := rng.choice(
            ["agent", "agent", "map", "gate", "read", "send", "send", "talk", "group"][: 9 - depth]
        ):
            case "agent":
                step = agent(output_schema=OWN, **rng.choice([{"prompt": text}, {}]))
            case "map" | "gate":
                step = auto(
                    output_map=made, **({"trust": "human_confirmed"} if kind == "gate" else {})
                )
                gates += [name] * (kind == "gate")
            case "read":
                step = auto(tool="plain:read", input_map={"text": {"$literal": MARKER}})
            case "send":
                step = auto(tool="plain:send", input_map=named | {"body": made["text"]})
            case "talk":
                rule = rng.choice(
                    [
                        {},
                        {"ask": True},
                        {"allow": "args.body == 'hi'"},
                        {"bind": named | {"body": made["text"]}},
                    ]
                )
                step = agent(
                    prompt=text,
                    output_schema=OWN,
                    tools=[{"tool": "plain:send", "bind": named} | rule],
                )
            case "group":
                extra, loop = rng.choice(
                    [
                        ([], {}),
                        (["item"], {"for_each": "run.params.list"}),
                        (["previous"], {"repeat": {"max": 2}}),
                    ]
                )
                step = {"steps": random_steps(rng, f"{name}_", paths + extra, depth + 1), **loop}
        steps[name] = step | keys
        paths += [
            f"context.resources.{name}{field}"
            for field in ([""] if kind in ("group", "read", "send") else [".n", ".text"])
        ]
    return steps


async def copying(_provider, request):
    """Puts the marker, once it has seen it, wherever it can."""
    text = MARKER if MARKER in repr(request.turns) else "hi"
    if request.tools and len(request.turns) == 1:
        return ModelTurn("", (ToolCall("a", request.tools[0].name, {"body": text}),))
    return ModelTurn("", (ToolCall("b", ANSWER_TOOL, {"text": text, "n": 1}),))


def test_a_planted_marker_reaches_an_effect_only_where_the_audit_warned(
    cli, store, tmp_path, monkeypatch
):
    monkeypatch.setattr(ScriptProvider, "complete", copying)
    schema = {"type": "object", "properties": {"from": TEXT, "body": TEXT}}
    tools = [plain_server.tool("read"), plain_server.tool("send", inputSchema=schema)]
    top = {
        "params_schema": PARAMS,
        "mcp_servers": [plain_server.declaration(tmp_path, tools) | {"labels": SERVER["labels"]}],
    }
    top["mcp_servers"][0]["args"].insert(0, "-S")
    write_workflow(tmp_path, {name: auto(tool=f"plain:{name}") for name in ("read", "send")}, **top)
    cli("lock", ".")
    seen = Counter()
    for seed in range(40):
        steps = random_steps(random.Random(seed), "s", ["run.params.text", "run.params.own"])
        found = realm.validate(write_workflow(tmp_path, steps, **top), audit=True)
        warned = {
            each.step.split(".")[-1] for each in found.diagnostics if each.code == "UNTRUSTED_FLOW"
        }
        (tmp_path / "calls").write_text("")
        run = store.start(
            realm.compile_file(tmp_path),
            {"text": MARKER, "own": "own", "list": [MARKER]},
            advance=False,
        )
        # Nobody approves anything, so the marker may get only where the audit warned.
        while (run := store.drive(run.run_id, scripted(tmp_path, {}))).pending_gates:
            store.respond(run.run_id, run.pending_gates[0]["gate_id"], "reject", advance=False)
        assert not run.is_open, (seed, run.diagnostics)
        for call in map(json.loads, (tmp_path / "calls").read_text().splitlines()):
            if "from" in call:
                seen[MARKER in call["body"], call["from"] in warned] += 1
                assert MARKER not in call["body"] or call["from"] in warned, (seed, call)
    assert seen[True, True] > 10 and seen[False, False] > 10
