"""A virtual node's radio: a Bumble peripheral, which clients in any process reach through a socket.

A folder stands for the air. Each running radio keeps a link to its socket there, and gives whoever opens
that socket a virtual Bluetooth adapter (HCI) within range of it.
"""

import asyncio
import os
import tempfile
import threading
from collections import deque
from collections.abc import Coroutine, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import platformdirs
from bumble import hci, ll
from bumble.controller import Controller
from bumble.core import BaseBumbleError
from bumble.device import Connection, Device
from bumble.gatt import Characteristic, CharacteristicValue, Service
from bumble.link import LocalLink
from bumble.transport.common import AsyncPipeSink, PacketParser, StreamPacketSink

from coldtwin_node.link import radio

_QUEUE_LIMIT = 128
_ADVERTISING_INTERVAL_MS = 50
_LONGEST_DATA_PACKET = 251  # with Bluetooth 4.2's data length extension


def shared_air() -> Path:
    """Where `coldtwin virtual` advertises, and `--via virtual` listens."""
    return platformdirs.user_data_path("coldtwin") / "air"


async def end_tasks(tasks: Iterable[asyncio.Task[Any]]) -> None:
    ending = list(tasks)
    for task in ending:
        task.cancel()
    await asyncio.gather(*ending, return_exceptions=True)


class VirtualRadio:
    """A `coldtwin_node.link.radio.Radio`, callable from any one thread while Bumble runs in its own."""

    def __init__(self, folder: Path | None = None, mtu: int = 247) -> None:
        self.via = f"virtual:{folder}" if folder else "virtual"
        """What a client is given to find this radio."""
        self.connection = 0
        self._folder = folder or shared_air()
        self._largest_mtu = mtu
        self._connections_made = 0
        self._central: Connection | None = None
        self._writes: deque[bytes] = deque()
        self._pending = threading.Event()
        self._beacon = b""
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._jobs: asyncio.Queue[Coroutine[Any, Any, None]] = asyncio.Queue()

    def __enter__(self) -> Self:
        # The socket itself lives in a short path, since the kernel allows it only about 100 bytes.
        self._scratch = tempfile.TemporaryDirectory(prefix="coldtwin-")
        socket = Path(self._scratch.name, "hci")
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(socket), self._loop).result()
        self._folder.mkdir(parents=True, exist_ok=True)
        self._entry = self._folder / f"{os.getpid()}-{socket.parent.name}.radio"
        self._entry.symlink_to(socket)
        return self

    def __exit__(self, *_: object) -> None:
        self._entry.unlink(missing_ok=True)
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._scratch.cleanup()

    @property
    def mtu(self) -> int:
        central = self._central
        return central.att_mtu if central else 23

    def wait(self, timeout_s: float) -> None:
        """Returns as soon as a write is unread, or a central has come or gone since the last call."""
        if not self._writes:
            self._pending.wait(timeout_s)
        self._pending.clear()

    def receive(self) -> bytes | None:
        try:
            return self._writes.popleft()
        except IndexError:
            return None

    def send(self, fragment: bytes | memoryview) -> bool:
        self._submit(self._notify(self._central, self._smp, bytes(fragment)))
        return True

    def advertise(self, name: str, beacon: bytes) -> None:
        self._submit(self._show(name, beacon))

    def disconnect(self) -> None:
        self._submit(self._drop(self._central))

    def _submit(self, job: Coroutine[Any, Any, None]) -> None:
        self._loop.call_soon_threadsafe(self._jobs.put_nowait, job)

    async def _start(self, socket: Path) -> None:
        self._link = LocalLink()
        controller = self._new_controller()
        address = hci.Address.generate_static_address()
        self._device = Device.with_hci("node", address, controller, AsyncPipeSink(controller))
        self._device.gatt_server.max_mtu = self._largest_mtu
        can, may = Characteristic.Properties, Characteristic.Permissions
        self._smp = Characteristic(
            radio.SMP_CHARACTERISTIC,
            can.WRITE_WITHOUT_RESPONSE | can.NOTIFY,
            may.WRITEABLE,
            CharacteristicValue(write=self._on_write),
        )
        self._news = Characteristic(
            radio.NEWS_CHARACTERISTIC,
            can.READ | can.NOTIFY,
            may.READABLE,
            CharacteristicValue(read=lambda _: self._beacon),
        )
        self._device.add_services(
            [Service(radio.SMP_SERVICE, [self._smp]), Service(radio.NEWS_SERVICE, [self._news])]
        )
        self._device.on("connection", self._on_connection)
        await self._device.power_on()
        self._server = await asyncio.start_unix_server(self._lend_adapter, socket)
        self._worker = asyncio.create_task(self._run_jobs())

    async def _stop(self) -> None:
        self._server.close()
        await end_tasks(task for task in asyncio.all_tasks() if task is not asyncio.current_task())
        while not self._jobs.empty():
            self._jobs.get_nowait().close()

    async def _run_jobs(self) -> None:
        while True:
            job = await self._jobs.get()
            with suppress(BaseBumbleError):  # the central left first
                await job

    def _new_controller(self) -> Controller:
        controller = Controller("virtual", link=self._link)
        controller.le_acl_data_packet_length = _LONGEST_DATA_PACKET
        return controller

    async def _lend_adapter(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        controller = self._new_controller()
        controller.host = StreamPacketSink(writer.transport)
        parser = PacketParser(controller)
        try:
            with suppress(ConnectionError, asyncio.CancelledError):
                while data := await reader.read(65536):
                    parser.feed_data(data)
        finally:
            # A killed client says no goodbye: its connection times out.
            for connection in controller.le_connections.values():
                connection.send_ll_control_pdu(ll.TerminateInd(hci.HCI_ErrorCode.CONNECTION_TIMEOUT_ERROR))
            controller.host = None
            self._link.remove_controller(controller)
            writer.close()

    def _on_connection(self, central: Connection) -> None:
        central.on("disconnection", self._on_disconnection)
        self._writes.clear()
        self._central = central
        self._connections_made += 1
        self.connection = self._connections_made
        self._pending.set()

    def _on_disconnection(self, _reason: int) -> None:
        self._central = None
        self.connection = 0
        self._pending.set()
        self._jobs.put_nowait(self._resume_advertising())

    def _on_write(self, _central: Connection, fragment: bytes) -> None:
        if len(self._writes) < _QUEUE_LIMIT:
            self._writes.append(fragment)
        self._pending.set()

    async def _notify(self, central: Connection | None, characteristic: Characteristic, value: bytes) -> None:
        if central and central is self._central:
            await self._device.notify_subscriber(central, characteristic, value)

    async def _show(self, name: str, beacon: bytes) -> None:
        self._beacon = beacon
        self._device.advertising_data, self._device.scan_response_data = radio.payloads(name, beacon)
        await self._notify(self._central, self._news, beacon)
        await self._resume_advertising()

    async def _resume_advertising(self) -> None:
        if not self._central:
            await self._device.start_advertising(
                advertising_interval_min=_ADVERTISING_INTERVAL_MS,
                advertising_interval_max=_ADVERTISING_INTERVAL_MS,
            )

    async def _drop(self, central: Connection | None) -> None:
        if central and central is self._central:
            await central.disconnect()
