"""Runs a model's package on unix MicroPython, through the node's own loader."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from coldtwin import runtime
from coldtwin.bundle import Bundle
from coldtwin.compiler.execute import Tensors
from coldtwin.compiler.packaging import package
from coldtwin.compiler.targets import UNIX

_TIMED_BYTES = 1 << 21

# Each line on stdin is a request about the tensors in the file "in", and gets a number in reply.
_SERVER = """
import sys, time
from array import array
from coldtwin_node import inference

def run(model, source):
    with open("out", "wb") as target:
        while source.readinto(model.input):
            model.run()
            target.write(model.output)
    return 0

def cpu_seconds(model, source, passes):
    tensors = []
    while source.readinto(model.input):
        tensors.append(array("b", model.input))
    started_s = time.clock()
    for _ in range(int(passes)):
        for tensor in tensors:
            model.input[:] = tensor
            model.run()
    return time.clock() - started_s

model = inference.load("model.ctm")
while request := sys.stdin.readline().split():
    with open("in", "rb") as source:
        print(globals()[request[0]](model, source, *request[1:]))
"""


@dataclass(frozen=True)
class UnixModel:
    _process: subprocess.Popen[str]
    _folder: Path

    def run(self, inputs: Tensors) -> Tensors:
        self._ask(inputs, "run")
        return np.fromfile(self._folder / "out", np.int8).reshape(len(inputs), -1)

    def cpu_seconds(self, inputs: Tensors, runs: int) -> float:
        """For one inference with the copy of its input, over about that many. The clock ticks at 1 kHz."""
        timed = inputs[: min(runs, max(1, _TIMED_BYTES // inputs.shape[1]))]
        passes = -(-runs // len(timed))
        return self._ask(timed, "cpu_seconds", passes) / (len(timed) * passes)

    def _ask(self, inputs: Tensors, *request: object) -> float:
        inputs.tofile(self._folder / "in")
        assert self._process.stdin and self._process.stdout
        print(*request, file=self._process.stdin, flush=True)
        reply = self._process.stdout.readline()
        if not reply[:1].isdigit():
            raise RuntimeError(f"MicroPython stopped: {reply}{self._process.stdout.read()}")
        return float(reply)


@contextmanager
def unix_model(bundle: Bundle) -> Iterator[UnixModel]:
    executable, packaged = runtime.micropython(), package(bundle, UNIX)
    largest = max(layer.size_in + layer.size_out for layer in bundle.network.layers)
    heap_bytes = 4 * (_TIMED_BYTES + len(packaged)) + 16 * largest
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.ctm").write_bytes(packaged)
        with subprocess.Popen(
            [executable, "-X", f"heapsize={heap_bytes}", "-c", _SERVER],
            env=os.environ | {"MICROPYPATH": str(runtime.FIRMWARE_ROOT)},
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            yield UnixModel(process, Path(folder))
