"""A table of text cells, read a block at a time, with each row's line number for messages."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

import polars as pl

from coldtwin.errors import InputError
from coldtwin.readers import cells, text
from coldtwin.readers.layout import HEAD_LINES, SEPARATORS, Layout, find_layout
from coldtwin.readers.names import as_unit, words_and_unit
from coldtwin.readers.short_header import join_stamps
from coldtwin.readers.torn import is_torn

MAX_COLUMNS = 500
_HEAD_CHARACTERS = 256 * 1024
_LATER_LINES = 100
_TORN = "the last line is cut short, and left out"


@dataclass(frozen=True)
class Column:
    index: int
    name: str
    """Empty where the header gives none."""
    sample: tuple[str, ...]
    """Its first cells and some later ones, less those that hold no reading."""

    @property
    def key(self) -> str:
        """Its name in the blocks that `Table.blocks` yields."""
        return str(self.index)

    @property
    def label(self) -> str:
        return f'"{self.name}"' if self.name else f"column {self.index + 1}"

    @cached_property
    def unit(self) -> str | None:
        return words_and_unit(self.name)[1] or as_unit(cells.unit_in(self.sample[:5] + self.sample[-5:]))

    @cached_property
    def kind(self) -> cells.Kind:
        kinds = Counter[cells.Kind](map(cells.kind_of, self.sample[-50:]))
        return kinds.most_common(1)[0][0] if kinds else "blank"


class Table:
    def __init__(self, source: str, sheet: str, blocks: text.TextBlocks, layout: Layout) -> None:
        self.source = source
        self.title = layout.title
        self.has_header = bool(layout.names)
        self.notes = [f'sheet "{sheet}"' if sheet else f"{SEPARATORS[layout.separator]}-separated"]
        self._text_blocks = blocks
        self._layout = layout
        samples = list(zip_longest(*layout.rows, fillvalue=""))
        self.columns = [
            Column(index, name or "", tuple(cell for cell in sample or () if cells.kind_of(cell) != "blank"))
            for index, (name, sample) in enumerate(zip_longest(layout.names, samples))
        ]
        if len(self.columns) > MAX_COLUMNS:
            raise self.error(f"it has over {MAX_COLUMNS} columns. Export only those that are needed.")
        self._refuse_split_cells()
        self._grouping = cells.grouping_mark(cell for column in self.columns for cell in column.sample[-100:])
        if self._grouping == ".":
            self.notes.append("decimal comma")

    def error(self, message: str, line: int | None = None) -> InputError:
        return InputError(f"{self.source}{f', line {line}' if line else ''}: {message}")

    def temperature_unit(self, columns: Iterable[Column]) -> str | None:
        """A logger may give it for the whole table: in the preamble, or in a column of its own."""
        in_column = {cell for c in self.columns if c.name.lower() in ("unit", "units") for cell in c.sample}
        for texts in (in_column, *({cells.unit_in([cell]) for cell in set(c.sample)} for c in columns)):
            if {"c", "f"} <= set(map(as_unit, texts)):
                raise self.error("some rows are in °C and some in °F. Split the file where the unit changes.")
        declared = re.findall(r"(?i)\bunits?\b[^\w\n]+(\w+)", self.title)
        mentioned = re.findall(r"(?i)(?:[°º�]|\bdeg ?)[cf]\b|celsius|fahrenheit", self.title)
        for texts in (in_column, declared, mentioned):
            if len(units := set(map(as_unit, texts)) & {"c", "f"}) == 1:
                return units.pop()
        return None

    def blocks(self, columns: Sequence[Column]) -> Iterator[pl.DataFrame]:
        """The columns' cells as text, null where empty, and `line`."""
        keys = list(dict.fromkeys(column.key for column in columns))
        line = self._layout.lines_before_data + 1
        for block in self._data_blocks():
            if self._layout.separator != " " and self._is_tidy(block):
                yield (rows := self._split(block, keys, line))
                line += len(rows)
            else:
                yield self._split_carefully(block, keys, line)
                line += block.count("\n")

    def numbers(self, block: pl.DataFrame, column: Column, with_states: bool = False) -> pl.Series:
        """Null or NaN where there is no reading. A mistyped number is an error: it was meant as one."""
        raw = block[column.key]
        values = cells.numbers(raw, self._grouping)
        if values.null_count() > raw.null_count():
            mistyped = block.filter(values.is_null() & raw.str.contains(cells.MEANT_AS_NUMBER))
            if len(mistyped):
                cell = mistyped[column.key][0][:40]
                raise self.error(
                    f'"{cell}" in {column.label} is not a number. Correct it.', mistyped["line"][0]
                )
            if with_states:
                values = values.fill_null(cells.states(raw))
        return values

    def sample_numbers(self, column: Column) -> list[float]:
        values = cells.numbers(pl.Series(column.sample, dtype=pl.String), self._grouping)
        return values.filter(values.is_finite()).to_list()

    def _data_blocks(self) -> Iterator[str]:
        skip, before = self._layout.lines_before_data, ""
        for block in map(cells.without_text_marks, self._text_blocks()):
            if skip:
                parts = block.split("\n", skip)
                block, skip = parts[-1], skip - (len(parts) - 1)
            if self._layout.has_loose_stamps:
                block = join_stamps(block)
            if block.endswith("\n"):
                yield (before := block)
            elif block and not is_torn(block, before, self._layout.separator):
                yield block + "\n"
            elif block and _TORN not in self.notes:
                self.notes.append(_TORN)

    def _is_tidy(self, block: str) -> bool:
        """Polars is several times as fast, but refuses the stray quotes of a remarks column."""
        ends = f"{self._layout.separator}\n"
        pattern = f'^(?:(?:"[^"\n]*"|[^"{ends}]*)[{ends}])*$'
        return '"' not in block or pl.Series([block]).str.contains(pattern)[0]

    def _split(self, block: str, keys: list[str], line: int) -> pl.DataFrame:
        header = self._layout.separator.join(column.key for column in self.columns)
        return pl.read_csv(
            f"{header}\n{block}".encode(),
            separator=self._layout.separator,
            columns=keys,
            infer_schema=False,
            null_values="" if '"' in block else None,  # only a quoted cell needs this test
            truncate_ragged_lines=True,
        ).with_row_index("line", line)

    def _split_carefully(self, block: str, keys: list[str], line: int) -> pl.DataFrame:
        lines = (row.strip(" ") for row in io.StringIO(block))
        reader = csv.reader(lines, delimiter=self._layout.separator, skipinitialspace=True, strict=True)
        rows, numbers = [], [line]
        try:
            for row in reader:
                rows.append(row)
                numbers.append(line + reader.line_num)
        except csv.Error as error:
            raise self.error("a quotation mark is out of place. Close or remove it.", numbers[-1]) from error
        picked = {
            key: pl.Series(
                [row[index] or None if index < len(row) else None for row in rows], dtype=pl.String
            )
            for key, index in zip(keys, map(int, keys), strict=True)
        }
        return pl.DataFrame(picked | {"line": numbers[:-1]})

    def _refuse_split_cells(self) -> None:
        """Numbers beyond the last name may be halves of numbers or dates, which shift the columns."""
        named = max((column.index + 1 for column in self.columns if column.name), default=len(self.columns))
        separator = self._layout.separator
        if separator in ", " and any(column.kind in ("number", "moment") for column in self.columns[named:]):
            cause = "a decimal comma" if separator == "," else "a space inside a date"
            raise self.error(
                f"rows have more values than the header has names, as {cause} would cause. "
                "Name every column, or save the file with semicolons or tabs between cells.",
                self._layout.lines_before_data + 1,
            )


