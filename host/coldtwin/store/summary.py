"""The few facts about a node's current trip by which a fleet is ranked."""

import math
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from coldtwin.store import reading, trips
from coldtwin.store.deafness import deaf_spells
from coldtwin.store.episodes import episodes
from coldtwin.store.history import StoredEvent
from coldtwin_node.samples import COOLING, MISSING, T_IN, T_SET, TIME


@dataclass(frozen=True)
class Summary:
    """Plain values, since it is stored as JSON. Times are ISO 8601."""

    node: str
    heard: str | None
    """When this store last took a sealed head from the node."""
    container: str | None
    standing: list[dict[str, Any]]
    """Faults and excursions that have not ended, and their updates: each one's `type` and `values`."""
    unacknowledged: dict[str, int]
    """Alerts of any trip, counted by type."""
    worst_impact_g: float | None
    has_unseen_severe_impact: bool
    has_readings: bool
    has_learned: bool
    reading_time: str | None
    air_c: float | None
    setpoint_c: float | None
    cooling_pct: float | None
    problems: int
    """Ways in which the journal did not verify."""
    is_deaf: bool = False
    """An accelerometer is fitted, but has been lost."""
    has_clipped_impact: bool = False
    earlier_blows: list[str] = field(default_factory=list)
    """The types of unacknowledged severe impacts and free falls, where only earlier trips had them."""


def summarise(db: sqlite3.Connection, node: str, heard: str | None) -> Summary:
    events = reading.events(db, node, None, waveforms=False)
    trip = trips.split_trips(node, events)[-1]
    unseen = _unseen(events)
    types = [event.type for event in unseen]
    peaks_g = [event.values().get("peak_g") or 0 for event in trip.events if event.type == "impact"]
    setups = [event for event in events if event.type in trips.SETUP_TYPES]
    is_fitted = all(event.fields.get("motion", True) for event in setups[-1:])
    row, time = _last_reading(db, trip)

    def everyday(column: int, divisor: int) -> float | None:
        return None if row is None or row[column] == MISSING else row[column] / divisor

    return Summary(
        node=node,
        heard=heard,
        container=trip.container,
        standing=[
            {"type": event.type, "values": event.values()}
            for episode in episodes(trip.events)
            if episode.end is None
            for event in (episode.start, *episode.updates)
        ],
        unacknowledged={kind: types.count(kind) for kind in dict.fromkeys(types)},
        worst_impact_g=max(peaks_g, default=None),
        has_unseen_severe_impact="impact" in _blows(unseen),
        has_readings=row is not None,
        has_learned=any(event.type == "commissioned" for event in trip.events),
        reading_time=time,
        air_c=everyday(T_IN, 100),
        setpoint_c=everyday(T_SET, 100),
        cooling_pct=everyday(COOLING, 10),
        problems=sum(len(journal.problems) for journal in reading.journals(db, node)),
        is_deaf=is_fitted and any(end_s == math.inf for _, end_s in deaf_spells(events)),
        has_clipped_impact=any(event.fields.get("clipped") for event in trip.events),
        earlier_blows=sorted(_blows(unseen) - _blows(_unseen(trip.events))),
    )


def _unseen(events: Iterable[StoredEvent]) -> list[StoredEvent]:
    return [event for event in events if event.alert and not event.acknowledged_by]


def _blows(events: Iterable[StoredEvent]) -> set[str]:
    return {
        each.type for each in events if each.type == "free_fall" or each.fields.get("severity") == "severe"
    }


def _last_reading(db: sqlite3.Connection, trip: trips.StoredTrip) -> tuple[list[int] | None, str | None]:
    """One from before the trip says nothing of this cargo."""
    found = reading.last_reading(db, trip.node)
    if found is None:
        return None, None
    boot, boot_wall_s, row = found
    if boot.start_s + row[TIME] < trip.start_s:
        return None, None
    date = boot.date(row[TIME], boot_wall_s)
    return row, date and date.isoformat()
