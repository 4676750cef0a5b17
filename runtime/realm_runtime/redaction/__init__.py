"""The one boundary at which secrets are taken out of what is stored, shown or sent."""

from realm_runtime.redaction.redactor import MASK, Redactor, StandIns
from realm_runtime.redaction.tally import Tally

__all__ = ["MASK", "Redactor", "StandIns", "Tally"]
