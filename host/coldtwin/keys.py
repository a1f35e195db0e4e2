"""Nodes' keys on the host: one file for each node, readable by its owner only.

A key file holds one key a line, newest first. Replaced keys are kept, for the journal that they sealed.
"""

import os
import secrets
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import platformdirs

from coldtwin.errors import InputError
from coldtwin_node.journal.sealing import KEY_PREFIX, NODE_ID_BYTES, SECRET_BYTES, Key

_MAX_FILE_BYTES = 1 << 16


def new_key(node: str | None = None) -> Key:
    """For a new node, or a replacement for the named one."""
    node_id = bytes.fromhex(node) if node else secrets.token_bytes(NODE_ID_BYTES)
    return Key(node_id, secrets.token_bytes(SECRET_BYTES))


def read_key_file(path: Path) -> list[Key]:
    with path.open("rb") as file:
        data = file.read(_MAX_FILE_BYTES + 1)
    advice = (
        f"A key file is UTF-8 text whose lines start with `{KEY_PREFIX}:`, as `coldtwin key share` writes."
    )
    if len(data) > _MAX_FILE_BYTES:
        raise InputError(f"{path}: too large for a key file. {advice}")
    keys = []
    for number, line in enumerate(data.decode("utf-8-sig", "replace").splitlines(), 1):
        try:
            keys += [Key.from_text(line)] if line.strip() else []
        except ValueError:
            raise InputError(f"{path}: line {number} is not a key. {advice}") from None
    if not keys:
        raise InputError(f"{path}: the file is empty. {advice}")
    if len({key.node_id for key in keys}) > 1:
        raise InputError(f"{path}: holds keys of several nodes. Keep one file for each node.")
    return keys


def write_key_file(path: Path, keys: Sequence[Key]) -> None:
    write_private(path, "".join(key.to_text() + "\n" for key in keys).encode())


def write_private(path: Path, data: bytes) -> None:
    """The file is private from its first byte, and replaces an older one in one step."""
    try:
        descriptor, draft = tempfile.mkstemp(dir=path.parent)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the folder and its permissions.") from None
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)


class Keyring:
    """A folder of key files; by default, the user's own. Nodes are named by their ids in hexadecimal."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or platformdirs.user_data_path("coldtwin") / "keys"

    def nodes(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("*.key"))

    def keys(self, node: str) -> list[Key]:
        """Newest first; empty for an unknown node."""
        return read_key_file(self.path(node)) if node in self.nodes() else []

    def add(self, keys: Iterable[Key]) -> None:
        """These keys go in front, in the order given. No key is ever dropped."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for key in reversed(list(keys)):
            node = key.node_id.hex()
            others = [each for each in self.keys(node) if each.secret != key.secret]
            write_key_file(self.path(node), [key, *others])

    def add_if_new(self, keys: Sequence[Key]) -> bool:
        """For copies that may be stale: a replaced key must not come to the front, and be shared, again."""
        is_new = all(held.secret != keys[0].secret for held in self.keys(keys[0].node_id.hex()))
        if is_new:
            self.add(keys)
        return is_new

    def path(self, node: str) -> Path:
        return self.folder / f"{node}.key"
