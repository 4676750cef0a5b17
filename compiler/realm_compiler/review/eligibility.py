"""Which providers can hold each agent step's answer to its schema."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from realm_compiler.program.plan import Plan
from realm_compiler.schemas.strict import StrictFinding, StrictProvider, strict_findings
from realm_grammar.diagnostics import Place
from realm_grammar.values import JsonObject

_WITH_TOOLS = StrictFinding(
    "tools_runtime_assessed",
    (),
    "with tools, strict output covers their arguments and not the answer",
)


@dataclass(frozen=True, slots=True)
class Eligibility:
    step: str
    requested: bool
    """Whether the step has `structured_output: strict`."""
    provider: StrictProvider
    findings: list[StrictFinding]

    @property
    def eligible(self) -> bool:
        return not any(finding.blocks for finding in self.findings)

    def to_json(self) -> JsonObject:
        findings = [
            {
                "code": f.code,
                "message": f.text,
                "pointer": Place(f.path).pointer,
                "blocks": f.blocks,
            }
            for f in self.findings
        ]
        return {
            "step": self.step,
            "requested": self.requested,
            "provider": self.provider,
            "eligible": self.eligible,
            "findings": findings,
        }


def strict_eligibility(plan: Plan) -> Iterator[Eligibility]:
    for step in plan.step_list:
        if step.execution != "agent":
            continue
        for provider in get_args(StrictProvider):
            found = [_WITH_TOOLS] if step.tools else strict_findings(step.answer_schema, provider)
            yield Eligibility(step.name, step.structured_output is not None, provider, found)
