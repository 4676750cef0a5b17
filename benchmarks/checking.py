"""A time counts only if the work was done."""


class BenchError(Exception):
    pass


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise BenchError(f"{what}: expected {wanted!r:.300}, found {found!r:.300}")
