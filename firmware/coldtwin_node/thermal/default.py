"""The default method: learns a unit, runs every check on it, and turns their findings into episodes."""

from coldtwin_node.samples import (
    COMPRESSOR,
    DEFROST,
    MISSING,
    SAMPLE_WIDTH,
    T_AMB,
    T_IN,
    T_SET,
    T_SUPPLY,
    TIME,
)
from coldtwin_node.thermal.activity import Activity
from coldtwin_node.thermal.checks import Defrosts, Holding, Probe, Starts
from coldtwin_node.thermal.cooling import Cooling
from coldtwin_node.thermal.pattern import SLOWEST_S, Pattern
from coldtwin_node.thermal.ticks import SPAN_S, TICK_S
from coldtwin_node.thermal.twin import NAMES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from coldtwin_node.events import Emit
    from coldtwin_node.inference import Model

_CLEAR_S = 4 * 3600
_SLOW_CLEAR_S = 18 * 3600  # a slight loss can hide behind the cool half of a day
_WRONG_SETPOINT_CK = 50
_WRONG_SETPOINT_S = 600
_NEW_CARGO_CK = 600  # a setpoint that moves this far makes what was learned useless
_NEW_CARGO_S = 3 * 86400  # and so does a silence this long
_WORSE_PM = 250
_VAGUE = ("heat_or_probe", "not_holding", "erratic")  # these add nothing to an episode that has a cause


