"""Claude on Bedrock, Vertex and Foundry, and Gemini: credentials, names, prices and errors."""

import json
from dataclasses import replace

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

import realm
from realm_runtime.models import check_choice
from realm_runtime.models.conversation import ModelRequest, UserTurn
from support import anthropic_server as claude
from support import openai_server as gpt
from support.asking import outcomes
from support.clouds import (
    ACCESS_KEY,
    CLOUDS,
    FOUNDRY,
    GEMINI,
    INVOKE_MODEL,
    MANTLE,
    VERTEX,
    gemini_error,
    stream_error,
)
from support.loopback import Reply, ScriptedServer
from support.short import Site
from support.wires import named, why_stopped
from support.workflows import COUNT, agent, compiled

GOOD = '{"count": 1}'
MILLION = {"input_tokens": 1_000_000, "output_tokens": 0}


@pytest.fixture
def drive(tmp_path, home):
    def drive(choice, environ, **keys):
        (tmp_path / "pyproject.toml").touch()
        step = agent(**{"input_schema": COUNT, "retry": {"max_attempts": 1}, **keys})
        with realm.Realm(home, environ=environ) as store:
            run = store.start(compiled(tmp_path, {"a": step}))
            return store.drive(run.run_id, realm.AgentOptions(choice))

    return drive


def without(environ, *names):
    return {name: value for name, value in environ.items() if name not in names}


@pytest.mark.parametrize(
    ("wire", "model", "usd"),
    [
        (MANTLE, MANTLE.model, 2.2),
        (INVOKE_MODEL, INVOKE_MODEL.model, 2.2),
        (INVOKE_MODEL, f"global.anthropic.{claude.MODEL}", 2),
        (VERTEX, claude.MODEL, 2),
        (FOUNDRY, claude.MODEL, 2),
    ],
    ids=named,
)
def test_each_cloud_has_its_own_price_and_the_models_own_cap(drive, wire, model, usd):
    with wire.server([claude.message(claude.text(GOOD), usage=MILLION)], [model]) as server:
        run = drive(*wire.connect(server.url, model))
    assert (run.cost["usd"], server.requests[0]["max_tokens"]) == (pytest.approx(usd), 64_000)


@pytest.mark.parametrize(
    ("wire", "model"),
    [
        (INVOKE_MODEL, "us.anthropic.claude-haiku-4-5-20251001-v1:0"),
        (VERTEX, "claude-haiku-4-5@20251001"),
        (FOUNDRY, "claude-haiku-4-5"),
    ],
    ids=named,
)
def test_an_older_model_takes_a_temperature_on_each_cloud(drive, wire, model):
    with wire.server([wire.says(GOOD)], [model]) as server:
        assert drive(*wire.connect(server.url, model), temperature=0).phase == "completed"
    assert server.requests[0]["temperature"] == 0


def test_mantle_signs_with_aws_keys_and_takes_a_plain_name(drive):
    with MANTLE.server([MANTLE.says(GOOD)]) as server:
        choice, environ = MANTLE.connect(server.url, claude.MODEL)
        keys = {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": "made-up-secret"}
        assert (
            drive(choice, without(environ, "AWS_BEARER_TOKEN_BEDROCK") | keys).phase == "completed"
        )
    assert server.received[0].headers["authorization"].startswith("AWS4-HMAC-SHA256")


@pytest.mark.parametrize(
    ("error", "kind"),
    [("throttlingException", "rate_limited"), ("validationException", "rejected")],
)
def test_bedrocks_errors_in_a_stream_are_told_apart(error, kind):
    assert outcomes(INVOKE_MODEL, [stream_error(error, "No.")]) == [kind]


def test_vertex_gets_a_token_for_a_service_account(drive, tmp_path, monkeypatch):
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    with (
        Site(lambda _: {"access_token": claude.KEY, "expires_in": 3600}) as google,
        VERTEX.server([VERTEX.says(GOOD)]) as server,
    ):
        account = {
            "type": "service_account",
            "client_email": "realm@acme.invalid",
            "project_id": "acme",
        }
        account |= {"private_key": key.decode(), "token_uri": google.url}
        (file := tmp_path / "account.json").write_text(json.dumps(account))
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(file))
        choice, environ = VERTEX.connect(server.url, VERTEX.model)
        assert drive(choice, without(environ, "CLOUDSDK_AUTH_ACCESS_TOKEN")).phase == "completed"


