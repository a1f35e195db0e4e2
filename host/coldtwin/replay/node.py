"""The firmware in a process of its own, with its controller on a pty and its radio on Bumble."""

import os
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import serial

from coldtwin import runtime as runtimes
from coldtwin.bundle import Bundle, shipped
from coldtwin.compiler import targets
from coldtwin.compiler.packaging import package
from coldtwin.errors import InputError
from coldtwin.keys import new_key, write_key_file
from coldtwin.replay.schedule import Schedule
from coldtwin.runtime import Runtime
from coldtwin.store.timeline import to_wall_s
from coldtwin.virtual.ble import VirtualRadio
from coldtwin.virtual.controller import answer_row_by_row
from coldtwin_node import settings as node_settings
from coldtwin_node.link.radio import BEACON
from coldtwin_node.virtual import script
from coldtwin_node.virtual.controller import REPLAY_PROFILE

_ARCHITECTURES = {"micropython": targets.UNIX, "cpython": targets.CPYTHON}
_HEAP = "16M"  # room for the paper's network
_LONGEST_NAP_S = 0.02
_STDERR = 2


class VirtualNode:
    """Plays a schedule as fast as it can until `live_from_s`, and from then on serves clients."""

    def __init__(
        self,
        schedule: Schedule,
        settings: Mapping[str, Any],
        runtime: Runtime,
        bundles: Mapping[str, Bundle],
        live_from_s: int | None = None,
    ) -> None:
        """Without `live_from_s` it plays everything under the recordings' dates, and then its clock stops.

        With it, the node goes on in real time under today's date, on the shared air and on a cable.
        """
        if not hasattr(os, "openpty"):
            raise InputError("A virtual node needs a pty, which Windows lacks. Run this command under WSL.")
        self.key = new_key()
        self.node_id = self.key.node_id.hex()
        self.cable_path: str | None = None
        self._schedule, self._runtime, self._bundles = schedule, runtime, bundles
        self._stays = live_from_s is not None
        self._live_from_s = schedule.end_s if live_from_s is None else live_from_s
        self._settings = {
            **node_settings.DEFAULTS,
            **settings,
            "profile": REPLAY_PROFILE if schedule.thermal else None,
            "accelerometer": "mpu6050" if schedule.motion else None,
        }
        self._cable: int | None = None
        self._until_ms = 0

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="coldtwin-")))
            # Weeks of journal are thousands of fsyncs, which cost nothing in RAM.
            in_ram = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
            self.flash = Path(
                stack.enter_context(tempfile.TemporaryDirectory(prefix="coldtwin-", dir=in_ram))
            )
            self._stage()
            self.radio = stack.enter_context(VirtualRadio(None if self._stays else self.folder / "air"))
            if self._stays:
                self._open_cable(stack)
            self._start_firmware(stack, self._start_controller(stack))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _stage(self) -> None:
        (self.folder / script.FLASH).symlink_to(self.flash)
        # Alone on the module path: a wheel's neighbours in site-packages could shadow MicroPython's modules.
        (self.folder / "coldtwin_node").symlink_to(runtimes.FIRMWARE_ROOT.resolve() / "coldtwin_node")
        write_key_file(self.flash / "node.key", [self.key])
        (self.flash / "settings.json").write_bytes(node_settings.encode(self._settings))
        (self.flash / "models").mkdir()
        for kind, slots in (("thermal", self._schedule.thermal), ("motion", self._schedule.motion)):
            method = self._settings[f"{kind}_method"]
            if slots and method in node_settings.METHODS_WITH_A_MODEL:
                bundle = self._bundles.get(kind) or shipped(kind, method)
                (self.flash / "models" / f"{kind}.ctm").write_bytes(
                    package(bundle, _ARCHITECTURES[self._runtime])
                )
        self._schedule.write(self.folder, self._live_from_s, keep_dates=not self._stays)

    def _open_cable(self, stack: ExitStack) -> None:
        import tty

        self._cable, client_end = os.openpty()
        stack.callback(os.close, self._cable)
        stack.callback(os.close, client_end)
        tty.setraw(client_end)
        os.set_blocking(self._cable, False)
        self.cable_path = os.ttyname(client_end)

    def _start_controller(self, stack: ExitStack) -> int:
        """Returns the node's end of the line."""
        node_end, controller_end = os.openpty()
        stack.callback(os.close, node_end)
        stack.callback(os.close, controller_end)
        port = stack.enter_context(serial.Serial(os.ttyname(controller_end)))
        controller = threading.Thread(target=answer_row_by_row, args=(port, self._schedule.answered_rows()))
        controller.start()
        stack.callback(controller.join)
        stack.callback(port.cancel_read)
        stack.callback(port.cancel_write)
        return node_end

    def _start_firmware(self, stack: ExitStack, line: int) -> None:
        self._began_s = time.monotonic()
        wall_s = self._schedule.boot_wall_s()
        if self._stays:
            wall_s = to_wall_s(datetime.now(UTC)) - self._live_from_s
        interpreter = [sys.executable]
        if self._runtime == "micropython":
            interpreter = [str(runtimes.micropython()), "-X", f"heapsize={_HEAP}"]
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self._node = stack.enter_context(ours.makefile("rwb"))
            arguments = (theirs.fileno(), line, bool(self._schedule.thermal), self._stays, wall_s)
            self._process = subprocess.Popen(
                [*interpreter, "-c", f"from coldtwin_node.boards.replay import main; main{arguments}"],
                stdin=subprocess.DEVNULL,
                stdout=_STDERR,
                cwd=self.folder,
                env=os.environ | {"MICROPYPATH": str(self.folder)},
                pass_fds=arguments[:2],
                process_group=0,  # Ctrl-C is for the host, which then stops the node
            )
        stack.callback(self._process.wait)
        stack.callback(self._process.kill)

    def play(self, progress: Callable[[float, float], None] | None = None) -> None:
        """Returns when the node is live."""
        self._relay_until_idle(progress)
        if progress:
            progress(1, 1)

    def serve(self, is_done: Callable[[], bool]) -> None:
        """Carries clients' requests to the node, and its replies back."""
        radio, connection = self.radio, 0
        while not is_done():
            radio.wait(min(max(self._until_ms - self._now_ms(), 0) / 1000, _LONGEST_NAP_S))
            news = [(script.WRITE, fragment) for fragment in iter(radio.receive, None)]
            if self._cable is not None:
                with suppress(BlockingIOError):
                    news.append((script.CABLE, os.read(self._cable, 1024)))
            if (
                self._stays
                and not news
                and radio.connection == connection
                and self._now_ms() < self._until_ms
            ):
                continue
            connection = radio.connection
            news.append((script.WAKE, struct.pack(script.WAKE_FIELDS, self._now_ms(), connection, radio.mtu)))
            for message in news:
                script.send(self._node, *message)
            self._node.flush()
            self._relay_until_idle(None)

    def _now_ms(self) -> int:
        lived_s = time.monotonic() - self._began_s if self._stays else 0
        return round((self._live_from_s + lived_s) * 1000)

    def _relay_until_idle(self, progress: Callable[[float, float], None] | None) -> None:
        while True:
            try:
                kind, payload = script.receive(self._node)
            except EOFError:
                raise RuntimeError(f"the node's process ended with status {self._process.wait()}") from None
            if kind == script.WAIT:
                (self._until_ms,) = struct.unpack(script.TIME, payload)
                return
            if kind == script.PROGRESS:
                if progress:
                    progress(struct.unpack(script.TIME, payload)[0] / 1000, self._live_from_s)
            else:
                self._transmit(kind, payload)

    def _transmit(self, kind: int, payload: bytes) -> None:
        if kind == script.NOTIFY:
            self.radio.send(payload)
        elif kind == script.ADVERTISE:
            size = struct.calcsize(BEACON)
            self.radio.advertise(payload[size:].decode(), payload[:size])
        elif kind == script.DISCONNECT:
            self.radio.disconnect()
        elif self._cable is not None:
            with suppress(BlockingIOError):  # nobody is reading the other end
                os.write(self._cable, payload)
