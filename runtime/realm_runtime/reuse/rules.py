"""One rule decides from a run's ledger whether work is taken over, waits, or is done."""

from collections.abc import Iterator

from realm_compiler.program.names import as_planned, is_named, unnumbered
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.commands import Answer, Command, Finish, Take, Verdict
from realm_runtime.interpreter.edit import Edit
from realm_runtime.interpreter.events import Actor, Work
from realm_runtime.interpreter.marks import Marks
from realm_runtime.interpreter.state import RunState
from realm_runtime.reuse.earlier_work import EarlierWork
from realm_runtime.reuse.keys import Digests, elements_around
from realm_runtime.reuse.ledger import Ledger, Result, can_have_effect, is_reusable, shape_of
from realm_runtime.reuse.matching import Matches


class Rules:
    """The rules belong to one state of a run, which they follow as it grows."""

    def __init__(self, run: RunState, drive: "RulesCache | None" = None) -> None:
        self.run, self._drive = run, drive or RulesCache()
        self._ledger, self._digests = Ledger.from_event(run.inherited), Digests(run)
        self._matches = Matches(run, self._ledger, self._digests)
        self._folded = 0
        self._reused: set[Work] = set()
        self._held: set[Work] = set()
        self._taken_over, self._acted = EarlierWork(run), EarlierWork(run)

    def match(self, work: Work, files: list[JsonObject] | None = None) -> Result | str:
        """Return the result that the work takes over, or else why there is none."""
        step = self._caught_up().plan.steps[work.step]
        if not is_reusable(self.run.plan, step):
            return "a finalizer always runs" if step.is_finalizer else "it may be repeated"
        if decided := self.kept(work) or self._why_never(work):
            return decided
        own, why = self._matches.own(work), None
        for each in self._matches.alike(work):
            if (why := self._why_not(each, work, files)) is None:
                return each
        if why or not (own and own.basis):
            return why or ("it was begun before" if own else "there is no earlier result for it")
        changed = self._digests.reuse_key(work, own.looked_at).items() ^ own.basis.items()
        part = min(changed)[0] if changed else "its list"
        return f"{part} asks" if part.startswith("--from") else f"{part} changed"

    def kept(self, work: Work) -> Result | None:
        """Return the effect that a person has said is to stand, whatever has changed."""
        own = self._matches.own(work) if is_named(work, self.run.keep) else None
        return own if self._can_keep(own, work) and str(work) not in self.run.redo else None

    def repeat(self, work: Work, why: str) -> Diagnostic | None:
        """Return a hold if the work could repeat an effect. `why` says why it is not reused."""
        if not can_have_effect(self._caught_up().plan.steps[work.step]) or self._is_freed(work):
            return None
        own = self._matches.own(work)
        if not (earlier := own if own and own.effect else self._matches.forerunner(work)):
            return None
        if earlier is not own:
            message = f"It may be a changed form of an element that run {earlier.run_id} did."
        elif earlier.effect == "replaced":
            message = f"It may stand for '{unnumbered(earlier.work)}' of run {earlier.run_id}."
        elif earlier.effect == "in_doubt":
            message = f"It may have made its effect in run {earlier.run_id}."
        else:
            message = f"It made its effect in run {earlier.run_id}, and would again, as {why}."
        return _wait(message, work.step, can_keep=earlier is own and self._can_keep(own, work))

    def stale(self, work: Work) -> Diagnostic | None:
        """Return why a new effect must wait, if it rests on a result that may be out of date."""
        if not can_have_effect(self.run.plan.steps[work.step]):
            return None
        if not (first := next(self.outdated_before(work), None)):
            return None
        name = unnumbered(first[0].step)
        message = f"It would act after '{name}', which was taken over and may be out of date."
        return _wait(message, name, can_keep=True, is_stale=True)

    def outdated_before(self, work: Work) -> Iterator[list[Work]]:
        """Yield the commands and handlers that were taken over, and that nobody has vouched for."""
        self._caught_up()
        return self._taken_over.before(work)

    def hold(self, work: Work, why: str = "it is begun anew") -> Diagnostic | None:
        """Return why an effect that is about to be made must wait, if it must."""
        return self.repeat(work, why) or self.stale(work)

    def earlier_effect(self, work: Work) -> str:
        """Tell whoever is asked to confirm this work what an earlier run has done of it."""
        self._caught_up()
        if not ((own := self._matches.own(work)) and own.effect):
            return ""
        did = "may have made" if own.effect == "in_doubt" else "has already made"
        again = "makes it again" if self._is_freed(work) else "does not repeat it"
        return (
            f"Run {own.run_id} {did} this effect. Approving {again}, and refusing does not undo it."
        )

    def has_effect_of(self, step: str) -> bool:
        return bool(self._matches.effects[self.run.plan.as_planned(step)])

    def take_over(self, work: Work, fence: int, actor: Actor, old: Result) -> list[Command]:
        self._matches.taken.add((old.run_id, old.work))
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
        any_mark = Marks(has_hidden=True, has_cut=True, has_replaced=True)
        has_mark = self._ledger.marks and any_mark.found_in_arguments(old.output)
        marks = [ev.Warned(warning=each) for each in self._ledger.marks if has_mark]
        if self.run.plan.steps[work.step].execution == "agent":
            verdict = Verdict(old.output, old.debug, old.trace or (), old.warnings, None, old.check)
            return [*marks, note, Answer(work, verdict, actor, fence)]
        done = Finish(work, fence, actor, old.output, tuple(old.warnings or ()), old.looked_at)
        return [*marks, note, done]

    def claim_and_take_over(self, edit: Edit, work: Work, actor: Actor, old: Result) -> None:
        """Take over work that no driver holds."""
        fence = edit.do(Take(work, actor))[0].seq
        for command in self.take_over(work, fence, actor, old):
            edit.do(command)

    def _can_keep(self, old: Result | None, work: Work) -> bool:
        """An output of another shape would mislead the steps that read it."""
        is_fit = old and old.shape == shape_of(self.run.plan.steps[work.step])
        return bool(old and is_fit and old.effect and old.basis is not None)

    def _is_freed(self, work: Work) -> bool:
        """An index that was given before the list was read may mean the item that had it then."""
        own, redo = self._matches.own(work), self.run.redo
        has_moved = own and own.work != str(work) and work not in self._held
        return is_named(Work(as_planned(work.step)) if has_moved else work, redo)

    def _why_never(self, work: Work) -> str | None:
        run, step = self.run, self.run.plan.steps[work.step]
        # A whole list is too much to do again by a slip, so only its exact element is forced.
        if (
            run.redo
            and (str(work) in run.redo or not elements_around(work))
            and self._is_freed(work)
        ):
            return "--redo asks"
        if step.required_check:
            return "a required check always runs"
        if run.effects[work]:
            return "it was begun in this run"
        if step.runs_code and self._drive.has_other_code:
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

    def _caught_up(self) -> RunState:
        run = self.run
        for event in (entry.event for entry in run.entries[self._folded :]):
            if isinstance(event, ev.Reused):
                step = run.plan.steps[event.step]
                self._matches.taken.add((event.run_id, event.source))
                self._reused.add(event.work)
                if step.action.leaves_files and not is_named(event.work, run.keep):
                    self._taken_over.add(event.work)
            elif isinstance(event, ev.StepBlocked):
                self._held.add(event.work)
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
    """This keeps a drive's rules. After a failed write, both run and rules are read afresh."""

    def __init__(self, has_other_code: bool = False) -> None:
        self.has_other_code = has_other_code
        self.models: dict[str | None, str] = {}
        """Each alias is mapped to the mark of the model that it stands for."""
        self._rules: Rules | None = None

    def __call__(self, run: RunState) -> Rules:
        if self._rules is None or self._rules.run is not run:
            self._rules = Rules(run, self)
        return self._rules


def _wait(message: str, step: str, *, can_keep: bool, is_stale: bool = False) -> Diagnostic:
    details = {"step": unnumbered(step), "can_keep": can_keep, "is_stale": is_stale}
    return Diagnostic(Code.REDO_NEEDED, message, details=details)
