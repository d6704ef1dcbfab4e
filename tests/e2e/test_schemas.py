"""Schemas, against the jsonschema package: nothing invalid is written, and nothing valid is ruled out."""

import datetime
import decimal
import enum
import ipaddress
import json
import subprocess
import uuid
from typing import Annotated, Any, Literal

import jsonschema
import pydantic
import pytest
from built import command_for
from program import CHECKPOINTS, REPOSITORY
from sample_tools import rambling, tool
from server_process import DENSE, HYBRID, Server


class Colour(enum.Enum):
    RED = "red"
    GREEN = "green"


class Cat(pydantic.BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = pydantic.Field(ge=1, le=9)


class Dog(pydantic.BaseModel):
    kind: Literal["dog"] = "dog"
    tricks: set[Colour] = set()


class Owner(pydantic.BaseModel):
    pet: Cat | Dog = pydantic.Field(discriminator="kind")
    friend: "Owner | None" = None


class Order(pydantic.BaseModel, extra="forbid"):
    id: pydantic.UUID4
    placed: datetime.datetime
    due: datetime.date | None
    wait: datetime.timedelta
    price: decimal.Decimal
    share: float = pydantic.Field(gt=0, lt=1)
    code: str = pydantic.Field(pattern=r"^[a-z]{2}\d+$", max_length=6)


class Host(pydantic.BaseModel):
    address: ipaddress.IPv4Address
    page: pydantic.HttpUrl
    pair: tuple[int, Colour]
    counts: dict[str, pydantic.PositiveInt]
    names: list[Annotated[str, pydantic.Field(min_length=1)]] = pydantic.Field(max_length=2)
    anything: Any = None


MODELS = [
    Owner(pet=Cat(lives=9), friend=Owner(pet=Dog(tricks={Colour.RED}))),
    Order(
        id=uuid.UUID(int=7, version=4),
        placed="2026-01-02T03:04:05Z",
        due=None,
        wait=datetime.timedelta(days=1, seconds=1.5),
        price="9.90",
        share=0.25,
        code="ab12",
    ),
    Host(address="192.0.2.1", page="https://example.org/a", pair=(1, "red"), counts={"é": 1}, names=["a"]),
]
LINES = (REPOSITORY / "tests/data/schemas/schemas.txt").read_text().splitlines()[1:]
CASES = [tuple(map(json.loads, line.split(" => "))) for line in LINES]
CASES += [(model.model_json_schema(), [model.model_dump(mode="json"), {}]) for model in MODELS]
# jsonschema leaves these unchecked without further packages.
PYDANTIC_FORMATS = {"date-time": datetime.datetime, "time": datetime.time, "uuid4": pydantic.UUID4}
FORMATS = jsonschema.FormatChecker(["date", "uuid", "email", "ipv4", "ipv6"])
for name, kind in PYDANTIC_FORMATS.items():
    read = pydantic.TypeAdapter(kind).validate_python
    FORMATS.checks(name, pydantic.ValidationError)(
        lambda text, read=read: not isinstance(text, str) or read(text) is not None
    )
# Of these nothing here can judge, so their last example is the bad one.
UNCHECKED_FORMATS = ("duration", "hostname", "uri", "uri-reference")


def is_valid(schema, value):
    return jsonschema.validators.validator_for(schema)(schema, format_checker=FORMATS).is_valid(value)


@pytest.fixture(scope="module", params=[DENSE, CHECKPOINTS / "qwen3_5"], ids=["json", "tags"])
def random_server(request, shared_qwick):
    server = Server(shared_qwick, request.param)
    yield server
    server.stop()


def test_a_document_can_be_written_just_if_it_is_valid(build_dir):
    layouts = [{}, {"separators": (",", ":"), "ensure_ascii": False}, {"indent": 2}]
    for schema, values in CASES:
        expected = [is_valid(schema, value) for value in values]
        if isinstance(schema, dict) and schema.get("format") in UNCHECKED_FORMATS:
            expected[-1] = False
        assert any(expected), schema
        texts = [json.dumps(value, **layout) for value in values for layout in layouts]
        lines = "\n".join(map(json.dumps, [schema, *texts]))
        command = [*command_for(build_dir / "probes/grammar_probe"), HYBRID / "tokenizer.json"]
        verdicts = subprocess.check_output(command, input=lines, text=True).split()
        wanted = ["yes" if valid else "no" for valid in expected for _ in layouts]
        assert list(zip(texts, verdicts, strict=True)) == list(zip(texts, wanted, strict=True)), schema


def finished(server, schema, **fields):
    answers = server.choices("Go.", n=4, max_tokens=500, **rambling(server, 1), **fields)
    whole = [answer for answer in answers if answer.finish_reason != "length"]
    assert whole, (schema, answers[0].text, answers[0].calls)
    return whole


def test_what_a_random_model_writes_is_valid(random_server):
    assert len(CASES) >= 100
    for schema, _ in CASES:
        wanted = {"type": "json_schema", "json_schema": {"name": "any", "schema": schema}}
        for answer in finished(random_server, schema, response_format=wanted):
            assert is_valid(schema, json.loads(answer.text)), (schema, answer.text)


def test_its_forced_calls_are_valid_once_they_are_parsed(random_server):
    """A bare string ends only at a tag, which a random model takes long to write."""
    fields = rambling(random_server, 2)
    fields["logit_bias"][random_server.tokens("\n")[0]] = 4
    checked = 0
    for schema, _ in CASES:
        if isinstance(schema, bool) or "$schema" in schema or '"#' in json.dumps(schema):
            continue
        short = {"allOf": [schema, {"maxLength": 60}]}
        whole = {"type": "object", "properties": {"value": short}, "required": ["value"], "additionalProperties": False}
        offer = {"tools": [tool({"name": "f", "parameters": whole})], "tool_choice": tool({"name": "f"})}
        for answer in random_server.choices("Go.", n=2, max_tokens=300, **fields, **offer):
            if answer.finish_reason != "length":
                [call] = answer.calls
                assert is_valid(whole, json.loads(call["arguments"])) and answer.text == "", (schema, call)
                checked += 1
    assert checked > 150
