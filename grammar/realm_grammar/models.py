"""Reads a JSON value into a pydantic model, and words what does not fit as diagnostics."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath, Place
from realm_grammar.expressions import lookup
from realm_grammar.foreign_keys import Counterpart, counterpart
from realm_grammar.spelling import nearest, suggest
from realm_grammar.values import Json, JsonObject, compact

Model = TypeVar("Model", bound=BaseModel)

_EXPECTED = {
    "string": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "list": "a list",
    "tuple": "a list",
    "dict": "a map",
    "model": "a map",
}
_SHOWN_CHARACTERS = 40
_MOST_GUESSES = 100


@dataclass(frozen=True)
class Block:
    """How to speak of one kind of map, and how to carry on when it is faulty."""

    noun: str = "The file"
    unknown_key: Code = Code.UNKNOWN_KEY
    other_keys: tuple[str, ...] = ()
    """Keys that the caller handles itself, and that a misspelt key may mean."""
    elsewhere: Mapping[str, str] = field(default_factory=dict)
    """For each key of another level, where it belongs: 'at the top level'."""
    stand_ins: JsonObject = field(default_factory=dict)
    """A value for each required key, used where the key is missing or faulty."""


@dataclass(frozen=True)
class Reading(Generic[Model]):
    model: Model | None
    """Without its faulty keys. None if a required one has no stand-in."""
    diagnostics: tuple[Diagnostic, ...] = ()
    damaged: frozenset[str] = frozenset()
    """Keys whose value is unknown: faulty, missing, or probably misspelt."""


_ANY_BLOCK = Block()


def read_model(
    model_class: type[Model],
    value: Json,
    path: KeyPath = (),
    block: Block = _ANY_BLOCK,
    subject: str = "",
) -> Reading[Model]:
    """Read the value found at `path`. `subject`, such as "Step 'a'", opens each message."""
    try:
        return Reading(model_class.model_validate(value))
    except ValidationError as error:
        errors = error.errors(include_url=False)
    diagnostics = tuple(_Wording(model_class, value, path, block, subject).of(errors))
    if isinstance(value, dict):
        damaged = {str(error["loc"][0]) for error in errors if error["loc"]}
        kept = {key: item for key, item in value.items() if key not in damaged}
        damaged |= {d.did_you_mean for d in diagnostics if d.did_you_mean and d.key in value}
    else:
        kept, damaged = {}, {*_fields(model_class), *block.other_keys}
    try:
        salvaged = model_class.model_validate(block.stand_ins | kept)
    except ValidationError:
        salvaged = None
    return Reading(salvaged, diagnostics, frozenset(damaged))


def describe(value: Json) -> str:
    """A value, as a message names what was found."""
    if value is None:
        return "nothing"
    if isinstance(value, dict | list):
        return "a map" if isinstance(value, dict) else "a list"
    shown = compact(value)
    if len(shown) > _SHOWN_CHARACTERS:
        shown = shown[:_SHOWN_CHARACTERS] + "…"
    if isinstance(value, bool):
        return shown
    return f"the text {shown}" if isinstance(value, str) else f"the number {shown}"


@dataclass(frozen=True)
class _Wording:
    model_class: type[BaseModel]
    value: Json
    path: KeyPath
    block: Block
    subject: str

    def of(self, errors: list[ErrorDetails]) -> Iterator[Diagnostic]:
        by_keys: dict[KeyPath, list[ErrorDetails]] = {}
        for error in errors:
            by_keys.setdefault(self._keys(error), []).append(error)
        unknown = [keys for keys, found in by_keys.items() if found[0]["type"] == "extra_forbidden"]
        guesses = {keys: self._guess(keys) for keys in unknown[:_MOST_GUESSES]}
        misspelt = {(*keys[:-1], guess) for keys, guess in guesses.items()}
        # Where one member of a union fits in part, the other members' complaints are noise.
        outer = {keys[:length] for keys in by_keys for length in range(len(keys))}
        for keys, found in by_keys.items():
            if found[0]["type"] == "extra_forbidden":
                yield self._unknown(keys, guesses.get(keys))
            elif found[0]["type"] == "missing":
                if keys not in misspelt:
                    yield self._missing(keys)
            elif keys not in outer:
                yield self._unfit(keys, found)

    def _keys(self, error: ErrorDetails) -> KeyPath:
        """The error's location, without the labels that pydantic gives to members of a union."""
        keys: list[str | int] = []
        value = self.value
        missing = error["loc"][-1:] if error["type"] == "missing" else ()
        for key in error["loc"][: len(error["loc"]) - len(missing)]:
            in_list = isinstance(value, list) and isinstance(key, int)
            if in_list or (isinstance(value, dict) and key in value):
                keys.append(key)
                value = value[key]
        return (*keys, *missing)

    def _model_at(self, keys: KeyPath) -> type[BaseModel]:
        model = self.model_class
        for key in keys:
            model = next(_models_in(_fields(model).get(str(key))), model)
        return model

    def _known(self, keys: KeyPath) -> list[str]:
        return [*_fields(self._model_at(keys)), *(() if keys else self.block.other_keys)]

    def _home(self, keys: KeyPath) -> str | None:
        """The level where a key that is unknown here belongs."""
        key = str(keys[-1])
        for length in reversed(range(len(keys) - 1)):
            if key in self._known(keys[:length]):
                return f"beside '{_dotted(keys[: length + 1])}'"
        for name, annotation in _fields(self._model_at(keys[:-1])).items():
            if any(key in _fields(model) for model in _models_in(annotation)):
                return f"under '{name}'"
        return self.block.elsewhere.get(key)

    def _counterpart(self, keys: KeyPath) -> Counterpart | None:
        value = lookup(self.value, [str(key) for key in keys])
        return counterpart(self._model_at(keys[:-1]).__name__, str(keys[-1]), value)

    def _may_be_misindented(self, keys: KeyPath) -> bool:
        """A top-level key above `steps` cannot have slipped out of a step."""
        if self.path or len(keys) > 1 or "steps" not in self.value:
            return True
        order = list(self.value)
        is_of_a_step = self._home(keys) == "inside a step"
        return not is_of_a_step or order.index(keys[0]) > order.index("steps")

    def _guess(self, keys: KeyPath) -> str | None:
        if foreign := self._counterpart(keys):
            return foreign.key if foreign.key in self._known(keys[:-1]) else None
        return None if self._home(keys) else nearest(str(keys[-1]), self._known(keys[:-1]))

    def _unknown(self, keys: KeyPath, guess: str | None) -> Diagnostic:
        hint = f"Remove it. The keys here are {', '.join(_fields(self._model_at(keys[:-1])))}."
        if home := self._home(keys):
            hint = f"'{keys[-1]}' belongs {home}: check its indentation."
            if not self._may_be_misindented(keys):
                hint = f"There is no '{keys[-1]}' for a whole workflow: set it in each step."
        foreign = self._counterpart(keys)
        hint = foreign.hint if foreign else suggest(guess, hint)
        code = self.block.unknown_key if len(keys) == 1 else Code.UNKNOWN_KEY
        fault = self._fault(code, keys, f"unknown key '{_dotted(keys)}'", hint)
        return replace(fault, place=Place(self.path + keys, on_key=True), did_you_mean=guess)

    def _missing(self, keys: KeyPath) -> Diagnostic:
        declared = self._model_at(keys[:-1]).model_fields.get(str(keys[-1]))
        hint = f"Add '{keys[-1]}'. {(declared and declared.description) or ''}".rstrip()
        return self._fault(Code.MISSING_KEY, keys, f"missing required key '{_dotted(keys)}'", hint)

    def _unfit(self, keys: KeyPath, errors: list[ErrorDetails]) -> Diagnostic:
        name = f"'{_dotted(keys)}'" if keys else "it" if self.subject else self.block.noun
        found = errors[0]["input"]
        kinds = [_expected_kind(error) for error in errors]
        if all(kinds):
            expected = " or ".join(dict.fromkeys(filter(None, kinds)))
            message = f"{name} must be {expected}, but found {describe(found)}"
            return self._fault(Code.WRONG_TYPE, keys, message, _type_hint(expected, found))
        error = errors[kinds.index(None)]
        rule = _rule(error)
        guess = None
        if error["type"] == "literal_error" and isinstance(found, str):
            guess = nearest(found, rule.split("'")[1::2])
        message = f"{name} {rule}"
        if not isinstance(found, dict | list) and found != "":
            message += f", but found {describe(found)}"
        fault = self._fault(Code.INVALID_VALUE, keys, message, suggest(guess, "Correct the value."))
        return replace(fault, did_you_mean=guess)

    def _fault(self, code: Code, keys: KeyPath, message: str, hint: str) -> Diagnostic:
        message = f"{self.subject}: {message}" if self.subject else message[0].upper() + message[1:]
        key = next((key for key in reversed(keys) if isinstance(key, str)), None)
        return Diagnostic(code, message, hint, place=Place(self.path + keys), key=key)


