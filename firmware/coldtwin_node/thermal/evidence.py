"""The ways in which the twin's errors add up to evidence: a gradual loss, or an abrupt one.

Losses are in thousandths of the capacity that was learned.
"""

from coldtwin_node.thermal.twin import AIR
from coldtwin_node.viper import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from coldtwin_node.thermal.activity import Activity
    from coldtwin_node.thermal.novelty import Novelty
    from coldtwin_node.thermal.twin import Twin

# The longest span is compared with the day of learning, and the others with the longest.
SPANS_S = (180, 600, 1500, 3600, 18000)
MINUTES, TEN_MINUTES, HALF_HOUR, HOUR, LONGEST = range(5)
_FEWEST_TICKS = (2, 5, 10, 16, 36)
SMALLEST_PM = const(30)  # a loss that is worth a word; no real unit is steadier than this
_LEAST_DUE = const(700)  # so that a span with little cooling in it shows little loss
_LEAST_DUE_DIVISOR = const(1400)  # the same, of the longest span's
_MOST_GAIN_PM = const(8)  # of a baseline, since the end of a spell of gain is no loss
_EARLY_SCATTER_STEP_PM = const(20)
_FROZEN_SCATTER_PM = const(1)

MOST_TICKS = const(100000)  # that are counted

# Upsets.
_ABRUPT_PM = const(300)
_WITH_START_S = const(120)
_ONSET_S = const(180)
_LARGEST_LOSS_TENTHS = const(13)  # of the effect; a greater error is heat
_LAST_STOP_TENTHS = const(6)  # of its effect, that is still to come when the compressor starts
_REPEAT_AFTER_S = const(120)
_REPEAT_PAUSE_TICKS = const(3)
_ENDING_CALM_TICKS = const(5)
_FORGETS_SLOWER_TIMES = const(8)


