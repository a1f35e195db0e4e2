"""Dates and clock times as people write them, to microseconds."""

import re
from collections.abc import Iterable, Sequence
from datetime import date
from itertools import pairwise

import polars as pl

from coldtwin.readers.cells import MONTHS
from coldtwin.readers.cells import numbers as read_numbers
from coldtwin.readers.options import DateOrder

MICROSECONDS = 1_000_000
DAY_US = 86400 * MICROSECONDS

OFFSET = r"[-+][01]?\d(?::?\d\d)?"
ELAPSED_DAYS = r"^(\d{1,4}) days?"  # as pandas writes a duration
_MOMENT = (
    r"(?i)^\s*(?<date>.*?)[\sT_,]*?(?<hour>\d{1,4}):(?<minute>\d\d?)(?::(?<second>\d\d?)(?:[.,:](?<fraction>\d+))?)?"
    rf"\s*(?:(?<half>[ap])(?:\.?\s?m)?(?-u:\b)\.?)?\s*(?<utc>Z|UTC|GMT)?\s*(?<offset>{OFFSET})?\s*(?<rest>[^:]*)$"
)
_COMPACT = r"^(\d{4})(\d\d)(\d\d)[T _]?(\d\d)(\d\d)(\d\d)"
# After a date, a clock time can do without colons: 22.00.00, 22h00 or 2200.
_NO_COLONS = r"^\s*([\d./-]{6,10})[\sT_]+(\d\d?)[.h]?(\d\d)\.?(\d\d)?\s*$"
_COMMON = re.compile(
    r"(?:\d{4}(?P<ymd>[-/.])\d\d.\d\d|\d\d(?P<mark>[-/.])\d\d.\d{4})(?P<gap>[ T])"
    r"\d\d:\d\d(?P<second>:\d\d(?P<fraction>\.\d+)?)?(?P<zone>Z|[-+][01]\d:[0-5]\d)?"
)
_YEAR_DAYS = 360  # a log does not skip so long, but a day taken for the year does
# Spreadsheets give a bare clock time the date of their own day zero.
_DAY_ZERO = r"^(1899-12-3[01]|1900-01-0[01])[ T]"


def is_date(text: str) -> bool:
    """Of the `date` that `parts` gives."""
    return bool(re.search(r"\d", text)) and not re.match(ELAPSED_DAYS, text)


def joined(dates: pl.Series, clocks: pl.Series) -> pl.Series:
    """A printout may give the hour alone."""
    clocks = clocks.str.replace(_DAY_ZERO, "").str.replace(r"^\s*(\d\d?)\s*$", "$1:00")
    return dates.str.replace(r"[ T]0?0:00(:00)?$", "") + " " + clocks


def are_day_shares(cells: Sequence[str]) -> bool:
    """A spreadsheet's clock times that have lost their format: 0.75 is 18:00."""
    return all(re.fullmatch(r"0([.,]\d+)?", cell) for cell in cells) and any(len(cell) > 4 for cell in cells)


def day_shares_as_clocks(cells: pl.Series) -> pl.Series:
    seconds = (read_numbers(cells, None) * 86400).round().cast(pl.Int64, strict=False)
    return (seconds * 1000 * MICROSECONDS).cast(pl.Time, strict=False).dt.to_string("%T").fill_null(cells)


def parts(moments: pl.Series) -> pl.DataFrame:
    """Each moment's `date` as text, with its clock and offset fields. A date alone means midnight."""
    moments = moments.str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6").str.replace(_DAY_ZERO, "")
    if not moments.str.contains(":", literal=True).all():
        moments = moments.str.replace(_NO_COLONS, "$1 $2:$3:$4").str.strip_suffix(":")
    fields = moments.str.extract_groups(_MOMENT).struct.unnest()
    return fields.with_columns(
        date=(pl.col("date") + " " + pl.col("rest")).fill_null(moments).str.strip_chars()
    )


