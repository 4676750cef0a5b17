"""Reads the pages that users read."""

import re

from support.cli import CHECKOUT

PAGES = sorted(
    [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md"), *CHECKOUT.glob("examples/*/README.md")]
)
_FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


def blocks(text, *languages):
    return [code for language, code in _FENCED.findall(text) if language in languages]


def prose(text):
    return _FENCED.sub("", text)


def read(name):
    return (CHECKOUT / name).read_text("utf-8")
