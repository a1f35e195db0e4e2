"""Teaches the twin, then judges cooling strength by its shortfall against this unit's healthy scatter.

`views` says which twin suits the unit, `evidence` adds up its errors, and `allowances` says what is enough.
Where the signals allow, `gauge` finds a leak sooner.
"""

from coldtwin_node.samples import COMPRESSOR, DOOR, MISSING, SAMPLE_WIDTH, T_AMB, T_SUPPLY
from coldtwin_node.thermal.allowances import (
    DEAD_PM,
    LONGEST_DOOR_S,
    LONGEST_HEAT_S,
    RECOVERING_PM,
    confirming_ticks,
    first_span,
    slack_pm,
    steady_limit_pm,
    upset_wait_s,
)
from coldtwin_node.thermal.evidence import (
    HALF_HOUR,
    HOUR,
    LONGEST,
    MINUTES,
    MOST_TICKS,
    SMALLEST_PM,
    SPANS_S,
    TEN_MINUTES,
    Spans,
    Upset,
)
from coldtwin_node.thermal.gauge import FAINTEST_PM, Gauge
from coldtwin_node.thermal.load import Load
from coldtwin_node.thermal.novelty import NO_RESERVE_PPM, Novelty
from coldtwin_node.thermal.twin import AIR, COIL, DROP, DUTY, FULL_PM, FULL_TRUST, Twin, clip
from coldtwin_node.thermal.views import PROVEN_FITS, is_blurred, misleads, view_for
from coldtwin_node.viper import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from coldtwin_node.thermal.activity import Activity

# Teaching.
_FEWEST_TICKS = const(150)
_ENOUGH_TICKS = const(300)
_ENOUGH_STARTS = const(10)
_STAND_IN_STOPS = const(30)
_OTHER_PACE_TICKS = const(60)
_UNCLIPPED_TICKS = const(8)

# Judging.
_REVIEW_S = const(240)  # what changes slowly is worked out this often
_WARM_UP_TICKS = const(40)
_SHORTEST_SPELL_S = const(120)
_HOLD_TICKS = const(3)  # after one that the twin could not follow
_SHORTEST_CYCLE_S = const(360)
_AGREEING_TICKS = const(5)
_AGREEING_RUN_S = const(3600)
_AFTER_HEAT_PM = const(300)
_SETTLED_PM = const(30)
_MOST_BACKLASH_PM = const(500)
_LEAST_TRUST = const(4)
_PULL_DOWN_S = const(900)
_LOADED_PULL_DOWN_S = const(180)
_MOST_OVER_TICKS = const(1000)
_USUAL_SWING = const(1024)  # as the spans are given it
_LARGEST_SWING = const(2000)  # in 1/256 of the usual one

# A run that goes on far longer than the unit's cycles.
_OVERRUN_S = const(600)
_LOADED_PM = const(100)  # with this much extra load, any overrun counts
_OVERRUN_S_PER_PM = const(30)
_MOST_OVERRUN_PM = const(250)
_MOST_LOADED_PM = const(400)

# Describing a loss.
_GRADUAL_PM = const(20)  # between its means over ten minutes and half an hour
_QUICK_PM = const(28)  # the same for three minutes, since the gauge may catch a quick loss as it begins
_SLOWEST_TREND_PM_AN_HOUR = const(3)
_AT_THE_LIMIT_PM = const(950)


