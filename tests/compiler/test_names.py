"""The names of work parse and print in one way."""

import random

from realm_compiler.program.names import Level, Work, names_for, parse, printed, unnumbered


def test_a_name_is_a_path_of_rounds_and_elements():
    assert [*parse("docs[3].extract")] == [Level("docs", element=3), Level("extract")]
    assert [*parse("outer.2.inner.1.write")] == [
        Level("outer", 2),
        Level("inner", 1),
        Level("write"),
    ]
    assert [*parse("polish.2.7")] == [Level("polish", 2), Level("7")]
    assert Work.parse("polish.2.check[3]") == Work("polish.2.check", 3)
    assert [unnumbered(name) for name in ("polish.0", "polish.2.7")] == ["polish", "polish.7"]
    assert names_for("p.2.c[3]") == ["p.2.c[3]", "p.2.c", "p.c[3]", "p.c"]


def test_any_text_prints_as_it_was():
    rng = random.Random(1)
    for _ in range(3000):
        text = "".join(
            rng.choices(["a", ".", "0", "12", "[", "]", "[3]", "٣"], k=rng.randint(0, 8))
        )
        assert printed(*parse(text)) == str(Work.parse(text)) == names_for(text)[0] == text
