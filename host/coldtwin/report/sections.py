"""Gathers what the trip template shows, and keeps a storm of events from making the page huge."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coldtwin.events import Event
from coldtwin.report import charts, words
from coldtwin.report.measures import Floats, Measures, measure
from coldtwin.report.plot import Plot
from coldtwin.report.trip import Trip
from coldtwin.report.verdict import Verdict, judge
from coldtwin.store.episodes import episodes
from coldtwin.wording import Words, describe

MOST_WAVEFORMS = 500
MOST_ROWS = 1000


class Row(NamedTuple):
    event: Event
    when: str
    said: Words
    acknowledged_by: str | None
    number: int | None


class Listing(NamedTuple):
    rows: list[Row]
    left_out: int


@dataclass(frozen=True)
class Sections:
    trip: Trip
    period: str
    measures: Measures
    verdict: Verdict
    plots: list[Plot]
    facts: list[tuple[str, str]]
    alerts: Listing
    impacts: list[tuple[Row, charts.Waveform | None]]
    lesser_impacts: Listing
    clock_changes: Listing
    notices: Listing
    routine: Counter[str]


def trip_sections(trip: Trip) -> Sections:
    measures = measure(trip)
    alerts, impacts, clock_changes, notices, routine = [], [], [], [], Counter[str]()
    excursions = {
        id(each.start): words.whole_excursion(trip, each) for each in episodes(trip.events, "excursion")
    }
    for event in trip.events:
        said = excursions.get(id(event)) or describe(event.type, event.values())
        row = Row(
            event,
            words.when(trip, event),
            said,
            getattr(event, "acknowledged_by", None),
            getattr(event, "alert", None),
        )
        if event.is_alert:
            (impacts if event.type == "impact" else alerts).append(row)
        elif event.type == "clock_set":
            clock_changes.append(row)
        elif said.routine:
            routine[said.title] += 1
        else:
            notices.append(row)
    impacts.sort(key=lambda row: -words.peak_g(row.event))
    return Sections(
        trip=trip,
        period=_period(trip),
        measures=measures,
        verdict=judge(trip, measures),
        plots=charts.plots(trip, measures),
        facts=_facts(measures) if measures.air else [],
        alerts=_listing(alerts),
        impacts=[(row, charts.waveform(row.event)) for row in impacts[:MOST_WAVEFORMS]],
        lesser_impacts=_listing(impacts[MOST_WAVEFORMS:]),
        clock_changes=_listing(clock_changes),
        notices=_listing(notices),
        routine=routine,
    )


def _listing(rows: Sequence[Row]) -> Listing:
    return Listing(list(rows[:MOST_ROWS]), max(len(rows) - MOST_ROWS, 0))


def _period(trip: Trip) -> str:
    start, end = trip.date_at(trip.start_s), trip.date_at(trip.end_s)
    length = words.duration(trip.end_s - trip.start_s)
    if not start or not end:
        return f"{length}; {'some dates' if any(event.time for event in trip.events) else 'dates'} unknown"
    return f"{words.date(start)} to {words.date(end)} {end.tzname() or '(zone unknown)'} · {length}"


def _facts(measures: Measures) -> list[tuple[str, str]]:
    air = measures.air
    assert air is not None
    facts = [
        ("Setpoint", _extent(measures.setpoint_c)),
        ("Lower limit", _extent(measures.low_c)),
        ("Upper limit", _extent(measures.high_c)),
        ("Time below", words.duration(air.below_s) if np.isfinite(measures.low_c).any() else "unknown"),
        ("Time above", words.duration(air.above_s) if np.isfinite(measures.high_c).any() else "unknown"),
        ("Trip with readings", f"{np.floor(1000 * measures.coverage) / 10:g} %"),
        ("Lowest air", words.celsius(air.lowest_c)),
        ("Highest air", words.celsius(air.highest_c)),
        ("Mean air", words.celsius(air.mean_c)),
        ("Mean kinetic temperature", words.celsius(air.mean_kinetic_c)),
    ]
    for label, spells in (("Defrosts", measures.defrosts), ("Door openings", measures.door_openings)):
        total = f" ({words.duration(sum(spell.duration_s for spell in spells))})" if spells else ""
        facts.append((label, "no signal" if spells is None else f"{len(spells):,}{total}"))
    return facts


def _extent(values: Floats) -> str:
    known = values[np.isfinite(values)]
    if not len(known):
        return "unknown"
    return " to ".join(dict.fromkeys(words.celsius(value) for value in (known.min(), known.max())))
