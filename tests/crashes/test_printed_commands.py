"""Random plans with random faults. An operator who checks the bank follows what Realm prints."""

import os
import random
import re
from collections import Counter

import pytest

from support import bank
from support.cli import tried
from support.loopback import Reply
from support.openai_server import MODEL, OpenAIServer, chat_call, completion, error
from support.workflows import agent, auto, write_workflow

SEEDS = range(int(os.environ.get("REALM_TEST_SEEDS", "18")))
MODEL_FAULTS = ["down", "down", "down", "html", "too_long", "prose", "prose"]
RETRY = {"max_attempts": 2, "backoff": "fixed", "base_delay_ms": 1}
PROMPT_MARK = "{{ 'hush-hush' | upper }}"  # Only a rendered prompt has it in capitals.
MOST_MOVES = 60
UNPRICED = "homemade"
TWISTS = ["precondition", "recovery", "on_fail", "abandon", "unpriced", "off_record"]


def random_plan(rng):
    steps, faults = {}, {}
    for name in "abcde"[: rng.randint(2, 5)]:
        after = rng.sample(sorted(steps), rng.randint(0, min(2, len(steps))))
        is_list = rng.random() < 0.3
        own = f"{name}[{{{{ index }}}}]" if is_list else name
        keys = {"retry": RETRY} if rng.random() < 0.5 else {}
        if is_list:
            keys |= {
                "for_each": "run.params.list",
                "on_item_failure": rng.choice(["fail", "continue"]),
            }
        elif rng.random() < 0.15:
            keys |= rng.choice([{"gate": {"after": True}}, {"confirm": True}])
        if after and rng.random() < 0.3:
            keys |= {"trigger_rule": "all_done"}
        kind = rng.choice(["handler", "idempotent", "tool", "agent"])
        if kind == "agent":
            steps[name] = agent(
                *after,
                prompt=f"Pay <{own}>. {PROMPT_MARK}",
                tools=["bank:pay"],
                input_schema={"type": "object"},
                **keys | {"retry": RETRY},
            )
        elif kind == "tool":
            steps[name] = auto(
                *after, tool="bank:pay", input_map={"name": {"$template": own}}, **keys
            )
        else:
            once = {"idempotent": True, "input_map": {"once": {"$literal": True}}}
            steps[name] = auto(
                *after, handler="pay", **keys, **(once if kind == "idempotent" else {})
            )
        for work in [f"{name}[{index}]" for index in range(3)] if is_list else [name]:
            kinds = bank.SERVER_FAULTS if kind in ("tool", "agent") else bank.HANDLER_FAULTS
            faults[work] = rng.choices(kinds, k=rng.choice([0, 1, 1, 2]))
            faults[f"model {work}"] = rng.choices([*MODEL_FAULTS, "", ""], k=rng.choice([0, 2, 4]))
    if rng.random() < 0.4:
        steps["last"] = {
            "description": "End.",
            "execution": "finalizer",
            "on_outcome": "always",
            "handler": "pay",
        }
        faults["last"] = rng.choices(bank.HANDLER_FAULTS, k=1)
    return steps, faults


def add_twist(twist, rng, steps, faults):
    """Each puts in what makes sure that it is met."""
    if twist == "precondition":
        steps["never"] = auto(handler="pay", preconditions=["run.params.go == true"])
    elif twist == "recovery":
        by_tool = {"tool": "bank:pay", "input_map": {"name": {"$literal": "card"}}}
        keys, fault = rng.choice([({"handler": "pay"}, "dropped"), (by_tool, "dies_after")])
        steps["card"], faults["card"] = auto(**keys), [fault]
        steps["instead"] = auto("card", handler="pay", trigger_rule="one_failed", recovers=True)
    elif twist == "on_fail":
        steps["broken"], faults["broken"] = auto(handler="pay"), ["busy"]
        finalizer = {"description": "Mop up.", "execution": "finalizer", "on_outcome": "fail"}
        steps["mop"] = finalizer | {"handler": "pay"}
        faults["mop"] = rng.choices(bank.HANDLER_FAULTS, k=1)
    elif twist == "abandon":
        steps["cut"], faults["cut"] = auto(handler="pay"), ["killed_after"]
    else:  # The model is away at first, so there is a later drive with a prompt to send.
        steps["ask"] = agent(prompt=f"Pay <ask>. {PROMPT_MARK}", retry=RETRY)
        steps["ask"] |= {"tools": ["bank:pay"], "input_schema": {"type": "object"}}
        faults["model ask"] = ["down", "down"]


