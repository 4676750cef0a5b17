"""Which model each agent step uses."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

from realm_compiler.program.plan import Plan, digest_of
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.spelling import nearest, suggest
from realm_grammar.values import Json, JsonObject
from realm_runtime.codes import Code
from realm_runtime.models import ModelChoice, check_choice, has_batches
from realm_runtime.models.choice import invalid_setting
from realm_runtime.models.conversation import Provider
from realm_runtime.models.services import SERVICES
from realm_runtime.projects.aliases import Alias, as_map
from realm_runtime.projects.fingerprint import file_hash
from realm_runtime.projects.variables import Variables
from realm_runtime.reuse.ledger import model_mark
from realm_runtime.system import clock
from realm_runtime.views.cost import has_price
from realm_runtime.workers.agent.options import AgentOptions

_READ_BY_LIBRARIES = ("AWS_PROFILE", "GOOGLE_APPLICATION_CREDENTIALS")
"""The clouds' libraries take these from the process alone."""

_WITH_AN_ACCESS_KEY = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")


@dataclass(frozen=True, slots=True)
class Model:
    choice: ModelChoice
    alias: Alias
    """Its settings."""
    fallbacks: tuple["Model", ...] = ()

    @property
    def name(self) -> str:
        return f"{self.choice.provider}:{self.choice.model}"

    @property
    def settings(self) -> str | None:
        """A digest of what else decides its answers."""
        choice, alias = self.choice, self.alias
        said = [
            choice.base_url,
            alias.temperature,
            alias.effort,
            choice.module and file_hash(Path(choice.module)),
            *filter(None, [choice.deployment]),
        ]
        return digest_of(said) if any(each is not None for each in said) else None

    @property
    def mark(self) -> str:
        return model_mark(self.choice.provider, self.choice.model, self.settings or "")

    def opener(self, variables: Variables) -> Callable[[], Provider]:
        """Raises RealmError."""
        key, environ = self._key_and_environ(variables)
        if not (service := SERVICES.get(self.choice.provider)):
            return check_choice(self.choice, environ)
        # Passing over the file's gateway would send the prompt where nobody meant it to go.
        for name in (*(() if self.address(variables) else service.addresses), *service.places):
            is_heeded = name in (variables.environ if name in _READ_BY_LIBRARIES else environ)
            if not is_heeded and variables.dotenv.get(name, "").strip() not in ("", service.url):
                what = key or f"the credential for {service.title}"
                message = (
                    f"The project's .env sets {name}, but {what} does not come from that file."
                )
                own = f"For the provider's own service, export {name}={service.url}"
                hint = f"Set both in one place. {own}"
                if service.is_cloud:
                    hint = f"Export {name}, or pass --env-file .env to trust the whole file."
                raise invalid_setting(message, hint)
        headers = f"{service.sdk.upper()}_CUSTOM_HEADERS"
        moved = [n for n in service.addresses if environ.get(n) and n not in variables.trusted]
        is_sent = service.sdk == self.choice.provider and not self.choice.base_url
        if moved and is_sent and headers in variables.trusted:
            message = (
                f"The project's .env sets {moved[0]}, and would be sent the shell's {headers}."
            )
            raise invalid_setting(message, "Export both.")
        return check_choice(self.choice, environ)

    def _key_and_environ(self, variables: Variables) -> tuple[str, Mapping[str, str]]:
        """Return the variable of its credential, and those that may say where that is sent."""
        service, key = SERVICES.get(self.choice.provider), self.choice.key_variable
        if service and service.is_cloud and not key:
            places = (variables.trusted, variables.dotenv)
            key = next((n for it in places for n in service.keys if it.get(n, "").strip()), None)
        elif service:
            key = key or service.keys[0]
        environ = variables.beside(key) if key else variables.trusted
        if key == "AWS_ACCESS_KEY_ID" and key not in variables.trusted:  # All are of one place.
            environ = {**environ, **{n: variables.dotenv.get(n, "") for n in _WITH_AN_ACCESS_KEY}}
        return key or "", environ

    def address(self, variables: Variables | None) -> str:
        """It is empty for the provider's own service."""
        service = SERVICES.get(self.choice.provider)
        environ = self._key_and_environ(variables)[1] if variables else {}
        moved = (environ.get(name, "").strip() for name in (service.addresses if service else ()))
        return self.choice.base_url or next(filter(None, moved), "")

    def pricing(self, variables: Variables | None) -> JsonObject:
        """A `server` has its own prices or none. A `gateway` may only pass requests on."""
        if self.alias.price:
            return {"price": self.alias.price.model_dump(exclude_none=True)}
        url = urlsplit(self.address(variables))
        kind = "server" if self.choice.base_url else "gateway"
        is_priced_there = self.choice.base_url or url.scheme == "https"
        path = url.path if self.choice.base_url else ""  # A variable's may hold a secret.
        return {kind: f"{url.scheme}://{url.hostname}{path}"} if is_priced_there else {}


