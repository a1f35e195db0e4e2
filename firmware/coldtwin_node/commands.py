"""What a key holder can ask of the node. The link has already checked the seal.

A refusal is `{"error": code}`, and changes nothing.
"""

import hashlib
import os

from coldtwin_node import files, inference, settings
from coldtwin_node.journal.layout import HEADER_BYTES
from coldtwin_node.link.radio import LEVELS
from coldtwin_node.samples import MISSING
from coldtwin_node.viper import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeAlias

    from coldtwin_node.halves import Half
    from coldtwin_node.node import Node

    Fields: TypeAlias = dict[str, Any]

LARGEST_MODEL_BYTES = const(1 << 20)
LONGEST_NAME = const(64)


def _whole(value: "Any", lowest: int, highest: int) -> int:
    if isinstance(value, bool) or not (isinstance(value, int) and lowest <= value <= highest):
        raise ValueError
    return value


class Commands:
    def __init__(self, node: "Node") -> None:
        self._node = node
        self._upload_path = node.root + "/models/upload"
        self._uploaded_bytes = 0
        self._digest = hashlib.sha256()
        files.remove(self._upload_path)

    def run(self, name: str, arguments: "Fields") -> "Fields":
        handler = getattr(self, "do_%s" % name, None)
        if handler is None:
            return {"error": "unknown_command"}
        self._node.motion.poll(True)  # most commands write, and the FIFO must last through the stall
        try:
            return handler(arguments) or {}
        except (AttributeError, KeyError, TypeError, ValueError):
            return {"error": "bad_arguments"}
        except OSError:
            return {"error": "flash"}

    def do_status(self, _: "Fields") -> "Fields":
        node = self._node
        health, thermal = node.health, node.thermal
        status = {
            "health": LEVELS[health.level()],
            "board": node.board.name,
            "architecture": inference.architecture(),
            "uptime_s": node.clock.seconds,
            "wall_s": node.clock.wall_s(),
            "acknowledged_through": health.seen_through,
            "unacknowledged": health.unacknowledged(),
            "faulty": bool(thermal.monitor and thermal.monitor.faulty),
            "powered": thermal.powered(),
            "sample": [None if value == MISSING else value for value in thermal.row],
            "radio": node.radio is not None,
            "frames_arriving": node.motion.flowing,
            "battery_mv": health.battery_mv,
            "models": [thermal.model_name, node.motion.model_name],
            "counters": health.counters(),
        }
        status.update({name: node.settings[name] for name in settings.TRIP + ("probes", "contacts")})
        return status

    def do_flush(self, _: "Fields") -> "Fields":
        node = self._node
        node.motion.log_short_gaps(True)
        node.journal.flush()
        index = node.journal.read("index", 0, HEADER_BYTES)
        return {"wall_s": node.clock.wall_s(), "index": index and index[0]}

    def do_clock(self, arguments: "Fields") -> "Fields":
        node, wall_s = self._node, _whole(arguments["wall_s"], 0, 1_000_000_000)
        node.set_clock(wall_s, "client")
        try:
            if node.calendar:
                node.calendar.write(wall_s)
        except OSError:
            node.calendar = None  # or it would put the wrong time back
        return {"kept": node.calendar is not None}

    def do_settings(self, changes: "Fields") -> "Fields":
        node = self._node
        bad = settings.first_bad(dict(node.settings, **changes))
        if bad is not None:
            return {"error": "bad_setting", "setting": bad}
        changed = {name: value for name, value in changes.items() if value != node.settings[name]}
        if changed:
            self._change(changed)
            fields = {name: value for name, value in changed.items() if not isinstance(value, dict)}
            node.log_with_setup("settings", dict(fields, names=", ".join(sorted(changed))))
        return {"changed": sorted(changed)}

    def do_trip(self, arguments: "Fields") -> "Fields | None":
        """What is not given is cleared: the last cargo's limits must not carry over."""
        node = self._node
        trip = {name: arguments.get(name) for name in settings.TRIP}
        bad = settings.first_bad(trip)
        if bad is not None:
            return {"error": "bad_setting", "setting": bad}
        self._change(trip)
        node.thermal.forget()
        node.log_with_setup("trip", {})
        node.thermal.start()
        return None

    def _change(self, changes: "Fields") -> None:
        node = self._node
        updated = dict(node.settings, **changes)
        settings.save(node.root, updated)
        node.settings = updated
        node.settings_need_copy = True
        rewired = any([name in settings.WIRING for name in changes])
        if rewired:
            node.open_calendar()
        if "thermal_method" in changes:
            node.thermal.forget()
        for half in (node.thermal, node.motion):
            if rewired or half.kind + "_method" in changes or (half is node.thermal and "poll_s" in changes):
                half.restart()
        if node.thermal.monitor and not node.thermal.has_fallen_back():
            node.thermal.monitor.configure(updated)

    def do_ack(self, arguments: "Fields") -> "Fields":
        node = self._node
        which = "through" if "through" in arguments else "alert"
        number, by = arguments[which], arguments["by"]
        if not (isinstance(by, str) and len(by) <= LONGEST_NAME):
            raise ValueError
        if not 1 <= _whole(number, 0, 1_000_000_000) <= node.journal.sequence:
            return {"error": "no_such_alert", "newest": node.journal.sequence}
        node.health.acknowledge(number, which == "through")
        node.log("ack", {which: number, "by": by})
        return {"unacknowledged": node.health.unacknowledged()}

    def do_rekey(self, arguments: "Fields") -> None:
        node, secret = self._node, arguments["key"]
        if not isinstance(secret, bytes):
            raise ValueError
        node.journal.rekey(secret, node.save_key)
        node.log("rekey", {})

    def do_model_part(self, arguments: "Fields") -> "Fields | None":
        offset, data = _whole(arguments["offset"], 0, LARGEST_MODEL_BYTES), arguments["data"]
        if not isinstance(data, bytes):
            raise ValueError
        if not offset:
            self._uploaded_bytes, self._digest = 0, hashlib.sha256()
            if "models" not in os.listdir(self._node.root or "/"):
                os.mkdir(self._node.root + "/models")
        if offset != self._uploaded_bytes:
            return {"error": "wrong_offset", "offset": self._uploaded_bytes}
        try:
            with open(self._upload_path, "ab" if offset else "wb") as file:
                files.write_through(file, data)
        except OSError:
            self._drop_upload()
            raise
        self._digest.update(data)
        self._uploaded_bytes += len(data)
        return None

    def do_model_commit(self, arguments: "Fields") -> "Fields":
        node = self._node
        half = {"thermal": node.thermal, "motion": node.motion}[arguments["kind"]]
        try:
            if arguments["size"] != self._uploaded_bytes or arguments["sha256"] != self._digest.digest():
                return {"error": "bad_model", "problem": "checksum"}
            return self._install(half)
        finally:
            self._drop_upload()

    def _install(self, half: "Half") -> "Fields":
        node = self._node
        half.stop()
        half.model, half.retired_model = None, half.model
        try:
            model = self._try_model(half)
            files.replace(self._upload_path, half.model_path)
            half.model = model
        except Exception as error:  # whatever the new code does, the old model comes back
            problem = error.args[0] if isinstance(error, inference.ModelError) else type(error).__name__
            node.log("model_update", {"part": half.kind, "problem": problem})
            return {"error": "bad_model", "problem": problem}
        else:
            node.log("model_update", {"part": half.kind, "model": model.name})
            self.do_settings({half.kind + "_method": model.name.split("-")[1]})
            return {"model": model.name}
        finally:
            half.restart()
            half.retired_model = None

    def _try_model(self, half: "Half") -> inference.Model:
        """It must pass its own checks, and a monitor must accept it."""
        model = inference.load(self._upload_path, half.retired_model)
        kind, method = model.name.split("-")[:2]
        if kind != half.kind or method not in settings.METHODS_WITH_A_MODEL:
            raise inference.ModelError("kind")
        half.monitor_for(dict(self._node.settings, **{kind + "_method": method}), model, lambda *event: None)
        return model

    def _drop_upload(self) -> None:
        self._uploaded_bytes, self._digest = 0, hashlib.sha256()
        files.remove(self._upload_path)
