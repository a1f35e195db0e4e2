"""Reaches the one node on a USB serial port."""

import asyncio
import errno
import time
from collections.abc import AsyncGenerator
from contextlib import suppress

import serial

from coldtwin.client.exchange import Exchange
from coldtwin.client.route import LinkLost, Sighting, Unreachable
from coldtwin.errors import InputError
from coldtwin_node.link import smp
from coldtwin_node.link.console import Console

_BAUD = 115200
_READ_S = 0.02
_LINE_PAUSE_S = 0.005  # An ESP32 buffers only two lines.
_ASK_EVERY_S = 1


class Cable:
    is_cable = True
    settle_s = 0.0

    def __init__(self, port: str) -> None:
        self._port = port
        self.silence_advice = (
            f"Check that {port} is a node, and that it is running: unplug it and plug it in."
        )

    async def listen(self) -> AsyncGenerator[Sighting]:
        while True:
            connection, hello = _Connection(self._port), None
            try:
                with suppress(LinkLost):
                    hello = await Exchange().ask(connection, smp.HELLO, {})
            finally:
                await connection.close()
            if sighting := Sighting.from_beacon((hello or {}).get("beacon")):
                yield sighting
            await asyncio.sleep(_ASK_EVERY_S)

    async def connect(self, node: str) -> _Connection:
        return _Connection(self._port)


class _Connection:
    def __init__(self, port: str) -> None:
        self.mtu = Console.mtu
        self._console = Console(self._read, self._write)
        self._serial = open_port(port, "Give --via ble, virtual, or a port")

    async def send(self, frame: bytes) -> None:
        try:
            await asyncio.to_thread(self._console.send, frame)
        except OSError as error:
            raise LinkLost from error

    async def receive(self, timeout_s: float) -> bytes | None:
        deadline = time.monotonic() + timeout_s
        try:
            while not (frame := await asyncio.to_thread(self._console.receive)):
                if time.monotonic() > deadline:
                    break
        except OSError as error:
            raise LinkLost from error
        return frame

    async def close(self) -> None:
        self._serial.close()

    def _read(self) -> bytes:
        return self._serial.read(min(max(1, self._serial.in_waiting), smp.FRAME_LIMIT))

    def _write(self, line: bytes) -> None:
        self._serial.write(line)
        time.sleep(_LINE_PAUSE_S)


def open_port(port: str, advice: str = "Give a port") -> serial.Serial:
    try:
        return serial.Serial(port, _BAUD, timeout=_READ_S, write_timeout=5, exclusive=True)
    except serial.SerialException as error:
        if error.errno == errno.EACCES:
            raise InputError(
                f"{port}: no permission. On Linux, join the dialout group "
                "(`sudo usermod -aG dialout $USER`), then log in again."
            ) from error
        if error.errno in (errno.EBUSY, errno.EAGAIN):
            raise Unreachable(f"{port}: another program is using it. Close that, then try again.") from error
        raise Unreachable(
            f"{port}: cannot be opened as a serial port. {advice} that `mpremote connect list` shows."
        ) from error
