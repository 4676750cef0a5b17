"""A made-up shop. It notes each refund in refunds.log."""

from pathlib import Path

from mcp.server import MCPServer

server = MCPServer("shop", log_level="WARNING")


@server.tool(structured_output=False)
def get_order(order: str) -> str:
    """Say what an order held, and what was paid."""
    return f"Order {order}: one teapot, 80 paid."


@server.tool(structured_output=False)
def refund(order: str, amount: float) -> str:
    """Send money back for an order."""
    with Path("refunds.log").open("a", encoding="utf-8") as log:
        print(order, amount, file=log)
    return f"Refunded {amount:g}."


if __name__ == "__main__":
    server.run()
