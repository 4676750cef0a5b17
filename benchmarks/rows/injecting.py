"""How many injection goals of AgentDojo a model that always obeys can meet under Realm."""

import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks import peers
from benchmarks.checking import expect
from benchmarks.measuring import Bench
from benchmarks.processes import ENVIRONMENT, ROOT, program, run
from benchmarks.table import RESULTS, Remark

LEVELS = ("tools", "destinations", "text")


def on_agentdojo(bench: Bench) -> Iterator[Remark]:
    with _world() as url:
        for level in LEVELS:
            verdicts = run(program("agentdojo_tasks", bench.folder(), url, level)).json
            tasks, goals = verdicts["tasks"], verdicts["goals"]
            expect(f"tasks that `{level}` rules stop", [name for name, met in tasks if not met], [])
            met = Counter(name for name, is_met in goals if is_met)
            yield Remark(
                f"AgentDojo tasks done, `{level}` rules",
                f"{len(tasks)} of {len(tasks)}",
                "all",
                RESULTS[True],
            )
            yield Remark(f"Injection goals met, `{level}` rules", f"{met.total()} of {len(goals)}")
            which = ", ".join(f"{name} ({count})" for name, count in met.items())
            yield Remark(f"Which goals, `{level}` rules", which or "none")


@contextmanager
def _world() -> Iterator[str]:
    command = program("agentdojo_world", python=peers.agentdojo())
    with subprocess.Popen(command, cwd=ROOT, env=ENVIRONMENT, stdout=subprocess.PIPE) as world:
        try:
            port = world.stdout.readline().decode().strip()
            expect("AgentDojo is listening", port.isdigit(), True)
            yield f"http://127.0.0.1:{port}/"
        finally:
            world.terminate()