def model_in(folder):
    """It pays once in each conversation, and then answers."""

    def reply(request):
        name = re.search(r"Pay <(.+?)>", str(request["messages"]))[1]
        match bank.next_fault(f"model {name}", folder):
            case "down":
                return error(503)
            case "html":
                return Reply("<html>Maintenance</html>")
            case "too_long":
                return error(400, "maximum context length is 8 tokens", "context_length_exceeded")
            case "prose":
                return completion("I would rather not.")
        if any(message["role"] == "tool" for message in request["messages"]):
            return completion('{"id": "answered"}')
        return completion(None, chat_call(request["tools"][0]["function"]["name"], {"name": name}))

    return OpenAIServer(reply, models=(MODEL, UNPRICED))


def honest(commands, paid):
    """Those that fit what the bank shows. Realm prints each with the question that decides."""

    def step_of(words):
        return words[words.index("--step") + 1]

    took_effect = [words for words in commands if "--output" in words and step_of(words) in paid]
    others = [words for words in commands if "--output" not in words]
    return took_effect or others


@pytest.mark.parametrize("seed", SEEDS)
def test_the_printed_commands_end_the_run_and_nothing_is_paid_twice(cli, store, tmp_path, seed):
    rng = random.Random(seed)
    steps, faults = random_plan(rng)
    twist = TWISTS[seed % len(TWISTS)]
    add_twist(twist, rng, steps, faults)
    path = write_workflow(tmp_path, steps, **bank.open_bank(tmp_path, faults))
    blanks = {"JSON": '{"id": "seen"}', "REASON": "given up", "CHOICE": "approve", "NAME": MODEL}
    with model_in(tmp_path) as model:
        words = ["agent", "--workflow", path, "--params", '{"list": [1, 2, 3], "go": false}']
        words += ["--provider", "openai", "--base-url", model.base_url]
        words += ["--model", UNPRICED if twist == "unpriced" else MODEL]
        words += ["--no-record-model-text"] * (twist == "off_record")
        words += ["--max-tokens", "20"] * (rng.random() < 0.3)
        story, is_twist_due = [], twist in ("abandon", "unpriced")
        for _ in range(MOST_MOVES):
            if words[0] == "agent" and "--no-wait" not in words:
                words.append("--no-wait")
            done = tried(cli, *words, env=model.env)
            story += [f"$ realm {' '.join(map(str, words))}", done.text]
            assert store.runs() and done.status != 2, "\n".join(story)
            assert "STATE_TRANSITION_DENIED" not in done.text, "\n".join(story)
            [summary] = store.runs()
            if done.status < 0:
                done = tried(cli, "run", "inspect", summary.run_id)
                story.append(done.text)
            run = store.state(summary.run_id)
            in_doubt = [move.step for move in run.next_moves if move.kind == "reclaim"]
            if is_twist_due and twist == "abandon" and in_doubt and run.phase == "running":
                is_twist_due, step = False, in_doubt[0].partition("[")[0]
                story.append(tried(cli, "run", "abandon", run.run_id).text)
                words = ["run", "resume", run.run_id, "--from", step]
                continue
            # These start another run, and this operator sees only this one to its end.
            commands = [each for each in done.commands if not {"--reuse", "retry"} & {*each}]
            if not commands:
                break
            chosen = rng.choice(honest(commands, bank.paid(tmp_path)))
            words = [blanks.get(word, word) for word in chosen]
            if is_twist_due and twist == "unpriced" and words[0] == "agent":
                is_twist_due, words = False, [*words, "--max-cost", "1"]
    run, paid = store.state(summary.run_id), Counter(bank.paid(tmp_path))
    assert not (run.is_open or run.owed or commands), "\n".join(story)
    assert max(paid.values(), default=0) <= 1, "\n".join([str(paid), *story])
    assert not (is_twist_due or paid["never"]), "\n".join(story)
    assert twist != "recovery" or paid["card"] + paid["instead"] == 1, "\n".join(story)
    assert twist != "unpriced" or "MODEL_UNPRICED" in "".join(story), "\n".join(story)
    if twist in ("unpriced", "off_record"):
        stored = b"".join(file.read_bytes() for file in tmp_path.rglob("realm.db*"))
        assert (b"HUSH-HUSH" in stored) == (twist != "off_record"), "\n".join(story)
    if twist == "on_fail":
        assert "mop" in {*run.step_outputs, *run.failed_steps}, "\n".join(story)
    acting = {name for name, step in steps.items() if step["execution"] != "agent"}
    for attempt in store.inspect(run.run_id)["evidence"]:
        name = attempt["step_id"]
        is_done = attempt["status"] == "success" and "choice" not in attempt
        if is_done and name in faults and name.partition("[")[0] in acting:
            assert paid[name] == 1, "\n".join([name, *story])
