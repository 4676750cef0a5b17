"""The `slack` adapter: posts to one incoming webhook."""

import html

from realm_grammar.values import JsonObject
from realm_runtime.adapters import settings
from realm_runtime.adapters.contract import Cancellation
from realm_runtime.adapters.errors import bad_param, unknown_operation
from realm_runtime.adapters.web import Site
from realm_runtime.codes import Code

_CODES = {
    401: Code.SERVICE_AUTH_FAILED,
    403: Code.SERVICE_AUTH_FAILED,  # invalid_token, action_prohibited
    404: Code.SERVICE_NOT_FOUND,
    410: Code.SERVICE_NOT_FOUND,  # channel_is_archived
}


class SlackAdapter:
    config_schema = settings.NO_STEP_CONFIG

    def __init__(self, config: JsonObject) -> None:
        config = settings.section(config, "config", "webhook_url")
        self._site = Site(settings.address(config.get("webhook_url"), "webhook_url"), {})

    async def create(
        self, operation: str, params: JsonObject, config: JsonObject, signal: Cancellation
    ) -> JsonObject:
        if operation != "post_message":
            known = ["post_message"]
            raise unknown_operation("slack", operation, known, Code.ADAPTER_OP_UNSUPPORTED)
        url, key = self._site.url(""), config["idempotency_key"]
        # No redirect is followed: the message would not have been posted.
        reply = await self._site.send_once("POST", url, signal, _message(params), {}, key)
        if reply.status != 200 or reply.body.strip() != b"ok":
            raise self._site.failure(reply, "'post_message'", _CODES.get(reply.status))
        return {"status": reply.status, "data": {"ok": True}}


def _message(params: JsonObject) -> JsonObject:
    text, blocks = params.get("text"), params.get("blocks")
    if not isinstance(text, str) or not (text.strip() or blocks):
        raise bad_param("text", "text that is not empty")
    if blocks is not None and not isinstance(blocks, list):
        raise bad_param("blocks", "a list of Block Kit blocks")
    # Slack reads <...> as a mention or a link, and decodes just &amp;, &lt; and &gt;.
    return {"text": html.escape(text, quote=False), **({"blocks": blocks} if blocks else {})}
