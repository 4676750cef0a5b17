"""Commands and flags of the TypeScript Realm that this one does not have."""

from collections.abc import Sequence
from itertools import pairwise

from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic

_INSTEAD = {
    "run replay": "Use `realm workflow test` to try conditions on other outputs.",
    "workflow watch": "Run `realm workflow register` after an edit.",
    "callback key": "Read a run's result with `realm run inspect --json`.",
    "--mint-writer-nonce": "Leave it out: a claim already ties notes to their attempt.",
    "--cache-diagnostics": "Leave it out.",
    "--log-mode": "Use --json, and keep stderr out of the log.",
    "--accept-partial-disclosure": "Leave it out: secrets are hidden before they are stored.",
    "--max-wait": "Read a run's result with `realm run inspect --json`.",
    "--max-waiting": "Read a run's result with `realm run inspect --json`.",
    "--send-reminders": "Leave it out: a waiting `realm agent` prints reminders.",
}


def unsupported(arguments: Sequence[str]) -> Diagnostic | None:
    words = {word.partition("=")[0] for word in arguments} | set(map(" ".join, pairwise(arguments)))
    for name, hint in _INSTEAD.items():
        if name in words:
            return Diagnostic(Code.NOT_SUPPORTED, f"'{name}' is not supported.", hint)
    return None
