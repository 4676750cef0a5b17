"""What is filled into the words that start a program, and which of those words are code."""

import re
from collections.abc import Iterable, Sequence
from posixpath import basename

VARIABLE = re.compile(r"\$\{(?!\{)(?P<name>[^}]+?)(?::-(?P<fallback>[^}]*))?\}")
PARAM = re.compile(r"\{\{-?\s*run\.params\b.*?(?:\}\}|\Z)", re.DOTALL)
"""The only kind of template that a tool server's settings have."""
WRITTEN_PARAM = re.compile(PARAM.pattern.replace(r"run\.", r"(?:run\.)?"), re.DOTALL)

_SHELL = re.compile(r"(?:ba|z|da|k|mk|a|fi|t?c)?sh|pwsh|powershell|su")
_INTERPRETER = re.compile(r"(?:python|pypy|node|nodejs|bun|perl|ruby|php)[\d.]*")
_SHELL_SCRIPT = re.compile(r"-[a-zA-Z]*c[a-zA-Z]*|--?[cC]ommand(?P<inline>=.*)?", re.DOTALL)
_PROGRAM_TEXT = re.compile(r"-[a-zA-Z]*[cer]|--eval")
_TAKES_A_VALUE = re.compile(r"[-+][a-zA-Z]*[oO]|--rcfile|--init-file")


def scripts(argv: Sequence[str]) -> dict[int, bool]:
    """The words that are run as code, each with whether it is a shell that runs it."""
    found: dict[int, bool] = {}
    for start, word in enumerate(argv):
        if _SHELL.fullmatch(basename(word)):
            found |= dict.fromkeys(_script_after(argv, start, _SHELL_SCRIPT), True)
        elif _INTERPRETER.fullmatch(basename(word)):
            found |= dict.fromkeys(_script_after(argv, start, _PROGRAM_TEXT), False)
    return found


def _script_after(argv: Sequence[str], start: int, flag: re.Pattern[str]) -> list[int]:
    is_announced = False
    for index in range(start + 1, len(argv)):
        if match := flag.fullmatch(argv[index]):
            if match.lastgroup:
                return [index]
            is_announced = True
        elif not (argv[index].startswith(("-", "+")) or _TAKES_A_VALUE.fullmatch(argv[index - 1])):
            return [index] if is_announced else []
    return []


def runs_its_input(argv: Sequence[str]) -> bool:
    """Whether it is a shell that is given neither a script nor a file."""
    is_shell = bool(_SHELL.fullmatch(basename(argv[0])))
    return is_shell and ("-s" in argv or all(word.startswith("-") for word in argv[1:]))


def left_to_the_program(command: str, args: Sequence[str], env: Iterable[str]) -> list[set[str]]:
    """For each of a server's `args`: the variables that it, or its shell, expands itself."""
    own, code = set(env), scripts([command, *args])
    return [
        {
            name
            for name in variables_in([text])
            if name in own or index in code or not name.isidentifier()
        }
        for index, text in enumerate(args, 1)
    ]


def variables_in(texts: Iterable[str]) -> set[str]:
    return {reference["name"] for text in texts for reference in VARIABLE.finditer(text)}
