"""A trained model with its thresholds, as one versioned, checksummed file (`.ctb`).

The file is MAGIC, a version byte, the SHA-256 of all that follows, one line of JSON, and the .tflite.
"""

import hashlib
import json
import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from coldtwin.compiler.cpython import PatientRescale, steps
from coldtwin.compiler.network import Network
from coldtwin.compiler.parse import parse
from coldtwin.errors import InputError
from coldtwin_node.cpython.inference import NumpyModel
from coldtwin_node.inference import Model

MAGIC = b"CTB"
VERSION = 1
MAX_MODEL_BYTES = 64 << 20
_BODY = len(MAGIC) + 1 + hashlib.sha256().digest_size
_RESCALE = PatientRescale()


@dataclass(frozen=True)
class Bundle:
    kind: str
    method: str
    tflite: bytes = field(repr=False)
    params: dict[str, int] = field(default_factory=dict)
    """Thresholds from calibration. They go to the node."""
    info: dict[str, Any] = field(default_factory=dict)
    """How the model was made, as JSON values. It stays on the host."""

    @property
    def name(self) -> str:
        """What alerts call the model. It changes with the weights and with the thresholds."""
        digest = hashlib.sha256(self.tflite + json.dumps(self.params, sort_keys=True).encode())
        return f"{self.kind}-{self.method}-{digest.hexdigest()[:8]}"

    @cached_property
    def network(self) -> Network:
        return parse(self.tflite, self.name)

    def model(self) -> Model:
        """A model on the CPython back end, with buffers of its own."""
        return NumpyModel(self.name, dict(self.params), steps(self.network), _RESCALE)

    def save(self, path: Path | str) -> None:
        header = {"kind": self.kind, "method": self.method, "params": self.params, "info": self.info}
        body = json.dumps(header, sort_keys=True).encode() + b"\n" + self.tflite
        # Renamed into place, so that a failed write leaves an earlier bundle whole.
        partial = Path(f"{path}.partial")
        partial.write_bytes(MAGIC + bytes([VERSION]) + hashlib.sha256(body).digest() + body)
        os.replace(partial, path)

    @classmethod
    def load(cls, path: Path | str) -> Bundle:
        data = _read(path)
        if not data.startswith(MAGIC) or len(data) < _BODY:
            raise InputError(f"{path}: not a model bundle. Give a .ctb file made by `coldtwin train`.")
        if data[len(MAGIC)] != VERSION:
            raise InputError(
                f"{path}: the bundle has format {data[len(MAGIC)]}, and this coldtwin reads {VERSION}. "
                "Upgrade coldtwin, or train the model again."
            )
        if hashlib.sha256(data[_BODY:]).digest() != data[len(MAGIC) + 1 : _BODY]:
            raise InputError(f"{path}: the bundle is damaged (wrong checksum). Copy it or train it again.")
        header, _, tflite = data[_BODY:].partition(b"\n")
        return cls(tflite=tflite, **json.loads(header))


def read_any_model(path: Path) -> Bundle:
    """A bundle, or a bare .tflite as a bundle with no thresholds."""
    data = _read(path)
    if data.startswith(MAGIC):
        return Bundle.load(path)
    parse(data, path)  # so that a refusal names the file
    return Bundle("model", "tflite", data)


def _read(path: Path | str) -> bytes:
    with open(path, "rb") as file:
        data = file.read(MAX_MODEL_BYTES + 1)
    if len(data) > MAX_MODEL_BYTES:
        raise InputError(f"{path}: a model may have at most {MAX_MODEL_BYTES >> 20} MiB. Check the path.")
    return data


def shipped_path(kind: str, method: str) -> Path:
    return Path(__file__).parent / "models" / f"{kind}-{method}.ctb"


def shipped(kind: str, method: str) -> Bundle:
    return Bundle.load(shipped_path(kind, method))
