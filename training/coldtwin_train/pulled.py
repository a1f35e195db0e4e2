"""Readings pulled from nodes, as recordings to train on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coldtwin.errors import InputError
from coldtwin.recording import ThermalRecording
from coldtwin.store import Store
from coldtwin_node.samples import SAMPLE_WIDTH, TIME


@dataclass(frozen=True, kw_only=True)
class TripRecording(ThermalRecording):
    node: str


def pulled_recordings(store: Store, names: Sequence[str]) -> list[TripRecording]:
    """One for each trip, since each has its own cargo to learn."""
    trips = {(trip.node, trip.number): trip for name in names for trip in store.find(name)}
    recordings = []
    for trip in trips.values():
        rows = store.readings(trip.node, trip.start_s, trip.stop_s).rows[:, :SAMPLE_WIDTH].astype(np.int32)
        if len(rows):
            rows[:, TIME] -= rows[0, TIME]
            source = f"node {trip.node}, trip {trip.number}"
            recordings.append(TripRecording(source=source, rows=rows, node=trip.node))
    if not recordings:
        raise InputError("Those nodes have no readings in the store yet. Pull them after a voyage.")
    return recordings
