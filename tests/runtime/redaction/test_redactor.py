from concurrent.futures import ThreadPoolExecutor

import pytest

from realm_runtime.redaction import MASK, Redactor
from realm_runtime.redaction.sources import redactor_from


def for_environment(environ):
    return redactor_from(environ | {"REALM_REDACT": "all"}, {})


def test_environment_values_are_hidden_in_text_keys_and_values():
    redactor = for_environment({"TOKEN": "plum-7341"})
    assert redactor.value({"plum-7341": ["a plum-7341 b", 3]}) == {
        "[REDACTED]": ["a [REDACTED] b", 3]
    }


def test_values_that_are_no_secret_stay():
    environ = {
        "SHORT": "abcd",
        "FLAG": "false",
        "VERSION": "11.8.0",
        "npm_package_name": "picnic",
        "GITHUB_REPOSITORY": "octo/picnic",
        "REGION": "moor-west",
        "REALM_NOT_SECRET": "OTHER, REGION",
    }
    text = " ".join(environ.values())
    assert for_environment(environ).text(text) == text


def test_only_the_home_part_of_a_path_is_hidden():
    redactor = for_environment({"HOME": "/home/pat", "PWD": "/home/pat/notes"})
    assert redactor.text("/home/pat/notes/a.md") == "[REDACTED]/notes/a.md"


def test_a_value_is_hidden_when_trimmed_printed_by_lines_or_sent_as_a_number():
    environ = {"KEY": "plum-7341\n", "PEM": "BEGIN KEY\nbW90aC1sYW50\nEND KEY", "PIN": "987654321"}
    found = for_environment(environ).value(["plum-7341", "bW90aC1sYW50", 987654321])
    assert found == ["[REDACTED]"] * 3


def test_a_declared_secret_has_a_lower_limit_and_no_exemptions():
    values = {"A": "k3yz", "B": "false", "C": "11.8.0", "D": "xyz"}
    text = " ".join(values.values())
    assert for_environment(values).text(text) == text
    assert Redactor({}, values).text(text) == f"{MASK} {MASK} {MASK} xyz"


def test_only_a_declared_secret_is_hidden_in_parts():
    values = {"KEY": "moss-one&fern-two"}
    assert Redactor(values).text("fern-two") == "fern-two"
    assert Redactor({}, values).text("fern-two") == MASK


@pytest.mark.parametrize(
    ("value", "credential"),
    [
        ("postgres://app:t4ngy%40Rhubarb@db/books", "t4ngy@Rhubarb"),
        ("redis://:pl@um-7341@cache:6379", "pl@um-7341"),
        ("https://tok_0123456789abcdef@git.example/a.git", "tok_0123456789abcdef"),
        ("https://api.example/v1?token=plum-7341&page=2", "plum-7341"),
        ("https://api.example/v1?token=pear-1234&sig=plum-7341", "plum-7341"),
        ("amqp://app:plum/7341@queue/main", "plum/7341"),
        ("Server=db;Password=plum 7341;Encrypt=true", "plum 7341"),
        ("Driver={x};PWD={plum;7341};UID=app", "plum;7341"),
        ("host=db password=plum-7341 user=app", "plum-7341"),
        ("Bearer plum-7341", "plum-7341"),
        ("Authorization: Bearer plum-7341", "plum-7341"),
    ],
)
def test_a_credential_inside_a_value_is_hidden_on_its_own(value, credential):
    for redactor in (Redactor({"V": value}), Redactor({}, {"V": value})):
        assert redactor.text(f"<{credential}>") == f"<{MASK}>"


def test_prose_and_code_survive_short_common_and_blank_values():
    environ = {
        "GREETING": "hello",
        "APP_ENV": "production",
        "INDENT": "        ",
        "QUOTES": '"" ""',
        "PADDED": "    a",
        "LINE": "bash\n",
        "QUOTED": '"the"',
        "TEMPLATE": "$SHELL",
        "SPACED": "log in",
        "PLAN": "basic output",
        "PREFIX": "/usr/local",
        "PWD": "/work",
        "HOME": "/root",
        "_": "/usr/bin/env",
        "RUNNER_USER": "runner",
        "DATABASE_URL": "postgres://postgres:postgres@db/app",
    }
    text = """#!/usr/bin/env bash
        assert "the" shell output, SHELL and login on a production runner with postgres
        are in /usr/local/bin, .github/workflows and <root>/roots</root>"""
    assert for_environment(environ).text(text) == text.replace('"the"', MASK)
    assert for_environment(environ).text("cd /work/a /root") == f"cd {MASK}/a {MASK}"


def test_names_are_those_of_the_secrets_found():
    redactor = Redactor({"ENV": "plum-7341", "UNUSED": "pear-1234"}, {"PIN": "98765"})
    value = {"plum%2D7341": [{"pin": 98765}, None]}
    assert redactor.names_in(value) == ["ENV", "PIN"]
    assert redactor.names_in(value, declared_only=True) == ["PIN"]
    assert redactor.names_in(redactor.value(value)) == []


def test_keys_that_become_the_same_keep_their_entries():
    redactor = Redactor({"A": "plum-7341", "B": "pear-1234"})
    assert redactor.value({"plum-7341": 1, "pear-1234": 2}) == {MASK: 1, f"{MASK} (2)": 2}


def test_overlapping_secrets_are_hidden_whole():
    redactor = Redactor({"A": "plum-7341", "B": "7341-pear", "C": "ab" * 10})
    assert redactor.text(f"(plum-7341-pear) ({'ab' * 5000})") == f"({MASK}) ({MASK})"


def test_a_secret_that_reads_as_a_few_characters_does_not_hide_those():
    redactor = Redactor({}, {"A": "'%41"})
    assert redactor.text("&#x27;%41 'A") == f"{MASK} 'A"


def test_a_mask_is_never_masked():
    assert Redactor({"A": "REDACTED"}).text(f"{MASK} REDACTED") == f"{MASK} {MASK}"


def test_lone_surrogates_pass_through_and_can_be_secret():
    redactor = Redactor({"A": "plum\udc80-7341"})
    assert redactor.text("\ud800 plum\udc80-7341 plum\\udc80-7341") == f"\ud800 {MASK} {MASK}"


def test_threads_share_a_redactor_from_its_first_use():
    redactor = Redactor({"A": "plum-7341"})
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(redactor.text, (f"{n} plum%2D7341" for n in range(400))))
    assert found == [f"{n} {MASK}" for n in range(400)]
