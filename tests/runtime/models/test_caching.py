"""What elements share is written to the cache once, and nothing is written that is never read."""

import json

import pytest

from support import library_server
from support.library_server import PNG
from support.rows import ROWS, RULES, calling, numbers, row_of, saying

LONG = len(RULES) // 4
PROMPT = "prompt: 'Number this: {{ item }}'"
IN_A_GROUP = """\
params: {rows: [string], rules: string}
steps:
  each:
    for_each: params.rows
    steps:
      name: {output_map: {text: item}}
      ask: {prompt: '{{ params.rules }} Number this: {{ name.text }}', returns: {n: integer}}
    outputs: {n: ask.n}
"""


def sharing(keys):
    return ROWS.replace(PROMPT, keys).replace("[string]}", "[string], rules: string}")


WAYS = {
    "instructions": sharing(f"{PROMPT}\n    instructions: {json.dumps(RULES)}"),
    "a file": sharing(f"{PROMPT}\n    attachments: [{{$literal: rules.txt}}]"),
    "a file before the element's own": sharing(
        f"{PROMPT}\n    attachments: [{{$literal: rules.txt}}, '{{{{ item }}}}.png']"
    ),
    "the start of the prompt": sharing(
        "prompt: '{{ params.rules }}{% if item %}Number {{ item }}{% endif %}'"
    ),
    "all of the prompt": sharing(
        "prompt: '{{ params.rules }}'\n    attachments: ['{{ item }}.png']"
    ),
    "the default prompt": sharing("description: Number it."),
    "a group's step": IN_A_GROUP,
}


@pytest.mark.parametrize("way", WAYS)
def test_what_elements_share_is_written_once_and_then_read(job, way):
    (job.folder / "rules.txt").write_text(RULES)
    for n in range(6):
        (job.folder / f"row-{n}.png").write_bytes(PNG + bytes([n]))
    run = job.start(6, WAYS[way], rules=RULES).drive()
    tokens = job.server.till.tokens
    assert numbers(run) == list(range(6))
    assert LONG < tokens["written"] < 1.4 * LONG and tokens["read"] == 5 * tokens["written"]
    assert run.cost["usd"] == pytest.approx(job.server.till.usd, abs=1e-7)


def test_a_split_prompt_reads_as_it_was_written(job):
    job.start(2, WAYS["the start of the prompt"], rules=RULES).drive()
    body = job.server.alone[0]
    contents = [each["content"] for each in body.get("messages") or body["input"][1:]]
    texts = (it if isinstance(it, str) else "".join(part["text"] for part in it) for it in contents)
    assert "".join(texts) == f"{RULES}Number row-{row_of(body)}"


@pytest.mark.parametrize(
    ("count", "text", "cache"),
    [
        (1, WAYS["instructions"], "auto"),
        (3, sharing("prompt: '{{ item }} {{ params.rules }}'"), "auto"),
        (3, WAYS["instructions"], "off"),
    ],
    ids=["one element", "nothing shared", "off"],
)
def test_no_premium_is_paid_for_what_nothing_reads(job, count, text, cache):
    assert job.start(count, text, rules=RULES).drive(prompt_cache=cache).phase == "completed"
    assert job.server.till.tokens["written"] == 0


@pytest.mark.parametrize("cache", ["short", "long"])
def test_a_stated_lifetime_caches_for_later_runs_at_its_own_price(job, cache):
    runs = [job.start(1, WAYS["instructions"], rules="").drive(prompt_cache=cache) for _ in "ab"]
    assert job.server.till.tokens["read"] == job.server.till.tokens["written"] > LONG
    assert sum(run.cost["usd"] for run in runs) == pytest.approx(job.server.till.usd, abs=1e-7)


@pytest.mark.parametrize(("most_calls", "is_cached"), [(20, True), (1, False)])
def test_a_tool_loop_is_cached_unless_the_next_request_is_the_closing_one(
    job, most_calls, is_cached
):
    keys = f"prompt: '{{{{ item }}}} {{{{ params.rules }}}}'\n    tools: [library:page]\n    max_tool_calls: {most_calls}"
    text = sharing(keys) + f"mcp_servers: [{json.dumps(library_server.declaration())}]\n"
    pages = iter(range(min(most_calls, 3)))

    def reply_to(body):
        n = next(pages, None)
        return saying(body, {"n": 0}) if n is None else calling(body, "library__page", {"n": n})

    assert job.replying(reply_to).start(1, text, rules=RULES).drive().phase == "completed"
    tokens = job.server.till.tokens
    assert (tokens["read"] > 3 * LONG, tokens["written"] > 0) == (is_cached, is_cached)
