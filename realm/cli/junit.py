"""Writes results as JUnit XML."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree as xml

from realm.cli.output_files import require_replaceable
from realm.text.plain import printable

_SIGNATURE = "<!-- Realm wrote this file, and may replace it. -->"


class Tested(NamedTuple):
    name: str
    seconds: float
    fault: Literal["failure", "error", "skipped"] | None
    problems: Sequence[str]


def check_junit(path: Path | None) -> None:
    if path:
        require_replaceable(path, "--junit", lambda content: _SIGNATURE.encode() in content[:300])


def write_junit(path: Path, suites: Mapping[str, Sequence[Tested]]) -> None:
    check_junit(path)
    root = xml.Element("testsuites", _counts([each for suite in suites.values() for each in suite]))
    for name, results in suites.items():
        suite = xml.SubElement(root, "testsuite", _counts(results), name=printable(name))
        suite.set("skipped", str(sum(each.fault == "skipped" for each in results)))
        suite.set("time", f"{sum(each.seconds for each in results):.3f}")
        for each in results:
            names = {"name": printable(each.name), "classname": printable(name)}
            case = xml.SubElement(suite, "testcase", names, time=f"{each.seconds:.3f}")
            if each.fault:
                fault = xml.SubElement(case, each.fault, message=printable(each.problems[0]))
                fault.text = printable("\n".join(each.problems))
    path.parent.mkdir(parents=True, exist_ok=True)
    head = f"<?xml version='1.0' encoding='utf-8'?>\n{_SIGNATURE}\n"
    path.write_text(head + xml.tostring(root, "unicode"), "utf-8", "xmlcharrefreplace")


def _counts(results: Sequence[Tested]) -> dict[str, str]:
    faults = Counter(each.fault for each in results)
    counts = {"tests": len(results), "failures": faults["failure"], "errors": faults["error"]}
    return {name: str(count) for name, count in counts.items()}
