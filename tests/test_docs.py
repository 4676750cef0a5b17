import runpy

from support.cli import CHECKOUT


def test_generated_pages_are_current():
    pages = runpy.run_path(str(CHECKOUT / "scripts" / "generate_docs.py"))["pages"]()
    stale = [path.name for path, text in pages.items() if path.read_text("utf-8") != text]
    assert stale == [], "run: make docs"
