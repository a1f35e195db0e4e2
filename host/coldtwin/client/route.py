"""What the client needs of a way to reach nodes, be it Bluetooth or a cable."""

import struct
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import Protocol, Self

from coldtwin.errors import InputError
from coldtwin_node.link import radio


class Unreachable(InputError):
    """One node is out of range or has stopped answering. Others may be fine, and a later try may work."""


class LinkLost(Exception):
    """The connection dropped, or could not be made."""


@dataclass(frozen=True, slots=True)
class Sighting:
    """What a node tells anyone in range. It is not authenticated: only a pull proves it."""

    node: str
    health: str
    """One of `coldtwin_node.link.radio.LEVELS`."""
    alerts: int
    """How many the node has ever raised, modulo 65,536."""
    signal_dbm: int | None = None

    @classmethod
    def from_beacon(cls, beacon: object, signal_dbm: int | None = None) -> Self | None:
        """None for anything else: many makers share the company id that nodes use."""
        if not isinstance(beacon, bytes) or len(beacon) != struct.calcsize(radio.BEACON):
            return None
        version, node_id, level, alerts = struct.unpack(radio.BEACON, beacon)
        if version != radio.BEACON_VERSION or level >= len(radio.LEVELS):
            return None
        return cls(node_id.hex(), radio.LEVELS[level], alerts, signal_dbm)

    @property
    def need(self) -> int:
        return radio.LEVELS.index(self.health)


class Channel(Protocol):
    """One connection. `send` and `receive` raise LinkLost."""

    mtu: int

    async def send(self, frame: bytes) -> None: ...

    async def receive(self, timeout_s: float) -> bytes | None:
        """The next fragment, or None if none came in time."""

    async def close(self) -> None: ...


class Route(Protocol):
    is_cable: bool
    settle_s: float
    """How long it takes to hear every node, once one has been heard."""
    silence_advice: str
    """What to check when no node answers."""

    def listen(self) -> AsyncGenerator[Sighting]:
        """Sightings as they come, with repeats, until it is closed."""
        ...

    async def connect(self, node: str) -> Channel:
        """Raises LinkLost if the node is not there."""
        ...
