"""From a name to what it means: its type, where it is defined, and where else it stands."""

from pathlib import Path

from realm.lsp.half_typed import readable
from realm.lsp.keys import meaning_of
from realm.lsp.offers import described
from realm.lsp.workspace import Spot, Workspace, locate, spot_of
from realm_compiler.editing.mentions import Mention, mentions
from realm_compiler.files.project import real_path
from realm_compiler.pipeline import Checked, workflow_file
from realm_grammar.diagnostics import WHOLE_FILE, Diagnostic, KeyPath, Place
from realm_grammar.expressions import MISSING, lookup
from realm_grammar.source import Site, Source
from realm_grammar.values import Json
from realm_grammar.yaml_syntax import Document, parse_yaml

_HOLDING_FIELDS = (
    "returns",
    "columns",
    "let",
    "output_schema",
    "input_schema",
    "output_map",
    "outputs",
)
_FILE_KEYS = ("uses", "prompt_file", "$ref", "extensions", "path")


def mention_at(workspace: Workspace, source: Source, offset: int) -> tuple[Mention, Spot] | None:
    cursor = source.position(offset)
    is_workflow = workspace.is_workflow(source.path)
    for reader in [source.path] if is_workflow else workspace.readers_of(source.path):
        checked = _as_far_as_readable(workspace, reader)
        if not (workflow := checked.workflow):
            continue
        steps = list(workflow.steps.values())
        if is_workflow:
            keys, _ = checked.document.keys_at(offset)
            steps = [step for step in steps if keys[: len(step.path)] == step.path]
        for mention in mentions(workflow, steps):
            file, span = spot = locate(checked, mention.place)
            is_here = (span.line, span.column) <= cursor <= (span.end_line, span.end_column)
            if is_here and file == source.path:
                return mention, spot
    return None


def _as_far_as_readable(workspace: Workspace, file: Path) -> Checked:
    checked = workspace.checked(file)
    if not checked.workflow and (mended := readable(checked.document.source)):
        return workspace.trying(file, {file: mended.source.text})
    return checked


def explanation(workspace: Workspace, source: Source, offset: int) -> tuple[str, Spot] | None:
    """A path's type, a step's purpose, or a key's meaning."""
    if found := mention_at(workspace, source, offset):
        mention, spot = found
        lines = []
        if (reading := mention.reading) and (type := reading.type_up_to(mention.length)):
            lines.append(f"{'.'.join(reading.path.segments[: mention.length])}: {described(type)}")
        if mention.owner and mention.owner.keys + mention.fields:
            checked, keys = _declaration(workspace, mention.owner, mention.fields)
            about = lookup(checked.document.value, [*map(str, keys), "description"])
            is_its_own = keys[-1:] == (mention.fields or mention.owner.keys)[-1:]
            lines += [about] if isinstance(about, str) and is_its_own else []
        return ("\n".join(lines), spot) if lines else None
    if workspace.is_workflow(source.path) and (document := readable(source)):
        keys, is_key = document.keys_at(offset)
        if is_key and (meaning := meaning_of(document.value, keys)):
            return f"{keys[-1]}: {meaning}", _key_in(document, keys)
    return None


def definition(workspace: Workspace, source: Source, offset: int) -> Spot | None:
    if found := mention_at(workspace, source, offset):
        if not (mention := found[0]).owner:
            return None
        checked, keys = _declaration(workspace, mention.owner, mention.fields)
        return locate(checked, Place(keys, on_key=True)) if keys else None
    if not (workspace.readers_of(source.path) and (document := readable(source))):
        return None
    keys, is_key = document.keys_at(offset)
    value = lookup(document.value, list(map(str, keys)))
    if is_key and keys[-2:-1] == ("with",):
        used = _file_named(source, lookup(document.value, [*map(str, keys[:-2]), "uses"]))
        checked, keys = _declaration(workspace, Site(used, ()), (str(keys[-1]),))
        return locate(checked, Place(keys, on_key=True)) if keys else None
    named = [key for key in keys if isinstance(key, str)]
    if is_key or not (named and isinstance(value, str)):
        return None
    if keys := _declared_here(document.value, named[-1], value):
        return _key_in(document, keys)
    if named[-1] == "agent_profile":
        value = f"{document.value.get('profiles_dir', 'profiles')}/{value}.md"
    elif named[-1] not in _FILE_KEYS:
        return None
    return _in_file(workspace, source, value)


def _declared_here(document: Json, key: str, name: str) -> KeyPath:
    if key in ("tool", "tools") and isinstance(servers := lookup(document, ["mcp_servers"]), list):
        ids = [lookup(server, ["id"]) for server in servers]
        server = name.partition(":")[0]
        return ("mcp_servers", ids.index(server), "id") if server in ids else ()
    block = {"uses_service": "services", "use_template": "templates"}.get(key, "")
    return () if lookup(document, [block, name]) is MISSING else (block, name)


def _file_named(source: Source, written: Json) -> Path:
    return real_path(workflow_file(source.path.parent / str(written).replace("\0", "")))


def _in_file(workspace: Workspace, source: Source, written: str) -> Spot | None:
    """A `$ref` may go on into the file."""
    name, _, pointer = written.partition("#")
    if not (target := workspace.source(_file_named(source, name) if name else source.path)):
        return None
    keys = tuple(key.replace("~1", "/").replace("~0", "~") for key in pointer.split("/")[1:])
    return _key_in(parse_yaml(target), keys) if keys else Spot(target.path, WHOLE_FILE)


def _key_in(document: Document, keys: KeyPath) -> Spot:
    found = document.locate(Diagnostic("", "", place=Place(keys, on_key=True)))
    return spot_of(document.source.path, found)


def _declaration(
    workspace: Workspace, owner: Site, fields: tuple[str, ...]
) -> tuple[Checked, KeyPath]:
    """The keys of the innermost of these fields that a schema or a map declares, or the owner's."""
    checked = _as_far_as_readable(workspace, owner.file)
    document = checked.document.value
    if fields and isinstance(used := lookup(document, [*map(str, owner.keys), "uses"]), str):
        inner = workspace.checked(_file_named(checked.document.source, used))
        if keys := _field_in(inner.document.value, ("outputs",), fields):
            return inner, keys
    holders = (
        [(*owner.keys, key) for key in _HOLDING_FIELDS]
        if owner.keys
        else [("params_schema",), ("params",)]
    )
    found = (_field_in(document, holder, fields) for holder in holders)
    return checked, next(filter(None, found), owner.keys)


def _field_in(document: Json, keys: KeyPath, fields: tuple[str, ...]) -> KeyPath:
    is_schema, found = str(keys[-1]).endswith("_schema"), tuple[str | int, ...]()
    for name in fields:
        if is_schema:
            keys += ("items",) if name.isdecimal() else ("properties", name)
        elif not (keys[-1] == "columns" and (name == "data" or name.isdecimal())):
            keys += (0,) if name.isdecimal() else (name,)
        if lookup(document, list(map(str, keys))) is MISSING:
            break
        found = keys
    return found


def uses_of(checked: Checked, step: Site) -> list[tuple[Spot, bool]]:
    """Each place that names a step, and whether it is the step's own key."""
    found = mentions(checked.workflow, checked.workflow.steps.values()) if checked.workflow else ()
    return [(locate(checked, it.place), it.place.on_key) for it in found if it.step == step]


def references(workspace: Workspace, step: Site) -> dict[Spot, bool]:
    """In its own file, in prompt files, and in the workflows that use it."""
    files = dict.fromkeys([step.file, *workspace.readers_of(step.file)])
    return dict(use for file in files for use in uses_of(workspace.checked(file), step))
