"""The commonest expressions are read without lark, and must come out as the grammar has them."""

import random

from realm_grammar.syntax import parsing

PATHS = ["a.b", "if.x", "not.0", "é.$x-y", "_a.1.b", "true.x", "contains.in", "a-.b-"]
VALUES = ["0", "7", "007", "1.5", "-1", "9" * 15, "9" * 30, "''", "'a b'", "'a\\n'", "'\n'", "x"]


def test_the_shortcut_gives_the_grammars_tree_and_places():
    choose, taken = random.Random(3).choice, 0
    for _ in range(2000):
        parts = [choose(PATHS), choose(["==", "!=", "<", ">", "<=", ">=", "="]), choose(VALUES)]
        text = "{{" + "".join(choose(["", " ", "\n\t"]) + it for it in parts[: choose([1, 3, 3])])
        if tree := parsing._plain(text, 2, len(text)):
            taken += 1
            slow = parsing._by_grammar(text, 2, len(text), "", True)
            pairs = zip((tree, *tree.children), (slow, *slow.children), strict=True)
            assert tree == slow and all((a.start, a.end) == (b.start, b.end) for a, b in pairs)
    assert 800 < taken < 1800
