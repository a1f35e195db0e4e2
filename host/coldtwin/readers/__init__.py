"""Users' files, as they come, to recordings. Where a guess could be wrong, an error names the fix."""

from collections.abc import Sequence
from os import PathLike, fspath
from typing import TYPE_CHECKING

from coldtwin.readers.options import ReadOptions

if TYPE_CHECKING:
    from coldtwin.recording import Recording

__all__ = ["ReadOptions", "read"]


def read(paths: Sequence[str | PathLike[str]], options: ReadOptions | None = None) -> list[Recording]:
    """One recording for each file, or for each unit if the options join them."""
    from coldtwin.readers.files import read_packed
    from coldtwin.recording import PackedThermalRecording

    recordings = read_packed([fspath(path) for path in paths], options or ReadOptions())
    return [one.unpacked() if isinstance(one, PackedThermalRecording) else one for one in recordings]
