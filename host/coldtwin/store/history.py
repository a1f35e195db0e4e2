"""What the store gives back of a node."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from coldtwin.events import Event

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredEvent(Event):
    id: int
    """Grows with every event that the store takes."""
    uid: str
    """The same in every store, and for no other event."""
    alert: int | None
    """The node's number for an alert, by which it is acknowledged."""
    acknowledged_by: str | None = None

    def to_json(self) -> dict[str, Any]:
        record = Event.to_json(self)
        if self.alert is not None:
            record |= {"alert": self.alert, "acknowledged_by": self.acknowledged_by}
        return record


@dataclass(frozen=True)
class Readings:
    rows: NDArray[np.int64]
    """In order, laid out as in `coldtwin_node.samples`, with the node's elapsed seconds as their time."""
    wall_s: NDArray[np.float64]
    """Each row's date, in seconds from the node's epoch; NaN where it is unknown."""


@dataclass(frozen=True)
class ChainState:
    name: str
    written: int
    """Blocks, by the sealed head."""
    verified: int
    expired: int
    """Blocks that the node dropped for room before they reached this store."""
    head: str


@dataclass(frozen=True)
class JournalState:
    name: str
    chains: tuple[ChainState, ...]
    """Empty if no sealed head was ever stored."""
    problems: tuple[str, ...]
