"""Lays out plots for the SVG templates: scales, ticks, and paths that are thinned without losing a peak.

A plotting library would spend longer on a hundred waveforms than a whole report may take.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coldtwin.report.measures import Floats, Series, Spell
from coldtwin.report.trip import Trip

WIDTH = 960
LEFT = 76
RIGHT = 948
_DAY_S = 86400
_TIME_STEPS_S = (
    *(0.1, 0.2, 0.5, 1, 2, 5, 10, 30),
    *(60 * minutes for minutes in (1, 2, 5, 10, 30, 60, 120, 180, 360, 720)),
    *(_DAY_S * days for days in (1, 2, 4, 7, 14, 28, 91, 182, 364, 3640)),
)


class Scale(NamedTuple):
    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        return round(float(self.place(np.float64(value))), 1)

    def place(self, values: Floats | np.float64) -> Floats:
        return np.asarray(self.start + (values - self.low) * (self.end - self.start) / (self.high - self.low))


class Tick(NamedTuple):
    at: float
    label: str
    below: str = ""


class Line(NamedTuple):
    style: str
    label: str
    path: str


class Label(NamedTuple):
    x: float
    y: float
    style: str
    text: str


@dataclass
class Plot:
    title: str
    unit: str
    top: float
    bottom: float
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    lines: list[Line] = field(default_factory=list)
    gaps: str = ""
    markers: list[tuple[float, str]] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    lead: tuple[float, float] | None = None
    """From the fault warning to the temperature alarm."""
    lanes: list[Line] = field(default_factory=list)


def time_scale(trip: Trip) -> Scale:
    return Scale(trip.start_s, max(trip.end_s, trip.start_s + 1), LEFT, RIGHT)


def value_scale(low: float, high: float, bottom: float, top: float, least: float) -> tuple[Scale, list[Tick]]:
    """Spans at least `least`, with ticks at round numbers."""
    margin = max(0.06 * (high - low), (least - (high - low)) / 2)
    scale = Scale(low - margin * (low != 0), high + margin, bottom, top)
    rough = (scale.high - scale.low) * 28 / (bottom - top)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    values = [step * n for n in range(math.ceil(scale.low / step), math.floor(scale.high / step) + 1)]
    return scale, [Tick(scale(value), f"{value:g}".replace("-", "−")) for value in values]


def time_ticks(trip: Trip) -> list[Tick]:
    scale = time_scale(trip)
    step_s = next(
        (step for step in _TIME_STEPS_S if (scale.high - scale.low) / step <= 10), _TIME_STEPS_S[-1]
    )
    start = trip.date_at(scale.low) if step_s >= 60 else None
    past_midnight_s = (
        start.hour * 3600 + start.minute * 60 + start.second + start.microsecond / 1e6 if start else 0
    )
    offsets = np.arange(
        -past_midnight_s % min(step_s, _DAY_S), scale.high - scale.low + 1e-9, step_s
    ).tolist()
    if start is None:
        size, unit = next(
            pair for pair in ((_DAY_S, "d"), (3600, "h"), (60, "min"), (0.01, "s")) if step_s >= pair[0]
        )
        return [Tick(scale(scale.low + at), f"{at / max(size, 1):g} {unit}") for at in offsets]
    ticks, previous = [], ""
    for offset_s in offsets:
        # From noon, so that a change to or from summer time cannot name the day before.
        date = trip.date_at(scale.low + offset_s + (_DAY_S / 2 if step_s >= _DAY_S else 0)) or start
        day = f"{date.day} {date:%b}"
        label, below = (day, f"{date:%Y}") if step_s >= _DAY_S else (f"{date:%H:%M}", day)
        ticks.append(Tick(scale(scale.low + offset_s), label, below * (below != previous)))
        previous = below
    return ticks


def thin(columns: NDArray[np.int64], values: Floats, follows_gap: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The points to draw: in each column of pixels, the lowest, the highest and those beside a gap."""
    groups = np.cumsum(np.r_[True, np.diff(columns) != 0] | follows_gap)
    order = np.lexsort((values, groups))
    firsts = np.flatnonzero(np.r_[True, np.diff(groups) != 0])
    lasts = np.r_[firsts[1:], len(values)] - 1
    after_gap = np.flatnonzero(follows_gap)
    return np.unique(np.r_[0, len(values) - 1, order[firsts], order[lasts], after_gap, after_gap - 1])


def line_path(series: Series, x: Scale, y: Scale) -> str:
    if not len(series.values):
        return ""
    xs = x.place(series.time_s)
    kept = thin(xs.astype(np.int64), series.values, series.follows_gap)
    points = zip(
        xs[kept].tolist(),
        y.place(series.values[kept]).tolist(),
        (series.follows_gap[kept] | (kept == 0)).tolist(),
        strict=True,
    )
    # The empty stroke after each move shows a lone point as a dot.
    return "".join(f"M{a:.1f} {b:.1f}h0" if starts else f"L{a:.1f} {b:.1f}" for a, b, starts in points)


def spells_path(spells: Iterable[Spell], x: Scale, top: float, height: float) -> str:
    """Boxes, none too thin to see."""
    edges = dict.fromkeys((x(max(start_s, x.low)), x(end_s)) for start_s, end_s in spells)
    return "".join(f"M{left} {top}h{max(right - left, 1.5):.1f}v{height}H{left}z" for left, right in edges)
