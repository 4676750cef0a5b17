"""What the real pydantic and zod write compiles in silence, and judges as their own models do."""

import enum
import ipaddress
import json
import subprocess
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Literal, NamedTuple
from uuid import UUID

import pydantic
import pytest
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter

from realm_compiler.schemas import normalised, schema_faults
from realm_compiler.schemas.validators import validator
from realm_runtime.models.schemas import as_object_schema
from support.authoring import compiled
from support.programs import require

NODE = Path(__file__).parents[1] / "node"
ANY = [None, True, 0, 1, -1, 1.5, 5, 10, 11, "", "a", "!?", [], [1], ["a", 1], {}, {"a": 1}]
ID = "9b1deb4d-3b7d-4bad-9bdd-2b0d7b3dcb6d"
SAME = AfterValidator(lambda value: value)


class Card(BaseModel):
    model_config = ConfigDict(extra="forbid")
    kind: Literal["card"] = "card"
    number: str = Field("0", deprecated="Use a token.", examples=["1"], frozen=True)


class Bank(BaseModel):
    kind: Literal["bank", "giro"]
    iban: str = None


class One(BaseModel):
    version: Literal[1]


class Two(BaseModel):
    version: Literal[2]


class Tree(BaseModel):
    kids: list["Tree"] = []


class Point(NamedTuple):
    x: int
    y: int = 0


Colour = enum.Enum("Colour", {"RED": "a", "BLUE": "b"})
PYDANTIC = {
    "plain": [str | bool | None],
    "text": [Annotated[str, Field(min_length=1, max_length=2)], "abc"],
    "bounded": [Annotated[float, Field(gt=0, le=10, multiple_of=0.5)]],
    "bounded after a validator": [Annotated[int, SAME, Field(ge=1, lt=11, multiple_of=5)]],
    "bounded union": [Annotated[int | float, Field(gt=0, le=10)]],
    "bounded text": [Annotated[str, Field(ge="b")], "c"],
    "decimal": [Annotated[Decimal, Field(ge=1, le=10)], "1.50", "0.5", "10.1"],
    "decimal after a validator": [Annotated[Decimal, SAME, Field(ge=1)], "1.50", "0.5"],
    "fraction": [Fraction, "1/3"],
    "date": [Annotated[date, SAME, Field(ge=date(2024, 1, 1))], "2024-02-29", "2023-12-31"],
    "aware": [pydantic.AwareDatetime, "2024-01-01T10:00:00Z", "2024-01-01T10:00:00"],
    "datetime": [datetime, "2024-01-01T10:00:00+01:00", "2024-01-01T10:00:00"],
    "time": [time, "10:00:00Z", "10:00:00", "25:00:00"],
    "duration": [timedelta, "P1DT2H", "PT1.5S"],
    "enum": [Colour | None, "c"],
    "literal": [Literal["a", 5]],
    "tuple": [tuple[str, int], ["a"], ["a", 1, 2], [1, "a"]],
    "named tuple": [Point, [1, 2], [1, 2, 3]],
    "set": [Annotated[set[int], SAME, Field(min_length=1)], [1, 1]],
    "map": [Annotated[dict[str, int], SAME, Field(min_length=1)], {"a": "x"}],
    "keys": [dict[Annotated[str, Field(max_length=1)], int], {"bb": 1}],
    "tagged": [
        Annotated[Card | Bank, Field(discriminator="kind")],
        *({"kind": "card"}, {"kind": "giro"}, {"kind": "cash"}, {"kind": "card", "iban": ""}),
    ],
    "tagged by number": [
        Annotated[One | Two, Field(discriminator="version")],
        *({"version": 2}, {"version": 3}),
    ],
    "recursive": [Tree, {"kids": [{}]}, {"kids": [1]}],
    "pattern": [Annotated[str, Field(pattern=r"(?i)^(?P<l>\p{L})\-b$")], "é-B", "1-b"],
    "json": [pydantic.Json[list[int]], "[1]", '["a"]', "[1"],
    "uuid": [UUID, ID],
    "uuid1": [pydantic.UUID1, ID],
    "uuid4": [pydantic.UUID4, ID],
    "url": [pydantic.HttpUrl, "https://example.com/a"],
    "dsn": [pydantic.PostgresDsn, "postgres://a@one:1,two:2/db"],
    "path": [Path],
    "secret": [pydantic.SecretStr],
    "bytes": [bytes],
    "base64": [pydantic.Base64Bytes, "YQ==", "YQ="],
    "size": [pydantic.ByteSize, "1 KiB"],
    "address": [pydantic.IPvAnyAddress, "::1", "10.0.0.256"],
    "network": [ipaddress.IPv4Network, "10.0.0.0/8", "10.0.0.1/8"],
    "interface": [ipaddress.IPv6Interface, "::1/64", "10.0.0.1/8"],
}
# Each is in docs/reference/schemas.md. The verdicts on these values must differ, so the lists stay exact.
PYDANTIC_DIFFERS = {
    "decimal": ["", "a", "!?", "0.5", "10.1"],
    "datetime": ["2024-01-01T10:00:00"],
    "time": ["10:00:00"],
    "duration": ["PT1.5S"],
    "set": [[1, 1]],
    "base64": ["!?"],
    "address": [True, 0, 1, 5, 10, 11],
}
ZOD_DIFFERS = {
    "time": ["3 jsonSchema7", "3 jsonSchema2019-09", "3 openApi3", "3 openAi"],
    "record": ["3 openApi3", "4 draft-4", "4 openapi-3.0"],
    "reused": ["3 openApi3"],
    "any": ["3 openAi"],
    "never": ["3 openAi"],
    "tuple": ["4 openapi-3.0"],
    "rest": ["4 openapi-3.0"],
}


