"""Records what an assistant's client says that the assistant did with its own tools."""

from collections.abc import Mapping

from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import Json, compact, well_formed, why_unstorable
from realm_runtime.codes import Code
from realm_runtime.engine.engine import Engine
from realm_runtime.interpreter.events import CallReported, Warned, Work
from realm_runtime.interpreter.legality import is_open
from realm_runtime.redaction.sources import cached_redactor

_MOST_CALLS = 1000
_VALUE_CHARS = 1000
_ARGUMENTS_CHARS = 4000
_NAME_CHARS = 200


def report_call(
    engine: Engine, run_id: str, call: CallReported, environ: Mapping[str, str]
) -> None:
    """It goes to the step that it names, or else to the first that is open, as at a gate.

    `environ` is the assistant's, which may have secrets that this process lacks.
    """
    with engine.read(run_id) as run:
        ours, public = engine.redactor_for(run), engine.project_of(run).manifest.disclosure
    theirs = cached_redactor(tuple(environ.items()), (), frozenset(public.not_secret), ())
    tool, args = theirs.value(ours.value([call.tool, call.args]))
    with engine.edit(run_id) as edit:
        run = edit.run
        named = [Work.parse(call.work)] if call.work else []
        agents = (it for it in run.in_turn() if run.plan.steps[it.step].execution == "agent")
        works = (
            it
            for each in (named, agents, run.open_gates, run.claims, run.waits, run.ready)
            for it in each
        )
        if (work := next((it for it in works if is_open(run, it)), None)) is None:
            return
        if run.reported_calls[str(work)] >= _MOST_CALLS:
            message = f"Step '{work}': only its first {_MOST_CALLS:,} reported calls are recorded."
            warning = Diagnostic(Code.CALLS_NOT_RECORDED, message, "Use smaller steps.", "warn")
            edit.do(Warned(warning=warning.to_json()))
            return
        tool, client = (well_formed(name)[:_NAME_CHARS] for name in (tool, call.client))
        edit.do(
            CallReported(
                work=str(work),
                client=client,
                tool=tool,
                args=_cut(args),
                has_failed=call.has_failed,
            )
        )


def report_denial(engine: Engine, run_id: str, client: str) -> None:
    message = f"An assistant, {well_formed(client)[:_NAME_CHARS]}, was kept from answering a gate."
    warning = Diagnostic(Code.GATE_NOT_YOURS, message, "A person answers it.", "warn")
    with engine.edit(run_id) as edit:
        edit.do(Warned(warning=warning.to_json()))


def _cut(args: Json) -> Json:
    """It is cut only once it is redacted, or a part of a secret would stay."""
    if isinstance(args, dict):
        args = {
            key: _start_of(it, _VALUE_CHARS) if isinstance(it, str) else it
            for key, it in args.items()
        }
    text = compact(args)
    is_fit = len(text) <= _ARGUMENTS_CHARS and not why_unstorable(args)
    return args if is_fit else _start_of(well_formed(text), _ARGUMENTS_CHARS)


def _start_of(text: str, chars: int) -> str:
    return text if len(text) <= chars else f"{text[:chars]}… [cut]"