class Spans:
    """A gradual loss: running least-squares estimates of it over five spans of time."""

    def __init__(self) -> None:
        self.ticks = self.scatter_ticks = self.anchor_pm = self.before_move_pm = 0
        self.lost = [0] * 5  # means of shortfall times effect
        self.due = [0] * 5  # and of effect squared
        self.loss_pm = [0] * 5
        self.scatter = [0] * HOUR  # mean size of the healthy excess over each short span, times 256
        self._lengths: "list[int]" = []
        self._period_s = 0  # that the lengths are final for

    def add(self, lost: int, due: int, period_s: int, stop: int):
        if self.ticks < MOST_TICKS:
            self.ticks += 1
        if period_s != self._period_s:
            self._measure(period_s)
        losts, dues, loss_pm, lengths = self.lost, self.due, self.loss_pm, self._lengths
        least = dues[LONGEST] // _LEAST_DUE_DIVISOR
        if least < _LEAST_DUE:
            least = _LEAST_DUE
        for span in range(stop):
            losts[span] = mean_lost = losts[span] + (lost - losts[span]) // lengths[span]
            dues[span] = mean_due = dues[span] + (due - dues[span]) // lengths[span]
            mean_due //= 1000
            loss_pm[span] = mean_lost // (mean_due if mean_due > least else least) - self.anchor_pm

    def _measure(self, period_s: int):
        """No span is longer than all that has been seen."""
        lengths = [max(span_s // period_s, fewest) for span_s, fewest in zip(SPANS_S, _FEWEST_TICKS)]
        self._lengths = [min(length, self.ticks) for length in lengths]
        self._period_s = period_s if lengths == self._lengths else 0

    def forget_minutes(self):
        for span in (MINUTES, TEN_MINUTES):
            self.lost[span] = self.lost[HOUR]

    def baseline_pm(self) -> int:
        """That all spans but the longest are compared with."""
        return max(self.loss_pm[LONGEST], -_MOST_GAIN_PM)

    def shows_loss(self, span: int) -> bool:
        """One that is large enough to matter, and has not passed."""
        loss_pm = self.loss_pm
        if span >= HOUR and 2 * loss_pm[HALF_HOUR] <= loss_pm[span]:
            return False
        return loss_pm[min(span, TEN_MINUTES)] >= SMALLEST_PM

    def learn_scatter(self, memory_ticks: int):
        self.scatter_ticks = min(self.scatter_ticks + 1, memory_ticks)
        for span, scatter in enumerate(self.scatter):
            size = abs(self.loss_pm[span] - self.loss_pm[LONGEST]) << 8
            size = min(size, 3 * scatter + (_EARLY_SCATTER_STEP_PM << 8))
            self.scatter[span] += (size - scatter) // self.scatter_ticks

    def allow_for_freezing(self):
        """Each refit took up some of the slow wander, and now none will."""
        self.scatter[HALF_HOUR] += _FROZEN_SCATTER_PM << 8

    def follow_scatter(self, memory_ticks: int, elapsed_ticks: int):
        """From gains alone, so that no fault can widen its own limit."""
        self.scatter_ticks = min(self.scatter_ticks + (elapsed_ticks + 1) // 2, memory_ticks)
        for span, scatter in enumerate(self.scatter):
            gain = (self.loss_pm[LONGEST] - self.loss_pm[span]) << 8
            if gain > 0:
                size = min(gain, 3 * scatter + 256)
                self.scatter[span] += ((size - scatter) * elapsed_ticks + memory_ticks) // (2 * memory_ticks)


class Upset:
    """An abrupt error. It is timed rather than averaged: an open door looks like one, but doors close."""

    def __init__(self) -> None:
        self.active = False
        self.is_heat = False  # no loss of cooling could do it
        self.is_repeat = False  # of a recent loss
        self.began_with_start = False
        self.lasted_s = self.age_s = self.calm_ticks = self.loss_pm = 0
        self.spell_s = self.paused_ticks = 0  # of falling short without a break, and since then
        self.last_effect = self.resting_effect = 0

    def step(self, twin: "Twin", unit: "Activity", surprise: int, noise: int, swing: int, novelty: "Novelty"):
        last_effect = self.last_effect
        self.last_effect = effect = abs(twin.effect)
        if not unit.running_s:
            self.resting_effect = twin.effect
        if not -noise <= surprise <= noise:
            scale = max(effect, last_effect, swing // 2)
            abrupt_pm = _ABRUPT_PM + novelty.total_pm + (0 if twin.cycles else unit.extra_load_pm // 2)
            if abs(surprise) > noise + scale * abrupt_pm // 1000:
                self._jolt(unit, surprise)
                self.is_heat |= surprise > noise + self._largest_shortfall(twin, max(scale, swing), swing)
                self._time(twin, unit, surprise)
                return
        if self.active:
            self._calm(twin, unit, novelty)
        elif self.lasted_s or self.age_s:  # slowly, so that a compressor that keeps dropping out adds up
            self.lasted_s, self.age_s = max(self.lasted_s - unit.period_s // _FORGETS_SLOWER_TIMES, 0), 0
            self.is_repeat = self.is_repeat and self.lasted_s > 0

    def _jolt(self, unit: "Activity", surprise: int):
        short_of_cooling = surprise > 0 and unit.last_share > 0
        had_paused = self.lasted_s >= _REPEAT_AFTER_S and self.paused_ticks >= _REPEAT_PAUSE_TICKS
        if short_of_cooling and had_paused and not self.is_heat:
            self.is_repeat = True
        if not self.active:
            self.began_with_start = unit.running_s <= _WITH_START_S
            if not self.lasted_s:
                self.is_heat = not short_of_cooling

    def _largest_shortfall(self, twin: "Twin", scale: int, swing: int) -> int:
        """That a compressor which does nothing at all could cause."""
        if not twin.cycles:
            return scale * _LARGEST_LOSS_TENTHS // 10
        if twin.view == AIR and self.began_with_start and self.age_s < _ONSET_S:
            return max(twin.effect, 0) + swing // 3 - min(self.resting_effect, 0) * _LAST_STOP_TENTHS // 10
        # A failure in mid-run mirrors a start.
        return max(twin.peak_effect(), 0 if twin.view == AIR else scale) * _LARGEST_LOSS_TENTHS // 10

    def _time(self, twin: "Twin", unit: "Activity", surprise: int):
        self.active = True
        self.age_s += unit.period_s
        if unit.last_share > 0 and (surprise > 0 or (self.is_heat and twin.needs_supply)):
            self._lengthen(unit.period_s)
            self.loss_pm = min(1000 * max(surprise, 0) // max(self.last_effect, 1), 1000)
        else:
            self.calm_ticks = 1
            self.paused_ticks = min(self.paused_ticks + 1, MOST_TICKS)

    def _lengthen(self, period_s: int):
        self.lasted_s += period_s
        self.spell_s = period_s + (0 if self.paused_ticks else self.spell_s)
        self.calm_ticks = self.paused_ticks = 0

    def _calm(self, twin: "Twin", unit: "Activity", novelty: "Novelty"):
        # The twin soon follows air that keeps warming, though the compressor is running.
        warming = twin.air_1 > twin.air_over_6 and twin.air_1 >= twin.air_2 and novelty.warm_ticks
        if self.lasted_s and warming and twin.view == AIR and unit.last_share > 0:
            self._lengthen(unit.period_s)
        else:
            self.calm_ticks += 1
            self.paused_ticks = min(self.paused_ticks + 1, MOST_TICKS)
            still_warm = self.is_heat and unit.strayed_pm > _ABRUPT_PM
            self.active = self.calm_ticks < _ENDING_CALM_TICKS or still_warm
