"""Random templates render as in Jinja, but for the differences in docs/reference/expressions.md.

Jinja prints as Realm does here, and the forms below keep clear of the other differences.
"""

import random
import re
from collections.abc import Iterator
from datetime import UTC, datetime

import jinja2

from realm_grammar.evaluation.filters import FILTERS
from realm_grammar.evaluation.jinja import TESTS
from realm_grammar.evaluation.text import as_text
from realm_grammar.templates import render
from realm_grammar.values import freeze

DATA = {
    "n": 7,
    "f": 2.25,
    "s": "one two three four",
    "odd": "é <b> & 'c'\n\nd",
    "z": None,
    "ns": [3, 10, -2, 3],
    "ss": ["b", "A", "a", "c d"],
    "m": {"b": 1, "A": 3, "c": 2},
    "rows": [{"k": "x", "v": 2, "o": 1}, {"k": "Y", "v": 10}, {"k": "X", "v": 1}],
}
# `<kind>` is any form of that kind; `<(kind>` has parentheses around it. Leaves come first.
FORMS = {
    "int": """n ;; 2 ;; -3 ;; 0 ;; a ;; b ;; <int> + <int> ;; <int> - <int> ;; <int> * <int>
        <int> // 2 ;; <int> % 3 ;; (n - <(int>) ** 2 ;; -<(int> ;; -n | abs * 1 ;; <(int> | abs + 1
        <(ints> | length ;; <(text> | count ;; <(text> | wordcount ;; <(ints> | sum
        rows | sum(attribute='v', start=<int>) ;; <(ints> | min ;; <(ints> | max ;; m | length
        <(ints> | first ;; <(ints> | last ;; <(ints>[-1] ;; ns[<(int> % 4] ;; m[ss[0]] ;; ns.1
        <(text> | int(0) ;; '12' | int(base=16) ;; <(number> | int ;; m.get('q', <int>) ;; rows[-1].v
        (rows | max(attribute='v')).v ;; {'p': {'q': <int>}}.p.q ;; no | default(<int>)
        <(int> | default(5, true) ;; (<int> if <test> else <int>) ;; (<int> or <int>)""",
    "number": """f ;; 1.5 ;; <int> / 4 ;; <(int> | float ;; 'x' | float(0.5) ;; f * <(int>
        <(number> | round(1, 'floor') ;; f | round ;; <(number> | round(method='ceil') * 2""",
    "text": """s ;; odd ;; 'ab' ;; '' ;; t ;; <(text> ~ <(int> ;; <text> + <text> ;; <(text> * 2
        <(text> | upper ;; <(text> | lower ;; <(text> | trim ;; <(text> | trim('o') ;; s | title
        s | capitalize ;; <(text>[1:] ;; <(text>[:-2] ;; <(text>[::-1] ;; s[0] ;; s[-n]
        <(text> | reverse ;; <(text> | replace('o', <text>) ;; <(text> | replace('e', '', 1)
        <(text> | truncate(9, true) ;; <(text> | truncate(8, end='>', leeway=0) ;; <(int> | string
        <(text> | indent(2, false) ;; <(text> | indent(width=1, first=True, blank=True)
        <(text> | center(12) ;; <(text> | urlencode ;; m | urlencode ;; <(text> | escape ~ ''
        <(text> | e ~ '' ;; <(text> | safe ~ '' ;; <(any> | tojson ~ '' ;; m | tojson(2) ~ ''
        '%s=%03d %.1f%%' | format(<text>, <int>, f) ;; '%(a)5s' | format(a=<text>)
        (n * 999) | filesizeformat ;; <(texts> | join(<text>) ;; <(ints> | join('-')
        rows | join('/', attribute='k') ;; <(text> | d('none', boolean=true) ;; <(texts> | max
        <(text>.upper() ;; <(text>.strip() ;; (<text> if <test> else <text>)""",
    "ints": """ns ;; [1, 2] ;; [<int>, <int>,] ;; <ints> + <ints> ;; <(ints> * 2 ;; <(ints>[1:3]
        <(ints>[::2] ;; range(4) | list ;; range(1, n, 2) | list ;; <(ints> | reverse | list
        <(ints> | sort(reverse=true) ;; <(ints> | unique | list ;; <(ints> | select | list
        <(ints> | select('<one>') | list ;; <(ints> | reject('<two>', 3) | list ;; m.values() | list
        <(ints> | select('<sign>', <int>) | list ;; <(ints> | map('abs') | list
        <(texts> | map('length') | list ;; <(rows> | map(attribute='v') | list
        rows | map(attribute='o', default=0) | list""",
    "texts": """ss ;; ['q'] ;; <(text> | list ;; <(text>.split() ;; m | list ;; m.keys() | list
        <(texts> | map('upper') | list ;; <(texts> | map('replace', 'a', <text>) | list
        <(texts> | sort(case_sensitive=true) ;; <(texts> | sort
        <(ints> | sort | map('string') | list ;; <(texts> | unique(false) | list""",
    "rows": """rows ;; <(rows> | selectattr('o') | list ;; <(rows> | sort(attribute='k,v')
        <(rows> | selectattr('v', '<two>', 2) | list ;; <(rows> | unique(attribute='k') | list
        <(rows> | rejectattr('o', 'defined') | list ;; <(rows> | selectattr('k', 'in', ss) | list""",
    "pairs": """m.items() ;; m | dictsort ;; m | dictsort(by='value', reverse=true) ;; m | items
        {'a': <int>, 'b': <int>}.items() ;; [('a', 1), ('b', <int>)]""",
    "test": """True ;; false ;; z is none ;; no is defined ;; z == None ;; <(int> is <one>
        <(any> is not <kind> ;; <(int> is <two>(3) ;; <(int> is <two> 2 ;; <(int> is in <(ints>
        <int> <sign> <int> ;; <text> == <text> ;; <int> not in <ints> ;; <text> in <text>
        <test> and <test> ;; <test> or <test> ;; not <test> ;; not <(any> ;; z is sameas none
        <(text> is lower ;; <(text> is upper ;; s.startswith('on') ;; <(text>.endswith('r')""",
    "any": """n ;; m ;; z ;; <int> ;; <text> ;; <ints> ;; <texts> ;; <rows> ;; <test>
        <(ints> | batch(2) | list ;; <(texts> | batch(3, '-') | list ;; {'a': <ints>, s: <text>}""",
    "body": """. ;; {{ a }}{{ b }}{{ t }} ;; <body><body> ;; <body> <body><body> ;; {{ <any> }}
        {{ <int> }} ;; {{ <text> }} ;; {{ <number> }} ;; {{ <test> }} ;; x  {{- <text> -}}  y
        {% set a = <int> %}<body> ;; {% set a, b = [<int>, <int>] %} ;; {% set t = <text> %}
        {% set t %}<body>{% endset %}{{ t }} ;; {% raw %}{{ a }}{% endraw %} ;; {# {{ a }} #}
        {% if <test> %}<body>{% elif <any> %}<body>{% else %}<body>{% endif %}
        {% for a in <ints> %}<body>{{ loop.<counter> }}{% endfor %}
        {% for b in <ints> if b is odd %}{{ loop.length }}<body>{% else %}<body>{% endfor %}
        {% for t, a in <pairs> %}{{ t }}{{ a }}<body>{{ loop.cycle('+', '-') }}{% endfor %}
        {% for t, a in m.items() if a > <int> %}{{ t }}{% endfor %}
        {% for g in <(rows> | groupby('k') %}{{ g.grouper }}{{ g.list }}{% endfor %}
        {% for t, g in <(rows> | groupby('k', case_sensitive=true) %}{{ t }}{{ g }}{% endfor %}""",
    "one": "odd ;; even",
    "two": "divisibleby ;; eq ;; equalto ;; ne ;; gt ;; ge ;; lt ;; le ;; greaterthan ;; lessthan",
    "sign": "== ;; != ;; < ;; <= ;; > ;; >=",
    "kind": """string ;; number ;; integer ;; float ;; boolean ;; true ;; false ;; mapping
        sequence ;; iterable ;; undefined""",
    "counter": """index ;; index0 ;; revindex ;; revindex0 ;; first ;; last ;; length
        previtem | default('^') ;; nextitem | default('$')""",
}
SHOWN = {
    "body": "@",
    "pairs": "{% for t, a in @ %}{{ t ~ a }}{% endfor %}",
    "kind": "{% for x in [n, f, s, z, ns, m, true, false] %}{{ x is @ }}{% endfor %}",
    "one": "{{ n is @ }}",
    "two": "{{ n is @ 7 }}{{ n is @ 8 }}",
    "sign": "{{ ns | select('@', 3) | list }}",
    "counter": "{% for x in ns %}{{ loop.@ }}{% endfor %}",
}
CHOICES = {kind: re.split(r" ;; |\n +", forms) for kind, forms in FORMS.items()}
HOLE = re.compile(r"<(\(?)([a-z]+)>")


