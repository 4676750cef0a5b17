"""`realm lsp` through a real client. One server serves all these, so they are one module."""

import json
import random

import pytest
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException

from support.editor import HEAD

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.xdist_group("lsp")]

START = f"""{HEAD}params_schema:
  type: object
  additionalProperties: false
  required: [topic]
  properties: {{topic: {{type: string, description: What it is about.}}}}
mcp_servers: [{{id: shop, transport: stdio, command: shop}}]
steps:
  find:
    description: Find 🧾 the tickets.
    execution: agent
    tools: [shop:refund]
    output_schema:
      type: object
      additionalProperties: false
      required: [kind, tickets]
      properties:
        kind: {{enum: [bug, idea]}}
        tickets: {{type: array, items: {{type: object, required: [title], properties: {{title: {{type: string}}}}}}}}
  aside: {{description: Aside., execution: agent}}
"""
REPLY = f"{START}  reply:\n    description: Reply.\n    execution: agent\n    depends_on: [find]\n"
PIN = {
    "digest": "sha256:" + "0" * 64,
    "input_schema": {"properties": {"amount": {"type": "number"}}},
}
LOCK = json.dumps({"format_version": 1, "workflows": {"sample": {"shop:refund": PIN}}})
USED = """id: facts
name: Facts
version: 1
params_schema: {type: object, required: [text], properties: {text: {type: string}}}
steps:
  gather: {description: Gather., execution: agent, output_schema: {$ref: found.yaml}}
  sum:
    description: Sum up.
    execution: agent
    depends_on: [gather]
    prompt_file: sum.md
"""
FOUND = "type: object\nadditionalProperties: false\nrequired: [claims]\nproperties:\n  claims: {type: string}\n"
CALLER = f"""{HEAD}steps:
  facts:
    uses: facts
    with: {{text: {{$literal: hello}}}}
  tell:
    description: Tell.
    execution: agent
    depends_on: [facts]
    prompt: "{{{{ context.resources.facts.gather.claims }}}}"
"""


def save_project(editor):
    editor.save("facts/workflow.yaml", USED)
    editor.save("facts/found.yaml", FOUND)
    editor.save("facts/sum.md", "Sum 🧾 up {{ context.resources.gather.claims }}.\n")
    editor.save("caller.yaml", CALLER)


async def test_faults_follow_the_typing_at_their_exact_places(editor):
    editor.type(REPLY + '    prompt: "🧾é\u2028 {{ context.resources.find.knd }}"\n')
    assert await editor.faults() == [("UNKNOWN_FIELD", "knd")]
    assert "Did you mean 'kind'?" in editor.latest[0].message
    editor.change(lsp.TextDocumentContentChangePartial(editor.latest[0].range, "kind"))
    assert await editor.faults() == []
    editor.type((REPLY + "    wen: find.kind\n").replace("\n", "\r\n"))
    assert await editor.faults() == [("UNKNOWN_STEP_KEY", "wen")]
    editor.close("workflow.yaml")
    assert await editor.faults() == []