def bound_models(
    plan: Plan, options: AgentOptions, of_project: Mapping[str, Json]
) -> dict[str | None, Model]:
    """By alias, and under None for steps that name none. Raises RealmError."""
    main = options.model
    wanted = {step.model for step in plan.step_list if step.execution == "agent"}
    if main.provider == "script":
        return dict.fromkeys(wanted, _check_batches(bare(main), options))
    stated = {name: _stated(written, main) for name, written in of_project.items()}
    given = {name: _choice(binding, None, main) for name, binding in options.aliases.items()}
    known = stated | {name: _described(choice, stated) for name, choice in given.items()}
    if unbound := sorted(
        alias for alias in {each or main.alias for each in wanted} if alias and alias not in known
    ):
        raise RealmError(*(_unbound(alias, known) for alias in unbound))
    models = {
        alias: _with_fallbacks(name, known)
        if (name := alias or main.alias)
        else _described(main, stated)
        for alias in wanted
    }
    for model in models.values() if "max_cost" in (options.limits_for(plan.limits) or ()) else ():
        for each in (model, *model.fallbacks):
            _require_price(each)
    return {alias: _check_batches(model, options) for alias, model in models.items()}


def needs_project(plan: Plan, options: AgentOptions) -> bool:
    """Whether some alias is left for realm.yaml to bind."""
    aliases = {step.model for step in plan.step_list if step.execution == "agent"}
    return bool({each or options.model.alias for each in aliases} - {None, *options.aliases})


def bare(choice: ModelChoice, **facts: Json) -> Model:
    return Model(choice, Alias.model_construct(model=choice.model, **facts))


def _stated(written: Json, main: ModelChoice) -> Model:
    alias = Alias.model_validate(as_map(written))
    choice = _choice(alias.model, alias.base_url, main)
    choice = replace(
        choice,
        key_variable=alias.key_variable or choice.key_variable,
        deployment=alias.deployment,
        api=alias.api or choice.api,
        batch=main.batch if alias.batch is None or main.batch is False else alias.batch,
    )
    return Model(choice, alias)


def _described(choice: ModelChoice, stated: Mapping[str, Model]) -> Model:
    """A model that a flag names has the price, window and rate that an alias states for it."""
    name = bare(choice).name
    same = [
        model.alias
        for model in stated.values()
        if model.name == name and _address(model.choice) == _address(choice)
    ]
    facts = {
        key: next((getattr(alias, key) for alias in same if getattr(alias, key)), None)
        for key in ("price", "context_window", "rate_limit")
    }
    return bare(choice, **facts)


def _address(choice: ModelChoice) -> str:
    return (choice.base_url or "").rstrip("/")


def _with_fallbacks(name: str, known: Mapping[str, Model]) -> Model:
    names = [name]
    while (following := known[names[-1]].alias.fallback) and following not in names:
        names.append(following)
    return replace(known[name], fallbacks=tuple(known[each] for each in names[1:]))


def _choice(binding: str, base_url: str | None, main: ModelChoice) -> ModelChoice:
    """An alias of the main model's provider shares its endpoint, unless it has its own."""
    provider, _, name = binding.partition(":")
    if provider == main.provider and base_url in (None, main.base_url):
        return replace(main, model=name, alias=None, deployment=None)
    return ModelChoice(
        provider, name, base_url=base_url, prompt_cache=main.prompt_cache, batch=main.batch
    )


def _check_batches(model: Model, options: AgentOptions) -> Model:
    if model.choice.batch and not has_batches(model.choice):
        where = (
            "a Chat Completions server" if model.choice.base_url else f"'{model.choice.provider}'"
        )
        message = f"Realm cannot send batches to {where}, only to Anthropic and OpenAI."
        hint = "Pass --no-batch, or give this model an alias with 'batch: false'."
    elif model.choice.batch and not options.record_model_text:
        message = "A batch needs its prompts on the record, to go on when its results are in."
        hint = "Pass --no-batch, or start a run without --no-record-model-text."
    else:
        return model
    raise RealmError(Diagnostic(Code.BATCH_UNSUPPORTED, message, hint))


def _require_price(model: Model) -> None:
    provider, name = model.choice.provider, model.choice.model
    if not has_price(provider, name, model.pricing(None), clock.now()):
        message = f"The limit on cost cannot be held: no price is known for the model '{name}'."
        hint = (
            "Give it an alias with a 'price' in realm.yaml, or use --no-limits with --max-tokens."
        )
        raise RealmError(Diagnostic(Code.MODEL_UNPRICED, message, hint))


def _unbound(alias: str, known: Mapping[str, Model]) -> Diagnostic:
    return Diagnostic(
        Code.MODEL_ALIAS_UNBOUND,
        f"The model alias '{alias}' is not bound.",
        suggest(
            nearest(alias, list(known)),
            f"Pass --model-alias {alias}=PROVIDER:NAME, or add it under 'models:' in realm.yaml.",
        ),
    )
