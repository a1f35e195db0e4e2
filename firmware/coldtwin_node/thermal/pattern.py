"""The autoencoder's check: does the last half hour look like any healthy unit's?

Each signal is divided by its size in this unit while it was learning, so one network serves every box.
"""

from array import array

from coldtwin_node.samples import COMPRESSOR, T_IN
from coldtwin_node.viper import const, micropython, ptr8, ptr32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from coldtwin_node.inference import Model
    from coldtwin_node.thermal.activity import Activity
    from coldtwin_node.thermal.cooling import Cooling

FRAMES = const(32)  # one a tick
# The air and the share about their means, and the changes in the air and in the twin's error.
CHANNELS = const(4)
SLOWEST_S = const(120)  # slower samples alias a unit's cycles into patterns that mean nothing
USUAL_SIZE = const(12)  # of each, in int8 steps
_MOST_SIZES = const(10)  # which keeps a signal within int8
_SMALLEST_SIZES = [5 << 8, 10 << 8, 3 << 8]  # those below the sensors' resolution mean nothing
_WINDOW = const(FRAMES * CHANNELS)
_QUARTER = const(_WINDOW // 4)  # a window ends each time this much is new
_SIZED_TICKS = const(120)
_FEWEST_SCORES = const(8)
_WINDOWS_IN_A_ROW = const(5)
_KEPT = const(_WINDOW + (_WINDOWS_IN_A_ROW - 1) * _QUARTER)
_UNSCORED_PM = const(1 << 29)
_UNEASY_DIVISOR = const(3)  # of the limit
_STRAYED_PM = const(300)
_RECOVERING_PM = const(30)
_PULLING_DOWN_PPM = const(900000)


@micropython.viper
def _append_scaled(kept: ptr8, signals: ptr32, sizes: ptr32):
    """Sizes are times 256."""
    for at in range(_QUARTER):
        size = int(sizes[at & (CHANNELS - 1)])
        signal = ((int(signals[at]) + 0x20000000) & 0x3FFFFFFF) - 0x20000000
        if signal > (_MOST_SIZES * size) >> 8:
            level = _MOST_SIZES * USUAL_SIZE
        elif 0 - signal > (_MOST_SIZES * size) >> 8:
            level = 0 - _MOST_SIZES * USUAL_SIZE
        else:
            level = ((signal << 8) * USUAL_SIZE + (size >> 1)) // size
        kept[_KEPT - _QUARTER + at] = level  # pyright: ignore[reportIndexIssue]


@micropython.viper
def _least_error(given: ptr8, rebuilt: ptr8, size: int, part: int) -> int:
    """The squared error of the best part of a window: a door spoils one or two, and a fault all."""
    least = total = 0
    for at in range(size):
        error = ((int(given[at]) + 128) & 0xFF) - ((int(rebuilt[at]) + 128) & 0xFF)
        total += error * error
        if (at + 1) & (part - 1) == 0:
            if at < part or total < least:
                least = total
            total = 0
    return least


class Pattern:
    def __init__(self, model: "Model | None") -> None:
        if model and not (len(model.input) == len(model.output) == _WINDOW and "limit_pm" in model.params):
            raise ValueError("not a model for the default thermal method")
        self._model = model
        self._kept = array("b", bytes(_KEPT))  # the windows of one row
        self._signals = array("i", [0] * _QUARTER)  # that wait to join them
        self._waiting = self._quarters = 0
        self.sizes = [0] * CHANNELS  # times 256
        self.seen_ticks = self.last_cdeg = self.last_surprise = self.mean_air = self.mean_share = 0
        self.scored_by = ""
        self.scores = self.usual_score = 0
        self.recent_pm = [0] * _WINDOWS_IN_A_ROW  # scores, in thousandths of the usual one
        self.lasting_pm = 0

    def step(
        self, tick: "Sequence[int]", unit: "Activity", cooling: "Cooling", learning: bool
    ) -> "dict[str, Any] | None":
        air, share, surprise = tick[T_IN], tick[COMPRESSOR], cooling.surprise
        if share < 0:
            share = 0
        ticks = 6 if self.seen_ticks else 1
        self.mean_air = mean_air = self.mean_air + ((air << 8) - self.mean_air) // ticks
        self.mean_share = mean_share = self.mean_share + ((share << 8) - self.mean_share) // ticks
        signals, at = self._signals, self._waiting
        signals[at], signals[at + 1] = air - (mean_air >> 8), share - (mean_share >> 8)
        signals[at + 2], signals[at + 3] = air - self.last_cdeg, surprise - self.last_surprise
        self.last_cdeg, self.last_surprise = air, surprise
        disturbed = unit.hold_s or unit.strayed_pm > _STRAYED_PM or unit.extra_load_pm > _RECOVERING_PM
        if disturbed or (learning and unit.duty_ppm > _PULLING_DOWN_PPM):
            return None
        if learning or self.seen_ticks < _SIZED_TICKS:
            self._learn_sizes(unit, cooling)
        self._waiting = at = (at + CHANNELS) % _QUARTER
        model = self._model
        if not model:
            return None
        if not at:
            self._slide(model, cooling, learning)
        if self.lasting_pm and self.lasting_pm > model.params["limit_pm"]:
            times = self.lasting_pm // 1000
            return {"cause": "erratic", "times_usual": times, "threshold": model.params["limit_pm"] // 1000}
        return None

    def is_uneasy(self) -> bool:
        return self._model is not None and self.lasting_pm > self._model.params["limit_pm"] // _UNEASY_DIVISOR

    def _usual_sizes(self, cooling: "Cooling") -> "list[int]":
        # Frost and weather move the twin's error by a few per cent of the effect at every switch.
        smallest = _SMALLEST_SIZES + [1024 + cooling.usual_swing // 20 * cooling.twin.cycles]
        return list(map(max, self.sizes, smallest))

    def _learn_sizes(self, unit: "Activity", cooling: "Cooling"):
        self.seen_ticks = min(self.seen_ticks + 1, unit.scatter_ticks)
        for channel, usual in enumerate(self._usual_sizes(cooling)):
            size = min(abs(self._signals[self._waiting + channel]) << 8, _MOST_SIZES * usual)
            self.sizes[channel] += (size - self.sizes[channel]) // self.seen_ticks

    def _slide(self, model: "Model", cooling: "Cooling", learning: bool):
        self._kept[:-_QUARTER] = self._kept[_QUARTER:]
        _append_scaled(self._kept, self._signals, array("i", self._usual_sizes(cooling)))
        if self._quarters < 3:
            self._quarters += 1
        elif self.seen_ticks >= _SIZED_TICKS:
            self._score(model, learning)

    def _score(self, model: "Model", learning: bool):
        if self.scored_by != model.name:  # another model's scores say nothing of this one's
            self.scored_by, self.scores = model.name, 0
        if learning or self.scores < _FEWEST_SCORES:
            self.scores += 1
            self.usual_score += (self._error(model, 0) - self.usual_score) // min(self.scores, 48)
            return
        # One calm window settles a row, so the others are scored only if it takes them. Training wants all.
        calm_pm = model.params.get("calm_pm", model.params["limit_pm"] // _UNEASY_DIVISOR)
        self.recent_pm = recent_pm = self.recent_pm[1:] + [_UNSCORED_PM]
        for age in range(_WINDOWS_IN_A_ROW):
            if recent_pm[-1 - age] == _UNSCORED_PM and min(recent_pm) > calm_pm:
                recent_pm[-1 - age] = 100 * self._error(model, age) // max(self.usual_score // 10, 50)
        self.lasting_pm = min(recent_pm)

    def _error(self, model: "Model", age: int) -> int:
        stop = _KEPT - age * _QUARTER
        model.input[:] = self._kept[stop - _WINDOW : stop]
        model.run()
        return _least_error(model.input, model.output, _WINDOW, _QUARTER)
