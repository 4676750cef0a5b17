"""JSON Schema: whether a schema is sound, and whether a value fits one."""

from realm_compiler.schemas.checking import Violation, violations
from realm_compiler.schemas.defaults import with_defaults
from realm_compiler.schemas.faults import SchemaFault, schema_faults
from realm_compiler.schemas.placeholders import first_blank, placeholder
from realm_compiler.schemas.shapes import normalised

__all__ = [
    "SchemaFault",
    "Violation",
    "first_blank",
    "normalised",
    "placeholder",
    "schema_faults",
    "violations",
    "with_defaults",
]