@pytest.mark.parametrize(
    ("typed", "mended"),
    [
        ("    wen: find.kind", "    when: find.kind"),
        ("    when: find.kind == 'bgu'", "    when: find.kind == 'bug'"),
        ("    when: context.resources.fnd.kind", "    when: context.resources.find.kind"),
        (
            "    prompt: é {{ run.params.topc | upper }}",
            "    prompt: é {{ run.params.topic | upper }}",
        ),
        (
            "    prompt: A {{ run.params.topic | uper }}",
            "    prompt: A {{ run.params.topic | upper }}",
        ),
        ("    prompt: A {{ fnd.kind }}", "    prompt: A {{ find.kind }}"),
        ("    effort: 'hihg'", "    effort: 'high'"),
        ("    retry: {max_atempts: 2}", "    retry: {max_attempts: 2}"),
        (
            "    output_schema: {properties: {n: {maximum: 5}}}",
            "    output_schema: {properties: {n: {maximum: 5, type: number}}}",
        ),
        (
            "    attachments: [{$literal: '{{ run.params.topic }}'}]",
            "    attachments: [{$template: '{{ run.params.topic }}'}]",
        ),
        (
            "    check: {argv: [ls], env: {API_TOKEN: abcdefgh}}",
            '    check: {argv: [ls], env: {API_TOKEN: "${API_TOKEN}"}}',
        ),
        (
            "    check: {argv: [ls], env: {A: '${B:?gone}'}}",
            "    check: {argv: [ls], env: {A: '${B}'}}",
        ),
        (
            "    check: [sh, -c, 'ls $OUT_DIR']",
            '    check: {argv: [sh, "-c", "ls $OUT_DIR"], env: {OUT_DIR: "${OUT_DIR}"}}',
        ),
        (
            "    output_schema: {}\n    validation_exhaustion:\n      default_output: {}",
            "    output_schema: {}\n    validation_exhaustion:\n      default_output: {}\n      mode: default",
        ),
        (
            "  b: {description: B., execution: auto, max_tool_calls: 1}",
            "  b: {description: B., execution: auto}",
        ),
    ],
)
async def test_a_suggestion_is_a_quick_fix(editor, typed, mended):
    at = editor.type(f"{REPLY}{typed}\n")
    await editor.faults()
    asked = editor.latest[0].range, lsp.CodeActionContext(editor.latest)
    fixes = await editor.client.text_document_code_action_async(
        lsp.CodeActionParams(at["text_document"], *asked)
    )
    texts = [editor.applied(fix.edit)["workflow.yaml"] for fix in fixes]
    assert texts == [f"{REPLY}{mended}\n"]


WIPE = "  b:\n    description: B.\n    execution: auto\n    command: [rm, data.csv]\n"


@pytest.mark.parametrize(
    ("typed", "mended"),
    [
        ("gate: Delete it?", "confirm: Delete it?"),
        ("trust: human_confirmed\n    gate: {owner: me}", "confirm: {owner: me}"),
        ("trust: human_confirmed", "confirm: true"),
        ("confirm: Delete {{ run.params.topc }}?", "confirm: Delete {{ run.params.topic }}?"),
        ("gate: Was {{ context.resources.b.stdout }} right?", None),
    ],
)  # fmt: skip
async def test_a_gate_is_mended_where_that_is_safe(editor, typed, mended):
    at = editor.type(f"{START}{WIPE}    {typed}\n")
    await editor.faults(count=1)
    asked = editor.latest[0].range, lsp.CodeActionContext([])
    params = lsp.CodeActionParams(at["text_document"], *asked)
    fixes = await editor.client.text_document_code_action_async(params)
    texts = [editor.applied(fix.edit)["workflow.yaml"] for fix in fixes or ()]
    assert texts == ([f"{START}{WIPE}    {mended}\n"] if mended else [])


@pytest.mark.parametrize(
    "listed", ["", "depends_on: []", "depends_on: [find]", "depends_on:\n      - find"]
)
async def test_a_forgotten_dependency_is_added(editor, listed):
    writer = "  w:\n    write: {path: a.txt, content: A.}\n"
    at = editor.type(f"{START}{writer}  b:\n    {listed}\n    read: a.txt\n")
    await editor.faults(count=1)
    asked = editor.latest[0].range, lsp.CodeActionContext([])
    (fix,) = await editor.client.text_document_code_action_async(
        lsp.CodeActionParams(at["text_document"], *asked)
    )
    editor.type(editor.applied(fix.edit)["workflow.yaml"])
    assert await editor.faults() == []


async def test_callers_are_checked_again_with_unsaved_text_though_they_are_not_open(editor):
    save_project(editor)
    editor.type(FOUND.replace("claims", "points"), "facts/found.yaml")
    assert await editor.faults("facts/sum.md") == [("UNKNOWN_FIELD", "claims")]
    editor.type("Sum 🧾 up {{ context.resources.gather.points }}.\n", "facts/sum.md")
    assert await editor.faults("facts/sum.md", count=0) == []
    assert await editor.faults("caller.yaml") == [("UNKNOWN_FIELD", "claims")]
    editor.close("facts/found.yaml")
    assert await editor.faults("facts/sum.md") == [("UNKNOWN_FIELD", "points")]
    editor.close("facts/sum.md")
    editor.type(USED.replace("text", "words"), "facts/workflow.yaml")
    editor.client.diagnostics.clear()
    while "with" not in {marked for _, marked in await editor.faults("caller.yaml")}:
        pass


