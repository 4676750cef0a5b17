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
    JSON_SYNTAX = auto()

    # Keys and values
    MISSING_KEY = auto()
    WRONG_TYPE = auto()
    INVALID_VALUE = auto()
    UNKNOWN_KEY = auto()
    UNKNOWN_WORKFLOW_KEY = auto()
    UNKNOWN_STEP_KEY = auto()
    KEY_NOT_ALLOWED = auto()
    KEY_WITHOUT_EFFECT = auto()
    NOT_A_TEMPLATE = auto()
    NOT_SUPPORTED = auto()

    # Names and order
    INVALID_WORKFLOW_ID = auto()
    INVALID_STEP_NAME = auto()
    UNKNOWN_DEPENDENCY = auto()
    ORDER_NOT_STATED = auto()
    DEPENDENCY_CYCLE = auto()

    # Schemas
    INVALID_SCHEMA = auto()
    STRICT_OUTPUT_INELIGIBLE = auto()
    DUAL_SCHEMA_DECLARED = auto()

    # Tools
    DUPLICATE_SERVER = auto()
    INVALID_TOOL_NAME = auto()
    TOOLS_WITHOUT_SERVERS = auto()
    TOOLS_WITHOUT_SCHEMA = auto()
    TOOL_TIMEOUT_WITHOUT_TOOLS = auto()
    UNKNOWN_SERVER = auto()
    UNTRUSTED_FLOW = auto()
    UNUSED_SERVER = auto()
    LITERAL_CREDENTIAL = auto()
    LOCK_UNREADABLE = auto()
    TOOL_NOT_IN_LOCK = auto()
    TOOL_ARGUMENT_MISFIT = auto()

    # Templates and what they read
    TEMPLATE_SYNTAX = auto()
    INVALID_FILTER = auto()
    UNKNOWN_ROOT = auto()
    UNKNOWN_STEP = auto()
    STEP_NOT_ANCESTOR = auto()
    UNKNOWN_FIELD = auto()
    UNKNOWN_PARAM = auto()
    TEMPLATE_IN_PROGRAM = auto()
    TEMPLATE_PATH_UNCERTAIN = auto()
    FILTER_WRONG_TYPE = auto()
    LOOP_WRONG_TYPE = auto()

    # Plans that assistants make
    NO_STEPS = auto()
    DUPLICATE_STEP = auto()
    DEPENDENCY_NOT_EARLIER = auto()
    UNKNOWN_CREATE_WORKFLOW_KEY = auto()

    # Conditions and input maps
    CONDITION_SYNTAX = auto()
    CONDITION_MISREAD = auto()
    WHEN_BRANCH_SKIPPED = auto()
    WHEN_PATH_UNRESOLVABLE = auto()
    WHEN_PATH_UNCERTAIN = auto()
    WHEN_CHOICE_NOT_OFFERED = auto()
    COMPARISON_NEVER_HOLDS = auto()
    COMPARISON_ALWAYS_HOLDS = auto()
    STEP_NEVER_RUNS = auto()
    FAILURE_NOT_RECOVERED = auto()
    INVALID_INPUT_MAP = auto()
    INPUT_MAP_PATH_UNRESOLVABLE = auto()
    INPUT_MAP_PATH_UNCERTAIN = auto()

    # Gates
    GATE_CHOICE_UNTESTED = auto()
    GATE_AFTER_EFFECT = auto()

    # Retries
    RETRY_NO_TIMEOUT = auto()
    TOTAL_TIMEOUT_BELOW_ATTEMPT = auto()

    # Shared blocks and other files
    UNKNOWN_SERVICE = auto()
    UNUSED_SERVICE = auto()
    INVALID_TEMPLATE_USE = auto()
    INVALID_FILE_PATH = auto()
    PARAMS_MAP_UNKNOWN_PARAM = auto()
    PARAMS_MAP_REQUIRED_UNMAPPED = auto()
