"""The default impact model: a denoising autoencoder over 1.3 s of the node's two envelopes.

It needs only healthy rides: simulated knocks are laid over them, and it learns to draw the ride without them.
"""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from coldtwin.recording import MotionRecording, Segment
from coldtwin.sim import handling
from coldtwin_node.motion.envelope import BEFORE, NOVEL, TICK_FRAMES, TOTAL, WINDOW, WINDOW_ZERO, Envelope
from coldtwin_node.motion.monitor import DefaultMethod, MotionMonitor, model_input
from coldtwin_node.samples import FRAME_BYTES, RATE_HZ
from coldtwin_train.evaluation.impacts_scoring import quick_f1
from coldtwin_train.recipes import motion_common

if TYPE_CHECKING:
    import keras

SCALE = 1 / 32  # the network counts in doublings of acceleration
ZERO_POINT = WINDOW_ZERO
DENOISING = True
EPOCHS = 20
BATCH_SIZE = 64
MIN_WINDOWS = 500
MAX_WINDOWS = 300_000
FALSE_ALERTS_PER_1000H = 5000.0  # on rides drawn to be rough, whose own jolts rival a small impact
INPUTS = 2 * WINDOW + 1
_PIECE_FRAMES = 60 * RATE_HZ
_KNOCK_EVERY_S = 4
_KNOCKS_G = ((0.4, 1.0), (0.4, 3.0), (0.4, 20.0))  # most are small, since those are the hard ones
_SUMMIT_WEIGHT = 80

unhealthy = motion_common.unhealthy
calibrate = motion_common.calibrate
f1 = quick_f1


def simulated(seed: int) -> Sequence[MotionRecording]:
    return motion_common.healthy_rides(seed, 6000, rough=True)


class _Pairs(DefaultMethod):
    """Keeps each window that the model would be asked about, with that window as it is without its knock."""

    def __init__(self, untouched: Envelope) -> None:
        super().__init__(None)
        self._untouched = untouched
        self.knock_ticks = np.empty(0, int)
        self.pairs: list[list[list[int]]] = []

    def judge(self, signal: Envelope, tick: int) -> None:
        since = tick - self.knock_ticks
        since = since[(since >= -4) & (since <= 8)]
        # What came before the knock stays, and that includes the ring-down of an earlier one.
        kept = BEFORE - since[0] - 2 if len(since) else WINDOW
        seen = [signal.around(part, tick) for part in (NOVEL, TOTAL)]
        ride = [
            levels[:kept] + self._untouched.around(part, tick)[kept:]
            for levels, part in zip(seen, (NOVEL, TOTAL), strict=True)
        ]
        self.pairs.append([model_input(novel, total, min(seen[0])) for novel, total in (seen, ride)])


def windows(recording: MotionRecording, learn_s: int) -> NDArray[np.int8]:
    """Pairs of input and target."""
    pairs = []
    for segment in recording.segments:
        for first in range(0, len(segment.frames), _PIECE_FRAMES):
            piece = Segment(0, segment.frames[first : first + _PIECE_FRAMES])
            pairs += _pairs(replace(recording, segments=(piece,)))
    return np.array(pairs, np.int8).reshape(-1, 2, INPUTS)


def _pairs(ride: MotionRecording) -> list[list[list[int]]]:
    """Two monitors in step: one hears the ride, and the other the ride with knocks."""
    frames = ride.segments[0].fifo_bytes()
    seed = zlib.crc32(frames)
    knocked = handling.overlay(ride, seed, _KNOCK_EVERY_S, _KNOCKS_G[seed % len(_KNOCKS_G)])
    plain, struck = (MotionMonitor({}, None, lambda *event, **named: None) for _ in range(2))
    collectors = plain.method, struck.method = _Pairs(plain.signal), _Pairs(plain.signal)
    collectors[1].knock_ticks = (
        np.array([knock.at_s * RATE_HZ for knock in knocked.impacts], int) // TICK_FRAMES
    )
    streams = ((plain, frames), (struck, knocked.recording.segments[0].fifo_bytes()))
    second = RATE_HZ * FRAME_BYTES
    for first in range(0, len(frames), second):
        for monitor, stream in streams:
            block = stream[first : first + second]
            monitor.feed(block, len(block) // FRAME_BYTES)
    struck.finish()
    plain.finish()
    return collectors[0].pairs + collectors[1].pairs


def _loss(target: Any, drawn: Any) -> Any:
    """The squared error, above all at the summit, where the node reads it."""
    from keras import ops

    weights = np.ones(INPUTS, np.float32)
    weights[BEFORE] = _SUMMIT_WEIGHT
    return ops.sum(ops.multiply(ops.square(target - drawn), weights / weights.sum()), axis=-1)


LOSS = _loss


def network() -> keras.Model:
    import keras

    hidden = [keras.layers.Dense(width, "relu") for width in (32, 24, 12, 24)]
    return keras.Sequential([keras.Input((INPUTS,)), *hidden, keras.layers.Dense(INPUTS)])
