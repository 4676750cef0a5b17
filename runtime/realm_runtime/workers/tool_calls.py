"""Every tool call passes here, through the rules and the guard on marks, and is recorded."""

import time
from dataclasses import dataclass, replace
from functools import partial

from realm_compiler.files.lock import PinnedTool, argument_names
from realm_compiler.program.settings import ToolRule
from realm_compiler.schemas import violations
from realm_grammar.conditions import compiled
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.expressions import paths_in
from realm_grammar.spelling import nearest, suggest
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code
from realm_runtime.interpreter import marks, tool_rules
from realm_runtime.interpreter.commands import Hold
from realm_runtime.interpreter.events import CallWithdrawn, Note, ToolCalled, ToolReturned
from realm_runtime.interpreter.state import RunState
from realm_runtime.reuse.restored import doubt_of_restore
from realm_runtime.system.threads import in_thread, maybe_in_thread
from realm_runtime.tools import ServerFault, ToolOutcome, ToolServers
from realm_runtime.tools.disk import ServerDisk
from realm_runtime.tools.sandbox_tools import SandboxTools
from realm_runtime.tools.spec import ToolSpec
from realm_runtime.workers.job import Job, Unable, Waits
from realm_runtime.workers.linked_paths import rule_escaped


@dataclass(frozen=True, slots=True)
class Refused:
    why: str
    """This is told to whoever asked."""
    warning: Diagnostic | None = None


@dataclass(frozen=True, slots=True)
class Call:
    job: Job
    tool: ToolSpec
    id: str
    arguments: JsonObject
    """These are the arguments as they are sent."""

    @classmethod
    async def of(cls, job: Job, tool: ToolSpec, id: str, asked: JsonObject) -> "Call":
        """Return the call with its bound arguments. Raise RealmError if one has no value."""
        rule = job.step.rule_for(tool.label)
        return cls(job, tool, id, asked | (await bound_values(job, rule) if rule else {}))

    async def objection(self, disk: ServerDisk | None = None) -> Refused | Hold | None:
        """`disk` is where the paths that a rule tests are looked up. Raises Unable."""
        job, rule = self.job, self.job.step.rule_for(self.tool.label)
        if rule and (misfit := await in_thread(partial(self._misfit, rule))):
            return Refused(misfit)
        is_guarded = not (self.tool.non_destructive or job.step.allow_redacted)
        if self.tool.read_only and not rule:
            return None
        return await job.ledger.read(partial(self._objection, rule, is_guarded, disk))

    def _misfit(self, rule: ToolRule) -> str | None:
        """Some servers read `Order` as `order`, so no other name gets past a rule."""
        schema = _sound_schema(self.tool)
        names, ruled = argument_names(schema), {name.casefold() for name in _named_by(rule)}
        for name in self.arguments:
            is_alias = name.casefold() in ruled and name not in _named_by(rule)
            if is_alias or (names is not None and name not in names):
                return f"the tool has no argument '{name[:200]}'"
        chosen = {k: v for k, v in self.arguments.items() if k not in rule.bind}
        if (rule.allow or rule.ask) and self.job.redactor.names_in(chosen):
            return "its arguments hold a secret, which could not be shown or checked"
        faults = "; ".join(map(str, violations(schema, self.arguments)))
        return faults and f"its arguments do not fit the tool's schema: {faults}"

    def _objection(
        self, rule: ToolRule | None, is_guarded: bool, disk: ServerDisk | None, run: RunState
    ) -> Refused | Hold | None:
        job, label = self.job, self.tool.label
        if not self.tool.read_only:
            if job.reuse and (held := job.reuse(run).hold(job.work)):
                raise Waits(held)
            if job.step.tools and (doubt := doubt_of_restore(run, job.work)):
                raise Unable(doubt)
        if mark := is_guarded and run.marks.found_in_arguments(self.arguments):
            return Refused(_holds_mark(mark), marks.refused(str(job.work), label, mark))
        if rule and (broken := tool_rules.broken_rule(run, job.work, rule, self.arguments)):
            return Refused(f"it breaks this step's rule for the tool ({broken})")
        if rule and disk and (escaped := rule_escaped(run, job.work, rule, self.arguments, disk)):
            return Refused(_leads_through_link(escaped))
        if answer := tool_rules.answer_to(run, job.work, self.id, label):
            said = f", and said: {answer.note}" if answer.note else ""
            no = (
                "the person gave no answer"
                if job.step.is_question(label)
                else "a person rejected it"
            )
            return None if answer.choice == "approve" else Refused(no + said)
        if rule and tool_rules.needs_approval(run, job.work, rule, self.arguments):
            return Hold(job.work, job.fence, job.actor, self.id, label, self._shown())
        may_repeat = self.tool.read_only or self.tool.idempotent or not job.step.tools
        if may_repeat or not run.doubts(()):
            return None
        is_repeat = tool_rules.repeats_doubt(run, job.work, label, shown := self._shown())
        return Hold(job.work, job.fence, job.actor, self.id, label, shown) if is_repeat else None

    async def note(self) -> str | None:
        """Return what the person who approved the call said with that."""
        job, label = self.job, self.tool.label
        if self.tool.read_only and not job.step.rule_for(label):
            return None
        answer = await job.ledger.read(
            lambda run: tool_rules.answer_to(run, job.work, self.id, label)
        )
        return answer.note if answer else None

    async def begun(self, *, refused: bool = False) -> ToolCalled:
        """Return the event that is stored before the call is made."""
        return ToolCalled(
            **self.job.key,
            call_id=self.id,
            tool=self.tool.label,
            args=await maybe_in_thread(self._shown, self.arguments),
            harmless=self.tool.read_only or refused,
            refused=refused,
        )

    def _shown(self) -> JsonObject:
        shown: JsonObject = self.job.redactor.value(self.arguments)
        return shown

    async def send(
        self, servers: ToolServers | SandboxTools, seconds: float, notes: list[Note]
    ) -> ToolOutcome:
        """What is to be stored of it joins `notes`, also when it raises RealmError."""
        key, began = self.job.key, time.monotonic()
        try:
            outcome = await servers.call(self.tool.label, self.arguments, seconds)
        except RealmError as error:
            is_sent, why = isinstance(error, ServerFault) and error.sent, error.diagnostic.to_json()
            if self.tool.read_only or not is_sent:
                notes.append(CallWithdrawn(**key, call_id=self.id, error=why, sent=is_sent))
            raise
        notes.append(
            ToolReturned(
                **key,
                call_id=self.id,
                duration_ms=round((time.monotonic() - began) * 1000),
                text=outcome.text if self.job.step.tools else "",
                result=outcome.result,
                error=outcome.error,
                cut_chars=outcome.cut_chars,
            )
        )
        return outcome


