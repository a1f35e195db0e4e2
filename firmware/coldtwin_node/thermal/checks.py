"""The checks that need no model: probes, holding temperature, starts and defrosts.

Each notes the worst that the unit does while it is learning, and later looks for much worse. `step` returns
the evidence of a fault while there is one.
"""

from coldtwin_node.samples import COMPRESSOR, DEFROST, DOOR, MISSING, T_IN, T_SUPPLY
from coldtwin_node.thermal.ticks import JUMP, STARTS, TRAVEL
from coldtwin_node.viper import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from coldtwin_node.thermal.activity import Activity

_HOUR_S = const(3600)
_DAY_S = const(24 * 3600)

# Probes.
_COLDEST_CDEG = const(-9000)  # a reading beyond these is an open or shorted probe
_WARMEST_CDEG = const(8000)
_SILENT_S = const(900)
_SILENT_TICKS = const(4)
_SMALLEST_JUMP_CK = const(120)
_ABSURD_JUMP_CK = const(2000)
_STEADY_RUN_S = const(600)
_MANY_SAMPLES = const(20)  # in a tick
_STUCK_TICKS = const(30)
_SUSPECT_STUCK_S = const(120)
_QUIET_PROBE_S = const(900)
_AT_SETPOINT_CK = const(50)

# Holding.
_AIR_MEAN_S = const(900)
_WARM_CK = const(150)
_NEVER_REACHED_CK = const(400)
_STALLED_S = const(8 * 3600)
_WORKING_HARD_PPM = const(700000)
_FALLING = const(5 << 8)
_SLOW_S = const(120)
_MORE_IF_SLOW_S = const(4 * 3600)

# Starts.
_SMALLEST_START_PM = const(60)
_START_RATE_S = const(1800)
_LOWEST_LIMIT_AN_HOUR = const(13)  # minimum run and rest times of 3 min allow 10
_LEARNING_LIMIT_AN_HOUR = const(20)
_SPARE_STARTS_AN_HOUR = const(2)

# Defrosts.
_ENDLESS_S = const(5400)
_ENDLESS_WHILE_LEARNING_S = const(3 * 3600)
_TIMETABLE_DEFROSTS = const(3)
_OVERDUE_S = const(25 * 3600)
_TELLING_RISE_CK = const(300)
_WARM_START_PM = const(20)  # of straying
_COLD_FIFTHS = const(2)  # of the least rise that was learned


