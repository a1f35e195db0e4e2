"""The finest measure of a leak, for an on/off unit with supply and outside probes and a defrost flag.

The twin leans on the last drops across the coil, and is frozen after a day. The gauge predicts the drop from
the compressor alone, so that every running minute measures capacity, and it never stops learning. A tracker
sorts each measure into what weather, air and frost explain, and a wander that passes. It knows how sure it is
of each, so new weather costs little. A leak surprises it again and again in one direction.

It would in time learn a very slow leak, which the frozen twin is there to find.
"""

from coldtwin_node.samples import MISSING, T_AMB, T_IN, TIME
from coldtwin_node.thermal.evidence import TEN_MINUTES
from coldtwin_node.thermal.fit import LARGEST_TERM, LARGEST_TRACKED, ONE, SIGMA, Fit, Tracker
from coldtwin_node.thermal.twin import (
    AIR_CHANGE_TERMS,
    FIRST_FIT_TICKS,
    FULL_PM,
    MOST_TERMS,
    REFIT_TICKS,
    clip,
)
from coldtwin_node.thermal.views import FEW_SAMPLES, PROVEN_FITS
from coldtwin_node.viper import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from coldtwin_node.thermal.activity import Activity
    from coldtwin_node.thermal.cooling import Cooling
    from coldtwin_node.thermal.twin import Twin

# A leak is reported when the evidence is over its limit, and both the gauge and the twin show a loss.
_LIMIT = const(260)  # in 1/SIGMA of the evidence's standard deviation
_EVIDENCE_S = const(2400)
FAINTEST_PM = const(24)
_AGREEING_PM = const(20)
_AGREEING_NOISES = const(5)  # the errors of a coarse probe last, where noise would not
_READY_MEASURES = const(120)

# Losses are in 1/32 of a thousandth.
_PM = const(32)
_WHOLE = const(32000)

# The fit: the twin's first terms, which are the compressor's past; frost; a constant; and the air's changes.
_PAST_TERMS = const(9)
_TERMS = const(13)
_RIPE_TICKS = const(1500)
_FEWEST_STARTS = const(4)
_SMALLEST_DROP = const(100 << 3)
_MISLEADING_PARTS = const(7)  # of the drop; an error of one is not learned from
_STRAYED_PM = const(100)

# The tracker's terms. One of each is: 16 K of weather; 16 K over the last hours' weather, as when the sun is
# on the probe; 4 K of air; and a day of frost, whose effect goes with the square of its age.
_WANDER, _LEVEL, _WEATHER, _SUN, _AIR, _FROST, _THIS_FROST = range(7)
_DOUBTS_PM = (10, 50, 64, 24, 40, 100, 16)  # of their weights, before anything is known
_LARGEST = const(6144)
_SUN_TICKS = const(240)
_MOVED_DOUBT_PM = const(60)
_THAW_DOUBT_PM = const(60)  # of a day's frost
_DRIFT_S = const(80)  # in which the level's variance grows by one

# What most units do, so that the tracker has only the difference to find.
_WEATHER_PM = const(184)
_FROST_PM = const(72)
_NO_CAPACITY_CDEG = const(-4300)
_LEAST_CAPACITY_CK = const(1500)

# Scatter, which is learned for each unit.
_WANDER_S = const(1800)
_FIRST_MEASURES = const(30)  # that the first guesses count for
_WANDER_MEASURES = const(1500)
_NOISE_MEASURES = const(400)
_LEAST_NOISE = const(112 * 112)
_MOST_SCATTER = const(1 << 21)
_EDGE_PM = const(15)  # more noise while the drop is building or dying away