async def bound_values(job: Job, rule: ToolRule) -> JsonObject:
    """Return the arguments that the rule binds. Raise RealmError if one has no value."""
    if not rule.bind:
        return {}
    values = await job.ledger.read(lambda run: tool_rules.bound(run, job.work, rule))
    if isinstance(values, Diagnostic):
        raise RealmError(values)
    return values


async def as_offered(job: Job, tool: ToolSpec) -> ToolSpec:
    """Return the tool without its bound arguments. Raise RealmError if its rule cannot hold."""
    if (rule := job.step.rule_for(tool.label)) is None:
        return tool
    await bound_values(job, rule)
    names = argument_names(_sound_schema(tool))
    for name in (name for name in _named_by(rule) if names is not None and name not in names):
        message = (
            f"A rule names the argument '{name}', which the tool '{tool.label}' does not have."
        )
        hint = suggest(nearest(name, names or ()), f"It takes: {', '.join(names or ())}.")
        raise RealmError(Diagnostic(Code.MCP_TOOL_UNUSABLE, message, hint))
    schema = dict(tool.input_schema)
    if "properties" in schema:
        schema["properties"] = {k: v for k, v in schema["properties"].items() if k not in rule.bind}
    if "required" in schema:
        schema["required"] = [name for name in schema["required"] if name not in rule.bind]
    return replace(tool, input_schema=schema)


def _named_by(rule: ToolRule) -> list[str]:
    paths = (path.segments for text in rule.conditions for path in paths_in(compiled(text)))
    return [*rule.bind, *(path[1] for path in paths if path[0] == "args" and path[1:])]


def _sound_schema(tool: ToolSpec) -> JsonObject:
    return PinnedTool({"input_schema": tool.input_schema}).input_schema or {}


def _leads_through_link(condition: str) -> str:
    return (
        "a symbolic link takes its path to another place, which gets round this step's rule for "
        f"the tool ({condition}). Use a path that leads through no link"
    )


def _holds_mark(mark: str) -> str:
    return (
        f"its arguments hold {mark}. Sending that would put it in place "
        "of the real data. Change only the parts that you can see, with arguments that leave the "
        "mark out, or say in your answer that this could not be done"
    )
