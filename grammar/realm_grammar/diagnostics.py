"""The one type of every refusal and warning, when compiling and when running."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeAlias

from realm_grammar.values import Json, JsonObject

KeyPath: TypeAlias = tuple[str | int, ...]
Severity: TypeAlias = Literal["error", "warn"]


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of a file. Lines and columns count from 1; the end column is exclusive."""

    line: int
    column: int
    end_line: int
    end_column: int


WHOLE_FILE = Span(1, 1, 1, 1)
"""Where a fault goes that has no place of its own."""


@dataclass(frozen=True, slots=True)
class Place:
    """A spot in a document, named by keys. A front end that has the text turns it into a span."""

    path: KeyPath = ()
    on_key: bool = False
    offsets: tuple[int, int] | None = None
    """A stretch inside the string at `path`."""

    @property
    def pointer(self) -> str:
        return "".join("/" + str(key).replace("~", "~0").replace("/", "~1") for key in self.path)


class RenameKey(NamedTuple):
    place: Place
    name: str


class RemoveKey(NamedTuple):
    place: Place


class SetValue(NamedTuple):
    """Gives a key this value. The key is added if it is absent, and so are the maps around it."""

    place: Place
    value: Json


class AddItem(NamedTuple):
    """Appends to a list, which is added if it is absent."""

    place: Place
    value: Json


class ReplaceText(NamedTuple):
    """Replaces the stretch of a text that the place's `offsets` mark."""

    place: Place
    text: str


Change: TypeAlias = RenameKey | RemoveKey | SetValue | AddItem | ReplaceText


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """What is wrong (`message`), where, and the way out (`hint`)."""

    code: str
    message: str
    hint: str = ""
    severity: Severity = "error"
    place: Place | None = None
    span: Span | None = None
    step: str | None = None
    key: str | None = None
    did_you_mean: str | None = None
    details: Mapping[str, Json] = field(default_factory=dict, hash=False)
    file: str | None = None
    """Where `span` is, if not in the workflow file that was compiled."""
    fix: tuple[Change, ...] = field(default=(), compare=False)
    """The changes that an editor offers, to be made together."""

    def fixed_by(self, *changes: Change) -> "Diagnostic":
        """Attach a fix. Give one only if it cannot change what the author meant."""
        return replace(self, fix=changes)

    def to_json(self) -> JsonObject:
        fields: JsonObject = {
            "code": str(self.code),
            "severity": self.severity,
            "message": self.message,
            "hint": self.hint or None,
            "step": self.step,
            "key": self.key,
            "did_you_mean": self.did_you_mean,
            "file": self.file,
            "details": dict(self.details) or None,
        }
        if self.place:
            fields |= {"scope": "step" if self.step else "workflow", "pointer": self.place.pointer}
        if self.span:
            fields |= {name: getattr(self.span, name) for name in Span.__slots__}
        return {name: value for name, value in fields.items() if value is not None}

    @classmethod
    def from_json(cls, fields: Mapping[str, Json]) -> "Diagnostic":
        """Read back a diagnostic of a run, which has no place in a file."""
        kept = ("code", "message", "hint", "severity", "step", "key", "did_you_mean", "details")
        return cls(**{name: fields[name] for name in kept if name in fields})


class RealmError(Exception):
    """Realm refused, or could not do, what was asked. `diagnostics` says why."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    @property
    def diagnostic(self) -> Diagnostic:
        """The first error."""
        return next((d for d in self.diagnostics if d.severity == "error"), self.diagnostics[0])

    @property
    def code(self) -> str:
        return self.diagnostic.code

    def __str__(self) -> str:
        return "\n".join(f"{d.message} {d.hint}".rstrip() for d in self.diagnostics)
