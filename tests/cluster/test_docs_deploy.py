"""The guide to deploying, as typed."""

import re
import shlex

from support.anthropic_server import AnthropicServer, message, submit
from support.cli import eventually
from support.manual import Reader


def test_the_page_works_as_typed(cli, cluster):
    url, address = (cli.env.pop(f"REALM_{name}") for name in ("DATABASE_URL", "TEMPORAL_ADDRESS"))
    reply = message(submit({"team": "billing"}))
    with AnthropicServer([reply]) as model, Reader(cli, "docs/guides/deploy.md") as reader:
        cli.env |= model.env
        reader.type("realm agent examples/invoice -p text=@examples/invoice/export.json")
        cli("workflow", "register", "examples/compare-prompts", env={"REALM_DATABASE_URL": url})
        reader.fills = {
            re.search(r"postgresql://\S+", reader.text)[0]: shlex.quote(url),
            "temporal.example.com:7233": address,
            "ID --params '{}'": """route-ticket --params '{"ticket": "Twice."}'""",
        }
        reader.follow()
        eventually(lambda: [run.run_phase for run in cluster.runs()] == ["completed"] * 2)
