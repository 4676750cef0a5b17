"""A provider that the user writes, in one Python file.

The file defines `complete(prompt, schema, profile) -> dict`, or, to use tools, a `provider` whose
`complete(request)` returns a ModelTurn. Either may be async.
"""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from realm_compiler.files.project import Folders, real_path
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import compact, thaw, why_unstorable
from realm_runtime.codes import Code
from realm_runtime.models.choice import ModelChoice
from realm_runtime.models.conversation import (
    Carrier,
    Media,
    ModelRequest,
    ModelTurn,
    Provider,
    ProviderError,
    ToolTurn,
    UserTurn,
)
from realm_runtime.projects.calling import call
from realm_runtime.projects.code_files import CodeFile
from realm_runtime.projects.failures import project_code
from realm_runtime.projects.importing import import_file

_FULL_FORM = "a module-level 'provider' whose complete(request) returns a ModelTurn"


def prepare(choice: ModelChoice, environ: Mapping[str, str]) -> Callable[[], Provider]:
    if not choice.module:
        message, hint = "The provider 'module' needs a Python file.", "Pass --provider-module FILE."
        raise RealmError(Diagnostic(Code.PROVIDER_MODULE_INVALID, message, hint))
    root = Path() if "\0" in choice.module else real_path(Path(choice.module)).parent
    path = CodeFile(choice.module, Path(), Folders((root,))).resolve()
    with project_code(f"Importing '{choice.module}'", root):
        module = import_file(path, root)
        provider = getattr(module, "provider", None)
        has_provider = callable(getattr(provider, "complete", None))
    if has_provider:
        return partial(FullProvider, choice.module, root, provider)
    if callable(getattr(module, "complete", None)):
        return partial(SimpleProvider, choice.module, root, module)
    message = f"The provider module '{choice.module}' has nothing to call."
    hint = f"Define complete(prompt, schema, profile), or {_FULL_FORM}."
    raise RealmError(Diagnostic(Code.PROVIDER_MODULE_INVALID, message, hint))


class _UserProvider:
    def __init__(self, written: str, root: Path, code: Any) -> None:
        self._who = f"The provider module '{written}'"
        self._root = root
        self._code = code

    def media_obstacle(self, media: Media) -> str | None:
        is_taken = media.media_type in getattr(self._code, "media_types", ())
        return (
            None if is_taken else f"the provider's 'media_types' does not list {media.media_type}"
        )

    def can_decline(self, request: ModelRequest) -> bool:
        return getattr(self._code, "can_decline", False) is True

    def carrier(self, request: ModelRequest) -> Carrier:
        return "prompt"

    def strict_obstacle(self, request: ModelRequest) -> str | None:
        return "provider_unsupported"

    async def aclose(self) -> None:
        """The module outlives the drive, and so does whatever it holds."""

    async def _complete(self, *arguments: object) -> Any:
        try:
            return await call(self._code.complete, *arguments)
        except ProviderError:
            raise
        except Exception as error:
            raise self._raised(error) from None

    def _raised(self, error: Exception) -> ProviderError:
        try:
            with project_code(self._who, self._root):
                raise error
        except RealmError as described:
            return _failed(described.diagnostic.message, described.diagnostic.hint)


class SimpleProvider(_UserProvider):
    def media_obstacle(self, media: Media) -> str | None:
        return "complete(prompt, schema, profile) is given only text"

    async def complete(self, request: ModelRequest) -> ModelTurn:
        if request.tools:
            message = f"{self._who} cannot use tools, and step '{request.step}' has some."
            raise _failed(message, f"Define {_FULL_FORM}.")
        for setting in ("temperature", "effort", "max_output_tokens"):
            if getattr(request, setting) is not None:
                message = f"{self._who} cannot be given the '{setting}' of step '{request.step}'."
                raise _failed(message, f"Remove it, or define {_FULL_FORM}.")
        answer = await self._complete(_prompt(request), thaw(request.answer_schema), request.system)
        if isinstance(answer, str) and request.wants_text:
            return ModelTurn(answer)
        is_dict = isinstance(answer, dict)
        if fault := why_unstorable(answer) if is_dict else f"it is a {type(answer).__name__}":
            message = f"{self._who} returned no JSON object: {fault}."
            raise _failed(message, "Return a dict of JSON values from complete().")
        return ModelTurn(compact(answer))


class FullProvider(_UserProvider):
    async def complete(self, request: ModelRequest) -> ModelTurn:
        returned = await self._complete(request)
        try:
            return _checked(returned)
        except (ValueError, TypeError) as fault:
            message = f"{self._who} returned no usable turn: {fault}."
            raise _failed(message, "Return a ModelTurn from provider.complete().") from None


def _checked(returned: object) -> ModelTurn:
    if not isinstance(returned, ModelTurn):
        raise TypeError(f"it is a {type(returned).__name__}")
    if fault := why_unstorable(returned.native):
        raise ValueError(f"native: {fault}")
    try:
        turn = TypeAdapter(ModelTurn).validate_python(asdict(returned))
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    if len({asked.id for asked in turn.tool_calls}) < len(turn.tool_calls):
        raise ValueError("two of its calls have the same id")
    return turn


def _prompt(request: ModelRequest) -> str:
    """The step's prompt, followed by each earlier answer and what was wrong with it."""
    pieces: list[str] = []
    for turn in request.turns:
        if isinstance(turn, UserTurn):
            pieces.append(turn.text)
        elif isinstance(turn, ToolTurn):
            pieces += (result.text for result in turn.results)
        elif turn.text:
            pieces.append(f"You answered:\n{turn.text}")
    return "\n\n".join(pieces)


def _failed(message: str, hint: str) -> ProviderError:
    details = {"kind": "provider_module"}
    return ProviderError(Diagnostic(Code.MODEL_REQUEST_FAILED, message, hint, details=details))
