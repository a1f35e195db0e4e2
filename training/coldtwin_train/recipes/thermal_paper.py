"""The published 3600 × 5 convolutional autoencoder."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from coldtwin.bundle import Bundle
from coldtwin.recording import ThermalRecording
from coldtwin.sim.voyage import simulate
from coldtwin_node.thermal.paper_signals import COUNTS_PER_SIGMA, FEATURES, WINDOW_S, Signals
from coldtwin_train.evaluation.outcomes import Outcome, Results
from coldtwin_train.evaluation.paper_method import Sampler, feed, healthy_tail_pm, paper_alerts
from coldtwin_train.evaluation.protocol import HEALTHY, PAPER_CASES, TUNING_SEEDS, runs
from coldtwin_train.recipes import recipe_for

if TYPE_CHECKING:
    import keras

SCALE = 1 / COUNTS_PER_SIGMA
ZERO_POINT = 0
LOSS = "mse"
EPOCHS = 14
BATCH_SIZE = 4
MIN_WINDOWS = 50
MAX_WINDOWS = 1500
FALSE_ALERTS_PER_1000H = 1.2

_UNITS = 90
_HOURS = 96
_WINDOW_EVERY_S = 1800


def simulated(seed: int) -> Sequence[ThermalRecording]:
    """A third each of the paper's plant, and of realistic on/off and modulating units."""
    seeds = np.random.default_rng(seed).choice(TUNING_SEEDS, _UNITS, replace=False)
    kinds: list[dict[str, Any]] = [{"plant": "paper"}, {}, {"modulating": True}]
    return [simulate(int(each), _HOURS, **kinds[index % 3]).recording for index, each in enumerate(seeds)]


def windows(recording: ThermalRecording, learn_s: int) -> NDArray[np.int8]:
    taken: list[Any] = []

    def take(signals: Signals, end_s: int) -> None:
        taken.append(np.empty(WINDOW_S * FEATURES, np.int8))
        signals.fill(taken[-1], end_s)

    feed(Sampler(learn_s, _WINDOW_EVERY_S, take), recording)
    return np.array(taken, np.int8).reshape(-1, WINDOW_S, FEATURES)


def unhealthy(recording: ThermalRecording, learn_s: int) -> str | None:
    return recipe_for("thermal", "default").unhealthy(recording, learn_s)


def network() -> keras.Model:
    import keras
    from keras import layers

    block: dict[str, Any] = {"kernel_size": 5, "strides": 2, "padding": "same", "activation": "relu"}
    return keras.Sequential(
        [
            keras.Input((WINDOW_S, FEATURES)),
            *(layers.Conv1D(filters, **block) for filters in (64, 32, 16)),
            *(layers.Dense(width, activation="relu") for width in (8, 16)),
            *(layers.Conv1DTranspose(filters, **block) for filters in (16, 32, 64)),
            layers.Conv1D(FEATURES, 1),
        ]
    )


def calibrate(
    bundle: Bundle, recordings: Sequence[ThermalRecording], learn_s: int, false_alerts_per_1000h: float
) -> dict[str, int]:
    return {"tail_pm": healthy_tail_pm(bundle.model(), recordings, learn_s, false_alerts_per_1000h)}


def f1(bundle: Bundle, seed: int) -> float:
    """Of the autoencoder alone, since the twin would hide what quantising does to it."""
    model, outcomes = bundle.model(), []
    for run in runs("paper", (HEALTHY, *PAPER_CASES), 1, TUNING_SEEDS + seed % 100):
        voyage = run.voyage()
        outcomes.append(Outcome.of(run, voyage, paper_alerts(run, voyage, model)["autoencoder"]))
    return Results(outcomes).f1()
