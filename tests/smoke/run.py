"""Drives the workflow beside this file with a real local model, once on each wire format."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

HERE = Path(__file__).resolve().parent
TOOLS = HERE.parents[1] / ".tools" / "smoke"
LOG = TOOLS / "server.log"
SECONDS = 300


@contextmanager
def model_server():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        *(TOOLS / "llama" / "bin" / "llama-server", "--model", TOOLS / "model.gguf"),
        *("--host", "127.0.0.1", "--port", str(port), "--parallel", "1", "--threads", "1"),
        *("--ctx-size", "4096", "--predict", "100", "--temp", "0"),
        *("--jinja", "--chat-template-file", HERE / "chat.jinja"),
    ]
    with LOG.open("wb") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            url = f"http://127.0.0.1:{port}"
            wait_until_ready(process, url)
            yield url
        finally:
            process.kill()


def wait_until_ready(process, url):
    deadline = time.monotonic() + SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx2.TransportError):
            if httpx2.get(f"{url}/health", trust_env=False).is_success:
                return
        time.sleep(0.2)
    sys.exit(f"llama-server did not start. See {LOG}")


def wire_formats(url):
    """The flags and the variables that choose each."""
    return {
        "Anthropic Messages": (
            ["--provider", "anthropic"],
            {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "no-key-needed"},
        ),
        "OpenAI Responses": (
            ["--provider", "openai"],
            {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "no-key-needed"},
        ),
        "Chat Completions": (["--provider", "openai", "--base-url", f"{url}/v1"], {}),
    }


def realm(home, variables, *arguments):
    """It inherits no variable and reads no .env, so no real key or provider can be involved."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"
    done = subprocess.run(
        [sys.executable, "-m", "realm", *arguments, "--json"],
        cwd=home,
        env={"PATH": path, "REALM_HOME": home, **variables},
        capture_output=True,
        encoding="utf-8",
        timeout=SECONDS,
    )
    if done.returncode:
        print(done.stderr, file=sys.stderr)
        return None
    return json.loads(done.stdout)


def passes(name, flags, variables):
    with tempfile.TemporaryDirectory() as home:
        drive = realm(home, variables, "agent", "--workflow", HERE, "--model", "smollm2", *flags)
        run = drive and realm(home, {}, "run", "inspect", drive["run_id"])
    if not run:
        print(f"FAILED  {name}")
        return False
    step = run["evidence"][-1]
    calls = [call for call in step.get("tool_calls", []) if not call.get("error")]
    passed = run["run_phase"] == "completed" and bool(calls)
    print(f"{'ok' if passed else 'FAILED':8}{name}")
    for call in calls:
        print(f"{'':8}called {call['tool']} with {json.dumps(call['args'])}")
    print(f"{'':8}answered {json.dumps(step['output_summary'])}")
    return passed


if __name__ == "__main__":
    with model_server() as url:
        results = [passes(name, *choice) for name, choice in wire_formats(url).items()]
    sys.exit(not all(results))
