"""Stands before a worker, and answers in its place where an earlier run's result still holds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

from realm_compiler.names import as_planned, unnumbered
from realm_compiler.plan import Step
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.basis import DEFINITION, basis_of, definition_of, reads_clock
from realm_runtime.interpreter.commands import Answer, Command, Finish, Verdict
from realm_runtime.interpreter.marks import Marks
from realm_runtime.interpreter.state import RunState
from realm_runtime.projects.fingerprint import scripts_named_by
from realm_runtime.workers.agent.aliases import Model
from realm_runtime.workers.agent.asking import Attached
from realm_runtime.workers.homes import Homes
from realm_runtime.workers.job import Job, Unable, Worker
from realm_runtime.workers.reuse.source import Result, Source, costs_or_acts, has_acted, model_mark

_OF_MARKS = (Code.VALUE_REDACTED, Code.PROMPT_REDACTED, Code.RESULT_CUT, Code.CONTEXT_CLEARED)


class Reusing:
    def __init__(
        self,
        workers: Mapping[str, Worker],
        sources: Sequence[Source],
        homes: Homes,
        models: Mapping[str | None, Model],
        code: Mapping[str, str],
        programs: Mapping[str, str],
        is_dry_run: bool,
    ) -> None:
        """`code` and `programs` are the hashes of the project's files as they are now."""
        self._workers, self._sources, self._homes, self._models = workers, sources, homes, models
        self._code, self._programs, self._is_dry_run = code, programs, is_dry_run
        self._is_same: dict[tuple[str, str], bool] = {}
        self._reused: set[ev.Work] = set()
        self._folded = 0
        self._taken: dict[tuple[str, str], ev.Work] = {}
        """By the source's work, which is taken over at most once."""
        self._tried: set[ev.Work] = set()
        self._acted: defaultdict[str, set[ev.Work]] = defaultdict(set)

    async def perform(self, job: Job) -> Sequence[Command]:
        step = job.step
        if costs_or_acts(step):
            found = await self._result_for(job)
            if isinstance(found, Result):
                return self._take_over(job, found)
        else:
            found = "a finalizer always runs" if step.acts else ""
        has_acted_before = bool(found) and await job.ledger.read(
            partial(self._has_acted_before, job)
        )
        if found and self._is_dry_run and not _only_reads_a_file(job):
            found += ". It may repeat an effect of the earlier run" * has_acted_before
            raise Unable(Diagnostic(Code.NOT_REUSED, found))
        if has_acted_before and job.work not in self._tried:
            message = f"Step '{job.work}' runs again, and may repeat an effect: {found}."
            warning = Diagnostic(Code.NOT_REUSED, message, "", "warn", step=job.work.step)
            await job.ledger.do(ev.Warned(warning=warning.to_json()))
        return await self._workers[step.execution].perform(job)

    def _source_for(self, run: RunState, name: str) -> Source:
        *newer, oldest = self._sources
        return next(
            (each for each in newer if not each.leaves_to_its_source(run.plan, name)), oldest
        )

    def _has_acted_before(self, job: Job, run: RunState) -> bool:
        name = run.plan.as_planned(job.work.step)
        source = self._source_for(run, name)
        if name == str(job.work):
            found = [source.by_work[job.work]] if job.work in source.by_work else []
        else:  # An element may have moved.
            found = source.alike(run, job.work)
        return job.work in source.in_doubt or any(each.is_effect for each in found)

    async def _result_for(self, job: Job) -> Result | str:
        """Or else why there is none."""
        try:
            attached = await Attached.of(job, self._homes.origin_of(job))
        except RealmError:
            return "an attachment cannot be read"
        return await job.ledger.read(partial(self._find, job, attached.facts or None))

    def _find(self, job: Job, files: list[JsonObject] | None, run: RunState) -> Result | str:
        self._catch_up(run)
        name, work = run.plan.as_planned(job.work.step), job.work
        source = self._source_for(run, name)
        if why := self._why_never(job, run, name, source) or self._effect_before(job, run):
            return why
        model = self._model_of(job.step)
        alike = [
            each
            for each in source.alike(run, work)
            if self._taken.get((each.run_id, str(each.produced.work)), work) == work
        ]
        same = [each for each in alike if (each.model, each.attachments) == (model, files)]
        if same:
            chosen = next((each for each in same if each.produced.work == work), same[0])
            self._taken[chosen.run_id, str(chosen.produced.work)] = work
            return chosen
        if alike:
            return "an attachment changed" if alike[0].model == model else "its model changed"
        old = source.by_work.get(work)
        parts = set(basis_of(run, work, old.looked_at)) - set(old.basis) if old else ()
        return f"{min(parts)[0]} changed" if parts else "the earlier run has no result for it"

    def _why_never(self, job: Job, run: RunState, name: str, source: Source) -> str | None:
        step, first = job.step, run.start.reruns_from
        if first and any(_is_part(each, first) for each in (name, *run.plan.dag.ancestors(name))):
            return f"--from {first}"
        if step.required_check:
            return "a required check always runs"
        if job.work in self._tried:
            return "it was begun in this run"
        if name not in source.plan.steps:
            return "it is new"
        if (key := (source.run_id, name)) not in self._is_same:
            self._is_same[key] = definition_of(source.plan, name) == definition_of(run.plan, name)
        if not self._is_same[key]:
            return f"{DEFINITION} changed"
        if _only_reads_a_file(job):
            return "a file is always read again"
        if (step.handler or step.uses_service) and self._homes.has_other_code:
            return "its code may be an object, or have changed since this process loaded it"
        if (step.handler or step.uses_service) and self._code != source.code:
            return "the project's code changed"
        for path in scripts_named_by(run.plan, step):
            if "{{" in path:
                return "a template names its script"
            if self._programs.get(path) != source.programs.get(path):
                return f"{path} changed"
        if reads_clock(run.plan, name):
            return "it reads the time"
        return None if name in source.by_basis else "the earlier run has no result for it"

    def _effect_before(self, job: Job, run: RunState) -> str | None:
        """What an ancestor has done anew may have changed anything."""
        own = _elements(run, job.work.step)
        for name, works in self._acted.items():
            for work in works if run.plan.is_ancestor(name, of=job.work.step) else ():
                if all(own.get(group, n) == n for group, n in _elements(run, work.step).items()):
                    return f"'{work}', which can act, ran again"
        return None

    def _catch_up(self, run: RunState) -> None:
        for entry in run.entries[self._folded :]:
            match event := entry.event:
                case ev.Reused():
                    self._taken[event.run_id, event.source] = event.work
                    self._reused.add(event.work)
                case (
                    ev.Produced()
                    | ev.StepFailed()
                    | ev.AttemptFailed()
                    | ev.Note()
                    | ev.Interrupted()
                ):
                    is_reused = event.work in self._reused and isinstance(event, ev.Produced)
                    is_sum = run.plan.steps[event.step].for_each and event.index is None
                    if is_reused or is_sum:
                        continue
                    self._tried.add(event.work)
                    step = run.plan.steps[event.step]
                    is_call = isinstance(event, ev.ToolCalled) and not event.harmless
                    if is_call or (not step.tool_labels and has_acted(step, [])):
                        self._acted[run.plan.as_planned(event.step)].add(event.work)
        self._folded = len(run.entries)

    def _model_of(self, step: Step) -> str | None:
        if step.execution != "agent":
            return None
        model = self._models[step.model]
        return model_mark(model.choice.provider, model.choice.model, model.settings or "")

    def _take_over(self, job: Job, result: Result) -> list[Command]:
        old = result.produced
        note = ev.Reused(
            **job.key,
            run_id=result.run_id,
            source=str(old.work),
            is_effect=result.is_effect,
            model=result.model,
            attachments=result.attachments,
        )
        # A mark in the output must stay a mark, or it could be written in place of real data.
        has_mark = Marks(has_hidden=True, has_cut=True).found_in(old.output)
        earlier = [w for each in self._sources for w in each.warnings] if has_mark else ()
        marks = [ev.Warned(warning=each) for each in earlier if each["code"] in _OF_MARKS]
        if job.step.execution == "agent":
            verdict = Verdict(old.output, old.debug, warnings=old.warnings, check=old.check)
            return [*marks, note, Answer(job.work, verdict, job.actor, job.fence)]
        report = job.work, job.fence, job.actor
        return [*marks, note, Finish(*report, old.output, tuple(old.warnings or ()), old.looked_at)]


def _only_reads_a_file(job: Job) -> bool:
    service = job.step.uses_service
    is_files = service is not None and job.home.services[service].adapter == "filesystem"
    return is_files and not job.step.writes_to_service


def _elements(run: RunState, name: str) -> dict[str, int | None]:
    return {
        as_planned(scope.group): scope.element
        for scope in run.plan.scopes(name)
        if scope.element is not None
    }


def _is_part(name: str, of: str) -> bool:
    return any(each == of or each.startswith(f"{of}.") for each in (name, unnumbered(name)))
