"""Runs the node's own detectors over a recording, with no node around them."""

from array import array
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from coldtwin import accelerate
from coldtwin.bundle import Bundle, shipped
from coldtwin.events import Event
from coldtwin.recording import MotionRecording, PackedThermalRecording, Recording, ThermalRecording
from coldtwin_node.samples import READING_WIDTH
from coldtwin_node.settings import DEFAULTS, METHODS_WITH_A_MODEL

if TYPE_CHECKING:
    from coldtwin_node.events import Emit

# Past these sizes, compiled kernels save more than numba takes to load.
_COMPILE_FROM_FRAMES = 100_000
_COMPILE_FROM_ROWS = 20_000


@dataclass(frozen=True)
class Analysis:
    recording: Recording | PackedThermalRecording
    settings: Mapping[str, Any]
    events: list[Event]
    readings: NDArray[np.int32]
    """What a node would have journalled, one reading a row. Empty for motion."""


def analyze(
    recording: Recording | PackedThermalRecording,
    settings: Mapping[str, Any] | None = None,
    bundle: Bundle | None = None,
) -> Analysis:
    """`settings` override the node's defaults, and `bundle` replaces the shipped model."""
    settings = {**DEFAULTS, **(settings or {})}
    method = settings[f"{recording.kind}_method"]
    if bundle is None and method in METHODS_WITH_A_MODEL:
        bundle = shipped(recording.kind, method)
    model = bundle.model() if bundle else None
    events: list[Event] = []
    readings = array("i")

    def emit(kind: str, at_s: int, at_ms: int, fields: dict[str, Any], waveform: Any = None) -> None:
        elapsed_s = (at_s * 1000 + at_ms) / 1000
        frames = None if waveform is None else bytes(waveform)
        events.append(recording.event(kind, elapsed_s, dict(fields), frames))

    if isinstance(recording, MotionRecording):
        _run_motion(recording, settings, model, emit)
    else:
        _run_thermal(recording, settings, model, emit, readings)
    events.sort(key=lambda event: event.elapsed_s)
    return Analysis(recording, settings, events, np.frombuffer(readings, np.int32).reshape(-1, READING_WIDTH))


def _run_thermal(
    recording: ThermalRecording | PackedThermalRecording,
    settings: dict[str, Any],
    model: Any,
    emit: Emit,
    readings: array[int],
) -> None:
    from coldtwin_node.thermal.monitor import ThermalMonitor

    # The paper's method works at 1 Hz, however far apart the rows are.
    steps = recording.duration_s if settings["thermal_method"] == "paper" else len(recording)
    if steps >= _COMPILE_FROM_ROWS:
        accelerate.compile_kernels()
    monitor = ThermalMonitor(settings, model, emit, readings.extend)
    for rows in recording.blocks():
        # A memoryview yields Python's integers, where NumPy's would wrap silently.
        monitor.feed(rows.ravel().data, len(rows))
    monitor.finish()


def _run_motion(recording: MotionRecording, settings: dict[str, Any], model: Any, emit: Emit) -> None:
    from coldtwin_node.motion.monitor import MotionMonitor

    if sum(len(segment.frames) for segment in recording.segments) >= _COMPILE_FROM_FRAMES:
        accelerate.compile_kernels()
    recording.play_into(MotionMonitor(settings, model, emit))
