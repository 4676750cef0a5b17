"""A job that asks a model about each row, and a provider that bills it."""

import json
import re
from contextlib import contextmanager

import realm
from support import anthropic_server as claude
from support import openai_server as gpt
from support.batch_servers import AnthropicBatchServer, OpenAIBatchServer
from support.short import flow

SERVERS = {"anthropic": AnthropicBatchServer, "openai": OpenAIBatchServer}
ROWS = """\
params: {rows: [string]}
steps:
  each:
    for_each: params.rows
    prompt: 'Number this: {{ item }}'
    returns: {n: integer}
"""
RULES = "Each rule has words that every element shares.\n" * 200


def row_of(body):
    return int(re.findall(r"row-(\d+)", json.dumps(body.get("messages") or body["input"]))[0])


def saying(body, answer, tokens=5):
    usage = {"input_tokens": 1, "output_tokens": tokens}
    if "messages" in body:
        has_tool = "__realm_submit__" in json.dumps(body.get("tools"))
        said = claude.submit(answer) if has_tool else claude.text(json.dumps(answer))
        return claude.message(said, usage=usage)
    return gpt.response(gpt.text(json.dumps(answer)), usage=usage)


def calling(body, name, arguments):
    if "messages" in body:
        return claude.message(claude.tool_use(name, arguments))
    return gpt.response(gpt.function_call(name, arguments))


def numbering(body):
    return saying(body, {"n": row_of(body)})


def rows(count):
    return {"rows": [f"row-{n}" for n in range(count)]}


class Job:
    def __init__(self, folder, server, store, provider):
        self.folder, self.server, self.store, self.provider = folder, server, store, provider

    def start(self, count, text=ROWS, **params):
        self.run_id = self.store.start(flow(self.folder, text), rows(count) | params).run_id
        return self

    @property
    def sizes(self):
        return [len(batch.items) for batch in self.server.batches.values()]

    def replying(self, reply_to):
        self.server._reply_to = reply_to
        return self

    def drive(self, batch=None, prompt_cache="auto", **options):
        choice = realm.ModelChoice(
            self.provider, self.server.model, prompt_cache=prompt_cache, batch=batch
        )
        return self.store.drive(self.run_id, realm.AgentOptions(choice, **options))

    def finish(self, **options):
        """Drive it under batches until it no longer only waits."""
        for _ in range(20):
            run = self.drive(batch=True, **options)
            if run.phase != "running" or run.diagnostics:
                return run
        raise AssertionError("the run never ended")


@contextmanager
def job_at(provider, folder, home):
    (folder / "pyproject.toml").touch()
    with SERVERS[provider](numbering) as server, realm.Realm(home, environ=server.env) as store:
        yield Job(folder, server, store, provider)
        assert store.check() == []


def numbers(run):
    return [each and each["n"] for each in run.step_outputs["each"]["results"]]
