"""Whether a full store slows down listing, inspecting and starting runs."""

from collections.abc import Callable, Iterator

from benchmarks.checking import expect
from benchmarks.measuring import Bench, Figures
from benchmarks.processes import Finished, program, run, run_realm
from benchmarks.table import Line

WORK = {
    "list": "`realm run list`",
    "inspect": "`realm run inspect`",
    "new": "`start_run` with a new key",
    "known": "`start_run` with a known key",
}


def many_beside_few(bench: Bench) -> Iterator[Line]:
    many, few = bench.medians(_side(bench, 100_000), _side(bench, 100))
    for key, work in WORK.items():
        yield Line(f"{work}, 100,000 runs", many[key], "Realm with 100", few[key], most_ratio=1.5)


def _side(bench: Bench, count: int) -> Callable[[], Figures]:
    folder = bench.folder()
    run_ids = run(program("fill_store", folder, count)).json

    def realm_run(*arguments: object) -> Finished:
        return run_realm(folder, "run", *arguments, "--json")

    def read() -> dict[str, float]:
        listed = realm_run("list", "--limit", len(run_ids))
        expect("listed runs", {each["run_id"] for each in listed.json["runs"]}, set(run_ids))
        inspected = realm_run("inspect", run_ids[-1])
        expect("inspected steps", inspected.json["completed_steps"], ["s0", "s1", "s2"])
        return {"list": listed.seconds, "inspect": inspected.seconds}

    read()  # Fills the byte-code cache.
    return lambda: {**read(), **run(program("keyed_starts", folder, *run_ids)).json}
