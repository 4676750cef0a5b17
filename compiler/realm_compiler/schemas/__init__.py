"""JSON Schema: whether a schema is sound, and whether a value fits one."""

from realm_compiler.schemas.checking import Violation, violations
from realm_compiler.schemas.defaults import with_defaults
from realm_compiler.schemas.faults import SchemaFault, schema_faults
from realm_compiler.schemas.shapes import example, normalised

__all__ = [
    "SchemaFault",
    "Violation",
    "example",
    "normalised",
    "schema_faults",
    "violations",
    "with_defaults",
]
