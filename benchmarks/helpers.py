"""Lets a row use the servers and workflows that the tests use."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.checking import BenchError
from benchmarks.processes import ROOT

TESTS = ROOT / "tests"


@contextmanager
def helpers_of_tests() -> Iterator[None]:
    """Import them inside this, so that other rows neither need them nor wait for them."""
    if str(TESTS) not in sys.path:
        sys.path.append(str(TESTS))
    try:
        yield
    except (AssertionError, ImportError, OSError) as error:
        # The helpers check by assertion, and that must fail only this row.
        raise BenchError(traceback.format_exc()) from error
