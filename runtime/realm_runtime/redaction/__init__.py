"""The one boundary at which secrets are taken out of what is stored, shown or sent."""

from realm_runtime.redaction.redactor import MASK, Redactor

__all__ = ["MASK", "Redactor"]
