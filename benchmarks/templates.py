"""CPU time to refuse templates that pass a limit, and to run a `for_each` with secrets.

Exits 1 if a refusal takes 2 seconds, or does not come.
Usage: python benchmarks/templates.py
"""

import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import realm
from realm_grammar.templates import RenderLimit, render
from realm_runtime.redaction import Redactor, StandIns

MOST_SECONDS = 2
DATA = {
    "l": list(range(20)),
    "long": list(range(3000)),
    "words": [f"word {n} plum-7341" for n in range(2000)],
    "rows": [{"n": n, "x": n / 7} for n in range(500)],
    "day": "2031-03-19",
}
BODIES = [
    "",
    "x",
    "{{ a }}",
    "{{ loop.index }}",
    "{{ missing }}",
    "{{ a ~ b ~ c ~ d ~ e ~ f }}",
    "{{ (c ~ d ~ e ~ f) | upper }}",
    "{{ a | upper }}",
    "{{ day | date }}{{ a | number_format: 2 }}",
    "{{ rows }}",
    "{{ long | count }}",
    "{{ words | join | truncate: 5 }}",
    "{% if a == b %}{% endif %}",
    "{% if missing %}{% elif not a %}{% endif %}",
    "{% if rows | sort | unique | count %}{% endif %}",
    "{% for x in long %}{% if x in long %}{% endif %}{% endfor %}",
    "{% for x in long %}{% if long contains x %}{% endif %}{% endfor %}",
    "{% for x in long %}{% if long | limit(x) | join %}{% endif %}{% endfor %}",
    "{% for x in long %}{{ words | limit(x) | join | truncate: 5 }}{% endfor %}",
    "{% for x in words %}{% for y in x | split: '-' %}{{ y ~ x }}{% endfor %}{% endfor %}",
]
FOR_EACH = """
id: count
name: Count
version: 1
steps:
  read:
    description: Read one ticket.
    execution: agent
    for_each: run.params.tickets
    max_items: 1000
    prompt: '{{ item.text }} is one of {{ run.params.tickets | count }}.'
"""


def seconds_to_refuse(body: str) -> float:
    template = "".join(f"{{% for {name} in l %}}" for name in "abcdef") + body + "{% endfor %}" * 6
    hide = StandIns(Redactor({"KEY": "plum-7341"})).value
    began = time.process_time()
    try:
        render(template, DATA, now=datetime.now(UTC), hide=hide)
    except RenderLimit:
        return time.process_time() - began
    return float("inf")


def seconds_to_run(environ: dict[str, str]) -> float:
    tickets = [{"id": n, "text": f"Ticket {n}: the key plum-7341 fails."} for n in range(1000)]
    with tempfile.TemporaryDirectory() as folder, realm.Realm(folder, environ=environ) as store:
        (path := Path(folder, "workflow.yaml")).write_text(FOR_EACH)
        workflow = realm.compile_file(path)
        (script := Path(folder, "script.yaml")).write_text("steps: {read: [{answer: {kind: bug}}]}")
        agent = realm.AgentOptions(realm.ModelChoice("script", script=str(script)))
        began = time.process_time()
        run = store.drive(store.start(workflow, {"tickets": tickets}).run_id, agent)
        assert run.phase == "completed"
        return time.process_time() - began


def main() -> int:
    times = {body: seconds_to_refuse(body) for body in BODIES}
    for body, seconds in times.items():
        print(f"{seconds:5.2f} s  six loops around '{body}'")
    for name, environ in {"no secret": {}, "a secret": {"KEY": "plum-7341"}}.items():
        print(f"{seconds_to_run(environ):5.2f} s  1,000 elements that count their list, {name}")
    return 0 if max(times.values()) < MOST_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
