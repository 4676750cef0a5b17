"""Time and peak memory of `realm validate`, on large workflows and on input past each limit.

Exits 1 if growth is far from linear, or a limit gives no located refusal under 1 GiB.
Usage: python benchmarks/compile_scaling.py [scaling] [limits]
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

HEAD = "id: large\nname: Large\nversion: 1\nsteps:\n"
SIZES = (5_000, 20_000)
MOST_GROWTH = 1.5 * SIZES[1] / SIZES[0]
MOST_MIB = 1024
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


def validate(text: str) -> tuple[list[dict], float, float]:
    """The diagnostics, processor seconds and peak MiB of one run."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "workflow.yaml")
        path.write_text(text, "utf-8")
        command = [sys.executable, "-m", "realm", "validate", "--json", str(path)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
            report = json.load(child.stdout)
            usage = os.wait4(child.pid, 0)[2]
    mib = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return report["files"][0]["diagnostics"], usage.ru_utime + usage.ru_stime, mib


def scaling() -> Iterator[tuple[bool, str]]:
    for name, shape in SHAPES.items():
        small, large = (validate(workflow(shape, size)) for size in SIZES)
        linear = max(large[1] / small[1], large[2] / small[2]) < MOST_GROWTH
        figures = (f"{seconds:.1f} s, {mib:.0f} MiB" for _, seconds, mib in (small, large))
        yield linear and not large[0], f"{name}: {' -> '.join(figures)}"


def limits() -> Iterator[tuple[bool, str]]:
    for name, text in past_limits():
        found, seconds, mib = validate(text)
        first = found[0] if found else {"message": "accepted"}
        sound = "line" in first and mib < MOST_MIB and seconds < MOST_REFUSAL_SECONDS
        yield sound, f"{name}: {seconds:.1f} s, {mib:.0f} MiB: {first['message'][:100]}"


def main() -> int:
    parts, failed = {"scaling": scaling, "limits": limits}, False
    for name in sys.argv[1:] or parts:
        for sound, line in parts[name]():
            print("ok  " if sound else "FAIL", line, flush=True)
            failed |= not sound
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
