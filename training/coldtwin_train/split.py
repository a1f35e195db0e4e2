"""Divides recordings into training, validation and calibration sets that share no sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from coldtwin.recording import Recording, Segment, ThermalRecording
from coldtwin_node.samples import FRAME_MS, TIME
from coldtwin_train.pulled import TripRecording

# Where training ends, and where validation does.
_BOUNDS = (0.0, 0.55, 0.7, 1.0)
_FEWEST_TO_DEAL = 5


@dataclass(frozen=True)
class Split:
    by: str
    training: Sequence[Recording]
    validation: Sequence[Recording]
    calibration: Sequence[Recording]


def split(recordings: Sequence[Recording], rng: np.random.Generator) -> Split:
    """By unit where there are enough, since a model must carry over to new units; else by trip, or time."""
    units: dict[str | int, list[Recording]] = {}
    for index, recording in enumerate(recordings):
        units.setdefault(recording.node if isinstance(recording, TripRecording) else index, []).append(
            recording
        )
    if len(units) >= _FEWEST_TO_DEAL:
        return Split("unit", *_deal([*units.values()], rng))
    if len(recordings) >= _FEWEST_TO_DEAL:
        return Split("trip", *_deal([[recording] for recording in recordings], rng))
    parts = (
        [part for recording in recordings if (part := _between(recording, first, last))]
        for first, last in pairwise(_BOUNDS)
    )
    return Split("time", *parts)


def _deal(groups: Sequence[Sequence[Recording]], rng: np.random.Generator) -> list[list[Recording]]:
    """Whole groups, at random, into the three sets."""
    training_end = round(_BOUNDS[1] * len(groups))
    validation_end = max(round(_BOUNDS[2] * len(groups)), training_end + 1)
    sets = np.split(rng.permutation(len(groups)), [training_end, validation_end])
    return [[recording for index in indices for recording in groups[index]] for indices in sets]


def _between(recording: Recording, first: float, last: float) -> Recording | None:
    """That share of the recording's length, as a recording of its own. No window can straddle the cut."""
    if isinstance(recording, ThermalRecording):
        rows = recording.rows[int(first * len(recording.rows)) : int(last * len(recording.rows))].copy()
        if not len(rows):
            return None
        start = recording.time_at(int(rows[0, TIME]))
        rows[:, TIME] -= rows[0, TIME]
        return replace(recording, start=start, rows=rows)

    total = sum(len(segment.frames) for segment in recording.segments)
    begin, end = int(first * total), int(last * total)
    segments = []
    for segment in recording.segments:
        skipped = max(begin, 0)
        if len(frames := segment.frames[skipped : max(end, 0)]):
            segments.append(Segment(segment.start_ms + skipped * FRAME_MS, frames))
        begin, end = begin - len(segment.frames), end - len(segment.frames)
    return replace(recording, segments=tuple(segments)) if segments else None
