"""Takes a sample from the sources when one is due, and carries it to the thermal monitor."""

from array import array

from coldtwin_node import files
from coldtwin_node.halves import LONGEST_WAIT_MS, Half
from coldtwin_node.samples import COMPRESSOR, MISSING, SAMPLE_WIDTH, T_IN, TIME
from coldtwin_node.viper import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from coldtwin_node.boards import Source
    from coldtwin_node.node import Node

_SILENT_SAMPLES = const(3)


class ThermalHalf(Half):
    kind = "thermal"

    def __init__(self, node: "Node", failures: int) -> None:
        super().__init__(node, failures)
        self.sources: "list[Source]" = []
        self.row = array("i", [MISSING] * SAMPLE_WIDTH)
        self._empty_row = array("i", self.row)
        self._state_path = node.root + "/thermal.state"
        self.due_s = 0
        self.schedule: "Callable[[], int] | None" = None  # gives each next due time, in place of `poll_s`
        self.samples = self._silent_samples = 0
        self.sampling = False
        self._powered: "bool | None" = None
        self._started_s = self._interval_s = self._heard_s = 0

    def _open(self) -> bool:
        self.sources = self._node.board.sources(self._node.settings)
        if not self.schedule:
            self.due_s = min(self.due_s, self._clock.seconds + 1)
        return bool(self.sources)

    def _close(self) -> None:
        self.sources, self.sampling = [], False

    def monitor_for(self, settings: "dict[str, Any]", model: "Any", emit: "Any") -> "Any":
        if settings["thermal_method"] == "default":
            # From the bottom up: five nested imports under a client's command overflow a Pico W's 8 KB stack.
            for name in ("twin", "cooling"):
                __import__("coldtwin_node.thermal." + name)
        from coldtwin_node.thermal.monitor import ThermalMonitor

        if model:
            model.between_slices = self._node.motion.poll
        return ThermalMonitor(settings, model, emit, self._node.journal.add_reading)

    def _resume(self) -> None:
        state = files.read(self._state_path)
        if state and not self.has_fallen_back():
            try:
                self.monitor.restore(state)
            except ValueError:
                files.remove(self._state_path)
                self._node.log("node_fault", {"cause": "relearning"})

    def save(self) -> None:
        """Keeps what was learned. A fallback monitor has learned nothing, and must not overwrite it."""
        try:
            if self.monitor and not self.has_fallen_back():
                files.write(self._state_path, self.monitor.snapshot())
        except (OSError, MemoryError) as error:  # a monitor that cannot be saved can still watch
            self._node.journal.write_errors += 1
            self._node.short_of_ram |= isinstance(error, MemoryError)
        except Exception as error:
            self.fail(error)

    def _wind_up(self) -> None:
        self.save()

    def forget(self) -> None:
        if self.monitor:
            self.monitor.finish()
        files.remove(self._state_path)
        self.release()

    def awaits_reply(self) -> bool:
        return self.sampling and getattr(self.sources[0], "busy", False)

    def powered(self) -> "bool | None":
        """Whether the unit has power, if a sample is recent enough to tell."""
        is_recent = self._clock.seconds - self._started_s <= 2 * self._interval_s + 10
        return self._powered if is_recent and self.sources else None

    def poll(self) -> int:
        """Returns how long it can wait, in milliseconds."""
        if not self.sources:
            return LONGEST_WAIT_MS
        clock = self._clock
        try:
            if not self.sampling and clock.seconds >= self.due_s:
                self._begin_sample()
            if self.sampling:
                wait_ms = 0
                for source in self.sources:
                    wanted_ms = source.poll(clock.ticks_ms)
                    if wanted_ms and not 0 < wait_ms < wanted_ms:
                        wait_ms = wanted_ms
                if wait_ms:
                    return wait_ms
                self._end_sample()
        except Exception as error:
            self.fail(error)
        return min(self.due_s - clock.seconds, 60) * 1000 - clock.ms

    def _begin_sample(self) -> None:
        clock = self._clock
        self._interval_s, self._started_s = clock.seconds - self._started_s, clock.seconds
        self.due_s = self.schedule() if self.schedule else clock.seconds + self._node.settings["poll_s"]
        self.sampling = True
        for source in self.sources:
            source.start(clock.ticks_ms)

    def _end_sample(self) -> None:
        row = self.row
        self.sampling = False
        self.samples += 1
        row[:] = self._empty_row
        for source in self.sources:
            source.fill(row)
        # Only the first source can be a controller. The node's own probes run on its battery.
        answering = getattr(self.sources[0], "answering", None)
        self._powered = True if answering is None and row[COMPRESSOR] > 0 else answering
        if answering is False:
            self._silent_samples += 1
            if self._silent_samples == _SILENT_SAMPLES:
                self._node.log("power_off", {"silent_s": self._clock.seconds - self._heard_s})
        else:
            if self._silent_samples >= _SILENT_SAMPLES:
                self._node.log("power_on", {"duration_s": self._started_s - self._heard_s})
            self._silent_samples, self._heard_s = 0, self._started_s
        row[TIME] = self._started_s
        self.monitor.feed(row, 1)

    def is_blind(self) -> bool:
        return bool(self.sources) and self.samples > 0 and self.row[T_IN] == MISSING
