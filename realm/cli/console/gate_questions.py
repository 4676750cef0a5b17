"""The questions by which a terminal takes a gate's answer: the choice, and then its form."""

from collections.abc import Generator

from realm import Realm, RealmError
from realm.text.forms import data_from, fields_of, in_words_of_form
from realm_runtime.views import GateView


def questions(store: Realm, run_id: str, gate: GateView) -> Generator[str, str, None]:
    """Is sent what was typed for each. Raises RealmError if the answer is refused."""
    if gate.is_question:
        answer = (yield f"Your answer for '{gate.name}':").strip()
        store.respond(run_id, gate.gate_id, "approve", note=answer, advance=False)
        return
    choices = gate.settings.choices
    typed = (yield f"Your choice for '{gate.name}' [{'/'.join(choices)}]:").strip()
    alike = [choice for choice in choices if choice.casefold() == typed.casefold()]
    choice, data = alike[0] if len(alike) == 1 else typed, None
    if (form := gate.settings.data_schemas.get(choice)) is not None:
        filled = {}
        for field in fields_of(form):
            filled[field.name] = (yield f"  {field}:").strip()
        data = data_from(form, filled)
    try:
        store.respond(run_id, gate.gate_id, choice, data=data, advance=False)
    except RealmError as refusal:
        raise in_words_of_form(refusal, form) from None
