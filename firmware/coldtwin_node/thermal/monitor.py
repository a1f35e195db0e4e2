"""The thermal side of a node: samples in; readings, alarms and the chosen method's faults out."""

import hashlib
from array import array

from coldtwin_node import cbor
from coldtwin_node.samples import (
    COOLING,
    EXPECTED,
    MISSING,
    READING_WIDTH,
    SAMPLE_WIDTH,
    T_AMB,
    T_IN,
    T_SET,
    TIME,
)
from coldtwin_node.thermal.limits import BAND_CK, Excursions, Pace
from coldtwin_node.thermal.ticks import SAMPLES, SPAN_S, Ticker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from coldtwin_node.events import Emit
    from coldtwin_node.inference import Model

SNAPSHOT_VERSION = 3


class ThermalMonitor:
    def __init__(
        self,
        settings: "dict[str, Any]",
        model: "Model | None",
        emit: "Emit",
        record: "Callable[[array[int]], object]",
    ) -> None:
        self._settings, self._model, self._emit, self._record = dict(settings), model, emit, record
        self._ticker: "Ticker | None" = None
        self._reading = array("i", [MISSING] * READING_WIDTH)
        self._pace = Pace(emit)
        self._excursions = Excursions(emit)
        self._start_method()

    def _start_method(self):
        name = self._settings["thermal_method"]
        self._learns = name == "default"
        if self._learns:
            from coldtwin_node.thermal.default import DefaultMethod as Method
        elif name == "paper":
            from coldtwin_node.thermal.paper import PaperMethod as Method
        else:
            from coldtwin_node.thermal.paper import ThresholdMethod as Method
        self.method: "Any" = Method(self._settings, self._model, self._emit)

    def configure(self, settings: "dict[str, Any]"):
        changes_method = settings["thermal_method"] != self._settings["thermal_method"]
        self._settings.update(settings)  # in place, since the method reads the same dict
        if changes_method:
            self._start_method()

    @property
    def faulty(self) -> bool:
        return self._excursions.raised or self.method.faulty

    @property
    def learning(self) -> bool:
        return self._learns and self.method.learning

    def feed(self, rows: "Any", count: int):
        if not count:
            return
        if self._ticker is None:
            self._ticker = Ticker(rows[TIME])
        ticker, first = self._ticker, 0
        while first < count:
            stop = ticker.gather(rows, first, count)
            if not self._learns:
                self.method.feed(rows, first, stop)
            if ticker.tick[SPAN_S]:
                self._reading[:SAMPLE_WIDTH] = ticker.tick[:SAMPLE_WIDTH]
                self._step(list(ticker.tick), rows, (stop - 1) * SAMPLE_WIDTH)
            first = stop

    def _step(self, tick: "list[int]", rows: "Any", last: int):
        pace, reading = self._pace, self._reading
        pace.step(tick)
        low_cdeg, high_cdeg = self._limits(tick)
        if self._learns:
            self.method.step(tick, pace.period_s, high_cdeg)
        if tick[T_IN] != MISSING:
            self._excursions.step(tick, pace.period_s, low_cdeg, high_cdeg)
        if tick[SAMPLES] == 1:  # a slow logger's every value is evidence, believed or not
            for channel in range(T_IN, T_AMB + 1):
                reading[channel] = rows[last + channel]
        reading[EXPECTED] = self.method.expected_cdeg
        reading[COOLING] = self.method.cooling_pm if self._learns else MISSING
        self._record(reading)

    def _limits(self, tick: "list[int]") -> "tuple[int | None, int | None]":
        """Those given; else about the booked setpoint, the controller's, or the level that was learned."""
        settings = self._settings
        low, high, centre = settings["low_cdeg"], settings["high_cdeg"], settings["setpoint_cdeg"]
        if centre is None:
            centre = self.method.level_cdeg if self._learns and tick[T_SET] == MISSING else tick[T_SET]
        if centre == MISSING:
            return low, high
        return centre - BAND_CK if low is None else low, centre + BAND_CK if high is None else high

    def finish(self):
        """The recording ends: says what was left unchecked."""
        at_s = self._reading[TIME]
        self._pace.close_gap(at_s)
        if self._ticker:
            self.method.finish(at_s)

    def snapshot(self) -> bytes:
        """What was learned, and the open alarms. It holds durations but no times, so uptime may restart."""
        method = self._settings["thermal_method"]
        body = cbor.encode([SNAPSHOT_VERSION, method, _state_of(self._excursions), _state_of(self.method)])
        return _checksum(body) + body

    def restore(self, snapshot: bytes):
        """Raises ValueError, and changes nothing, if the snapshot is damaged or from a later version."""
        body = snapshot[4:]
        if _checksum(body) != snapshot[:4]:
            raise ValueError("damaged snapshot")
        stored = cbor.decode(body)
        if stored[0] in range(1, SNAPSHOT_VERSION):
            from coldtwin_node.thermal.upgrade import upgraded

            stored = upgraded(stored)
        if stored[:2] != [SNAPSHOT_VERSION, self._settings["thermal_method"]]:
            raise ValueError("snapshot of another version or method")
        _set_state(self._excursions, stored[2])
        _set_state(self.method, stored[3])


def _checksum(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:4]


def _names(part: "Any") -> "list[str]":
    """A part's lasting state is its public attributes."""
    return sorted(name for name in part.__dict__ if name[0] != "_")


def _state_of(part: "Any") -> "Any":
    if isinstance(part, array):
        return bytes(part)
    if part is None or isinstance(part, (int, bool, str, list, dict)):
        return part
    return [_state_of(getattr(part, name)) for name in _names(part)]


def _set_state(part: "Any", states: "list[Any]"):
    for name, state in zip(_names(part), states):
        old = getattr(part, name)
        if isinstance(old, array):
            old[:] = array("i", state)
        elif old is None or isinstance(old, (int, bool, str, list, dict)):
            setattr(part, name, state)
        else:
            _set_state(old, state)
