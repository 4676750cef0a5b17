"""Installs the peers under .tools/bench, apart from Realm's environment."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.checking import BenchError
from benchmarks.processes import ROOT, run

TOOLS = ROOT / ".tools" / "bench"
_PINS = Path(__file__).with_name("peers.txt")
_NAMED = (
    "dbos",
    "langgraph",
    "langgraph-checkpoint-sqlite",
    "check-jsonschema",
    "pydantic-ai-slim",
    "langchain-anthropic",
)
_AGENTDOJO = "agentdojo==0.1.35"
_ACTIONLINT = "actionlint=1.7"


@dataclass(frozen=True)
class Peers:
    python: Path
    actionlint: Path | None

    def versions(self) -> list[str]:
        frozen = run([self.python, "-m", "pip", "freeze"]).stdout.split()
        found = [pin.replace("==", " ") for pin in frozen if pin.partition("==")[0] in _NAMED]
        if self.actionlint:
            found.append(f"actionlint {run([self.actionlint, '-version']).stdout.split()[0]}")
        return found


def install() -> Peers:
    return Peers(_python(), _actionlint())


def agentdojo() -> Path:
    """AgentDojo's Python. It is large, so only its own row installs it."""
    folder = ROOT / ".tools" / "agentdojo"
    python = folder / "bin" / "python"
    if not (
        (python.exists() or _succeeds(sys.executable, "-m", "venv", folder))
        and _succeeds(python, "-m", "pip", "install", "--quiet", _AGENTDOJO)
    ):
        raise BenchError(f"Cannot install {_AGENTDOJO}. Fix the error above and run this again.")
    return python


def _python() -> Path:
    folder = TOOLS / "peers"
    python, receipt = folder / "bin" / "python", folder / "installed"
    wanted = f"{sys.version}\n{_PINS.read_text('utf-8')}"
    if not receipt.exists() or receipt.read_text("utf-8") != wanted:
        print("Installing the peers", file=sys.stderr)
        if not (
            _succeeds(sys.executable, "-m", "venv", "--clear", folder)
            and _succeeds(python, "-m", "pip", "install", "--quiet", "--requirement", _PINS)
        ):
            raise BenchError(f"Cannot install {_PINS}. Fix the error above and run this again.")
        receipt.write_text(wanted, "utf-8")
    return python


def _actionlint() -> Path | None:
    if on_path := shutil.which("actionlint"):
        return Path(on_path).absolute()
    folder = TOOLS / "actionlint"
    binary = folder / "bin" / "actionlint"
    if not binary.exists() and shutil.which("micromamba"):
        print("Installing actionlint", file=sys.stderr)
        channel = ("--override-channels", "--channel", "conda-forge")
        _succeeds("micromamba", "create", "-q", "--yes", "--prefix", folder, *channel, _ACTIONLINT)
    return binary if binary.exists() else None


def _succeeds(*command: str | Path) -> bool:
    """Installers keep the user's whole environment. Their output is shown only on failure."""
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    if done.returncode:
        print(done.stdout.decode(errors="replace"), file=sys.stderr)
    return done.returncode == 0
