"""The flags that choose and limit a model, for every command that drives agent steps."""

import functools
import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from realm import AgentOptions, ModelChoice
from realm.cli.options import Misuse
from realm_runtime.models import PROVIDER_NAMES
from realm_runtime.models.services import SERVICES
from realm_runtime.projects import Project
from realm_runtime.projects.aliases import as_map, is_plain_address
from realm_runtime.views import RunView

_NAMES = {"anthropic": "claude-", "openai": "(chat)?gpt-|o[0-9]|codex-|ft:", "gemini": "gemini-"}


@dataclass(frozen=True)
class ModelFlags:
    provider: Annotated[
        str | None,
        typer.Option(
            help="anthropic, openai, gemini, bedrock, vertex, foundry or script. "
            "Default: by the key that is set, or the model."
        ),
    ] = None
    model: Annotated[
        str | None,
        typer.Option(
            help="An alias, provider:NAME or a name. Default: REALM_MODEL, or the alias 'default'."
        ),
    ] = None
    model_alias: Annotated[
        list[str] | None,
        typer.Option(metavar="<alias=provider:name>", help="Bind a step's `model`. Repeatable."),
    ] = None
    base_url: Annotated[
        str | None, typer.Option(help="A Chat Completions server, such as Ollama or vLLM.")
    ] = None
    key_variable: Annotated[
        str | None,
        typer.Option(metavar="<name>", help="The variable that holds the key, as for --base-url."),
    ] = None
    strict_base_url: Annotated[
        bool, typer.Option("--strict-base-url", help="That server enforces strict output.")
    ] = False
    provider_module: Annotated[Path | None, typer.Option(help="A provider in a Python file.")] = (
        None
    )
    script: Annotated[Path | None, typer.Option(help="A file of scripted model turns.")] = None
    prompt_cache: Annotated[
        Literal["auto", "short", "long", "off"] | None,
        typer.Option(help="What the provider caches, and how long. Default: auto."),
    ] = None
    batch: Annotated[
        bool | None,
        typer.Option(
            "--batch/--no-batch",
            help="Send requests as a batch: half the price, and up to a day. The run keeps it.",
            show_default=False,
        ),
    ] = None
    schema_retries: Annotated[
        int, typer.Option(min=0, help="How often to ask again for a refused answer.")
    ] = 2
    llm_timeout: Annotated[
        float | None,
        typer.Option(min=0.001, help="Seconds that one request may take. Default: by its cap."),
    ] = None
    stall_timeout: Annotated[
        float, typer.Option(min=0.001, help="Seconds that a reply may pause once it has begun.")
    ] = 300
    max_output_tokens: Annotated[
        int | None,
        typer.Option(min=1, help="The cap on a reply, for steps that have none or a lower one."),
    ] = None
    max_cost: Annotated[
        float | None,
        typer.Option(min=0, metavar="<usd>", help="The most that a run may cost. Default: 10."),
    ] = None
    max_tokens: Annotated[
        int | None, typer.Option(min=0, help="The most tokens that a run may use.")
    ] = None
    no_limits: Annotated[
        bool,
        typer.Option("--no-limits", help="Lift the run's limits on spending, all but new ones."),
    ] = False
    no_record_model_text: Annotated[
        bool,
        typer.Option("--no-record-model-text", help="Keep prompts and replies off the record."),
    ] = False

    def __post_init__(self) -> None:
        named = {self.provider, self.script and "script", self.base_url and "openai"}
        if len((named | {self.provider_module and "module"}) - {None}) > 1:
            raise Misuse(
                "These flags choose different providers. --script goes with --provider script, "
                "--base-url with --provider openai, and --provider-module alone."
            )
        if self.base_url and not is_plain_address(self.base_url):
            raise Misuse(
                "--base-url is recorded, so it may hold no credential. Use --key-variable."
            )
        if self.key_variable is not None and not re.fullmatch(
            r"[A-Z_][A-Z0-9_]*", self.key_variable
        ):
            raise Misuse(
                "--key-variable takes a variable's name in capitals, and not the key itself."
            )
        if not all(re.fullmatch(r"[^=]+=\w+:.+", binding) for binding in self.model_alias or ()):
            raise Misuse("Write --model-alias as in cheap=anthropic:claude-haiku-5-5.")
        if any(
            number != number for number in (self.max_cost, self.llm_timeout, self.stall_timeout)
        ):
            raise Misuse("--max-cost, --llm-timeout and --stall-timeout must be numbers.")

    def agent_options(self, project: Project, run: RunView | None = None) -> AgentOptions:
        """The models of the run's last drive fill in what is not given."""
        last = run and run.last_drive
        earlier, aliases = (last.model, last.aliases) if last else (None, None)
        aliases = (aliases or {}) | dict(
            binding.split("=", 1) for binding in self.model_alias or ()
        )
        return AgentOptions(
            self._choice(project, ModelChoice(**earlier) if earlier else None, aliases),
            self.schema_retries,
            self.llm_timeout,
            self.max_cost,
            self.max_tokens,
            not self.no_record_model_text,
            aliases,
            keep_limits=not self.no_limits,
            max_output_tokens=self.max_output_tokens,
            stall_timeout=self.stall_timeout,
        )

    def _choice(
        self, project: Project, earlier: ModelChoice | None, aliases: Mapping[str, str]
    ) -> ModelChoice:
        implied = {"script": self.script, "openai": self.base_url, "module": self.provider_module}
        provider = self.provider or next((name for name, flag in implied.items() if flag), None)
        named = self._named(project, aliases, provider, has_earlier=bool(earlier))
        provider = provider or named.provider or (earlier.provider if earlier else None)
        provider = provider or self._usual_provider(project, named.model)
        given: dict[str, Any] = {
            "model": named.model,
            "script": self.script and str(self.script.absolute()),
            "base_url": self.base_url,
            "key_variable": self.key_variable,
            "strict_base_url": self.strict_base_url,
            "module": self.provider_module and str(self.provider_module.absolute()),
            "prompt_cache": self.prompt_cache,
        }
        base = earlier if earlier and earlier.provider == provider else ModelChoice(provider)
        if self.base_url and self.base_url != base.base_url:  # A key was named for one address.
            base = replace(base, key_variable=None)
        base = replace(base, alias=named.alias) if named.model else base
        base = replace(base, batch=earlier.batch if earlier and self.batch is None else self.batch)
        return replace(base, **{name: value for name, value in given.items() if value})

    def _named(
        self,
        project: Project,
        aliases: Mapping[str, str],
        provider: str | None,
        *,
        has_earlier: bool,
    ) -> ModelChoice:
        """What --model says, or what stands in for it. What it does not say is empty."""
        stated = project.manifest.get("models", dict)
        usual = project.variables.trusted.get("REALM_MODEL", "").strip()
        usual = usual or ("default" if "default" in {**stated, **aliases} else "")
        is_own = provider in ("script", "module")
        name = self.model or ("" if has_earlier or is_own else usual)
        alias = name if name in {**stated, **aliases} and not is_own else None
        if alias:
            name = aliases.get(alias) or str(project.filled(as_map(stated[alias]).get("model")))
        prefix, colon, rest = name.partition(":")
        if not (colon and prefix in PROVIDER_NAMES):
            return ModelChoice("", name, alias=alias)
        if provider not in (None, prefix):
            if self.model:
                raise Misuse(
                    f"--model {self.model} is of {prefix}, and other flags choose {provider}."
                )
            return ModelChoice("")
        return ModelChoice(prefix, rest, alias=alias)

    def _usual_provider(self, project: Project, model: str) -> str:
        """With two keys, a guess could send the prompt to the wrong company."""
        values = project.variables.values
        # A key for Gemini is often there for other programs, so it counts only when it is alone.
        has_key = [name for name in _NAMES if values.get(SERVICES[name].keys[0], "").strip()]
        keyed = [name for name in has_key if name != "gemini"] or has_key
        only = keyed[0] if len(keyed) == 1 and not self.key_variable else None
        if only and values.get(SERVICES[only].addresses[0], "").strip():
            return only  # A gateway may serve any company's models.
        known = next((name for name, its in _NAMES.items() if re.match(its, model)), only)
        if not known and keyed and model:
            raise Misuse(f"It is not clear whose model '{model}' is. Add --provider.")
        return known or "anthropic"

    def as_words(self) -> list[list[str]]:
        """Each flag that was given with its value, to repeat in a command that is printed."""
        words = []
        for field in fields(self):
            if (given := getattr(self, field.name)) != field.default:
                for value in given if isinstance(given, list) else [given]:
                    shown = str(value.absolute() if isinstance(value, Path) else value)
                    flag = "--" + field.name.replace("_", "-")
                    flag = flag.replace("--", "--no-") if value is False else flag
                    words.append([flag] if isinstance(value, bool) else [flag, shown])
        return words


def with_model_flags(command: Callable[..., int]) -> Callable[..., int]:
    """Shows typer each field of ModelFlags in place of the command's `flags` parameter."""
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "flags"]
    taken = {parameter.name for parameter in own}
    shared = [p for p in inspect.signature(ModelFlags).parameters.values() if p.name not in taken]

    @functools.wraps(command)
    def gathered(**given: Any) -> int:
        return command(ModelFlags(**{p.name: given.pop(p.name) for p in shared}), **given)

    gathered.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    gathered.__annotations__ = {p.name: p.annotation for p in (*own, *shared)}
    return gathered
