from realm_runtime.redaction import Redactor
from realm_runtime.redaction.environment import environment_secrets


def for_environment(environ):
    return Redactor(environment_secrets(environ))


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
