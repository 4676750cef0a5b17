"""Which model each agent step uses."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from realm_compiler.plan import Plan
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.models import ModelChoice
from realm_runtime.workers.agent.budget import require_price
from realm_runtime.workers.agent.options import AgentOptions


def bound_models(
    plan: Plan, options: AgentOptions, of_project: Callable[[], Mapping[str, str]]
) -> dict[str | None, ModelChoice]:
    """By alias, and under None for steps that name none. Raises RealmError."""
    main = options.model
    aliases = {step.model for step in plan.step_list if step.execution == "agent"}
    bindings = dict(options.aliases)
    if main.provider == "script":
        return dict.fromkeys(aliases, main)
    if needs_project(plan, options):
        bindings = {**of_project(), **bindings}
    if unbound := sorted(alias for alias in aliases if alias and alias not in bindings):
        raise RealmError(*map(_unbound, unbound))
    models = {alias: _choice(bindings[alias], main) if alias else main for alias in aliases}
    for model in models.values():
        require_price(options, model)
    return models


def needs_project(plan: Plan, options: AgentOptions) -> bool:
    """Whether some alias is left for realm.yaml to bind."""
    aliases = {step.model for step in plan.step_list if step.execution == "agent"}
    return options.model.provider != "script" and bool(aliases - {None, *options.aliases})


def _choice(binding: str, main: ModelChoice) -> ModelChoice:
    """An alias of the main model's provider shares its endpoint."""
    provider, _, name = binding.partition(":")
    if provider == main.provider:
        return replace(main, model=name)
    return ModelChoice(provider, name, prompt_cache=main.prompt_cache)


def _unbound(alias: str) -> Diagnostic:
    return Diagnostic(
        Code.MODEL_ALIAS_UNBOUND,
        f"The model alias '{alias}' is not bound.",
        f"Pass --model-alias {alias}=PROVIDER:NAME, or add it under 'models:' in realm.yaml.",
    )
