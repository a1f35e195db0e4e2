"""Reads a table's time, whether a date, a counter or only a rate, as microseconds."""

import re
from datetime import UTC, timedelta, timezone, tzinfo
from itertools import pairwise
from statistics import median
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

from coldtwin.errors import InputError
from coldtwin.readers import dates
from coldtwin.readers.dates import DAY_US, MICROSECONDS
from coldtwin.readers.options import DateOrder, ReadOptions
from coldtwin.readers.table import Column, Table

_UNIT_US = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3, "min": 60e6, "h": 3600e6, "d": 86400e6}
_UNIX_ERA_US = (6e14, 4e15)  # 1989 to 2096: no counter starts there by chance
_SPREADSHEET_ERA_DAYS = (33000, 70000)
_SPREADSHEET_DAY_OF_1970 = 25569
_SHORTEST_STEP_S, _LONGEST_STEP_S = 0.9, 7300  # between temperatures, with room for jitter
_OPEN_ORDER = re.compile(r"(?<![\d/.-])\d\d?[-/.]\d\d?[-/.]\d")
_ORDER_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class Clock:
    """Counts rows at a given rate. Subclasses read columns."""

    is_dated = False
    """Times count from 1970."""
    is_utc = False
    """Times are absolute, rather than what a wall clock showed."""
    wraps_at_midnight = False
    zone: tzinfo | None = None

    def __init__(self, table: Table, columns: list[Column], options: ReadOptions) -> None:
        self.columns = columns
        self._table = table
        self._options = options
        self._rows_read = 0

    def read(self, block: pl.DataFrame) -> pl.Series:
        """Null where a row has no readable time."""
        assert self._options.rate_hz
        filled = block.select(~pl.all_horizontal(pl.exclude("line").is_null()))[:, 0]
        rows = filled.cum_sum().cast(pl.Int64) + (self._rows_read - 1)
        self._rows_read += int(filled.sum())
        return (rows * (MICROSECONDS / self._options.rate_hz)).round().cast(pl.Int64).set(~filled, None)

    def describe(self) -> str:
        return f"time from --rate {self._options.rate_hz:g}"


class Counter(Clock):
    """A number: time since some start, Unix time, or a spreadsheet's days."""

    def __init__(self, table: Table, columns: list[Column], options: ReadOptions, is_thermal: bool) -> None:
        super().__init__(table, columns, options)
        sample = table.sample_numbers(columns[0]) or [0]
        stated = columns[0].unit if columns[0].unit in _UNIT_US else options.time_unit
        low, high = _UNIX_ERA_US
        unix = [unit for unit in ("s", "ms", "us", "ns") if low < sample[0] * _UNIT_US[unit] < high]
        step = median([abs(late - early) for early, late in pairwise(sample) if late != early] or [1])
        first_day, last_day = _SPREADSHEET_ERA_DAYS
        self._unit = stated or (unix[0] if unix else "s")
        self._scale, self._origin = _UNIT_US[self._unit], 0
        self.is_dated = self.is_utc = self._unit in unix
        could_be_days = stated in (None, "d") and step * 86400 < _LONGEST_STEP_S
        if is_thermal and could_be_days and first_day < sample[0] < last_day:
            self._unit, self._scale, self._origin = "spreadsheet days", DAY_US, _SPREADSHEET_DAY_OF_1970
            self.is_dated = True
        self.is_fast = step * self._scale < _SHORTEST_STEP_S * MICROSECONDS
        if self.is_dated:
            self.zone = named_zone(table, columns, options) or (UTC if self.is_utc else None)
        elif is_thermal and not stated:
            self._refuse_unlikely_seconds(step, max(sample) - min(sample))

    def _refuse_unlikely_seconds(self, step: float, span: float) -> None:
        is_thousands = step > 900 and abs(step / 1000 - round(step / 1000)) < 0.02
        if is_thousands or step > _LONGEST_STEP_S or (self.is_fast and span < 3600):
            raise self._table.error(
                f"{self.columns[0].label} names no unit, and steps by {step:.6g}, which is odd for seconds. "
                f"Add --time-unit {'h' if self.is_fast else 'ms'}, or --time-unit s"
            )

    def read(self, block: pl.DataFrame) -> pl.Series:
        values = (self._table.numbers(block, self.columns[0]) - self._origin) * self._scale
        if self._origin:
            values = (values / MICROSECONDS).round() * MICROSECONDS
        return values.round().cast(pl.Int64, strict=False)

    def describe(self) -> str:
        return f"time from {self.columns[0].label} in {self._unit}{' since 1970' if self.is_utc else ''}"


