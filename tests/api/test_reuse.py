"""A reusing run has the outputs of a fresh one, and does only what changed."""

import json
import random
import sys

import pytest

import realm
from realm_compiler.program.names import unnumbered
from realm_runtime.interpreter.events import Inherited
from support import plain_server
from support.workflows import agent, auto, compiled, scripted, write_workflow

MODEL = """
import hashlib, pathlib
def complete(prompt, schema, profile):
    with pathlib.Path(__file__).with_name("asked").open("a") as log:
        print(" ".join(prompt.split()), file=log)
    digest = hashlib.sha256((prompt + profile).encode()).hexdigest()
    return {"v": digest[:8], "same": int(digest, 16) % 2, "list": sorted(set(digest[:3]))}
"""
CODE = """
import hashlib, json, pathlib
def mix(params, context):
    with pathlib.Path(__file__).with_name("asked").open("a") as log:
        print("mix", json.dumps(params), file=log)
    seen = [params, SALT, context.config.get("p") and context.run_params]
    seen.append(context.config.get("r") and context.resources.get(context.config["r"]))
    digest = hashlib.sha256(json.dumps(seen).encode()).hexdigest()
    return {"v": digest[:8], "same": 0, "list": ["x", "y"]}
handlers = {"mix": mix}
SALT = """


class Job:
    def __init__(self, store, folder):
        self.store, self.folder = store, folder
        (folder / "model.py").write_text(MODEL)
        (folder / "code.py").write_text(CODE + "0")
        self.agent = realm.AgentOptions(
            realm.ModelChoice("module", module=str(folder / "model.py"))
        )

    def run(self, steps, params=None, reuse=None, from_step=None, redo=(), keep=(), **top):
        (log := self.folder / "asked").write_text("")
        self.workflow = compiled(self.folder, steps, extensions="code.py", **top)
        earlier = reuse and reuse.run_id
        run = self.store.run(
            self.workflow,
            params,
            self.agent,
            reuse=earlier,
            from_step=from_step,
            redo=redo,
            keep=keep,
        )
        self.asked = sorted(log.read_text().splitlines())
        self.store.verify(run.run_id)
        return run


@pytest.fixture
def job(store, tmp_path):
    return Job(store, tmp_path)


def chain(second="Two"):
    return {
        "a": agent(prompt="One {{ run.params.n }}"),
        "b": agent("a", prompt=second + " {{ context.resources.a.v }}"),
        "c": agent("b", prompt="Three {{ context.resources.b.v }}"),
        "d": agent(
            "b", prompt="Four {{ context.resources.b.v | count }}{{ context.resources.a.v }}"
        ),
        "e": agent("b", prompt="Five {{ context.resources.a.v }}"),
    }


def test_only_an_edited_step_and_its_readers_are_paid_for(job):
    first = job.run(chain(), {"n": 1})
    job.workflow = compiled(job.folder, chain("Deux"), extensions="code.py")
    plan = job.store.preview(job.workflow, first.run_id, job.agent)
    assert (plan["a"], plan["b"], len(job.store.runs())) == (
        "reused",
        "runs: its definition changed",
        1,
    )
    second = job.run(chain("Deux"), reuse=first)
    assert (sorted(second.reused_steps), second.cost["requests"]) == (["a", "e"], 3)
    assert len(job.run(chain("Deux"), reuse=second).reused_steps) == 5 and job.asked == []
    assert job.run(chain("Deux"), reuse=second, from_step="b").reused_steps == ("a",)
    job.store.purge(first.run_id)
    job.store.verify(second.run_id)


def test_a_step_that_gives_the_same_answer_again_spares_its_readers(job):
    first = job.run(chain(), {"n": 1})
    again = chain() | {"a": agent(prompt="One {{ run.params.n }}", description="Reworded.")}
    assert sorted(job.run(again, reuse=first).reused_steps) == list("bcde")


def test_an_inherited_result_is_stored_under_the_names_that_old_logs_have(job):
    steps = {"a": agent(prompt="One")}
    second = job.run(steps, reuse=job.run(steps))
    with job.store.runtime.read(second.run_id) as run:
        [[result]] = [it.event.results for it in run.entries if isinstance(it.event, Inherited)]
    assert {"run_id", "work", "step", "element", "lists", "shape", "action", "basis"} <= set(result)


def test_a_step_that_reads_the_run_s_id_is_not_reused(job):
    steps = {"a": agent(prompt="Ticket {{ run.id }}"), "b": agent(prompt="Hello")}
    second = job.run(steps, reuse=job.run(steps))
    assert (second.reused_steps, job.asked) == (("b",), [f"Ticket {second.run_id}"])


