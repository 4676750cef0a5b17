"""An eval's results, as a table, as JSON and as test suites."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import Literal

from realm.cli.console.terminal import print_table, say
from realm.cli.junit import Tested
from realm.text.plain import one_line
from realm.text.runs import short_cost
from realm_grammar.values import JsonObject
from realm_runtime.fixtures.evaluating import Trial, Variant

_FAULTS: dict[str, Literal["failure", "error", "skipped"]] = {
    "failed": "failure",
    "error": "error",
    "not_run": "skipped",
}


def show(variants: Sequence[Variant]) -> None:
    heading = ("WORKFLOW", "MODEL", "PASSED", "RATE", "95% INTERVAL", "ERRORS", "COST", "TIME/CASE")
    print_table(heading, list(map(_row, variants)))
    if any(each.agent.model.provider == "script" for each in variants):
        say("The turns of 'script' are scripted: no model was called.")
    by_case: defaultdict[str, defaultdict[str, list[Trial]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for variant in variants:
        for trial in variant.trials:
            by_case[trial.case][_name(variant)].append(trial)
    sections: dict[str, list[str]] = {
        "Where they differ": [],
        "Failed in each": [],
        "Not judged": [],
    }
    for case, trials in by_case.items():
        rates = {_rate(each) for each in trials.values()} - {None}
        heading_of_case = "Where they differ" if len(rates) > 1 else "Failed in each"
        for title, verdict in ((heading_of_case, "failed"), ("Not judged", "error")):
            faults = {
                name: [t for t in each if t.verdict == verdict] for name, each in trials.items()
            }
            lines = [_line(name, each, len(trials[name])) for name, each in faults.items() if each]
            sections[title] += [f"  {one_line(case)}", *lines] if lines else []
    for title, lines in sections.items():
        if lines:
            say(
                "\n".join(
                    [f"\n{title if variants[1:] else title.removesuffix(' in each')}:", *lines]
                )
            )


def as_json(variants: Sequence[Variant]) -> JsonObject:
    return {
        "variants": [
            {
                "workflow": each.workflow,
                "model": each.model,
                "passed": each.count("passed"),
                "total": each.judged,
                "errors": each.count("error"),
                "not_run": each.count("not_run"),
                "interval": each.interval,
                "cost": each.cost.to_json(),
                "scripted": each.agent.model.provider == "script",
                "cases": list(map(asdict, each.trials)),
            }
            for each in variants
        ]
    }


def as_suites(variants: Sequence[Variant]) -> dict[str, list[Tested]]:
    return {
        _name(each): [
            Tested(t.case, t.seconds, _FAULTS.get(t.verdict), [t.why, *_inspect(t)])
            for t in each.trials
        ]
        for each in variants
    }


def _name(variant: Variant) -> str:
    return f"{variant.workflow} with {variant.model}"


def _row(variant: Variant) -> tuple[str, ...]:
    rate, (low, high) = _rate(variant.trials), variant.interval
    times = [trial.seconds for trial in variant.trials if trial.run_id] or [0]
    return (
        *(variant.workflow, variant.model, f"{variant.count('passed')}/{variant.judged}"),
        *(("-", "-") if rate is None else (f"{rate:.0%}", f"{low:.0%} to {high:.0%}")),
        *(str(variant.count("error")), short_cost(variant.cost.to_json())),
        f"{sum(times) / len(times):.1f} s",
    )


def _rate(trials: Sequence[Trial]) -> float | None:
    judged = [
        trial.verdict == "passed" for trial in trials if trial.verdict in ("passed", "failed")
    ]
    return sum(judged) / len(judged) if judged else None


def _line(name: str, faults: Sequence[Trial], tries: int) -> str:
    often = f" ({len(faults)} of {tries} times)" if tries > 1 else ""
    return "\n      ".join(
        [f"    {name}{often}: {one_line(faults[0].why, 400)}", *_inspect(faults[0])]
    )


def _inspect(trial: Trial) -> list[str]:
    return [f"realm run inspect {trial.run_id}"] if trial.run_id else []
