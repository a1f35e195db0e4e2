"""The host's record of every node: one SQLite file, which holds only what has been verified."""

import json
import math
import sqlite3
import struct
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from typing import Self

import platformdirs

from coldtwin.errors import InputError
from coldtwin.journal.audit import Link
from coldtwin.journal.blocks import Block
from coldtwin.journal.records import Index, decode_index, without_secrets
from coldtwin.store import names, reading, writing
from coldtwin.store.history import JournalState, Readings, StoredEvent
from coldtwin.store.summary import Summary, summarise
from coldtwin.store.timeline import Boot
from coldtwin.store.trips import StoredTrip, split_trips

VERSION = 1
_APPLICATION_ID = int.from_bytes(b"cotw")
_BUSY_TIMEOUT_S = 60


def default_path() -> Path:
    return platformdirs.user_data_path("coldtwin") / "store.sqlite"


def _some(nodes: Sequence[str]) -> str:
    return ", ".join(nodes[:10]) + ", …" * (len(nodes) > 10) or "none"


class Store:
    """Several processes may share the file; one Store is for one thread at a time."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or default_path()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not self.path.exists():
            self.path.touch(0o600)  # It holds in the clear what the journal keeps secret.
        try:
            self._db = sqlite3.connect(
                self.path, timeout=_BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False
            )
        except sqlite3.Error as error:
            raise self._unusable(error) from None
        try:
            self._prepare()
        except BaseException:
            self._db.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def nodes(self) -> list[str]:
        with self._transaction() as db:
            return [node for (node,) in db.execute("SELECT node FROM nodes ORDER BY node")]

    def find(self, name: str) -> list[StoredTrip]:
        """A node's trips; or, for a container's number, only those that were made in that container."""
        nodes, container = self.nodes(), names.as_container(name)
        if by_id := names.ids_like(name, nodes):
            if len(by_id) > 1:
                raise InputError(f"{name} could be {_some(by_id)}. Give more of the id.")
            return self.trips(by_id[0])
        with self._transaction() as db:
            carriers = reading.nodes_that_named(db, container)
        found = [trip for node in carriers for trip in self.trips(node) if trip.container == container]
        if carriers and not found:
            raise InputError(f"{name} was renamed within its trip. Name the node: {_some(carriers)}.")
        if not found:
            raise InputError(
                f"{self.path}: no node or container is called {name}. Its nodes: {_some(nodes)}."
            )
        return found

    def trips(self, node: str) -> list[StoredTrip]:
        """Oldest first. Their events come without waveforms."""
        return split_trips(node, self.events(node, waveforms=False))

    def events(
        self, node: str, ids: Collection[int] | None = None, waveforms: bool = True
    ) -> list[StoredEvent]:
        """All of a node's, or those with these ids, in the order in which they happened."""
        with self._transaction() as db:
            return reading.events(db, node, ids, waveforms)

    def readings(self, node: str, start_s: float = 0, stop_s: float = math.inf) -> Readings:
        """All of a node's, or those between two elapsed times."""
        with self._transaction() as db:
            return reading.readings(db, node, start_s, stop_s)

    def boots(self, node: str) -> list[Boot]:
        with self._transaction() as db:
            return list(reading.boots(db, node).values())

    def journals(self, node: str) -> list[JournalState]:
        """How far each of a node's journals has been verified."""
        with self._transaction() as db:
            return reading.journals(db, node)

    def summary(self, node: str) -> Summary:
        """Kept beside the node, so that a fleet page reads no journal."""
        with self._transaction(write=True) as db:
            heard, text = db.execute(
                "SELECT heard, summary FROM nodes WHERE node = ?", (node,)
            ).fetchone() or (None, None)
            if text is None:
                text = json.dumps(asdict(summarise(db, node, heard)))
                db.execute("UPDATE nodes SET summary = ? WHERE node = ?", (text, node))
        return Summary(**json.loads(text))

    def summaries(self) -> list[Summary]:
        with self._transaction() as db:
            rows = db.execute("SELECT node, summary FROM nodes ORDER BY node").fetchall()
        return [Summary(**json.loads(text)) if text else self.summary(node) for node, text in rows]

    def alerts_after_mark(self, mark: str) -> list[StoredEvent]:
        """Every node's alerts that a consumer has yet to take, in the order in which they were stored."""
        with self._transaction() as db:
            rows = db.execute(
                """SELECT node, json_group_array(events.id) FROM events JOIN journals ON journals.id = journal
                WHERE alert IS NOT NULL AND events.id > ifnull((SELECT event FROM marks WHERE name = ?), 0)
                GROUP BY node""",
                (mark,),
            ).fetchall()
            alerts = [
                alert for node, ids in rows for alert in reading.events(db, node, json.loads(ids), False)
            ]
        return sorted(alerts, key=lambda alert: alert.id)

    def set_mark(self, mark: str, event_id: int) -> None:
        with self._transaction(write=True) as db:
            db.execute("INSERT OR REPLACE INTO marks VALUES (?, ?)", (mark, event_id))

    def index(self, node: str, journal: bytes) -> Index | None:
        with self._transaction() as db:
            query = "SELECT index_body FROM journals WHERE node = ? AND name = ?"
            (body,) = db.execute(query, (node, journal)).fetchone() or (None,)
        return body and decode_index(body)

    def links(self, node: str, journal: bytes) -> list[dict[int, Link]]:
        with self._transaction() as db:
            row = db.execute(
                "SELECT id FROM journals WHERE node = ? AND name = ?", (node, journal)
            ).fetchone()
            return reading.links(db, row and row[0])

    def keep_index(self, node: str, block: Block, index: Index, force: bool) -> None:
        """Without `force`, an index older than the stored one is passed over."""
        age = struct.pack(">QII", sum(chain.blocks for chain in index.chains), block.boot, block.number)
        with self._transaction(write=True) as db:
            journal = writing.journal_row(db, node, block.journal)
            kept = db.execute(
                "UPDATE journals SET index_age = ?1, index_body = ?2 "
                "WHERE id = ?3 AND (?4 OR index_age IS NULL OR index_age < ?1)",
                (age, without_secrets(block.body), journal, force),
            ).rowcount
            if kept:
                now = datetime.now(UTC).isoformat(timespec="seconds")
                db.execute("UPDATE nodes SET heard = ? WHERE node = ?", (now, node))
            if kept and index.recent_readings:
                writing.note_readings(db, journal, *index.recent_readings)

    def add_blocks(self, node: str, blocks: Sequence[Block]) -> writing.Added:
        """All or nothing. A block that the store already holds changes nothing."""
        added = writing.Added()
        with self._transaction(write=True) as db:
            journals = {
                name: writing.journal_row(db, node, name)
                for name in dict.fromkeys(block.journal for block in blocks)
            }
            for block in blocks:
                writing.add_block(db, journals[block.journal], block, added)
        return added

    def add_finding(self, node: str, journal: bytes, text: str) -> None:
        with self._transaction(write=True) as db:
            db.execute(
                "INSERT OR IGNORE INTO findings VALUES (?, ?)", (writing.journal_row(db, node, journal), text)
            )

    @contextmanager
    def _transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            self._db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            with self._db:
                yield self._db
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.ProgrammingError | sqlite3.IntegrityError):
                raise
            raise self._unusable(error) from None

    def _prepare(self) -> None:
        with self._transaction() as db:
            application, version, tables = db.execute(
                "SELECT *, (SELECT count(*) FROM sqlite_master) "
                "FROM pragma_application_id, pragma_user_version"
            ).fetchone()
        if tables and application != _APPLICATION_ID:
            raise InputError(f"{self.path}: is some other database, not a coldtwin store. Check --store.")
        if version > VERSION:
            raise InputError(f"{self.path}: was written by a newer coldtwin. Update this one.")
        try:
            if not tables:
                self._create()
            # A power cut may then undo the last transactions, which the next download fetches again.
            self._db.execute("PRAGMA synchronous = NORMAL")
        except sqlite3.Error as error:
            raise self._unusable(error) from None

    def _create(self) -> None:
        # SQLite does not wait for this lock. Before any table exists, its holder is making the same change.
        with suppress(sqlite3.OperationalError):
            self._db.execute("PRAGMA journal_mode = WAL")
        schema = files(__name__).joinpath("schema.sql").read_text("utf-8")
        stamp = f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {VERSION};"
        self._db.executescript(f"BEGIN IMMEDIATE; {schema} {stamp} COMMIT;")

    def _unusable(self, error: sqlite3.Error) -> InputError:
        return InputError(f"{self.path}: cannot be used as a store ({error}). Check --store and the disk.")
