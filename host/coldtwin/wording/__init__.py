"""Events in plain words. The words are data, so the command line, reports and the phone page share them.

Each TOML file here has a table for each event type, with:

- `title`, and optionally `check` (what a person should do) and `routine` (counted, not listed);
- `clauses`: templates with `{field}`, `{field:.1f}`, `{field:g}`, `{field:span}` for seconds as "2 h 5 min",
  or `{field:keys}` for the node's settings as people name them. One whose field is absent or null is
  left out;
- `when.FIELD.VALUE`: a table used when that field has that value. Its clauses are added, and its other
  keys replace the type's. Booleans are spelled `true` and `false`.
"""

import string
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any


@dataclass(frozen=True, slots=True)
class Words:
    title: str
    detail: str
    check: str
    routine: bool


@cache
def phrasebook() -> dict[str, dict[str, Any]]:
    book: dict[str, dict[str, Any]] = {}
    for file in files(__name__).iterdir():
        if file.name.endswith(".toml"):
            book |= tomllib.loads(file.read_text("utf-8"))
    return book


def types_in(topic: str) -> list[str]:
    """The event types that one file has words for, such as those of "thermal" or "motion"."""
    return list(tomllib.loads(files(__name__).joinpath(f"{topic}.toml").read_text("utf-8")))


def describe(kind: str, values: Mapping[str, Any]) -> Words:
    """`values` are an event's fields in everyday units."""
    known = {name: value for name, value in values.items() if value is not None}
    # A newer node may send a type that this host has no words for: show its fields rather than nothing.
    fallback: dict[str, Any] = {"title": kind, "clauses": [f"{name} {{{name}}}" for name in known]}
    entry = dict(phrasebook().get(kind, fallback))
    clauses = list(entry.get("clauses", ()))
    for name, cases in entry.get("when", {}).items():
        case = cases.get(str(known.get(name)).lower(), {})
        clauses += case.get("clauses", ())
        entry |= case
    detail = "; ".join(filter(None, (_fill(clause, known) for clause in clauses)))
    return Words(entry["title"], detail, entry.get("check", ""), entry.get("routine", False))


def duration(seconds: float) -> str:
    if seconds < 0:
        return f"-{duration(-seconds)}"
    if seconds < 59.5:
        return f"{seconds:.0f} s" if seconds >= 10 or not seconds % 1 else f"{seconds:.1f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    parts = [(hours // 24, "d"), (hours % 24, "h")] if hours >= 72 else [(hours, "h"), (minutes, "min")]
    return " ".join(f"{number} {unit}" for number, unit in parts if number)


class _Formatter(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec == "keys":
            from coldtwin.settings import key_of  # slow to load, and seldom needed

            return ", ".join(map(key_of, str(value).split(", ")))
        return duration(value) if format_spec == "span" else format(value, format_spec)


def _fill(template: str, values: Mapping[str, Any]) -> str | None:
    try:
        return _Formatter().vformat(template, (), values)
    except KeyError:
        return None
