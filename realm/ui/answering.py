"""Takes the form of a gate to the operation that answers it."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import unquote

from realm import Diagnostic, Realm, RealmError
from realm.text.forms import data_from, fields_of, in_words_of_form
from realm.text.runs import describe_closing
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code
from realm_runtime.engine import operations


@dataclass(frozen=True, slots=True)
class Outcome:
    refusal: RealmError | None
    has_moved: bool
    """By the answer, or by an expiry that it met."""


def answer(store: Realm, run_id: str, gate_id: str, form: Mapping[str, str]) -> Outcome:
    note, actor = (
        form.get("note", "").strip() or None,
        store.acting_as(form.get("by", "").strip() or None),
    )
    choice = unquote(form.get("choice", ""))
    gate = store.view(run_id).any_gate(gate_id)
    data = _data(gate.settings.data_schemas, choice, form) if gate else None
    receipt = operations.respond(store.runtime, run_id, actor, gate_id, choice, note, data)
    refusal, closing = receipt.refusal, receipt.closing
    # Only someone who gave a name is known to be sending their own answer again.
    is_own = actor["by_source"] == "stated" and closing and closing.actor == actor
    is_resent = receipt.outcome == "repeated" and is_own and closing and closing.note == note
    if closing and not (receipt.outcome == "recorded" or is_resent):
        message = f"Your answer was not recorded. {describe_closing(closing)}"
        refusal = RealmError(Diagnostic(Code.STATE_BLOCKED, message))
    elif refusal and gate:
        refusal = in_words_of_form(refusal, gate.settings.data_schemas.get(choice))
    return Outcome(refusal, receipt.closed_a_gate)


def _data(forms: JsonObject, choice: str, form: Mapping[str, str]) -> JsonObject | None:
    typed = {
        name: {
            field.name: form.get(f"data-{number}-{n}", "")
            for n, field in enumerate(fields_of(schema))
        }
        for number, (name, schema) in enumerate(forms.items())
    }
    for other in (
        name for name in typed if name != choice and any(map(str.strip, typed[name].values()))
    ):
        message = f"You filled in the form of '{other}', but chose '{choice[:200]}'."
        hint = f"Nothing was recorded. Choose '{other}', or empty its fields."
        raise RealmError(Diagnostic(Code.VALIDATION_INPUT_SCHEMA, message, hint))
    return data_from(forms[choice], typed[choice]) if choice in forms else None