@pytest.mark.parametrize(
    ("typed", "offered", "left_out"),
    [
        ("    ‸", {"prompt", "when", "tools"}, {"handler", "execution"}),
        ("    pro‸\n    when: [", {"prompt"}, set()),
        ("    gate: {choices: [a], ‸", {"message", "owner"}, {"choices"}),
        ("    effort: ‸", {"high", "low"}, set()),
        ("    output_schema:\n      properties:\n        a: {type: ‸}", {"string"}, set()),
        ("  new:\n    exe‸", {"execution", "uses", "steps"}, set()),
        ("  new:\n    depends_on: [find, ‸", {"aside", "reply"}, {"find", "new"}),
        ("  new:\n    depends_on:\n      - a‸", {"aside"}, set()),
        ("‸", {"outputs"}, {"steps"}),
        ("    when: ‸", {"find", "aside", "run.params"}, {"reply"}),
        ("    when: find.kind == bug and find.‸", {"kind", "tickets"}, {"find"}),
        ("    when:\n      - find.‸", {"kind"}, set()),
        ("    prompt: a {{ context.resources['find'].‸", {"kind"}, {"run.params"}),
        ("    tools:\n      shop:\n        allow: ‸", {"find"}, set()),
        ("templates:\n  t:\n    steps:\n      a:\n        when: run.params.‸", {"topic"}, set()),
        ("    when: find.kind in [bug, ‸", {"idea"}, {"find"}),
        ("    prompt: a {{ (run.params | first).‸", set(), {"run.params"}),
        ("    when: find.kind == ‸", {"bug", "idea"}, {"find"}),
        ("    prompt: {{ run.params.‸", {"topic"}, set()),
        ('    prompt: "🧾 {{ context.resources.‸', {"find", "aside"}, {"reply"}),
        ("    prompt: 'a {{ context.‸ }}'", {"resources"}, set()),
        ("    prompt: a {{ run.params.topic | u‸ }}", {"upper", "default"}, set()),
        (
            "    prompt: |\n      {% for t in context.resources.find.tickets %}\n      {{ t.‸",
            {"title"},
            set(),
        ),
        (
            "    prompt: |\n      {% for t in context.resources.find.tickets %}{% if ‸",
            {"t", "loop"},
            set(),
        ),
        ("    for_each: context.resources.find.tickets\n    prompt: a {{ item.‸", {"title"}, set()),
        ("    prompt: no tag here, run.‸", set(), {"params"}),
        ("    tools: [sh‸", {"shop:refund"}, set()),
        ("    tools:\n      - shop:r‸", {"shop:refund"}, set()),
        ("    tools:\n      - tool: shop:refund\n        allow: args.‸", {"amount"}, set()),
        ("    tools:\n      - tool: shop:refund\n        bind:\n          ‸", {"amount"}, set()),
        ('    instructions: "left open\n    model: a\n    when: find.‸', {"kind"}, set()),
        ("outputs:\n  kind: context.resources.find.‸", {"kind"}, set()),
        (
            "  g:\n    repeat: {max: 2}\n    steps:\n      w:\n        execution: agent\n        when: previous.‸",
            {"w"},
            set(),
        ),
    ],
)
async def test_completion_in_a_half_typed_file(editor, typed, offered, left_out):
    editor.save("realm.lock", LOCK)
    at = editor.type(f"{REPLY}{typed}\n")
    items = (await editor.client.text_document_completion_async(lsp.CompletionParams(**at))).items
    labels = {item.label for item in items}
    assert (offered - labels, left_out & labels) == (set(), set())
    for item in (item for item in items if item.label == "shop:refund"):
        assert editor.edited("workflow.yaml", [item.text_edit]).endswith(
            ("[shop:refund\n", "- shop:refund\n")
        )


