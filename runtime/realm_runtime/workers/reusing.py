"""Applies the rule of reuse to a drive's work, before anything is paid for or done."""

from collections.abc import Mapping, Sequence
from functools import partial

from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code
from realm_runtime.interpreter.commands import Command, Verdict
from realm_runtime.interpreter.events import StepBlocked
from realm_runtime.interpreter.state import RunState
from realm_runtime.programs.checks import checked
from realm_runtime.reuse.ledger import Result, model_mark
from realm_runtime.reuse.rules import RulesCache
from realm_runtime.workers.agent.aliases import Model
from realm_runtime.workers.agent.asking import Attached
from realm_runtime.workers.agent.worker import AgentWorker
from realm_runtime.workers.homes import Homes
from realm_runtime.workers.job import Job, Unable, Waits


def settled_at_once(job: Job, run: RunState) -> Sequence[Command]:
    """For an auto step, in the write that claims it, so that a crash leaves nothing in doubt."""
    if not (job.reuse and job.step.execution == "auto" and job.step.acts):
        return []
    rules = job.reuse(run)
    if isinstance(found := rules.match(job.work), Result):
        return rules.take_over(job.work, job.fence, job.actor, found)
    # Only its server knows whether a tool acts, so a tool step is held at its call.
    why = rules.repeat(job.work, found) if job.step.tool else rules.hold(job.work, found)
    return [StepBlocked(**job.key, error=why.to_json())] if why else []


class ReusingAgent:
    def __init__(
        self,
        worker: AgentWorker,
        rules: RulesCache,
        homes: Homes,
        models: Mapping[str | None, Model],
        is_dry_run: bool,
    ) -> None:
        self._worker, self._rules, self._homes = worker, rules, homes
        self._models, self._is_dry_run = models, is_dry_run

    async def perform(self, job: Job) -> Sequence[Command]:
        attached = await Attached.of(job, self._homes.origin_of(job))
        found = await job.ledger.read(partial(self._taken_over, job, attached.facts or None))
        if not isinstance(found, str):
            commands, output = found
            if output is None or await self._passes(job, output):
                return commands
            found = await job.ledger.read(partial(self._unless_held, job, "its check fails now"))
        if self._is_dry_run:
            raise Unable(Diagnostic(Code.NOT_REUSED, found))
        return await self._worker.perform(job)

    def _taken_over(
        self, job: Job, files: list[JsonObject] | None, run: RunState
    ) -> tuple[list[Command], JsonObject | None] | str:
        """With the answer, if that is to be checked again. Or else why the model is asked."""
        rules, model = self._rules(run), self._models[job.step.model]
        mark = model_mark(model.choice.provider, model.choice.model, model.settings or "")
        if not isinstance(found := rules.match(job.work, mark, files), Result):
            return self._unless_held(job, found, run)
        is_due = job.step.check and not (self._is_dry_run or rules.kept(job.work))
        commands = rules.take_over(job.work, job.fence, job.actor, found)
        return commands, found.output if is_due else None

    def _unless_held(self, job: Job, why: str, run: RunState) -> str:
        if held := self._rules(run).repeat(job.work, why):
            raise Waits(held)
        return why

    async def _passes(self, job: Job, answer: JsonObject) -> bool:
        checks = await self._worker.checks_of(job)
        return not (await checked(Verdict(answer), checks, job.redactor)).refusal
