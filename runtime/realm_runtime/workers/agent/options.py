"""How agent steps are driven."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from realm_runtime.models import ModelChoice


@dataclass(frozen=True, slots=True)
class AgentOptions:
    model: ModelChoice
    schema_retries: int = 2
    """How often a step without tools is asked again after its answer is refused."""
    llm_timeout: float | None = None
    """By default it grows with the cap on a reply."""
    max_cost: float | None = None
    """In US dollars, for the whole run."""
    max_tokens: int | None = None
    record_model_text: bool = True
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Each as `provider:NAME`. They win over those of realm.yaml."""
    keep_limits: bool = True
    """Where `max_cost` or `max_tokens` is not given, the run's or the workflow's holds."""
    max_output_tokens: int | None = None
    """The cap on a reply, for steps that have none or a lower one. The run keeps it."""
    stall_timeout: float = 300
    """The longest pause in a reply that has begun."""

    @property
    def limits(self) -> dict[str, Any]:
        given = {"max_cost": self.max_cost, "max_tokens": self.max_tokens}
        return {name: most for name, most in given.items() if most is not None and most < math.inf}

    def limits_for(self, of_workflow: Mapping[str, Any]) -> dict[str, float] | None:
        """None where the usual ones hold."""
        given = {"max_cost": self.max_cost, "max_tokens": self.max_tokens}
        stated = {name: of_workflow.get(name) if self.keep_limits else None for name in given}
        stated |= {name: most for name, most in given.items() if most is not None}
        if self.keep_limits and all(most is None for most in stated.values()):
            return None
        return {name: most for name, most in stated.items() if most is not None and most < math.inf}

    def following(self, limits: Mapping[str, Any], withholds_text: bool) -> "AgentOptions":
        """With an earlier drive's limits where it has none, and as quiet about the model's text."""
        kept = {name: most for name, most in limits.items() if getattr(self, name) is None}
        records = self.record_model_text and not withholds_text
        return replace(self, record_model_text=records, **kept if self.keep_limits else {})
