"""Reads temperatures and states, from one table or from several that belong to one unit."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from itertools import starmap
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from coldtwin.errors import InputError
from coldtwin.readers.cells import kind_of
from coldtwin.readers.clock import Clock
from coldtwin.readers.dates import MICROSECONDS
from coldtwin.readers.fahrenheit import holds_setpoint_only_in_fahrenheit, sign_of_fahrenheit
from coldtwin.readers.options import ReadOptions
from coldtwin.readers.table import Column, Table
from coldtwin.readers.timeline import Timeline, read_timeline
from coldtwin.recording import NODE_UNITS, PackedThermalRecording, in_node_units
from coldtwin_node.samples import MISSING

MAX_SPAN = timedelta(days=3 * 366)
# Beyond these, a number is a logger's way of saying "no reading", such as -999 or 3276.7.
_POSSIBLE_C = (-90, 120)
# A column that is usually warmer than this is not in Celsius.
_WARMEST_USUAL_C = {"t_in": 31.5, "t_supply": 31.5, "t_set": 31.5, "t_amb": 55}
_UNIT_WORDS = {"c": "°C", "f": "°F", "k": "K"}
_BLOCK_ROWS = 1 << 18

Plan = tuple[Table, Clock, dict[str, Column]]
"""A table, its time, and its columns by role."""
_Units = Mapping[str, str | None]


def read_unit(plans: Sequence[Plan], options: ReadOptions) -> PackedThermalRecording:
    units = [_temperature_units(table, columns, options) for table, _, columns in plans]
    unnamed = [
        (table, {role: columns[role] for role in named if not named[role]})
        for (table, _, columns), named in zip(plans, units, strict=True)
    ]
    if sign := next(filter(None, starmap(sign_of_fahrenheit, unnamed)), None):
        units = [{role: unit or "f" for role, unit in named.items()} for named in units]
        for table in (table for table, columns in unnamed if columns):
            table.notes.append(f"no unit is named, but {sign}, so temperatures are read as °F")
    timelines = [_read_table(*plan, named, options) for plan, named in zip(plans, units, strict=True)]
    return _as_one_unit([table for table, _, _ in plans], timelines)


def _read_table(
    table: Table, clock: Clock, columns: Mapping[str, Column], units: _Units, options: ReadOptions
) -> Timeline:
    def convert(role: str, numbers: pl.Series) -> NDArray[Any]:
        values = numbers.to_numpy()
        if role in units:
            celsius = _in_celsius(values, units[role])
            is_possible = (celsius > _POSSIBLE_C[0]) & (celsius < _POSSIBLE_C[1])
            return in_node_units(role, np.where(is_possible, celsius, np.nan))
        values = np.where((values >= 0) & (values < 999), values, np.nan)
        # A share cannot be told from a percentage until the whole column has been seen.
        return (
            values.astype(np.float32)
            if role == "compressor"
            else in_node_units(role, np.sign(values.round()))
        )

    timeline = read_timeline(table, clock, columns, convert, MAX_SPAN)
    if "t_in" in columns:
        _refuse_rival_readings(table, timeline)
    readings = {role: _UNIT_WORDS.get(unit or "", "taken as °C") for role, unit in units.items()}
    if "compressor" in columns:
        readings["compressor"] = _scale_compressor(table, columns["compressor"], timeline, options)
    # Outside air would have shown °F, and a controller set to the wrong scale has an alert of its own.
    booked_c = None if columns.keys() & {"t_amb", "t_set"} else options.setpoint_c
    for role, column in columns.items():
        present = timeline.values[role] != MISSING
        values = timeline.values[role][present]
        _refuse_unreadable(table, role, column, values)
        if role in units and not units[role] and len(values):
            _refuse_doubtful_celsius(table, role, column, values, booked_c)
        missing = len(present) - np.count_nonzero(present)
        details = filter(None, (readings.get(role), missing and f"{missing} of {len(present)} missing"))
        table.notes.append(", ".join([f"{role} from {column.label}", *map(str, details)]))
    return timeline


def _in_celsius(values: NDArray[np.float64], unit: str | None) -> NDArray[np.float64]:
    return (values - 32) / 1.8 if unit == "f" else values - 273.15 if unit == "k" else values


def _refuse_rival_readings(table: Table, timeline: Timeline) -> None:
    """Repeated stamps do no harm where exports overlap, or where a spreadsheet dropped the seconds."""
    times, air = timeline.times_us, timeline.values["t_in"]
    repeats = times[1:] == times[:-1]
    rivals = np.flatnonzero(repeats & (air[1:] != air[:-1]) & (air[1:] != MISSING) & (air[:-1] != MISSING))
    if len(rivals) <= len(times) // 5 + 1:
        return
    steps_us = np.diff(times[: _BLOCK_ROWS + 1])[~repeats[:_BLOCK_ROWS]]
    is_close = np.median(np.abs(air[rivals + 1] - air[rivals])) < NODE_UNITS["t_in"]
    is_fast = len(steps_us) and np.median(steps_us) <= 60 * MICROSECONDS
    if not (timeline.was_in_order and is_close and is_fast):
        raise table.error(
            f"many times, such as {timeline.place_of(int(rivals[0]))}, have two different air temperatures. "
            "If the file holds several units, split it. If its times lack the date, the hour or AM and PM, "
            "export it again with them."
        )


def _temperature_units(table: Table, columns: Mapping[str, Column], options: ReadOptions) -> _Units:
    """A column with no unit shares that of the others; None where nothing states one."""
    stated = {
        role: c.unit if c.unit in _UNIT_WORDS else None
        for role, c in columns.items()
        if role.startswith("t_")
    }
    of_table = table.temperature_unit(columns.values())
    shared = set(filter(None, stated.values())) or {of_table}
    usual = options.temperature_unit or (shared.pop() if len(shared) == 1 else None)
    return {role: unit or usual for role, unit in stated.items()}


def _refuse_unreadable(table: Table, role: str, column: Column, values: NDArray[np.int16]) -> None:
    # Unknown words count as missing, which must not leave a state that only ever shows its other word.
    words = [cell for cell in column.sample if kind_of(cell) == "text"] if column.kind != "number" else []
    if (role == "t_in" and not len(values)) or (words and (values == values[:1]).all()):
        example = f' (it holds "{(words or column.sample)[0][:40]}")' if column.sample else ""
        raise table.error(
            f"{column.label} cannot be read as {role}{example}. Correct it, or pick another with "
            f"--column {role}=NAME"
        )


def _refuse_doubtful_celsius(
    table: Table, role: str, column: Column, values: NDArray[np.int16], booked_c: float | None
) -> None:
    sample = values[:: len(values) // 10_000 + 1] / NODE_UNITS[role]
    usual = np.median(sample)
    if usual > _WARMEST_USUAL_C[role]:
        doubt = "too warm for °C"
    elif role == "t_in" and booked_c is not None and holds_setpoint_only_in_fahrenheit(sample, booked_c):
        doubt = f"which in °F is the setpoint of {booked_c:g} °C"
    else:
        return
    raise table.error(
        f"{column.label} is usually {usual:g}, {doubt}, and names no unit. "
        "Add --temperature-unit f, or --temperature-unit c"
    )


def _scale_compressor(table: Table, column: Column, timeline: Timeline, options: ReadOptions) -> str:
    """Converts the timeline's raw numbers to the node's, and says how they were read."""
    raw = timeline.values["compressor"]
    parts = np.array_split(raw, len(raw) // _BLOCK_ROWS + 1)
    largest = max(np.fmax.reduce(part, initial=0) for part in parts)
    is_whole = not any((part > np.floor(part)).any() for part in parts)
    if options.compressor_on:
        shares = (np.where(np.isnan(part), np.nan, np.isin(part, options.compressor_on)) for part in parts)
        reading = f"on at {', '.join(f'{code:g}' for code in options.compressor_on)}"
    elif column.unit != "%" and (largest > 125 or (is_whole and 1 < largest < 16)):
        raise table.error(
            f"{column.label} reaches {largest:g}, so it is neither on/off nor a percentage. If it holds "
            "state codes, list those that mean cooling, as in --compressor-on 4,8"
        )
    else:
        is_percent = largest > 1.25 or (column.unit == "%" and largest > 1)
        shares = (np.minimum(part / (100 if is_percent else 1), 1) for part in parts)
        reading = "percent" if is_percent else "on/off" if is_whole else "share of capacity"
    timeline.values["compressor"] = np.concatenate([in_node_units("compressor", share) for share in shares])
    return reading


def _as_one_unit(tables: Sequence[Table], timelines: Sequence[Timeline]) -> PackedThermalRecording:
    """One row for each second that has an air temperature's row. Other files lend their latest values."""
    source = " + ".join(table.source for table in tables)
    if len({(timeline.is_dated, timeline.zone is None) for timeline in timelines}) > 1:
        raise InputError(
            f"{source} cannot be joined, as only some name a date or a time zone. Add --timezone."
        )
    first = min((line for line in timelines if "t_in" in line.values), key=lambda line: line.times_us[0])
    start, origin_us = first.start(), int(first.times_us[0])
    seconds = [_whole_seconds(table, line, origin_us) for table, line in zip(tables, timelines, strict=True)]
    rows, channels = seconds[0], first.values
    if len(timelines) > 1:
        with_air = [times for times, line in zip(seconds, timelines, strict=True) if "t_in" in line.values]
        rows = np.sort(np.concatenate(with_air), kind="stable")
        rows, channels = rows[_last_of_each(rows)], {}
        for table, timeline, times in zip(tables, timelines, seconds, strict=True):
            _merge(table, channels, rows, times, timeline.values)
    notes = tuple(f"{table.source}: {'; '.join(table.notes)}." for table in tables)
    return PackedThermalRecording(source=source, start=start, notes=notes, seconds=rows, channels=channels)


