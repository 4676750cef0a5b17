"""The plain search, for a Python that lacks the automaton, finds the same."""

import random

import pytest

from realm_runtime.redaction import search


@pytest.mark.parametrize("seed", range(20))
def test_both_searches_agree(seed):
    pytest.importorskip("ahocorasick_rs")
    rng = random.Random(seed)
    patterns = [bytes(rng.choices(b"ab", k=rng.randint(1, 6))) for _ in range(8)]
    data = bytes(rng.choices(b"abc", k=300))
    quick = search._automaton(patterns)(data, True)
    plain = search._find_each(patterns, data, True)
    assert quick and sorted(plain) == sorted(quick)
    assert [end for *_, end in plain] == [end for *_, end in quick]
