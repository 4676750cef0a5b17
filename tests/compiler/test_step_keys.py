"""A key that an author may write reaches the plan."""

from realm_compiler.program.plan import Step
from realm_grammar.documents.steps import STEP_KEYS


def test_a_step_of_a_plan_has_the_keys_of_a_written_one():
    assert STEP_KEYS.keys() - Step.model_fields.keys() == {
        "trust",
        "confirm",
        "as",
        "prompt_file",
        "returns",
        "undo",
    }
    assert Step.model_fields.keys() - STEP_KEYS.keys() == {
        "name",
        "check_name",
        "round",
        "until",
        "item_name",
        "outputs",
        "uses",
        "tool_rules",
        "required_check",
        "optional",
        "extras",
        "built_in",
        "names_read",
        "is_plain_text",
    }
