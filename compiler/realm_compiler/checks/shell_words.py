"""A command's words hold no variable or operator that only a shell would give a meaning."""

import re
from collections.abc import Collection, Iterator, Mapping
from posixpath import basename
from typing import Any

from realm_compiler.declarations.parts import DeclaredStep, Part
from realm_compiler.program.arguments import VARIABLE, scripts
from realm_compiler.program.verbatim import CLOSING, OPENING
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Change, Diagnostic, KeyPath, SetValue

_RAW_BLOCK = re.compile(r"\{%-?\s*raw\s*-?%\}.*?(\{%-?\s*endraw\s*-?%\}|\Z)", re.DOTALL)
_IN_A_SCRIPT = re.compile(r"\$\{?(?P<name>[A-Z][A-Z\d_]{2,})\b(?!:?[-=+?])\}?")
_QUOTING = re.compile(r"""\\.|'[^']*'|(?P<expanded>"(?:\\.|[^"\\])*")""", re.DOTALL)
_READS_SETTINGS = re.compile(r"(?:^|[;&|\n(])\s*(?:\.|source|eval)\s")
_PROVIDED = re.compile(
    r"HOME|LOGNAME|PATH|SHELL|TERM|USER|TMPDIR|LANG|LC_\w+|\w+_PROXY|SSL_CERT_\w+|\w+_CA_BUNDLE"
    r"|NODE_EXTRA_CA_CERTS|NPM_CONFIG_\w+|(PIP|UV)_\w+|REALM_PROCESS_MARK"
    r"|(OLD)?PWD|PPID|E?UID|S?RANDOM|IFS|LINENO|SECONDS|EPOCH\w+|OPT(ARG|IND)|REPLY|SHLVL"
    r"|BASH\w*|ZSH_\w+|PIPESTATUS|FUNCNAME|HOSTNAME|(OS|HOST|MACH)TYPE|LASTEXITCODE"
)
"""The variables that Realm passes on to a program, and those that a shell sets itself."""
_OPERATORS = ("|", "||", "&&", ">", ">>")
_REDIRECTION = re.compile(r"[12&]?>(&[12]|/dev/null)")
_TAKE_OPERATORS = ("expr", "test", "[", "tr", "ssh")


def outside_raw_blocks(text: str) -> str:
    """The text with its raw blocks blanked, so that its offsets stay."""
    return _RAW_BLOCK.sub(lambda block: " " * len(block[0]), text)


def unfilled_variables(
    part: Part[Any], argv: Mapping[KeyPath, str], env: Collection[str]
) -> Iterator[Diagnostic]:
    """Realm leaves a script as it is, and fills no variable into a command's words."""
    code = scripts(list(argv.values()))
    for index, (keys, written) in enumerate(argv.items()):
        word = outside_raw_blocks(written)
        if code.get(index):
            yield from _unset_in_script(part, keys, word, env)
        elif not index or isinstance(part, DeclaredStep):
            own = {*env, *_assigned(word)} if index in code else ()
            for reference in VARIABLE.finditer(word):
                if reference["name"].isupper() and reference["name"] not in own:
                    yield _unfilled(part, keys, reference, is_program=not index)


def _assigned(script: str) -> list[str]:
    """The names that a script has with no `$` before them, and so may set itself."""
    return re.findall(r"(?<![$\w{])[A-Z_][A-Z\d_]*", script)


def _unset_in_script(
    part: Part[Any], keys: KeyPath, script: str, env: Collection[str]
) -> Iterator[Diagnostic]:
    if _READS_SETTINGS.search(script):
        return
    known = {*env, *_assigned(script)}
    for reference in _IN_A_SCRIPT.finditer(_QUOTING.sub(_expanded_part, script)):
        name = reference["name"]
        if name in known or _PROVIDED.fullmatch(name):
            continue
        known.add(name)
        place = part.place(*keys, offsets=reference.span())
        message = f"'{reference[0]}' would be empty, as the script is not given that variable"
        hint = (
            f"Add '{name}: ${{{name}}}' to 'env'. "
            f"If something else sets it, write '${{{name}:?}}' in the script."
        )
        fault = part.fault(Code.INVALID_VALUE, place, message, hint)
        yield fault.fixed_by(_passing_on(part, keys, name))


def _expanded_part(quoted: re.Match[str]) -> str:
    """Blanks what a shell would not expand."""
    return re.sub(r"\\.", "  ", quoted[0]) if quoted["expanded"] else " " * len(quoted[0])


def _passing_on(part: Part[Any], keys: KeyPath, name: str) -> Change:
    reference = f"${{{name}}}"
    if not isinstance(part, DeclaredStep):
        return SetValue(part.place("env", name), reference)
    if keys[1] == "argv":
        return SetValue(part.place(keys[0], "env", name), reference)
    words = getattr(part.fields, str(keys[0]))
    return SetValue(part.place(keys[0]), {"argv": words, "env": {name: reference}})


def _unfilled(
    part: Part[Any], keys: KeyPath, reference: re.Match[str], is_program: bool
) -> Diagnostic:
    name = reference["name"]
    hint = f"Add '{name}: ${{{name}}}' to 'env', and read it as in [sh, -c, '… \"${name}\"']."
    if not is_program:
        hint += f" To pass these very characters, write {OPENING}{reference[0]}{CLOSING}."
    place = part.place(*keys, offsets=reference.span())
    return part.fault(Code.INVALID_VALUE, place, f"'{reference[0]}' is not filled in here", hint)


def stray_operators(step: DeclaredStep, argv: Mapping[KeyPath, str]) -> Iterator[Diagnostic]:
    words = list(argv.values())
    if basename(words[0]) in _TAKE_OPERATORS:
        return
    for index, (keys, word) in enumerate(argv.items()):
        # As a first or last argument, or an option's value, it is a pattern or a separator.
        is_between = 1 < index < len(words) - 1 and not words[index - 1].startswith("-")
        if (word in _OPERATORS and is_between) or _REDIRECTION.fullmatch(word):
            message = f"'{word}' would be passed on as a word, as there is no shell"
            hint = (
                "Make two steps, with 'stdin' between them, or write [sh, -c, '…']. "
                f"If the program is to get it, write '{OPENING}{word}{CLOSING}'."
            )
            yield step.fault(Code.INVALID_VALUE, step.place(*keys), message, hint)
            return
