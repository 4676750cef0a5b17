"""The shape of a workflow's `trigger` and `events` blocks."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from realm_grammar.documents.base import Count, DocumentModel, Filled, about
from realm_grammar.schedules import known_zone, sound_cron
from realm_grammar.values import Json


class AuthDocument(DocumentModel):
    mode: Literal[
        "shared_secret", "github", "stripe", "standard_webhooks", "slack", "hmac", "none"
    ] = Field(description="How a request proves where it comes from.")
    secret_from: Filled | None = about("The environment variable that holds the secret.")
    header: Filled | None = about("The header that holds the secret or the signature.")
    algorithm: Literal["sha1", "sha256", "sha512"] = about("The HMAC's hash.", "sha256")
    encoding: Literal["hex", "base64"] = about("How the signature is written.", "hex")
    timestamp_header: Filled | None = about("A header with the time of sending, in seconds.")
    max_age_seconds: Count = about("How old a request's timestamp may be.", 300)


class TestDocument(DocumentModel):
    path: Filled | None = about("A request path, such as body.action.")
    header: Filled | None = about("A header's name.")
    value: str | Annotated[list[str], Field(min_length=1)] | None = about("What it must be.")


class FilterDocument(TestDocument):
    all: Annotated[list[TestDocument], Field(min_length=1, max_length=8)] | None = about(
        "Several tests, which must all pass."
    )


class DedupDocument(DocumentModel):
    id_from: Filled = Field(description="The request path of the delivery's id.")
    ttl_minutes: Annotated[int, Field(ge=1, le=10_080)] | None = about(
        "How long an id counts as seen. Without this, it does for good."
    )
    on_missing_id: Literal["skip", "reject"] = about("If a request has no id.", "reject")


def _dedup(written: Json) -> Json:
    if not (written is False or isinstance(written, dict | None)):
        raise ValueError("must be a mapping with 'id_from', or false")
    return written


Dedup = Annotated[DedupDocument | Literal[False] | None, BeforeValidator(_dedup)]


class TriggerDocument(DocumentModel):
    type: Literal["webhook", "schedule"] = Field(description="It says what starts a run.")
    path: str | None = about("The URL's path. It defaults to /<id>.")
    auth: AuthDocument = Field(description="It says how requests are checked.")
    filter: FilterDocument | None = about("Other requests are ignored.")
    dedup: Dedup = about(
        "Starts one run for each delivery id. `false` turns off a known sender's default."
    )
    params_map: dict[str, str] = about("Each param's request path.", {})


class ScheduleDocument(DocumentModel):
    type: Literal["schedule"] = Field(description="It says what starts a run.")
    cron: Annotated[str, Field(max_length=500), AfterValidator(sound_cron)] = Field(
        description="It gives the minute, hour, day, month and weekday, as in '0 7 * * 1-5'."
    )
    timezone: Annotated[str, AfterValidator(known_zone)] = about("Such as Europe/Oslo.", "UTC")
    params: dict[str, Any] = about("The params of each run.", {})


class EventDocument(DocumentModel):
    path: str | None = about("The URL's path. It defaults to /<id>/<event>.")
    auth: AuthDocument | None = about("How requests are checked. Without it there is no webhook.")
    key_from: Filled | None = about("The request path of the key, such as body.order.")
    filter: FilterDocument | None = about("Other requests are ignored.")
    dedup: Dedup = about(
        "Keeps one event for each delivery id. `false` turns off a known sender's default."
    )
