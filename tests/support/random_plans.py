"""Random workflows whose every act is a line in a ledger, and a judge that reads only that.

Nothing here uses Realm's code. The judge knows the workflow as it was written, the ledger, and the
answers that were given.
"""

import random
from dataclasses import dataclass, field

ITEMS = [0, 1]
IN_SPITE = ("all_done", "one_failed", "all_failed")
RULES = ["all_success"] * 8 + ["none_failed", "none_failed", "one_success", *IN_SPITE, "all_done"]
ACT = (
    'if grep -qxF "$0" failing; then echo "$0 failed" >> ledger; exit 1; fi; echo "$0 ok" >> ledger'
)

# Each condition, with the params for which it holds, does not hold, and cannot be decided.
TESTS = {
    "run.params.amount > 50": ([9000, 50.5], [3], ["9000.00", None, True, [1]]),
    "not run.params.size >= 10": ([9], [10], ["3", None]),
    "run.params.dry_run != true": ([False, None], [True], ["true", 1]),
    "run.params.force": ([True, "yes", [0]], [False, None, [], {}, ""], ["false", "0"]),
    "run.params.code in [200, 204]": ([200], [500, None], ["200"]),
    "len(run.params.approvals) > 0": ([["a"]], [[]], [None, 7]),
}


@dataclass
class Work:
    """A step, or one of its rounds or elements."""

    name: str
    keys: dict
    before: set
    """All that it comes after."""
    scopes: list
    """Outermost first: the name of each round or element around it, and its group's keys."""
    needs: list = field(default_factory=list)
    """The work whose success surely gives it its turn, if that is known."""

    @property
    def holders(self):
        return [self.keys, *(keys for _, keys in self.scopes)]


class RandomPlan:
    def __init__(self, seed, calm=False):
        """In a calm one nothing fails, is refused or is in doubt."""
        self.rng, self.calm = random.Random(seed), calm
        self.outcome, self.params = {}, {"items": ITEMS}
        for text, values in TESTS.items():
            self.outcome[text] = 0 if calm else self.rng.choice([0, 0, 0, 1, 2, 2])
            value = self.rng.choice(values[self.outcome[text]])
            if value is not None:
                self.params[text.partition("run.params.")[2].split()[0].rstrip(")")] = value
        self.count = 0
        self.steps = self._scope("", [], 0, in_round=False)
        self.work = {}
        self._unroll(self.steps, "", set(), [])
        chance = 0 if calm else self.rng.choice([0.05, 0.2])
        self.failing = {name for name in self.work if self.rng.random() < chance}
        self.refusing = {name for name in self.work if self.rng.random() < 3 * chance}

    def _scope(self, prefix, gates, depth, in_round):
        rng, steps, gates = self.rng, {}, list(gates)
        after_gate = {}
        for number in range(rng.randint(2, 4 if depth else 7)):
            self.count += 1
            name, earlier = f"s{self.count}", list(steps)
            if depth and not number:  # Its line in the ledger shows that the scope began.
                steps[name] = self._act(prefix + name)
                continue
            after = rng.sample(earlier, min(len(earlier), rng.choice([1, 1, 1, 2])))
            seen = [*gates, *(gate for each in after for gate in after_gate.get(each, ()))]
            step = self._step(prefix + name, seen, depth, in_round) | {"depends_on": after}
            if after and not self.calm and (rule := rng.choice(RULES)) != "all_success":
                step["trigger_rule"] = rule
                if rule in IN_SPITE and rng.random() < 0.4:
                    step["recovers"] = True
            if seen and rng.random() < 0.3:
                choice = "approve" if self.calm else rng.choice(["approve", "reject"])
                step["when"] = f"{rng.choice(seen)}.choice == '{choice}'"
            elif rng.random() < 0.3:
                step["when"] = rng.choice(list(TESTS))
            asks = ("gate" in step or "confirm" in step) and "for_each" not in step
            inner = [] if "for_each" in step else step.get("steps", {})
            within = [f"{name}.{own}" for own in inner if "gate" in inner[own]]
            after_gate[name] = [*seen, *[name] * asks, *within]
            steps[name] = step
        return steps

    def _act(self, name):
        return {"description": "Act.", "execution": "auto", "command": ["sh", "-c", ACT, name]}

    def _step(self, name, gates, depth, in_round):
        rng, own = self.rng, name.rpartition(".")[2]
        kinds = ["act"] * 4 + ["gate", "gate", "confirm", "each", "confirm each"]
        kinds += ["group", "each group", *["repeat"] * (not in_round)] * (depth < 2)
        kind, keys = rng.choice(kinds), {}
        if "each" in kind:
            keys = {"for_each": "run.params.items", "as": f"{own}_item"}
            keys["on_item_failure"] = rng.choice(["fail", "continue"])
            name += f"[{{{{ {own}_item }}}}]"
        if kind == "gate":
            return {"description": "Ask.", "execution": "auto", "gate": "Go on?"}
        if kind == "repeat":
            prefix = f"{name}.{{{{ (previous.rounds | default(0)) + 1 }}}}."
            steps = self._scope(prefix, gates, depth + 1, in_round=True)
            steps[f"{own}_ask"] = {"description": "Ask.", "execution": "auto", "gate": True}
            steps[f"{own}_ask"]["depends_on"] = [next(iter(steps))]
            until = f"{own}_ask.choice == 'approve'"
            return {"repeat": {"max": 2, "until": until}, "steps": steps}
        if "group" in kind:
            return keys | {"steps": self._scope(f"{name}.", gates, depth + 1, in_round)}
        return self._act(name) | keys | ({"confirm": True} if "confirm" in kind else {})

    def _unroll(self, steps, prefix, outer, scopes):
        """Returns the names of all the work of these steps."""
        made, reached = {}, {}
        for own, keys in steps.items():
            after = keys.get("depends_on", [])
            before = outer.union(*(made[each] | reached[each] for each in after))
            name, made[own], reached[own] = prefix + own, set(), before
            self.work[name] = Work(name, keys, before, scopes)
            made[own].add(name)
            if not scopes and not keys.get("trigger_rule"):
                self.work[name].needs = after
            parts = [f"{name}[{n}]" for n in ITEMS] if "for_each" in keys else [name]
            for part in [f"{name}.1", f"{name}.2"] if "repeat" in keys else parts:
                around = [*scopes, (part, keys)]
                earlier = before | (made[own] if "repeat" in keys else {name})
                if "steps" in keys:
                    made[own] |= self._unroll(keys["steps"], f"{part}.", earlier, around)
                elif part != name:
                    self.work[part] = Work(part, keys, earlier, around)
                    made[own].add(part)
        return set().union(*made.values())