def test_another_model_answers_afresh(job):
    first = job.run(chain(), {"n": 1})
    (job.folder / "model.py").write_text(MODEL + "# another")
    assert job.run(chain(), reuse=first).reused_steps == ()


def test_elements_are_found_in_a_list_that_grew_and_moved_and_each_effect_serves_once(job):
    inner = {
        "ask": agent(prompt="About {{ item }}"),
        "pay": auto("ask", handler="mix", input_map={"to": "item"}),
        "tell": agent("pay", prompt="Paid {{ item }}"),
    }
    steps = {"all": {"for_each": "run.params.items", "steps": inner}}
    first = job.run(steps, {"items": ["a", "b"]})
    second = job.run(steps, {"items": ["c", "b", "a", "a"]}, first)
    assert [line for line in job.asked if "mix" in line] == ['mix {"to": "a"}', 'mix {"to": "c"}']
    assert (len(job.asked), len(second.reused_steps)) == (6, 6)


def test_an_effect_is_taken_over_and_its_gate_asks_again(job):
    steps = {
        "pay": auto(handler="mix", input_map={"n": "run.params.n"}),
        "tell": agent("pay", prompt="Paid.", trust="human_confirmed"),
    }
    first = job.run(steps, {"n": 1})
    job.store.respond(first.run_id, None, "approve")
    second = job.run(steps, reuse=first)
    assert (second.phase, job.asked) == ("gate_waiting", [])
    assert job.store.inspect(second.run_id)["evidence"][0]["reused_from"]["is_effect"]


def test_a_handler_waits_when_its_code_changes_also_if_this_process_has_the_old(job, cli):
    steps = {"pay": auto(handler="mix")}
    first = job.run(steps)
    (job.folder / "code.py").write_text(CODE + "1")
    outdated = job.run(steps, reuse=first)
    for earlier in (first, outdated):
        run = cli.json("agent", "--workflow", job.folder, "--reuse", earlier.run_id, status=3)
        assert "the project's code changed" in run["diagnostics"][0]["message"]
    run = cli.json("agent", "--run-id", run["run_id"], "--redo", "pay")
    assert run["step_outputs"].keys() == {"pay"} and run["step_outputs"] != first.step_outputs


def test_an_edited_default_counts(job):
    steps = {"pay": auto(handler="mix", input_map={"n": "run.params.n"})}
    schemas = [{"type": "object", "properties": {"n": {"default": n}}} for n in (1, 2)]
    first = job.run(steps, params_schema=schemas[0])
    second = job.run(steps, reuse=first, params_schema=schemas[1])
    assert (job.asked, second.diagnostics[0].code) == ([], "REDO_NEEDED")
    job.run(steps, reuse=second, params_schema=schemas[1], redo=["pay"])
    assert job.asked == ['mix {"n": 2}']


def test_a_run_that_stopped_short_of_an_effect_leaves_it_to_its_own_source(job):
    steps = {"ask": auto(trust="human_confirmed"), "pay": auto("ask", handler="mix")}
    first = job.run(steps)
    job.store.respond(first.run_id, None, "approve")
    third = job.run(steps, reuse=job.run(steps, reuse=first))
    assert job.store.respond(third.run_id, None, "approve").reused_steps == ("pay",)
    job.store.verify(third.run_id)


@pytest.mark.parametrize("words", [["say.py"], ["-B", "-m", "say"]], ids=str)
def test_a_command_waits_when_its_script_changes(job, words):
    (script := job.folder / "say.py").write_text("print(1)")
    steps = {"say": auto(command=[sys.executable, *words])}
    first = job.run(steps)
    assert job.run(steps, reuse=first).reused_steps == ("say",)
    script.write_text("print(2)")
    assert "say.py changed" in job.run(steps, reuse=first).diagnostics[0].message
    assert job.run(steps, reuse=first, redo="say").step_outputs["say"]["stdout"].strip() == "2"


def test_the_command_that_a_mistyped_tool_prints_keeps_the_work_done(cli, tmp_path):
    server = plain_server.declaration(tmp_path, [plain_server.tool("send")])

    def write(tool):
        steps = {
            "a": auto(tool="plain:send"),
            "b": agent("a"),
            "c": auto("b", tool=f"plain:{tool}"),
        }
        return compiled(tmp_path, steps, mcp_servers=[server])

    write("sned")
    script = scripted(tmp_path, {"b": [{"answer": {}}]}).model.script
    said = cli("agent", "--workflow", tmp_path, "--script", script, status=1).stderr
    [words] = (line.split()[1:] for line in said.splitlines() if "--reuse" in line)
    write("send")
    assert cli.json(*words, "--dry-run")["reused_steps"] == ["a", "b"]
    assert "its effect was not done again" in cli(*words).stdout
    assert len((tmp_path / "calls").read_text().splitlines()) == 2


