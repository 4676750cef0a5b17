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


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ p.key[1:] }} {{ p.key[0] }} {{ p.line[:3] }}", f"{MASK} {MASK} use"),
        ("{{ 'a' | int([1, p.key]) | tojson }}", f'[1, "{MASK}"]'),
        ("{{ p.rows[0].id + 1 }} {{ p.rows[-1].id + 1 }}", f"{MASK} 6"),
        ("{{ {'a': p.line | upper} | tojson }}", f'{{"a": "USE {MASK} IN EU-WEST-1"}}'),
        ("{% set n = p.rows[0].id * 2 %}{{ n }} {{ n == 146838 }}", f"{MASK} true"),
        ("{% set s %}{{ p.key | upper }}!{% endset %}{{ s }} {{ s | length }}", f"{MASK}! 10"),
    ],
)
def test_slices_arithmetic_and_names_keep_a_secret_hidden(prompted, template, expected):
    [prompt], [warning] = prompted(template)
    assert prompt == expected
    assert "was replaced by" in warning


def test_no_chain_of_jinja_shows_part_of_a_secret_or_changes_a_length(prompted):
    of_text = [
        *("@[2:]", "@[:-2]", "@[::-1]", "@[::2]", "@[5:7]", "(@ + 'a')[0]", "@ * 2", "@ | reverse"),
        *("@ | list | sort | join('')", "@ | list | batch(2) | map('join', '') | join('+')"),
        *("@ | tojson", "@ | urlencode", "@ | escape", "@ | string", "'%.6s' | format(@)"),
        *("@ | center(30)", "[@, 1] | csv", "{@: 1} | list | first", "{'a': @} | tojson"),
        *("{'a': @} | dictsort | first | last", "[@] | map('upper') | max", "@ | trim('q')"),
        *("([{'a': @}] | groupby('a'))[0].grouper", "@ | truncate(7, true, '', 0)"),
        *("@.split('-') | reverse | select | join('')", "@ | replace('-', '', 1)"),
    ]
    of_number = [
        *("@ + 1", "-@", "@ * 3", "@ // 7", "@ / 8", "@ % 1000", "@ | float", "@ | abs + 2"),
        *("(@ | string)[::-1][:3] | int", "[@] | sum(start=1)", "[@ + 1, 1] | sum", "[@] | min"),
        *("range(@ | int, @ | int + 2) | last", "'%o' | format(@ | int) | int", "@ | round + 3"),
    ]
    chance = random.Random(16)

    def template(start, steps):
        sets = (f"{{% set x = {step.replace('@', 'x')} %}}" for step in chance.choices(steps, k=3))
        return f"{{% set x = {start} %}}{''.join(sets)}{{{{ x | string | length }}}}: {{{{ [x] }}}}"

    templates = [template(chance.choice(["p.key", "p.line"]), of_text) for _ in range(120)]
    templates += [template("p.rows[0].id", of_number) for _ in range(60)]
    hidden, true = (prompted(*templates, environ=environ)[0] for environ in (ENVIRON, {}))
    assert [text.split(":")[0] for text in hidden] == [text.split(":")[0] for text in true]
    for part, secret in ((slice(120), "[qzjxvkQZJXVK]"), (slice(120, None), ":[^0-9]*[0-9]")):
        assert sum(bool(re.search(secret, text)) for text in true[part]) > 50
        assert [text for text in hidden[part] if re.search(secret, text)] == []
