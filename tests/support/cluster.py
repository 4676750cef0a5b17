"""A real PostgreSQL, a real Temporal and real workers, on free loopback ports."""

import asyncio
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote

import psycopg

from realm_runtime.dispatch import temporal_dispatcher
from realm_runtime.drive.runtime import Runtime
from realm_runtime.projects import Projects
from support.cli import eventually
from support.forked import Forked
from support.workflows import ACTOR

PASSWORD = "h3ron p@ss/w:rd%?#é"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Postgres:
    """Its locale ignores hyphens when it sorts, as most servers' do."""

    def __init__(self, initdb):
        self._programs = Path(initdb).resolve().parent
        self._names = (f"store_{number}" for number in itertools.count())
        # PostgreSQL refuses to run as root, and its own user cannot reach pytest's folders.
        self._user = "postgres" if os.geteuid() == 0 else None
        self._folder = Path(tempfile.mkdtemp(prefix="realm-postgres-"))
        self.port = free_port()

    def __enter__(self):
        (self._folder / "password").write_text(PASSWORD, "utf-8")
        for path in (self._folder, self._folder / "password") if self._user else ():
            shutil.chown(path, self._user)
        self._run(
            *("initdb", "--no-sync", "--username=realm", "--pwfile=password"),
            *("--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"),
            *("--locale-provider=icu", "--icu-locale=en-US-u-ka-shifted"),
        )
        self.start()
        return self

    def __exit__(self, *_exception):
        self.stop("immediate")
        shutil.rmtree(self._folder)

    def start(self):
        # Only a crash of the machine loses what is not synced, and the tests crash only the server.
        settings = f"-h 127.0.0.1 -p {self.port} -c unix_socket_directories='' -c fsync=off"
        self._run("pg_ctl", "start", "--log=log", "-o", settings)

    def stop(self, mode="fast"):
        """`immediate` is a crash, from which the next start must recover."""
        self._run("pg_ctl", "stop", "--mode", mode)

    @contextmanager
    def stopped(self, mode="fast"):
        self.stop(mode)
        try:
            yield
        finally:
            self.start()

    def url(self, name, password=PASSWORD):
        return f"postgresql://realm:{quote(password, safe='')}@127.0.0.1:{self.port}/{name}"

    def new_store(self):
        """A schema, which is much quicker to make than a database."""
        name = next(self._names)
        sql(self.url("postgres"), f"CREATE SCHEMA {name}")
        return f"{self.url('postgres')}?options=-csearch_path%3D{name}"

    def new_database(self, options=""):
        name = next(self._names)
        sql(self.url("postgres"), f"CREATE DATABASE {name} {options}")
        return self.url(name)

    @contextmanager
    def pooled(self, pgbouncer):
        """Yield the URL of a new database behind PgBouncer, with one connection for all clients."""
        name, port = self.new_database().rpartition("/")[2], free_port()
        (self._folder / "users").write_text(f'"realm" "{PASSWORD}"\n', "utf-8")
        (settings := self._folder / "pgbouncer.ini").write_text(
            f"[databases]\n{name} = host=127.0.0.1 port={self.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = trust\n"
            f"auth_file = {self._folder / 'users'}\npool_mode = transaction\ndefault_pool_size = 1\n"
        )
        as_user = ("-u", self._user) if self._user else ()
        with subprocess.Popen([pgbouncer, "-q", *as_user, settings]) as pooler:
            try:
                eventually(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
                yield f"postgresql://realm@127.0.0.1:{port}/{name}"
            finally:
                pooler.kill()

    def _run(self, program, *arguments):
        done = subprocess.run(
            [
                *(("runuser", "-u", self._user, "--") if self._user else ()),
                *(self._programs / program, *arguments, "-D", self._folder / "data"),
            ],
            cwd=self._folder,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else []


class Temporal:
    """It keeps its state in a file, so it can be restarted."""

    def __init__(self, program, folder):
        self._program, self._folder, self._port = program, folder, free_port()
        self._env = {"HOME": str(folder), "TEMPORAL_VERSION_CHECK_DISABLED": "true"}
        self.address = f"127.0.0.1:{self._port}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_exception):
        self.stop()

    def start(self):
        self._server = subprocess.Popen(
            [
                *(self._program, "server", "start-dev", "--headless", "--ip", "127.0.0.1"),
                *("--port", str(self._port), "--db-filename", self._folder / "temporal.db"),
                *("--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=OFF"),
            ],
            env=self._env,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        eventually(self._is_ready)

    def stop(self):
        self._server.kill()
        self._server.wait()

    def ask(self, *arguments):
        command = [self._program, *arguments, "--address", self.address, "--output", "json"]
        return subprocess.run(command, env=self._env, capture_output=True, text=True)

    def _is_ready(self):
        assert self._server.poll() is None, "Temporal did not start"
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", self._port)):
                return False
        return self.ask("operator", "namespace", "describe", "-n", "default").returncode == 0


def hand_over(environ, workflow, count):
    """As many runs, over one connection, as a listener starts them. Returns their ids."""

    async def start_all(engine):
        dispatcher, ids = temporal_dispatcher(engine), []
        for _ in range(count):
            ids.append(
                engine.start(workflow.plan, workflow.origin, {}, ACTOR, queue="workers").run_id
            )
            await dispatcher.wake(ids[-1])
        return ids

    with closing(Runtime(Projects(environ))) as engine:
        return asyncio.run(start_all(engine))


class Worker:
    """A `realm worker`. It logs to a file, as a pipe that nobody reads would block it."""

    def __init__(self, folder, env, *flags):
        handle, self._log = tempfile.mkstemp(dir=folder, suffix=".log")
        self.process = Forked(["worker", *flags], folder, env, log=handle)
        os.close(handle)

    def __enter__(self):
        return self

    def __exit__(self, *_exception):
        self.process.__exit__()

    @property
    def log(self):
        return Path(self._log).read_text("utf-8")

    def until_it_says(self, words):
        eventually(lambda: words in self.log or self.process.poll() is not None)
        assert words in self.log, self.log
        return self

    def ready(self):
        return self.until_it_says("Worker ready")

    def drain(self):
        self.process.terminate()
        assert (self.process.wait(60), "Traceback" in self.log) == (0, False), self.log
