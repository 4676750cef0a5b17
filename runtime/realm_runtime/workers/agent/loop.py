"""One loop runs between a model and its tools, for every provider."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby

from realm_compiler.schemas.checking import is_quick
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import MAX_REASON_CHARS
from realm_grammar.values import compact
from realm_runtime.codes import Code
from realm_runtime.interpreter.answers import declined
from realm_runtime.interpreter.commands import Answer, Command, Fail, Hold, Verdict
from realm_runtime.interpreter.events import (
    ModelReplied,
    ModelTold,
    Note,
    Produced,
    Prompted,
    StepFailed,
    Warned,
)
from realm_runtime.interpreter.prompts import altered, prompt_for
from realm_runtime.models.conversation import ANSWER_TOOL, Media, ModelTurn, ToolCall
from realm_runtime.programs.checks import Checks, checked
from realm_runtime.system import clock
from realm_runtime.system.threads import maybe_in_thread
from realm_runtime.tools.spec import ToolSpec
from realm_runtime.validation import judge_answer
from realm_runtime.workers.agent import wording
from realm_runtime.workers.agent.answers import NOT_AN_OBJECT, NoAnswer, answer_in, decline_in
from realm_runtime.workers.agent.asking import Asking, Attached, require_taken
from realm_runtime.workers.agent.attachments import require_unchanged
from realm_runtime.workers.agent.calls import Begun, Calls, is_out_of_calls
from realm_runtime.workers.agent.options import AgentOptions
from realm_runtime.workers.agent.requests import Requests
from realm_runtime.workers.agent.transcript import Transcript, for_the_record, without_text
from realm_runtime.workers.endings import INTERRUPTION
from realm_runtime.workers.job import DeadEnd, Incurable, Job, Unable
from realm_runtime.workers.workspaces import Toolbox

_MOST_PAUSES = 10
_MOST_READS_AT_ONCE = 8


class Conversation:
    def __init__(
        self,
        job: Job,
        requests: Requests,
        toolbox: Toolbox,
        options: AgentOptions,
        checks: Checks,
        attached: Attached,
        kept: Transcript | None,
    ) -> None:
        """`kept` is the conversation so far, where it is off the record."""
        self._checks, self._before_check = checks, toolbox.before_check
        self._job = job
        self._requests = requests
        self._tools: Mapping[str, ToolSpec] = {}
        self._calls = Calls(job, toolbox, self._note, self._can_show)
        self._attached, self._noting = attached, asyncio.Lock()
        self._options = options
        self._redactor = job.redactor
        self.said = kept or Transcript()
        self._pauses = 0
        self._asking: Asking

    async def finish(self) -> Sequence[Command]:
        """Talk until the step has an answer that its schema accepts, or has failed."""
        self._tools = await self._calls.tools()
        require_taken(self._requests, self._attached.media)
        await self._begin_or_resume()
        require_unchanged(self._attached.files, self.said.attachments)
        self._asking = Asking(self._job, self._requests, self.said, self._attached, self._note)
        if turn := self._unjudged_try:
            ending = await self._try(turn, [], self.said.calls_altered)
            if ending is not None:
                return ending
        while True:
            await self._requests.stop_if_unwanted()
            if held := await self._answer_calls():
                return [held]
            if self._out_of_calls and not self.said.closing:
                await self._note(
                    ModelTold(
                        **self._job.key, why="limit", text=wording.limit_reached(self._job.step)
                    )
                )
            self._stop_if_draining()
            turn, reply = await self._asking.next_turn(tuple(self._tools.values()))
            if (reason := decline_in(turn)) is not None:
                return self._declined(turn, reply, reason)
            if self._goes_on(turn):
                await self._note(reply)
            elif (ending := await self._try(turn, [reply])) is not None:
                return ending

    async def _try(
        self, turn: ModelTurn, unrecorded: list[ModelReplied], is_altered: bool = False
    ) -> Sequence[Command] | None:
        """Judge a try at the answer. None if the talk goes on."""
        step = self._job.step
        needs_text = step.is_plain_text and step.answer_schema is not None
        answer = await maybe_in_thread(
            partial(answer_in, turn, self._tools, step.is_plain_text, needs_text), turn
        )
        if is_altered:
            answer = NoAnswer(wording.ANSWER_NOT_KEPT)
        if not isinstance(answer, NoAnswer):
            judge = partial(judge_answer, step, answer, self._redactor)
            schemas = step.input_schema, step.output_schema, step.trace_schema
            size = len(turn.text) + len(compact([call.arguments for call in turn.tool_calls]))
            is_slow = not all(is_quick(schema, size) for schema in schemas if schema)
            answer = await maybe_in_thread(judge, answer, is_slow)
            if self._checks and not answer.refusal:
                # A check can be long, and what was paid for must outlast it.
                await self._note(*unrecorded)
                unrecorded = []
                await self._before_check()
                answer = await checked(answer, self._checks, self._redactor)
            if not answer.refusal:
                # The answer itself is recorded as the step's output.
                return [*map(without_text, unrecorded), self._answer(answer)]
        return [] if await self._send_back(unrecorded, turn, answer) else None

    async def _begin_or_resume(self) -> None:
        job = self._job
        earlier, effects, held, batch = await job.ledger.read(
            lambda run: (
                list(run.conversations.get(job.work, ())),
                run.effects[job.work],
                run.held_calls.get(job.work),
                run.batched.get(job.work),
            )
        )
        if held and self.said.turns:
            return
        self.said = Transcript()
        if not earlier:
            await self._begin([])
        elif not (isinstance(earlier[0], Prompted) and earlier[0].withheld):
            await self._resume(earlier, getattr(held and held.opened, "call_id", None))
            self._requests.batch = batch
        elif effects:
            raise Unable(_lost())
        else:
            await self._begin([_starts_over(job)])

    async def _begin(self, warnings: list[Diagnostic]) -> None:
        job = self._job
        prompt = await job.ledger.read(
            lambda run: prompt_for(run, job.work, clock.now(), self._redactor)
        )
        if isinstance(prompt, Diagnostic):
            raise Incurable(prompt)
        profile = job.home.profiles.get(job.step.agent_profile)
        is_lean = self._requests.is_lean and not (self._attached.files or "<data-" in prompt.text)
        tools = self._tools.values()
        system = wording.system_text(job.step, profile, tools, self._redactor, is_lean=is_lean)
        if names := self._redactor.names_in([profile, job.step.instructions]):
            warnings.append(altered(job.work, names))
        noted = [warning.to_json() for warning in (*warnings, *prompt.warnings)] or None
        in_tools = (name for tool in self._tools.values() for name in tool.hidden)
        await self._note(
            Prompted(
                **job.key,
                system=system,
                prompt=prompt.text,
                warnings=noted,
                is_brief=True,
                model_settings=self._requests.model.settings,
                attachments=self._attached.facts or None,
            ),
            *self._attached.warnings,
            *job.hidden_in("an attached file", self._attached.hidden),
            *job.hidden_in("what the model is told of its tools", in_tools),
        )

    async def _resume(self, earlier: list[Note], held_id: str | None) -> None:
        job = self._job
        for note in earlier:
            self.said.add(note)
        for call_id in () if self._unjudged_try else list(self.said.unanswered):
            if call_id in self.said.started:
                await self._note(self._calls.failed(call_id, wording.CALL_INTERRUPTED))
            elif self.said.calls_altered and call_id != held_id:
                await self._note(self._not_run(call_id, wording.CALL_NOT_KEPT))
        if not self._options.record_model_text:
            # The record will have gaps from here on, so no later drive may resume from it.
            await job.ledger.do(Prompted(**job.key, system="", prompt="", withheld=True))

    def _stop_if_draining(self) -> None:
        """Nothing new is begun, unless the conversation could not be taken up again."""
        if self._job.is_draining() and self._options.record_model_text:
            raise RealmError(INTERRUPTION)

    @property
    def _unjudged_try(self) -> ModelTurn | None:
        """Return the answer whose check was cut short."""
        turn = self.said.unjudged
        return turn if turn and not self._goes_on(turn) else None

    @property
    def _out_of_calls(self) -> bool:
        refusals = self.said.refusals if self._tools else 0
        return is_out_of_calls(self._job.step, self.said.tools_called, refusals)

    def _goes_on(self, turn: ModelTurn) -> bool:
        """Say whether the turn is a step on the way, rather than a try at the answer."""
        if turn.stop == "paused" and self._pauses < _MOST_PAUSES:
            self._pauses += 1
            return True
        return not self.said.closing and any(c.name != ANSWER_TOOL for c in turn.tool_calls)

    async def _answer_calls(self) -> Hold | None:
        """Every call gets a result, as providers refuse a history with an unanswered one."""
        for are_reads, calls in groupby(list(self.said.unanswered.values()), self._only_reads):
            waiting, width = list(calls), _MOST_READS_AT_ONCE if are_reads else 1
            for at in range(0, len(waiting), width):
                self._stop_if_draining()
                if held := await self._side_by_side(waiting[at : at + width]):
                    return held
        return None

    def _only_reads(self, call: ToolCall) -> bool:
        return call.name in self._tools and self._tools[call.name].read_only

    async def _side_by_side(self, calls: Sequence[ToolCall]) -> Hold | None:
        """They are admitted in order, so that limits count as they would one by one."""
        begun: list[Begun] = []
        held = None
        try:
            for call in calls:
                if call.name == ANSWER_TOOL:
                    await self._note(self._not_run(call.id, wording.ANSWER_NOT_ALONE))
                elif self._out_of_calls:
                    await self._note(self._not_run(call.id, wording.CALL_OVER_LIMIT))
                elif isinstance(outcome := await self._calls.begin(call), Begun):
                    begun.append(outcome)
                elif held := outcome:
                    break
        except RealmError:
            await self._calls.finish(begun)
            raise
        await self._calls.finish(begun)
        return held

    def _can_show(self, image: Media) -> bool:
        return self.said.shows_images and not self._requests.provider.media_obstacle(image)

    def _declined(self, turn: ModelTurn, reply: ModelReplied, said: str) -> list[Command]:
        """No other call of the turn is made."""
        job, reason = self._job, "(kept off the record)"
        if self._options.record_model_text:
            reason = self._redactor.text(said)[:MAX_REASON_CHARS]
        error = declined(reason, "model")
        told = (self._not_run(each.id, wording.DECLINED) for each in turn.tool_calls)
        return [*self._noted([reply, *told]), Fail(job.work, job.fence, job.actor, error)]

    async def _send_back(
        self, replies: list[ModelReplied], turn: ModelTurn, verdict: Verdict | NoAnswer
    ) -> bool:
        """Record a try that gave no good answer, and say why. True if that settled the step."""
        key, said = self._job.key, self.said
        answer_calls = [call.id for call in turn.tool_calls if call.name == ANSWER_TOOL]
        carrier = answer_calls[-1] if answer_calls else None
        notes: list[Note | Warned] = [*replies]
        not_made = wording.CALL_OVER_LIMIT if said.closing else wording.CALL_NOT_MADE
        notes += (
            self._not_run(each.id, not_made) for each in turn.tool_calls if each.id != carrier
        )
        refusal = None if isinstance(verdict, NoAnswer) else verdict.refusal
        if isinstance(verdict, NoAnswer) or not refusal or "errors" not in refusal.details:
            why = self._why(verdict if isinstance(verdict, NoAnswer) else NOT_AN_OBJECT, turn)
            await self._note(*notes, ModelTold(**key, why="no_answer", text=why, call_id=carrier))
            if said.reminders > 1:
                raise DeadEnd(_no_answer(self._job.step.is_plain_text))
            return False
        text = wording.refused(refusal.message)
        notes.append(ModelTold(**key, why="refused", text=text, call_id=carrier))
        notes += self._job.hidden_in("its check's output", verdict.hidden)
        noted = await maybe_in_thread(partial(self._noted, notes), notes)
        entries = await self._job.ledger.do(*noted, self._answer(verdict))
        if any(isinstance(entry.event, StepFailed | Produced) for entry in entries):
            return True
        if said.closing or (not self._tools and said.refusals > self._options.schema_retries):
            raise DeadEnd(_still_refused(refusal))
        return False

    def _why(self, none: NoAnswer, turn: ModelTurn) -> str:
        """What the model is told is recorded, so it quotes only words that may be."""
        may_quote = self._options.record_model_text and not self._redactor.names_in(turn.text)
        fault = none.why + none.quote if may_quote else none.why
        return f"{fault} {self._asking.ways_to_reply(tuple(self._tools.values()))}"

    async def _note(self, *notes: Note | Warned) -> None:
        async with self._noting:  # The record must have them in the order in which they were taken.
            await self._job.ledger.do(*await maybe_in_thread(partial(self._noted, notes), notes))

    def _noted(self, notes: Sequence[Note | Warned]) -> list[Note | Warned]:
        noted: list[Note | Warned] = []
        for note in notes:
            kept = note
            if isinstance(note, Note):
                self.said.add(note)
                kept = for_the_record(note, self._redactor, self._options.record_model_text)
            noted.append(kept)
            # A resumed model is shown its own words as they were recorded.
            if isinstance(note, ModelReplied) and isinstance(kept, ModelReplied) and kept.redacted:
                names = self._redactor.names_in([note.text, note.tool_calls, note.native])
                noted += self._job.hidden_in("the record of the model's words", names)
        return noted

    def _answer(self, verdict: Verdict) -> Answer:
        return Answer(self._job.work, verdict, self._job.actor, self._job.fence)

    def _not_run(self, call_id: str, text: str) -> ModelTold:
        return ModelTold(**self._job.key, why="not_run", text=text, call_id=call_id)


def _starts_over(job: Job) -> Diagnostic:
    message = f"Step '{job.work}' starts over: its conversation was kept off the record."
    hint = "It had had no effect. A call that a person had approved is asked about again."
    return Diagnostic(Code.CONVERSATION_RESTARTED, message, hint, "warn")


def _lost() -> Diagnostic:
    return Diagnostic(
        Code.CONVERSATION_LOST,
        "Its conversation was kept off the record, so it cannot be continued. "
        "Its tool calls may have taken effect, so it does not start over unasked.",
    )


def _no_answer(wants_text: bool) -> Diagnostic:
    if wants_text:
        message, hint = (
            "The model gave no text, even when it was asked again.",
            "Reword the prompt.",
        )
        return Diagnostic(Code.MODEL_NO_ANSWER, message, hint, details={"kind": "no_answer"})
    return Diagnostic(
        Code.MODEL_NO_ANSWER,
        "The model's reply was not one JSON object and nothing else, even when it was asked again.",
        "It may have refused the task. Have the prompt ask for the object alone, with any "
        "explanation as a field of it, or use another model.",
        details={"kind": "no_answer"},
    )


def _still_refused(refusal: Diagnostic) -> Diagnostic:
    judge = "check" if refusal.code == Code.CHECK_FAILED else "schema"
    return replace(
        refusal,
        hint=f"The model had no tries left to correct it. Make the prompt and the {judge} agree.",
        details={**refusal.details, "kind": "validation_rejected"},
    )
