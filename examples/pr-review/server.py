"""A tool server that can do one thing on GitHub: add a comment."""

import json
import os
import re
from urllib.request import Request, urlopen

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("comments", log_level="WARNING")


@server.tool()
def add_comment(repo: str, number: int, body: str) -> dict[str, int]:
    """Comment on a pull request of the repository owner/name."""
    if not re.fullmatch(r"[\w-]+/(?!\.+$)[\w.-]+", repo, re.ASCII):
        raise ToolError(f"{repo!r} is not a repository. Write it as owner/name.")
    request = Request(
        f"{os.environ['GITHUB_API_URL'].rstrip('/')}/repos/{repo}/issues/{number}/comments",
        json.dumps({"body": body}).encode(),
        {"Content-Type": "application/json"},
    )
    request.add_unredirected_header("Authorization", f"Bearer {os.environ['GITHUB_TOKEN']}")
    try:
        with urlopen(request, timeout=30) as reply:
            return {"id": json.load(reply)["id"]}
    except OSError as error:
        raise ToolError(f"GitHub did not confirm the comment: {error}") from error


if __name__ == "__main__":
    server.run()