class Probe:
    """A probe that jumps, sticks or falls silent."""

    def __init__(self, channel: int) -> None:
        self._channel = channel
        self.heard_s = self.silent_s = self.flat_s = self.longest_flat_s = self.learned_samples = 0
        self.jump_ck = self.largest_jump_ck = self.offset_ck = 0

    def stuck(self) -> "dict[str, Any] | None":
        """On less evidence than `step` needs, for when another check has already found a fault."""
        return self._stuck_for(max(_SUSPECT_STUCK_S, 3 * self.longest_flat_s))

    def _stuck_for(self, limit_s: int) -> "dict[str, Any] | None":
        if self.flat_s < limit_s:
            return None
        return self._finding("probe_stuck", "duration", "_s", self.flat_s, limit_s)

    def step(self, tick: "Sequence[int]", unit: "Activity", learning: bool) -> "dict[str, Any] | None":
        channel, period_s = self._channel, unit.period_s
        value = tick[channel]
        if not _COLDEST_CDEG < value < _WARMEST_CDEG:
            return self._silence(tick, period_s) if self.heard_s else None
        self.silent_s = 0
        if self.heard_s < _DAY_S:
            self.heard_s += period_s
        if self.jump_ck or tick[JUMP + channel]:
            self._follow_jumps(tick, unit, learning)
        if not -_SMALLEST_JUMP_CK < self.offset_ck < _SMALLEST_JUMP_CK:
            cause = "probe_offset" if abs(self.offset_ck) < _ABSURD_JUMP_CK else "probe_failed"
            return self._finding(cause, "offset", "_ck", self.offset_ck, _SMALLEST_JUMP_CK)
        self.flat_s = 0 if tick[TRAVEL + channel] else self.flat_s + period_s
        return self._stillness(value, unit, learning) if self.flat_s or learning else None

    def _silence(self, tick: "Sequence[int]", period_s: int) -> "dict[str, Any] | None":
        # A controller that says nothing at all is unplugged, which is no fault.
        answering = tick[COMPRESSOR] > 0 or max(tick[T_IN], tick[T_SUPPLY]) != MISSING
        self.silent_s = self.silent_s + period_s if answering else 0
        limit_s = max(_SILENT_S, _SILENT_TICKS * period_s)
        if self.silent_s < limit_s:
            return None
        return self._finding("probe_failed", "duration", "_s", self.silent_s, limit_s)

    def _stillness(self, value: int, unit: "Activity", learning: bool) -> "dict[str, Any] | None":
        period_s = unit.period_s
        longest_s = self.longest_flat_s
        if learning:
            self.longest_flat_s = max(longest_s, self.flat_s)
            self.learned_samples = unit.samples_a_tick
            return None
        # A coarse or quiet probe can rest on one value for most of a day, and idle air for an hour.
        limit_s = max(_STUCK_TICKS * period_s, 6 * longest_s) * (3 if unit.resting_s else 1)
        is_sparser = 2 * unit.samples_a_tick < self.learned_samples  # fewer samples show less of its noise
        if longest_s > _QUIET_PROBE_S or is_sparser:
            at_setpoint = abs(value - unit.setpoint_cdeg) <= _AT_SETPOINT_CK
            if at_setpoint or (self._channel == T_SUPPLY and unit.setpoint_cdeg == MISSING):
                return None  # which is just where the controller means to hold it
            limit_s = max(_STUCK_TICKS * period_s, 4 * longest_s, _DAY_S)
        return self._stuck_for(limit_s)

    def _follow_jumps(self, tick: "Sequence[int]", unit: "Activity", learning: bool):
        """Air has mass and a probe lags, so a step between two close samples is the probe's own doing."""
        jump_ck = tick[JUMP + self._channel]
        if self.jump_ck:  # a tick later, so that a short burst of wild readings cancels itself
            jump_ck, self.jump_ck = self.jump_ck + jump_ck, 0
            # Supply air does move that fast, whenever the compressor or the fans start or stop.
            steady = self._channel == T_IN or (unit.modulates() and unit.running_s > _STEADY_RUN_S)
            if steady and 2 * abs(jump_ck) > 3 * self.largest_jump_ck:
                self.offset_ck = min(max(self.offset_ck + jump_ck, MISSING), -MISSING)
        elif jump_ck and learning:
            self.largest_jump_ck = max(self.largest_jump_ck, abs(jump_ck))
        elif jump_ck and tick[DOOR] <= 0:
            quiet = unit.was_calm and not unit.hold_s
            if quiet or (unit.samples_a_tick >= _MANY_SAMPLES and self._channel == T_IN):
                self.jump_ck = jump_ck

    def _finding(self, cause: str, measure: str, unit: str, value: int, threshold: int) -> "dict[str, Any]":
        probe = "return" if self._channel == T_IN else "supply"
        return {"cause": cause, "probe": probe, measure + unit: value, "threshold" + unit: threshold}


