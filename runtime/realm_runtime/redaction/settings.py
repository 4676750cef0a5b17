"""Tells a setting, such as a region or a folder, from a value that may be a secret."""

import os
import re

_NAME_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_CREDENTIAL = re.compile(
    r"""
    PASS(_?W|_?PHRASE|_?CODE|_?KEY) | SECRET | TOKEN(?!IZ) | CREDENTIAL | COOKIE | PIN_?CODE
    | (?<!BY)(?<!COM)(?<!ASK)PASS_ | PWD?_ | (?<!MON)(?<!HOT)KEYS?_ | AUTH(ORIZATION)?_ | OTP_
    | _(PINS?|CREDS?|PRIVATE|SALT|PEPPER|SIG|SIGNATURE|BEARER|JWT|PAT|PSK|MFA|2_FA|CV[CV])_
    | _(ACCESS|SECURITY|VERIFICATION|RECOVERY|BACKUP|INVITE|UNLOCK|ACTIVATION)_?CODES?_
    | _SESSION_?ID_
    """,
    re.VERBOSE,
)
# These speak of a credential, and hold none.
_ABOUT_A_CREDENTIAL = re.compile(
    r"^_(OLD)?PWD_$|_MAX_(.*_)?TOKENS_$|_(SOCK|TTL|TIMEOUT|SECONDS|LENGTH|LIMIT|TYPE|METHOD|MODE)_$"
)

_LONGEST_WORDS = 16
_NUMBER = re.compile(r"[0-9]{1,6}")
_SEPARATOR = re.compile(r"[-_./, ]")
_SMALL_NUMBER = re.compile(r"[0-9]{1,3}[a-z]?")
# Any other word with digits, such as `hunter2`, looks too much like a password.
_NUMBERED_WORD = re.compile(
    r"""
    ( x|v|amd|arm|aarch|win|utf|py|python|node|java|ubuntu|debian|sqlite|ec|s|sha|ipv|http|oauth
    | (north|south|east|west|central)+(us)? ) [0-9]{1,3}
    """,
    re.IGNORECASE | re.VERBOSE,
)
_CAMEL_CASE = re.compile(r"[a-z]?([A-Z][a-z]{2,})+")
_UNLIKE_A_WORD = re.compile(
    r"^[a-f]{6,}$|^(?=.{6}).*([b-df-hj-np-tv-xz]{5}|q[^ul]|j[b-df-hk-np-rt-z]|[b-df-hj-mp-tvwz]x)"
)


def is_setting(name: str, value: str) -> bool:
    value = value.strip()
    return not _suggests_a_credential(name) and bool(
        _NUMBER.fullmatch(value) or _is_plain_words(value) or _is_paths(name, value)
    )


def _suggests_a_credential(name: str) -> bool:
    parts = f"_{'_'.join(_NAME_PART.findall(name)).upper()}_"
    return bool(_CREDENTIAL.search(parts)) and not _ABOUT_A_CREDENTIAL.search(parts)


def _is_plain_words(value: str) -> bool:
    words = [part for part in _SEPARATOR.split(value) if not _SMALL_NUMBER.fullmatch(part)]
    return len(value) <= _LONGEST_WORDS and bool(words) and all(map(_is_word, words))


def _is_word(text: str) -> bool:
    if not text.isalpha():
        return bool(_NUMBERED_WORD.fullmatch(text))
    is_cased_as_one = text in (text.lower(), text.upper(), text.title())
    return bool(is_cased_as_one or _CAMEL_CASE.fullmatch(text)) and not _UNLIKE_A_WORD.search(
        text.lower()
    )


def _is_paths(name: str, value: str) -> bool:
    """A search path always lists some folders that are not there."""
    entries = value.split(os.pathsep)
    is_list = name.endswith("PATH") or all(entry[:1] in ("", "/", "~", ".") for entry in entries)
    paths = {value, *entries} if is_list else {value}
    # Path.exists would raise for a long name or a closed folder.
    return any(path.startswith("/") and os.path.exists(path) for path in paths)  # noqa: PTH110
