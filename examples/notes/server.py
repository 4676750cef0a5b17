"""A tool server that lists and reads the notes beside it, and nothing else."""

from pathlib import Path

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

NOTES = (Path(__file__).parent / "notes").resolve()

server = MCPServer("notes", log_level="WARNING")


def note_names() -> list[str]:
    return sorted(path.name for path in NOTES.glob("*.md") if path.resolve().parent == NOTES)


@server.tool(structured_output=False)
def list_notes() -> str:
    """List the file names of the notes, one a line."""
    return "\n".join(note_names())


@server.tool(structured_output=False)
def read_note(name: str) -> str:
    """Read one note, given its file name."""
    if name not in note_names():
        raise ToolError(f"There is no note named {name!r}. Use list_notes to see the names.")
    return (NOTES / name).read_text(encoding="utf-8")


if __name__ == "__main__":
    server.run()
