"""What the bodies of a journal's blocks mean. Decoders raise ValueError for a body they cannot read."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from operator import add
from typing import Any, NamedTuple

from coldtwin.events import UNITS
from coldtwin_node import cbor
from coldtwin_node.journal import layout
from coldtwin_node.journal.sealing import SECRET_BYTES
from coldtwin_node.samples import READING_WIDTH

_MAX_TABLE_VALUES = 1 << 16
_MAX_BLOCKS = 1 << 20  # Listed in one index: a hundred times what the largest flash holds.
_LIMIT = 1 << 32
_Optional = type(None)
_UNITS = (*UNITS, "_s", "_ms")


class EventRecord(NamedTuple):
    boot_wall_s: int | None
    serial: int
    alert: int | None
    type: str
    at_s: int
    at_ms: int
    fields: dict[str, Any]


class Segment(NamedTuple):
    chain: int
    first: int
    blocks: int
    size: int

    @property
    def name(self) -> str:
        return layout.segment_name(self.chain, self.first)

    @property
    def numbers(self) -> range:
        return range(self.first, self.first + self.blocks)


class ChainHead(NamedTuple):
    blocks: int
    """How many were ever written. Those in no segment have expired."""
    head: bytes
    segments: tuple[Segment, ...]


@dataclass(frozen=True)
class Index:
    chains: tuple[ChainHead, ...]
    former_secrets: tuple[bytes, ...]
    recent_readings: tuple[int, bytes] | None
    """The boot and body of the readings that will open the chain's next block."""


def without_secrets(index_body: bytes) -> bytes:
    """The store may be handed to people who must not have the node's former keys."""
    chains, _, recent = cbor.decode(index_body)
    return cbor.encode([chains, [], recent])


def decode_event(body: bytes) -> EventRecord:
    maybe_int = (int, _Optional)
    record = EventRecord(*_items(cbor.decode(body), maybe_int, int, maybe_int, str, int, int, dict))
    if not all(isinstance(value, int | str | None) for value in record.fields.values()):
        raise ValueError("an event's fields are not plain values")
    if any(isinstance(value, str) and name.endswith(_UNITS) for name, value in record.fields.items()):
        raise ValueError("an event's quantity is not a number")
    return record


def decode_waveform(body: bytes) -> tuple[int, list[list[int]]]:
    """The serial number of its event, and the three axes in sensor counts."""
    serial, table = _items(cbor.decode(body), int, bytes)
    return serial, decode_table(table, 3, 1 << 15)


def decode_readings(body: bytes) -> tuple[int | None, list[list[int]]]:
    """The node's date at uptime 0, and the columns of `coldtwin_node.samples`."""
    boot_wall_s, table = _items(cbor.decode(body), (int, _Optional), bytes)
    return boot_wall_s, decode_table(table, READING_WIDTH)


def reading_times(body: bytes) -> list[int]:
    """The first column alone, which costs next to nothing."""
    return next(_columns(cbor.decode(body)[1], READING_WIDTH, _LIMIT))


def decode_index(body: bytes) -> Index:
    chains, former, recent = _items(cbor.decode(body), list, list, (list, _Optional))
    heads = []
    for kind, chain in enumerate(_items(chains, *[list] * layout.INDEX)):
        count, head, listed = _items(chain, int, bytes, list)
        segments = tuple(Segment(kind, *_items(each, int, int, int, int)[:3]) for each in listed)
        if any(min(segment) < 0 or segment.numbers.stop > count for segment in segments):
            raise ValueError("a segment lies outside its chain")
        heads.append(ChainHead(count, head, segments))
    if any(len(secret) != SECRET_BYTES for secret in _items(former, *[bytes] * len(former))):
        raise ValueError("a former secret has the wrong length")
    if recent is not None:
        decode_readings(_items(recent, int, bytes)[1])
    index = Index(tuple(heads), tuple(former), recent and (recent[0], recent[1]))
    if sum(segment.blocks for head in heads for segment in head.segments) > _MAX_BLOCKS:
        raise ValueError("too many blocks")
    return index


def decode_table(data: bytes, width: int, limit: int = _LIMIT) -> list[list[int]]:
    """The columns that `layout.encode_table` was given, each value within ±`limit`."""
    return list(_columns(data, width, limit))


def _columns(data: bytes, width: int, limit: int) -> Iterator[list[int]]:
    bits = _Bits(data)
    count = bits.take(layout.HEAD_ORDER)
    if bits.take(layout.HEAD_ORDER) != width or not 0 < count * width <= _MAX_TABLE_VALUES:
        raise ValueError("a table has the wrong shape")
    columns: list[list[int]] = []
    for _ in range(width):
        base = bits.take(0) - 1
        if base >= len(columns):
            raise ValueError("a table's column follows a later one")
        column = _decode_column(bits, count)
        if base >= 0:
            column = list(map(add, column, columns[base], strict=True))
        if min(column) < -limit or max(column) >= limit:
            raise ValueError("a table's value is out of range")
        columns.append(column)
        yield column


class _Bits:
    """Reads exponential-Golomb codes. Searching a string of digits is what Python does fastest."""

    def __init__(self, data: bytes) -> None:
        self._digits = f"{int.from_bytes(data):0{8 * len(data)}b}"
        self._at = 0

    def take(self, order: int) -> int:
        digits, at = self._digits, self._at
        first = digits.find("1", at, at + 33)
        self._at = end = 2 * first - at + order + 1
        if first < 0 or end > len(digits):
            raise ValueError("a table is cut short")
        return int(digits[first:end], 2) - (1 << order)


def _decode_column(bits: _Bits, count: int) -> list[int]:
    take = bits.take
    first, step = take(layout.FIRST_ORDER), take(0)
    changes = [~(first >> 1) if first & 1 else first >> 1]
    if not step:
        return changes * count
    order, left, difference = take(0), count - 1, 0
    while left > 0:
        symbol = take(order)
        if symbol == layout.REPEAT:
            repeats = min(take(order), left)
            changes += [difference] * repeats
            left -= repeats
        else:
            difference = (symbol >> 1 if symbol & 1 else -(symbol >> 1)) * step
            changes.append(difference)
            left -= 1
    return list(accumulate(changes))


def _items(value: Any, *types: Any) -> list[Any]:
    if (
        not isinstance(value, list)
        or len(value) != len(types)
        or not all(map(isinstance, value, types, strict=True))
    ):
        raise ValueError("a record has the wrong items")
    if any(isinstance(item, int) and not -_LIMIT <= item < _LIMIT for item in value):
        raise ValueError("a record's number is out of range")
    return value
