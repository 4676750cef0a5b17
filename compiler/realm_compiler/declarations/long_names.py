"""Gives a step's templates and maps the long spelling of each name, which a plan stores.

So `params.x` and `run.params.x` have one digest, and no later name can change what a plan means.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.declarations.workflow import Workflow
from realm_compiler.program.data_steps import templated_in
from realm_compiler.program.named_checks import lowered_sandbox
from realm_compiler.program.verbatim import param_in
from realm_compiler.schemas.shapes import canonical_data
from realm_grammar import input_maps
from realm_grammar.documents.steps import DATA_KEYS
from realm_grammar.expressions import Path
from realm_grammar.templates import Template, parse_template, uses
from realm_grammar.values import Json, JsonObject


def as_written(stored: Json) -> Json:
    """For a key that takes only text, in which tags already mean a template."""
    return stored.get("$template", stored) if isinstance(stored, dict) else stored


def _in_folders(sandbox: JsonObject, spelt: Callable[[str], Json]) -> JsonObject:
    return sandbox | {key: list(map(spelt, sandbox[key])) for key in ("read", "write")}


@dataclass(frozen=True)
class Spelling:
    workflow: Workflow
    step: DeclaredStep

    def of_fields(self, fields: JsonObject) -> JsonObject:
        """Those of a step's lowered fields that can hold names."""
        spelt: JsonObject = {}
        for key, value in fields.items():
            if key == "prompt":
                spelt[key] = self.template(key, value)
            elif key == "once_by":
                spelt[key] = as_written(self.map(key, value))
            elif key in ("input_map", "output_map") or (
                key == "for_each" and isinstance(value, str)
            ):
                spelt[key] = self.map(self.step.output_key if key == "output_map" else key, value)
            elif key == "attachments":
                spelt[key] = [self.map(key, each) for each in value] or None
            elif key in ("command", "check"):
                spelt[key] = self._texts_in(key, value)
            elif key == "sandbox":
                spelt[key] = _in_folders(value, partial(self.template, key))
            elif key in (*DATA_KEYS, "wait_for"):
                spelt[key] = self._templated(key, value)
        return spelt

    def of_server(self, settings: JsonObject) -> JsonObject:
        def spelt(text: str) -> str:
            return param_in(text).sub(lambda tag: self._spelt("args", parse_template(tag[0])), text)

        env = {name: spelt(text) for name, text in settings["env"].items()}
        cwd = {"cwd": spelt(settings["cwd"])} if "cwd" in settings else {}
        if "sandbox" in settings:
            settings["sandbox"] = _in_folders(lowered_sandbox(settings["sandbox"]), spelt)
        return settings | cwd | {"args": list(map(spelt, settings["args"])), "env": env}

    def path(self, key: str, path: Path) -> tuple[str, ...]:
        return self.workflow.long_form(path.segments, self.step, (key,))

    def template(self, key: str, text: str | None) -> str | None:
        return text and self._spelt(key, parse_template(text))

    def map(self, key: str, written: Json) -> Json:
        if written is None:
            return None
        node = input_maps.parse_map(written, (key,), is_stored=False)
        spelt = input_maps.as_json(node, lambda leaf: self._spelt(key, leaf.template))
        return canonical_data(spelt, sort=False)

    def _templated(self, key: str, settings: Json) -> Json:
        def spelt(value: Json) -> Json:
            node = input_maps.parse_templated(value, (key,))
            return input_maps.as_json(node, lambda leaf: self._spelt(key, leaf.template), True)

        if isinstance(settings, str):
            return spelt(settings)
        arguments = {name: spelt(value) for name, _, value in templated_in(key, settings)}
        return dict(sorted(canonical_data(settings | arguments, sort=False).items()))

    def _texts_in(self, key: str, command: JsonObject) -> JsonObject:
        texts = {k: self.template(key, command[k]) for k in ("cwd", "stdin") if k in command}
        env = {name: self.template(key, text) for name, text in command.get("env", {}).items()}
        argv = [self.template(key, word) for word in command["argv"]]
        return command | texts | {"argv": argv, "env": env}

    def _spelt(self, key: str, template: Template) -> str:
        paths = {use.path.start: use.path for use in uses(template) if not use.is_shadowed}
        pieces, done = [], 0
        for start in sorted(paths):
            if left_out := self.workflow.left_out_of(paths[start].segments, self.step, (key,)):
                pieces += [template.text[done:start], ".".join(left_out), "."]
                done = start
        return "".join([*pieces, template.text[done:]])
