"""Time and peak memory of `realm validate`, on large workflows and on input past each limit."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.checking import expect
from benchmarks.measuring import Bench, Figures
from benchmarks.processes import REALM, run
from benchmarks.table import RESULTS, Line, Remark, duration, size

HEAD = "id: large\nname: Large\nversion: 1\nsteps:\n"
SIZES = (5_000, 20_000)
MOST_GROWTH = 1.5 * SIZES[1] / SIZES[0]
MOST_BYTES = 2**30
MOST_REFUSAL_SECONDS = 15

Shape = Callable[[int, int], list[int]]
SHAPES: dict[str, Shape] = {
    "chain": lambda n, _: [n - 1],
    "fan": lambda n, size: list(range(1, n)) if n == size - 1 else [0],
    "diamonds": lambda n, _: [n - 1, n - 2] if n % 3 == 0 else [n - n % 3],
}


def workflow(shape: Shape, size: int) -> str:
    lines = [HEAD, "  s0: {description: First., execution: agent}\n"]
    for n in range(1, size):
        names = [f"s{other}" for other in shape(n, size)]
        lines.append(
            f"  s{n}:\n    description: Step {n}.\n    execution: agent\n"
            f"    depends_on: [{', '.join(names)}]\n    when: {names[0]}.score > {n}\n"
            f"    prompt: Go on from {{{{ context.resources.{names[0]}.text }}}}.\n"
        )
    return "".join(lines)


def step_with(key: str, text: str) -> str:
    return f"{HEAD}  a:\n    description: A.\n    execution: agent\n    {key}: '{text}'\n"


def past_limits() -> Iterator[tuple[str, str]]:
    yield "file size", "#" * (16 * 2**20 + 1)
    yield "steps", workflow(SHAPES["chain"], 20_001)
    yield "levels", "a: " + "[" * 1_000_000
    yield "values", "a: [" + "1," * 2_000_001 + "]"
    yield "empty lists", "a: [" + "[]," * 2_000_001 + "]"
    yield "nested lists", "a: [" + ("[" * 50 + "]" * 50 + ",") * 40_001 + "]"
    yield "nested maps", "a: [" + ("{a: " * 50 + "}" * 50 + ",") * 20_001 + "]"
    doublings = (f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    yield "aliases", "a0: &a0 [x]\n" + "".join(doublings)
    yield "repeated keys", "a: 1\n" * 900_000
    yield "parentheses", step_with("when", "(" * 100_000 + "a" + ")" * 100_000)
    yield "negations", step_with("when", "not " * 60_000 + "a")
    yield "long word", step_with("when", "a == " + "b " * 7_000_000 + "(")
    yield "long path", step_with("prompt", "{{ " + "a." * 7_000_000 + "a }}")
    yield "blocks", step_with("prompt", "{% if a %}" * 1_000_000)
    yield "tags", step_with("prompt", "{{ 1 }}" * 2_000_000)
    yield "unclosed tag", step_with("prompt", '{{ "' * 3_000_000)


def large_beside_small(bench: Bench) -> Iterator[Line]:
    for name, shape in SHAPES.items():
        paths = [_written(bench, workflow(shape, steps)) for steps in SIZES]
        small, large = bench.medians(*(partial(_accept, path) for path in paths))
        for key, what, unit in (("cpu", "CPU", duration), ("memory", "Peak memory", size)):
            work = f"{what} of validating {SIZES[1]:,} steps, {name}"
            yield Line(work, large[key], f"Realm with {SIZES[0]:,}", small[key], unit, MOST_GROWTH)


def refusals(bench: Bench) -> Iterator[Remark]:
    target = f"under {MOST_REFUSAL_SECONDS} s and {size(MOST_BYTES)}"
    for name, text in past_limits():
        (used,) = bench.medians(partial(_refuse, name, _written(bench, text)))
        is_met = used["cpu"] < MOST_REFUSAL_SECONDS and used["memory"] < MOST_BYTES
        figures = f"{duration(used['cpu'])}, {size(used['memory'])}"
        yield Remark(f"Refusing input past a limit: {name}", figures, target, RESULTS[is_met])


def _written(bench: Bench, text: str) -> Path:
    path = bench.folder() / "workflow.yaml"
    path.write_text(text, "utf-8")
    return path


def _validate(path: Path, status: int) -> tuple[list[dict[str, object]], Figures]:
    done = run([REALM, "validate", "--json", path], cwd=path.parent, statuses=[status])
    used = {"cpu": done.cpu_seconds, "memory": done.peak_bytes}
    return done.json["files"][0]["diagnostics"], used


def _accept(path: Path) -> Figures:
    diagnostics, used = _validate(path, status=0)
    expect("diagnostics", diagnostics, [])
    return used


def _refuse(name: str, path: Path) -> Figures:
    diagnostics, used = _validate(path, status=1)
    expect(f"the refusal of {name} has a line", "line" in diagnostics[0], True)
    return used
