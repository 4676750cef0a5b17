"""The one loop between a model and its tools, for every provider."""

import time
from collections.abc import Sequence
from dataclasses import replace

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime import clock
from realm_runtime.agent import wording
from realm_runtime.agent.answers import NoAnswer, answer_in
from realm_runtime.agent.conversation import (
    ANSWER_TOOL,
    ModelRequest,
    ModelTurn,
    ToolCall,
    ToolSpec,
)
from realm_runtime.agent.options import AgentOptions
from realm_runtime.agent.requests import Requests, milliseconds_since
from realm_runtime.agent.tools import ToolServers
from realm_runtime.agent.transcript import Transcript, for_the_record, without_text
from realm_runtime.codes import Code
from realm_runtime.drive.job import DeadEnd, Job
from realm_runtime.interpreter.commands import Answer, Command
from realm_runtime.interpreter.events import (
    ModelReplied,
    ModelTold,
    Note,
    Produced,
    Prompted,
    StepFailed,
    ToolCalled,
    ToolReturned,
)
from realm_runtime.interpreter.prompts import altered, prompt_for
from realm_runtime.interpreter.verdicts import Verdict, judge_answer

_MOST_PAUSES = 10

_STARTS_RUNS = (":start_run", ":start_run_batch")


class Conversation:
    def __init__(
        self,
        job: Job,
        requests: Requests,
        servers: ToolServers,
        tools: Sequence[ToolSpec],
        options: AgentOptions,
    ) -> None:
        self._job = job
        self._requests = requests
        self._servers = servers
        self._tools = {tool.name: tool for tool in tools}
        self._options = options
        self._redactor = job.redactor
        self._said = Transcript(requests.model)
        self._pauses = 0

    async def finish(self) -> Sequence[Command]:
        """Talk until the step has an answer that its schema accepts, or has failed."""
        self._begin_or_resume()
        while True:
            await self._answer_calls()
            if self._out_of_calls and not self._said.closing:
                self._note(ModelTold(**self._job.key, why="limit", text=wording.LIMIT_REACHED))
            turn, reply = await self._requests.ask(self._request(), self._note)
            if self._goes_on(turn):
                self._note(reply)
                continue
            answer = answer_in(turn, self._tools)
            verdict = (
                None
                if isinstance(answer, NoAnswer)
                else judge_answer(self._job.step, answer, self._redactor)
            )
            if verdict and not verdict.refusal:
                # The answer itself is recorded as the step's output.
                return [without_text(reply), self._answer(verdict)]
            if self._send_back(reply, turn, verdict):
                return []

    def _begin_or_resume(self) -> None:
        with self._job.read() as run:
            earlier = list(run.conversations.get(self._job.work, ()))
        if not earlier:
            self._begin([])
        elif isinstance(earlier[0], Prompted) and earlier[0].withheld:
            self._begin([_starts_over(self._job)])
        else:
            self._resume(earlier)

    def _begin(self, warnings: list[Diagnostic]) -> None:
        job = self._job
        with job.read() as run:
            prompt = prompt_for(run, job.work, clock.now(), self._redactor)
        if isinstance(prompt, Diagnostic):
            raise RealmError(prompt)
        profile = job.plan.profiles.get(job.step.agent_profile)
        system = wording.system_text(job.step, profile, self._redactor)
        if names := self._redactor.names_in([profile, job.step.instructions]):
            warnings.append(altered(job.work, names))
        noted = [warning.to_json() for warning in (*warnings, *prompt.warnings)] or None
        self._note(Prompted(**job.key, system=system, prompt=prompt.text, warnings=noted))

    def _resume(self, earlier: list[Note]) -> None:
        for note in earlier:
            self._said.add(note)
        for call_id in list(self._said.unanswered):
            if call_id in self._said.started:
                self._note(self._call_failed(call_id, wording.CALL_INTERRUPTED))
            elif self._said.calls_altered:
                self._note(self._not_run(call_id, wording.CALL_NOT_KEPT))
        if not self._options.record_model_text:
            # The record will have gaps from here on, so no later drive may resume from it.
            self._job.do(Prompted(**self._job.key, system="", prompt="", withheld=True))

    @property
    def _out_of_calls(self) -> bool:
        said = self._said
        used = len(said.tools_called) + (said.refusals if self._tools else 0)
        step, starts = (
            self._job.step,
            sum(tool.endswith(_STARTS_RUNS) for tool in said.tools_called),
        )
        return used >= step.max_tool_calls or starts >= (step.max_fan_out or starts + 1)

    def _request(self) -> ModelRequest:
        said = self._said
        return ModelRequest(
            step=str(self._job.work),
            system=said.system,
            turns=tuple(said.turns),
            tools=() if said.closing else tuple(self._tools.values()),
            answer_schema=self._job.step.answer_schema,
            keep_thinking=said.exact and not said.closing,
        )

    def _goes_on(self, turn: ModelTurn) -> bool:
        """Whether the turn is a step on the way, rather than a try at the answer."""
        if turn.stop == "paused" and self._pauses < _MOST_PAUSES:
            self._pauses += 1
            return True
        return not self._said.closing and any(c.name != ANSWER_TOOL for c in turn.tool_calls)

    async def _answer_calls(self) -> None:
        """Every call gets a result, as providers refuse a history with an unanswered one."""
        for call in list(self._said.unanswered.values()):
            if call.name == ANSWER_TOOL:
                self._note(self._not_run(call.id, wording.ANSWER_NOT_ALONE))
            elif self._out_of_calls:
                self._note(self._not_run(call.id, wording.CALL_OVER_LIMIT))
            else:
                await self._call(call)

    async def _call(self, call: ToolCall) -> None:
        key, tool = self._job.key, self._tools.get(call.name)
        label = tool.label if tool else self._redactor.text(call.name)
        called = ToolCalled(**key, call_id=call.id, tool=label, args=call.arguments)
        if tool is None:
            why = wording.unlisted_tool(call.name, list(self._tools.values()))
            return self._note(called, self._call_failed(call.id, self._redactor.text(why)))
        if not isinstance(call.arguments, dict):
            return self._note(called, self._call_failed(call.id, wording.BAD_ARGUMENTS))
        self._note(called)
        began = time.monotonic()
        outcome = await self._servers.call(label, call.arguments, self._job.step.tool_timeout)
        return self._note(
            ToolReturned(
                **key,
                call_id=call.id,
                duration_ms=milliseconds_since(began),
                text=outcome.text,
                result=outcome.result,
                error=outcome.error,
                cut_chars=outcome.cut_chars,
            )
        )

    def _send_back(self, reply: ModelReplied, turn: ModelTurn, verdict: Verdict | None) -> bool:
        """Record a try that gave no good answer, and say why. True if that settled the step."""
        key, said = self._job.key, self._said
        refusal = verdict.refusal if verdict else None
        answer_calls = [call.id for call in turn.tool_calls if call.name == ANSWER_TOOL]
        carrier = answer_calls[-1] if answer_calls else None
        notes: list[Note] = [reply]
        notes += (
            self._not_run(call.id, wording.CALL_OVER_LIMIT if said.closing else wording.NO_ANSWER)
            for call in turn.tool_calls
            if call.id != carrier
        )
        if verdict is None or refusal is None or "errors" not in refusal.details:
            notes.append(ModelTold(**key, why="no_answer", text=wording.NO_ANSWER, call_id=carrier))
            self._note(*notes)
            if said.reminders > 1:
                raise DeadEnd(_no_answer())
            return False
        text = wording.refused(refusal.message)
        notes.append(ModelTold(**key, why="refused", text=text, call_id=carrier))
        if self._note_and_answer(notes, verdict):
            return True
        if said.closing or (not self._tools and said.refusals > self._options.schema_retries):
            raise DeadEnd(_still_refused(refusal))
        return False

    def _note_and_answer(self, notes: Sequence[Note], verdict: Verdict) -> bool:
        entries = self._job.do(*self._noted(notes), self._answer(verdict))
        return any(isinstance(entry.event, StepFailed | Produced) for entry in entries)

    def _note(self, *notes: Note) -> None:
        self._job.do(*self._noted(notes))

    def _noted(self, notes: Sequence[Note]) -> list[Note]:
        for note in notes:
            self._said.add(note)
        return [
            for_the_record(note, self._redactor, self._options.record_model_text) for note in notes
        ]

    def _answer(self, verdict: Verdict) -> Answer:
        return Answer(self._job.work, verdict, self._job.actor, self._job.fence)

    def _not_run(self, call_id: str, text: str) -> ModelTold:
        return ModelTold(**self._job.key, why="not_run", text=text, call_id=call_id)

    def _call_failed(self, call_id: str, why: str) -> ToolReturned:
        return ToolReturned(**self._job.key, call_id=call_id, duration_ms=0, text=why, error=why)


def _starts_over(job: Job) -> Diagnostic:
    return Diagnostic(
        Code.CONVERSATION_RESTARTED,
        f"Step '{job.work}' starts over: its conversation was kept off the record.",
        "Its earlier tool calls may be made again.",
        "warn",
    )


def _no_answer() -> Diagnostic:
    return Diagnostic(
        Code.MODEL_NO_ANSWER,
        "The model gave no JSON object as its answer, even when asked again.",
        "Say in the prompt what the answer should hold, or use another model.",
        details={"kind": "no_answer"},
    )


def _still_refused(refusal: Diagnostic) -> Diagnostic:
    return replace(
        refusal,
        hint="The model had no tries left to correct it. Make the prompt and the schema agree.",
        details={**refusal.details, "kind": "validation_rejected"},
    )
