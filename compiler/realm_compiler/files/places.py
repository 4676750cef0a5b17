"""The way back from a step of a plan to the line at which it was written."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from realm_compiler.files.project import real_path
from realm_compiler.files.suppression import is_silenced
from realm_compiler.program.names import UNDO, parse, unnumbered
from realm_compiler.program.plan import Plan, Step
from realm_grammar.diagnostics import Diagnostic, Place
from realm_grammar.source import Source
from realm_grammar.values import Json
from realm_grammar.yaml_syntax import Document, parse_yaml


class Places:
    def __init__(self, plan: Plan, source: Source, other_sources: Mapping[str, Source]) -> None:
        self._plan, self._source, self._other_sources = plan, source, other_sources
        self._documents: dict[str, Document] = {}

    def written_name(self, step: Step) -> str:
        """As its own file has it, with no round."""
        scopes = self._plan.scopes(step.name)
        _, used = self._plan.seen_from(step.name, scopes)
        name = step.name.removeprefix(f"{used}.") if used else step.name
        return unnumbered(name) if scopes else name

    def placed(self, found: Diagnostic, step: Step, keys: Sequence[str]) -> Diagnostic | None:
        """None if a comment silences it: at its own line, or at a `uses` that leads there."""
        path = self._plan.path_of(step.name)
        document, own = self._document(path), ("steps", self.written_name(step))
        place = as_written(keys if keys[0] == "mcp_servers" else (*own, *keys), document.value)
        file = str(document.source.path) if path and document.root else None
        located = replace(document.locate(replace(found, place=place)), file=file)
        _, used = self._plan.seen_from(step.name, self._plan.scopes(step.name))
        if is_silenced(located, document) or (
            used and not self.placed(found, self._plan.steps[used.group], ["uses"])
        ):
            return None
        return located

    def _document(self, path: str) -> Document:
        if path not in self._documents:
            file = real_path(real_path(self._source.path.parent) / path)
            others = (s for s in self._other_sources.values() if real_path(s.path) == file)
            source = next(others, Source(file, "")) if path else self._source
            self._documents[path] = parse_yaml(source)
        return self._documents[path]


def as_written(names: Sequence[str | int], value: Json) -> Place:
    """From names in the plan to keys in the file, where lists are searched by an item's name."""
    path, keys = list(names), list[str | int]()
    if path[:1] == ["steps"] and isinstance(value, dict) and isinstance(value.get("steps"), dict):
        step, undo = str(path[1]).removesuffix(UNDO), ["undo"] * str(path[1]).endswith(UNDO)
        path[:2] = [*(key for level in parse(step) for key in ("steps", level.name)), *undo]
    for name in path:
        if (key := _key_of(str(name), value)) is None:
            break
        keys.append(key)
        value = value[key]
    return Place(tuple(keys))


def _key_of(name: str, value: Json) -> str | int | None:
    if isinstance(value, list):
        ids = [
            item.get("id", item.get("tool")) if isinstance(item, dict) else item for item in value
        ]
        return ids.index(name) if name in ids else None
    if not isinstance(value, dict):
        return None
    if name in value:
        return name
    uses = ((k, v) for k, v in value.items() if isinstance(v, dict) and "use_template" in v)
    return next((key for key, use in uses if name.startswith(f"{use.get('prefix')}_")), None)
