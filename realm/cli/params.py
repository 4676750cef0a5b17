"""Reads a run's params from `--params`, `--params-file` and each `-p NAME=VALUE`."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from realm import Plan, Realm
from realm.cli.console.terminal import tell
from realm.cli.options import Misuse, json_object
from realm_compiler.schemas.types import ANY, Type
from realm_grammar.expressions import json_type
from realm_grammar.source import Source, decode_data, read_bytes, read_source
from realm_grammar.values import Json, JsonObject, parse_json
from realm_grammar.yaml_syntax import parse_yaml
from realm_runtime.engine.reuse import params_as_given

_EXAMPLES = {"array": '["a", "b"]', "object": '{"a": 1}', "boolean": "true", "number": "12"}


def read_params(text: str | None, file: Path | None = None) -> JsonObject | None:
    """None if neither is given."""
    if file is None:
        return None if text is None else json_object(text, "--params", '{"question": "Why?"}')
    if text is not None:
        raise Misuse("Give either --params or --params-file.")
    source = read_source(_or_stdin(str(file)), "params file")
    if file.suffix.lower() in (".yaml", ".yml"):
        return _yaml_object(source)
    return json_object(source.text, "--params-file", '{"question": "Why?"}')


def with_pairs(
    params: JsonObject | None, pairs: Sequence[str] | None, plan: Plan
) -> JsonObject | None:
    """A pair wins over the same name in `params`."""
    given: JsonObject = {}
    for pair in pairs or ():
        name, equals, text = pair.partition("=")
        if not (name and equals):
            raise Misuse("Write -p as NAME=VALUE, or as NAME=@FILE for the text of a file.")
        if name in given:
            raise Misuse(
                f"-p {name} is given twice. Write a list as -p '{name}={_EXAMPLES['array']}'."
            )
        member = Type.of(plan.params_schema).member(name)
        given[name] = _typed(name, _text_of(text), member.type if member else ANY)
    return (params or {}) | given if given else params


def params_to_start(
    params: JsonObject | None,
    pairs: Sequence[str] | None,
    plan: Plan,
    store: Realm,
    reuse: str | None,
) -> JsonObject | None:
    """None leaves it to the run that is reused. Pairs alone change only those of its params."""
    if reuse and pairs and params is None:
        params = params_as_given(store.view(reuse).start)
    return with_pairs(params, pairs, plan)


def _or_stdin(name: str) -> Path:
    return Path("/dev/stdin" if name == "-" else name)


def _yaml_object(source: Source) -> JsonObject:
    document = parse_yaml(source)
    for fault in (each for each in document.diagnostics if each.severity == "error"):
        line = span.line if (span := document.locate(fault).span) else 1
        raise Misuse(f"--params-file, line {line}: {fault.message}. {fault.hint}")
    if not isinstance(document.value, dict):
        raise Misuse("--params-file must be a map, with a line such as 'question: Why?'.")
    return document.value


def _text_of(written: str) -> str:
    if written.startswith("@@") or not written.startswith("@"):
        return written.removeprefix("@")
    try:
        text, assumed = decode_data(read_bytes(_or_stdin(written[1:]), "file of a param"), None)
    except UnicodeError:
        raise Misuse(f"The file '{written[1:]}' is not text. Save it as UTF-8.") from None
    if assumed:
        tell(f"warning: '{written[1:]}' is not UTF-8, so it was read as {assumed}.")
    return text.replace("\r\n", "\n")


def _typed(name: str, text: str, type: Type) -> Json:
    """It stays text wherever the schema allows that, so that `007` keeps its zeros."""
    if "string" in type.kinds and (type.values is None or text in type.values):
        return text
    with suppress(ValueError):
        value = parse_json(text.lower() if text.lower() in ("true", "false") else text)
        if json_type(value) in type.kinds:
            return value
    if example := next((it for kind, it in _EXAMPLES.items() if kind in type.kinds), None):
        raise Misuse(f"-p {name} must be {type}, as in -p '{name}={example}'.")
    return text
