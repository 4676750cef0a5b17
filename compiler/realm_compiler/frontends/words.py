"""Keeps a command's words as typed, where YAML would make a number of `0644` or `1.10`."""

from realm_compiler.frontends.step_nodes import steps_in
from realm_grammar.yaml_syntax import Document
from realm_grammar.yaml_syntax.document import Node


def keep_words_as_typed(document: Document) -> None:
    for _, step in steps_in(document.root):
        keep_words_of(step, document)


def keep_words_of(owner: Node, document: Document) -> None:
    for command in _under(owner, "command", "check"):
        for holder in (command,) if command.items else _under(command, "argv", "env"):
            words = {key: value for key, (_, value) in (holder.entries or {}).items()}
            for key, word in (*words.items(), *enumerate(holder.items or ())):
                if isinstance(word.value, int | float):
                    holder.value[key] = document.source.text[word.start : word.end].split()[-1]


def _under(node: Node, *keys: str) -> list[Node]:
    return [entry[1] for key in keys if (entry := node.entry(key))]
