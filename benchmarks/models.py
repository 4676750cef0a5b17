"""Starts the scripted model in a process of its own, whose time is counted for neither side."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from benchmarks.checking import expect
from benchmarks.processes import ENVIRONMENT, ROOT, program


@dataclass(frozen=True)
class Model:
    env: dict[str, str]
    arrivals: list[float] = field(default_factory=list)
    """Once the model has stopped, this has the time of each request."""


@contextmanager
def scripted_model(seconds: float = 0, calls: int = 0) -> Iterator[Model]:
    command, pipe = program("scripted_model", seconds, calls), subprocess.PIPE
    with subprocess.Popen(command, cwd=ROOT, env=ENVIRONMENT, stdin=pipe, stdout=pipe) as server:
        assert server.stdout
        port = server.stdout.readline().decode().strip()
        expect("the model is listening", port.isdigit(), True)
        url = f"http://127.0.0.1:{port}"
        model = Model({"ANTHROPIC_API_KEY": "sk-ant-loopback-key", "ANTHROPIC_BASE_URL": url})
        yield model
        model.arrivals.extend(json.loads(server.communicate()[0]))
