"""What a report is made from: one trip of a node in the store, or one analysed recording."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from coldtwin.events import Event
from coldtwin.recording import MotionRecording
from coldtwin.store import Store, trips
from coldtwin.store.history import JournalState
from coldtwin.store.timeline import Boot, from_wall_s
from coldtwin_node.samples import TIME

if TYPE_CHECKING:
    from coldtwin.analysis import Analysis

_CLOCKS_AGREE_S = 900


@dataclass(frozen=True, kw_only=True)
class Trip:
    title: str
    start_s: float
    end_s: float
    date_at: Callable[[float], datetime | None]
    """Of an elapsed time. Gives None throughout unless the whole trip can be dated."""
    events: Sequence[Event]
    readings: NDArray[np.int64]
    bookings: Sequence[tuple[float, Mapping[str, Any]]]
    """From which elapsed time each booked setpoint and limits held."""
    expects_temperatures: bool = True
    watches_motion: bool = True
    motion: MotionRecording | None = None
    node: str | None = None
    node_events: Sequence[Event] = ()
    """Of all its trips, since a sensor that was lost on one stays lost on the next."""
    number: int = 1
    count: int = 1
    journals: Sequence[JournalState] = ()
    undated_restarts: int = 0
    off_s: float = 0
    """From each boot's last record to the next boot."""
    notes: Sequence[str] = ()
    """Where the data came from, and how it was read."""


def from_store(store: Store, node: str, number: int | None = None, notes: Sequence[str] = ()) -> Trip:
    """Trips are numbered from 1; the default is the latest."""
    events = store.events(node)
    every = trips.split_trips(node, events)
    stored = every[-1 if number is None else number - 1]
    own = stored.events
    start_s = next((event.elapsed_s for event in own if event.type == "trip"), 0)
    rows = store.readings(node, start_s, stored.stop_s).rows
    end_s = max([start_s, *rows[-1:, TIME].tolist(), *(event.elapsed_s for event in own[-1:])])
    boots = [boot for boot in store.boots(node) if boot.start_s <= end_s and boot.end_s + 1 > start_s]
    origin_s = _origin_wall_s(boots)
    setups = [event for event in own if event.type in trips.SETUP_TYPES]
    return Trip(
        title=stored.container or f"Node {node}",
        start_s=start_s,
        end_s=end_s,
        date_at=lambda elapsed_s: None if origin_s is None else from_wall_s(origin_s + elapsed_s),
        events=own,
        readings=rows,
        bookings=list(trips.bookings(own)),
        watches_motion=any(event.fields.get("motion", True) for event in setups),
        node=node,
        node_events=events,
        number=stored.number,
        count=len(every),
        journals=store.journals(node),
        undated_restarts=sum(None in (a.last_wall_s, b.last_wall_s) for a, b in pairwise(boots)),
        off_s=sum(later.start_s - earlier.end_s - 1 for earlier, later in pairwise(boots)),
        notes=notes,
    )


def from_analysis(analysis: Analysis) -> Trip:
    recording = analysis.recording
    motion = recording if isinstance(recording, MotionRecording) else None
    return Trip(
        title=Path(recording.source).name,
        start_s=0,
        end_s=recording.duration_s,
        date_at=recording.time_at,
        events=analysis.events,
        readings=analysis.readings.astype(np.int64),
        bookings=[(0, analysis.settings)],
        expects_temperatures=motion is None,
        watches_motion=motion is not None,
        motion=motion,
        notes=recording.notes,
    )


def _origin_wall_s(boots: Sequence[Boot]) -> int | None:
    """The date of elapsed time 0, if every boot has one and they agree."""
    origins = [boot.last_wall_s - boot.start_s for boot in boots if boot.last_wall_s is not None]
    if not boots or len(origins) < len(boots) or max(origins) - min(origins) > _CLOCKS_AGREE_S:
        return None
    return origins[-1]
