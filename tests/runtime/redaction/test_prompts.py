"""Hiding changes what a prompt shows, and never what its template decides."""

import random
import re

import pytest

import realm
from realm_runtime.redaction import MASK
from support.workflows import agent, compiled

ENVIRON = {"KEY": "qzjx-vwkq", "PIN": "73419", "AWS_REGION": "eu-west-1"}
PARAMS = {
    "key": "qzjx-vwkq",
    "line": "use qzjx-vwkq in eu-west-1",
    "total": 1734190,
    "rows": [{"id": 73419, "qzjx-vwkq": "a"}, {"id": 5}],
}


@pytest.fixture
def prompted(tmp_path, home):
    """The prompts as shown, and the first one's warnings. `p` stands for the params."""

    def start(*templates, environ=ENVIRON):
        steps = {
            f"s{n}": agent(prompt=re.sub(r"\bp\.", "run.params.", template))
            for n, template in enumerate(templates)
        }
        with realm.Realm(home, environ=environ) as store:
            run = store.start(compiled(tmp_path, steps), PARAMS)
            actions = store.inspect(run.run_id)["next_actions"]
        return [step.prompt for step in run.ready], actions[0].get("warnings", [])

    return start


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{% if p.total > 1000 %}big{% else %}small{% endif %}", "big"),
        ("{{ p.key == 'qzjx' ~ '-vwkq' }} {{ p.key == '[REDACTED]' }}", "true false"),
        ("{{ p.key | upper starts_with 'QZ' }}", "true"),
        ("{{ p.key | split: '-' | count }} {{ p.rows | pluck: id | sum }}", "2 73424"),
        ("{% for row in p.rows %}{{ row.id > 9 }} {% endfor %}", "true false "),
        ("{{ p.line | split: ' ' | last }}", "eu-west-1"),
    ],
)
def test_tests_and_counts_see_true_values_and_need_no_warning(prompted, template, expected):
    assert prompted(template) == ([expected], [])


@pytest.mark.parametrize(
    ("template", "expected", "variable"),
    [
        ("{{ p.line | upper }}", f"USE {MASK} IN EU-WEST-1", "KEY"),
        ("{{ p.line | replace: '-', '_' }}", f"use {MASK} in eu_west_1", "KEY"),
        ("{{ p.key | truncate: 6 }}", MASK, "KEY"),
        ("{{ p.key | split: '-' | last }}", MASK, "KEY"),
        ("{{ 'qzjx' }}-{{ 'vwkq' }}", MASK, "KEY"),
        ("{{ p.total }}", f"1{MASK}0", "PIN"),
        ("{{ p.total | number_format }}", f"1{MASK}0", "PIN"),
        ("{{ p.rows | pluck: id }}", f'[\n  "{MASK}",\n  5\n]', "PIN"),
        ("{% for name in p.rows.0 %}{{ name | title }}{% endfor %}", f"Id{MASK}", "KEY"),
    ],
)
def test_what_is_shown_is_hidden_and_named(prompted, template, expected, variable):
    [prompt], [warning] = prompted(template)
    assert prompt == expected
    assert f"the value of {variable} was" in warning


def test_no_chain_of_filters_shows_part_of_a_secret_or_changes_a_count(prompted):
    rewrites = ["upper", "title", "code", "indent: 2", "truncate: 7", "replace: '-', ' '"]
    reorders = ["sort", "unique", "limit: 2", "flatten", "compact"]
    chance = random.Random(14)

    def to_list():
        split = f"split: '{chance.choice('- jw')}'"
        return [*chance.choices(rewrites, k=chance.randrange(3)), split, chance.choice(reorders)]

    def template():
        middle = chance.choice(["join: ''", "first", "last", "bullets"])
        pieces = " | ".join(["p.line", *to_list(), middle, *to_list()])
        loop = f"{{% for x in {pieces} %}}{{{{ (x ~ '.') | lower }}}}{{% endfor %}}"
        return f"{{{{ {pieces} | count }}}}: {{{{ {pieces} }}}} {loop}"

    templates = [template() for _ in range(300)]
    hidden, true = (prompted(*templates, environ=environ)[0] for environ in (ENVIRON, {}))
    assert [text.split(":")[0] for text in hidden] == [text.split(":")[0] for text in true]
    secret_letters = re.compile("[qzjxvk]", re.IGNORECASE)
    assert sum(bool(secret_letters.search(text)) for text in true) > 50
    assert list(filter(secret_letters.search, hidden)) == []
