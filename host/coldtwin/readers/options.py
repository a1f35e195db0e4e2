"""What a user can say about a file, where the file does not say it itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

DateOrder = Literal["dmy", "mdy", "ymd"]
TemperatureUnit = Literal["c", "f"]
TimeUnit = Literal["s", "ms", "us", "ns", "min", "h", "d"]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Role -> column names, or numbers counted from 1. Each file uses the first that it has."""
    join: bool = False
    """The files all belong to one unit."""
    sheet: str | None = None
    rate_hz: float | None = None
    """For files with no time column."""
    time_unit: TimeUnit | None = None
    date_order: DateOrder | None = None
    timezone: str | None = None
    temperature_unit: TemperatureUnit | None = None
    setpoint_c: float | None = None
    """The booked setpoint, which can cast doubt on a log that names no unit."""
    compressor_on: Sequence[float] = ()
    """The state codes that mean cooling, where the compressor column holds codes."""
    unit: str | None = None
    """Of acceleration: `g`, `m/s2` or `counts:N`."""