class Holding:
    """A unit that runs and runs, and no longer brings the air down to where it used to.

    Levels are times 256, and are taken over the setpoint if there is one.
    """

    def __init__(self) -> None:
        self.started = self.over_setpoint = False
        self.air = self.slow_air = 0  # means over 15 min and an hour
        self.floor = 0  # the coldest that the air gets
        self.excused_floor = 0  # the coldest since it last had a reason to be warm
        self.warm_s = self.longest_warm_s = self.stalled_s = self.stalled_at = 0

    def level_cdeg(self, unit: "Activity") -> int:
        return (self.floor >> 8) + (0 if unit.setpoint_cdeg == MISSING else unit.setpoint_cdeg)

    def step(self, tick: "Sequence[int]", unit: "Activity", learning: bool) -> "dict[str, Any] | None":
        period_s = unit.period_s
        over = self._follow_floor(tick[T_IN] << 8, unit, learning)
        if unit.excused or over <= self.excused_floor + (_WARM_CK << 8):
            self.warm_s = 0
            return None
        sees_compressor = tick[COMPRESSOR] != MISSING
        if tick[DEFROST] <= 0:
            # A controller that lets the compressor rest is content, so its setpoint must be higher.
            content = sees_compressor and unit.duty_ppm < _WORKING_HARD_PPM
            self.warm_s = max(self.warm_s + (-period_s if content else period_s), 0)
        if learning:
            self.longest_warm_s = max(self.longest_warm_s, self.warm_s)
        if learning or self.warm_s < _HOUR_S:
            return None
        shortest_s = _HOUR_S if sees_compressor else 2 * _HOUR_S
        # Slow logs are mostly of rooms, whose doors and deliveries one day cannot sample.
        if period_s > _SLOW_S:
            shortest_s += _MORE_IF_SLOW_S
        limit_s = max(2 * self.longest_warm_s, 3 * period_s, shortest_s)
        if self.warm_s < limit_s or self.air < self.slow_air - _FALLING:
            return None
        finding = {"cause": "not_holding", "usual_cdeg": self.level_cdeg(unit), "threshold_s": limit_s}
        finding["warm_h"] = self.warm_s // _HOUR_S
        return finding

    def _follow_floor(self, air: int, unit: "Activity", learning: bool) -> int:
        """Returns the level of the air."""
        period_s, known = unit.period_s, unit.setpoint_cdeg != MISSING
        setpoint = unit.setpoint_cdeg << 8 if known else 0
        if not self.started or known != self.over_setpoint:
            self.started, self.over_setpoint = True, known
            self.air = self.slow_air = air
            self.floor = self.excused_floor = self.stalled_at = air - setpoint
        if unit.excused:
            self.air = self.slow_air = air
        self.air += (air - self.air) // (_AIR_MEAN_S // period_s or 1)
        self.slow_air += (air - self.slow_air) // (_HOUR_S // period_s + 1)
        over = self.air - setpoint
        if over < self.floor and (learning or known) and not unit.excused:
            self.floor = over
        if known and self.floor < 0:
            self.floor = 0
        if learning:
            self.stalled_s += period_s
            if over < self.stalled_at - 4 * _FALLING:
                self.stalled_s, self.stalled_at = 0, over
        if unit.excused or self.excused_floor > self.floor:
            warmest = max(air - setpoint, over)
            worn = self.excused_floor - period_s // 3  # an excuse wears off at 0.05 K an hour
            self.excused_floor = warmest if unit.excused else min(worn, warmest)
        if self.excused_floor < self.floor:
            self.excused_floor = self.floor
        return over

    def hours_until(self, high_cdeg: "int | None") -> "int | None":
        rise_an_hour = (self.air - self.slow_air) * 4 // 3  # the two means lag by 45 min
        if high_cdeg is None or rise_an_hour < 2 * _FALLING or self.air >= high_cdeg << 8:
            return None
        return ((high_cdeg << 8) - self.air) // rise_an_hour + 1

    def never_reached(self) -> "dict[str, Any] | None":
        """The air stayed far above the setpoint, and has stopped falling."""
        short_by_ck = self.floor >> 8
        if self.over_setpoint and short_by_ck > _NEVER_REACHED_CK and self.stalled_s > _STALLED_S:
            return {"cause": "unhealthy_start", "short_by_ck": short_by_ck, "threshold_ck": _NEVER_REACHED_CK}
        return None


