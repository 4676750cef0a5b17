"""The one rule of reuse: from a run's ledger, whether work is taken over, waits, or is done."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TypeAlias

from realm_compiler.names import unnumbered
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.commands import Answer, Command, Finish, Verdict
from realm_runtime.interpreter.events import Actor, Work
from realm_runtime.interpreter.marks import Marks
from realm_runtime.interpreter.scope import list_of
from realm_runtime.interpreter.state import RunState
from realm_runtime.reuse.basis import Digests, elements_around
from realm_runtime.reuse.earlier_work import EarlierWork, is_named
from realm_runtime.reuse.ledger import Ledger, Result, can_have_effect

_Alike: TypeAlias = dict[frozenset[tuple[str, str]], list[Result]]


class Rules:
    """Of one state of a run, which it follows as that grows."""

    def __init__(self, run: RunState, drive: "RulesCache | None" = None) -> None:
        self.run, self._drive = run, drive or RulesCache()
        self._ledger, self._digests = Ledger.from_event(run.inherited), Digests(run)
        self._alike: defaultdict[str, dict[tuple[str, ...] | None, _Alike]] = defaultdict(dict)
        """By step, by what its code looked at, and by basis."""
        self._effects: defaultdict[str, list[Result]] = defaultdict(list)
        for each in self._ledger.results.values():
            self._effects[each.step] += [each] * bool(each.effect)
            if each.basis is not None:
                seen = None if each.looked_at is None else tuple(each.looked_at)
                by_basis = self._alike[each.step].setdefault(seen, defaultdict(list))
                by_basis[frozenset(each.basis.items())].append(each)
        self._gone: dict[tuple[str, ...], dict[tuple[str, ...], Result]] = {}
        self._listed = {run_id: set(items) for run_id, items in self._ledger.listed.items()}
        self._folded = 0
        self._taken: set[tuple[str, str]] = set()
        self._reused: set[Work] = set()
        self._taken_over, self._acted = EarlierWork(run), EarlierWork(run)

    def match(self, work: Work, files: list[JsonObject] | None = None) -> Result | str:
        """The result that the work takes over, or else why there is none."""
        run, step = self._caught_up(), self.run.plan.steps[work.step]
        if step.execution != "agent" and not can_have_effect(step):
            return "a finalizer always runs" if step.on_outcome else "it may be repeated"
        if decided := self.kept(work) or self._why_never(work):
            return decided
        own = self._own(work)
        by_basis, why = self._alike[run.plan.as_planned(work.step)], None
        for seen, results in by_basis.items():
            basis = self._digests.basis(work, seen)
            alike = [own] if own and own.basis == basis else results.get(frozenset(basis.items()))
            for each in alike or ():
                if self._is_free(each, work):
                    why = self._why_not(each, work, files)
                    if why is None:
                        return each
        if why or not (own and own.basis):
            return why or "there is no earlier result for it"
        changed = self._digests.basis(work, own.looked_at).items() ^ own.basis.items()
        return f"{min(changed)[0]} changed" if changed else "there is no earlier result for it"

    def kept(self, work: Work) -> Result | None:
        """The effect that a person has said is to stand, whatever has changed."""
        own = self._own(work) if is_named(work, self.run.keep) else None
        is_redone = str(work) in self.run.redo
        return own if own and own.effect and own.basis is not None and not is_redone else None

    def repeat(self, work: Work, why: str) -> Diagnostic | None:
        """Why it must wait, if doing it could repeat an effect. `why` it is not taken over."""
        run = self._caught_up()
        if not can_have_effect(run.plan.steps[work.step]) or is_named(work, run.redo):
            return None
        own = self._own(work)
        if not (earlier := own if own and own.effect else self._forerunner(work)):
            return None
        if earlier is not own:
            message = f"It may be a changed form of an element that run {earlier.run_id} did."
        elif earlier.effect == "in_doubt":
            message = f"It may have made its effect in run {earlier.run_id}."
        else:
            message = f"It made its effect in run {earlier.run_id}, and would again, as {why}."
        return _wait(message, work.step, can_keep=earlier is own and earlier.basis is not None)

    def stale(self, work: Work) -> Diagnostic | None:
        """Why a new effect must wait, if it rests on a result that may be out of date."""
        if not can_have_effect(self.run.plan.steps[work.step]):
            return None
        if not (first := next(self.outdated_before(work), None)):
            return None
        name = unnumbered(first[0].step)
        message = f"It would act after '{name}', which was taken over and may be out of date."
        return _wait(message, name, can_keep=True, is_stale=True)

    def outdated_before(self, work: Work) -> Iterator[list[Work]]:
        """The commands and handlers that were taken over, and that nobody has vouched for."""
        self._caught_up()
        return self._taken_over.before(work)

    def hold(self, work: Work, why: str = "it is begun anew") -> Diagnostic | None:
        """Why an effect that is about to be made must wait, if it must."""
        return self.repeat(work, why) or self.stale(work)

    def has_effect_of(self, step: str) -> bool:
        return bool(self._effects[self.run.plan.as_planned(step)])

    def take_over(self, work: Work, fence: int, actor: Actor, old: Result) -> list[Command]:
        self._taken.add((old.run_id, old.work))
        note = ev.Reused(
            **ev.key_of(work, fence),
            run_id=old.run_id,
            source=old.work,
            is_effect=bool(old.effect),
            model=old.model,
            attachments=old.attachments,
            used_tools=old.used_tools,
        )
        # A mark in the output must stay a mark, or it could be written in place of real data.
        has_mark = self._ledger.marks and Marks(has_hidden=True, has_cut=True).found_in(old.output)
        marks = [ev.Warned(warning=each) for each in self._ledger.marks if has_mark]
        if self.run.plan.steps[work.step].execution == "agent":
            verdict = Verdict(old.output, old.debug, old.trace or (), old.warnings, None, old.check)
            return [*marks, note, Answer(work, verdict, actor, fence)]
        done = Finish(work, fence, actor, old.output, tuple(old.warnings or ()), old.looked_at)
        return [*marks, note, done]

    def _own(self, work: Work) -> Result | None:
        key = self.run.plan.as_planned(work.step), *self._digests.element(work)
        return self._ledger.results.get(key)

    def _why_never(self, work: Work) -> str | None:
        run, step, first = self.run, self.run.plan.steps[work.step], self.run.start.reruns_from
        name = run.plan.as_planned(work.step)
        if first and any(_is_part(each, first) for each in (name, *run.plan.dag.ancestors(name))):
            return f"--from {first} asks"
        # A whole list is too much to do again by a slip, so only its exact element is forced.
        if str(work) in run.redo or (not elements_around(work) and is_named(work, run.redo)):
            return "--redo asks"
        if step.required_check:
            return "a required check always runs"
        if run.effects[work]:
            return "it was begun in this run"
        if (step.handler or step.uses_service) and self._drive.has_other_code:
            return "its code may be an object, or have changed since this process loaded it"
        return None

    def _why_not(self, old: Result, work: Work, files: list[JsonObject] | None) -> str | None:
        is_retry = self.run.start.is_retry or bool(self.run.start.revisions)
        model = self._drive.models.get(self.run.plan.steps[work.step].model)
        if old.attachments != files:
            return "an attachment changed"
        if old.model != model and not (is_retry or (old.effect and not old.model)):
            return "its model changed"
        if old.effect:
            return None
        if old.used_tools and (acted := next(self._acted.before(work), None)):
            return f"'{acted[0]}' has acted since"
        return "it reads the time" if self._digests.reads_clock(work) and not is_retry else None

    def _is_free(self, old: Result, work: Work) -> bool:
        """Each result serves once, and another element only if its own has left the list."""
        if (old.run_id, old.work) in self._taken:
            return False
        if old.element == self._digests.element(work) or not old.effect:
            return True
        return any(old.key in gone for _, _, gone in self._gone_around(work))

    def _forerunner(self, work: Work) -> Result | None:
        """An effect for an element that is gone, of which this one may be the changed form."""
        run, depth = self.run, len(elements_around(work))
        effects = self._effects[run.plan.as_planned(work.step)]
        if reshaped := [
            each for each in (*effects[:1], *effects[-1:]) if len(each.element) != depth
        ]:
            return reshaped[0]
        for (lister, index), item, gone in self._gone_around(work):
            # A word or a number that a person gave is its own name.
            is_given = str(run.plan.steps[lister].for_each).startswith("run.params")
            if is_given and not isinstance(list_of(run, lister)[index], dict | list):
                continue
            runs = {run_id for run_id, items in self._listed.items() if item not in items}
            for each in gone.values() if runs else ():
                if each.run_id in runs and (each.run_id, each.work) not in self._taken:
                    return each
        return None

    def _gone_around(self, work: Work) -> Iterator[tuple[Work, str, dict[tuple[str, ...], Result]]]:
        """For each list around it: its place and item, and the effects whose item has left it."""
        name, element = self.run.plan.as_planned(work.step), self._digests.element(work)
        for depth, place in enumerate(elements_around(work)):
            if (key := (name, *element[:depth])) not in self._gone:
                present = set(self._digests.items(place.step))
                self._gone[key] = {
                    each.key: each
                    for each in self._effects[name]
                    if each.key[: depth + 1] == key and present.isdisjoint(each.element[depth:][:1])
                }
            yield place, element[depth], self._gone[key]

    def _caught_up(self) -> RunState:
        run = self.run
        for event in (entry.event for entry in run.entries[self._folded :]):
            if isinstance(event, ev.Reused):
                step = run.plan.steps[event.step]
                self._taken.add((event.run_id, event.source))
                self._reused.add(event.work)
                if (step.command or step.handler) and not is_named(event.work, run.keep):
                    self._taken_over.add(event.work)
            elif isinstance(event, ev.RedoDecided):
                self._taken_over.drop(event.keep)
            elif isinstance(event, ev.ToolCalled) and not event.harmless:
                self._acted.add(event.work)
            elif isinstance(event, ev.Produced) and event.fence:
                step = run.plan.steps[event.step]
                if can_have_effect(step) and not (step.tool_labels or event.work in self._reused):
                    self._acted.add(event.work)
        self._folded = len(run.entries)
        return run


class RulesCache:
    """A drive's rules. A write that fails has the run read afresh, and so the rules too."""

    def __init__(self, has_other_code: bool = False) -> None:
        self.has_other_code = has_other_code
        self.models: dict[str | None, str] = {}
        """The mark of the model that each alias stands for."""
        self._rules: Rules | None = None

    def __call__(self, run: RunState) -> Rules:
        if self._rules is None or self._rules.run is not run:
            self._rules = Rules(run, self)
        return self._rules


def _is_part(name: str, of: str) -> bool:
    return any(each == of or each.startswith(f"{of}.") for each in (name, unnumbered(name)))


def _wait(message: str, step: str, *, can_keep: bool, is_stale: bool = False) -> Diagnostic:
    details = {"step": unnumbered(step), "can_keep": can_keep, "is_stale": is_stale}
    return Diagnostic(Code.REDO_NEEDED, message, details=details)
