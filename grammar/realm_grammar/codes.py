"""The code of every diagnostic that reading or compiling a file can give."""

from enum import StrEnum, auto


class Code(StrEnum):
    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[str]) -> str:
        return name

    # Files
    FILE_NOT_FOUND = auto()
    FILE_UNREADABLE = auto()
    FILE_NOT_TEXT = auto()
    LIMIT_EXCEEDED = auto()

    # YAML
    YAML_SYNTAX = auto()
    YAML_TAB = auto()
    YAML_TAG = auto()
    YAML_MULTIPLE_DOCUMENTS = auto()
    DUPLICATE_KEY = auto()

    # Keys and values
    MISSING_KEY = auto()
    WRONG_TYPE = auto()
    INVALID_VALUE = auto()
    UNKNOWN_KEY = auto()
    UNKNOWN_WORKFLOW_KEY = auto()
    UNKNOWN_STEP_KEY = auto()
    KEY_NOT_ALLOWED = auto()
    KEY_WITHOUT_EFFECT = auto()
    NOT_SUPPORTED = auto()
    NOT_SUPPORTED_YET = auto()

    # Names and order
    INVALID_WORKFLOW_ID = auto()
    INVALID_STEP_NAME = auto()
    UNKNOWN_DEPENDENCY = auto()
    DEPENDENCY_CYCLE = auto()

    # Schemas
    INVALID_SCHEMA = auto()
    SCHEMA_STRICT_ADVISORY = auto()

    # Tools
    DUPLICATE_SERVER = auto()
    INVALID_TOOL_NAME = auto()
    TOOLS_WITHOUT_SERVERS = auto()
    TOOLS_WITHOUT_SCHEMA = auto()
    TOOL_TIMEOUT_WITHOUT_TOOLS = auto()
    UNKNOWN_SERVER = auto()

    # Templates and what they read
    TEMPLATE_SYNTAX = auto()
    INVALID_FILTER = auto()
    UNKNOWN_ROOT = auto()
    UNKNOWN_STEP = auto()
    STEP_NOT_ANCESTOR = auto()
    UNKNOWN_FIELD = auto()
    UNKNOWN_PARAM = auto()

    STRICT_OUTPUT_INELIGIBLE = auto()

    # Plans that assistants make
    NO_STEPS = auto()
    DUPLICATE_STEP = auto()
    DEPENDENCY_NOT_EARLIER = auto()
    UNKNOWN_CREATE_WORKFLOW_KEY = auto()
