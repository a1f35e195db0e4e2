"""How the node itself is doing: its counters, its battery, its hangs, and which alerts have been seen."""

import gc
import json

from coldtwin_node import files
from coldtwin_node.link import radio
from coldtwin_node.viper import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from coldtwin_node.node import Node

_STATE_VERSION = const(1)
_STEADY_AFTER_S = const(600)
_MOST_SINGLE_ACKS = const(64)
_CRASH_QUIET_S = const(3600)
_BUSY_SPAN_S = const(7200)

_LOW_MINUTES = const(3)  # a radio burst or a cold start sags the voltage for less than this
_LOG_BATTERY_EVERY_S = const(6 * 3600)


class Health:
    def __init__(self, node: "Node") -> None:
        self._node, self._clock = node, node.clock
        self._path = node.root + "/node.state"
        self.hangs = self.seen_through = 0
        self._seen_singly: "list[int]" = []
        try:
            version, hangs, through, singly = json.loads(files.read(self._path) or b"")
            if version == _STATE_VERSION and max([through] + singly) <= node.journal.sequence:
                self.hangs, self.seen_through, self._seen_singly = int(hangs), through, singly
            else:  # it is of an erased journal, whose numbers new alerts will take
                files.remove(self._path)
        except (ValueError, TypeError):
            pass  # every alert then counts as unseen, which is the safe mistake
        self.crashes = self.longest_poll_ms = 0
        self._busy_ms = self._busy_since_s = self._low_minutes = 0
        self._node_crashed_s = -_CRASH_QUIET_S
        self.battery_mv: "int | None" = None
        self._battery_logged_s = -_LOG_BATTERY_EVERY_S

    def _save(self) -> None:
        state = [_STATE_VERSION, self.hangs, self.seen_through, self._seen_singly]
        files.write(self._path, json.dumps(state).encode())

    def count_boot(self, after_hang: bool) -> int:
        """Returns how many boots in a row have followed a hang."""
        if after_hang or self.hangs:
            self.hangs = self.hangs + 1 if after_hang else 0
            try:
                self._save()
            except OSError:
                self._node.journal.write_errors += 1
        return self.hangs

    def crash_is_news(self) -> bool:
        """A half soon stops if it keeps failing, but the node's own loop goes on: once an hour is enough."""
        if self._clock.seconds - self._node_crashed_s < _CRASH_QUIET_S:
            return False
        self._node_crashed_s = self._clock.seconds
        return True

    def count_work(self, spent_ms: int) -> None:
        self._busy_ms += spent_ms
        self.longest_poll_ms = max(self.longest_poll_ms, spent_ms)

    def acknowledge(self, number: int, and_earlier: bool) -> None:
        seen = self._seen_singly
        if and_earlier:
            self.seen_through = max(self.seen_through, number)
        elif number not in seen:
            seen.append(number)
        while self.seen_through + 1 in seen:
            self.seen_through += 1
        self._seen_singly = sorted([each for each in seen if each > self.seen_through])[:_MOST_SINGLE_ACKS]
        self._save()

    def unacknowledged(self) -> int:
        return self._node.journal.sequence - self.seen_through - len(self._seen_singly)

    def level(self) -> int:
        node = self._node
        thermal, motion = node.thermal, node.motion
        if thermal.monitor and thermal.monitor.faulty:
            return radio.FAULT
        if self.unacknowledged():
            return radio.ALERT
        watching = thermal.monitor or motion.monitor
        if not watching or thermal.impaired or motion.impaired or motion.lost or thermal.is_blind():
            return radio.DEGRADED
        if self._low_minutes >= _LOW_MINUTES or node.journal.lost:
            return radio.DEGRADED
        return radio.LEARNING if thermal.monitor and thermal.monitor.learning else radio.HEALTHY

    def check(self) -> None:
        """Once a minute."""
        now_s = self._clock.seconds
        if now_s - self._busy_since_s >= _BUSY_SPAN_S:  # the share follows the last hour or two
            self._busy_ms >>= 1
            self._busy_since_s += (now_s - self._busy_since_s) >> 1
        self._check_battery(now_s)
        if self.hangs and now_s >= _STEADY_AFTER_S:
            self.count_boot(False)

    def _check_battery(self, now_s: int) -> None:
        node = self._node
        battery_mv = self.battery_mv = node.board.battery_mv(node.settings)
        if battery_mv is None:
            return
        if now_s - self._battery_logged_s >= _LOG_BATTERY_EVERY_S:
            self._battery_logged_s = now_s
            node.log("battery", {"battery_mv": battery_mv})
        limit_mv = node.settings["battery_low_mv"] or 0
        if battery_mv < limit_mv:
            self._low_minutes += 1
            if self._low_minutes == _LOW_MINUTES:
                node.log("low_battery", {"battery_mv": battery_mv, "limit_mv": limit_mv})
        elif self._low_minutes < _LOW_MINUTES or battery_mv > limit_mv + limit_mv // 20:
            self._low_minutes = 0

    def counters(self) -> "dict[str, Any]":
        node = self._node
        return {
            "busy_pm": self._busy_ms // max(self._clock.seconds - self._busy_since_s, 1),
            "longest_poll_ms": self.longest_poll_ms,
            "samples": node.thermal.samples,
            "source_errors": sum([source.errors for source in node.thermal.sources]),
            "frames": node.motion.frames,
            "motion_gaps": node.motion.gaps,
            "crashes": self.crashes,
            "write_errors": node.journal.write_errors,
            "records_lost": node.journal.lost,
            "refused": node.link.refused,
            "free_bytes": gc.mem_free() if hasattr(gc, "mem_free") else None,
        }