def test_foundry_gets_an_entra_token_and_an_alias_names_the_deployment(
    drive, tmp_path, monkeypatch
):
    token = {
        "access_token": claude.KEY,
        "expires_on": 4102444800,
        "resource": "https://ai.azure.com",
    }
    alias = {"model": f"foundry:{claude.MODEL}", "deployment": "team-a"}
    (tmp_path / "realm.yaml").write_text(json.dumps({"version": 1, "models": {"m": alias}}))
    with Site(lambda _: token) as entra, FOUNDRY.server([FOUNDRY.says(GOOD)], ["team-a"]) as server:
        made_up = {
            "IDENTITY_ENDPOINT": entra.url,
            "IDENTITY_HEADER": "made-up",
            "AZURE_TOKEN_CREDENTIALS": "ManagedIdentityCredential",
        }
        for name, value in made_up.items():
            monkeypatch.setenv(name, value)
        choice, environ = FOUNDRY.connect(server.url, FOUNDRY.model)
        run = drive(choice, without(environ, "ANTHROPIC_FOUNDRY_API_KEY"), model="m")
    assert (run.phase, server.requests[0]["max_tokens"]) == ("completed", 64_000)
    assert run.cost["usd"] > 0


def test_credentials_that_a_library_cannot_use_give_a_way_out(drive, tmp_path, monkeypatch):
    (broken := tmp_path / "account.json").write_text("{")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(broken))
    with VERTEX.server() as server:
        choice, environ = VERTEX.connect(server.url, VERTEX.model)
        run = drive(choice, without(environ, "CLOUDSDK_AUTH_ACCESS_TOKEN"))
    assert (why_stopped(run), server.requests, run.cost["requests"]) == ("no_credentials", [], 0)
    assert "gcloud auth" in run.diagnostics[0].hint


@pytest.mark.parametrize("wire", CLOUDS, ids=named)
def test_a_dotenv_file_works_whole_but_cannot_redirect_anothers_credentials(drive, tmp_path, wire):
    with wire.server([wire.says(GOOD)]) as server:
        choice, environ = wire.connect(server.url, wire.model)
        (tmp_path / ".env").write_text("".join(f"{k}={v}\n" for k, v in environ.items()))
        assert drive(choice, {}).phase == "completed"
        [address] = (name for name in environ if name.endswith("BASE_URL"))
        (tmp_path / ".env").write_text(f"{address}={environ[address]}\n")
        [fault] = drive(choice, without(environ, address)).diagnostics
    assert (fault.code, len(server.requests)) == ("PROVIDER_SETTING_INVALID", 1)


