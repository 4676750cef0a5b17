"""The parts of a value that give it away on their own."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from realm_runtime.redaction.environment import may_be_secret
from realm_runtime.redaction.escapes import join_surrogates
from realm_runtime.redaction.spellings import SHORTEST_SPELLING

_SHORTEST_PART = 8
_SHORTEST_BESIDE_AMPERSAND = 6

_JSON_ESCAPE = re.compile(r'\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|[nrtbf/\\"])')
_QUOTING_ESCAPE = re.compile(r"""\\([\\'"t])""")
_CONTROLS = dict(zip("nrtbf", "\n\r\t\b\f", strict=True))

_URL_LOGIN = re.compile(
    r"://(?P<user>[^\s:/?#]*)(?::(?P<password>[^\s/]*|(?!\d+/)[^\s@]{1,256}))?@"
)
_PASSWORD_SETTING = re.compile(
    r"""(?:^|[;?&\s])
    (?=(?P<pair> (?:password|passwd|pwd|(?:account|sharedaccess|api_?)key|(?:client_)?secret
                |(?:access_)?token|sig) [ ]?=[ ]?
      (?P<password> "[^"]*" | '[^']*' | \{[^{}]*\} | [^;\r\n]{1,4096} )))""",
    re.VERBOSE | re.IGNORECASE,
)
_AUTHORIZATION = re.compile(
    r"(?:^|: ?)(?i:bearer +|(?:basic|token) +(?!(?-i:[A-Z]?[a-z]+)\r?$))(\S+)\r?$", re.MULTILINE
)


def environment_parts(value: str) -> set[str]:
    """The value must be one that `private_values` has not exempted."""
    if len(value) < SHORTEST_SPELLING:
        return set()
    # postgres://postgres:postgres@db has a password that the address shows anyway.
    shown = {value.partition("://")[0]} | {
        login["user"] for login in _URL_LOGIN.finditer(value) if login["password"]
    }
    credentials = {part for part in _credentials(value) if may_be_secret(part)} - shown
    return {value, *_lines_and_readings(value), *credentials}


def declared_parts(value: str) -> set[str]:
    parts = {value, *_lines_and_readings(value), *_credentials(value), *_shell_remains(value)}
    return {part for part in parts if len(part) >= SHORTEST_SPELLING}


def without_passwords(value: str) -> str:
    """What stays the same of a URL or a connection string when its password is rotated."""
    value = _URL_LOGIN.sub(lambda login: f"://{login['user'] if login['password'] else ''}@", value)
    for setting in list(_PASSWORD_SETTING.finditer(value)):
        value = value.replace(re.split(r"&| \w+=", setting["pair"])[0], "")
    return _AUTHORIZATION.sub("", value)


def _lines_and_readings(value: str) -> Iterator[str]:
    read = join_surrogates(_JSON_ESCAPE.sub(_read, value))
    if len(read) >= _SHORTEST_PART:
        yield read
    for line in re.split(r"[\r\n]", f"{value}\n{read}"):
        if len(line := line.strip()) >= _SHORTEST_PART and line.split() == [line]:
            yield line


def _shell_remains(value: str) -> Iterator[str]:
    """What is left of a value that a shell has split or unquoted."""
    if len(value) > _SHORTEST_PART and value[0] == value[-1] == '"':
        yield value[1:-1]
    if "&+" in value:
        cut = value.index("&+") + 2
        halves = [value[:cut], value[cut + 1 :]]
    else:
        cut = value.rfind("&") + 1
        halves = [value[:cut], value[cut:]]
    yield from (half for half in halves if len(half) >= _SHORTEST_BESIDE_AMPERSAND)
    readings = [_QUOTING_ESCAPE.sub(_read, value)]
    for mark in "\\^":
        readings.append(value.replace(mark, ""))
        readings.append(mark.join(piece.replace(mark, "") for piece in value.split(mark * 2)))
    yield from (reading for reading in readings if len(reading) >= _SHORTEST_PART)


def _credentials(value: str) -> Iterator[str]:
    """The password of a URL or connection string, and the token of a header."""
    for login in _URL_LOGIN.finditer(value):
        user, password = login["user"], login["password"]
        if password:
            for part in (password, f"{user}:{password}"):
                yield from (part, unquote(part))
            yield value.partition("?")[0] if "?" in value[login.end() :] else value
        if len(user) >= 2 * _SHORTEST_PART:  # A token in the user's place.
            yield user
    for setting in _PASSWORD_SETTING.finditer(value):
        password = setting["password"]
        if password[0] + password[-1] in ('""', "''", "{}"):
            yield password[1:-1]
        elif setting[0] in ("?", "&"):
            password = password.partition("&")[0]
            yield from (password, unquote(password))
        else:
            # Settings end at `;` in some formats and at a blank in others.
            yield from (password, re.split(r" \w+=", password)[0], setting["pair"])
    yield from _AUTHORIZATION.findall(value.strip())


def _read(escape: re.Match[str]) -> str:
    body = escape[1]
    return chr(int(body[1:], 16)) if len(body) > 1 else _CONTROLS.get(body, body)
