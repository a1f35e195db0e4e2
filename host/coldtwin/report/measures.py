"""The figures of a trip: coverage, time out of range, mean kinetic temperature, and its spells."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from coldtwin.report.trip import Trip
from coldtwin.store.deafness import deaf_spells
from coldtwin.store.episodes import Episode
from coldtwin_node.samples import COOLING, DEFROST, DOOR, MISSING, RATE_HZ, T_IN, T_SET, TIME
from coldtwin_node.thermal.limits import BAND_CK

ACTIVATION_K = 10_000
"""ΔH/R, as is usual for mean kinetic temperature."""
_ZERO_C_K = 273.15
_SHORTEST_GAP_S = 300
_DEFROST_RECOVERY_S = 1800

Floats = NDArray[np.float64]


class Spell(NamedTuple):
    start_s: float
    end_s: float

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s


@dataclass(frozen=True)
class Series:
    """Values that were present. Each stands for the time since the one before, unless a gap lies between."""

    time_s: Floats
    values: Floats
    span_s: Floats
    follows_gap: NDArray[np.bool_]

    @staticmethod
    def of(time_s: NDArray[np.generic], values: Floats) -> Series:
        present = ~np.isnan(values)
        times = time_s[present].astype(np.float64)
        steps = np.diff(times)
        if not len(steps):
            return Series(times, values[present], np.ones(len(times)), np.zeros(len(times), bool))
        # The usual step is judged nearby, since a node's polling interval may change on the way.
        usual = np.median(sliding_window_view(np.pad(steps, 4, "reflect"), 9), axis=1)
        is_gap = (steps >= _SHORTEST_GAP_S) & (steps >= 3 * usual)
        spans = np.where(is_gap, usual, steps)
        return Series(times, values[present], np.r_[min(usual[0], steps[0]), spans], np.r_[False, is_gap])

    def spells(self, holds: NDArray[np.bool_]) -> list[Spell]:
        joined = holds[:-1] & holds[1:] & ~self.follows_gap[1:]
        firsts, lasts = holds & ~np.r_[False, joined], holds & ~np.r_[joined, False]
        return list(
            map(Spell, (self.time_s - self.span_s)[firsts].tolist(), self.time_s[lasts].tolist(), strict=True)
        )


@dataclass(frozen=True)
class Air:
    lowest_c: float
    highest_c: float
    mean_c: float
    mean_kinetic_c: float
    above_s: float
    below_s: float
    defrosting_s: float
    """Of the time above, how much fell in a defrost or the half hour after one."""
    judged_s: float
    """How long the air had a limit to be compared with."""


@dataclass(frozen=True)
class Measures:
    air: Air | None
    coverage: float
    """The share of the trip with an air temperature."""
    gaps: list[Spell]
    defrosts: list[Spell] | None
    """None if the signal was never there."""
    door_openings: list[Spell] | None
    power_offs: list[Spell]
    deaf_s: float
    """How long the accelerometer is known to have been silent."""
    twin_ran: bool
    setpoint_c: Floats
    low_c: Floats
    high_c: Floats


def column(trip: Trip, index: int, divisor: int = 100) -> Floats:
    """In everyday units, with NaN where missing."""
    values = trip.readings[:, index]
    return np.where(values == MISSING, np.nan, values / divisor)


def spell_of(trip: Trip, episode: Episode) -> Spell:
    return Spell(episode.start.elapsed_s, episode.end.elapsed_s if episode.end else trip.end_s)


def measure(trip: Trip) -> Measures:
    time_s, air_c = trip.readings[:, TIME], column(trip, T_IN)
    air = Series.of(time_s, air_c)
    setpoint_c, low_c, high_c = _limits(trip)
    present, defrosts = ~np.isnan(air_c), _flag_spells(trip, DEFROST)
    gaps = _gaps(trip, air) if trip.expects_temperatures else []
    lost = sum(gap.duration_s for gap in gaps) / max(trip.end_s - trip.start_s, 1)
    return Measures(
        air=_air(air, low_c[present], high_c[present], defrosts or []) if present.any() else None,
        coverage=1 - lost if present.any() else 0,
        gaps=gaps,
        defrosts=defrosts,
        door_openings=_flag_spells(trip, DOOR),
        power_offs=_power_offs(trip),
        deaf_s=_deaf_s(trip),
        twin_ran=bool((trip.readings[:, COOLING] != MISSING).any()),
        setpoint_c=setpoint_c,
        low_c=low_c,
        high_c=high_c,
    )


def mean_kinetic_c(celsius: Floats, weights: Floats) -> float:
    kelvin = np.maximum(celsius + _ZERO_C_K, 50)  # A failed probe may read below absolute zero.
    return float(
        -ACTIVATION_K / np.log(np.average(np.exp(-ACTIVATION_K / kelvin), weights=weights)) - _ZERO_C_K
    )


def _air(air: Series, low_c: Floats, high_c: Floats, defrosts: list[Spell]) -> Air:
    ends_s = np.array([-np.inf, *(spell.end_s + _DEFROST_RECOVERY_S for spell in defrosts)])
    in_defrost = air.time_s <= ends_s[np.searchsorted([spell.start_s for spell in defrosts], air.time_s)]
    return Air(
        lowest_c=float(air.values.min()),
        highest_c=float(air.values.max()),
        mean_c=float(np.average(air.values, weights=air.span_s)),
        mean_kinetic_c=mean_kinetic_c(air.values, air.span_s),
        above_s=float(air.span_s[air.values > high_c].sum()),
        below_s=float(air.span_s[air.values < low_c].sum()),
        defrosting_s=float(air.span_s[(air.values > high_c) & in_defrost].sum()),
        judged_s=float(air.span_s[~(np.isnan(low_c) & np.isnan(high_c))].sum()),
    )


def _limits(trip: Trip) -> tuple[Floats, Floats, Floats]:
    """At each reading: the setpoint, and the limits that were given, or else the node's band about it."""
    starts = [start_s for start_s, _ in trip.bookings]
    in_force = np.searchsorted(starts, trip.readings[:, TIME], "right")

    def booked(name: str) -> Floats:
        values = [None, *(booking.get(name) for _, booking in trip.bookings)]
        return np.array(values, np.float64)[in_force] / 100

    def either(first: Floats, second: Floats) -> Floats:
        return np.where(np.isnan(first), second, first)

    centre_c = either(booked("setpoint_cdeg"), column(trip, T_SET))
    low_c = either(booked("low_cdeg"), np.round(centre_c - BAND_CK / 100, 2))
    high_c = either(booked("high_cdeg"), np.round(centre_c + BAND_CK / 100, 2))
    return either(column(trip, T_SET), centre_c), low_c, high_c


