"""What the unit is doing: how it cycles, and the harmless happenings that checks must sit through."""

from coldtwin_node.samples import COMPRESSOR, DEFROST, DOOR, MISSING, T_IN, T_SET, TIME
from coldtwin_node.thermal.ticks import SAMPLES, SPAN_S, STARTS, TICK_S, TRAVEL
from coldtwin_node.thermal.twin import FULL_PM
from coldtwin_node.viper import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from coldtwin_node.events import Emit

# Holds.
_AFTER_DEFROST_S = const(600)
_AFTER_DOOR_S = const(600)
_AFTER_SETPOINT_S = const(300)
_AFTER_OUTAGE_S = const(600)
_AFTER_LOST_TICKS = const(6)
_AFTER_ONE_LOST_TICKS = const(4)
_AFTER_UNEVEN_TICKS = const(3)
_OUTAGE_S = const(900)
_SLOW_S = const(120)
_SMALLEST_SETPOINT_CHANGE_CK = const(20)
_LONGEST_FROST_S = const(36 * 3600)
_UNSETTLED_PM = const(150)  # how far the twin may be out just after a hold

# Extra load, as cargo catches up with the air.
_SETPOINT_LOAD_PM_PER_CK = const(3)
_NEW_LOW_LOAD_PM_PER_CK = const(5)
_OUTAGE_S_PER_PM = const(24)
_LOAD_FADES_S_PER_PM = const(60)
_MOST_LOAD_PM = const(1500)

# The air.
_STRAY = const(8 << 8)
_STRAY_TICKS = const(40)
_STRAYED_PM_PER_CK = const(6)
_MOST_STRAYED_PM = const(600)
_NEW_LOW_CK = const(25)
_NEW_LOW_TICKS = const(4)
_FORGET_LOW_TICKS = const(1000)
_STILLNESS_TICKS = const(30)
_COARSE_STILLNESS_PM = const(600)

# The compressor.
_TELLING_STOPS = const(3)
_TELLING_PART_LOAD_TICKS = const(20)
_MODULATING_TICKS_A_STOP = const(6)
_DUTY_S = const(1800)
_MOST_SAME_TICKS = const(100)
_USUAL_RESTS = const(6)  # that are averaged
_MEMORY_RESTS = const(4)
_SHORTEST_MEMORY_TICKS = const(20)
_LONGEST_MEMORY_TICKS = const(240)
_LONG_REST_TICKS = const(8)
_IDLE_PPM = const(50000)
_MODULATING_LONG_REST_S = const(180)  # such a unit does not rest under load
_STOPPED_S = const(7200)


