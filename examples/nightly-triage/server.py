"""A tool server that stands in for a helpdesk: its tickets are the file beside it."""

import csv
from pathlib import Path

from mcp.server import MCPServer

TICKETS = Path(__file__).parent / "tickets.csv"

server = MCPServer("helpdesk", log_level="WARNING")


@server.tool()
def open_tickets() -> dict[str, list[dict[str, str]]]:
    """List the open tickets, each with its id and text."""
    with TICKETS.open(encoding="utf-8-sig", newline="") as file:
        return {"tickets": list(csv.DictReader(file))}


if __name__ == "__main__":
    server.run()
