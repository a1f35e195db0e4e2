"""A file, a workbook's sheet or a file in a zip, as blocks of whole lines, which keep memory bounded."""

import fnmatch
import io
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import IO, Any

import webencodings

from coldtwin.errors import InputError

MAX_TEXT_BYTES = 2 * 1024**3
MAX_WORKBOOK_BYTES = 300 * 1024**2  # unpacked
MAX_SHEET_CELLS = 16 * 1024**2  # empty ones too, since they take memory
MAX_ZIPPED_FILES = 20
MAX_LINE_CHARACTERS = 64 * 1024
BLOCK_BYTES = 4 * 1024**2

TextBlocks = Callable[[], Iterator[str]]
"""Can be called again to start over. A last line that has no line end comes as a block by itself."""


def sheets_of(source: str) -> dict[str, TextBlocks]:
    """A workbook's sheets or a zip's files, by name. A text file has one sheet, with no name."""
    if os.path.isdir(source):
        raise InputError(f"{source} is a folder. Name the recordings in it.")
    if not os.path.isfile(source):
        raise InputError(f"{source}: no such file. Check the path.")
    _refuse_large_text(source, os.path.getsize(source))
    if source.lower().endswith((".xlsx", ".xlsm", ".xls", ".ods")):
        return _workbook(source)
    if source.lower().endswith(".zip"):
        return _archive(source)
    return {"": partial(_text_blocks, source, partial(open, source, "rb"))}


def _refuse_large_text(source: str, size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise InputError(f"{source} is over the limit of {MAX_TEXT_BYTES >> 30} GiB. Split it by date.")


def _text_blocks(source: str, opener: Callable[[], AbstractContextManager[IO[Any]]]) -> Iterator[str]:
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    rest = ""
    with opener() as file:
        pieces, _ = webencodings.iter_decode(iter(partial(file.read, BLOCK_BYTES), b""), "utf-8")
        for piece in pieces:
            text = rest + newlines.decode(str(piece))
            end = _end_of_last_row(text)
            rest = text[end:]
            if len(rest) > 2 * MAX_LINE_CHARACTERS:
                raise line_too_long(source)
            yield text[:end]
    yield rest


def line_too_long(source: str) -> InputError:
    return InputError(
        f"{source} has a line of over {MAX_LINE_CHARACTERS} characters, so it is not a table of samples. "
        "Export it as CSV, one sample a line."
    )


def _end_of_last_row(text: str) -> int:
    """A quoted cell may hold line breaks, and must stay in one block."""
    end = text.rfind("\n") + 1
    opening = text.rfind('"', max(end - MAX_LINE_CHARACTERS, 0), end)
    if opening >= 0 and text.count('"', 0, end) % 2:
        return text.rfind("\n", 0, opening) + 1
    return end


def _archive(source: str) -> dict[str, TextBlocks]:
    """phyphox exports CSV as a zip: a file for each sensor, and a folder that describes the phone."""
    with _opened_zip(source) as archive:
        members = [each for each in archive.infolist() if re.fullmatch(r"(?i)[^/]+\.[ct]sv", each.filename)]
    if not 0 < len(members) <= MAX_ZIPPED_FILES:
        raise InputError(f"{source} should hold 1 to {MAX_ZIPPED_FILES} CSV files, in no folder. Unpack it.")
    _refuse_large_text(source, sum(member.file_size for member in members))

    @contextmanager
    def opened(name: str) -> Iterator[IO[bytes]]:
        with _opened_zip(source) as archive, archive.open(name) as file:
            yield file

    return {each.filename: partial(_text_blocks, source, partial(opened, each.filename)) for each in members}


@contextmanager
def _opened_zip(source: str) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(source) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:  # the last, for a password
        raise InputError(f"{source} cannot be unpacked ({error}). Export it again, or unpack it.") from error


def _workbook(source: str) -> dict[str, TextBlocks]:
    import fastexcel

    try:
        _refuse_large_workbook(source)
        workbook = fastexcel.read_excel(source)
        cells = {
            name: workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in workbook.sheet_names
        }
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error) as error:
        reason = str(error).splitlines()[0]
        raise InputError(
            f"{source} cannot be opened as a workbook ({reason}). "
            "Save it again, or name it .csv if it is text."
        ) from error
    texts = {name: sheet.write_csv(separator="\t", include_header=False) for name, sheet in cells.items()}
    return {name: partial(iter, [text]) for name, text in texts.items()}


def _refuse_large_workbook(source: str) -> None:
    size = os.path.getsize(source)
    if zipfile.is_zipfile(source):
        with zipfile.ZipFile(source) as archive:
            size = sum(member.file_size for member in archive.infolist())
            for name in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
                with archive.open(name) as sheet:
                    _refuse_wide_sheet(source, sheet.read(4096))
    if size > MAX_WORKBOOK_BYTES:
        raise InputError(f"{source} unpacks to over {MAX_WORKBOOK_BYTES >> 20} MiB. Save it as CSV.")


def _refuse_wide_sheet(source: str, opening: bytes) -> None:
    if corner := re.search(rb'<dimension ref="\w+:(([A-Z]+)(\d+))"', opening):
        columns = sum(26**place * (letter - ord("@")) for place, letter in enumerate(corner[2][::-1]))
        if columns * int(corner[3]) > MAX_SHEET_CELLS:
            raise InputError(
                f"{source} has a sheet that reaches {corner[1].decode()}, over the limit of "
                f"{MAX_SHEET_CELLS:,} cells. Delete the stray cells, or save the samples as CSV."
            )