class Cooling:
    def __init__(self, learn_s: int) -> None:
        self._learn_s = learn_s
        self.twin = Twin()
        self._restart(None, (0,) * SAMPLE_WIDTH)

    def _restart(self, view: "int | None", tick: "Sequence[int]"):
        self.twin.start(view, tick)
        self.trained = False
        self.stood_in = False  # the view is only until the unit shows how it is controlled
        self.spans, self.upset, self.novelty, self.load = Spans(), Upset(), Novelty(), Load()
        self.gauge = Gauge()
        self.judged_ticks = self.taught_starts = self.over_ticks = self.surprise = 0
        self.mean_effect = self.mean_shortfall = self.usual_swing = self.noise = 0  # all times 256
        self._trust, self._last_effect, self._last_change, self._unreviewed_s = FULL_TRUST, 0, 0, 0
        self.flat_out = self.single = False
        self.period_s = self.other_pace_ticks = 0
        self.mended_below_pm: "int | None" = None

    def strength_pm(self) -> int:
        upset = self.upset
        if upset.active and upset.lasted_s > LONGEST_DOOR_S and not upset.is_heat:
            return 1000 - upset.loss_pm
        if not self.trained or self.twin.view == DUTY or (self.flat_out and self.mended_below_pm is None):
            return MISSING
        return 1000 - clip(self.spans.loss_pm[HOUR], 1000)

    def is_learning(self) -> bool:
        return self.twin.view is not None and (self.stood_in or not self.trained)

    def may_be_weak(self) -> bool:
        mended = self.mended_below_pm is None or self.spans.loss_pm[HOUR] < self.mended_below_pm
        return self.upset.active or self.flat_out or not mended

    def finish_learning(self, period_s: int):
        """A twin that has seen too little, as after a long pull-down, goes on learning until it has."""
        twin = self.twin
        varied = self.taught_starts >= _ENOUGH_STARTS or not twin.cycles
        enough = min(max(self._learn_s // 2 // period_s, _FEWEST_TICKS), _ENOUGH_TICKS)
        if varied and twin.learned_ticks >= enough and self.spans.scatter_ticks >= _WARM_UP_TICKS:
            twin.refit()
            self.spans.allow_for_freezing()
            self.trained = True

    def step(
        self, tick: "Sequence[int]", unit: "Activity", learning: bool, faulty: bool
    ) -> "dict[str, Any] | None":
        """The evidence of a fault, if there is one now."""
        twin = self.twin
        # A trained stand-in stays on through the first cycles, when the unit still has little to spare.
        hands_over = self.stood_in and (unit.stops > _STAND_IN_STOPS or unit.modulates())
        if (hands_over or not self.trained) and not (unit.hold_s or faulty or tick[COMPRESSOR] == MISSING):
            self._choose_view(tick, unit)
            self.stood_in = twin.view == DROP and unit.modulates() is None
            if not (learning or self.trained):
                self.finish_learning(unit.period_s)
        if twin.view is None:
            return None
        lacks_signal = tick[COMPRESSOR] == MISSING or (twin.needs_supply and tick[T_SUPPLY] == MISSING)
        if lacks_signal or self._is_at_another_pace(tick, unit, faulty):
            unit.hold(_HOLD_TICKS * unit.period_s)
            return None
        twin.step(tick, unit)
        if not faulty:
            self.mended_below_pm = None
        if twin.view == COIL:
            self.gauge.follow(tick, self, unit, faulty)
        if unit.hold_s:
            self.over_ticks = 0
            return None
        if is_blurred(twin, tick, unit, self.stood_in):
            return None
        finding = self._judge(tick, unit, faulty) if twin.fits else None
        # Slow samples can fall in step with the cycles and see only starts: the air or a long run must agree.
        if finding and twin.view == DROP and not self.stood_in and self.novelty.warm_ticks < _AGREEING_TICKS:
            runs_on = unit.period_s < _SHORTEST_CYCLE_S and unit.running_s >= _AGREEING_RUN_S
            if not runs_on:
                finding = None
        if not (self.trained or faulty or finding):
            self._teach(tick, unit)
        return finding

    def _is_at_another_pace(self, tick: "Sequence[int]", unit: "Activity", faulty: bool) -> bool:
        """The twin's weights hold for one rate of sampling. If another lasts, the twin is learned again."""
        single = unit.samples_a_tick == 1
        if not self.twin.learned_ticks:
            self.period_s, self.single = unit.period_s, single
        if single == self.single and unit.period_s == self.period_s:
            self.other_pace_ticks = 0
            return False
        same = single == self.single and 4 * abs(unit.period_s - self.period_s) < self.period_s
        # To forget a loss that is still open would pass it off as mended, and then learn it.
        keeps_twin = same or (faulty and self.may_be_weak())
        self.other_pace_ticks = 0 if keeps_twin else self.other_pace_ticks + 1
        if self.other_pace_ticks > _OTHER_PACE_TICKS:
            self._restart(None, tick)
        return not same

    def _choose_view(self, tick: "Sequence[int]", unit: "Activity"):
        """Starts the twin afresh if what is known of the unit calls for another kind of model."""
        has_supply = tick[T_SUPPLY] != MISSING
        if self.twin.needs_supply and not has_supply:
            return
        view = view_for(self.twin, unit, has_supply)
        gains_ambient = tick[T_AMB] != MISSING and not self.twin.has_ambient
        if view != self.twin.view or gains_ambient or (self.stood_in and unit.modulates() is not None):
            self._restart(view, tick)

    def _teach(self, tick: "Sequence[int]", unit: "Activity"):
        twin = self.twin
        # An upset that will not end means that the early model was wrong, rather than the unit.
        if max(self.upset.age_s, self.upset.lasted_s) > 4 * LONGEST_HEAT_S:
            self._restart(twin.view, tick)
        elif not (self.upset.active or misleads(twin, tick, unit)):
            if 0 < unit.running_s <= 2 * unit.period_s:
                self.taught_starts += 1
            if twin.learn(self._trust):
                self.spans = Spans()

    def _judge(self, tick: "Sequence[int]", unit: "Activity", faulty: bool) -> "dict[str, Any] | None":
        twin, upset, novelty = self.twin, self.upset, self.novelty
        if not self.judged_ticks:
            self.mean_effect, self.mean_shortfall = twin.effect << 8, twin.shortfall << 8
        self.surprise, swing = twin.shortfall, twin.effect
        if twin.view == AIR:  # whatever is common to running and resting is load, and is taken out
            self.surprise -= self.mean_shortfall >> 8
            swing -= self.mean_effect >> 8
        novelty.step(twin, unit, not (upset.active or faulty), not self.trained)
        # Slow samples catch an on/off unit at any phase of its cycle, so only their means say anything.
        if self.judged_ticks >= _WARM_UP_TICKS and (twin.view not in (DROP, DUTY) or self.stood_in):
            was_upset = upset.active
            most_noise = self.noise >> 5  # eight times its mean size
            upset.step(twin, unit, self.surprise, most_noise, self.usual_swing >> 8, novelty)
            if upset.active:
                self.over_ticks = 0
                return self._abrupt_loss(tick, unit)
            if was_upset:
                unit.unsettle()
                if upset.is_heat:  # its first ticks passed for a loss
                    unit.unsettle(_AFTER_HEAT_PM)
                    self.spans.forget_minutes()
        self._follow_means(unit, swing, faulty)
        self._average(swing, unit, faulty)
        over = self._first_span_over(unit)
        self._unreviewed_s += unit.period_s
        if not self.trained or self._unreviewed_s >= _REVIEW_S:
            self._review(unit, faulty, not over)
        if over:
            finding = self._gradual_loss(tick, unit, swing, over)
        else:
            finding, self.over_ticks = None, 0
        if finding or not twin.cycles:
            return finding
        finding = self.load.extra_heat(self, unit)
        if finding:
            return finding
        if twin.view == COIL:
            if not faulty and (loss_pm := self.gauge.step(tick, self, unit)):
                return self._describe(unit, HALF_HOUR, FAINTEST_PM, loss_pm)
            return self.load.too_strong(self) if self.spans.loss_pm[HOUR] < -SMALLEST_PM else None
        return self.load.strains(self, unit, tick[DOOR] != MISSING) or self.load.never_rests(self, unit)

    def _review(self, unit: "Activity", faulty: bool, within_limits: bool):
        """Follows what changes slowly."""
        twin, spans, novelty, elapsed_s = self.twin, self.spans, self.novelty, self._unreviewed_s
        self._unreviewed_s = 0
        novelty.review(twin, unit, self.usual_swing >> 4, elapsed_s)
        # Capacity differs at a new setpoint. The change that settles there, with no fault raised, is no loss.
        steady = self.trained and twin.cycles and unit.duty_ppm < NO_RESERVE_PPM and not faulty
        if not (novelty.moved_s or novelty.is_elsewhere()):
            spans.before_move_pm = spans.loss_pm[LONGEST]
        elif novelty.has_settled_elsewhere(steady, elapsed_s):
            spans.anchor_pm += spans.loss_pm[HOUR] - max(spans.before_move_pm, 0)
        settled = unit.unsettled_pm < _SETTLED_PM and unit.strayed_pm < _SETTLED_PM
        # An episode that is fading by itself shows that the unit wanders more than was thought.
        fading = self.trained and spans.loss_pm[LONGEST] < 2 * SMALLEST_PM
        healthy = not faulty or (fading and not self.may_be_weak())
        if settled and healthy and within_limits and not self.flat_out:
            if self.trained:
                spans.follow_scatter(unit.scatter_ticks, elapsed_s // unit.period_s)
            else:
                spans.learn_scatter(unit.scatter_ticks)

    def _follow_means(self, unit: "Activity", swing: int, faulty: bool):
        twin, seen, memory_ticks = self.twin, self.judged_ticks, unit.memory_ticks
        if seen < MOST_TICKS:
            self.judged_ticks = seen = seen + 1
        # A long run has no rest to compare with, so the load is taken to be what it was before.
        overrun_s = unit.running_s - memory_ticks * unit.period_s // 3 if twin.cycles else 0
        if overrun_s <= 0 and (twin.view == AIR or not self.trained):
            ticks = seen if seen < memory_ticks else memory_ticks
            self.mean_effect += ((twin.effect << 8) - self.mean_effect) // ticks
            self.mean_shortfall += ((twin.shortfall << 8) - self.mean_shortfall) // ticks
        was_flat_out = self.flat_out
        allowed_s = 0 if unit.extra_load_pm > _LOADED_PM else _OVERRUN_S
        self.flat_out = twin.view == AIR and overrun_s > allowed_s
        if self.flat_out:
            overrun_pm = min(overrun_s // _OVERRUN_S_PER_PM, _MOST_OVERRUN_PM)
            unit.unsettle(overrun_pm + min(unit.extra_load_pm, _MOST_LOADED_PM))
        elif was_flat_out and not faulty:
            self.spans.forget_minutes()
        elif not self.trained:
            ticks = min(seen, unit.scatter_ticks)
            self.usual_swing += ((abs(swing) << 8) - self.usual_swing) // ticks
            size = abs(self.surprise) << 8
            if seen > _UNCLIPPED_TICKS:  # so that it follows the bulk of the errors rather than a door's
                size = min(size, 4 * self.noise + 256)
            self.noise += (size - self.noise) // ticks

    def _average(self, swing: int, unit: "Activity", faulty: bool):
        twin = self.twin
        usual = self.usual_swing >> 4 if self.usual_swing > 256 else 16
        surprise = clip((self.surprise << 12) // usual, _LARGEST_SWING) << 2
        swing = clip((swing << 12) // usual, _LARGEST_SWING) << 2
        weight = swing if twin.cycles else _USUAL_SWING
        if twin.view == COIL:
            trust = self._trust = self._trust_in_timing(unit)
            weight = weight * trust * trust // (FULL_TRUST * FULL_TRUST)
        stop = HALF_HOUR if self.flat_out and not faulty else LONGEST + 1
        self.spans.add(surprise * weight, swing * weight, unit.period_s, stop)

    def _trust_in_timing(self, unit: "Activity") -> int:
        """A switch is placed only to within a sample, which matters while the effect is changing fast."""
        effect, earlier = self.twin.effect, self._last_change * 2 // 3
        self._last_change = change = abs(effect - self._last_effect)
        self._last_effect, noise = effect, (self.noise >> 8) + 1
        blur = (change if change > earlier else earlier) * 2 // (5 * unit.samples_a_tick)
        if 5 * blur < noise:
            return FULL_TRUST
        blur = min(blur, 4 * noise)  # the divisor is about the root of the sum of their squares
        return max(FULL_TRUST * noise // (noise + blur * (16 * blur // (noise + blur)) // 16), _LEAST_TRUST)

    def _abrupt_loss(self, tick: "Sequence[int]", unit: "Activity") -> "dict[str, Any] | None":
        upset = self.upset
        wait_s = upset_wait_s(upset, self.twin, tick, unit)
        if not self.trained:
            if upset.is_heat or self.twin.fits < PROVEN_FITS:
                return None
            wait_s = 2 * max(wait_s, LONGEST_DOOR_S)
        if upset.calm_ticks or upset.lasted_s < wait_s or upset.spell_s < _SHORTEST_SPELL_S:
            return None
        finding = {"cause": "heat_or_probe", "duration_s": upset.lasted_s, "threshold_s": wait_s}
        if not upset.is_heat:
            finding["loss_pm"] = upset.loss_pm
            finding["cause"] = "no_cooling" if upset.loss_pm >= DEAD_PM else "weak_cooling"
        return finding

    def _first_span_over(self, unit: "Activity") -> "tuple[int, int] | None":
        """The shortest span that is over its limit, and that limit."""
        spans = self.spans
        loss_pm = spans.loss_pm
        if loss_pm[TEN_MINUTES] < SMALLEST_PM and -SMALLEST_PM < loss_pm[MINUTES] < SMALLEST_PM:
            return None
        baseline_pm = spans.baseline_pm()
        for span in range(first_span(self.twin, unit, self.stood_in), LONGEST + 1):
            excess_pm = loss_pm[span] if span == LONGEST else loss_pm[span] - baseline_pm
            if excess_pm > 0:
                if spans.shows_loss(span) and excess_pm > (limit_pm := steady_limit_pm(self, unit, span)):
                    limit_pm += slack_pm(self, unit, span)
                    if excess_pm > limit_pm:
                        return span, limit_pm
            elif span == MINUTES and self.trained and not spans.shows_loss(span):
                gain_pm = -excess_pm  # what overshoots one way will swing back the other
                if gain_pm > steady_limit_pm(self, unit, span):
                    unit.unsettle(min(2 * gain_pm, _MOST_BACKLASH_PM))
        return None

    def _gradual_loss(
        self, tick: "Sequence[int]", unit: "Activity", swing: int, over: "tuple[int, int]"
    ) -> "dict[str, Any] | None":
        twin = self.twin
        if self._confirms(unit, swing):
            self.over_ticks = min(self.over_ticks + 1, _MOST_OVER_TICKS)
        confirmed = self.over_ticks >= confirming_ticks(self, tick, unit)
        if confirmed and self.spans.ticks >= _WARM_UP_TICKS and twin.fits >= PROVEN_FITS:
            return self._describe(unit, over[0], over[1])
        return None

    def _confirms(self, unit: "Activity", swing: int) -> bool:
        """The compressor runs and falls short, though not in a pull-down; or its stop changes too little."""
        twin = self.twin
        if twin.view == AIR and swing < -(self.usual_swing >> 9):
            return self.surprise < 0 and 2 * (unit.unsettled_pm + unit.strayed_pm) < _SETTLED_PM
        long_run_s = _LOADED_PULL_DOWN_S if unit.extra_load_pm > RECOVERING_PM else _PULL_DOWN_S
        # With no setpoint to read, a modulating unit's pull-down may begin at any moment.
        could_pull_down = not twin.needs_supply and unit.running_s > long_run_s
        could_pull_down |= not twin.cycles and unit.new_setpoint_cdeg == MISSING
        pulling_down = could_pull_down and twin.is_falling()
        running = swing > 0 and unit.last_share > (FULL_PM // 2 if twin.cycles else 0)
        return self.surprise > 0 and running and not pulling_down

    def _describe(self, unit: "Activity", span: int, limit_pm: int, gauged_pm: int = 0) -> "dict[str, Any]":
        losses_pm = self.spans.loss_pm
        loss_pm = min(max(losses_pm[span], losses_pm[TEN_MINUTES], gauged_pm), 1000)
        if self.mended_below_pm is None:
            baseline_pm = 0 if span == LONGEST else max(losses_pm[LONGEST], 0)  # which may hold a slow leak
            self.mended_below_pm = min(baseline_pm + limit_pm // 2, loss_pm // 2)
        finding = {"cause": "no_cooling", "loss_pm": loss_pm, "threshold_pm": limit_pm}
        if loss_pm >= DEAD_PM:
            return finding
        duty_pm = unit.duty_ppm // 1000
        expected_pm = duty_pm * (1000 - loss_pm) // 1000
        finding.update({"cause": "weak_cooling", "duty_pm": duty_pm, "expected_duty_pm": expected_pm})
        quick = span == MINUTES or (gauged_pm and losses_pm[MINUTES] - losses_pm[HALF_HOUR] >= _QUICK_PM)
        if not quick and losses_pm[TEN_MINUTES] - losses_pm[HALF_HOUR] < _GRADUAL_PM:
            finding["cause"] = "gradual_loss"
            # A running mean trails a steady decline by its own span.
            loss_pm_an_hour = (loss_pm - losses_pm[HOUR]) * 3600 // (SPANS_S[HOUR] - SPANS_S[TEN_MINUTES])
            if loss_pm_an_hour >= _SLOWEST_TREND_PM_AN_HOUR and duty_pm < _AT_THE_LIMIT_PM:
                finding["limit_in_h"] = (1000 - loss_pm - expected_pm) // loss_pm_an_hour + 1
        return finding
