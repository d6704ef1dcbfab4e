"""Python values into the fields of the native structs, with errors that name the field."""

import json
import reprlib
from enum import Enum
from typing import TypeVar

from .errors import InvalidArgumentError

Struct = TypeVar("Struct")
Member = TypeVar("Member", bound=Enum)


def fill(struct: Struct, **values: object) -> Struct:
    """A value of None leaves the field at its default."""
    for name, value in values.items():
        try:
            if value is not None:
                setattr(struct, name, value)
        except TypeError:
            raise InvalidArgumentError(f"{name} cannot be {reprlib.repr(value)}") from None
    return struct


def choose(kind: type[Member], name: str, value: str | None) -> Member | None:
    if value is None:
        return None
    choices = {key.replace("_", "-"): member for key, member in kind.__members__.items()}
    if not isinstance(value, str) or value not in choices:
        raise InvalidArgumentError(f"{name} is {value!r}, and must be one of {', '.join(choices)}")
    return choices[value]


def json_text(name: str, value: object) -> str:
    """A string is taken to be JSON already."""
    try:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    except (TypeError, ValueError) as error:
        raise InvalidArgumentError(f"{name} cannot be written as JSON: {error}") from None