def _fields(model: type[BaseModel]) -> dict[str, object]:
    return {info.alias or name: info.annotation for name, info in model.model_fields.items()}


def _models_in(annotation: object) -> Iterator[type[BaseModel]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from _models_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation


def _dotted(keys: KeyPath) -> str:
    return "".join(f"[{k}]" if isinstance(k, int) else f".{k}" for k in keys).removeprefix(".")


def _expected_kind(error: ErrorDetails) -> str | None:
    kind, _, fault = error["type"].partition("_")
    return _EXPECTED.get(kind) if fault.endswith(("type", "parsing", "from_float")) else None


def _rule(error: ErrorDetails) -> str:
    context = error.get("ctx", {})
    if context.get("min_length") == 1:
        return "must not be empty"
    if "error" in context:
        return str(context["error"])
    _, should, rule = error["msg"].partition(" should ")
    return f"must {rule}" if should else f"is not valid: {error['msg']}"


def _type_hint(expected: str, found: Json) -> str:
    if expected == "text" and isinstance(found, int | float):
        return "Put it in quotes."
    if expected == "text or true or false" and isinstance(found, list):
        return "Write one condition, joining its parts with 'or' or 'and'."
    if expected == "a list or a map" and isinstance(found, str):
        return "Write each word as an item of a list, as in [git, status]. There is no shell."
    if expected == "a list" and isinstance(found, str):
        return "Put it in square brackets, or on its own line after '- '."
    if expected == "a map":
        return "Write it as 'key: value' lines, with no '- ' before them."
    if isinstance(found, str) and found.replace(".", "", 1).isdigit() and "number" in expected:
        return "Remove the quotes."
    return f"Write {expected} here."