class Calendar(Clock):
    """Text: a date and time in one column or two, or a clock time alone."""

    def __init__(self, table: Table, columns: list[Column], options: ReadOptions) -> None:
        super().__init__(table, columns, options)
        self._has_day_shares = dates.are_day_shares(columns[-1].sample)
        self._last_day = columns[0].sample[0]
        first = pl.DataFrame({column.key: column.sample[:1] for column in columns})
        moment = self._moments(first)[0]
        fields = dates.parts(pl.Series([moment])).row(0, named=True)
        self.is_dated = dates.is_date(fields["date"])
        self.wraps_at_midnight = not self.is_dated
        self.is_utc = self.is_dated and bool(fields["utc"] or fields["offset"])
        self.zone = named_zone(table, columns, options) if self.is_dated else None
        if self.is_utc and self.zone is None:
            self.zone = timezone(timedelta(seconds=dates.offset_s(fields["offset"] or "+0")))
        # WitMotion's app writes 24.006 s as 24.6.
        self._unpadded = {"devicename", "accx(g)"} <= {column.name.lower() for column in table.columns}
        self._order_is_open = bool(_OPEN_ORDER.search(fields["date"]))
        self._order: DateOrder = options.date_order or (self._find_order() if self._order_is_open else "dmy")
        self._example = "" if self._unpadded else moment

    def read(self, block: pl.DataFrame) -> pl.Series:
        moments = self._moments(block)
        if (times := dates.read_quickly(moments, self._example, self._order)) is not None:
            return times
        fields = dates.parts(moments)
        clock = dates.clock_us(fields, self._unpadded)
        if not self.is_dated:
            elapsed_days = fields["date"].str.extract(dates.ELAPSED_DAYS).cast(pl.Int64).fill_null(0)
            return (clock + elapsed_days * DAY_US).set(fields["hour"].is_null(), None)
        # Two spellings in one column are the mark of a spreadsheet that swapped day and month where it could.
        days = {
            text: dates.day_number(text, self._order)
            for text in fields["date"].drop_nulls().unique()
            if bool(_OPEN_ORDER.search(text)) == self._order_is_open
        }
        local = fields["date"].replace_strict(days, default=None, return_dtype=pl.Int64) * DAY_US + clock
        offsets = {text: dates.offset_s(text) for text in fields["offset"].drop_nulls().unique()}
        offset = fields["offset"].replace_strict(offsets, default=0, return_dtype=pl.Int64)
        # A time with no zone among times that have one, or the reverse, could be hours out.
        has_zone = fields["utc"].is_not_null() | fields["offset"].is_not_null()
        return (local - offset * MICROSECONDS).set(has_zone != self.is_utc, None)

    def describe(self) -> str:
        order = f", {_ORDER_WORDS[self._order]}" if self._order_is_open else ""
        return f"time from {' and '.join(column.label for column in self.columns)}{order}"

    def _moments(self, block: pl.DataFrame) -> pl.Series:
        texts = [block[column.key] for column in self.columns]
        if len(texts) == 1:
            return texts[0]
        # A printout gives the date only where it changes.
        days, clocks = texts[0].forward_fill().fill_null(self._last_day), texts[1]
        self._last_day = days[-1]
        return dates.joined(days, dates.day_shares_as_clocks(clocks) if self._has_day_shares else clocks)

    def _find_order(self) -> DateOrder:
        seen: dict[str, None] = {}
        orders: list[DateOrder] = ["dmy"]
        for block in self._table.blocks(self.columns):
            texts = self._moments(block).str.extract(r"(\d\d?[-/.]\d\d?[-/.]\d{2,4})").drop_nulls()
            seen |= dict.fromkeys(texts.unique(maintain_order=True))
            orders = dates.possible_orders(seen)
            if len(orders) == 1 and len(seen) > 1:
                break
        if len(orders) > 1:
            raise self._table.error(
                f'the date "{next(iter(seen))}" could be read in more than one order, and no date in the '
                f"file settles it. Add --date-order {orders[0]} ({_ORDER_WORDS[orders[0]]}) "
                f"or --date-order {orders[1]}"
            )
        return orders[0]


def named_zone(table: Table, columns: list[Column], options: ReadOptions) -> tzinfo | None:
    """From the option, the time column's name, or a logger's preamble."""
    stated = re.search(r"(?i)time[ _]?zone\W+?(?=[\w+-])(.{0,100})", table.title)
    texts = [options.timezone] if options.timezone else [columns[-1].name, stated[1] if stated else ""]
    for text in texts:
        if (place := re.search(r"[A-Za-z]+(/[\w+-]+)+", text)) and place[0] in available_timezones():
            return ZoneInfo(place[0])
        if fixed := re.search(
            rf"(?i)(?:(?<![a-z])(?:UTC|GMT)(?![a-z])|^(?=[-+]\d)) ?({dates.OFFSET})?(?![-+\d])", text
        ):
            return timezone(timedelta(seconds=dates.offset_s(fixed[1] or "+0")))
    if options.timezone:
        raise InputError(
            f'--timezone: "{options.timezone}" is unknown. Use a name like Europe/Lisbon, or +02:00.'
        )
    return None
