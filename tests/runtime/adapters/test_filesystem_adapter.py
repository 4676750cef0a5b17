import os

import pytest

from realm_grammar.limits import MAX_VALUE_BYTES
from realm_runtime.adapters import BUILT_IN
from support.adapters import failure, use

FILES = BUILT_IN["filesystem"]({})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    path = tmp_path / "naïve.txt"
    path.write_text("one\ntwö\n", encoding, newline=newline)
    assert use(FILES, "read", {"path": str(path)}) == {
        "content": "one\ntwö\n",
        "path": str(path),
        "line_count": 2,
        "size_bytes": len(path.read_bytes()),
    }


@pytest.mark.parametrize(("text", "lines"), [("", 0), ("\n", 1), ("a", 1), ("a\fb\n\nc", 3)])
def test_line_count(tmp_path, text, lines):
    (path := tmp_path / "file").write_text(text)
    assert use(FILES, "read", {"path": str(path)})["line_count"] == lines


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda path: None, "Check the path"),
        (lambda path: path.symlink_to(path), "Check the path"),
        (os.mkdir, "a folder"),
        (os.mkfifo, "a pipe"),
        (lambda path: path.write_bytes(b"caf\xe9"), "Save it as UTF-8"),
        (lambda path: path.write_bytes(b"SQLite format 3\0"), "not text"),
        (lambda path: path.write_bytes(b"a" * (MAX_VALUE_BYTES + 1)), "limit of 4 MiB"),
    ],
)
def test_what_cannot_be_read_says_why(tmp_path, make, reason):
    make(path := tmp_path / "file")
    error = failure(FILES, "read", {"path": str(path)})
    assert (error.code, error.retryable) == ("RESOURCE_FETCH_FAILED", False)
    assert reason in error.message and str(path) in error.message


@pytest.mark.parametrize("path", [None, "", "notes.txt", "~/notes.txt", 3, "/a\0b"])
def test_the_path_must_be_absolute(path):
    assert failure(FILES, "read", {"path": path}).code == "VALIDATION_INPUT_SCHEMA"


def test_it_only_reads():
    assert failure(FILES, "list").code == "ENGINE_ADAPTER_FAILED"
    assert failure(FILES, "write", {}, "create").code == "ADAPTER_OP_UNSUPPORTED"