def clock_us(fields: pl.DataFrame, unpadded_milliseconds: bool) -> pl.Series:
    """Null where the clock time cannot be."""
    hour, minute, second = (pl.col(name).cast(pl.Int64).fill_null(0) for name in ("hour", "minute", "second"))
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    fraction = pl.col("fraction").str.zfill(3 if unpadded_milliseconds else 0)
    fraction = fraction.str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    possible = ((hour <= 24) | (pl.col("date") == "")) & (minute < 60) & (second <= 60)
    return fields.select(
        pl.when(possible).then(((hour * 60 + minute) * 60 + second) * MICROSECONDS + fraction)
    )[:, 0]


def offset_s(text: str) -> int:
    """`+02:00`, `-0330` or `+2`."""
    digits = text[1:].replace(":", "")
    hours, minutes = (digits[:-2], digits[-2:]) if len(digits) > 2 else (digits, "0")
    return (int(hours) * 3600 + int(minutes) * 60) * (-1 if text[0] == "-" else 1)


def day_number(text: str, order: DateOrder) -> int | None:
    """Days from 1970. `order` matters only where the text itself leaves it open."""
    numbers = re.findall(r"\d+", text)
    if len(numbers) == 1 and len(numbers[0]) == 8:
        numbers = [numbers[0][:4], numbers[0][4:6], numbers[0][6:]]
    month_names = [word[:3] for word in re.findall(r"[a-z]{3,}", text.lower()) if word[:3] in MONTHS]
    fields: str = "ymd" if numbers and len(numbers[0]) == 4 else order
    if month_names:
        fields = "m" + fields.replace("m", "")
        numbers.insert(0, str(MONTHS.index(month_names[0]) + 1))
    if len(numbers) != 3:
        return None
    value = dict(zip(fields, map(int, numbers), strict=True))
    year = value["y"] + 2000 if value["y"] < 100 else value["y"]
    try:
        return (date(year, value["m"], value["d"]) - date(1970, 1, 1)).days
    except ValueError, OverflowError:
        return None


def possible_orders(texts: Iterable[str]) -> list[DateOrder]:
    """Of dates in numbers alone: the distinct readings that fit best, the most closely packed first."""
    texts = list(texts)
    orders: list[DateOrder] = ["dmy"]
    if not all("." in text for text in texts):  # nobody writes the month first with dots
        orders.append("mdy")
    endings = {text[-3:] for text in texts if not text[-3].isdigit()}
    if len(endings) > 1 or any("-" in ending for ending in endings):
        orders.append("ymd")
    readings = {
        order: sorted(day for text in texts if (day := day_number(text, order)) is not None)
        for order in orders
    }

    def fit(order: DateOrder) -> tuple[int, bool]:
        days = readings[order]
        return len(days), all(later - earlier < _YEAR_DAYS for earlier, later in pairwise(days))

    best = max(map(fit, orders))
    distinct: dict[tuple[int, ...], DateOrder] = {}
    for order in orders:
        if fit(order) == best:
            distinct.setdefault(tuple(readings[order]), order)
    return [distinct[days] for days in sorted(distinct, key=lambda days: days[-1] - days[0] if days else 0)]


def read_quickly(moments: pl.Series, example: str, order: DateOrder) -> pl.Series | None:
    """If all are spelled like the example, in a common way. Polars then reads them many times as fast."""
    found = _COMMON.fullmatch(example)
    if not found or (order == "ymd" and not found["ymd"]):
        return None
    fields = (f"%{field}".replace("y", "Y") for field in ("ymd" if found["ymd"] else order))
    clock = "%H:%M" + (":%S" if found["second"] else "") + ("%.f" if found["fraction"] else "")
    # Matching one offset as plain text is eight times as fast as parsing it on every row.
    here = _COMMON.fullmatch(str(moments.first()))
    zone = ((here and here["zone"]) or found["zone"]) if found["zone"] else ""
    spelling = (found["ymd"] or found["mark"]).join(fields) + found["gap"] + clock + zone
    times = moments.str.to_datetime(spelling, time_unit="us", strict=False, cache=False).dt.epoch("us")
    if times.null_count() > moments.null_count():
        return None
    return times - (offset_s(zone) * MICROSECONDS if zone not in ("", "Z") else 0)