async def test_completion_in_a_prompt_file(editor):
    save_project(editor)
    at = editor.type("{{ context.resources.gather.‸", "facts/sum.md")
    found = await editor.client.text_document_completion_async(lsp.CompletionParams(**at))
    assert [(item.label, item.detail) for item in found.items] == [("claims", "text")]


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("    when: find.ki‸nd", 'find.kind: text: one of "bug", "idea"'),
        ("    prompt: 🧾 {{ run.params.t‸opic }}", "run.params.topic: text\nWhat it is about."),
        (
            "    when: fi‸nd.kind\n    oops: [",
            "find: a map with kind, tickets\nFind 🧾 the tickets.",
        ),
        (
            "    retry: {max_at‸tempts: 2}",
            "max_attempts: How many tries, the first included. Usually 1.",
        ),
    ],
)
async def test_hover_gives_a_paths_type_and_a_keys_meaning(editor, typed, said):
    at = editor.type(f"{REPLY}{typed}\n")
    hover = await editor.client.text_document_hover_async(lsp.HoverParams(**at))
    assert hover.contents.value == said


@pytest.mark.parametrize(
    ("name", "word", "file", "line"),
    [
        ("caller.yaml", "[f‸acts]", "caller.yaml", 4),
        ("caller.yaml", "uses: f‸acts", "facts/workflow.yaml", 0),
        ("caller.yaml", "{t‸ext", "facts/workflow.yaml", 3),
        ("caller.yaml", ".g‸ather", "facts/workflow.yaml", 5),
        ("caller.yaml", ".c‸laims", "facts/found.yaml", 4),
        ("facts/workflow.yaml", "s‸um.md", "facts/sum.md", 0),
        ("facts/workflow.yaml", "f‸ound.yaml", "facts/found.yaml", 0),
        ("facts/sum.md", "g‸ather", "facts/workflow.yaml", 5),
    ],
)
async def test_definitions_are_found_across_files(editor, name, word, file, line):
    save_project(editor)
    at = editor.type(editor.text_of(name).replace(word.replace("‸", ""), word), name)
    found = await editor.client.text_document_definition_async(lsp.DefinitionParams(**at))
    assert (editor.name_of(found.uri), found.range.start.line) == (file, line)


async def test_a_step_is_found_and_renamed_in_every_file(editor):
    save_project(editor)
    at = editor.type(USED.replace("[gather]", "[ga‸ther]"), "facts/workflow.yaml")
    asked = lsp.ReferenceParams(lsp.ReferenceContext(include_declaration=True), **at)
    uses = await editor.client.text_document_references_async(asked)
    assert [editor.marked(editor.name_of(it.uri), it.range) for it in uses] == ["gather"] * 4
    edit = await editor.client.text_document_rename_async(
        lsp.RenameParams(**at, new_name="collect")
    )
    names = ("facts/workflow.yaml", "facts/sum.md", "caller.yaml")
    assert editor.applied(edit) == {
        n: editor.text_of(n).replace("gather", "collect") for n in names
    }


LOOP = f"""{HEAD}outputs: {{text: context.resources.polish.§.text}}
steps:
  outer: {{description: write, execution: agent}}
  polish:
    depends_on: [outer]
    repeat: {{max: 2, until: "§.text == 'write'"}}
    steps:
      §:
        description: write
        execution: agent
        prompt: "write {{{{ previous.§.text | default: write }}}} {{{{ context.resources.outer.write }}}}"
      judge: {{description: Judge., execution: agent, depends_on: ['§'], when: not $settlement.§.failed}}
  write: {{description: Another., execution: agent}}
"""


async def test_a_rename_changes_only_that_step_or_is_refused(editor):
    def rename(text, name):
        at = editor.type(text.replace("§:", "‸§:").replace("§", "write"))
        return editor.client.text_document_rename_async(lsp.RenameParams(**at, new_name=name))

    assert editor.applied(await rename(LOOP, "draft")) == {
        "workflow.yaml": LOOP.replace("§", "draft")
    }
    for name in ("judge", "outer", "two words", "previous", ""):
        with pytest.raises(JsonRpcException, match="not renamed"):
            await rename(LOOP, name)
    with pytest.raises(JsonRpcException, match="other than by a path"):
        await rename(
            LOOP.replace("Another.,", "A., depends_on: [polish], when: polish contains 'write',"),
            "draft",
        )
    with pytest.raises(JsonRpcException, match="cannot be read"):
        await rename(LOOP.replace("failed", "failed and"), "draft")