def test_a_reusing_run_keeps_the_limits_of_its_source(cli, store, tmp_path):
    options = scripted(tmp_path, {"a": [{"answer": {}}]}, max_tokens=500)
    first = store.run(compiled(tmp_path, {"a": agent()}), {}, options)
    second = cli.json("agent", "--workflow", tmp_path, "--reuse", first.run_id)
    assert store.inspect(second["run_id"])["limits"] == {"max_tokens": 500}


def random_step(rng, earlier):
    before = rng.sample(earlier, min(len(earlier), rng.randint(0, 2)))
    plain = [name for name in before if name.startswith("s")]
    paths = [
        "run.params.p",
        "run.params.q.r",
        *(f"context.resources.{n}.{rng.choice(['v', 'same'])}" for n in plain),
    ]
    paths += [f"context.resources.{name}" for name in before if name not in plain]

    def one(own, *more):
        read = rng.sample([*paths, *more], 2)
        if rng.random() < 0.3:
            config = {"p": rng.random() < 0.3, "r": rng.choice([None, *before])}
            return auto(*own, handler="mix", input_map={"x": read[0]}, config=config)
        if rng.random() < 0.2:
            return agent(*own)
        read += ["workflow.context.notes"] * (rng.random() < 0.3)
        return agent(
            *own, prompt=str(rng.random()) + "".join(f" {{{{ {each} | tojson }}}}" for each in read)
        )

    lists = ["run.params.items", *(f"context.resources.{name}.list" for name in plain)]
    return {
        "s": lambda: one(before),
        "e": lambda: one(before, "item", "item", "index") | {"for_each": rng.choice(lists)},
        "g": lambda: {
            "depends_on": before,
            "for_each": rng.choice(lists),
            "steps": {"x": one([], "item"), "y": one(["x"], "context.resources.x.v")},
        },
        "u": lambda: {
            "depends_on": before,
            "uses": "used/workflow.yaml",
            "with": {"k": rng.choice(paths)},
        },
        "n": lambda: {
            "depends_on": before,
            "for_each": "run.params.items",
            "as": "outer",
            "steps": {
                "x": one([], "outer"),
                "y": one(["x"], "outer", "item") | {"for_each": "context.resources.x.list"},
            },
        },
        "r": lambda: {
            "depends_on": before,
            "repeat": {"max": 3, "until": "x.same == 1 or previous.x is defined"},
            "steps": {"x": agent()},
        },
    }


@pytest.mark.parametrize("seed", range(24))
def test_a_reusing_run_has_the_outputs_of_a_fresh_one(job, seed):
    rng, steps = random.Random(seed), {}
    for number in range(6):
        kind = rng.choice("sssegrun")
        steps[f"{kind}{number}"] = random_step(rng, list(steps))[kind]()
    (job.folder / "used").mkdir()
    inner = {"x": agent(prompt="{{ run.params.k | tojson }}"), "y": agent("x")}
    write_workflow(job.folder / "used", inner, id="used")
    params = {"p": 1, "q": {"r": 1, "s": 1}, "items": list("abc")}
    (notes := job.folder / "notes.md").write_text("0")
    top = {"workflow_context": {"notes": {"source": {"path": "notes.md"}}}, "description": "0"}
    run = job.run(steps, params, **top)
    assert (
        run.phase == "completed"
        and job.run(steps, params, run, **top).reused_steps
        and not job.asked
    )
    for edit in rng.sample(range(6), 3):
        match edit:
            case 0:
                params[rng.choice("pz")] = rng.random()
                params["q"][rng.choice("rs")] = rng.random()
            case 1:
                params["items"] = rng.choices("abcd", k=rng.randint(1, 4))
            case 2:
                notes.write_text(str(rng.random()))
            case 3:
                top["description"] = str(rng.random())
            case 4:
                (job.folder / "code.py").write_text(CODE + str(rng.random()))
            case 5:
                name = rng.choice(list(steps))
                steps[name] = random_step(rng, list(steps)[: list(steps).index(name)])[name[0]]()
        run, fresh = job.run(steps, params, run, **top), job.run(steps, params, **top)
        while run.is_open:
            held = run.diagnostics[0].details
            if held["is_stale"]:  # Keeping a whole step would also keep its changed elements.
                taken = (n for n in run.reused_steps if unnumbered(n) == held["step"])
                run = job.store.decide(run.run_id, keep=list(taken))
            else:
                waiting = next(iter(job.store.inspect(run.run_id)["blocked_steps"]))
                run = job.store.decide(run.run_id, redo=waiting)
            run = job.store.drive(run.run_id, job.agent)
        assert json.dumps(run.step_outputs, sort_keys=True) == json.dumps(
            fresh.step_outputs, sort_keys=True
        )
