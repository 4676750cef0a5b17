"""One wording for each way that a request fails, whichever provider it went to."""

import re
from dataclasses import replace
from enum import Enum

from realm_grammar.diagnostics import Diagnostic
from realm_runtime.codes import Code
from realm_runtime.models.conversation import (
    ModelRequest,
    ModelTurn,
    ProviderError,
    ToolTurn,
    UserTurn,
)
from realm_runtime.network.retry_after import seconds_until

_MAX_DETAIL_CHARS = 400
TOO_LONG = re.compile(
    r"(prompt|input|request|messages?|conversation|context)( \w+){0,2} (is )?too (long|large)"
    r"|(exceed|maximum|over|beyond|than|reached).{0,40}"
    r"(?<![a-z]_)context.?(length|size|window|limit)"
    r"|(?<![a-z]_)context.?(length|size|window|limit).{0,40}(exceed|full|reached|is only)"
    r"|exceed_context_size|maximum (model|prompt|sequence|input) length"
    r"|exceeds? (the )?(model's )?(available )?context|longer than the (model's )?context"
    r"|exceeds the maximum number of tokens|too many (input )?tokens|(?<!output )token limit"
    r"|overflows"
    r"|reduce the length|tokens \+ .?max_new_tokens|must have less than \d+ tokens|max.seq.len",
    re.IGNORECASE,
)
_NOT_THE_PROMPT = re.compile(
    r"max_\w*tokens\W+must be (less|at most)|(image|file|pdf) (is )?too large", re.IGNORECASE
)
_CONTEXT_EXCEEDED = re.compile(r"context size has been exceeded|exceed_context_size", re.I)
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key (not valid|expired)|pass a valid API key")
_FILTERED = re.compile(r"content_filter|ResponsibleAIPolicyViolation")
_NO_CREDIT = re.compile(
    r"insufficient_quota|billing_hard_limit|credit balance|API usage limits|spend_limit_reached"
)
_SUBJECTS = {
    "thinking": r"bound to a different conversation|signature\W+in\W+thinking|invalid_encrypted",
    "temperature": r"temperature",
    "effort": r"effort|not support (thinking|reasoning)",
    "max_output_tokens": r"max_(output_|completion_)?tokens|output token limit",
    "media": r"image|vision|multimodal|pdf|\bfile\b|document|content.{0,30}string|message format"
    r"|content\S{0,6}\.type|content (part )?type",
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
    NO_CREDENTIALS = ("cannot be asked, as no credentials or region could be found", "", False)
    UNKNOWN_MODEL = ("does not know the model", "Check --model and the base URL.", False)
    RATE_LIMITED = ("is limiting the rate of requests", "Wait, then continue the run.", True)
    QUOTA = ("says the account has no credit left", "Add credit or raise its spend limit.", False)
    OVERLOADED = ("is overloaded or failing", "Wait, then continue the run.", True)
    CONTEXT_FULL = ("found the request too long", "Shorten the prompt or tool results.", False)
    BAD_REPLY = ("sent something that is not a model's reply", "Check the base URL.", True)
    REJECTED = ("rejected the request", "Correct what it names, then continue the run.", False)
    REFUSED = ("filtered out the prompt", "Reword the prompt, or use another model.", False)
    SCRIPT_EXHAUSTED = ("has run out of turns", "Add a turn for the step to the script.", False)

    @classmethod
    def of_reply(cls, status: int, body: str) -> "Failure":
        """The status decides. Words count only where a status can mean several things."""
        if status in (400, 403, 429) and _NO_CREDIT.search(body):
            return cls.QUOTA
        # OpenAI's 429 then says that this one request is over the account's limit for a minute.
        if (status == 429 and "Request too large" in body) or (
            status == 500 and _CONTEXT_EXCEEDED.search(body)  # This is llama.cpp's.
        ):
            return cls.CONTEXT_FULL
        if status in (400, 422):
            causes = {
                cls.AUTHENTICATION: _BAD_KEY.search(body),
                cls.REFUSED: _FILTERED.search(body),
                cls.CONTEXT_FULL: TOO_LONG.search(body) and not _NOT_THE_PROMPT.search(body),
                cls.UNKNOWN_MODEL: re.search("model_not_found|model identifier is invalid", body),
            }
            return next((cause for cause, is_named in causes.items() if is_named), cls.REJECTED)
        known = {
            401: cls.AUTHENTICATION,
            402: cls.QUOTA,
            403: cls.AUTHENTICATION,
            404: cls.UNKNOWN_MODEL,
            408: cls.CONNECTION_TIMEOUT,
            409: cls.OVERLOADED,
            424: cls.OVERLOADED,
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
    has_tools = request.tools or request.may_decline
    if has_tools and re.search(r"tools with reasoning", words, re.I):
        return "tools"
    sent = {
        "thinking": any(isinstance(turn, ModelTurn) and turn.native for turn in request.turns),
        "temperature": request.temperature is not None,
        "effort": request.effort,
        "max_output_tokens": True,  # Anthropic is always sent one.
        "media": has_media,
        "tools": has_tools,
    }
    named = (name for name, pattern in _SUBJECTS.items() if re.search(pattern, words, re.I))
    return next((name for name in named if sent[name]), None)


def about(refusal: ProviderError, subject: str) -> ProviderError:
    usual, needs_responses = refusal.diagnostic.hint, "/responses" in refusal.diagnostic.message
    hint = {
        "thinking": usual,
        "tools": "Use an alias with 'api: responses'." if needs_responses else usual,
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
