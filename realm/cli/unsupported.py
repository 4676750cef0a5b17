"""Names the way out for commands and flags that an earlier Realm, or the TypeScript one, had."""

import shlex
from collections.abc import Sequence
from itertools import pairwise, product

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
    "--send-reminders": "Leave it out: `notify` in realm.yaml sends reminders.",
    "--dedup-store": "Leave it out: a delivery's id is always stored with its run.",
    "--sweep-expired-gates": "Leave it out: the gates of webhooks' runs always expire. "
    "For other runs, schedule `realm run drain --all --expired --force`.",
    "--replies full": "Leave it out: replies are brief, and get_run_state gives the rest.",
    "resume --force": "Leave out --force. To free a claim, use `realm run reclaim`.",
    **dict.fromkeys(
        ("validate --provider", "validate --model", "validate --floor", "validate --ratio"),
        "Leave it out: `realm run inspect` shows the cached tokens of a run.",
    ),
}


def unsupported(command: Sequence[str], arguments: Sequence[str]) -> Diagnostic | None:
    """Looks for a word, two words in a row, or a flag of this command that is in the table."""
    typed = [part for word in arguments for part in word.split("=", 1)]
    pairs = (*pairwise(typed), *product(command[-1:], typed))
    words = {*typed, *map(" ".join, pairs)}
    for name, hint in _INSTEAD.items():
        if name in words:
            return Diagnostic(Code.NOT_SUPPORTED, f"'{name}' is not supported.", hint)
    if len(typed) > 1 and typed[0] == "run" and typed[1].lower().endswith((".yaml", ".yml")):
        hint = f"To run that file, use: realm agent {shlex.join(arguments[1:])}"
        return Diagnostic(Code.NOT_SUPPORTED, "'realm run' is about runs that exist.", hint)
    return None
