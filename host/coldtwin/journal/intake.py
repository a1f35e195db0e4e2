"""Verifies journal bytes into the store, whether they come over the air or as files."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from coldtwin.errors import InputError
from coldtwin.journal import audit
from coldtwin.journal.blocks import Block, find_blocks
from coldtwin.journal.records import Index, Segment, decode_index
from coldtwin.store import Store
from coldtwin.store.history import StoredEvent
from coldtwin_node.journal.layout import IMPACTS, INDEX, NAMES
from coldtwin_node.journal.sealing import Key


@dataclass
class Receipt:
    node: str
    events: list[StoredEvent] = field(default_factory=list)
    """From files, every verified event; from a download, those that the store lacked."""
    new_blocks: int = 0
    problems: list[str] = field(default_factory=list)
    """Damage, or signs of tampering. The intact rest is stored all the same."""
    notes: list[str] = field(default_factory=list)
    """Harmless findings, such as expiry or a block torn by a power cut."""
    heads: dict[str, tuple[int, str]] = field(default_factory=dict)
    """By chain, how many blocks the sealed head counts, and the last one's tag."""


class Intake:
    """The steps that a download and an import share."""

    def __init__(self, store: Store, keys: Sequence[Key]) -> None:
        self.store = store
        self.keys = list(keys)
        self.receipt = Receipt(keys[0].node_id.hex())
        self._event_ids: set[int] = set()

    def open_index(self, block: Block) -> Index | None:
        """Also learns the keys that the node used before."""
        try:
            index = decode_index(block.body)
        except ValueError as error:
            self.receipt.problems.append(f"The index is sealed but cannot be read: {error}.")
            return None
        known = {key.secret for key in self.keys}
        self.keys += [Key(self.keys[0].node_id, old) for old in index.former_secrets if old not in known]
        return index

    def keep_index(self, block: Block, index: Index, is_live: bool) -> None:
        receipt, stored = self.receipt, self.store.index(self.receipt.node, block.journal)
        if stored is None and {each.name for each in self.store.journals(receipt.node)} - {
            block.journal.hex()
        }:
            receipt.notes.append(
                "The store holds another journal of this node: its flash was erased in between, "
                "and whatever had not been fetched by then is gone."
            )
        behind = [
            f"{name} {now.blocks} blocks, down from {before.blocks}"
            for name, now, before in zip(NAMES, index.chains, stored.chains if stored else (), strict=False)
            if now.blocks < before.blocks
        ]
        if behind and is_live:
            self._record_tampering(block.journal, f"The journal was rolled back ({'; '.join(behind)}).")
        elif behind:
            receipt.notes.append(f"This copy is older than one in the store ({'; '.join(behind)}).")
        self.store.keep_index(receipt.node, block, index, force=is_live)
        for name, chain in zip(NAMES, index.chains, strict=False):
            receipt.heads[name] = chain.blocks, chain.head.hex()

    def keep_blocks(self, blocks: Sequence[Block], only_new_events: bool) -> set[int]:
        """Stores them in one transaction. Returns the ids of their events."""
        added = self.store.add_blocks(self.receipt.node, blocks)
        self.receipt.new_blocks += added.new_blocks
        for block, reason in added.unreadable:
            name = audit.name_blocks(block.chain, [block.number])
            self.receipt.problems.append(f"{name.capitalize()} is sealed but cannot be read: {reason}.")
        forks = defaultdict(list)
        for block in added.forks:
            forks[block.journal, block.chain].append(block.number)
        for (journal, chain), numbers in forks.items():
            name = audit.name_blocks(chain, numbers)
            self._record_tampering(journal, f"An earlier copy differs in {name}. The store keeps both.")
        ids = added.new_event_ids if only_new_events else added.event_ids
        self._event_ids |= ids
        return ids

    def audit(self, index: Index, links: Sequence[audit.Links]) -> None:
        for chain, head in enumerate(index.chains):
            self.receipt.problems += audit.shortfalls(chain, head, links[chain])
            if expired := head.blocks - sum(segment.blocks for segment in head.segments):
                self.receipt.notes.append(
                    f"The node has let {expired} {NAMES[chain]} blocks expire, for room."
                )

    def finish(self) -> Receipt:
        self.receipt.events = self.store.events(self.receipt.node, self._event_ids)
        self.store.summary(self.receipt.node)
        return self.receipt

    def _record_tampering(self, journal: bytes, text: str) -> None:
        self.receipt.problems.append(text)
        self.store.add_finding(self.receipt.node, journal, text)


class Wanted(NamedTuple):
    name: str
    offset: int
    end: int
    has_alerts: bool


class Download:
    """One visit to a live node. Blocks are stored as they arrive, so a visit may end at any byte."""

    def __init__(self, store: Store, keys: Sequence[Key], index_file: bytes) -> None:
        self._intake = Intake(store, keys)
        self._asked_from: dict[Segment, int] = {}
        self._unread: dict[str, tuple[int, bytes]] = {}
        self.take_index(index_file)

    def take_index(self, index_file: bytes) -> None:
        """If the download `is_short`, a newer index tells whether the node let a segment expire meanwhile."""
        intake = self._intake
        block = next(
            (block for _, block in find_blocks(index_file, intake.keys) if block.chain == INDEX), None
        )
        index = block and intake.open_index(block)
        if not block or not index:
            raise InputError(
                f"Node {intake.receipt.node}: its index does not open with the keys held here. "
                "If its key was replaced, add the new one with `coldtwin key`."
            )
        self._journal, self._index = block.journal, index
        intake.keep_index(block, index, is_live=True)

    def is_short(self) -> bool:
        pairs = zip(self._index.chains, self._links(), strict=True)
        return any(audit.shortfalls(chain, head, links) for chain, (head, links) in enumerate(pairs))

    def wanted(self) -> list[Wanted]:
        """What the store lacks, alerts first. Fetch it and ask again, until nothing is left.

        A segment that a fetch from its middle did not complete is wanted once more, from its start.
        """
        wanted = []
        for head, links in zip(self._index.chains, self._links(), strict=True):
            for segment in head.segments:
                if audit.is_whole(segment, head, links) or self._asked_from.get(segment) == 0:
                    continue
                offset = audit.held_bytes(segment, links)
                if segment in self._asked_from or offset >= segment.size:
                    offset = 0
                self._asked_from[segment] = offset
                wanted.append(Wanted(segment.name, offset, segment.size, segment.chain <= IMPACTS))
        return wanted

    def receive(self, name: str, offset: int, data: bytes) -> list[StoredEvent]:
        """Takes any piece of a wanted file, in order. Returns the new events that it completes."""
        start, unread = self._unread.get(name, (offset, b""))
        if start + len(unread) != offset:
            start, unread = offset, b""
        unread += data
        found = list(find_blocks(unread, self._intake.keys))
        used = found[-1][0] + found[-1][1].size if found else 0
        self._unread[name] = start + used, unread[used:]
        blocks = [block for _, block in found if block.journal == self._journal and block.chain < INDEX]
        ids = self._intake.keep_blocks(blocks, only_new_events=True) if blocks else None
        return self._intake.store.events(self._intake.receipt.node, ids) if ids else []

    def finish(self) -> Receipt:
        """Call when nothing more is wanted: whatever is still lacking is a problem."""
        self._intake.audit(self._index, self._links())
        return self._intake.finish()

    def _links(self) -> list[dict[int, audit.Link]]:
        return self._intake.store.links(self._intake.receipt.node, self._journal)
