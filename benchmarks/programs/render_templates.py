"""Prints the processor time to refuse templates past a limit, or to run a `for_each`.

Arguments: none for the refusals. For the run, FOLDER and then `secret` or `plain`.
"""

import json
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import realm
from benchmarks.checking import BenchError, expect
from realm_grammar.templates import RenderLimit, render
from realm_runtime.redaction import Redactor, StandIns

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
    raise BenchError(f"Six loops around {body!r} were not refused.")


def seconds_to_run(folder: Path, environ: dict[str, str]) -> float:
    tickets = [{"id": n, "text": f"Ticket {n}: the key plum-7341 fails."} for n in range(1000)]
    with realm.Realm(folder / "store", environ=environ) as store:
        (path := folder / "workflow.yaml").write_text(FOR_EACH)
        workflow = realm.compile_file(path)
        (script := folder / "script.yaml").write_text("steps: {read: [{answer: {kind: bug}}]}")
        agent = realm.AgentOptions(realm.ModelChoice("script", script=str(script)))
        began = time.process_time()
        run = store.drive(store.start(workflow, {"tickets": tickets}).run_id, agent)
        expect("phase", run.phase, "completed")
        return time.process_time() - began


if __name__ == "__main__":
    if sys.argv[1:]:
        secrets = {"KEY": "plum-7341"} if sys.argv[2] == "secret" else {}
        print(seconds_to_run(Path(sys.argv[1]), secrets))
    else:
        print(json.dumps({body: seconds_to_refuse(body) for body in BODIES}))
