"""Codes of the faults that only the command line has."""

from enum import StrEnum


class Code(StrEnum):
    USAGE = "USAGE"
    FILE_ERROR = "FILE_ERROR"
    INTERRUPTED = "INTERRUPTED"
    NOT_SUPPORTED = "NOT_SUPPORTED"