async def test_a_rename_that_would_miss_a_reader_or_break_another_is_refused(editor):
    def rename(text):
        at = editor.type(text.replace("  find:", "  f‸ind:"))
        return editor.client.text_document_rename_async(lsp.RenameParams(**at, new_name="seek"))

    with pytest.raises(JsonRpcException, match="other than by a path"):
        await rename(REPLY + "    prompt: A {{ context.resources.get('find') }}\n")
    attached = REPLY + "    attachments: [context.resources.find.kind]\n"
    assert editor.applied(await rename(attached)) == {
        "workflow.yaml": attached.replace("find", "seek")
    }
    uses = f"{HEAD}steps:\n  u: {{uses: workflow.yaml, with: {{topic: run.params.t}}}}\n"
    editor.save("only-uses.yaml", uses + "outputs: {kind: context.resources.u.find.kind}\n")
    assert "u.seek.kind" in editor.applied(await rename(REPLY))["only-uses.yaml"]
    editor.save("only-uses.yaml", uses + "outputs: {\n")
    with pytest.raises(JsonRpcException, match="cannot be read"):
        await rename(REPLY)
    (editor.folder / "only-uses.yaml").unlink()
    editor.save("p.md", "{{ context.resources.find.kind }}")
    editor.save("other.yaml", REPLY + "    prompt_file: p.md\n")
    with pytest.raises(JsonRpcException, match=r"a fault to other\.yaml"):
        await rename(REPLY + "    prompt_file: p.md\n")


@pytest.mark.parametrize(
    "typed",
    [
        "    prompt: a\n    promt: b\n",
        "    handler: send\n",
        "    prompt: A {{ context.resources.reply.x }}\n",
        "  u: {use_template: t, prefix: u, params: {who: ann}}\ntemplates:\n  t:\n    params: {who: {}}\n    steps:\n"
        "      a: {description: A., execution: agent, when: \"run.params.topic === '{{ who }}'\"}\n",
    ],
)
async def test_no_fix_is_offered_that_does_harm(editor, typed):
    at = editor.type(REPLY + typed)
    await editor.faults(count=1)
    asked = editor.latest[0].range, lsp.CodeActionContext([])
    params = lsp.CodeActionParams(at["text_document"], *asked)
    assert not await editor.client.text_document_code_action_async(params)


async def test_a_workflow_with_a_trigger_is_audited_as_it_is_typed(editor):
    step = "  b:\n    description: B.\n    execution: auto\n    command: [post, --, '{{ run.params.topic }}']"
    hook = "\ntrigger: {type: webhook, auth: {mode: none}, params_map: {topic: body.topic}}\n"
    start = REPLY.replace("command: shop}", "command: shop, labels: {refund: []}}")
    editor.type(start + step + hook)
    assert [code for code, _ in await editor.faults(count=1)] == ["UNTRUSTED_FLOW"]
    assert editor.latest[0].severity == lsp.DiagnosticSeverity.Error
    editor.type(start + step + "  # realm: ignore[UNTRUSTED_FLOW]" + hook)
    assert await editor.faults(count=0) == []


async def test_the_outline_has_groups_with_their_steps(editor):
    at = editor.type(LOOP.replace("§", "write") + "  half: [\n")
    found = await editor.client.text_document_document_symbol_async(
        lsp.DocumentSymbolParams(at["text_document"])
    )
    tree = [(it.name, [inner.name for inner in it.children or ()]) for it in found]
    assert tree == [("outer", []), ("polish", ["write", "judge"]), ("write", [])]


async def test_other_yaml_is_left_alone_and_no_project_code_runs(editor):
    others = {
        "compose.yaml": "services:\n  web: {image: [\n",
        "ci/workflow.yaml": "name: CI\non: push\njobs:\n  a:\n    steps:\n      - run: make\n",
        "cloud/workflow.yaml": "steps:\n- name: builder\n",
        "notes.md": REPLY + "    wen: x\n",
    }
    for name, text in others.items():
        at = editor.type(f"{text}‸", name)
        found = await editor.client.text_document_completion_async(lsp.CompletionParams(**at))
        assert not found.items
    editor.save("code.py", f"open({str(editor.folder / 'ran')!r}, 'w')")
    editor.type(f"{REPLY}extensions: code.py\n")
    assert await editor.faults() == []
    assert not set(map(editor.uri, others)) & editor.client.diagnostics.keys()
    assert not (editor.folder / "ran").exists()


