"""The default method's autoencoder: half an hour of four signals that commissioning has normalised."""

from array import array
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from coldtwin.bundle import Bundle
from coldtwin.recording import ThermalRecording
from coldtwin.sim.voyage import simulate
from coldtwin_node.inference import Model
from coldtwin_node.settings import DEFAULTS
from coldtwin_node.thermal.monitor import ThermalMonitor
from coldtwin_node.thermal.pattern import CHANNELS, FRAMES, USUAL_SIZE
from coldtwin_train.evaluation.default_method import default_alerts
from coldtwin_train.evaluation.outcomes import AlertLog, Outcome, Results
from coldtwin_train.evaluation.protocol import HEALTHY, HOUR_S, TUNING_SEEDS, Case, Run

if TYPE_CHECKING:
    import keras

SCALE = 1 / USUAL_SIZE
ZERO_POINT = 0
LOSS = "mse"
EPOCHS = 30
BATCH_SIZE = 128
MIN_WINDOWS = 100
MAX_WINDOWS = 30_000
FALSE_ALERTS_PER_1000H = 0.1  # of the 0.6 that the whole method may raise

_UNITS = 300  # the limit comes from the tail of those held out, which a few odd units can sway
_HOURS = 144
_PERIODS_S = (2, 5, 10, 30, 60)
_LEFT_OUT = ((), ("t_supply",), ("t_supply", "t_amb", "defrost"), ("t_supply", "compressor", "defrost"))
_NEVER_PM = 1 << 29
_ONLY_WATCHING = {"limit_pm": _NEVER_PM, "calm_pm": -1}  # every window is scored, and none is a fault
_LOWEST_LIMIT_PM = 4000
_MARGIN = 1.6  # for units unlike any of those that were held out
_PATTERN_CASES = (Case("loose probe", (("probe_noisy", 0.15),)), Case("hunting", (("valve_hunting", 10),)))


class _Tap(Model):
    """Stands where the network will, and keeps the windows that the node would give it."""

    def __init__(self) -> None:
        size = FRAMES * CHANNELS
        super().__init__("tap", _ONLY_WATCHING, array("b", bytes(size)), array("b", bytes(size)))
        self.taken = bytearray()

    def run(self) -> None:
        self.taken += self.input.tobytes()


def _watch(
    recording: ThermalRecording,
    learn_s: int,
    model: Model | None,
    emit: Any,
    each_tick: Callable[[ThermalMonitor], object] = id,
) -> None:
    monitor = ThermalMonitor({**DEFAULTS, "learn_s": learn_s}, model, emit, lambda _: each_tick(monitor))
    monitor.feed(recording.rows.ravel().data, len(recording.rows))


def simulated(seed: int) -> Sequence[ThermalRecording]:
    """Both kinds of control, logged at several rates and with several sets of signals."""
    seeds = np.random.default_rng(seed).choice(TUNING_SEEDS, _UNITS, replace=False)
    return [
        simulate(
            int(each),
            _HOURS,
            modulating=index % 3 == 0,
            period_s=_PERIODS_S[index % len(_PERIODS_S)],
            without=_LEFT_OUT[index % len(_LEFT_OUT)],
        ).recording
        for index, each in enumerate(seeds)
    ]


def windows(recording: ThermalRecording, learn_s: int) -> NDArray[np.int8]:
    tap = _Tap()
    _watch(recording, learn_s, tap, AlertLog())
    return np.frombuffer(tap.taken, np.int8).reshape(-1, FRAMES, CHANNELS)


def unhealthy(recording: ThermalRecording, learn_s: int) -> str | None:
    log = AlertLog()
    _watch(recording, learn_s, None, log)
    if not log.alerts:
        return None
    first = log.alerts[0]
    return f"it shows a fault ({first.cause.replace('_', ' ')}) after {first.at_s / HOUR_S:.1f} h"


def network() -> keras.Model:
    import keras
    from keras import layers

    block: dict[str, Any] = {"kernel_size": 4, "strides": 2, "padding": "same", "activation": "relu"}
    narrowest = (FRAMES // 4, 12)
    return keras.Sequential(
        [
            keras.Input((FRAMES, CHANNELS)),
            layers.Conv1D(12, **block),
            layers.Conv1D(12, **block),
            layers.Flatten(),
            layers.Dense(16),
            layers.Dense(narrowest[0] * narrowest[1], activation="relu"),
            layers.Reshape(narrowest),
            layers.Conv1DTranspose(12, **block),
            layers.Conv1DTranspose(CHANNELS, kernel_size=4, strides=2, padding="same"),
        ]
    )


def calibrate(
    bundle: Bundle, recordings: Sequence[ThermalRecording], learn_s: int, false_alerts_per_1000h: float
) -> dict[str, int]:
    """The highest lasting score of each healthy day, and an exponential tail fitted to their logarithms."""
    model = bundle.model()
    model.params |= _ONLY_WATCHING
    peaks = np.log([peak for each in recordings for peak in _daily_peaks(each, learn_s, model)] or [1000])
    tail_share = 0.25
    start = np.quantile(peaks, 1 - tail_share)
    spread = np.mean(peaks[peaks >= start] - start)
    chance_a_day = false_alerts_per_1000h * 24 / 1000
    limit_pm = _MARGIN * np.exp(start + spread * np.log(tail_share / chance_a_day))
    return {"limit_pm": int(np.clip(limit_pm, _LOWEST_LIMIT_PM, _NEVER_PM))}


def _daily_peaks(recording: ThermalRecording, learn_s: int, model: Model) -> list[int]:
    scores_pm: list[int] = []
    # A short recording is learned from its first half, which leaves the rest to score.
    learn_s = min(learn_s, int(recording.duration_s) // 2)
    _watch(recording, learn_s, model, AlertLog(), lambda m: scores_pm.append(m.method.pattern.lasting_pm))
    days = np.array_split(scores_pm, max(round(recording.duration_s / (24 * HOUR_S)), 1))
    return [int(day.max()) for day in days if day.any()]


def f1(bundle: Bundle, seed: int) -> float:
    """Of the autoencoder alone, since the twin would hide what quantising does to it."""
    model, outcomes = bundle.model(), []
    for index, case in enumerate([HEALTHY, *_PATTERN_CASES * 3] * 2):
        run = Run("modulating", case, TUNING_SEEDS + 100 * (seed % 100) + index)
        voyage = run.voyage()
        outcomes.append(Outcome.of(run, voyage, default_alerts(run, voyage, model, "autoencoder")))
    return Results(outcomes).f1(_PATTERN_CASES)
