"""The paper's impact model: one sigmoid layer with tied weights, run on each axis."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from coldtwin.recording import MotionRecording
from coldtwin_node.motion import baselines
from coldtwin_node.motion.baselines import PAPER_FRAMES
from coldtwin_node.samples import FRAME_BYTES
from coldtwin_train.evaluation.impacts_scoring import quick_f1
from coldtwin_train.recipes import motion_common

if TYPE_CHECKING:
    import keras

SCALE = 1 / 256  # the sigmoid's range, 0 to 1, stands for -2 to 2 g
ZERO_POINT = -128
LOSS = "mae"
EPOCHS = 40
BATCH_SIZE = 128
MIN_WINDOWS = 500
MAX_WINDOWS = 60_000
FALSE_ALERTS_PER_1000H = 25_000.0  # near its best F1: at the default's rate it misses far more
HIDDEN = 20

unhealthy = motion_common.unhealthy
calibrate = motion_common.calibrate
f1 = quick_f1


def simulated(seed: int) -> Sequence[MotionRecording]:
    return motion_common.healthy_rides(seed, 1000, rough=False)


def windows(recording: MotionRecording, learn_s: int) -> NDArray[np.int8]:
    inputs, piece, size = bytearray(), bytearray(3 * PAPER_FRAMES), PAPER_FRAMES * FRAME_BYTES
    for segment in recording.segments:
        frames = bytearray(segment.fifo_bytes())
        for first in range(0, len(frames) - size + 1, size):
            baselines.cut_axes(frames[first : first + size], piece, 0)
            inputs += piece
    return np.frombuffer(inputs, np.int8).reshape(-1, PAPER_FRAMES)


def network(hidden: int = HIDDEN) -> keras.Model:
    import keras

    from coldtwin_train.recipes.motion_layers import TiedDecoder

    encoder = keras.layers.Dense(hidden, "sigmoid")
    window = keras.Input((PAPER_FRAMES,))
    return keras.Model(window, TiedDecoder(encoder, PAPER_FRAMES)(encoder(window)))
