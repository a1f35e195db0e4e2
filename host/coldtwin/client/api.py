"""Everything that a user can ask of a node."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from coldtwin.client.download import OnEvents, Progress, fetch_journal
from coldtwin.client.route import Route, Sighting, Unreachable
from coldtwin.client.session import Session, WrongKey
from coldtwin.errors import InputError
from coldtwin.journal.intake import Receipt
from coldtwin.keys import Keyring, new_key
from coldtwin.store import Store, names
from coldtwin.store.timeline import to_wall_s
from coldtwin_node.commands import LONGEST_NAME
from coldtwin_node.journal.sealing import Key
from coldtwin_node.link import smp

_SCAN_S = 5
_CLOCK_TOLERANCE_S = 2


def _ignore(*_: object) -> None:
    pass


class Client:
    """`via` is "ble", "virtual" or a serial port. The store and the keys default to the user's own.

    Nodes are named by their ids, as `scan` gives them. Every call raises InputError, or one of its kinds
    Unreachable and WrongKey, with a message for the user.
    """

    def __init__(self, via: str = "ble", store: Store | None = None, keys: Keyring | None = None) -> None:
        self.keys = keys or Keyring()
        self.route = _route(via)
        self._given_store = store

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if not self._given_store and "store" in vars(self):
            self.store.close()

    @cached_property
    def store(self) -> Store:
        return self._given_store or Store()

    def identify(self, name: str) -> str:
        """The id of the node that a person means: by its id, the start of it, or its container's number."""
        found = names.ids_like(name, self.keys.nodes())
        if not found and re.fullmatch("[0-9a-f]{8}", names.as_id(name)):
            return names.as_id(name)
        found = found or [s.node for s in self.store.summaries() if s.container == names.as_container(name)]
        if len(found) != 1:
            unknown = "is no node or container known here (a new trip's is known once it has been pulled)"
            why = f"could be {', '.join(found)}" if found else unknown
            raise InputError(f"{name!r} {why}. Give an id that `coldtwin scan` lists.")
        return found[0]

    def held_keys(self, node: str) -> list[Key]:
        """The one that last worked comes first."""
        keys = self.keys.keys(node)
        if not keys:
            raise WrongKey(
                f"There is no key for node {node} here. Add a colleague's with `coldtwin key add FILE`, "
                "or plug the node in and run `coldtwin key recover --via PORT`."
            )
        return keys

    async def scan(self, seconds: float | None = None) -> list[Sighting]:
        """The nodes in range, neediest first. It needs no key, and connects to nothing."""
        latest: dict[str, Sighting] = {}
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds or _SCAN_S) as limit, aclosing(self.route.listen()) as heard:
                async for sighting in heard:
                    if not (seconds or latest or limit.expired()):
                        limit.reschedule(asyncio.get_running_loop().time() + self.route.settle_s)
                    latest[sighting.node] = sighting
        return sorted(latest.values(), key=lambda sighting: (-sighting.need, sighting.node))

    async def pull(
        self, node: str, set_clock: bool = True, progress: Progress = _ignore, on_events: OnEvents = _ignore
    ) -> Receipt:
        """Verifies and stores what is new. `on_events` gets new events as they arrive, alerts first."""
        async with self._visit(node) as session:
            state = await session.command("flush")
            if set_clock and abs((state["wall_s"] or 0) - _wall_s()) > _CLOCK_TOLERANCE_S:
                await _set_clock(session)
                state = await session.command("flush")
            return await fetch_journal(session, self.store, state["index"], progress, on_events)

    async def set_clock(self, node: str) -> bool:
        """Returns whether the node has a clock that will keep the date without power."""
        async with self._visit(node) as session:
            return await _set_clock(session)

    async def status(self, node: str) -> dict[str, Any]:
        """The node's settings, models and health counters, in its own units."""
        return await self._command(node, "status", {})

    async def start_trip(
        self,
        node: str,
        container: str,
        setpoint_c: float | None = None,
        low_c: float | None = None,
        high_c: float | None = None,
    ) -> None:
        """The node forgets the last cargo and its limits, and learns this one."""
        from coldtwin.settings import parse_changes  # pydantic is slow to load

        changes = parse_changes(
            {"container": container, "setpoint": setpoint_c, "low": low_c, "high": high_c}
        )
        async with self._visit(node) as session:
            await _set_clock(session)
            await session.command("trip", changes)

    async def change_settings(self, node: str, changes: Mapping[str, Any] | Path) -> list[str]:
        """Takes a settings file, or its keys, dotted as in `controller.address`. Returns what changed."""
        from coldtwin.settings import check_limits, load_settings, parse_changes

        async with self._visit(node) as session:
            held = await session.command("status")
            wanted = load_settings(changes) if isinstance(changes, Path) else parse_changes(changes, held)
            check_limits(held, wanted)
            return (await session.command("settings", wanted))["changed"]

    async def upload_model(self, node: str, bundle: Path, progress: Progress = _ignore) -> str:
        """Compiles a bundle for the node's board. The node tests it before it lets go of the old model."""
        from coldtwin.bundle import Bundle
        from coldtwin.client.upload import upload

        loaded = Bundle.load(bundle)
        async with self._visit(node) as session:
            return await upload(session, loaded, progress)

    async def acknowledge(self, node: str, by: str, alert: int, and_earlier: bool = False) -> int:
        """Records in the journal who saw an alert. Returns how many nobody has seen yet."""
        if not by.strip() or not by.isprintable() or len(by) > LONGEST_NAME:
            raise InputError(f"Say who saw the alert, in 1 to {LONGEST_NAME} characters: --by NAME.")
        if not 0 < alert < 1 << 29:
            raise InputError(f"There is no alert {alert}. `coldtwin pull` shows each alert's number.")
        reply = await self._command(node, "ack", {"through" if and_earlier else "alert": alert, "by": by})
        return reply["unacknowledged"]

    async def replace_key(self, node: str) -> None:
        """Both keys are saved before the new one is sent, so a dropped link locks nobody out."""
        key = new_key(node)
        async with self._visit(node) as session:
            await session.command("status")
            session.keys.insert(1, key)
            self.keys.add(session.keys[:2])
            await session.command("rekey", {"key": key.secret})
            session.keys.sort(key=lambda each: each is not key)

    async def recover_key(self) -> str:
        """Copies the key of the node on the cable into the keyring. Returns the node's id."""
        if not self.route.is_cable:
            raise InputError("A node gives its key only over USB. Plug it in, and pass --via PORT.")
        found = await self.scan()
        if not found:
            raise Unreachable(f"No node answers. {self.route.silence_advice}")
        async with Session(self.route, found[0].node, ()) as session:
            self.keys.add([Key.from_text((await session.request(smp.RECOVER_KEY, {}))["key"])])
        return session.node

    async def _command(self, node: str, name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
        async with self._visit(node) as session:
            return await session.command(name, arguments)

    @asynccontextmanager
    async def _visit(self, node: str) -> AsyncIterator[Session]:
        keys = self.held_keys(node)
        async with Session(self.route, node, keys) as session:
            yield session
        if session.keys[0] is not keys[0]:
            self.keys.add(session.keys[:1])


def _wall_s() -> int:
    return to_wall_s(datetime.now(UTC))


async def _set_clock(session: Session) -> bool:
    if _wall_s() < 0:
        raise InputError("This computer's date is before 2020. Put it right, since the node takes it over.")
    return (await session.command("clock", {"wall_s": _wall_s()}))["kept"]


def _route(via: str) -> Route:
    kind, _, folder = via.partition(":")
    if via != "ble" and kind != "virtual":
        from coldtwin.client.cable import Cable

        return Cable(via)

    from coldtwin.client.bluetooth import Bluetooth

    if via == "ble":
        return Bluetooth()

    from coldtwin.virtual.ble import shared_air

    return Bluetooth(Path(folder) if folder else shared_air())
