"""Long text as HTML: a diff, Markdown, or as it is wherever rendering would hide some of it."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from html import unescape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup, escape

from realm.text.plain import visible

_LONGEST_MARKDOWN = 200_000
_HUNK = re.compile(r"^@@ -\d+(,\d+)? \+\d+(,\d+)? @@|^--- .*\n\+\+\+ ", re.MULTILINE)
_DIFF_START = re.compile(r"\s*(diff |--- |@@ |Index: |From [0-9a-f]{40})")
_MARKDOWN = re.compile(r"^ {0,3}(#{1,6} |[-*] |\d+\. |```|> |\|)|\*\*\w|\]\(", re.MULTILINE)
_SAFE_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
_STARS_OF_CODE = re.compile(r"""<(em|strong)>[^\w$<&“]|[^\s>(“;]<(em|strong)>|/</(em|strong)>""")
_CONTENT = re.compile(r"""[^\W_]+|[^\w\s*`#|>=~:()<"'\[\]-]""")
"""Words, and the signs that are no marks of Markdown."""
_LINES = {"+++": "file", "---": "file", "@@ ": "hunk", "+": "added", "-": "removed"}


def text_html(text: str, *, is_exact: bool = False) -> Markup:
    """Text that `is_exact`, such as a call's argument, keeps every mark."""
    text = visible(text.replace("\r\n", "\n"))
    is_diff = _HUNK.search(text)
    may_be_markdown = not (is_exact or (is_diff and _DIFF_START.match(text)))
    if may_be_markdown and (html := _markdown(text)):
        return Markup(f'<div class="prose">{html}</div>')
    if is_diff:
        return _diff(text)
    return Markup('<div class="text{}">{}</div>').format(" exact" if is_exact else "", text)


def _diff(text: str) -> Markup:
    def lines() -> Iterator[Markup]:
        for line in text.removesuffix("\n").split("\n"):
            kind = next((kind for start, kind in _LINES.items() if line.startswith(start)), "same")
            yield Markup('<span class="{}">{}\n</span>').format(kind, line)

    return Markup('<pre class="diff">{}</pre>').format(Markup().join(lines()))


def _markdown(text: str) -> str | None:
    if len(text) > _LONGEST_MARKDOWN or "\n" not in text.strip() or not _MARKDOWN.search(text):
        return None
    parser = _parser()
    tokens = parser.parse(text)
    html: str = parser.renderer.render(tokens, parser.options, {})
    shown = unescape(re.sub(r"<[^>]*>", "", html))
    # A table drops surplus cells, and `2*3*4` would read as 234.
    is_whole = _CONTENT.findall(shown) == _CONTENT.findall(text)
    # The comments of code look like headings, and a YAML list like a list.
    is_indented = any(re.search(r"\n\s", t.content) for t in tokens if t.type == "inline")
    return html if is_whole and not (is_indented or _STARS_OF_CODE.search(html)) else None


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
        is_diff = language in ("diff", "patch") or _HUNK.search(code)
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
