"""The phone page: static files, and the definitions that it takes from the node's and the host's own code."""

import hashlib
import json
from importlib.resources import files
from pathlib import Path
from types import ModuleType
from typing import Any

from coldtwin.errors import InputError
from coldtwin.events import UNITS
from coldtwin.settings import key_of
from coldtwin.store.timeline import NODE_EPOCH
from coldtwin.wording import phrasebook
from coldtwin_node import samples
from coldtwin_node.commands import LONGEST_NAME
from coldtwin_node.journal import layout, sealing
from coldtwin_node.link import radio, smp
from coldtwin_node.settings import SCHEMA

_GENERATED = "// Written by `coldtwin phone`, from the Python definitions.\n"
_FILE_LIST = "offline-files.js"


def write_page(folder: Path) -> None:
    """Replaces an earlier copy of the page, but no other site's."""
    if (folder / "index.html").exists() and not (folder / _FILE_LIST).exists():
        raise InputError(f"{folder}: holds another site's index.html. Give the page a folder of its own.")
    page = {file.name: file.read_bytes() for file in files(__name__).joinpath("page").iterdir()}
    page["definitions.js"] = _script("export const", _definitions())
    names = sorted(page)
    version = hashlib.sha256(b"".join(page[name] for name in names)).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _FILE_LIST).write_bytes(_script("const", {"VERSION": version, "FILES": ["./", *names]}))
    for name, content in page.items():
        (folder / name).write_bytes(content)


def _definitions() -> dict[str, Any]:
    return {
        "layout": _constants(layout),
        "radio": _constants(radio),
        "samples": _constants(samples),
        "sealing": _constants(sealing),
        "smp": _constants(smp),
        "EPOCH_MS": round(NODE_EPOCH.timestamp() * 1000),
        "LONGEST_NAME": LONGEST_NAME,
        "PHRASEBOOK": phrasebook(),
        "SETTING_KEYS": {name: key_of(name) for name in SCHEMA},
        "UNITS": UNITS,
    }


def _constants(module: ModuleType) -> dict[str, Any]:
    public = {name: value for name, value in vars(module).items() if name.isupper() and name[0] != "_"}
    return {name: list(value) if isinstance(value, bytes) else value for name, value in public.items()}


def _script(declare: str, values: dict[str, Any]) -> bytes:
    lines = (f"{declare} {name} = {json.dumps(value)};\n" for name, value in values.items())
    return (_GENERATED + "".join(lines)).encode()
