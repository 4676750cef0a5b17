"""Fuzz one front end: `python tests/fuzz/run.py yaml|condition|template [libFuzzer options]`."""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["realm_grammar", "realm_compiler"]):
    from targets import SEEDS, TARGETS


def main(name: str, options: list[str]) -> None:
    corpus = Path(tempfile.gettempdir(), f"realm-fuzz-{name}")
    corpus.mkdir(exist_ok=True)
    for index, seed in enumerate(SEEDS[name]):
        (corpus / f"seed-{index}").write_text(seed, "utf-8")
    defaults = ["-max_total_time=60", "-timeout=10", f"-artifact_prefix={corpus}-"]
    atheris.Setup(
        [sys.argv[0], *defaults, *options, str(corpus)],
        lambda data: TARGETS[name](data.decode(errors="replace")),
    )
    atheris.Fuzz()


if __name__ == "__main__":
    if sys.argv[1:2] and sys.argv[1] in TARGETS:
        main(sys.argv[1], sys.argv[2:])
    else:
        sys.exit(__doc__)