class Activity:
    def __init__(self, emit: "Emit") -> None:
        self._emit = emit
        self.period_s = TICK_S
        self.samples_a_tick = 1
        self.setpoint_cdeg = MISSING
        self.new_setpoint_cdeg = MISSING
        self.setpoint_moved_ck = 0
        self.hold_s = _AFTER_OUTAGE_S  # the twin is neither judged nor taught until this runs out
        self.excused = True  # during a hold that gives the air a harmless reason to be warm
        self.unsettled_pm = 0
        self.extra_load_pm = 0  # of capacity, that cargo may be drawing after an outage or a colder setpoint
        self.silent_s = self.defrost_s = self.frost_s = self.resting_s = self.running_s = 0
        self.usual_rest_s = 300
        self.duty_ppm = 500000
        self.stops = self.part_load_ticks = self.last_share = 0
        self.same_ticks = 0  # since the compressor last switched
        self.steady_ticks = [0, 0]  # resting and running
        self.memory_ticks = _SHORTEST_MEMORY_TICKS
        self.scatter_ticks = 400
        self.mean_air = self.usual_stray = self.strayed_pm = self.coldest_air = 0
        self.was_calm = True
        self.has_defrosted = False
        self.stillness = 0

    def modulates(self) -> "bool | None":
        """None until the unit has shown which."""
        if self.stops < _TELLING_STOPS and self.part_load_ticks < _TELLING_PART_LOAD_TICKS:
            return None
        return self.part_load_ticks > _MODULATING_TICKS_A_STOP * self.stops

    def sees_defrosts(self) -> bool:
        return self.has_defrosted or self.frost_s > 0

    def unsettle(self, by_pm: int = _UNSETTLED_PM):
        self.unsettled_pm = max(self.unsettled_pm, by_pm)

    def hold(self, duration_s: int):
        self.hold_s = max(self.hold_s, duration_s + 1)

    def step(self, tick: "Sequence[int]", period_s: int, booked_cdeg: "int | None"):
        self.period_s = period_s
        if self.hold_s:
            self.hold_s = max(self.hold_s - period_s, 0)
            self.excused = self.excused and self.hold_s > 0
        if self.unsettled_pm:
            self.unsettled_pm = self.unsettled_pm * 11 // 12
        if self.extra_load_pm:
            self.extra_load_pm = max(self.extra_load_pm - max(period_s // _LOAD_FADES_S_PER_PM, 1), 0)
        self.setpoint_moved_ck = 0
        if booked_cdeg is not None or not tick[T_SET] == self.setpoint_cdeg == self.new_setpoint_cdeg:
            self._follow_setpoint(tick, booked_cdeg)
        if tick[T_IN] == MISSING:
            self.silent_s += tick[SPAN_S]
            return
        if self.silent_s or tick[SPAN_S] != period_s or tick[SAMPLES] != self.samples_a_tick:
            self._follow_silence(tick)
        self._follow_air(tick)
        if tick[DOOR] > 0:
            self.excused = True
            self.hold(_AFTER_DOOR_S)
        if tick[DEFROST] > 0:
            self.defrost_s += period_s
            self.has_defrosted = True
            self.resting_s = self.running_s = self.frost_s = 0
            self.hold(max(_AFTER_DEFROST_S, 3 * period_s))
        else:
            if tick[DEFROST] == 0 and self.frost_s < _LONGEST_FROST_S:
                self.frost_s += period_s
            if self.defrost_s:
                self._emit("defrost", tick[TIME], 0, {"duration_s": self.defrost_s})
                self.defrost_s = 0
            if tick[COMPRESSOR] != MISSING:
                self._follow_compressor(tick)
        if self.hold_s > 4 * TICK_S and self.hold_s > 2 * period_s:
            self.unsettle()

    def _follow_air(self, tick: "Sequence[int]"):
        """Air that leaves its usual swing, as when a door has no switch, takes the twin off known ground."""
        air, usual = tick[T_IN] << 8, self.usual_stray
        if not usual:
            self.mean_air, self.coldest_air, self.usual_stray = air, air, 1
            return
        self.was_calm = self.strayed_pm < _UNSETTLED_PM
        stray, reach = air - self.mean_air, 3 * usual + _STRAY
        if self.strayed_pm or stray > reach:
            beyond_pm = ((stray - reach) >> 8) * _STRAYED_PM_PER_CK
            most_pm = _UNSETTLED_PM if self.hold_s else _MOST_STRAYED_PM
            self.strayed_pm = min(max(self.strayed_pm * 9 // 10, beyond_pm), most_pm)
        if not self.defrost_s:
            self.mean_air += stray // self.memory_ticks
        if self.hold_s:
            return
        size = abs(stray) if -reach < stray < reach else reach
        self.usual_stray = usual + (size - usual) // _STRAY_TICKS or 1
        # With no setpoint to read, a new low is how a colder one shows. No loss of cooling makes one.
        lower_ck = (self.coldest_air - air) >> 8
        if tick[T_SET] == MISSING and lower_ck > _NEW_LOW_CK:
            self.unsettle(_MOST_STRAYED_PM)
            self._add_load(_NEW_LOW_LOAD_PM_PER_CK * lower_ck)
        self.coldest_air += (air - self.coldest_air) // (
            _NEW_LOW_TICKS if lower_ck > 0 else _FORGET_LOW_TICKS
        )
        # A probe that rests on one digit hides changes of load that the twin would otherwise explain.
        self.stillness += ((0 if tick[TRAVEL + T_IN] else 1000 << 8) - self.stillness) // _STILLNESS_TICKS

    def coarse_pm(self) -> int:
        return max((self.stillness >> 8) - _COARSE_STILLNESS_PM, 0) * 2 // 3

    def _follow_setpoint(self, tick: "Sequence[int]", booked_cdeg: "int | None"):
        now, before = tick[T_SET], self.setpoint_cdeg
        if now == MISSING:
            if self.new_setpoint_cdeg != MISSING or booked_cdeg is None:
                return
            now = booked_cdeg
        elif now != self.new_setpoint_cdeg:
            # A change is believed once a second reading is near the first. A ramp never repeats itself.
            unconfirmed = abs(now - self.new_setpoint_cdeg) >= abs(now - before)
            self.new_setpoint_cdeg = now
            if unconfirmed and before != MISSING and abs(now - before) >= _SMALLEST_SETPOINT_CHANGE_CK:
                self.hold(self.period_s)
                return
        self.setpoint_cdeg = now
        if before != MISSING and abs(now - before) >= _SMALLEST_SETPOINT_CHANGE_CK:
            self._emit("setpoint_change", tick[TIME], 0, {"from_cdeg": before, "to_cdeg": now})
            self.setpoint_moved_ck, self.excused = now - before, True
            self.hold(_AFTER_SETPOINT_S)
            self._add_load(
                _SETPOINT_LOAD_PM_PER_CK * (abs(now - before) if self.modulates() else before - now)
            )

    def _add_load(self, load_pm: int):
        self.extra_load_pm = min(self.extra_load_pm + max(load_pm, 0), _MOST_LOAD_PM)

    def _follow_silence(self, tick: "Sequence[int]"):
        period_s = self.period_s
        late_s = tick[SPAN_S] - period_s
        silent_s = self.silent_s + max(late_s, 0)
        self.silent_s = 0
        if silent_s >= max(_OUTAGE_S, 2 * period_s):
            self._after_outage(silent_s)
        elif period_s <= _SLOW_S:  # the twin's terms look several ticks back
            if silent_s >= period_s:
                self.hold(period_s * (_AFTER_LOST_TICKS if silent_s > period_s else _AFTER_ONE_LOST_TICKS))
            elif 8 * abs(late_s) > period_s or 4 * tick[SAMPLES] < 3 * self.samples_a_tick:
                self.hold(period_s * _AFTER_UNEVEN_TICKS)
        if tick[SAMPLES] != self.samples_a_tick:  # a step at a time, so that one odd tick counts for little
            self.samples_a_tick += 1 if tick[SAMPLES] > self.samples_a_tick else -1

    def _after_outage(self, duration_s: int):
        self.excused = True
        self.hold(max(_AFTER_OUTAGE_S, self.period_s))
        self.unsettle(2 * _UNSETTLED_PM)
        self._add_load(duration_s // _OUTAGE_S_PER_PM)

    def _follow_compressor(self, tick: "Sequence[int]"):
        share, last_share, period_s = tick[COMPRESSOR], self.last_share, self.period_s
        self.duty_ppm += (1000 * share - self.duty_ppm) // (
            _DUTY_S // period_s if 2 * period_s < _DUTY_S else 2
        )
        if 0 < share < FULL_PM and 0 < last_share < FULL_PM:
            self.part_load_ticks += 1
        if share == 0 and last_share > 0:
            self.stops += 1
        if share != last_share and (self.samples_a_tick > 1 or abs(share - last_share) >= FULL_PM):
            self.same_ticks = 0
        elif self.same_ticks < _MOST_SAME_TICKS:
            self.same_ticks += 1
        if self.same_ticks >= 2:
            self.steady_ticks[share > 0] += 1
        self.last_share = share
        self.running_s = self.running_s + period_s if share > 0 and not tick[STARTS] else 0
        if share <= 0:
            self._rest(tick, period_s)
        elif self.resting_s:
            rest_s, self.resting_s = min(self.resting_s, self._long_rest_s()), 0
            self.usual_rest_s += (rest_s - self.usual_rest_s) // _USUAL_RESTS
            ticks = _MEMORY_RESTS * self.usual_rest_s // period_s
            self.memory_ticks = min(max(ticks, _SHORTEST_MEMORY_TICKS), _LONGEST_MEMORY_TICKS)

    def _long_rest_s(self) -> int:
        return max(_OUTAGE_S, 3 * self.usual_rest_s, _LONG_REST_TICKS * self.period_s)

    def _rest(self, tick: "Sequence[int]", period_s: int):
        self.resting_s = resting_s = self.resting_s + period_s
        if resting_s < _MODULATING_LONG_REST_S:
            return
        under_load = self.duty_ppm > _IDLE_PPM and self.modulates()
        if under_load or (resting_s >= _OUTAGE_S and resting_s >= self._long_rest_s()):
            self._after_outage(period_s)  # unplugged, switched off, or a defrost that has no flag
        if resting_s >= _STOPPED_S and 0 <= resting_s - max(_STOPPED_S, 6 * self.usual_rest_s) < period_s:
            self._emit("stopped", tick[TIME], 0, {"duration_s": resting_s, "air_cdeg": tick[T_IN]})
