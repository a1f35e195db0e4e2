"""A folder as a node's volume."""

from collections.abc import Callable
from pathlib import Path

from coldtwin.deploy.install import KEY_FILE
from coldtwin.errors import InputError
from coldtwin.keys import write_private


class Folder:
    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._path = path
        visible = path.exists() and any(not entry.name.startswith(".") for entry in path.iterdir())
        if visible and not (path / KEY_FILE).exists():
            raise InputError(
                f"{path}: holds other files, which could be overwritten. Name a new or empty folder."
            )

    def read(self, path: str) -> bytes | None:
        file = self._path / path
        return file.read_bytes() if file.exists() else None

    def holds(self, path: str, data: bytes) -> bool:
        return self.read(path) == data

    def write(self, path: str, data: bytes, advance: Callable[[int], None]) -> None:
        file = self._path / path
        file.parent.mkdir(parents=True, exist_ok=True)
        write_private(file, data)
        if path != KEY_FILE:
            file.chmod(0o644)
        advance(len(data))

    def remove(self, path: str) -> None:
        (self._path / path).unlink(missing_ok=True)