def _gaps(trip: Trip, air: Series) -> list[Spell]:
    if not len(air.time_s):
        return [Spell(trip.start_s, trip.end_s)]
    after = np.flatnonzero(air.follows_gap)
    inner = map(Spell, air.time_s[after - 1].tolist(), air.time_s[after].tolist(), strict=True)
    first, last = Spell(trip.start_s, float(air.time_s[0])), Spell(float(air.time_s[-1]), trip.end_s)
    return [
        *[first] * bool(first.duration_s >= max(_SHORTEST_GAP_S, 3 * air.span_s[0])),
        *inner,
        *[last] * bool(last.duration_s >= max(_SHORTEST_GAP_S, 3 * air.span_s[-1])),
    ]


def _flag_spells(trip: Trip, index: int) -> list[Spell] | None:
    flag = Series.of(trip.readings[:, TIME], column(trip, index, 1))
    return flag.spells(flag.values > 0) if len(flag.values) else None


def _deaf_s(trip: Trip) -> float:
    if trip.motion:
        return trip.end_s - sum(len(segment.frames) for segment in trip.motion.segments) / RATE_HZ
    spells = deaf_spells(trip.node_events or trip.events)
    within_s = sum(max(min(end_s, trip.end_s) - max(start_s, trip.start_s), 0) for start_s, end_s in spells)
    return min(trip.off_s + within_s, trip.end_s - trip.start_s)


def _power_offs(trip: Trip) -> list[Spell]:
    """A restart ends a spell, since the node logs a new one if the controller is still silent."""
    spells, since_s = [], None
    for event in trip.events:
        if event.type == "power_off" and since_s is None:
            since_s = max(trip.start_s, event.elapsed_s - event.fields.get("silent_s", 0))
        elif event.type in ("power_on", "boot") and since_s is not None:
            spells.append(Spell(since_s, event.elapsed_s))
            since_s = None
    return spells if since_s is None else [*spells, Spell(since_s, trip.end_s)]
