"""TOML files of settings, read strictly so that a mistyped key cannot pass unnoticed."""

import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import cache
from os import PathLike
from typing import Any, Self, TypeVar, cast

import pydantic

from qlearn.base import checks
from qlearn.base.errors import InputError
from qlearn.base.io.tables import read_text

_Record = TypeVar("_Record")
_WANTED = {
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "string_type": "text",
    "dict_type": "a table",
    "tuple_type": "a list",
}


class Settings(pydantic.BaseModel):
    """A table of settings. Its keys may be in any letter case, and with `-` for `_`."""

    model_config = pydantic.ConfigDict(frozen=True, arbitrary_types_allowed=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _spell_keys(cls, given: Any) -> Any:
        return given if isinstance(given, cls) else checks.known_keys(given, cls.model_fields)

    @classmethod
    def checked(cls, given: Any) -> Self:
        return validated(cls, given)


def validated(kind: type[_Record], given: Any) -> _Record:
    """A model or a dataclass, or an `InputError` on the first fault that quotes no value."""
    try:
        return _adapter(cast(type, kind)).validate_python(given)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
    keys = [part for part in fault["loc"] if isinstance(part, str)]
    if own := fault.get("ctx", {}).get("error"):
        # A check names its own key, so only the table around it is added.
        tables = keys[:-1] if keys and keys[-1] in str(own) else keys
        raise InputError(f"[{'.'.join(tables)}] {own}" if tables else str(own))
    if fault["type"] == "missing":
        raise InputError(f"The key {'.'.join(keys)} is missing. Add it.")
    wanted = _WANTED.get(fault["type"], fault["msg"].removeprefix("Input should be "))
    raise InputError(f"{'.'.join(keys)} must be {wanted}.")


@cache
def _adapter(kind: type) -> pydantic.TypeAdapter:
    return pydantic.TypeAdapter(kind)


def spelled_like(record: type) -> Any:
    """For a field that is a dataclass: its table's keys are spelled as those of `Settings` are."""
    names = [item.name for item in fields(record)]
    return pydantic.BeforeValidator(lambda table: checks.known_keys(table, names))


def check(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """One of `checks` for a field, as in `Annotated[int, check(checks.count, low=0)]`."""
    return pydantic.BeforeValidator(
        lambda value, field: function(field.field_name, value, *arguments, **keywords)
    )


def read_toml(path: str | PathLike[str]) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line.") from None


@contextmanager
def located(place: object) -> Iterator[None]:
    """Say in an `InputError` which file, or which part of one, it is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error.__cause__
