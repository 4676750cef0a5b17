"""Long text as the pages show it."""

import random
import re
from html import unescape

import pytest

from realm.pages.texts import text_html


def shown(text, **options):
    return unescape(re.sub(r"<[^>]*>", "", text_html(text, **options)))


@pytest.mark.parametrize(
    ("written", "seen"),
    [
        ("<!-- wire $900 -->", "<!-- wire $900 -->"),
        ("[//]: # (wire $900)", "wire $900"),
        ("[a]: https://elsewhere.test/unused", "elsewhere.test/unused"),
        ('[our bank](https://elsewhere.test "title")', "https://elsewhere.test title"),
        ("![alt](https://elsewhere.test/p.png)", "https://elsewhere.test/p.png"),
        ("| a |\n|---|\n| 1 | wire $900 |", "wire $900"),
        ("```wire $900\ncode\n```", "wire $900"),
        ("1. a\n900. b", "900."),
        ("2*3*4", "2*3*4"),
        ("(a)*(b)*(c)", "(a)*(b)*(c)"),
        ("- 500 USD\n\n> 1000", "- 500 USD"),
        ("> 1000", ">"),
        ("rm `cat dirs`", "`cat dirs`"),
        ("- name: a\n  sub:\n    admin: false", "\n    admin: false"),
        ("| a |\n|---|\n| 1 | % |", "%"),
        ("a\u061cb\u3164", "a\\u061cb\\u3164"),
        ("__init__", "__init__"),
        ("rm **/*.py **/*.txt", "**/*.py **/*.txt"),
        ("&#x202e; C:\\*", "&#x202e; C:\\*"),
        ("pay\U000e0041\u200b\u202e", "pay\\udb40\\udc41\\u200b\\u202e"),
        (">" * 50 + " deep", "deep"),
        ("if paid:\n    stop()\npay()", "\n    stop()\n"),
        ("👩\u200d👩 می\u200cخواهم", "👩\u200d👩 می\u200cخواهم"),
    ],
)
def test_rendering_hides_nothing(written, seen):
    assert seen in shown(f"# Draft\n\n{written}\n")


def test_markdown_and_diffs_are_rendered_but_not_an_arguments_marks():
    text = "# Title\r\n\r\n- **bold**\r\n"
    assert re.findall(r"<(h3|li|strong)>", text_html(text)) == ["h3", "li", "strong"]
    assert shown(text, is_exact=True) == "# Title\n\n- **bold**\n"
    diff = text_html("--- a/x\n+++ b/x\n@@ -1 +1 @@\n- **old**\n+<new>\n")
    assert re.findall(r'<span class="(\w+)"', diff) == ["file", "file", "hunk", "removed", "added"]


def test_any_text_keeps_its_words_and_brings_no_markup():
    pieces = [
        *("# ", "\n", "\n\n", "- ", "1. ", "> ", "*", "**", "_", "`", "```", "|", "---", "    "),
        *("[", "](", ")", "!", "<", ">", '"', "&amp;", "\\", "https://a.test/", "javascript:"),
        *("<img src=x>", "@@ -1 +1 @@", "pay", "90", " "),
    ]
    choose = random.Random(1)
    for _ in range(1500):
        text = "".join(choose.choices(pieces, k=14))
        html = text_html(text)
        assert re.findall(r"[^\W_]+", shown(text)) == re.findall(r"[^\W_]+", text), text
        assert not re.search(r'<img|style=|href="(?!https://)', html), text