async def test_no_document_ends_it_or_makes_a_request_fail(editor):
    choose, client = random.Random(1), editor.client
    junk = [
        "\0",
        "\ud800",
        "[" * 200,
        "&a *a",
        "\n- ",
        "{{",
        '"',
        ": ",
        "\t",
        "\n---\n",
        "? ",
        "<<: ",
        "1",
        "\n",
    ]
    for _ in range(60):
        pieces = list(choose.choice([LOOP.replace("§", "write"), REPLY, CALLER]))
        for _ in range(choose.randrange(3)):
            start = choose.randrange(len(pieces))
            pieces[start : start + choose.choice([0, 1, 30])] = [choose.choice(junk)]
        pieces.insert(choose.randrange(len(pieces)), "‸")
        at = editor.type("".join(pieces))
        await client.text_document_completion_async(lsp.CompletionParams(**at))
        await client.text_document_hover_async(lsp.HoverParams(**at))
        await client.text_document_definition_async(lsp.DefinitionParams(**at))
        await client.text_document_references_async(
            lsp.ReferenceParams(lsp.ReferenceContext(True), **at)
        )
        await client.text_document_document_symbol_async(
            lsp.DocumentSymbolParams(at["text_document"])
        )
        whole = lsp.Range(lsp.Position(0, 0), lsp.Position(999, 0)), lsp.CodeActionContext([])
        await client.text_document_code_action_async(
            lsp.CodeActionParams(at["text_document"], *whole)
        )
        codes = [each.code for each in client.diagnostics.get(editor.uri("workflow.yaml"), ())]
        assert not [code for code in codes if "INTERNAL" in code]


SHORT = """\
params: {topic: string}
steps:
  rows: {read: rows.csv, columns: {id: string, amount: number}}
  sort: {prompt: '{{ rows.text }}', returns: {team: billing | tech}}
  each:
    for_each: rows.data
    once_by: item.id ~ rows.path
    let: {label: rows.path}
    steps:
      post: {http: {url: 'https://a.example/{{ rows.path }}', json: {all: ['{{ rows.data }}']}}}
  save: {write: {path: '{{ rows.path }}.bak', content: '{{ rows.data }}'}}
"""


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("  new:\n    ‸", {"prompt", "read", "list", "write", "http", "returns"}),
        ("  new:\n    read: a.csv\n    ‸", {"columns", "encoding"}),
        ("  new:\n    write:\n      ‸", {"path", "content", "append"}),
        ("  new:\n    http:\n      pages:\n        ‸", {"items", "next"}),
        ("  new:\n    prompt: Hi.\n    returns:\n      n: ‸", {"string", "date"}),
        ("  new:\n    prompt: a {{ ‸", {"params", "sort", "last_run"}),
        ("  new:\n    when: sort.team == ‸", {"billing", "tech"}),
        ("  new:\n    for_each: rows.data\n    once_by: item.‸", {"id", "amount"}),
        ("  new:\n    write:\n      path: a\n      content: a {{ each.‸", {"results", "rows"}),
        ("  new:\n    let: {mine: sort}\n    steps:\n      a:\n        prompt: a {{ mine.‸", {"team"}),
    ],
)  # fmt: skip
async def test_completion_of_the_short_forms(editor, typed, offered):
    at = editor.type(f"{SHORT}{typed}\n")
    items = (await editor.client.text_document_completion_async(lsp.CompletionParams(**at))).items
    assert offered - {item.label for item in items} == set()


@pytest.mark.parametrize(
    ("word", "said"),
    [
        ("ret‸urns", "fields of its output"),
        ("once‸_by", "run"),
        ("item.i‸d", "text"),
        ("cont‸ent", "text"),
    ],
)
async def test_hover_explains_the_short_forms(editor, word, said):
    at = editor.type(SHORT.replace(word.replace("‸", ""), word))
    hover = await editor.client.text_document_hover_async(lsp.HoverParams(**at))
    assert said in hover.contents.value


async def test_a_rename_reaches_every_short_form(editor):
    at = editor.type(SHORT.replace("rows:", "ro‸ws:"))
    assert await editor.faults(count=0) == []
    edit = await editor.client.text_document_rename_async(lsp.RenameParams(**at, new_name="table"))
    renamed = SHORT.replace("rows", "table").replace("table.csv", "rows.csv")
    assert editor.applied(edit) == {"workflow.yaml": renamed}
