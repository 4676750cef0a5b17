"""Long text as the pages show it."""

import difflib
import random
import re
from html import unescape

import pytest

from realm.pages.texts import text_html


def shown(text, **options):
    return unescape(re.sub(r"<[^>]*>", "", text_html(text, "markdown", **options)))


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
        ("- 500 USD\n\n> 1000", "- 500 USD"),
        ("> 1000", ">"),
        ("rm `cat dirs`", "`cat dirs`"),
        ("- name: a\n  sub:\n    admin: false", "\n    admin: false"),
        ("| a |\n|---|\n| 1 | % |", "%"),
        ("a\u061cb\u3164", "a\\u061cb\\u3164"),
        ("(a)*(b)*(c)", "(a)*(b)*(c)"),
        ("rm **/*.py **/*.txt", "**/*.py **/*.txt"),
        ("rm -rf /srv/*/cache/* tonight", "/srv/*/cache/*"),
        ("delete *.log and *.tmp, keep a*.txt b*", "*.log and *.tmp, keep a*.txt b*"),
        ("__init__", "__init__"),
        ("&#x202e; C:\\*", "&#x202e; C:\\*"),
        ("pay\U000e0041\u200b\u202e", "pay\\udb40\\udc41\\u200b\\u202e"),
        (">" * 50 + " deep", "deep"),
        ("if paid:\n    stop()\npay()", "\n    stop()\n"),
        ("👩\u200d👩 می\u200cخواهم", "👩\u200d👩 می\u200cخواهم"),
    ],
)
def test_rendering_hides_nothing(written, seen):
    assert seen in shown(f"# Draft\n\n{written}\n")


def kinds(diff):
    return re.findall(r'<span class="(\w+)"', text_html(diff, "diff"))


def test_markdown_is_rendered_only_where_it_is_declared_and_never_in_an_argument():
    text = "# Title\r\n\r\n- **+12%**\r\n\r\n2*3*4\r\n"
    assert re.findall(r"<(h3|li|strong|em)>", text_html(text, "markdown")) == ["h3", "li", "strong"]
    plain = text.replace("\r", "")
    assert shown(text, is_exact=True) == plain
    assert text_html(text) == f'<div class="text">{plain}</div>'
    assert "<span" not in text_html("--- a/x\n+++ b/x\n@@ -1 +1 @@\n-old\n+new\n")


def test_a_line_of_a_diff_is_never_taken_for_a_header():
    assert kinds("--- a/x\n+++ b/x\n@@ -1 +1 @@\n--- comment\n+++ more\n--- a/y\n+++ b/y\n") == [
        *("file", "file", "hunk", "removed", "added", "file", "file"),
    ]
    assert kinds(" - kept\n--- comment\n+- new") == ["same", "removed", "added"]


def test_any_diff_is_coloured_as_it_was_made():
    choose, lines = random.Random(2), ["-- a", "++ b", "- c", "@@ -1 +1 @@", "", "\\ d", "e"]
    for _ in range(300):
        old, new = (choose.choices(lines, k=choose.randint(0, 6)) for _ in "ab")
        made = list(difflib.unified_diff(old, new, "a", "b", n=choose.randint(0, 2), lineterm=""))
        by_mark = {"+": "added", "-": "removed", " ": "same", "@": "hunk"}
        expected = ["file", "file", *(by_mark[line[0]] for line in made[2:])]
        assert not made or kinds("\n".join(made * 2)) == expected * 2, made


def test_any_text_keeps_its_words_and_brings_no_markup():
    pieces = [
        *("# ", "\n", "\n\n", "- ", "1. ", "> ", "*", "**", "_", "`", "```", "|", "---", "    "),
        *("[", "](", ")", "!", "<", ">", '"', "&amp;", "\\", "https://a.test/", "javascript:"),
        *("<img src=x>", "@@ -1 +1 @@", "pay", "90", " "),
    ]
    choose = random.Random(1)
    for _ in range(1500):
        text = "".join(choose.choices(pieces, k=14))
        html = text_html(text, "markdown")
        assert re.findall(r"[^\W_]+", shown(text)) == re.findall(r"[^\W_]+", text), text
        assert not re.search(r'<img|style=|href="(?!https://)', html), text
