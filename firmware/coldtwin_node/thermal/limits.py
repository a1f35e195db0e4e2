"""The plain alarms that run whatever the method: air outside its limits, and gaps in the record."""

from coldtwin_node.samples import DEFROST, MISSING, T_IN, TIME
from coldtwin_node.thermal.ticks import SPAN_S, TICK_S

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from coldtwin_node.events import Emit

BAND_CK = 300  # either side of the setpoint, where no limits are given
_OUTSIDE_S = 1800
_DEFROST_GRACE_S = 3600
_BACK_INSIDE_S = 900
_SHORTEST_GAP_S = 300


class Excursions:
    def __init__(self, emit: "Emit") -> None:
        self._emit = emit
        self.side = 0  # +1 above the limits, -1 below
        self.raised = False
        self.extreme_cdeg = self.limit_cdeg = 0
        self.outside_s = self.excused_s = self.inside_s = 0

    def step(self, tick: "Sequence[int]", period_s: int, low_cdeg: "int | None", high_cdeg: "int | None"):
        air = tick[T_IN]
        above = high_cdeg is not None and air > high_cdeg
        side = 1 if above else -1 if low_cdeg is not None and air < low_cdeg else 0
        if not (side or self.side):
            return
        span_s = min(tick[SPAN_S], period_s)  # which leaves out any gap before the tick
        if self.side and side != self.side:
            self.inside_s += span_s
            if side or self.inside_s >= _BACK_INSIDE_S or self.inside_s > self.outside_s:
                self._end(tick[TIME])
        if not side:
            return
        if not self.side:
            self.side, self.extreme_cdeg = side, air
            self.outside_s = self.excused_s = 0
        self.inside_s = 0
        self.outside_s += span_s
        self.limit_cdeg = high_cdeg if above else low_cdeg
        if (air - self.extreme_cdeg) * side > 0:
            self.extreme_cdeg = air
        if tick[DEFROST] > 0:
            self.excused_s = min(self.excused_s + span_s, _DEFROST_GRACE_S)
        if not self.raised and self.outside_s - self.excused_s >= _OUTSIDE_S:
            self.raised = True
            self._report("excursion", tick[TIME])

    def _end(self, at_s: int):
        if self.raised:
            self._report("excursion_end", at_s)
        self.side, self.raised = 0, False

    def _report(self, kind: str, at_s: int):
        fields = {
            "side": "high" if self.side > 0 else "low",
            "extreme_cdeg": self.extreme_cdeg,
            "limit_cdeg": self.limit_cdeg,
            "duration_s": self.outside_s,
        }
        self._emit(kind, at_s, 0, fields)


class Pace:
    """How often ticks come, and the gaps between air temperatures."""

    def __init__(self, emit: "Emit") -> None:
        self._emit = emit
        self._spans_s: "list[int]" = []
        self.period_s = TICK_S
        self.unheard_s = 0

    def step(self, tick: "Sequence[int]"):
        span_s, spans_s = tick[SPAN_S], self._spans_s
        spans_s.append(span_s)
        del spans_s[:-5]
        if span_s != self.period_s:
            self.period_s = sorted(spans_s)[len(spans_s) // 2]
        elif not self.unheard_s and tick[T_IN] != MISSING:
            return
        self.unheard_s += span_s
        if tick[T_IN] != MISSING:
            self.close_gap(tick[TIME])

    def close_gap(self, at_s: int):
        if self.unheard_s >= _SHORTEST_GAP_S and self.unheard_s >= 3 * self.period_s:
            self._emit("gap", at_s, 0, {"duration_s": self.unheard_s})
        self.unheard_s = 0
