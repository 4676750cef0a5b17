"""The tools that Realm has itself."""

from realm_grammar.limits import MAX_QUESTION_CHARS
from realm_grammar.vocabulary import ASK_A_PERSON
from realm_runtime.tools.aliases import alias_of
from realm_runtime.tools.spec import ToolSpec

_QUESTION = {"type": "string", "pattern": r"\S", "maxLength": MAX_QUESTION_CHARS}

BUILT_IN = {
    ASK_A_PERSON: ToolSpec(
        alias_of(ASK_A_PERSON),
        ASK_A_PERSON,
        "Put one question to a person, and wait for the answer. They see nothing but the "
        "question. Use it only for what you cannot find out or decide yourself.",
        {
            "type": "object",
            "properties": {"question": _QUESTION},
            "required": ["question"],
            "additionalProperties": False,
        },
        read_only=True,
        non_destructive=True,
    )
}
