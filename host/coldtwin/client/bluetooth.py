"""Reaches nodes through bleak, on the computer's adapter or on virtual ones."""

import asyncio
import sys
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from bleak import BleakClient, BleakScanner
from bleak.backends.device import BLEDevice
from bleak.exc import BleakBluetoothNotAvailableError, BleakDBusError, BleakError
from bleak.exc import BleakBluetoothNotAvailableReason as Reason

from coldtwin.client.route import LinkLost, Sighting
from coldtwin.errors import InputError
from coldtwin_node.link import radio

_FIND_S = 10
_CONNECT_S = 15
_LINK_ERRORS = (BleakError, OSError, EOFError)

_OTHER_WAYS = "Or use a USB cable (--via PORT), or try `coldtwin virtual` and --via virtual."
_NO_ADAPTER = f"No Bluetooth Low Energy adapter was found. Plug one in. {_OTHER_WAYS}"
_NO_SERVICE = (
    f"The Bluetooth service is not running. Install BlueZ and run `systemctl start bluetooth`. {_OTHER_WAYS}"
)
_TURNED_OFF = "Bluetooth is turned off. Turn it on (on Linux: `rfkill unblock bluetooth`), then try again."
_WOULD_NOT_SCAN = "Bluetooth would not scan: {}. Turn it off and on again."
_NO_PERMISSION = "This program has no permission to use Bluetooth. " + {
    "darwin": "Allow your terminal in System Settings, Privacy & Security, Bluetooth.",
    "win32": "Allow it in Settings, Privacy & security, Other devices.",
}.get(sys.platform, "Join the bluetooth group (`sudo usermod -aG bluetooth $USER`), then log in again.")


class Bluetooth:
    """With `air`, the nodes are the virtual ones in that folder."""

    is_cable = False

    def __init__(self, air: Path | None = None) -> None:
        self._devices: dict[str, BLEDevice] = {}
        self._scanner, self._client = BleakScanner, BleakClient
        self.settle_s = 0.5 if air else 4.0
        self.silence_advice = (
            "Move closer, with no steel between you and the node, and check its battery. "
            "A node is also silent while someone else is connected to it."
        )
        if air:
            from coldtwin.virtual.ble_backend import VirtualClient, VirtualScanner

            self._scanner = partial(BleakScanner, backend=VirtualScanner, air=air)
            self._client = partial(BleakClient, backend=VirtualClient)
            self.silence_advice = "Start a virtual node with `coldtwin virtual`, and leave it running."

    async def listen(self) -> AsyncGenerator[Sighting]:
        with _adapter_advice():
            async with self._scanner() as scanner, aclosing(scanner.advertisement_data()) as heard:
                async for device, data in heard:
                    beacon = data.manufacturer_data.get(radio.COMPANY_ID)  # from a board
                    beacon = beacon or data.service_data.get(radio.NEWS_SERVICE)  # from a Pi
                    if sighting := Sighting.from_beacon(beacon, data.rssi):
                        self._devices[sighting.node] = device
                        yield sighting

    async def connect(self, node: str) -> _Connection:
        if node not in self._devices:
            await self._find(node)
        connection = _Connection(self._client, self._devices[node])
        try:
            await connection.open()
        except BaseException as error:
            del self._devices[node]  # The system forgets devices too, so look afresh next time.
            await connection.close()
            if isinstance(error, _LINK_ERRORS):
                raise LinkLost from error
            raise
        return connection

    async def _find(self, node: str) -> None:
        try:
            async with asyncio.timeout(_FIND_S), aclosing(self.listen()) as sightings:
                async for sighting in sightings:
                    if sighting.node == node:
                        return
        except TimeoutError:
            raise LinkLost from None


class _Connection:
    def __init__(self, client_type: Any, device: BLEDevice) -> None:
        self.mtu = 23  # Until the node reports it: BlueZ does not.
        self._fragments: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._client: BleakClient = client_type(
            device, lambda _: self._fragments.put_nowait(None), [radio.SMP_SERVICE], timeout=_CONNECT_S
        )

    async def open(self) -> None:
        await self._client.connect()
        async with asyncio.timeout(_CONNECT_S):
            await self._client.start_notify(
                radio.SMP_CHARACTERISTIC, lambda _, data: self._fragments.put_nowait(bytes(data))
            )

    async def send(self, frame: bytes) -> None:
        size = self.mtu - 3
        try:
            async with asyncio.timeout(_CONNECT_S):
                for start in range(0, len(frame), size):
                    fragment = frame[start : start + size]
                    await self._client.write_gatt_char(radio.SMP_CHARACTERISTIC, fragment, response=False)
        except _LINK_ERRORS as error:
            raise LinkLost from error

    async def receive(self, timeout_s: float) -> bytes | None:
        try:
            async with asyncio.timeout(timeout_s):
                fragment = await self._fragments.get()
        except TimeoutError:
            return None
        if fragment is None:
            raise LinkLost
        return fragment

    async def close(self) -> None:
        with suppress(*_LINK_ERRORS):
            await self._client.disconnect()


@contextmanager
def _adapter_advice() -> Iterator[None]:
    """Turns each system's way of refusing a scan into what the user can do about it."""
    try:
        yield
    except BleakBluetoothNotAvailableError as error:
        if error.reason in (Reason.DENIED_BY_USER, Reason.DENIED_BY_SYSTEM, Reason.DENIED_BY_UNKNOWN):
            raise InputError(_NO_PERMISSION) from error
        raise InputError(_TURNED_OFF if error.reason == Reason.POWERED_OFF else _NO_ADAPTER) from error
    except BleakDBusError as error:
        if error.dbus_error.endswith((".AccessDenied", ".NotAuthorized", ".NotPermitted")):
            raise InputError(_NO_PERMISSION) from error
        if error.dbus_error.startswith("org.freedesktop."):
            raise InputError(_NO_SERVICE) from error
        raise InputError(_WOULD_NOT_SCAN.format(error)) from error
    except PermissionError as error:
        raise InputError(_NO_PERMISSION) from error
    except (FileNotFoundError, ConnectionError) as error:  # There is no system bus.
        raise InputError(_NO_SERVICE) from error
    except _LINK_ERRORS as error:
        raise InputError(_WOULD_NOT_SCAN.format(error)) from error
