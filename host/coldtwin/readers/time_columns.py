"""Decides which column holds the time, or which two hold the date and the clock time."""

import re

import polars as pl

from coldtwin.readers import dates, roles
from coldtwin.readers.names import role_of, words_and_unit
from coldtwin.readers.options import ReadOptions
from coldtwin.readers.table import Column, Table

# Only a column's name tells these from numbers.
_BARE_DATE = r"20\d{6}"
_BARE_CLOCK = r"(?:[01]\d|2[0-4])[.h]?[0-5]\d(?:\.?[0-5]\d)?|\d[.h][0-5]\d(?:\.[0-5]\d)?"
_BARE_HOUR = r"[01]?\d|2[0-4]"


def time_columns(table: Table, options: ReadOptions) -> list[Column]:
    columns = [column for column in table.columns if _could_be_time(column)]
    clocks = [column for column in columns if _is_clock_alone(column)]
    days = [column for column in columns if column not in clocks and _is_date_alone(column)]
    if chosen := roles.chosen(table, "time", options)[:1]:
        if chosen[0] in clocks:
            return days[:1] + chosen
        return chosen + clocks[:1] if chosen[0] in days else chosen
    moments = [column for column in columns if column.kind == "moment"]
    if whole := [column for column in moments if _has_date(column) and _has_clock(column)]:
        # Of two spellings of the time, the one that names its zone leaves nothing open.
        ranked = [(2 * _strength(column) + _has_zone(column), column) for column in whole]
        return [roles.strongest(table, "time", ranked)]
    if clocks and (days or clocks[0].kind == "moment"):
        return [*days[:1], max(clocks, key=lambda column: column.kind == "moment")]
    if counters := [(_strength(c), c) for c in columns if c.kind == "number" and _strength(c)]:
        return [roles.strongest(table, "time", counters)]
    return moments[:1] or ([] if table.has_header else _rising(table, table.columns[0]))


def _could_be_time(column: Column) -> bool:
    """Not a WitMotion unit's own clock, which is seldom set, nor a fixed moment such as the trip's start."""
    if not column.sample or words_and_unit(column.name)[0] == ["chip", "time"]:
        return False
    is_fixed = len(column.sample) > 2 and len(set(column.sample)) == 1 and not _strength(column)
    return not (is_fixed and column.kind == "moment" and _has_clock(column))


def _rising(table: Table, column: Column) -> list[Column]:
    values = table.sample_numbers(column)
    return [column] if 2 * len(set(values)) > len(values) > 2 and values == sorted(values) else []


def _strength(column: Column) -> int:
    """How strongly its name says that it is the time."""
    role, strength = role_of(column.name) or ("", 0)
    return strength if role == "time" else 0


def _is_named_and_all(column: Column, pattern: str) -> bool:
    return bool(_strength(column)) and all(re.fullmatch(pattern, cell) for cell in column.sample)


def _is_clock_alone(column: Column) -> bool:
    if _strength(column) and column.unit is None and dates.are_day_shares(column.sample):
        return True
    if "date" not in column.name.lower() and _is_named_and_all(
        column, _BARE_HOUR if column.unit == "h" else _BARE_CLOCK
    ):
        return True
    return column.kind == "moment" and _has_clock(column) and not _has_date(column)


def _is_date_alone(column: Column) -> bool:
    is_date = column.kind == "moment" and _has_date(column) and not _has_clock(column)
    return is_date or _is_named_and_all(column, _BARE_DATE)


def _has_date(column: Column) -> bool:
    return dates.is_date(dates.parts(pl.Series(column.sample[:1]))["date"][0])


def _has_clock(column: Column) -> bool:
    """A spreadsheet shows a bare date as midnight on every row."""
    clocks = dates.parts(pl.Series(column.sample)).select(pl.col("hour", "minute", "second").cast(pl.Int64))
    return bool(clocks.sum_horizontal().max())


def _has_zone(column: Column) -> bool:
    fields = dates.parts(pl.Series(column.sample[:1])).row(0, named=True)
    return bool(fields["utc"] or fields["offset"])
