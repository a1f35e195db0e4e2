"""What goes on a node's volume, and what is kept of a node that is already there."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from coldtwin import bundle
from coldtwin.bundle import Bundle
from coldtwin.compiler import packaging
from coldtwin.compiler.targets import ROOM_BYTES
from coldtwin.deploy.firmware import firmware_files
from coldtwin.deploy.targets import Target
from coldtwin.errors import InputError
from coldtwin.keys import Keyring, new_key
from coldtwin.settings import check_limits
from coldtwin_node import inference, settings
from coldtwin_node.journal.sealing import Key

KEY_FILE = "node.key"
SETTINGS_FILE = settings.FILE.lstrip("/")
MAIN_FILE = "main.py"
BLOCK_BYTES = 4096
_MODEL_BODY = len(inference.MAGIC) + hashlib.sha256().digest_size

_MAIN_HEADING = """\
# Starts the coldtwin node. `coldtwin deploy` writes this file.
# Shipped models, which the next deploy may replace: {shipped}
"""
_BOARD_MAIN = "from coldtwin_node.boards.{module} import Board\n\nboard = Board()\nboard.run()\n"
_PI_MAIN = "from coldtwin_node.boards.linux.service import main\n\nmain()\n"


class Volume(Protocol):
    """A board's flash, or a folder. Paths are relative, with forward slashes."""

    name: str

    def read(self, path: str) -> bytes | None: ...
    def holds(self, path: str, data: bytes) -> bool: ...
    def write(self, path: str, data: bytes, advance: Callable[[int], None]) -> None: ...
    def remove(self, path: str) -> None: ...


@dataclass(frozen=True)
class Installed:
    node: str
    is_new: bool
    settings: dict[str, Any]
    models: dict[str, str]
    """The name of each kind's model."""
    files: dict[str, bytes]

    @property
    def flash_bytes(self) -> int:
        """With each file rounded up to whole blocks."""
        return sum(-(-len(data) // BLOCK_BYTES) * BLOCK_BYTES for data in self.files.values())


def install(
    volume: Volume,
    target: Target,
    changes: Mapping[str, Any] | None = None,
    bundles: Mapping[str, Bundle] | None = None,
    progress: Callable[[float, float], None] = lambda done, total: None,
) -> Installed:
    """Nothing is written until everything has been checked. The journal and learned state are not touched."""
    key, last_main = _stored_key(volume), _last_main(volume, target)
    chosen = _settings(stored_settings(volume), changes, bundles or {})
    models, shipped = _models(volume, target, chosen, bundles or {}, last_main)
    main = _MAIN_HEADING.format(shipped=" ".join(shipped))
    main += _BOARD_MAIN.format(module=target.module) if target.runs_micropython else _PI_MAIN
    is_new, key = key is None, key or new_key()
    files = {
        KEY_FILE: key.to_text().encode(),
        SETTINGS_FILE: settings.encode(chosen),
        **{_model_path(kind): package for kind, package in models.items()},
        **firmware_files(target),
        MAIN_FILE: main.encode(),
    }
    Keyring().add_if_new(
        [key]
    )  # before the node has it, so that no node is left with a key that nobody holds
    _copy(volume, files, progress)
    names = {kind: _header(package)["name"] for kind, package in models.items()}
    return Installed(key.node_id.hex(), is_new, chosen, names, files)


def _copy(volume: Volume, files: dict[str, bytes], progress: Callable[[float, float], None]) -> None:
    """main.py goes first and comes back last, so that half a firmware never starts."""
    stale = [path for path, data in files.items() if path != MAIN_FILE and not volume.holds(path, data)]
    done, total = 0, sum(len(files[path]) for path in (*stale, MAIN_FILE))

    def advance(count: int) -> None:
        nonlocal done
        done += count
        progress(done, total)

    volume.remove(MAIN_FILE)
    for path in (*stale, MAIN_FILE):
        if path.endswith(".mpy"):  # a full Pico W has no room for two
            volume.remove(path)
        volume.write(path, files[path], advance)


def _stored_key(volume: Volume) -> Key | None:
    text = volume.read(KEY_FILE)
    try:
        return None if text is None else Key.from_text(text.decode())
    except ValueError:
        raise InputError(
            f"{volume.name}: {KEY_FILE} is damaged. Put back the copy that `coldtwin key` holds, "
            "or delete it and the journal folder to make a new node."
        ) from None


def _last_main(volume: Volume, target: Target) -> str:
    main = (volume.read(MAIN_FILE) or b"").decode(errors="replace")
    if main.strip() and "coldtwin_node" not in main:
        raise InputError(
            f"{volume.name}: its {MAIN_FILE} is another program, which would be lost. "
            f"Move it away (on a board: `mpremote cp :{MAIN_FILE} . + rm :{MAIN_FILE}`)."
        )
    if main.strip() and (_PI_MAIN in main) == target.runs_micropython:
        raise InputError(f"{volume.name}: a Pi's node and a board's cannot share a folder. Name a new one.")
    return main


def stored_settings(volume: Volume) -> dict[str, Any]:
    """As the node would take them, with defaults for any that are missing or bad."""
    return settings.decode(volume.read(SETTINGS_FILE))[0]


def _settings(
    stored: dict[str, Any], changes: Mapping[str, Any] | None, bundles: Mapping[str, Bundle]
) -> dict[str, Any]:
    """A settings file describes all the wiring. The rest, such as the trip, stays unless it is named."""
    chosen = dict(stored)
    if changes is not None:
        check_limits(stored, changes)
        chosen |= {name: settings.DEFAULTS[name] for name in settings.WIRING} | dict(changes)
    return chosen | {f"{kind}_method": model.method for kind, model in bundles.items()}


def _models(
    volume: Volume, target: Target, chosen: dict[str, Any], bundles: Mapping[str, Bundle], last_main: str
) -> tuple[dict[str, bytes], list[str]]:
    """Each kind's package, and the names of those that are shipped ones. A user's own model stays."""
    packages, shipped = {}, []
    for kind in ("thermal", "motion"):
        method = "paper" if chosen[f"{kind}_method"] == "paper" else "default"
        stored = volume.read(_model_path(kind)) or b""
        header = _header(stored)
        name = header.get("name", "")
        usable = header.get("architecture") == target.architecture and name.startswith(f"{kind}-{method}-")
        if kind not in bundles and usable and name not in last_main:
            packages[kind] = stored
            continue
        model = bundles.get(kind) or bundle.shipped(kind, method)
        _check_room(target, model)
        packages[kind] = packaging.package(model, target.architecture)
        shipped += [] if kind in bundles else [model.name]
    return packages, shipped


def _check_room(target: Target, model: Bundle) -> None:
    if not target.runs_micropython:
        return
    footprint = packaging.build(model.network, target.architecture).footprint
    if not footprint.fits(target.name):
        raise InputError(
            f"The model {model.name} needs {footprint.ram_bytes // 1000} KB of RAM, and a {target.name} has "
            f"{ROOM_BYTES[target.name] // 1000} KB for it. "
            "Choose the default method, a smaller model or a larger board."
        )


def _header(package: bytes) -> dict[str, Any]:
    """Empty for a package that this firmware would refuse."""
    digest, body = package[len(inference.MAGIC) : _MODEL_BODY], package[_MODEL_BODY:]
    intact = package.startswith(inference.MAGIC) and hashlib.sha256(body).digest() == digest
    return json.loads(body.partition(b"\n")[0]) if intact else {}


def _model_path(kind: str) -> str:
    return f"models/{kind}.ctm"
