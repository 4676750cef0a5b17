"""`realm validate` as a whole process, beside two validators of GitHub workflows."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from benchmarks.checking import expect
from benchmarks.measuring import Bench, Figures
from benchmarks.processes import REALM, Finished, run
from benchmarks.table import MB, Line, size

STEPS_IN_A_JOB = 5
MOST_STEPS_WITH_A_FAULT = 1000
FAULT = "no_such_name"


def ten_steps(bench: Bench) -> Iterator[Line]:
    return _compare(bench, "10 steps", files=1, steps=10, most_ratio=1.1)


def thousand_steps(bench: Bench) -> Iterator[Line]:
    return _compare(bench, "1,000 steps", files=1, steps=1000, most_ratio=0.55)


def ten_thousand_steps(bench: Bench) -> Iterator[Line]:
    return _compare(bench, "10,000 steps", files=1, steps=10_000, most_ratio=0.36, memory=500 * MB)


def many_files(bench: Bench) -> Iterator[Line]:
    return _compare(bench, "200 files of 10 steps", files=200, steps=10, most_ratio=0.5)


def realm_workflow(name: str, steps: int, faulty: bool) -> str:
    """Names differ from file to file, so that nothing parsed in one can serve another."""
    parts = [f"id: {name}\nname: Bench\nversion: 1\nsteps:\n"]
    for n in range(steps):
        before = f"{name}_s{n - 1}"
        tested = before if n else "run.params"
        read = f"context.resources.{FAULT if faulty and n == steps - 1 else before}"
        parts.append(
            f"  {name}_s{n}:\n"
            f"    description: Step {n}.\n"
            f"    execution: agent\n"
            f"    depends_on: [{before if n else ''}]\n"
            f"    when: {tested}.score > {n}\n"
            f"    prompt: Go on from {{{{ {read if n else 'run.params'}.text }}}}.\n"
        )
    return "".join(parts)


def github_workflow(name: str, steps: int, faulty: bool) -> str:
    parts = [f"name: {name}\non: push\njobs:\n"]
    for n in range(steps):
        before = f"steps.{name}_s{n - 1}.outputs"
        if n % STEPS_IN_A_JOB == 0:
            parts.append(f"  job{n}:\n    runs-on: ubuntu-latest\n    steps:\n")
            before = "vars"
        parts.append(
            f"      - id: {name}_s{n}\n"
            f"        if: {before}.score == '{n}'\n"
            f"        env:\n"
            f"          TEXT: ${{{{ {before}.text }}}}\n"
            f'        run: echo "Go on from $TEXT."\n'
        )
    return "".join(parts) + (f"        {FAULT}: 1\n" if faulty else "")


@dataclass(frozen=True)
class Validator:
    command: Sequence[object]
    workflow: Callable[[str, int, bool], str]
    passed: str
    """Matches its report of one valid file. `{steps}` stands for the number of steps."""

    def side(self, bench: Bench, files: int, steps: int) -> Callable[[], Figures]:
        """First see it find a fault in the last step of the last file, and warm it up."""
        refusal = self._prepare(bench, files, min(steps, MOST_STEPS_WITH_A_FAULT), faulty=True)()
        expect(f"{self.command[0]} names the fault", FAULT in refusal.stdout + refusal.stderr, True)
        self._prepare(bench, min(files, 2), 10)()
        validate = self._prepare(bench, files, steps)
        passed = self.passed.format(steps=f"({steps}|{steps:,})")

        def measure() -> Figures:
            done = validate()
            reports = re.findall(passed, done.stdout + done.stderr)
            expect(f"files that {self.command[0]} passed", len(reports), files)
            return {"time": done.seconds, "memory": done.peak_bytes}

        return measure

    def _prepare(
        self, bench: Bench, files: int, steps: int, *, faulty: bool = False
    ) -> Callable[[], Finished]:
        folder, names = bench.folder(), [f"w{n}.yaml" for n in range(files)]
        for n, name in enumerate(names):
            text = self.workflow(f"w{n}", steps, faulty and n == files - 1)
            (folder / name).write_text(text, "utf-8")
        return partial(run, [*self.command, *names], cwd=folder, statuses=[int(faulty)])


OURS = Validator([REALM, "validate", "--strict"], realm_workflow, r"Valid: \w+ \({steps} steps")


def _validators(bench: Bench) -> Iterator[Validator]:
    yield OURS
    checker = bench.peers.python.with_name("check-jsonschema")
    schema = ("--builtin-schema", "vendor.github-workflows")
    yield Validator([checker, "-vv", *schema], github_workflow, r"w\d+\.yaml")
    yield from filter(None, [actionlint(bench)])


def actionlint(bench: Bench) -> Validator | None:
    # It would otherwise hand each script to these linters, where they are installed.
    command = [bench.peers.actionlint, "-verbose", "-shellcheck=", "-pyflakes="]
    return bench.peers.actionlint and Validator(command, github_workflow, r"Found total 0 errors")


def _compare(
    bench: Bench, what: str, *, files: int, steps: int, most_ratio: float, memory: int | None = None
) -> Iterator[Line]:
    sides = [validator.side(bench, files, steps) for validator in _validators(bench)]
    ours, checker, *linters = bench.medians(*sides)
    work = f"`realm validate`, {what}"
    yield Line(work, ours["time"], "check-jsonschema", checker["time"], most_ratio=most_ratio)
    for linter in linters:
        yield Line(work, ours["time"], "actionlint", linter["time"])
    if memory:
        work = f"Peak memory, {what}"
        yield Line(work, ours["memory"], "check-jsonschema", checker["memory"], size, under=memory)
        for linter in linters:
            yield Line(work, ours["memory"], "actionlint", linter["memory"], size)
