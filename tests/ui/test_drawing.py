import itertools
import random
from xml.etree import ElementTree

import pytest

import realm
from realm.pages import layout
from realm.pages.rendering import plan_svg
from support.cli import CHECKOUT
from support.gated_runs import MARKUP
from support.workflows import agent, compiled, write_workflow

OVERFLOWING = """() => [...document.querySelectorAll("text")].filter((text) => {
  const inner = text.getBoundingClientRect();
  const outer = text.parentNode.querySelector("rect").getBoundingClientRect();
  return inner.left < outer.left || inner.right > outer.right || inner.bottom > outer.bottom;
}).map((text) => text.textContent)"""


def test_compile_draws_the_plan_as_svg(cli, tmp_path):
    path = write_workflow(tmp_path, {"a": agent(description=MARKUP), "b": agent("a")})
    drawing = ElementTree.fromstring(cli("compile", path, "--format", "svg").stdout)
    titles = [title.text for title in drawing.findall(".//{*}title")]
    assert titles == [f"a: {MARKUP}", "b: Think."]


def some_steps(choose, count, depth):
    steps = {}
    for number in range(count):
        before = choose.sample(list(steps), min(number, choose.randrange(3)))
        name = f"s{number}" + "_long" * choose.randrange(10)
        steps[name] = agent(*before)
        if depth and choose.random() < 0.2:
            inner = some_steps(choose, choose.randrange(1, 6), depth - 1)
            steps[name] = {"depends_on": before, "steps": inner}
            if choose.random() < 0.5:
                steps[name]["repeat"] = {"max": 2, "until": "run.params.is_done == true"}
    return steps


def require_tidy(box, steps):
    shapes = {shape.step.name.rpartition(".")[2]: shape for shape in box.shapes}
    assert shapes.keys() == steps.keys()
    assert len(box.edges) == sum(len(step["depends_on"]) for step in steps.values())
    for one, other in itertools.combinations(box.shapes, 2):
        assert one.x + one.width < other.x or one.y + one.height < other.y
    for name, shape in shapes.items():
        assert "".join(shape.name) == name
        assert 0 < shape.x < shape.x + shape.width < box.width
        assert shape.y + shape.height < box.height
        assert all(shapes[before].y < shape.y for before in steps[name]["depends_on"])
        require_tidy(shape, steps[name].get("steps", {}))


@pytest.mark.parametrize("seed", range(5))
def test_each_step_is_drawn_once_inside_its_group_and_below_what_it_depends_on(tmp_path, seed):
    steps = some_steps(random.Random(seed), 25, depth=2)
    require_tidy(layout.laid_out(compiled(tmp_path, steps).plan), steps)


def test_boxes_say_what_they_are_and_no_text_is_cut_off(tmp_path, page):
    used = realm.compile_file(CHECKOUT / "examples/fact-check/release-note.yaml").plan
    page.set_content(plan_svg(used))
    labels = " ".join(page.locator(".box > .about").all_text_contents())
    assert "rounds, until " in labels
    assert "uses shared/workflow.yaml" in labels
    assert "join" not in page.locator("svg").text_content()
    assert page.evaluate(OVERFLOWING) == []
    page.set_content(plan_svg(compiled(tmp_path, {"W" * 64: agent()}).plan))
    assert page.evaluate(OVERFLOWING) == []