class Judge:
    def __init__(self, plan, ledger, answers):
        self.plan, self.answers = plan, answers
        self.acts = dict(line.split() for line in ledger)
        assert len(self.acts) == len(ledger), "a step acted twice"
        self.setbacks = {name: "failure" for name, end in self.acts.items() if end == "failed"}
        self.setbacks |= {name: "refusal" for name, said in answers.items() if said == "reject"}
        self.setbacks |= {name: "doubt" for name in plan.work if self._met_doubt(plan.work[name])}

    def _is_doubtful(self, keys):
        return self.plan.outcome.get(keys.get("when")) == 2

    def _met_doubt(self, work):
        """Only where the ledger shows that its turn came."""
        is_first = not (work.scopes or work.keys.get("depends_on"))
        came = work.needs and all(self.acts.get(each) == "ok" for each in work.needs)
        is_plain = not any(each in self.plan.failing | self.plan.refusing for each in work.before)
        is_plain &= not any(self._is_doubtful(self.plan.work[each].keys) for each in work.before)
        return self._is_doubtful(work.keys) and (is_first or (came and is_plain))

    def _ran(self, name):
        """Of a group or a list, whether any of it did. An element may have had no turn."""
        seen = (*self.acts, *self.answers)
        return any(each == name or each.startswith((f"{name}.", f"{name}[")) for each in seen)

    def _handlers(self, origin):
        gate = origin.rpartition(".")[2]
        for work in self.plan.work.values():
            keys = work.keys
            if self.setbacks[origin] == "refusal":
                handles = f"{gate}.choice" in keys.get("when", "")
            else:
                handles = keys.get("recovers") or keys.get("trigger_rule") == "one_success"
            if handles and origin in work.before and self._ran(work.name):
                yield work.name

    def _is_contained(self, origin, within=()):
        """Whether it ended with an element or a round that `within` is no part of."""
        is_refusal = self.setbacks[origin] == "refusal"
        for name, keys in self.plan.work[origin].scopes:
            if name in within:
                continue
            if "for_each" in keys and (is_refusal or keys["on_item_failure"] == "continue"):
                return True
            if "repeat" in keys and is_refusal and name.endswith(".1"):
                return self._ran(f"{name[:-1]}2") or self._is_contained(origin, [*within, name])
        return False

    def wrong_acts(self):
        for name in self.acts:
            work = self.plan.work[name]
            if any(map(self._is_doubtful, work.holders)):
                yield f"{name} acted, though its condition cannot be decided"
            if any(self.plan.outcome.get(keys.get("when")) == 1 for keys in work.holders):
                yield f"{name} acted, though its condition is false"
            if "confirm" in work.keys and self.answers.get(name) != "approve":
                yield f"{name} acted unconfirmed"
            rules = {keys.get("trigger_rule") for keys in work.holders}
            for origin in work.before & self.setbacks.keys():
                allowed = {"all_done"} if self.setbacks[origin] == "refusal" else set(IN_SPITE)
                is_handled = not (work.before | {name}).isdisjoint(self._handlers(origin))
                is_over = self._is_contained(origin, [scope for scope, _ in work.scopes])
                if not (rules & allowed or is_handled or is_over):
                    yield f"{name} acted after the {self.setbacks[origin]} at {origin}"

    def unhandled(self):
        """Those after which the run must not count as a success."""
        return [
            origin
            for origin in self.setbacks
            if not (any(self._handlers(origin)) or self._is_contained(origin))
        ]
