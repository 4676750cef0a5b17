"""Tells a setting, such as a region or a folder, from a value that may be a secret."""

import os
import re

from realm_grammar.limits import MIB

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
_NUMBER = re.compile(r"[0-9]{1,6}|[1-9][0-9]{0,2}0{4,12}")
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
_CAMEL_CASE = re.compile(r"[A-Z]?[a-z]+([A-Z][a-z]{2,})+")
_UNLIKE_A_WORD = re.compile(r"[b-df-hj-np-tv-xz]{5}|q[^ul]|[b-df-hj-mp-tvwz]x")

_HOST = r"(([\w-]+\.)+([a-z]{2,}|[A-Z]{2,})|[0-9]{1,3}(\.[0-9]{1,3}){3})"
_PORT, _PATH = r"(:[0-9]{2,5})", r"(/@?[\w.~%:-]*)*"
_PLACE = re.compile(
    rf"""
    [a-z][a-z0-9+:]*://([\w.-]+@)?([\w.-]*|\[[0-9a-f:]+\]){_PORT}?{_PATH}  # A URL.
    | {_HOST}{_PORT}?{_PATH} | [a-z][a-z0-9_-]*{_PORT}                     # A host.
    | [\w.+'-]+@{_HOST}(:[\w.~-]*/[\w./-]+)?                               # E-mail, or a remote.
    | [\w .'"-]*<[\w.+'-]+@{_HOST}>
    | ([A-Z]:)?[\w.~ -]*([/\\]@?[\w.~ -]*)+                                # A path or a branch.
    """,
    re.VERBOSE,
)
_NUMBERED = re.compile(r"[0-9]{1,14}|[0-9]{0,2}(?P<word>[^\W\d]+)([0-9]{1,6}[a-z]?)?")
_HEX = re.compile(r"\b(?![0-9]+\b)[0-9a-f]{8,}\b|-[0-9a-f]{4}-[0-9a-f]{12}", re.IGNORECASE)


def is_setting(name: str, value: str) -> bool:
    """By its value, for a variable whose name suggests no credential."""
    value = value.strip()
    is_plain = _is_amount(value) or _is_plain_words(value) or _is_paths(name, value)
    return bool(is_plain) or all(_is_plain_place(name, it) for it in re.split(r"[,;] ?", value))


def is_token(value: str) -> bool:
    """Whether it is one generated word, and so names no place."""
    return bool(re.fullmatch(r"[\w.=+-]{16,}", value)) and not _is_plain_place("HOST", value)


def suggests_a_credential(name: str) -> bool:
    return bool(_CREDENTIAL.search(_parts(name))) and not _ABOUT_A_CREDENTIAL.search(_parts(name))


def _parts(name: str) -> str:
    return f"_{'_'.join(_NAME_PART.findall(name)).upper()}_"


def _is_amount(value: str) -> bool:
    """A longer number may be a code, unless it is round, in tens or in MiB."""
    is_size = re.fullmatch("[1-9][0-9]{6,12}", value) and int(value) % MIB == 0
    return bool(is_size or _NUMBER.fullmatch(value))


def _is_plain_words(value: str) -> bool:
    words = [part for part in _SEPARATOR.split(value) if not _SMALL_NUMBER.fullmatch(part)]
    is_plain = all(_is_word(w, 6) if w.isalpha() else _NUMBERED_WORD.fullmatch(w) for w in words)
    return len(value) <= _LONGEST_WORDS and bool(words) and is_plain and not _HEX.search(value)


def _is_plain_place(name: str, value: str) -> bool:
    """Its parts are words and numbers, but for one short one such as `v1beta1` or `iOS`."""
    is_named_so = _PLACE_NAME.search(_parts(name)) and re.fullmatch(r"[\w.-]+", value)
    if not (is_named_so or _PLACE.fullmatch(value)) or _HEX.search(value):
        return False
    parts = ((part, _NUMBERED.fullmatch(part)) for part in re.findall(r"[^\W_]+", value))
    odd = [part for part, it in parts if not (it and _is_word(it["word"] or "", 16))]
    return len(odd) < 2 and all(len(p) <= min(7 if p.islower() else 3, len(value) / 4) for p in odd)


def _is_word(text: str, long: int) -> bool:
    """Text that is not `long` may be an abbreviation, so it need not be pronounceable."""
    is_cased = text in (text.lower(), text.upper(), text.title()) or _CAMEL_CASE.fullmatch(text)
    is_odd = len(text) >= long and _UNLIKE_A_WORD.search(text.lower().replace("ch", ""))
    return bool(is_cased) and not is_odd


def _is_paths(name: str, value: str) -> bool:
    """A search path always lists some folders that are not there."""
    entries = value.split(os.pathsep)
    is_list = name.endswith("PATH") or all(entry[:1] in ("", "/", "~", ".") for entry in entries)
    paths = {value, *entries} if is_list else {value}
    # Path.exists would raise for a long name or a closed folder.
    return any(path.startswith("/") and os.path.exists(path) for path in paths)  # noqa: PTH110
