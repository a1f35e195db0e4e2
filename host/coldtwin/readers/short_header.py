"""Headers with fewer names than the rows have cells, as R's `write.table` makes them."""

import re
from collections.abc import Sequence
from itertools import pairwise

from coldtwin.readers.cells import kind_of
from coldtwin.readers.names import role_of

_LOOSE_STAMP = re.compile(r"(\d{4}-\d\d-\d\d) (?=\d\d:\d\d)")


def has_row_names(names: Sequence[str], rows: Sequence[list[str]], first_line: str) -> bool:
    """Whether the column that lacks a name is the first, rather than the last."""
    if not names or not all(len(row) > len(names) and row[-1] for row in rows):
        return False
    columns = list(zip(*rows, strict=False))
    is_numbered = all(cell.isdecimal() for cell in columns[0]) and len(set(columns[0])) == len(rows)
    # R quotes a row's number, but no other.
    if is_numbered and first_line.startswith('"') and first_line.count('"') < 2 * len(rows[0]):
        return True
    at = next((at for at, name in enumerate(names) if _is_time(name)), None)
    if at is None:
        is_label = kind_of(columns[0][0]) in ("moment", "text") or columns[0][:3] == ("1", "2", "3")
        return is_label and role_of(names[0]) is not None
    return _runs_like_time(columns[at + 1]) and (
        (is_numbered and at == 0) or not _runs_like_time(columns[at])
    )


def has_loose_stamps(names: Sequence[str], rows: Sequence[list[str]]) -> bool:
    """Between spaces: whether a date and its clock time share one name. R quotes text, but not these."""
    row = max(rows, key=len)
    dates = [at for at, pair in enumerate(pairwise(row)) if _LOOSE_STAMP.match(" ".join(pair))]
    if not dates or len(row) - len(dates) != len(names):
        return False
    return not any(map(_is_time, names[dates[0] + 1 :][:1]))


def join_stamps(text: str) -> str:
    return _LOOSE_STAMP.sub(r"\1T", text)


def _is_time(name: str) -> bool:
    return (role_of(name) or ("",))[0] == "time"


def _runs_like_time(cells: Sequence[str]) -> bool:
    if kind_of(cells[0]) == "moment":
        return True
    counts = [float(cell.replace(",", ".")) for cell in cells if re.fullmatch(r"\d+([.,]\d+)?", cell)]
    return 2 * len(counts) > len(cells) and all(early < late for early, late in pairwise(counts))
