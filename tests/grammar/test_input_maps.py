import pytest

from realm_grammar.input_maps import MapFault, PathLeaf, leaves, normalised, resolve
from realm_grammar.values import freeze


def nested(levels):
    return {"k": nested(levels - 1)} if levels else "a.b"


def test_resolves_paths_maps_and_literals():
    written = {
        **{"item": "a.list.1", "whole": "a", "null": "a.nil", "gone": "a.x", "rootless": "x"},
        "inner": {"gone": "a.list.2", "fixed": {"$literal": {"$x": "a.list", "t": "{{ a }}"}}},
    }
    data = {"a": {"list": [1, 2], "nil": None}}
    result = resolve(freeze(written), freeze(data), str)
    assert result == {
        **{"item": 2, "whole": data["a"], "null": None},
        "inner": {"fixed": {"$x": "a.list", "t": "{{ a }}"}},
    }
    assert type(result["whole"]["list"]) is list
    assert all(isinstance(leaf, PathLeaf) for leaf in leaves(written))


@pytest.mark.parametrize(
    ("value", "keys"),
    [
        *((bare, ()) for bare in (["a"], 1, True, None, "{{ a.b }}")),
        ({"$literal": 1, "b": "a"}, ("b",)),
        ({"$literal": 1, "": "a"}, ("",)),
        ({"$litral": 1}, ("$litral",)),
        (nested(11), ("k",) * 10),
    ],
)
def test_refuses_other_forms(value, keys):
    [fault] = leaves({"p": value})
    assert isinstance(fault, MapFault)
    assert fault.keys == ("p", *keys)


def test_ten_levels_are_allowed():
    assert list(leaves({"k": nested(10)})) == [PathLeaf(("k",) * 11, "a.b")]


def test_key_order_counts_only_inside_a_literal():
    result = normalised({"b": {"$literal": {"z": 1, "a": 2}}, "a": "x"})
    assert (list(result), list(result["b"]["$literal"])) == (["a", "b"], ["z", "a"])


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        *(("a.list[index]", 2), ("a.list[-1]", 2), ("a.list[0]", 1), ("a.map['x.y'].n", 5)),
        *(("a.map[item.name].n", 5), ("a.odd[index]", "named"), ("a.list[item.name]", None)),
        *(("a.list[nothing]", None), ("a.list[index + 1]", None)),
    ],
)
def test_a_key_may_come_from_a_value(path, expected):
    a = {"list": [1, 2], "map": {"x.y": {"n": 5}}, "odd": [1, 2], "odd[index]": "named"}
    data = {"a": a, "index": 1, "item": {"name": "x.y"}}
    assert resolve({"v": path}, data, str).get("v") == expected
