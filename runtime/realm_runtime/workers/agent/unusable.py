"""Says why a reply that is not whole was not used."""

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import JsonObject, well_formed
from realm_runtime.codes import Code
from realm_runtime.models.conversation import ModelTurn
from realm_runtime.redaction import Redactor
from realm_runtime.workers.job import DeadEnd

DEAD_ENDS = ("context_full", "refused")
_LEAST_HIGHER_CAP = 16_384
_MOST_DETAIL_CHARS = 400
_WHY = {
    "cut_off": (
        "The model's reply was cut off at max_output_tokens, so none of it was used.",
        "Thinking counts toward that cap. Raise it, or lower the step's 'effort'.",
    ),
    "context_full": (
        "The model's context window is full, so its reply was cut off and none of it was used.",
        "Shorten the prompt, lower max_tool_calls, or use a model with a larger window.",
    ),
    "refused": ("The model refused to answer.", "Reword the prompt, or use another model."),
    "discarded": (
        "The provider did not finish the model's reply as it should, so none of it was used.",
        "Try again, or simplify the schema.",
    ),
}


def garbled(why: str) -> RealmError:
    message, details = f"The model's reply cannot be used: {why}.", {"kind": "discarded"}
    return RealmError(Diagnostic(Code.MODEL_REPLY_UNUSABLE, message, "Try again.", details=details))


def not_whole(turn: ModelTurn, cap: int | None, redactor: Redactor, may_quote: bool) -> RealmError:
    """A refusal is in the model's words, which not every run `may_quote`."""
    message, hint = _WHY.get(turn.stop, _WHY["discarded"])
    details: JsonObject = {"kind": turn.stop}
    if turn.stop == "cut_off":
        used = max(cap or 0, turn.usage.output_tokens if turn.usage else 0)
        message = message.replace(",", f" ({used:,}),", 1) if used else message
        details["higher"] = str(max(2 * used, _LEAST_HIGHER_CAP))
    elif turn.detail and (turn.stop != "refused" or may_quote):
        detail = " ".join(redactor.text(well_formed(turn.detail)).split())
        message += f" The provider says: {detail[:_MOST_DETAIL_CHARS]}"
    unusable = Diagnostic(Code.MODEL_REPLY_UNUSABLE, message, hint, details=details)
    return (DeadEnd if turn.stop in DEAD_ENDS else RealmError)(unusable)


def cut_in_batch(cap: int) -> Diagnostic:
    message = f"Replies were cut off at {cap:,} tokens, which was all that the run's limit left."
    hint = "They are paid for, and asked for again. Raise --max-cost, or set 'max_output_tokens'."
    return Diagnostic(Code.REPLIES_CUT_OFF, message, hint, "warn")