class Gauge:
    def __init__(self) -> None:
        self.fit, self.tracker = Fit(_TERMS), Tracker(len(_DOUBTS_PM))
        for index, doubt_pm in enumerate(_DOUBTS_PM):
            self.tracker.doubt(index, _squared(doubt_pm))
        self.taught_ticks = self.fits = self.measures = self.full_drop = 0
        self.usual_air_cdeg = self.usual_ambient = self.recent_ambient = MISSING
        self.wander, self.noise = _squared(_DOUBTS_PM[_WANDER]), 2 * _LEAST_NOISE  # variances
        self.evidence = self.evidence_variance = self.absorbed = 0
        self._measured_s: "int | None" = None
        self._last_share, self._has_signals = 0, False

    def follow(self, tick: "Sequence[int]", cooling: "Cooling", unit: "Activity", faulty: bool):
        """Each tick, held or not: doubts whatever a happening may have changed."""
        tracker = self.tracker
        sees_weather = cooling.twin.has_ambient and tick[T_AMB] != MISSING
        self._has_signals = sees_weather and unit.sees_defrosts() and unit.samples_a_tick >= FEW_SAMPLES
        if not self.taught_ticks:
            return
        self.recent_ambient += (cooling.twin.ambient - self.recent_ambient) // _SUN_TICKS
        if unit.setpoint_moved_ck or (unit.new_setpoint_cdeg == MISSING and cooling.novelty.is_elsewhere()):
            self._reopen(_AIR, _MOVED_DOUBT_PM)
        if unit.defrost_s and tracker.terms[_FROST]:
            tracker.doubt(_WANDER, _squared(_THAW_DOUBT_PM * tracker.terms[_FROST] // ONE))
            tracker.fade(_THIS_FROST, 0, _squared(_DOUBTS_PM[_THIS_FROST]))
            tracker.terms[_FROST] = 0
        if faulty:  # a mended unit need not be just as strong as before
            self._reopen(_LEVEL, _DOUBTS_PM[_LEVEL])
            self.evidence = 0

    def _reopen(self, index: int, doubt_pm: int):
        self.tracker.doubt(index, max(_squared(doubt_pm) - self.tracker.variance(index), 0))

    def is_ready(self) -> bool:
        return self._has_signals and self.measures >= _READY_MEASURES

    def step(self, tick: "Sequence[int]", cooling: "Cooling", unit: "Activity") -> int:
        """For a tick that the twin could judge. The loss in thousandths, if it is sure of one."""
        twin, fit = cooling.twin, self.fit
        if not self._has_signals or unit.strayed_pm > _STRAYED_PM:
            return 0
        if not self.taught_ticks:
            self.usual_air_cdeg = twin.air_over_20 >> 8
            self.usual_ambient = self.recent_ambient = twin.ambient
        usual = self._expect(tick[T_IN], twin, unit)
        strength = _WHOLE + self.tracker.weight(_WANDER) - self.tracker.predict()
        strength = min(max(strength, _WHOLE // 2), _WHOLE * 3 // 2)
        self._fill_terms(twin, usual * strength // _WHOLE)
        effect = fit.weigh(0, _PAST_TERMS)
        shortfall = effect + fit.weigh(_PAST_TERMS, _TERMS) - fit.terms[_TERMS]
        proven = self.fits >= PROVEN_FITS and self.full_drop >= _SMALLEST_DROP
        if not proven or abs(shortfall) < self.full_drop // _MISLEADING_PARTS:
            self._teach(cooling.taught_starts)
        if not proven:
            return 0
        last_share = self._last_share
        self._last_share = share = clip(effect * FULL_PM // self.full_drop, 2 * FULL_PM)
        if share <= FULL_PM // 2:
            return 0
        loss = _WHOLE - strength + clip(shortfall, effect // 2) * (strength >> 2) // (effect >> 2)
        edge = _EDGE_PM * _PM * (share - last_share) // FULL_PM
        unsettled_pm = max(unit.unsettled_pm, unit.strayed_pm)
        doubt = _PM * unsettled_pm * 3 // 20
        noise = (self.noise + edge * edge) // share * FULL_PM // share * FULL_PM + doubt * doubt
        judging = cooling.trained and self.is_ready()
        self._measure(tick[TIME], clip(loss, LARGEST_TRACKED), noise, judging)
        return self._sure_loss_pm(cooling, unsettled_pm) if judging and self.evidence > 0 else 0

    def _sure_loss_pm(self, cooling: "Cooling", unsettled_pm: int) -> int:
        loss_pm, twins_pm = self.tracker.weight(_WANDER) // _PM, min(cooling.spans.loss_pm[TEN_MINUTES], 1000)
        twin_agrees = twins_pm > _AGREEING_PM and (twins_pm * _PM // _AGREEING_NOISES) ** 2 > self.noise
        if loss_pm < FAINTEST_PM or not twin_agrees:
            return 0
        limit = _LIMIT + (unsettled_pm + cooling.novelty.total_pm) * 2 // 3
        return loss_pm if min(self.evidence // limit, LARGEST_TRACKED) ** 2 > self.evidence_variance else 0

    def _expect(self, air_cdeg: int, twin: "Twin", unit: "Activity") -> int:
        """Sets the tracker's terms. Returns the share of ONE by which most units' drop would be scaled."""
        terms, warmer_ck = self.tracker.terms, air_cdeg - self.usual_air_cdeg
        terms[_WEATHER] = weather = clip((twin.ambient - self.usual_ambient) // 100, _LARGEST)
        terms[_SUN] = clip((twin.ambient - self.recent_ambient) // 100, _LARGEST)
        terms[_AIR] = clip(warmer_ck * ONE // 400, _LARGEST)
        frost = unit.frost_s * 32 // 675
        terms[_FROST] = terms[_THIS_FROST] = frost = min(frost * frost // ONE, _LARGEST)
        capacity_ck = max(self.usual_air_cdeg - _NO_CAPACITY_CDEG, _LEAST_CAPACITY_CK)
        scale = ONE + clip(warmer_ck * ONE // capacity_ck, ONE // 2)
        scale -= scale * weather // ONE * _WEATHER_PM // 1000
        return scale + scale * frost // ONE * _FROST_PM // 1000

    def _fill_terms(self, twin: "Twin", scale: int):
        terms, twins = self.fit.terms, twin.fit.terms
        for at in range(_PAST_TERMS):
            terms[at] = twins[at] * scale >> 9
        # Frost slows the coil's reply to a switch.
        terms[9] = (twins[0] + twins[1] - 2 * twins[8]) * self.tracker.terms[_FROST] >> 10
        terms[10], terms[11], terms[12] = ONE, twins[AIR_CHANGE_TERMS[0]], twins[AIR_CHANGE_TERMS[1]]
        terms[_TERMS] = twins[MOST_TERMS]

    def _teach(self, starts: int):
        self.fit.add(_TERMS)
        self.taught_ticks = ticks = self.taught_ticks + 1
        every = REFIT_TICKS if ticks < _RIPE_TICKS else 4 * REFIT_TICKS
        if ticks % every == FIRST_FIT_TICKS and self.fit.solve(_TERMS):
            weights = self.fit.weights
            steady = sum(weights[:4]) + weights[8]  # the others only place a switch within its tick
            self.full_drop = clip(steady * FULL_PM >> 9, LARGEST_TERM)
            self.fits = self.fits + 1 if starts >= _FEWEST_STARTS else 1

    def _measure(self, at_s: int, loss: int, noise: int, judging: bool):
        tracker = self.tracker
        elapsed_s = 8 * _EVIDENCE_S if self._measured_s is None else at_s - self._measured_s
        self._measured_s = at_s
        keep = _kept(elapsed_s, _WANDER_S)
        tracker.fade(_WANDER, keep, self.wander)
        tracker.doubt(_LEVEL, elapsed_s // _DRIFT_S)
        surprise, spread, taken = tracker.observe(loss, noise)

        # A loss shows only in so far as the wander has not already absorbed it.
        showing = ONE - self.absorbed * keep // ONE
        self.absorbed = ONE - showing + showing * min(max(taken, 0), ONE) // ONE
        weight, keep = 16 * showing // spread, _kept(elapsed_s, _EVIDENCE_S) >> 2
        if judging:
            self.evidence = (self.evidence >> 4) * keep // 64 + weight * surprise
            variance = (self.evidence_variance >> 4) * (keep * keep >> 10) // 64
            self.evidence_variance = variance + weight * weight
        self._learn_scatter(surprise, judging)

    def _learn_scatter(self, surprise: int, judging: bool):
        counted = self.measures + _FIRST_MEASURES
        excess = (self.noise >> 6) * (surprise * surprise - SIGMA * SIGMA) >> 6
        noise = self.noise + excess // min(counted, _NOISE_MEASURES)
        self.noise = min(max(noise, _LEAST_NOISE), _MOST_SCATTER)
        wander = clip(self.tracker.weight(_WANDER), LARGEST_TRACKED)
        if wander < 0 or not judging:  # from gains alone, so that no fault can widen its own limit
            seen = min(wander * wander, 9 * self.wander) + self.tracker.variance(_WANDER)
            self.wander = min(self.wander + (seen - self.wander + counted // 2) // counted, _MOST_SCATTER)
            self.measures = min(self.measures + 1, _WANDER_MEASURES)


def _squared(size_pm: int) -> int:
    return size_pm * size_pm * _PM * _PM


def _kept(elapsed_s: int, memory_s: int) -> int:
    """The share of ONE that is left of what fades at this pace: nearly exp(-elapsed / memory)."""
    kept = max(8 * ONE - min(elapsed_s, 8 * memory_s) * ONE // memory_s, 0) >> 1
    for _ in range(3):
        kept = kept * kept >> 14
    return kept >> 2
