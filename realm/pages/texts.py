"""Text as HTML: plain, or as the diff or the Markdown that its author says it is."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from html import unescape
from itertools import pairwise
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup, escape

from realm.text.plain import visible

_LONGEST_MARKDOWN = 200_000
_HUNK = re.compile(r"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_SAFE_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
_STARS_OF_CODE = re.compile(
    r"<(em|strong)>[./\\,?]|[\w)\]/.]<(em|strong)>|/</(em|strong)>", re.ASCII
)
"""Such emphasis was made of the stars of a product or a glob, as in `/srv/*/cache/*`."""
_CONTENT = re.compile(r"""[^\W_]+|[^\w\s*`#|>=~:()<"'\[\]-]""")
"""Words, and the signs that are no marks of Markdown."""
_LINES = {"+": "added", "-": "removed"}


def text_html(text: str, format: str | None = None, *, is_exact: bool = False) -> Markup:
    """Text that `is_exact`, such as a call's argument, keeps every mark."""
    text = visible(text.replace("\r\n", "\n"))
    if format == "diff":
        return _diff(text)
    if format == "markdown" and not is_exact and len(text) <= _LONGEST_MARKDOWN:
        return Markup('<div class="prose">{}</div>').format(Markup().join(_blocks(text)))
    return _plain(text, is_exact)


def _plain(text: str, is_exact: bool = False) -> Markup:
    return Markup('<div class="text{}">{}</div>').format(" exact" if is_exact else "", text)


def _diff(text: str) -> Markup:
    lines = text.removesuffix("\n").split("\n")
    spans = map(Markup('<span class="{}">{}\n</span>').format, _kinds_of(lines), lines)
    return Markup('<pre class="diff">{}</pre>').format(Markup().join(spans))


def _kinds_of(lines: Sequence[str]) -> Iterator[str]:
    """A hunk says how many lines it has, so a removed `-- comment` is no file's header."""
    old = new = 0
    is_header = False
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if hunk := _HUNK.match(line):
            old, new = (int(count or 1) for count in hunk.groups())
            yield "hunk"
        elif is_header or (max(old, new) <= 0 and (line[:4], following[:4]) == ("--- ", "+++ ")):
            is_header = not is_header
            yield "file"
        else:
            old, new = old - (line[:1] not in ("+", "\\")), new - (line[:1] not in ("-", "\\"))
            yield _LINES.get(line[:1], "same")


def _blocks(text: str) -> Iterator[Markup]:
    """A block stays as it was written if rendering it would hide a word, a sign or an indent."""
    parser, lines = _parser(), text.split("\n")
    tokens = parser.parse(text)
    firsts = [at for at, token in enumerate(tokens) if token.level == 0 and token.map]
    starts = [0, *((tokens[at].map or [0])[0] for at in firsts[1:]), len(lines)]
    for (first, after), (start, end) in zip(
        pairwise([*firsts, len(tokens)]), pairwise(starts), strict=False
    ):
        block, written = tokens[first:after], "\n".join(lines[start:end])
        html = parser.renderer.render(block, parser.options, {})
        # A table drops surplus cells, and `2*3*4` would read as 234.
        shown = unescape(re.sub(r"<[^>]*>", "", html))
        is_whole = _CONTENT.findall(shown) == _CONTENT.findall(written)
        is_indented = any(re.search(r"\n\s", t.content) for t in block if t.type == "inline")
        is_code = is_indented or _STARS_OF_CODE.search(html)
        yield Markup(html) if is_whole and not is_code else _plain(written)


class _Renderer(RendererHTML):
    """Says what Markdown keeps out of sight: addresses, titles, and marks that may be signs."""

    def link_open(self, tokens: Sequence[Token], at: int, *_: Any) -> str:
        link, address = '<a href="{}" rel="noreferrer" target="_blank">', tokens[at].attrs["href"]
        return str(Markup(link).format(address)) if address else "<a>"

    def link_close(self, tokens: Sequence[Token], at: int, *_: Any) -> str:
        link = next(tokens[n] for n in reversed(range(at)) if tokens[n].type == "link_open")
        where = " ".join(map(str, link.attrs.values()))
        is_said = link.markup == "autolink"
        return "</a>" if is_said else f'</a> <span class="soft">({escape(where)})</span>'

    def list_item_open(self, tokens: Sequence[Token], at: int, *_: Any) -> str:
        return f'<li><span class="mark">{tokens[at].info}{tokens[at].markup} </span>'

    def blockquote_open(self, *_: Any) -> str:
        return '<blockquote><span class="mark">&gt; </span>'

    def code_inline(self, tokens: Sequence[Token], at: int, *_: Any) -> str:
        return f"<code>{tokens[at].markup}{escape(tokens[at].content)}{tokens[at].markup}</code>"

    def fence(self, tokens: Sequence[Token], at: int, *_: Any) -> str:
        language, code = tokens[at].info.strip(), tokens[at].content
        is_diff = language in ("diff", "patch")
        block = _diff(code) if is_diff else Markup("<pre>\n{}</pre>").format(code)
        return str(Markup('<div class="language">{}\n</div>{}\n').format(language, block))

    def em_open(self, tokens: Sequence[Token], at: int, *_: Any) -> str:
        """The underscores of `__init__` stay."""
        token = tokens[at]
        kept = token.markup if token.markup.startswith("_") else ""
        return f"<{token.tag}>{kept}" if token.nesting > 0 else f"{kept}</{token.tag}>"

    em_close = strong_open = strong_close = em_open

    def heading_open(self, tokens: Sequence[Token], at: int, *_: Any) -> str:
        """A text's headings rank below the page's own."""
        token = tokens[at]
        return f"<{'/' * (token.nesting < 0)}h{min(6, int(token.tag[1]) + 2)}>\n"

    heading_close = heading_open

    def th_open(self, tokens: Sequence[Token], at: int, *_: Any) -> str:
        """Without the `style` that aligns it, which the page's policy would refuse."""
        return f"<{tokens[at].tag}>"

    td_open = th_open


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}, renderer_cls=_Renderer)
    parser.enable("table").disable(["image", "reference", "entity", "escape"])
    parser.validateLink = lambda url: bool(_SAFE_LINK.match(url))  # type: ignore[method-assign]
    return parser
