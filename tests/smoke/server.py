"""The smoke test's one tool. Its argument is an enum, as a small model invents free text."""

from typing import Literal

from mcp.server import MCPServer

server = MCPServer("shop", log_level="WARNING")


@server.tool()
def policy(topic: Literal["returns", "shipping"]) -> str:
    """Read one of the shop's policies."""
    return {"returns": "Returns take 30 days.", "shipping": "Shipping takes 3 days."}[topic]


if __name__ == "__main__":
    server.run()
