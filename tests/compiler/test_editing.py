"""After an edit, only part of a file is read and checked again. Nobody can tell."""

import random
import re

import pytest

from realm_compiler.pipeline import check_edited
from realm_grammar.source import Source
from support.cli import CHECKOUT
from support.editor import HEAD

FILES = sorted((CHECKOUT / "examples").glob("*/workflow.yaml"))
JUNK = [
    "x",
    "1",
    " ",
    "\n",
    "  ",
    "#",
    '"',
    ".",
    "- ",
    "|+\n",
    "&a ",
    "true",
    "{",
    "\n  z: {execution: auto}\n",
]


def chain(length):
    step = """  s{n}:
    description: Step.
    execution: agent
    depends_on: [s{before}]
    when: s{before}.a > {n} or s0.b == 'x'
    prompt: |
      {{{{ context.resources.s{before}.a }}}} {{{{ context.resources.s0.b }}}}
    output_schema: {{type: object, additionalProperties: false, required: [a], properties: {{a: {{type: number}}, b: {{}}}}}}
"""
    first = "  s0: {description: First., execution: agent}\n"
    steps = "".join(step.format(n=n, before=n - 1) for n in range(1, length))
    return f"{HEAD}steps:\n{first}{steps}outputs: {{a: context.resources.s1.a}}\n"


def edited(text, choose):
    lines = text.splitlines(keepends=True)
    at, word = choose.randrange(len(lines)), choose.choice(list(re.finditer(r"\w+", text)))
    other = choose.choice([*re.findall(r"\w+", text), word[0] + "x"])
    place = choose.randrange(len(text))
    return choose.choice(
        [
            *[text[: word.start()] + other + text[word.end() :]] * 3,
            text[:place] + choose.choice(JUNK) + text[place + choose.randrange(2) :],
            "".join(lines[:at] + lines[at + 1 :]),
            "".join([*lines[:at], choose.choice(lines), *lines[at:]]),
        ]
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_faults_are_those_of_a_fresh_check(seed):
    choose, spared = random.Random(seed), 0
    for path in [FILES[0].with_name("chain.yaml"), *choose.sample(FILES, 3)]:
        sound = path.read_text() if path.exists() else chain(5)
        text, earlier = sound, None
        for _ in range(40):
            text = (
                edited(text if choose.random() < 0.4 else sound, choose)
                if choose.random() < 0.7
                else sound
            )
            source = Source(path, text)
            quick, fresh = check_edited(source, {}, earlier), check_edited(source, {}, None)
            assert (quick.document.value, quick.diagnostics) == (
                fresh.document.value,
                fresh.diagnostics,
            )
            if quick.workflow:
                earlier, spared = quick, spared + len(quick.workflow.cache.untouched)
    assert spared > 20


def test_an_edit_reaches_only_the_steps_that_can_see_it():
    def checked_after(old, new):
        path, text = FILES[0].with_name("chain.yaml"), chain(6).replace(" or s0.b == 'x'", "")
        earlier = check_edited(Source(path, text), {}, None)
        workflow = check_edited(Source(path, text.replace(old, new)), {}, earlier).workflow
        return [step.name for step in workflow.to_check]

    assert checked_after("resources.s2.a", "resources.s2.") == ["s3"]
    assert checked_after("s2.a > 3", "s2.a > 33") == ["s3"]
    assert checked_after("    when: s2.a > 3\n", "") == ["s3", "s4", "s5"]


def test_a_later_step_is_warned_when_the_test_that_it_relied_on_is_reworded():
    path, text = FILES[0].with_name("chain.yaml"), chain(5).replace(" or s0.b == 'x'", "")
    text = text.replace("resources.s3.a", "resources.s1.b").replace("s1.a > 2", "s1.b != null")
    earlier = check_edited(Source(path, text), {}, None)
    later = check_edited(Source(path, text.replace("s1.b != null", "s1.a != null")), {}, earlier)
    assert [[d.step for d in each.diagnostics if d.step] for each in (earlier, later)] == [
        [],
        ["s4"],
    ]


def test_the_steps_of_a_group_are_checked_again_when_it_stops_being_a_loop():
    path = CHECKOUT / "examples/draft-and-revise/workflow.yaml"
    earlier = check_edited(Source(path, path.read_text()), {}, None)
    source = Source(path, re.sub(r".*repeat:.*\n", "", path.read_text()))
    assert "UNKNOWN_ROOT" in {each.code for each in check_edited(source, {}, earlier).diagnostics}


def test_a_profile_whose_name_no_file_can_have_is_not_found():
    text = HEAD + 'steps: {a: {description: A., execution: agent, agent_profile: "a\\0"}}'
    (found,) = check_edited(Source(FILES[0], text), {}, None).diagnostics
    assert found.code == "FILE_NOT_FOUND"
