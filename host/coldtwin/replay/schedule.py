"""When each recording plays on a node's clock, and the script files that say so."""

import math
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from coldtwin.recording import MotionRecording, Recording, ThermalRecording
from coldtwin.store.timeline import to_wall_s
from coldtwin_node.samples import FRAME_MS, MISSING, TIME
from coldtwin_node.virtual import script

_REST_S = 2  # after a recording, for its last exchange to end before the next begins
_CHUNK_ROWS = 1 << 14

Cue = tuple[int, int, int]


@dataclass(frozen=True)
class Slot:
    recording: Recording
    start_s: int

    @property
    def end_s(self) -> int:
        return self.start_s + math.ceil(self.recording.duration_s) + _REST_S

    def boot_wall_s(self) -> int | None:
        """The node's date at uptime 0, by this recording."""
        start = self.recording.start
        return None if start is None else to_wall_s(start) - self.start_s


class Schedule:
    """Recordings of one kind play one after another; the two kinds play side by side.

    Motion with no offset plays at its own date if that falls within a thermal recording.
    """

    def __init__(
        self, recordings: Sequence[Recording], offsets_s: Sequence[int | None] | None = None
    ) -> None:
        wishes = list(zip(recordings, offsets_s or [None] * len(recordings), strict=True))
        self.thermal = _line_up([wish for wish in wishes if wish[0].kind == "thermal"])
        self.motion = _line_up(
            [
                (recording, self._offset_by_date(recording) if offset_s is None else offset_s)
                for recording, offset_s in wishes
                if recording.kind == "motion"
            ]
        )
        self.end_s = max(slot.end_s for slot in self.thermal + self.motion)

    def _offset_by_date(self, motion: Recording) -> int | None:
        for slot in self.thermal:
            began, start = slot.recording.start, motion.start
            if began and start and (began.tzinfo is None) == (start.tzinfo is None):
                later_s = to_wall_s(start) - to_wall_s(began)
                if 0 <= later_s <= slot.recording.duration_s:
                    return slot.start_s + later_s
        return None

    def boot_wall_s(self) -> int | None:
        return (self.thermal or self.motion)[0].boot_wall_s()

    def slot_at(self, kind: str, uptime_s: float) -> Slot | None:
        slots = self.thermal if kind == "thermal" else self.motion
        return next((slot for slot in slots if slot.start_s <= uptime_s < slot.end_s), None)

    def answered_rows(self) -> Iterator[list[int]]:
        """What the controller shows, request by request."""
        for _, rows in self._chunks_of_rows():
            yield from rows[~_is_silent(rows)].tolist()

    def write(self, folder: Path, live_from_s: int, keep_dates: bool) -> None:
        with (folder / script.ROWS_FILE).open("wb") as file:
            for start_s, rows in self._chunks_of_rows():
                times = rows[:, TIME] + np.int32(start_s)
                file.write(np.where(_is_silent(rows), ~times, times).tobytes())
        with (folder / script.FRAMES_FILE).open("wb") as file:
            for slot in self.motion:
                assert isinstance(slot.recording, MotionRecording)
                file.writelines(segment.fifo_bytes() for segment in slot.recording.segments)
        cues = [
            *self._cues(),
            *(self._date_cues() if keep_dates else ()),
            (live_from_s * 1000, script.LIVE, 0),
        ]
        (folder / script.CUES_FILE).write_bytes(
            b"".join(struct.pack(script.CUE, *cue) for cue in sorted(cues))
        )

    def _chunks_of_rows(self) -> Iterator[tuple[int, NDArray[np.int32]]]:
        for slot in self.thermal:
            assert isinstance(slot.recording, ThermalRecording)
            for first in range(0, len(slot.recording.rows), _CHUNK_ROWS):
                yield slot.start_s, slot.recording.rows[first : first + _CHUNK_ROWS]

    def _date_cues(self) -> Iterator[Cue]:
        for slot in (self.thermal or self.motion)[1:]:
            if (boot_wall_s := slot.boot_wall_s()) is not None:
                yield slot.start_s * 1000, script.DATE, boot_wall_s + slot.start_s

    def _cues(self) -> Iterator[Cue]:
        for slot in self.thermal:
            yield slot.start_s * 1000, script.TRIP, 0
            yield (slot.end_s - 1) * 1000, script.TRIP_END, 0
        for slot in self.motion:
            assert isinstance(slot.recording, MotionRecording)
            for segment in slot.recording.segments:
                if count := len(segment.frames):
                    start_ms = slot.start_s * 1000 + segment.start_ms
                    yield start_ms, script.SEGMENT, count
                    yield start_ms + (count - 1) * FRAME_MS, script.SEGMENT_END, 0
            yield (slot.end_s - 1) * 1000, script.RIDE_END, 0


def _line_up(wishes: Sequence[tuple[Recording, int | None]]) -> list[Slot]:
    slots: list[Slot] = []
    for recording, offset_s in sorted(wishes, key=lambda wish: wish[1] or 0):
        slots.append(Slot(recording, max(offset_s or 0, slots[-1].end_s if slots else 0)))
    return slots


def _is_silent(rows: NDArray[np.int32]) -> NDArray[np.bool_]:
    """A row with nothing in it is what a node records of a controller that does not answer."""
    return np.asarray((rows[:, TIME + 1 :] == MISSING).all(axis=1))
