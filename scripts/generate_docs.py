"""Writes the reference pages that are made from the code. A test fails when one is out of date."""

from collections.abc import Iterator
from pathlib import Path

from realm.cli.terminal import printable
from realm.mcp.server import TOOLS, describe
from realm_compiler.explanations import explanation
from realm_grammar.codes import Code
from realm_grammar.values import JsonObject

CHECKOUT = Path(__file__).parents[1]
_NOTICE = "<!-- Made by scripts/generate_docs.py. Run `make docs` after changing its sources. -->"


def _argument_rows(schema: JsonObject, prefix: str = "") -> Iterator[str]:
    for name, field in schema.get("properties", {}).items():
        kind = ", ".join(f"`{value}`" for value in field.get("enum", ())) or field["type"]
        required = "yes" if name in schema["required"] else ""
        yield f"| `{prefix}{name}` | {kind} | {required} | {field['description']} |"
        yield from _argument_rows(field, f"{prefix}{name}.")
        yield from _argument_rows(field.get("items", {}), f"{prefix}{name}[].")


def mcp_tools() -> Iterator[str]:
    yield "# MCP tools\n\n[Assistants](assistants.md) explains the set-up and the replies."
    for tool in TOOLS.values():
        described = describe(tool)
        effect = " Read-only." if tool.read_only else " Destructive." if tool.destructive else ""
        yield f"\n## `{described.name}`\n\n{described.description}{effect}"
        if rows := list(_argument_rows(tool.schema)):
            yield "\n| Argument | Type | Required | Meaning |\n|---|---|---|---|"
            yield from rows


def diagnostics() -> Iterator[str]:
    yield (
        "# Diagnostics\n\nEvery code that `realm validate` reports. `realm explain CODE` prints "
        "the same entry.\nAn error refuses the file. A warning fails only under `--strict`, and\n"
        "`# realm: ignore[CODE]` silences it on its line, or on the line of its key.\n"
    )
    explained = {code: explanation(code) for code in sorted(Code)}
    yield "| Code | Meaning |\n|---|---|"
    for code, found in explained.items():
        yield f"| [`{code}`](#{code.lower()}) | {found.summary} |"
    for code, found in explained.items():
        yield f"\n## {code}\n\n{found.about}"
        for heading, language, text in found.sections():
            yield f"\n{heading}:\n\n```{language}\n{printable(text.rstrip())}\n```"


def pages() -> dict[Path, str]:
    makers = {"mcp-tools.md": mcp_tools, "diagnostics.md": diagnostics}
    return {
        CHECKOUT / "docs" / name: "\n".join([_NOTICE, *make()]) + "\n"
        for name, make in makers.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