def pydantic_takes(adapter, value):
    try:
        adapter.validate_json(json.dumps(value), strict=True)
    except (pydantic.ValidationError, TypeError):
        return False
    return True


def in_a_workflow(schemas):
    steps = {
        f"s{n}": {"description": "A step.", "execution": "agent", "trace_schema": schema}
        for n, schema in enumerate(schemas)
    }
    return json.dumps({"id": "w", "name": "W", "version": 1, "steps": steps})


@pytest.mark.parametrize("name", PYDANTIC)
def test_pydantic(name):
    kind, *own = PYDANTIC[name]
    model = TypeAdapter(pydantic.create_model("Model", value=(kind, ...)))
    for mode in ("serialization", "validation"):
        schema = model.json_schema(mode=mode)
        assert schema_faults(schema) == []
    differing = [
        value
        for value in [*ANY, *own]
        if pydantic_takes(model, {"value": value}) != fits(schema, {"value": value})
    ]
    assert differing == PYDANTIC_DIFFERS.get(name, [])


def fits(schema, value):
    """In this process: `violations` starts one for each value that a look-around is to judge."""
    return validator(json.dumps(normalised(schema))).is_valid(value)


@pytest.fixture(scope="module")
def zod_cases():
    require("node")
    if not (NODE / "node_modules" / "zod3").is_dir():
        require("zod, which `make test` installs")
    return json.loads(subprocess.check_output(["node", NODE / "zod_schemas.cjs"]))


def test_what_zod_writes_compiles_in_silence(zod_cases, tmp_path):
    assert len(zod_cases) > 350
    found = compiled(tmp_path, in_a_workflow(case["schema"] for case in zod_cases))
    assert [each.message for each in found.diagnostics] == []


def test_zod_gives_the_same_verdicts(zod_cases):
    differing = {}
    for case in zod_cases:
        if any(fits(case["schema"], value) != verdict for value, verdict in case["values"]):
            differing.setdefault(case["name"], []).append(case["target"])
    assert differing == ZOD_DIFFERS


def test_a_providers_copy_takes_what_zod_takes(zod_cases):
    for case in zod_cases:
        if case["name"] in ("strict", "reused", "tagged", "recursive"):
            copy = as_object_schema(case["schema"])
            assert "nullable" not in json.dumps(copy)
            taken = [value for value, verdict in case["values"] if verdict and value]
            assert taken
            assert all(fits(copy, value) for value in taken), case
