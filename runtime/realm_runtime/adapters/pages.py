"""Finds a page's items, and the way to the next page, as the `pages` of an `http` step says."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlsplit

from realm_grammar import input_maps as maps
from realm_grammar.expressions import MISSING, Path, lookup
from realm_grammar.models import describe
from realm_grammar.spelling import nearest
from realm_grammar.templates.rendering import compute, render
from realm_grammar.values import Json, JsonObject
from realm_runtime.adapters.errors import bad_reply
from realm_runtime.adapters.http import query_text
from realm_runtime.adapters.web import Reply

_POINTER = re.compile(r"(?i)(.*\.)?(next_?(page|cursor|link|url|token|page_?token)?|has_?more)")
_NEXT_NUMBER = re.compile(r"[{ ]*page *\+ *1[ }]*")
_NO_MORE = (MISSING, None, "", False)


@dataclass
class Pages:
    settings: JsonObject
    what: str
    number: int = 0
    data: Json = None
    """This is the last page's body, in which each list also has the items of the earlier ones."""

    def read(self, reply: Reply, data: Json) -> tuple[Json, str | None]:
        """Give the page's items and the link to the next. Raises StepError."""
        self.number, self.data = self.number + 1, _joined(self.data, data)
        names = {
            "data": data,
            "status": reply.status,
            "headers": reply.headers,
            "page": self._page(reply),
        }
        items = self.items(names)
        if "next" not in self.settings:
            if reply.next_page is None and (key := _pointer_in(data)):
                raise bad_reply(
                    f"The reply to {self.what} has '{key}', and no Link header. "
                    "Say in the 'next' of 'pages' how to ask for the next page."
                )
            return items, reply.next_page
        node = maps.parse_value(self.settings["next"])
        # A count goes on for ever, so it ends at an empty page. A cursor may pass over one.
        is_counted = not all(isinstance(_tree(leaf), Path) for leaf in maps.leaves(node))
        following = maps.resolve(
            node, lambda leaf: self._following(leaf, names, reply), instead=lambda _: None
        )
        values = following.values() if isinstance(following, dict) else [following]
        is_last = not values or any(
            it is end or it == end == "" for it in values for end in _NO_MORE
        )
        if is_last or (is_counted and not items and _counts(following)):
            return items, None
        if isinstance(following, dict):
            url = urlsplit(reply.url)
            kept = [pair for pair in parse_qsl(url.query, True) if pair[0] not in following]
            query = [*(query_text({name: value}) for name, value in kept), query_text(following)]
            return items, url._replace(query="&".join(query)).geturl()
        if not (isinstance(following, str) and ("/" in following[:8] or "?" in following)):
            raise bad_reply(
                f"The 'next' of {self.what} is {describe(following)}, which is no URL. "
                "For a cursor or a number, write a map, as in 'next: {cursor: data.next}'."
            )
        return items, following

    def _page(self, reply: Reply) -> int:
        """An API may count from 0, and the first request may ask for a later page."""
        fields, query = self.settings.get("next"), dict(parse_qsl(urlsplit(reply.url).query))
        for name, written in fields.items() if isinstance(fields, dict) else ():
            if _NEXT_NUMBER.fullmatch(str(written)) and query.get(name, "").isdecimal():
                return int(query[name])
        return self.number

    def items(self, names: JsonObject) -> list[Json]:
        items = maps.resolve(
            maps.parse_value(self.settings["items"]), lambda leaf: _value(leaf, names)
        )
        if isinstance(items, list):
            return items
        data = names["data"]
        lists = (
            [f"data.{key}" for key, it in data.items() if isinstance(it, list)]
            if isinstance(data, dict)
            else []
        )
        hint = f"It has {', '.join(lists[:5])}." if lists else "Check the address."
        raise bad_reply(
            f"The reply to {self.what} has no list at '{self.settings['items']}', "
            f"which 'items' names. {hint}"
        )

    def _following(self, leaf: maps.Formula | maps.Text, names: JsonObject, reply: Reply) -> Json:
        """A last page may lack the field. A misspelt name must not make the first page the last."""
        value, path = _value(leaf, names), _tree(leaf)
        if value is MISSING and self.number == 1 and isinstance(path, Path):
            holder = lookup(names, path.segments[:-1])
            keys = [key for key, it in holder.items() if it] if isinstance(holder, dict) else []
            other = _pointer_in(self.data) or nearest(path.segments[-1], keys)
            if other or reply.next_page:
                found = f"'{other}'" if other else "a Link header"
                raise bad_reply(
                    f"The reply to {self.what} has no '{leaf.text}', but has {found}. "
                    "Correct the 'next' of 'pages'."
                )
        return value


def _joined(earlier: Json, page: Json) -> Json:
    if isinstance(earlier, dict) and isinstance(page, dict):
        return earlier | {key: _joined(earlier.get(key), value) for key, value in page.items()}
    # A list that each page repeats, such as the names of columns, is no list of items.
    are_lists = isinstance(earlier, list) and isinstance(page, list)
    return earlier + page if are_lists and earlier != page else page


def _tree(leaf: maps.Leaf) -> Json:
    return leaf.tree if isinstance(leaf, maps.Formula) else None


def _value(leaf: maps.Formula | maps.Text, names: JsonObject) -> Json:
    if isinstance(leaf, maps.Formula):
        return compute(leaf.text, leaf.tree, names, datetime.now(UTC), None).value
    rendered = render(leaf.text, names, now=datetime.now(UTC))
    return MISSING if rendered.problems else rendered.text


def _counts(following: Json) -> bool:
    return isinstance(following, dict) and any(
        isinstance(it, int | float) for it in following.values()
    )


def _pointer_in(data: Json) -> str | None:
    """The field of a reply, at its top or one level down, that is plainly about a next page."""
    fields = dict(data) if isinstance(data, dict) else {}
    for name, inner in list(fields.items()):
        fields |= (
            {f"{name}.{key}": it for key, it in inner.items()} if isinstance(inner, dict) else {}
        )
    named = (name for name, it in fields.items() if it and _POINTER.fullmatch(name))
    return next((f"data.{name}" for name in named), None)
