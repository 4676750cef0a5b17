"""Short ways to write workflows around one typed step, `t`.

`@kind` stands for a step's `description` and `execution`, and `»` marks where a report starts.
"""

import re

from realm_compiler.pipeline import compile_path

CLOSED = "type: object, additionalProperties: false"
PERSON = f"{{{CLOSED}, required: [name], properties: {{name: {{type: string}}, mail: {{type: string}}}}}}"
TRIAGE = f"""
  t:
    description: Triage.
    execution: agent
    output_schema:
      type: object
      additionalProperties: false
      required: [kind, score, ok, tags, people, owner, lead, loose, event, fixed]
      definitions: {{person: {PERSON}}}
      properties:
        kind: {{enum: [bug, question]}}
        fixed: {{const: one}}
        score: {{type: integer, minimum: 0, maximum: 10}}
        ok: {{type: boolean}}
        note: {{type: string}}
        tags: {{type: array, items: {{enum: [ui, api]}}}}
        people: {{type: array, items: {{$ref: '#/definitions/person'}}}}
        owner: {{anyOf: [{{$ref: '#/definitions/person'}}, {{type: 'null'}}]}}
        lead: {{type: [object, 'null'], additionalProperties: false, required: [name], properties: {{name: {{type: string}}}}}}
        loose: {{anyOf: [{{type: object, required: [id], properties: {{n: {{type: number}}}}}}, {{type: 'null'}}]}}
        event:
          oneOf:
            - {{{CLOSED}, required: [is, url], properties: {{is: {{const: link}}, url: {{type: string}}}}}}
            - {{{CLOSED}, required: [is, text], properties: {{is: {{const: post}}, text: {{type: string}}}}}}
"""
BRANCHES = """
  fix: {@agent, depends_on: [t], when: t.kind == 'bug'}
  test: {@agent, depends_on: [fix]}
  answer: {@agent, depends_on: [t], when: t.kind == 'question'}
"""
RECOVERY = "  spare: {@agent, depends_on: [t], trigger_rule: one_failed}\n"
GATE = "  ask: {@auto, depends_on: [t], trust: human_confirmed}\n"
PARAMS = f"params_schema: {PERSON}\n"
FILES = "workflow_context: {style.guide: {source: {path: style.md}}}\n"
TEMPLATE = """
templates:
  pair:
    params: {topic: {required: true}, tone: {default: dry}, extra: }
    steps:
      write: {@agent, depends_on: [t], prompt: '{{ topic }} {{tone}} {{ extra }} {{ context.resources.t.kind }}'}
      check: {@agent, depends_on: ['{{ prefix }}_write'], when: '{{ prefix }}_write.ok'}
"""
TWICE = """
  one: {use_template: pair, prefix: a, params: {topic: a rather long topic}}
  two: {use_template: pair, prefix: b-2, params: {topic: 7, tone: warm}}
"""
SEALED = (
    "output_schema: {$schema: 'https://json-schema.org/draft/2020-12/schema', type: object, unevaluatedProperties: false,"
    " required: [name], allOf: [{type: object, properties: {name: {type: string}}}]}"
)
HOOK = "trigger: {type: webhook, auth: {mode: none}, "


def step(keys, kind="agent", after="t"):
    return f"  s: {{@{kind}, depends_on: [{after}], {keys}}}\n"


def prompt(text, after="t", rule="all_success"):
    """`~` stands for `context.resources.`."""
    return (
        f"  s:\n    description: d\n    execution: agent\n    depends_on: [{after}]\n"
        f"    trigger_rule: {rule}\n    prompt: |\n      First line.\n        {text}\n"
    ).replace("~", "context.resources.")


def when(text, more=""):
    return step(f'when: "{text}", {more}')


def join(text, rule="one_success"):
    return BRANCHES + prompt(text, "test, answer", rule)


def gate(settings):
    return step(f"trust: human_confirmed, gate: {{{settings}}}", "auto")


def mapped(value):
    return step(f"handler: h, input_map: {{x: {value}}}", "auto")


def server(settings):
    tools = step("tools: ['w:find'], input_schema: {type: object}")
    return tools + f"mcp_servers: [{{id: w, {settings}}}]\n"


def env(entry):
    return server(f"transport: stdio, command: c, env: {{{entry}}}")


def workflow(rest):
    steps = re.sub(r"\{@(\w+)", r"{description: d, execution: \1", rest)
    return f"id: w\nname: W\nversion: 1\nsteps:{TRIAGE}{steps}"


def compiled(folder, text):
    (folder / "pyproject.toml").touch()
    (folder / "profiles").mkdir(exist_ok=True)
    (folder / "profiles/editor.md").write_text("You edit.")
    (folder / "style.md").write_text("Be brief.")
    (folder / "workflow.yaml").write_text(text.replace("»", ""), "utf-8")
    return compile_path(folder)