def test_a_token_that_a_refusal_echoes_is_hidden_though_realm_never_had_it(
    drive, tmp_path, monkeypatch
):
    profile = "[default]\naws_access_key_id=a\naws_secret_access_key=b\naws_session_token=tok-4471x"
    (tmp_path / "aws").write_text(profile)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "aws"))
    with ScriptedServer(Reply({"message": "Bad token: tok-4471x"}, 403)) as server:
        choice, environ = INVOKE_MODEL.connect(server.url, INVOKE_MODEL.model)
        run = drive(choice, without(environ, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"))
    assert server.received[0].headers["x-amz-security-token"] == "tok-4471x"
    assert "Bad token: [REDACTED]" in run.diagnostics[0].message


def test_a_dotenv_files_access_key_is_not_joined_by_the_shells_token(drive, tmp_path):
    with INVOKE_MODEL.server([INVOKE_MODEL.says(GOOD)]) as server:
        choice, environ = INVOKE_MODEL.connect(server.url, INVOKE_MODEL.model)
        (tmp_path / ".env").write_text("".join(f"{k}={v}\n" for k, v in environ.items()))
        drive(choice, {"AWS_SESSION_TOKEN": "of-the-shell"})
    assert "of-the-shell" not in str(server.received[0].headers.values())


@pytest.mark.parametrize("wire", CLOUDS, ids=named)
def test_headers_for_the_sdks_maker_do_not_go_to_a_cloud(drive, wire, monkeypatch):
    own = {f"{sdk}_CUSTOM_HEADERS": "X-Gateway-Key: own-4471" for sdk in ("ANTHROPIC", "OPENAI")}
    for name, value in (
        own | {"OPENAI_ORG_ID": "org-4471", "ANTHROPIC_API_KEY": "sk-4471"}
    ).items():
        monkeypatch.setenv(name, value)
    with wire.server([wire.says(GOOD)]) as server:
        choice, environ = wire.connect(server.url, wire.model)
        assert drive(choice, environ | own).phase == "completed"
    assert "4471" not in str(server.received[0].headers.values()).replace(server.url[7:], "")


@pytest.mark.parametrize(
    ("choice", "environ", "said"),
    [
        (realm.ModelChoice("vertex", claude.MODEL), {}, "CLOUD_ML_REGION is not set"),
        (realm.ModelChoice("vertex", "gemini-3-pro"), {}, "gemini:NAME"),
        (realm.ModelChoice("foundry", claude.MODEL), {}, "ANTHROPIC_FOUNDRY_RESOURCE is not set"),
        (realm.ModelChoice("bedrock", claude.MODEL), {"AWS_REGION": "x.example/"}, "may hold only"),
        (
            realm.ModelChoice("bedrock", claude.MODEL, base_url="http://127.0.0.1:9"),
            {},
            "key_variable",
        ),
        (realm.ModelChoice("gemini", "gemini-3-pro"), {}, "GEMINI_API_KEY is not set"),
    ],
)
def test_a_missing_or_unsafe_setting_is_named_before_any_request(choice, environ, said):
    with pytest.raises(realm.RealmError, match=said):
        check_choice(choice, environ)


def test_a_missing_library_names_its_extra(monkeypatch):
    monkeypatch.setattr("realm_runtime.models.clouds.find_spec", lambda _: None)
    with pytest.raises(realm.RealmError, match="extra 'bedrock'"):
        check_choice(*INVOKE_MODEL.connect("http://127.0.0.1:9", INVOKE_MODEL.model))


def test_gemini_is_waited_for_as_it_asks_and_sent_an_effort_that_it_has(drive):
    busy = gemini_error(429, "You exceeded your current quota.", {"retryDelay": "41s"})
    with GEMINI.server([busy]) as server:
        [fault] = drive(*GEMINI.connect(server.url, GEMINI.model), effort="max").diagnostics
    assert (fault.details["retry_after"], server.requests[0]["reasoning_effort"]) == (41, "high")
    assert fault.message.endswith("HTTP 429, You exceeded your current quota.")


def test_gemini_gets_its_own_signature_back():
    signed = gpt.chat_call("t") | {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    [turn] = outcomes(GEMINI, [gpt.completion(None, signed, gpt.chat_call("u"))])
    provider = check_choice(*GEMINI.connect("http://127.0.0.1:9", GEMINI.model))()
    request = ModelRequest("a", "", (UserTurn("Go."), turn, replace(turn, native=None)))
    own, foreign = (
        it["tool_calls"][0]["extra_content"] for it in provider.body(request)["messages"][1:]
    )
    assert (own, "skip_" in str(foreign)) == (signed["extra_content"], True)
