from datetime import UTC, datetime

import pytest

from realm_grammar.input_maps import Formula, MapFault, as_json, leaves, parse_map, resolve
from realm_grammar.templates.rendering import compute, render
from realm_grammar.values import freeze

NOW = datetime(2031, 3, 19, tzinfo=UTC)


def nested(levels):
    return {"k": nested(levels - 1)} if levels else "a.b"


def resolved(written, data, is_stored=False):
    def computed(leaf):
        if isinstance(leaf, Formula):
            return compute(leaf.text, leaf.tree, freeze(data), NOW, None).value
        return render(leaf.text, freeze(data), now=NOW).text

    return resolve(parse_map(freeze(written), is_stored=is_stored), computed)


def stored(written):
    return as_json(parse_map(written, is_stored=False), lambda leaf: leaf.text)


def test_resolves_paths_maps_and_literals():
    written = {
        **{"item": "a.list.1", "whole": "a", "null": "a.nil", "gone": "a.x", "rootless": "x"},
        "inner": {"gone": "a.list.2", "fixed": {"$literal": {"$x": "a.list", "t": "{{ a }}"}}},
    }
    data = {"a": {"list": [1, 2], "nil": None}}
    result = resolved(written, data)
    assert result == {
        **{"item": 2, "whole": data["a"], "null": None},
        "inner": {"fixed": {"$x": "a.list", "t": "{{ a }}"}},
    }
    assert type(result["whole"]["list"]) is list
    assert all(isinstance(leaf, Formula) for leaf in leaves(parse_map(written)))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        *((bare, bare) for bare in (["a.b"], [{"k": "a.b"}], [], 1, True, None)),
        *(("a.b + 1", 3), ("{{ a.b }}", 2), ("{{ [a.b] }}", [2]), ("'a.b'", "a.b")),
        *(("{{ a.b }}{{ a.b }}", "22"), ("b is {{ a.b }}", "b is 2")),
        ({"$template": "{{ a.b }}"}, "2"),
        (["{{ a.b }}", {"k": "{{ a.b }}!"}], [2, {"k": "2!"}]),
        ({"$first": ["a.gone", "a.b * 2"]}, 4),
    ],
)
def test_what_a_value_stands_for_as_written_and_in_a_plan(value, expected):
    data = {"a": {"b": 2}}
    assert resolved({"v": value}, data) == {"v": expected}
    assert resolved(stored({"v": value}), data, is_stored=True) == {"v": expected}


@pytest.mark.parametrize("field", ["FY2023/24", "Required*", "a + b", "x|y", "50%", "in or out"])
def test_a_stored_path_is_a_path_whatever_signs_it_holds(field):
    data = {"item": {field: "found", "FY2023": 48, "a": 1}, "b": 2}
    assert resolved({"v": f"item.{field}"}, data, is_stored=True) == {"v": "found"}


@pytest.mark.parametrize(
    ("value", "keys"),
    [
        ({"$literal": 1, "b": "a"}, ("b",)),
        ({"$literal": 1, "": "a"}, ("",)),
        ({"$litral": 1}, ("$litral",)),
        (nested(11), ("k",) * 10),
    ],
)
def test_refuses_other_forms(value, keys):
    [fault] = leaves(parse_map({"p": value}))
    assert isinstance(fault, MapFault)
    assert fault.keys == ("p", *keys)


def test_ten_levels_are_allowed():
    assert list(leaves(parse_map({"k": nested(10)}))) == [Formula(("k",) * 11, "a.b")]


def test_key_order_counts_only_inside_a_literal():
    result = stored({"b": {"$literal": {"z": 1, "a": 2}}, "a": "x"})
    assert (list(result), list(result["b"]["$literal"])) == (["a", "b"], ["z", "a"])


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        *(("a.list[index]", 2), ("a.list[-1]", 2), ("a.list[0]", 1), ("a.map['x.y'].n", 5)),
        *(("a.map[item.name].n", 5), ("a.odd[index]", 2), ("a['odd[index]']", "named")),
        *(("a.list[item.name]", None), ("a.list[nothing]", None), ("a.list[index + 1]", None)),
        *(("a.list[index - 1]", 1), ("item.First Name", "Ann"), ("item.@odata.next", "more")),
    ],
)
def test_a_key_may_come_from_a_value(path, expected):
    a = {"list": [1, 2], "map": {"x.y": {"n": 5}}, "odd": [1, 2], "odd[index]": "named"}
    item = {"name": "x.y", "First Name": "Ann", "@odata": {"next": "more"}}
    assert resolved({"v": path}, {"a": a, "index": 1, "item": item}).get("v") == expected