def made(kind, depth, chance, used, form=None):
    def filled(hole):
        text = made(hole[2], depth - 1, chance, used)
        return f"({text})" if hole[1] else text

    forms = [each for each in CHOICES[kind] if depth > 0 or not HOLE.search(each)]
    form = form or chance.choice(forms)
    used.add((kind, form))
    return HOLE.sub(filled, form)


def test_random_templates_render_as_in_jinja():
    def printed(value):
        assert not isinstance(value, Iterator)
        return as_text(str(value) if isinstance(value, jinja2.Undefined) else value)

    jinja = jinja2.Environment(finalize=printed, undefined=jinja2.StrictUndefined, optimized=False)
    chance, data, reached, texts = random.Random(16), freeze(DATA), set(), []
    everything = [(kind, form) for kind, forms in CHOICES.items() for form in forms]
    for kind, form in everything * 3:
        used = set()
        part = SHOWN.get(kind, "{{ @ }}").replace("@", made(kind, 2, chance, used, form))
        body = made("body", 3, chance, used)
        text = "{% set a = 1 %}{% set b = 4 %}{% set t = 'T' %}" + body + part + "{{ a ~ b ~ t }}"
        ours = render(text, data, now=datetime(2031, 3, 19, tzinfo=UTC))
        try:
            expected = jinja.from_string(text).render(DATA)
        except jinja2.UndefinedError:
            continue  # Such as the first of an empty list, which is a gap here.
        if not any("empty list" in each or "nothing at" in each for each in ours.problems):
            assert (ours.text, ours.problems) == (expected, ()), text
            reached |= used
            texts.append(text)
    assert len(texts) > 500
    assert set(everything) - reached == set()
    whole = " ".join(texts)
    assert set(FILTERS) & set(jinja.filters) <= set(re.findall(r"\| (\w+)", whole))
    assert set(TESTS) <= set(re.findall(r"(?: is (?:not )?|select\(')(\w+|[=!<>]+)", whole))
