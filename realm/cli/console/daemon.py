"""What `realm listen` and `realm worker` share: their log, their runner and their exit."""

import logging
import os
import threading

from realm import AgentOptions, DriveOptions
from realm.text.plain import printable
from realm_runtime.dispatch.runner import Runner, log
from realm_runtime.drive.runtime import Runtime
from realm_runtime.system import settings


class _Printable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def start_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Printable("%(asctime)s %(levelname)s %(message)s"))
    log.addHandler(handler)
    log.setLevel(level.upper())
    log.propagate = False


def exit_soon(status: int) -> int:
    """Python waits for every thread at exit, even that of a handler which never returns."""
    timer = threading.Timer(1, os._exit, [status])
    timer.daemon = True
    timer.start()
    return status


def runner(engine: Runtime, channel: str, agent: AgentOptions, most_runs: int) -> Runner:
    options = DriveOptions(agent, on_server_stderr=lambda id, line: log.info("[%s] %s", id, line))
    return Runner(engine, settings.actor(engine.environ, channel), options, most_runs)
