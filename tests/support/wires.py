"""The three wire formats, so that one test can speak each."""

import realm
from support import anthropic_server as claude
from support import openai_server as gpt


class Messages:
    server, model, error = claude.AnthropicServer, claude.MODEL, staticmethod(claude.error)
    too_long = claude.error(400, "prompt is too long: 250000 tokens > 200000 maximum")
    no_credit = claude.error(400, "Your credit balance is too low to access the API.")
    thinking, enforced = "signature", "output_config"

    def connect(self, url, model, key=claude.KEY):
        environ = {"ANTHROPIC_API_KEY": key, "ANTHROPIC_BASE_URL": url}
        return realm.ModelChoice("anthropic", model), environ

    def says(self, words, stop=None):
        usage = {"input_tokens": 3, "output_tokens": 5, "cache_read_input_tokens": 6}
        usage["cache_creation_input_tokens"] = 1
        return claude.message(claude.text(words), stop=stop, usage=usage)

    def echoes(self, *texts, cut=False):
        calls = (claude.tool_use("test__echo", {"text": words}) for words in texts)
        return claude.message(claude.thinking(), *calls, stop="max_tokens" if cut else None)

    def calls(self, *asked):
        return claude.message(claude.thinking(), *(claude.tool_use(*each) for each in asked))

    def results(self, request):
        return [b["content"] for b in request["messages"][-1]["content"] if "tool_use_id" in b]


class Responses:
    server, model, error = gpt.OpenAIServer, gpt.MODEL, staticmethod(gpt.error)
    too_long = gpt.error(400, "Your input is too large.", "context_length_exceeded")
    no_credit = gpt.error(429, "You exceeded your current quota.", "insufficient_quota")
    thinking, enforced = '"encrypted_content"', "json_schema"

    def connect(self, url, model, key=gpt.KEY):
        environ = {"OPENAI_API_KEY": key, "OPENAI_BASE_URL": f"{url}/v1"}
        return realm.ModelChoice("openai", model), environ

    def says(self, words, stop=None):
        details = {"cached_tokens": 6, "cache_write_tokens": 1}
        usage = {"input_tokens": 10, "output_tokens": 5, "input_tokens_details": details}
        return gpt.response(gpt.text(words), incomplete=stop, usage=usage)

    def echoes(self, *texts, cut=False):
        calls = (gpt.function_call("test__echo", {"text": words}) for words in texts)
        return gpt.response(
            gpt.reasoning(), *calls, incomplete="max_output_tokens" if cut else None
        )

    def calls(self, *asked):
        return gpt.response(gpt.reasoning(), *(gpt.function_call(*each) for each in asked))

    def results(self, request):
        return [item["output"] for item in request["input"] if "output" in item]


class Chat(Responses):
    too_long = gpt.error(400, "the request exceeds the available context size", 400)
    thinking = "reasoning_content"

    def connect(self, url, model, key=gpt.KEY):
        choice = realm.ModelChoice("openai", model, base_url=f"{url}/v1", strict_base_url=True)
        return choice, super().connect(url, model, key)[1]

    def says(self, words, stop=None):
        details = {"cached_tokens": 6, "cache_write_tokens": 1}
        usage = {"prompt_tokens": 10, "completion_tokens": 5, "prompt_tokens_details": details}
        return gpt.completion(words, finish=stop, usage=usage)

    def echoes(self, *texts, cut=False):
        calls = (gpt.chat_call("test__echo", {"text": words}) for words in texts)
        finish = "length" if cut else None
        return gpt.completion(None, *calls, finish=finish, reasoning_content="Hm.")

    def calls(self, *asked):
        return gpt.completion(None, *(gpt.chat_call(*each) for each in asked), reasoning_content="")

    def results(self, request):
        return [entry["content"] for entry in request["messages"] if entry["role"] == "tool"]


MESSAGES, RESPONSES, CHAT = Messages(), Responses(), Chat()


def named(value):
    return type(value).__name__ if isinstance(value, Messages | Responses) else None


def why_stopped(run):
    """The kind of the one message of a run that was left open."""
    (diagnostic,) = (each for each in run.diagnostics if each.severity == "error")
    assert run.phase == "running"
    assert diagnostic.hint
    return diagnostic.details["kind"]
