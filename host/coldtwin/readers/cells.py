"""What one cell of a table may hold: a number, a state, a moment, or a way of saying "no reading"."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

import polars as pl

Kind = Literal["number", "moment", "state", "blank", "text"]

_UNIT = r"(?:[°º�]\s*[CF]?|deg\s*[CF]|[CFK%℃℉]|g|m/s(?:\^?2|²))"
_NUMBER = re.compile(rf"[-+−]?[\d.,\u00a0\u202f]*\d\.?(?:e[-+]?\d+)?\s*{_UNIT}?", re.IGNORECASE)
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE = (
    rf"\d{{1,4}}[-/.年]\d\d?[-/.月]\d{{1,4}}|(?:\d\d?\w{{0,2}}[-/. ]*)?(?:{'|'.join(MONTHS)})[a-z]*[-/. ]*\d"
)
_MOMENT = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?:{_DATE})|(?:\d+ days?,? )?\d{{1,4}}:\d|\d{{8}}[T _]\d\d:?\d\d|20\d{{12}}$",
    re.IGNORECASE,
)
_BLANK = re.compile(r"[-−–—?*]*|#.*|n/?a|nan|null|none|nil|no ?data|outrng|err(?:or)?", re.IGNORECASE)
# Has a digit, but is no out-of-range mark (<-40), controller code (E1) or spreadsheet error (#DIV/0!).
MEANT_AS_NUMBER = r"^\s*(?:[^\s<>#A-Za-z].*)?\d|\s[-+]?\d+[.,]\d"

# At the start of a cell. Each pattern opens with its mark and then looks behind, which keeps searches quick.
_FORMULA = re.compile(r'=(?<![^\n,;|\t]=)(?="[^"\n]*")')
_QUOTED_FORMULA = re.compile(r'"=(?<![^\n,;|\t]"=)""([^"\n]*)"""')
_APOSTROPHE = re.compile(r"""'(?<![^\n,;|\t"]')""")

# Spreadsheets write TRUE and FALSE in their own language.
_ON = "on true yes y run running active open opened wahr vrai verdadero verdadeiro vero waar"
_OFF = "off false no n stop stopped inactive idle closed shut falsch faux falso onwaar"
STATES = dict.fromkeys(_ON.split(), 1.0) | dict.fromkeys(_OFF.split(), 0.0)


def without_text_marks(lines: str) -> str:
    """People stop a spreadsheet from reformatting a cell by writing it as `'03:04` or `="03:04"`."""
    if "=" in lines:
        lines = _FORMULA.sub("", _QUOTED_FORMULA.sub(r'"\1"', lines))
    return _APOSTROPHE.sub("", lines) if "'" in lines else lines


@lru_cache(maxsize=4096)
def kind_of(cell: str) -> Kind:
    if _MOMENT.match(cell) and not re.search(r"[;|\t]|:\d\d\S*,\S*[,.-]", cell):
        return "moment"
    if _NUMBER.fullmatch(cell):
        return "number"
    if cell.lower() in STATES:
        return "state"
    return "blank" if _BLANK.fullmatch(cell) else "text"


def grouping_mark(cells: Iterable[str]) -> str | None:
    """The thousands separator, where the cells show the other mark to be the decimal one."""
    decimal = set()
    for cell in cells:
        if found := re.fullmatch(r"[-+−]?([\d.,]*)([.,])(\d+)", cell):
            whole, mark, fraction = found.groups()
            if mark not in whole and (len(fraction) != 3 or not 0 < len(whole.lstrip("0")) <= 3):
                decimal.add(mark)
    return {".": ",", ",": "."}.get("".join(decimal))


def numbers(cells: pl.Series, grouping: str | None) -> pl.Series:
    """Null or NaN where a cell holds no number."""
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() > cells.null_count() or grouping == ".":
        text = (
            cells.str.normalize("NFKC").str.replace_all(rf"(?i)\s|{_UNIT}\s*$", "").str.replace("[−–]", "-")
        )
        if grouping:
            text = text.str.replace_all(rf"(\d)[{grouping}](\d{{3}})\b", "$1$2")
            text = text.str.replace_all(rf"(\d)[{grouping}](\d{{3}})\b", "$1$2")  # matches cannot overlap
        values = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return values


def states(cells: pl.Series) -> pl.Series:
    """1 for words such as ON and 0 for words such as OFF; otherwise null."""
    return cells.str.strip_chars().str.to_lowercase().replace_strict(STATES, default=None)


def unit_in(cells: Iterable[str]) -> str:
    """The unit written after the numbers, if any."""
    units = (re.search(rf"\d\s*({_UNIT})$", cell, re.IGNORECASE) for cell in cells)
    return next((unit[1] for unit in units if unit), "")