def _whole_seconds(table: Table, timeline: Timeline, origin_us: int) -> NDArray[np.int32]:
    """Each second once. Of the timeline's values within one second, it keeps each role's last."""
    parts = np.array_split(timeline.times_us, len(timeline.times_us) // _BLOCK_ROWS + 1)
    seconds = np.empty(len(timeline.times_us), np.int32)
    for part, rounded in zip(parts, np.array_split(seconds, len(parts)), strict=True):
        rounded[:] = (part - origin_us + MICROSECONDS // 2) // MICROSECONDS
    is_kept = _last_of_each(seconds)
    dropped = np.flatnonzero(~is_kept)
    if not len(dropped):
        return seconds
    table.notes.append(f"{len(dropped)} rows share a second with the next, which is kept")
    kept_for_dropped = dropped - np.arange(len(dropped))
    for role, column in timeline.values.items():
        kept = timeline.values[role] = column[is_kept]
        fills = (column[dropped] != MISSING) & (kept[kept_for_dropped] == MISSING)
        kept[kept_for_dropped[fills]] = column[dropped[fills]]
    return seconds[is_kept]


def _last_of_each(times: NDArray[np.int32]) -> NDArray[np.bool_]:
    return np.append(times[1:] != times[:-1], True)


def _merge(
    table: Table,
    channels: dict[str, NDArray[np.int16]],
    rows: NDArray[np.int32],
    times: NDArray[np.int32],
    values: Mapping[str, NDArray[np.int16]],
) -> None:
    fresh_s = 0 if "t_in" in values or len(times) < 2 else 2 * np.median(np.diff(times))
    for role, column in values.items():
        present = np.flatnonzero(column != MISSING)
        if not len(present):
            continue
        latest = present[np.searchsorted(times[present], rows, "right") - 1]
        is_fresh = (times[latest] <= rows) & (rows - times[latest] <= fresh_s)
        merged = channels.setdefault(role, np.full(len(rows), MISSING, np.int16))
        clashes = np.flatnonzero(is_fresh & (merged != MISSING) & (merged != column[latest]))
        if role == "t_in" and len(clashes) > 1:
            raise table.error(
                f"its air temperature differs from another file's at {len(clashes)} of the same times, so "
                "they are not one unit. Leave out --join."
            )
        merged[is_fresh] = column[latest[is_fresh]]
