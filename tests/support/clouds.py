"""Loopback Bedrock, Vertex, Foundry and Gemini: each one's paths, credentials and own rules."""

import base64
import json
import re
import struct
import zlib
from dataclasses import replace
from urllib.parse import unquote

import realm
from support import anthropic_server as claude
from support import openai_server as gpt
from support.loopback import Reply
from support.streaming import message_events
from support.wires import Chat, Messages

ACCESS_KEY = "AKIAMADEUPFORTESTS00"


def frame(payload, **headers):
    """One message of AWS's binary event stream."""
    fields = b"".join(
        bytes([len(name) + 1])
        + f":{name.replace('_', '-')}\7".encode()
        + struct.pack(">H", len(value))
        + value.encode()
        for name, value in headers.items()
    )
    data = json.dumps(payload).encode()
    lengths = struct.pack(">II", len(fields) + len(data) + 16, len(fields))
    message = lengths + struct.pack(">I", zlib.crc32(lengths)) + fields + data
    return message + struct.pack(">I", zlib.crc32(message))


def stream_error(kind, words):
    return Reply(frame({"message": words}, message_type="exception", exception_type=kind))


def _is_signed(headers, service):
    sent = headers.get("authorization", "")
    scope = rf"AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/\d+/eu-west-1/{service}/aws4_request"
    return sent == f"Bearer {claude.KEY}" or re.match(scope, sent)


class MantleServer(claude.AnthropicServer):
    def __init__(self, replies=(), models=(f"anthropic.{claude.MODEL}",)):
        super().__init__(replies, models)

    def respond(self, path, headers, body):
        if not _is_signed(headers, "bedrock-mantle"):
            return claude.error(403, "The security token included in the request is invalid")
        if path != "/v1/messages":
            return claude.error(404)
        return self.answer(body, headers["anthropic-version"])


class InvokeServer(claude.AnthropicServer):
    def __init__(self, replies=(), models=(f"us.anthropic.{claude.MODEL}",)):
        super().__init__(replies, models)

    def respond(self, path, headers, body):
        if not _is_signed(headers, "bedrock"):
            return Reply({"message": "The security token included in the request is invalid"}, 403)
        model = unquote(re.fullmatch(r"/model/(.+)/invoke-with-response-stream", path)[1])
        if body.keys() & {"model", "stream"} or "anthropic_version" not in body:
            return Reply({"message": "Malformed input request"}, 400)
        if "-4-5" in model and body["anthropic_version"] != "bedrock-2023-05-31":
            return Reply({"message": "Invalid API version"}, 400)
        if model not in self._models:
            return Reply({"message": "The provided model identifier is invalid."}, 400)
        reply = self.answer(body | {"model": model}, body["anthropic_version"])
        if not isinstance(reply.body, dict) or reply.body.get("type") != "message":
            return reply
        plain = reply.body | {"model": model.partition("anthropic.")[2]}
        encoded = (base64.b64encode(json.dumps(e).encode()).decode() for e in message_events(plain))
        frames = (frame({"bytes": it}, message_type="event", event_type="chunk") for it in encoded)
        kind = {"content-type": "application/vnd.amazon.eventstream"}
        return replace(reply, body=b"".join(frames), headers=kind)


class VertexServer(claude.AnthropicServer):
    def respond(self, path, headers, body):
        if headers.get("authorization") != f"Bearer {claude.KEY}":
            return Reply([{"error": {"code": 401, "message": "Invalid credentials"}}], 401)
        place = "/projects/acme/locations/europe-west1/publishers/anthropic/models"
        model = unquote(re.fullmatch(rf"{place}/(.+):streamRawPredict", path)[1])
        return self.answer(body | {"model": model}, body["anthropic_version"])


class FoundryServer(claude.AnthropicServer):
    def respond(self, path, headers, body):
        if claude.KEY not in (headers["api-key"], headers.get("authorization", "")[7:]):
            return claude.error(401, "Access denied due to invalid subscription key")
        if path != "/anthropic/v1/messages":
            return claude.error(404)
        return self.answer(body, headers["anthropic-version"])


class GeminiServer(gpt.OpenAIServer):
    def __init__(self, replies=(), models=("gemini-3-pro-preview",)):
        super().__init__(replies, models)

    def respond(self, path, headers, body):
        if headers["authorization"] != f"Bearer {gpt.KEY}":
            return gemini_error(400, "API key not valid. Please pass a valid API key.")
        if body.keys() & {"prompt_cache_key", "store"} or body.get("reasoning_effort") in (
            "xhigh",
            "max",
        ):
            return gemini_error(400, "Invalid JSON payload received.")
        for calls in filter(None, (message.get("tool_calls") for message in body["messages"])):
            if not calls[0].get("extra_content", {}).get("google", {}).get("thought_signature"):
                return gemini_error(400, "Function call is missing a thought_signature.")
        return self.answer(body, path.replace("/v1beta/openai", "/v1"))


def gemini_error(status, words, *details):
    return Reply([{"error": {"code": status, "message": words, "details": details}}], status)


class Mantle(Messages):
    server, model = MantleServer, f"anthropic.{claude.MODEL}"

    def connect(self, url, model, key=claude.KEY):
        environ = {"AWS_BEARER_TOKEN_BEDROCK": key, "ANTHROPIC_BEDROCK_MANTLE_BASE_URL": url}
        return realm.ModelChoice("bedrock", model), environ | {"AWS_REGION": "eu-west-1"}


class InvokeModel(Messages):
    server, model = InvokeServer, f"us.anthropic.{claude.MODEL}"

    def connect(self, url, model, key=ACCESS_KEY):
        environ = {"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": "made-up-secret"}
        environ |= {"ANTHROPIC_BEDROCK_BASE_URL": url, "AWS_REGION": "eu-west-1"}
        return realm.ModelChoice("bedrock", model), environ


class Vertex(Messages):
    server = VertexServer

    def connect(self, url, model, key=claude.KEY):
        environ = {"CLOUDSDK_AUTH_ACCESS_TOKEN": key, "ANTHROPIC_VERTEX_BASE_URL": url}
        environ |= {"CLOUD_ML_REGION": "europe-west1", "ANTHROPIC_VERTEX_PROJECT_ID": "acme"}
        return realm.ModelChoice("vertex", model), environ


class Foundry(Messages):
    server = FoundryServer

    def connect(self, url, model, key=claude.KEY):
        environ = {
            "ANTHROPIC_FOUNDRY_API_KEY": key,
            "ANTHROPIC_FOUNDRY_BASE_URL": f"{url}/anthropic",
        }
        return realm.ModelChoice("foundry", model), environ


class Gemini(Chat):
    server, model = GeminiServer, "gemini-3-pro-preview"

    def connect(self, url, model, key=gpt.KEY):
        environ = {"GEMINI_API_KEY": key, "GEMINI_BASE_URL": f"{url}/v1beta/openai/"}
        return realm.ModelChoice("gemini", model), environ


CLOUDS = MANTLE, INVOKE_MODEL, VERTEX, FOUNDRY, GEMINI = (
    Mantle(),
    InvokeModel(),
    Vertex(),
    Foundry(),
    Gemini(),
)
