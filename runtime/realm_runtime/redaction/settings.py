"""Tells a setting, such as a region or a folder, from a value that may be a secret."""

import os
import re

from realm_runtime.redaction.parts import without_passwords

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

_PLACE_NAME = re.compile(r"_(BRANCH|REF|TAG|HOST|HOSTNAME|BUCKET|PATH|DIR|FOLDER|FILE|REPO)_")

_LONGEST_WORDS = 16
_LONGEST_PART = 24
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
_CAMEL_CASE = re.compile(r"[a-z]*([A-Z][a-z]{2,})+[0-9]*$")
_UNLIKE_A_WORD = re.compile(r"^[0-9a-f]{8,}$|[b-df-hj-np-tv-xz]{7}")

_HOST = r"[\w-]+(\.[\w-]+)+(:[0-9]{1,5})?|[\w-]+:[0-9]{2,5}"
_EMAIL = rf"[\w.+'-]+@({_HOST})"
_ADDRESSES = re.compile(rf"([\w .\"']*<{_EMAIL}>|{_EMAIL})([,;] ?{_EMAIL})*")
# A URL here has no password, query or fragment.
_PLACE = re.compile(
    rf"[a-z][a-z0-9+]*://[\w.@:/~%+\[\]-]+|(git@[\w.-]+:)?[\w.~ +-]*/[\w.~/ +-]*|{_HOST}"
)
_NUMBERED = re.compile(r"[0-9]{0,2}[^\W\d]+[0-9]{0,4}[a-z]?")


def is_setting(name: str, value: str) -> bool:
    """By its value, for a variable whose name suggests no credential."""
    value = value.strip()
    return bool(
        _NUMBER.fullmatch(value)
        or _ADDRESSES.fullmatch(value)
        or _is_plain_words(value)
        or _is_plain_place(name, value)
        or _is_paths(name, value)
    )


def is_token(value: str) -> bool:
    """Whether it is one generated word, and so names no place."""
    return bool(re.fullmatch(r"[\w.=+-]{16,}", value)) and not _is_plain_place("HOST", value)


def suggests_a_credential(name: str) -> bool:
    return bool(_CREDENTIAL.search(_parts(name))) and not _ABOUT_A_CREDENTIAL.search(_parts(name))


def _parts(name: str) -> str:
    return f"_{'_'.join(_NAME_PART.findall(name)).upper()}_"


def _is_plain_words(value: str) -> bool:
    words = [part for part in _SEPARATOR.split(value) if not _SMALL_NUMBER.fullmatch(part)]
    is_plain = all(_is_word(it) if it.isalpha() else _NUMBERED_WORD.fullmatch(it) for it in words)
    return len(value) <= _LONGEST_WORDS and bool(words) and is_plain


def _is_plain_place(name: str, value: str) -> bool:
    """A host, a path, a branch or a URL, of which no part looks generated."""
    is_named_so = _PLACE_NAME.search(_parts(name)) and re.fullmatch(r"[\w.-]+", value)
    if not (is_named_so or _PLACE.fullmatch(value)) or without_passwords(value) != value:
        return False
    parts = re.findall(r"[^\W_]+", value)
    return all(
        (p.isdigit() and len(p) <= 8) or (_NUMBERED.fullmatch(p) and _is_word(p)) for p in parts
    )


def _is_word(text: str) -> bool:
    is_cased_as_one = text in (text.lower(), text.upper(), text.title())
    is_generated = len(text) > _LONGEST_PART or _UNLIKE_A_WORD.search(text.lower())
    return bool(is_cased_as_one or _CAMEL_CASE.match(text)) and not is_generated


def _is_paths(name: str, value: str) -> bool:
    """A search path always lists some folders that are not there."""
    entries = value.split(os.pathsep)
    is_list = name.endswith("PATH") or all(entry[:1] in ("", "/", "~", ".") for entry in entries)
    paths = {value, *entries} if is_list else {value}
    # Path.exists would raise for a long name or a closed folder.
    return any(path.startswith("/") and os.path.exists(path) for path in paths)  # noqa: PTH110