class DefaultMethod:
    def __init__(self, settings: "dict[str, Any]", model: "Model | None", emit: "Emit") -> None:
        self._settings, self._model, self._emit = settings, model, emit
        self._parts = settings.get("thermal_parts")  # only the ablation sets this
        self.unit = Activity(emit)
        self.causes: "list[str]" = []
        self.reported_loss_pm = self.clear_s = self.wrong_setpoint_s = 0
        self.expected_cdeg = self.cooling_pm = self.level_cdeg = MISSING
        self._start_learning()

    def _start_learning(self):
        self.learning = True
        self.learned_s = 0
        self.heard = [False] * SAMPLE_WIDTH
        self.return_probe, self.supply_probe = Probe(T_IN), Probe(T_SUPPLY)
        self.holding, self.starts, self.defrosts = Holding(), Starts(), Defrosts()
        self.cooling, self.pattern = Cooling(self._settings["learn_s"]), Pattern(self._model)

    @property
    def faulty(self) -> bool:
        return bool(self.causes) or self.wrong_setpoint_s >= _WRONG_SETPOINT_S

    def step(self, tick: "Sequence[int]", period_s: int, high_cdeg: "int | None"):
        unit, learning = self.unit, self.learning
        silent_s = unit.silent_s + tick[SPAN_S]
        booked_cdeg = self._settings["setpoint_cdeg"]
        unit.step(tick, period_s, booked_cdeg)
        self.expected_cdeg = self.cooling_pm = MISSING
        findings = [
            self.return_probe.step(tick, unit, learning),
            self.supply_probe.step(tick, unit, learning),
        ]
        if tick[T_IN] != MISSING:
            new_cargo = (
                silent_s >= _NEW_CARGO_S or not -_NEW_CARGO_CK < unit.setpoint_moved_ck < _NEW_CARGO_CK
            )
            if new_cargo and not self.causes:
                self._start_learning()
            self._check_machinery(tick, findings)
            if booked_cdeg is not None or self.wrong_setpoint_s:
                self._check_setpoint(tick, booked_cdeg)
        if self.learning and (self.learned_s or tick[T_IN] != MISSING):
            findings.append(self._learn(tick))
        if any(findings):
            self._raise(tick, [finding for finding in findings if finding], high_cdeg)
        elif self.causes:
            self._await_recovery(tick)

    def _check_machinery(self, tick: "Sequence[int]", findings: "list[Any]"):
        unit, cooling, learning = self.unit, self.cooling, self.learning
        was_trained = cooling.trained
        weak = cooling.step(tick, unit, learning, bool(self.causes))
        if cooling.trained and not was_trained:  # late, as after a long pull-down
            self._announce(tick[TIME], None)
        if weak and cooling.upset.active and not self.causes:
            for probe in (self.return_probe, self.supply_probe):
                weak = probe.stuck() or weak  # to the twin, a stuck probe looks like no cooling
        findings += (
            self.starts.step(tick, unit, learning),
            self.defrosts.step(tick, unit, learning),
            weak,
            self.holding.step(tick, unit, learning),
        )
        if self._parts == "autoencoder":
            del findings[:]
        if self._parts != "twin" and unit.period_s <= SLOWEST_S:
            findings.append(self.pattern.step(tick, unit, cooling, learning or cooling.is_learning()))
        if not learning:
            self.level_cdeg = self.holding.level_cdeg(unit)
        self.cooling_pm = cooling.strength_pm()
        if self.causes:  # the twin looks one tick ahead, so it would follow the air wherever it went
            self.expected_cdeg = self.level_cdeg
        elif cooling.trained and not unit.hold_s:
            self.expected_cdeg = cooling.twin.expected_cdeg

    def _check_setpoint(self, tick: "Sequence[int]", booked: "int | None"):
        """Its own episode, since it has nothing to do with the machinery."""
        shown = tick[T_SET]
        if shown == MISSING:
            return
        was_raised = self.wrong_setpoint_s >= _WRONG_SETPOINT_S
        if booked is None or abs(shown - booked) <= _WRONG_SETPOINT_CK:
            self.wrong_setpoint_s = 0
            if was_raised:
                self._emit("recovery", tick[TIME], 0, {"cause": "wrong_setpoint"})
        elif not was_raised:
            self.wrong_setpoint_s += min(self.unit.period_s, _WRONG_SETPOINT_S // 2)
            if self.wrong_setpoint_s >= _WRONG_SETPOINT_S:
                fields = {"cause": "wrong_setpoint", "booked_cdeg": booked, "setpoint_cdeg": shown}
                fields["threshold_ck"] = _WRONG_SETPOINT_CK
                self._report("fault", tick, fields, True)

    def _learn(self, tick: "Sequence[int]") -> "dict[str, Any] | None":
        for channel in range(SAMPLE_WIDTH):
            if tick[channel] != MISSING:
                self.heard[channel] = True
        self.learned_s += tick[SPAN_S]
        if self.learned_s < self._settings["learn_s"] or tick[T_IN] == MISSING:
            return None
        self.learning = False
        self.cooling.finish_learning(self.unit.period_s)
        self._announce(tick[TIME], self.learned_s)
        self._say_unchecked(tick[TIME])
        return self.holding.never_reached()

    def _announce(self, at_s: int, duration_s: "int | None"):
        view = self.cooling.twin.view
        twin = NAMES[view] if view is not None and self.cooling.trained else None
        self._emit("commissioned", at_s, 0, {"twin": twin, "duration_s": duration_s})

    def finish(self, at_s: int):
        if self.learning:
            self._emit("unchecked", at_s, 0, {"reason": "learning" if self.learned_s else "no_air"})
            self._say_unchecked(at_s)

    def _say_unchecked(self, at_s: int):
        heard, unit = self.heard, self.unit
        for reason, applies in (
            ("no_compressor", not heard[COMPRESSOR]),
            ("no_twin", heard[COMPRESSOR] and not self.learning and not self.cooling.trained),
            ("no_ambient", heard[COMPRESSOR] and not heard[T_AMB]),
            ("no_setpoint", unit.setpoint_cdeg == MISSING),
            ("no_defrost", not heard[DEFROST]),
            ("slow_samples", unit.samples_a_tick < 2 and self.learned_s > 2 * TICK_S),
            ("slow_for_model", unit.period_s > SLOWEST_S),
            ("no_model", self._model is None),
        ):
            if applies and self.learned_s:
                self._emit("unchecked", at_s, 0, {"reason": reason})

    def _raise(self, tick: "Sequence[int]", findings: "list[dict[str, Any]]", high_cdeg: "int | None"):
        """An episode's first finding is a fault. Another cause, or a much greater loss, is an update."""
        causes = self.causes
        self.clear_s = 0
        for finding in findings:
            cause, loss_pm = finding["cause"], finding.get("loss_pm")
            if loss_pm is None:
                is_news = cause not in causes and cause not in _VAGUE
            else:
                is_news = loss_pm >= self.reported_loss_pm + _WORSE_PM and "probe" not in "".join(causes)
            if causes and not is_news:
                continue
            kind = "fault_update" if causes else "fault"
            self.reported_loss_pm = loss_pm or self.reported_loss_pm
            if cause not in causes:
                causes.append(cause)
            if "limit_in_h" not in finding and cause in ("no_cooling", "not_holding"):
                finding["limit_in_h"] = self.holding.hours_until(high_cdeg)
            sure = len(findings) > 1 or cause.startswith("probe") or (loss_pm or 0) >= _WORSE_PM
            self._report(kind, tick, finding, sure)

    def _report(self, kind: str, tick: "Sequence[int]", fields: "dict[str, Any]", sure: bool):
        fields["confidence"] = "high" if sure else "medium"
        fields["air_cdeg"] = None if tick[T_IN] == MISSING else tick[T_IN]
        fields["model"] = self._model and self._model.name
        self._emit(kind, tick[TIME], 0, fields)

    def _await_recovery(self, tick: "Sequence[int]"):
        """Only time in which a fault could have shown counts."""
        unclear = self.holding.warm_s or self.cooling.may_be_weak() or self.pattern.is_uneasy()
        if tick[T_IN] != MISSING and not (self.unit.hold_s or unclear):
            self.clear_s += self.unit.period_s
            if self.clear_s >= (_SLOW_CLEAR_S if self.causes[0] == "gradual_loss" else _CLEAR_S):
                self._emit("recovery", tick[TIME], 0, {"cause": self.causes[0]})
                self.causes, self.reported_loss_pm = [], 0
