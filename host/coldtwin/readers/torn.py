"""Tells a last line that a power cut tore from one that only lacks its line end."""

import re

from coldtwin.readers.cells import kind_of
from coldtwin.readers.layout import split_line

_LINES_COMPARED = 20


def is_torn(line: str, before: str, separator: str) -> bool:
    """Whether it stops earlier than any of the last lines of `before` do."""
    if line.count('"') % 2 or "\0" in line:
        return True
    lines = before.rstrip("\n").rsplit("\n", _LINES_COMPARED)[-_LINES_COMPARED:]
    rows = [row for other in lines if any(row := split_line(other, separator))]
    cells = split_line(line, separator)
    if not any(cells) or not rows:
        return False
    if len(cells) < min(map(len, rows)):
        return True
    last, above = cells[-1], [row[len(cells) - 1] for row in rows if len(row) >= len(cells)]
    if last in ("", "-"):
        return bool(above) and last not in above
    numbers = [cell for cell in above if kind_of(cell) in ("number", "moment")]
    return bool(numbers and re.search(r"\d", last)) and _extent(last) < min(map(_extent, numbers))


def _extent(cell: str) -> tuple[int, int]:
    """Decimals show that the rest is whole: 9.5 may follow 10.5, where -1 cannot follow -18."""
    decimals = re.fullmatch(r"[-+−]?\d*([.,][^.,:/]*)", cell)
    return (len(decimals[1]), 0) if decimals else (0, len(cell))
