"""Finds the table in a file's first lines: its separator, its header and its first row of data."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from coldtwin.readers import short_header
from coldtwin.readers.cells import Kind, kind_of
from coldtwin.readers.names import as_unit, role_of, words_and_unit

HEAD_LINES = 400
SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
_LINES_TO_JUDGE_SEPARATOR = 40
_CELL_CHARACTERS = 200  # no name or value is longer, and patterns stay quick


@dataclass(frozen=True)
class Layout:
    separator: str
    title: str
    """Whatever stands above the header."""
    names: list[str]
    """Empty where there is no header."""
    lines_before_data: int
    rows: list[list[str]]
    """The first rows of data."""
    has_loose_stamps: bool
    """A date and a clock time share one name, with the separating space between them."""


def find_layout(head: Sequence[str], later: Sequence[str]) -> Layout | None:
    """`later` lines, from further down, show the columns of a log that starts with no readings."""
    lines = [*_whole_rows(head), *later]
    separator = _separator([line for line in lines if line.strip()][-_LINES_TO_JUDGE_SEPARATOR:])
    rows = [split_line(line, separator) for line in lines]
    kinds: list[list[Kind]] = [[kind_of(cell) for cell in row] for row in rows]
    usual = _usual_kinds([kind for row, kind in zip(rows, kinds, strict=True) if _values(row)])
    is_data = [_fits(row, usual) for row in kinds]
    if not any(is_data[: len(head)]):
        return None

    header, names, first = _find_header(rows, kinds, is_data[: len(head)])
    samples = [line for line, fits in zip(lines[first:], is_data[first:], strict=True) if fits]
    data = [split_line(line, separator) for line in samples]
    if names[:1] == ["#"] and separator == " " and len(names) > max(map(len, data)):
        names = names[1:]  # NumPy writes its header as a comment
    if short_header.has_row_names(names, data, samples[0]):
        names = ["", *names]
    has_loose_stamps = separator == " " and short_header.has_loose_stamps(names, data)
    if has_loose_stamps:
        data = [split_line(short_header.join_stamps(line), separator) for line in samples]
    return Layout(separator, "\n".join(lines[:header]), names, first, data, has_loose_stamps)


def _whole_rows(head: Sequence[str]) -> list[str]:
    """A quoted name may hold line breaks. Its row moves down to its last line, which keeps the numbering."""
    lines = list(head)
    for index, line in enumerate(lines):
        is_open = line.count('"') % 2 and re.search(r'(^|[,;|\t])"[^"]*$', line)
        if is_open and '"' in "".join(lines[index + 1 : index + 4]):
            lines[index : index + 2] = "", f"{line} {lines[index + 1]}"
    return lines


def _separator(lines: Sequence[str]) -> str:
    # Spaces also stand inside dates and remarks, so they count only where nothing else could separate.
    unmarked = [line for line in lines if not re.search(r"[;|\t]|\D,|,\D", line)]
    return max(
        SEPARATORS,
        key=lambda mark: sum(
            _values(split_line(line, mark)) for line in (unmarked if mark == " " else lines)
        ),
    )


def split_line(line: str, separator: str) -> list[str]:
    line = line.strip(" ")[: csv.field_size_limit()]
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip()[:_CELL_CHARACTERS] for cell in cells]


def _values(row: Sequence[str]) -> int:
    """How many cells read as values. A single one shows nothing, as any separator would give it."""
    count = sum(bool(cell) and kind_of(cell) != "text" for cell in row)
    return count if count > 1 else 0


def _usual_kinds(rows: Sequence[Sequence[Kind]]) -> list[Kind]:
    # The later half, because a logger's preamble can be longer than a short log.
    later = rows[len(rows) // 2 :]
    columns = range(max(map(len, later), default=0))
    counts = (Counter[Kind](row[n] if n < len(row) else "blank" for row in later) for n in columns)
    return [count.most_common(1)[0][0] for count in counts]


def _fits(row: Sequence[Kind], usual: Sequence[Kind]) -> bool:
    """Whether a row has its time (or first number) where most rows do, and no label ahead of it."""
    anchor = next((usual.index(kind) for kind in ("moment", "number") if kind in usual), None)
    if anchor is None or len(row) <= max(anchor, 1) or row[anchor] != usual[anchor]:
        return False
    return all(kind != "text" or usual[index] == "text" for index, kind in enumerate(row[:anchor]))


def _find_header(
    rows: Sequence[list[str]], kinds: Sequence[Sequence[Kind]], is_data: Sequence[bool]
) -> tuple[int, list[str], int]:
    """The header's line, its names, and the line where the data starts."""
    data = [index for index, fits in enumerate(is_data) if fits]
    # A title may hold a date, so a header can stand below a row or two that look like samples.
    wordy = [i for i in range(data[:3][-1]) if any(rows[i]) and not {"moment", "number"} & set(kinds[i])]
    candidates = [index for index in wordy if sum(map(bool, rows[index])) > 1]
    if not candidates:
        return data[0], [], data[0]
    above_data = [index for index in candidates if index < data[0]]
    header = max(candidates, key=lambda index: (_known_names(rows[index]), index in above_data, index))
    first = next(index for index in data if index > header)
    below = [index for index in wordy if header < index < first]
    names = rows[header]
    for index in below:
        units = zip_longest(names, rows[index][: len(names)], fillvalue="")
        names = [f"{name} ({unit})" if (unit := _unit_in(cell)) else name for name, cell in units]
    # Not `first`: a first sample with a mistyped time must be reported, like any other.
    return header, names, max([header, *below]) + 1


def _known_names(row: Sequence[str]) -> tuple[int, bool]:
    """How much a row looks like a header, rather than a title or a row of units."""
    names = [cell for cell in row if cell and not as_unit(cell)]
    is_units = 2 * len(names) <= sum(map(bool, row))
    return sum(role_of(name) is not None for name in names), not is_units


def _unit_in(cell: str) -> str | None:
    """Of a header's second row, such as `m/s²` or `Air °F`."""
    if as_unit(cell):
        return cell
    unit = words_and_unit(cell)[1]
    return f"°{unit.upper()}" if unit in ("c", "f") else None