class Starts:
    """Short cycling."""

    def __init__(self) -> None:
        self.rate = self.highest = 0  # starts an hour over the last half hour, times 256

    def step(self, tick: "Sequence[int]", unit: "Activity", learning: bool) -> "dict[str, Any] | None":
        # A modulating unit with next to no load hovers about zero, which is no start.
        starts = tick[STARTS] if tick[COMPRESSOR] >= _SMALLEST_START_PM else 0
        period_s = unit.period_s
        self.rate += (starts * 256 * _HOUR_S // period_s - self.rate) // (_START_RATE_S // period_s or 1)
        if not starts:
            return None
        if learning:
            limit = _LEARNING_LIMIT_AN_HOUR << 8
        else:
            limit = max(self.highest * 3 // 2 + (_SPARE_STARTS_AN_HOUR << 8), _LOWEST_LIMIT_AN_HOUR << 8)
        if self.rate > limit:
            return {"cause": "short_cycling", "starts_an_hour": self.rate >> 8, "threshold": limit >> 8}
        if learning:
            self.highest = max(self.highest, self.rate)
        return None


def _failed_defrost(how: str, limit_s: int, name: str, value: int) -> "dict[str, Any]":
    return {"cause": "defrost_failed", "how": how, "threshold_s": limit_s, name: value}


class Defrosts:
    """A defrost that does not end, does not warm, or does not come."""

    def __init__(self) -> None:
        self.count = self.longest_s = self.longest_wait_s = self.shortest_wait_s = self.least_rise_ck = 0
        self.lasted_s = self.waited_s = self.before_cdeg = self.rise_ck = 0
        self.cold = False
        self._began_warm = False  # as after a door, which hides the rise

    def step(self, tick: "Sequence[int]", unit: "Activity", learning: bool) -> "dict[str, Any] | None":
        warmest = tick[T_IN] if tick[T_IN] > tick[T_SUPPLY] else tick[T_SUPPLY]
        if tick[DEFROST] > 0:
            self.lasted_s = unit.defrost_s
            self.rise_ck = max(self.rise_ck, warmest - self.before_cdeg)
            shortest_s = _ENDLESS_WHILE_LEARNING_S if learning else _ENDLESS_S
            limit_s = max(shortest_s, 2 * self.longest_s, 3 * unit.period_s)
            if self.lasted_s > limit_s:
                return _failed_defrost("endless", limit_s, "duration_s", self.lasted_s)
        else:
            if self.lasted_s:
                self._end(learning, unit.period_s)
            self.before_cdeg, self._began_warm = warmest, unit.strayed_pm > _WARM_START_PM
            if tick[DEFROST] == 0 and not unit.excused:
                self.waited_s += unit.period_s
        if self.cold:
            threshold_ck = self.least_rise_ck * _COLD_FIFTHS // 5
            return {"cause": "defrost_failed", "how": "no_heat", "threshold_ck": threshold_ck}
        if learning or self.waited_s <= _OVERDUE_S:
            return None
        # Defrost on demand keeps no timetable, so only a unit that has kept one can be overdue.
        on_a_timer = self.count >= _TIMETABLE_DEFROSTS and 4 * self.shortest_wait_s > 3 * self.longest_wait_s
        limit_s = max(3 * self.longest_wait_s, _OVERDUE_S)
        could_be_missed = self.longest_s <= 2 * unit.period_s
        if on_a_timer and not could_be_missed and self.waited_s > limit_s:
            return _failed_defrost("overdue", limit_s, "waited_h", self.waited_s // _HOUR_S)
        return None

    def _end(self, learning: bool, period_s: int):
        if learning:
            self.longest_s = max(self.longest_s, self.lasted_s)
            self.longest_wait_s = max(self.longest_wait_s, self.waited_s)
            self.shortest_wait_s = (
                min(self.shortest_wait_s, self.waited_s) if self.count > 1 else self.waited_s
            )
            self.least_rise_ck = min(self.least_rise_ck, self.rise_ck) if self.count else self.rise_ck
            self.count += 1
        elif self.lasted_s >= max(self.longest_s * 3 // 4, 4 * period_s):
            rose_little = self.rise_ck * 5 < self.least_rise_ck * _COLD_FIFTHS
            self.cold = rose_little and not self._began_warm and self.least_rise_ck >= _TELLING_RISE_CK
        self.lasted_s = self.waited_s = self.rise_ck = 0
