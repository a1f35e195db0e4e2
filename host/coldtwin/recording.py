"""Recordings in the node's own integers. Files, simulators, `analyze` and `replay` all meet here."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coldtwin.events import Event
from coldtwin_node.samples import COUNTS_PER_G, FRAME_MS, MISSING, ROLES, SAMPLE_WIDTH, TIME

# How many of the node's units make one degree Celsius, full capacity, or a raised flag.
NODE_UNITS = {
    "t_in": 100,
    "t_supply": 100,
    "t_amb": 100,
    "t_set": 100,
    "compressor": 1000,
    "defrost": 1,
    "door": 1,
}
_AT_LIMIT = 0.97  # resampling rounds off a clipped top
_BLOCK_ROWS = 1 << 14  # which stay in the cache


@dataclass(frozen=True, kw_only=True)
class _Recording:
    source: str
    start: datetime | None = None
    """When the first sample was taken. Naive if the file names no zone."""
    notes: tuple[str, ...] = ()
    """How the file was read, for the user."""

    def time_at(self, elapsed_s: float) -> datetime | None:
        if self.start is None:
            return None
        elapsed = timedelta(seconds=elapsed_s)
        if self.start.tzinfo is None:
            return self.start + elapsed
        return (self.start.astimezone(UTC) + elapsed).astimezone(self.start.tzinfo)

    def event(self, kind: str, elapsed_s: float, fields: Mapping[str, Any], waveform: bytes | None) -> Event:
        """What the node's code raised over this recording."""
        return Event(self.source, kind, elapsed_s, self.time_at(elapsed_s), fields, waveform)


@dataclass(frozen=True, kw_only=True)
class ThermalRecording(_Recording):
    kind: ClassVar = "thermal"
    rows: NDArray[np.int32]
    """One sample a row, laid out as in `coldtwin_node.samples`, the first at time 0."""

    @property
    def duration_s(self) -> float:
        return float(self.rows[-1, TIME])

    def __len__(self) -> int:
        return len(self.rows)

    def blocks(self) -> Iterator[NDArray[np.int32]]:
        yield self.rows


@dataclass(frozen=True, kw_only=True)
class PackedThermalRecording(_Recording):
    """A thermal recording in under half the memory, which lets `analyze` hold a year at 1 Hz."""

    kind: ClassVar = "thermal"
    seconds: NDArray[np.int32]
    channels: Mapping[str, NDArray[np.int16]]

    @property
    def duration_s(self) -> float:
        return float(self.seconds[-1])

    def __len__(self) -> int:
        return len(self.seconds)

    def blocks(self) -> Iterator[NDArray[np.int32]]:
        for first in range(0, len(self), _BLOCK_ROWS):
            yield self._rows(slice(first, first + _BLOCK_ROWS))

    def unpacked(self) -> ThermalRecording:
        return ThermalRecording(
            source=self.source, start=self.start, notes=self.notes, rows=self._rows(slice(None))
        )

    def _rows(self, part: slice) -> NDArray[np.int32]:
        rows = np.full((len(self.seconds[part]), SAMPLE_WIDTH), MISSING, np.int32)
        rows[:, TIME] = self.seconds[part]
        for role, values in self.channels.items():
            rows[:, ROLES.index(role)] = values[part]
        return rows


@dataclass(frozen=True)
class Segment:
    """An unbroken stretch of motion at the node's rate."""

    start_ms: int
    frames: NDArray[np.int16]
    """One frame a row: x, y and z in sensor counts."""

    def fifo_bytes(self) -> bytes:
        return self.frames.astype(">i2").tobytes()


@dataclass(frozen=True, kw_only=True)
class MotionRecording(_Recording):
    kind: ClassVar = "motion"
    segments: tuple[Segment, ...]
    limit_g: float | None = None
    """Where the recorder clipped, if that is below the node's own range."""

    def event(self, kind: str, elapsed_s: float, fields: Mapping[str, Any], waveform: bytes | None) -> Event:
        if self.limit_g and waveform:
            highest_g = np.abs(np.frombuffer(waveform, ">i2") / COUNTS_PER_G).max()
            fields = {**fields, "clipped": bool(highest_g >= _AT_LIMIT * self.limit_g)}
        return super().event(kind, elapsed_s, fields, waveform)

    def play_into(self, monitor: Any) -> None:
        """Feeds the whole recording to the node's `MotionMonitor`."""
        for segment in self.segments:
            monitor.restart(*divmod(segment.start_ms, 1000))
            monitor.feed(segment.fifo_bytes(), len(segment.frames))
        monitor.finish()

    @property
    def duration_s(self) -> float:
        last = self.segments[-1]
        return (last.start_ms + len(last.frames) * FRAME_MS) / 1000


Recording = ThermalRecording | MotionRecording


def in_node_units(role: str, values: ArrayLike) -> NDArray[np.int16]:
    """Round °C, a share of capacity or a flag to the node's integers. NaN is missing."""
    scaled = np.rint(np.asarray(values, np.float64) * NODE_UNITS[role])
    return np.where(np.abs(scaled) < -MISSING, scaled, MISSING).astype(np.int16)


def thermal_rows(time_s: ArrayLike, **roles: ArrayLike) -> NDArray[np.int32]:
    """Rows from sorted samples, a second or more apart."""
    time_s = np.asarray(time_s, np.float64)
    seconds = np.rint(time_s - time_s[0]).astype(np.int32)
    channels = {
        role: np.broadcast_to(in_node_units(role, values), seconds.shape) for role, values in roles.items()
    }
    return PackedThermalRecording(source="", seconds=seconds, channels=channels).unpacked().rows