def open_table(source: str, sheet: str | None = None) -> Table:
    sheets = text.sheets_of(source)
    if sheet is not None and "" not in sheets:
        names = ", ".join(sheets)
        sheets = {name: blocks for name, blocks in sheets.items() if name.lower() == sheet.lower()}
        if not sheets:
            raise InputError(f'{source} has no sheet "{sheet}". Its sheets are: {names}.')
    heads = {name: _head(source, blocks) for name, blocks in sheets.items()}
    if not any(line.strip() for lines, _ in heads.values() for line in lines):
        raise InputError(f"{source} is empty. Export the recording again.")
    layouts = {name: layout for name, lines in heads.items() if (layout := find_layout(*lines))}
    if not layouts:
        raise InputError(
            f"{source} has no rows of samples in its first {HEAD_LINES} lines. "
            "Give a CSV, TSV or xlsx file with a time and a reading on each row."
        )
    # A logger's workbook has a short summary sheet beside the samples.
    longest = max(len(layout.rows) for layout in layouts.values())
    name, *others = (name for name, layout in layouts.items() if 4 * len(layout.rows) >= longest)
    if others:
        raise InputError(
            f'{source} has samples on sheets "{name}" and "{others[0]}". Choose: --sheet "{name}"'
        )
    return Table(source, name, sheets[name], layouts[name])


def _head(source: str, blocks: text.TextBlocks) -> tuple[list[str], list[str]]:
    """The first lines, and a few from all through the rest of the first block."""
    block = cells.without_text_marks(next(filter(None, blocks()), "")).removesuffix("\n") + "\n"
    if "\0" in block[:_HEAD_CHARACTERS]:
        raise InputError(f"{source} is not a text file. Export the recording as CSV UTF-8 or xlsx.")
    lines = block[: text.BLOCK_BYTES].split("\n")
    longest = max(map(len, lines))
    if longest > text.MAX_LINE_CHARACTERS:
        raise text.line_too_long(source)
    count = min(HEAD_LINES, block.count("\n", 0, _HEAD_CHARACTERS))
    later = lines[count:-1]
    return lines[:count], later[:: len(later) // min(_LATER_LINES, _HEAD_CHARACTERS // (longest + 1)) + 1]
