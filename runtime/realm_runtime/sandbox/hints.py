"""Tells a person what a sandbox kept from a program, and what to add to it."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from realm_compiler.files.project import DOTENV, is_folder, real_path
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import well_formed
from realm_runtime.codes import Code
from realm_runtime.sandbox.confinement import Confinement, is_within
from realm_runtime.sandbox.mounts import SYSTEM, python_environment

_MOST_HINTS, _MOST_CHARS = 3, 20_000
_UNWRITABLE = re.compile(r"read-only file system|(device or )?resource busy", re.IGNORECASE)
_MISSING = re.compile(
    r"no such file|not found|not a git rep|can(no|')t (open|find)|not exist", re.I
)
_OFFLINE = re.compile(
    r"network is unreachable|name resolution|resolve host|EAI_AGAIN|ENETUNR"
    r"|UnknownHost|fetch failed",
    re.I,
)
_HIDDEN = re.compile(r"denied|only add regular files|unsupported file type", re.IGNORECASE)
_SOCKET = re.compile(r"address family not supported|EAFNOSUPPORT", re.IGNORECASE)
_WORD = re.compile(r"['\"‘`]([^'\"’`]{1,1000})['\"’`]|([\w./@+-]{1,1000})")
_OWN = tuple(map(Path, ("/proc", "/dev", "/sys")))


def notice(what: str, hint: str) -> Diagnostic:
    return Diagnostic(Code.SANDBOX_BLOCKED, f"The sandbox {what}.", hint, "warn")


def to_add(key: str, entry: str) -> str:
    return f"To allow that, add '{entry}' to its '{key}'."


def swept(path: Path, outcome: Path | OSError | None, box: Confinement) -> Diagnostic:
    what = f"what was put in '{well_formed(box.shown(path))}'"
    if isinstance(outcome, OSError):
        return notice(f"could not undo {what} ({outcome.strerror})", "Remove it before git runs.")
    kept = f"It is kept as '{well_formed(outcome.name)}'." if outcome else "The link is back."
    return notice(f"undid {what}, as it would count outside", kept)


def guessed_from(output: str, box: Confinement, folder: Path, path: str) -> list[Diagnostic]:
    """Read the causes in what a failed program printed. It ran in `folder`, with this PATH.

    These say what exists outside, so no model is shown them.
    """
    lines = reversed(output[-_MOST_CHARS:].splitlines())
    found = {each.message: each for line in lines for each in _causes(line, box, folder, path)}
    return list(found.values())[:_MOST_HINTS]


def _causes(line: str, box: Confinement, folder: Path, path: str) -> Iterator[Diagnostic]:
    words = [quoted or bare for quoted, bare in _WORD.findall(line.replace("\0", ""))]
    if refusal := _UNWRITABLE.search(line):
        before = ["".join(it) for it in _WORD.findall(line[: refusal.start()])][-1:]
        paths = [it for it in words[1:] if re.search(r"/|\.\w", it)] or before
        yield from (_unwritable(real_path(folder / it), box) for it in paths[-1:])
    elif _MISSING.search(line):
        programs = filter(None, (shutil.which(it, path=path) for it in words if "/" not in it))
        for each in (real_path(folder / it) for it in (*words, *programs)):
            yield from [unseen(each, box)] if is_kept_from(each, box) else ()
    elif _HIDDEN.search(line) and (names := [it for it in words if _is_dotenv(it)]):
        hint = "If it holds no secret, list the file itself under 'read'. Or pass values in 'env'."
        yield notice(f"hides '{names[0]}', as it does every dotenv file", hint)
    elif _OFFLINE.search(line) and box.sandbox.network is not True:
        hint = "List the host under 'network', and have the program use HTTPS_PROXY. If it cannot"
        yield notice("allows no direct connection", f"{hint}, write 'network: true'.")
    elif _SOCKET.search(line):
        yield notice("allows no Unix socket", "Have the program use TCP on 127.0.0.1.")


def _is_dotenv(word: str) -> bool:
    return bool(DOTENV.fullmatch(word.rpartition("/")[2]))


def is_kept_from(path: Path, box: Confinement) -> bool:
    is_seen = is_within(path, (*box.listed, *SYSTEM, *_OWN, *python_environment()))
    is_on_the_way = any(it.is_relative_to(path) for it in (*box.listed, box.workflow_folder))
    return os.access(path, os.F_OK) and not (is_seen or is_on_the_way)


def unseen(path: Path, box: Confinement) -> Diagnostic:
    """A work tree needs all of its repository, and a program its libraries."""
    whole = next((each for each in path.parents if each.name == ".git"), path)
    if path.parent.name == "bin":
        whole = path.parents[1] if is_folder(path.parents[1] / "lib") else path.parent
    return notice(f"does not show '{box.shown(path)}'", to_add("read", box.shown(whole)))


def _unwritable(path: Path, box: Confinement) -> Diagnostic:
    what = f"did not let it change '{box.shown(path)}'"
    if box.can_write(path) or is_within(path, python_environment()):
        return notice(
            what,
            "It guards hooks, git's config, Realm's and dotenv files, and the folders above them.",
        )
    folder = next((each for each in path.parents if each.name == ".git"), path)
    return notice(what, to_add("write", box.shown(folder if is_folder(folder) else folder.parent)))
