"""Gathers a table's samples, and puts them in the order in which they were taken."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from numpy.typing import NDArray

from coldtwin.readers.cells import MEANT_AS_NUMBER
from coldtwin.readers.clock import Clock
from coldtwin.readers.dates import DAY_US, MICROSECONDS
from coldtwin.readers.table import Column, Table

_EPOCH = datetime(1970, 1, 1)
_HOUR_US = 3600 * MICROSECONDS
_MEANT_AS_TIME = r"^\s*\d|\d{3}|\d[-/.:]\d"
_FIRST_US, _LAST_US = -DAY_US, 230 * 365 * DAY_US


@dataclass
class Timeline:
    """Samples, oldest first. Times may repeat."""

    times_us: NDArray[np.int64]
    values: dict[str, NDArray[Any]]
    is_dated: bool
    zone: tzinfo | None
    was_in_order: bool = True

    def start(self) -> datetime | None:
        return self.date_of(int(self.times_us[0]))

    def date_of(self, time_us: int) -> datetime | None:
        if not self.is_dated:
            return None
        moment = _EPOCH + timedelta(microseconds=time_us)
        return moment.replace(tzinfo=UTC).astimezone(self.zone) if self.zone else moment

    def place_of(self, row: int) -> str:
        time_us = int(self.times_us[row])
        return str(self.date_of(time_us) or f"{time_us / MICROSECONDS:g} s")

    def take(self, rows: slice | NDArray[np.intp]) -> None:
        self.times_us = self.times_us[rows]
        for role in self.values:
            self.values[role] = self.values[role][rows]


def read_timeline(
    table: Table,
    clock: Clock,
    columns: Mapping[str, Column],
    convert: Callable[[str, pl.Series], NDArray[Any]],
    max_span: timedelta,
) -> Timeline:
    """`convert` turns a role's numbers into the compact form to keep."""
    timeline = _gather(table, clock, columns, convert)
    times = timeline.times_us
    if np.count_nonzero(times[1:] < times[:-1]) > np.count_nonzero(times[1:] > times[:-1]):
        timeline.take(slice(None, None, -1))
        table.notes.append("newest row first")
    if clock.wraps_at_midnight:
        timeline.times_us[1:] += np.cumsum(np.diff(timeline.times_us) < -DAY_US // 2) * DAY_US
    if clock.is_dated:
        _apply_zone(table, clock, timeline)
    _sort(table, clock, timeline)
    if int(timeline.times_us[-1]) - int(timeline.times_us[0]) > max_span // timedelta(microseconds=1):
        row = int(np.diff(timeline.times_us).argmax())
        raise table.error(
            f"it spans over the limit of {max_span.days} days; its longest step is from "
            f"{timeline.place_of(row)} to {timeline.place_of(row + 1)}. "
            "Correct that time, set --time-unit, or split the file."
        )
    return timeline


def _gather(
    table: Table,
    clock: Clock,
    columns: Mapping[str, Column],
    convert: Callable[[str, pl.Series], NDArray[Any]],
) -> Timeline:
    # A bytearray grows in place, where joining the blocks at the end would double the memory.
    stores = {role: bytearray() for role in ("time", *columns)}
    types: dict[str, np.dtype[Any]] = {}
    untimed = 0
    for block in _one_ahead(table.blocks([*clock.columns, *columns.values()])):
        times = clock.read(block)
        is_timed = times.is_not_null()
        if clock.is_dated:
            is_timed &= (times >= _FIRST_US) & (times <= _LAST_US)
        if not is_timed.all():
            untimed += _count_untimed(table, clock, block.filter(~is_timed), columns)
            block, times = block.filter(is_timed), times.filter(is_timed)
        arrays = {"time": times.to_numpy()}
        for role, column in columns.items():
            arrays[role] = convert(
                role, table.numbers(block, column, role in ("compressor", "defrost", "door"))
            )
        for role, array in arrays.items():
            stores[role] += array.data
            types[role] = array.dtype
    if len(stores["time"]) < 2 * np.dtype(np.int64).itemsize:
        raise table.error(
            f"it has under two samples with a {clock.describe()}. Check that column, or export more."
        )
    if untimed:
        table.notes.append(f"{untimed} rows with no time left out")
    values = {role: np.frombuffer(store, types[role]) for role, store in stores.items()}
    return Timeline(values.pop("time"), values, clock.is_dated, None)


def _one_ahead(blocks: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Another core splits the next block while this one is converted."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = pool.submit(next, blocks, None)
            yield block


def _count_untimed(table: Table, clock: Clock, rows: pl.DataFrame, columns: Mapping[str, Column]) -> int:
    """Footers and repeated headers are passed over, but not a mistyped time or a different header."""
    for column in columns.values():
        others = [other.name for other in table.columns if other.name not in ("", column.name)]
        for line in rows.filter(pl.col(column.key).str.strip_chars().is_in(others))["line"].head(1):
            raise table.error("the columns change places. Split the file there, and add --join.", line)
    has_reading = pl.any_horizontal(pl.col(c.key).str.contains(MEANT_AS_NUMBER) for c in columns.values())
    samples = rows.filter(has_reading)
    if clock.columns:
        cells = pl.concat_str([column.key for column in clock.columns], separator=" ", ignore_nulls=True)
        mistyped = samples.select("line", cells).filter(pl.nth(1).str.contains(_MEANT_AS_TIME))
        for line, cell in mistyped.head(1).rows():
            raise table.error(
                f'"{cell[:40]}" cannot be read as a time. Write every time in one way, such as '
                "2026-03-14 08:00:00, and check that a spreadsheet has not swapped days and months.",
                line,
            )
    return len(samples)


def _apply_zone(table: Table, clock: Clock, timeline: Timeline) -> None:
    """Afterwards, times are UTC wherever a zone is known."""
    zone = clock.zone
    if not clock.is_utc and not isinstance(zone, ZoneInfo):
        _refuse_repeated_hour(table, timeline)
    if zone is None:
        table.notes.append("no time zone named, so times are as written (see --timezone)")
        return
    table.notes.append(f"time zone {zone}")
    if not clock.is_utc:
        if isinstance(zone, ZoneInfo):
            timeline.times_us = _wall_clock_to_utc(table, timeline, zone)
        else:
            timeline.times_us -= (zone.utcoffset(None) or timedelta()) // timedelta(microseconds=1)
    timeline.zone = zone


def _wall_clock_to_utc(table: Table, timeline: Timeline, zone: ZoneInfo) -> NDArray[np.int64]:
    # When summer time ends an hour comes twice; a row is of the second if the clock has been there before.
    wall = pl.col("wall")
    reached, previous = wall.cum_max().shift(), wall.shift()
    hourly = np.median(np.diff(timeline.times_us[:1000])) >= _HOUR_US
    again = ((wall < reached) | ((wall == reached) & ((wall != previous) | pl.lit(bool(hourly))))).fill_null(
        False
    )
    pass_number = pl.when(again).then(pl.lit("latest")).otherwise(pl.lit("earliest"))
    utc = wall.cast(pl.Datetime("us")).dt.replace_time_zone(
        zone.key, ambiguous=pass_number, non_existent="null"
    )
    times = pl.DataFrame({"wall": timeline.times_us}).select(utc.dt.epoch("us"))[:, 0]
    if times.null_count():
        raise table.error(
            f"{timeline.place_of(times.is_null().arg_true()[0])} never happened in {zone}, where clocks went "
            "forward. If the logger ignores summer time, give its fixed offset, as in --timezone +01:00"
        )
    return times.to_numpy(writable=True)


def _refuse_repeated_hour(table: Table, timeline: Timeline) -> None:
    times = timeline.times_us
    for row in np.flatnonzero(times[1:] < times[:-1])[:100]:
        step = times[row] - times[row - 1] if row else 0
        is_night = (times[row + 1] + _HOUR_US) % DAY_US <= 4 * _HOUR_US
        if is_night and step > 0 and abs(times[row] + step - times[row + 1] - _HOUR_US) <= max(step, 2e6) / 2:
            raise table.error(
                f"the clock goes back an hour after {timeline.place_of(int(row))}, as when summer time ends. "
                "Name the zone, as in --timezone Europe/Lisbon"
            )


def _sort(table: Table, clock: Clock, timeline: Timeline) -> None:
    times = timeline.times_us
    backward = np.flatnonzero(times[1:] < times[:-1])
    if not len(backward):
        return
    row = int(backward[np.argmax(times[backward] - times[backward + 1])])
    # Dates can simply be sorted, but a counter that starts again would interleave two recordings.
    if (
        not clock.is_dated
        and 2 * (times[row] - times[row + 1]) > times.max() - times.min()
        and len(backward) < 20
    ):
        raise table.error(
            f"time goes back from {timeline.place_of(row)} to {timeline.place_of(row + 1)}, as if the logger "
            "restarted. Split the file there."
        )
    timeline.take(np.argsort(times, kind="stable"))
    timeline.was_in_order = False
    table.notes.append("rows sorted by time")
