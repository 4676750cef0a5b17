"""One wording for each way that a request fails, whichever provider it went to."""

import re
from dataclasses import replace
from enum import Enum

from realm_grammar.diagnostics import Diagnostic
from realm_runtime.codes import Code
from realm_runtime.models.conversation import ModelRequest, ProviderError, ToolTurn, UserTurn
from realm_runtime.network.retry_after import seconds_until

_MAX_DETAIL_CHARS = 400
_TOO_LONG = re.compile(
    r"prompt is too long|context_length_exceeded|exceed_context_size|maximum (context|model) length"
    r"|exceeds? (the )?(available )?context|context size has been exceeded"
    r"|longer than the (model's )?context|exceeds the maximum number of tokens|input is too long"
    r"|request too large",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(
    r"insufficient_quota|billing_hard_limit|credit balance|API usage limits|spend_limit_reached"
)
_SUBJECTS = {
    "temperature": r"temperature",
    "effort": r"effort|not support (thinking|reasoning)",
    "max_output_tokens": r"max_(output_|completion_)?tokens",
    "media": r"image|vision|multimodal|pdf|\bfile\b|document|content.{0,30}string|message format",
    "tools": r"tool|function",
}


class Failure(Enum):
    """The cause, the way out, and whether asking again can help."""

    CONNECTION_ERROR = ("could not be reached", "Check the network and the base URL.", True)
    CONNECTION_TIMEOUT = ("did not respond in time", "Check the network and the base URL.", True)
    BROKE_OFF = ("broke off in the middle of its reply", "Continue the run to ask again.", True)
    STALLED = ("stalled in the middle of its reply", "Continue, or raise --stall-timeout.", True)
    AUTHENTICATION = (
        "refused the API key",
        "Set a valid key with access to the model. Another's address is sent one only if "
        "--key-variable, or the alias's key_variable, names it.",
        False,
    )
    UNKNOWN_MODEL = ("does not know the model", "Check --model and the base URL.", False)
    RATE_LIMITED = ("is limiting the rate of requests", "Wait, then continue the run.", True)
    QUOTA = ("says the account has no credit left", "Add credit or raise its spend limit.", False)
    OVERLOADED = ("is overloaded or failing", "Wait, then continue the run.", True)
    CONTEXT_FULL = ("found the request too long", "Shorten the prompt or tool results.", False)
    BAD_REPLY = ("sent something that is not a model's reply", "Check the base URL.", True)
    REJECTED = ("rejected the request", "Correct what it names, then continue the run.", False)
    SCRIPT_EXHAUSTED = ("has run out of turns", "Add a turn for the step to the script.", False)

    @classmethod
    def of_reply(cls, status: int, body: str) -> "Failure":
        if _NO_CREDIT.search(body):
            return cls.QUOTA
        if _TOO_LONG.search(body):
            return cls.CONTEXT_FULL
        if "model_not_found" in body:
            return cls.UNKNOWN_MODEL
        known = {
            401: cls.AUTHENTICATION,
            402: cls.QUOTA,
            403: cls.AUTHENTICATION,
            404: cls.UNKNOWN_MODEL,
            408: cls.CONNECTION_TIMEOUT,
            409: cls.OVERLOADED,
            413: cls.CONTEXT_FULL,
            429: cls.RATE_LIMITED,
        }
        return known.get(status, cls.OVERLOADED if status >= 500 else cls.REJECTED)

    def error(self, who: str, detail: str, retry_after: str | None = None) -> ProviderError:
        """`retry_after` is the text of the Retry-After header."""
        cause, hint, retryable = self.value
        detail = " ".join(detail.split())[:_MAX_DETAIL_CHARS].rstrip(".")
        diagnostic = Diagnostic(
            Code.MODEL_REQUEST_FAILED,
            f"{who} {cause}: {detail}.",
            hint,
            details={"kind": self.name.lower()},
        )
        wait = seconds_until(retry_after)
        return ProviderError(diagnostic, retryable=retryable, retry_after=wait)


def subject_of(words: str, request: ModelRequest) -> str | None:
    """The part of the request that a refusal names, of those that it has."""
    has_media = any(
        turn.media if isinstance(turn, UserTurn) else any(each.images for each in turn.results)
        for turn in request.turns
        if isinstance(turn, UserTurn | ToolTurn)
    )
    sent = {
        "temperature": request.temperature is not None,
        "effort": request.effort,
        "max_output_tokens": True,  # Anthropic is always sent one.
        "media": has_media,
        "tools": request.tools or request.may_decline,
    }
    named = (name for name, pattern in _SUBJECTS.items() if re.search(pattern, words, re.I))
    return next((name for name in named if sent[name]), None)


def about(refusal: ProviderError, subject: str) -> ProviderError:
    hint = {
        "tools": refusal.diagnostic.hint,
        "media": "It does not take one of the step's 'attachments'. Use a model that does.",
    }.get(
        subject,
        f"Change '{subject}' on the alias, or use a model that takes it. "
        "On the step, a change needs a new run.",
    )
    if subject == "max_output_tokens":
        hint += " --no-limits drops an earlier --max-output-tokens."
    details = {**refusal.diagnostic.details, "about": subject}
    return ProviderError(replace(refusal.diagnostic, hint=hint, details=details))
