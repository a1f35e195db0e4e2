"""Reads a TOML file that people write by hand into a pydantic model, naming the key and line of a mistake."""

import bisect
import difflib
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from coldtwin.errors import InputError

MAX_BYTES = 16 * 1024
KeyPath = Sequence[str | int]
_NUMBERS = {
    "float_parsing": "it should be a number such as 2.5",
    "int_parsing": "it should be a whole number",
}


class BadKey(ValueError):
    """For a table's validator to blame one of its keys."""

    def __init__(self, key: str, advice: str) -> None:
        super().__init__(advice)
        self.key = key


class Table(BaseModel):
    """A TOML table in which a misspelt key is a mistake, and a choice may be in any letter case."""

    model_config = ConfigDict(allow_inf_nan=False, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        for key, value in values.items():
            if key not in cls.model_fields:
                near = difflib.get_close_matches(key.lower(), cls.model_fields, 1)
                advice = f"Did you mean {near[0]}?" if near else f"Use {', '.join(cls.model_fields)}."
                raise BadKey(key, f"no such key here. {advice}")
            if isinstance(value, bool) and cls.model_fields[key].annotation is not bool:
                raise BadKey(key, "this is not a switch. Give it a value, or leave it out.")
        return {key: _as_chosen(value, cls.model_fields[key].annotation) for key, value in values.items()}


def _as_chosen(value: Any, annotation: Any) -> Any:
    """The choice among an annotation's literals that a value spells, or else the value."""
    for part in get_args(annotation):
        is_spelt = isinstance(part, str) and isinstance(value, str) and part.lower() == value.lower()
        value = part if is_spelt else _as_chosen(value, part)
    return value


def load[SomeTable: Table](path: Path, model: type[SomeTable]) -> SomeTable:
    """Validators find the file's folder in their context."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: larger than the {MAX_BYTES // 1024} KiB allowed. Check the path.")
    try:
        text = data.decode("utf-8-sig")
        return model.model_validate(tomllib.loads(text), context={"folder": path.parent})
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} is not UTF-8. Save the file as UTF-8.") from None
    except ValidationError as error:
        keys, advice = explain(error)
        line = _line_of(keys, data.decode("utf-8-sig").split("\n"))
        raise InputError(f"{path}: {f'line {line}: ' if line else ''}{dotted(keys)}: {advice}") from None
    except (ValueError, RecursionError) as error:
        advice = 'Write key = value once for each key, with text in "quotes" and a point in decimals.'
        if any(mark.encode() in data for mark in "\N{NO-BREAK SPACE}“”"):
            advice += " Retype the no-break spaces or curly quotes that this file holds."
        raise InputError(f"{path}: not valid TOML: {error}. {advice}") from None


def explain(error: ValidationError) -> tuple[KeyPath, str]:
    """Where the first mistake is, and what to do about it."""
    first = error.errors()[0]
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, BadKey):
        return (*first["loc"], cause.key), str(cause)
    if isinstance(cause, ValueError):
        return first["loc"], str(cause)
    if first["type"] == "missing":
        return first["loc"], "this key is required. Add it."
    if first["type"] == "model_type":
        return first["loc"], "this should be a table of keys."
    wanted = _NUMBERS.get(first["type"]) or first["msg"].replace("Input should", "it should")
    return first["loc"], f"{wanted}, not {first['input']!r:.40}."


def dotted(keys: KeyPath) -> str:
    return ".".join(key for key in keys if isinstance(key, str))


def _line_of(keys: KeyPath, lines: list[str]) -> int | None:
    """tomllib keeps no positions, so this finds the shortest start of the file that reaches as deep."""

    def depth_in_first(count: int) -> int:
        for stop in range(count, len(lines) + 1):  # a value may go on for several lines
            try:
                return _depth(tomllib.loads("\n".join(lines[:stop]) + "\n"), keys)
            except tomllib.TOMLDecodeError:
                continue
        return 0

    deepest = depth_in_first(len(lines))
    return bisect.bisect_left(range(len(lines)), deepest, key=depth_in_first) if deepest else None


def _depth(table: Any, keys: KeyPath) -> int:
    found = bool(keys) and isinstance(table, dict) and keys[0] in table
    return 1 + _depth(table[keys[0]], keys[1:]) if found else 0
