"""What an on/off unit's load cannot explain: heat from nowhere, a gain, or a run that goes nowhere."""

from coldtwin_node.thermal.evidence import HALF_HOUR, HOUR
from coldtwin_node.thermal.twin import COIL, FULL_PM
from coldtwin_node.viper import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from coldtwin_node.thermal.activity import Activity
    from coldtwin_node.thermal.cooling import Cooling

# Heat is in thousandths of the usual load.
_EXTRA_HEAT_PM = const(450)
_WEATHER_HEAT_PM = const(50)
_WEATHER_HEAT_NO_AMBIENT_PM = const(250)
_MOST_HEALTHY_HEAT_PM = const(500)
_MOST_HEAT_PM = const(10000)
_USUAL_LOAD_TICKS = const(200)

_MOST_GAIN_PM = const(200)

_PROVOKED_PM = const(30)
_STEADY_RUN_S = const(180)
_STRAINING_TICKS = const(3)
_MORE_TICKS_IF_DOORS_UNSEEN = const(2)

_RESTLESS_MEMORIES = const(2)  # of the unit's `memory_ticks`
_USUAL_DUTY_RESTING_TICKS = const(40)
_MOST_SPARING_PM = const(800)  # of duty, in a unit that should still get its rests
_STALLED_CK = const(40)  # over where its runs used to end


class Load:
    def __init__(self) -> None:
        self.heat = self.usual_heat = self.usual_load = 0  # all times 256
        self.usual_duty_ppm = self.longest_run_s = self.rested_air = 0
        self._provoked, self._strained_ticks = True, 0

    def extra_heat(self, cooling: "Cooling", unit: "Activity") -> "dict[str, Any] | None":
        """Heat that comes whether or not the compressor runs; or a probe that has drifted."""
        twin = cooling.twin
        self.heat += ((twin.shortfall << 8) - self.heat) // unit.memory_ticks
        load = self.usual_load if 2 * self.usual_load > cooling.usual_swing else cooling.usual_swing // 2
        heat_pm = self.heat // (load // 1000 + 1)
        if not cooling.trained:
            ticks = min(cooling.judged_ticks, unit.scatter_ticks)
            self.usual_load += (cooling.mean_effect - self.usual_load) // min(ticks, _USUAL_LOAD_TICKS)
            self.usual_heat += ((min(abs(heat_pm), _MOST_HEALTHY_HEAT_PM) << 8) - self.usual_heat) // ticks
            return None
        if -_EXTRA_HEAT_PM < heat_pm < _EXTRA_HEAT_PM or unit.last_share <= 0:
            return None
        novelty_pm = cooling.novelty.total_pm
        limit_pm = _EXTRA_HEAT_PM + 4 * novelty_pm + (self.usual_heat >> 6)
        if twin.view == COIL:
            heat_pm = abs(heat_pm)
        else:  # sun, weather and cargo are load too
            weather_pm = _WEATHER_HEAT_PM if twin.has_ambient else _WEATHER_HEAT_NO_AMBIENT_PM
            limit_pm += 3 * unit.extra_load_pm + 6 * novelty_pm + weather_pm
        if heat_pm <= limit_pm:
            return None
        heat_pm = min(heat_pm, _MOST_HEAT_PM)
        return {"cause": "heat_or_probe", "unexplained_pm": heat_pm, "threshold_pm": limit_pm}

    def too_strong(self, cooling: "Cooling") -> "dict[str, Any] | None":
        """No unit gains this much: a probe has shifted, as it can unseen while the box is unplugged."""
        gain_pm = -max(cooling.spans.loss_pm[HALF_HOUR], cooling.spans.loss_pm[HOUR])
        limit_pm = _MOST_GAIN_PM + cooling.novelty.total_pm
        if gain_pm <= limit_pm or not cooling.trained:
            return None
        return {"cause": "heat_or_probe", "gain_pm": gain_pm, "threshold_pm": limit_pm}

    def strains(self, cooling: "Cooling", unit: "Activity", sees_doors: bool) -> "dict[str, Any] | None":
        """Mid-run there is no switch to measure by, but air that stops falling for no reason is a sign."""
        if unit.extra_load_pm > _PROVOKED_PM or (unit.unsettled_pm > _PROVOKED_PM and not cooling.flat_out):
            self._provoked = True
        elif not unit.running_s:
            self._provoked = False
        steady = unit.running_s >= _STEADY_RUN_S and cooling.trained and not self._provoked
        short = steady and cooling.surprise << 8 > 2 * cooling.noise + cooling.usual_swing // 10
        stalled = short and cooling.twin.air_1 >= cooling.twin.air_2 - 256
        self._strained_ticks = self._strained_ticks + 1 if stalled else 0
        ticks = _STRAINING_TICKS if sees_doors else _STRAINING_TICKS + _MORE_TICKS_IF_DOORS_UNSEEN
        if self._strained_ticks < ticks:
            return None
        stalled_s, limit_s = self._strained_ticks * unit.period_s, ticks * unit.period_s
        return {"cause": "weak_cooling", "stalled_s": stalled_s, "threshold_s": limit_s}

    def never_rests(self, cooling: "Cooling", unit: "Activity") -> "dict[str, Any] | None":
        """The air says little once it stops cycling, but a unit with capacity to spare has no cause to."""
        if not unit.running_s:
            self.usual_duty_ppm += (unit.duty_ppm - self.usual_duty_ppm) // _USUAL_DUTY_RESTING_TICKS
            self.rested_air = unit.coldest_air
        limit_s = _RESTLESS_MEMORIES * unit.memory_ticks * unit.period_s
        if unit.running_s < limit_s:
            return None
        twin, expected_pm = cooling.twin, self.usual_duty_ppm // 1000
        spares = expected_pm + unit.extra_load_pm + 2 * cooling.novelty.total_pm <= _MOST_SPARING_PM
        if not spares or twin.is_falling() or twin.air_over_6 - self.rested_air < _STALLED_CK << 8:
            return None
        if not cooling.trained:
            self.longest_run_s = max(self.longest_run_s, unit.running_s)
        limit_s = max(limit_s, 2 * self.longest_run_s)
        if unit.running_s < limit_s:
            return None
        finding = {"cause": "weak_cooling", "duty_pm": FULL_PM, "expected_duty_pm": expected_pm}
        finding.update({"duration_s": unit.running_s, "threshold_s": limit_s})
        return finding
