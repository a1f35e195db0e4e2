"""Lays a network out for a native back end: one arena, one block of constants, and calls cut into slices."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from coldtwin.compiler.fixedpoint import Integers
from coldtwin.compiler.kernel import Backend, Job, Kernel, Move, words
from coldtwin.compiler.network import Layer, Network, Phase

SLICE_MACS = 200_000
"""Some tens of milliseconds on the slowest board, where the smallest accelerometer FIFO lasts 425."""

_VALUE_MACS = 12  # rescaling or moving one value costs about as much as this many products
_JOB_CHANNELS = 64
_SUMS_BYTES = 4 * _JOB_CHANNELS
_OVERREAD_BYTES = 16  # an unrolled loop reads past its window, and gives what it finds no weight


@dataclass
class Program:
    input_at: int
    size_in: int
    output_at: int
    size_out: int
    arena_bytes: int
    constants: bytearray = field(default_factory=bytearray)
    kernels: dict[Kernel, str] = field(default_factory=dict)
    slices: list[list[tuple[str, int]]] = field(default_factory=list)
    """Each call is a kernel's name and the offset of its job."""

    def calls(self) -> list[tuple[str, int]]:
        return [call for calls in self.slices for call in calls]

    def source(self, backend: Backend) -> str:
        """A MicroPython module whose SLICES, each called with the constants and the arena, run the model."""
        parts = [backend.move(), *(backend.product(name, kernel) for kernel, name in self.kernels.items())]
        for index, calls in enumerate(self.slices):
            body = "".join(f"    {name}(constants, {job}, arena)\n" for name, job in calls)
            parts.append(f"def slice{index}(constants, arena):\n{body}")
        names = "".join(f"slice{index}, " for index in range(len(self.slices)))
        return "\n".join([*parts, f"SLICES = ({names})\n"])


def plan(network: Network, backend: Backend) -> Program:
    """The arena holds the sums, the input, and then each layer's input and output at opposite ends."""
    layers = network.layers
    rooms = [*map(_Room.before, layers), _Room(0, network.size_out, 0, 1)]
    start = _SUMS_BYTES + network.size_in
    end = start + max(a.bytes + b.bytes for a, b in pairwise(rooms))
    places = [end - room.bytes if index % 2 else start for index, room in enumerate(rooms)]
    values = [place + room.values_at for place, room in zip(places, rooms, strict=True)]
    program = Program(_SUMS_BYTES, network.size_in, values[-1], network.size_out, end + _OVERREAD_BYTES)
    planner = _Planner(program, backend)
    planner.move(Move(program.input_at, values[0], network.size_in, keep=0xFF, flip=0x80))
    for index, layer in enumerate(layers):
        planner.layer(layer, rooms[index], places[index], values[index + 1], last=layer is layers[-1])
    return program


@dataclass(frozen=True)
class _Room:
    """A layer's input with its padding. Several padded rows take turns in one padded copy, ahead of them."""

    lead: int
    row: int
    trail: int
    rows: int

    @classmethod
    def before(cls, layer: Layer) -> _Room:
        phases = layer.phases()
        first = min(phase.first_in for phase in phases)
        last = max(
            phase.first_in
            + (phase.positions - 1) * phase.in_step
            + (phase.weights.shape[1] - 1) * layer.dilation
            for phase in phases
        )
        lead, trail = max(0, -first), max(0, last + 1 - layer.length_in)
        channels = layer.channels_in
        return cls(lead * channels, layer.length_in * channels, trail * channels, layer.rows)

    @property
    def staged(self) -> bool:
        return self.rows > 1 and self.lead + self.trail > 0

    @property
    def values_at(self) -> int:
        return self.lead + (self.row + self.trail if self.staged else 0)

    @property
    def bytes(self) -> int:
        return self.lead + (self.rows + self.staged) * self.row + self.trail


class _Planner:
    def __init__(self, program: Program, backend: Backend) -> None:
        self._program = program
        self._backend = backend
        self._slice_macs = SLICE_MACS

    def move(self, move: Move) -> None:
        most = SLICE_MACS // _VALUE_MACS
        for done in range(0, move.length, most):
            length = min(most, move.length - done)
            part = move._replace(source=move.source + done, target=move.target + done, length=length)
            self._call("move", part, length * _VALUE_MACS)

    def layer(self, layer: Layer, room: _Room, place: int, target: int, last: bool) -> None:
        padded = place + room.lead
        for at, length in ((place, room.lead), (padded + room.row, room.trail)):
            self.move(Move(at, at, length, keep=0, flip=layer.zero_in + 128))
        output = self._output_fields(layer, last)
        jobs = [job for phase in layer.phases() for job in self._phase_jobs(layer, phase, output)]
        for row in range(layer.rows):
            source = place + room.values_at + row * room.row
            if room.staged:
                self.move(Move(source, padded, room.row, keep=0xFF, flip=0))
                source = padded
            for name, job in jobs:
                self._product(name, job, source, target + row * layer.length_out * layer.channels_out)

    def _output_fields(self, layer: Layer, last: bool) -> dict[str, int]:
        """The model's own output is plain int8, not offset by 128."""
        offset, table = 0 if last else 128, 0
        if layer.table is not None:
            table = self._store(
                (np.roll(layer.table, 128).astype(np.int64) + offset).astype(np.uint8).tobytes()
            )
            offset = 128
        rounding = 2 * (layer.zero_out + offset) + 1
        return {"table": table, "rounding": rounding, "low": layer.low + offset, "high": layer.high + offset}

    def _phase_jobs(self, layer: Layer, phase: Phase, output: dict[str, int]) -> list[tuple[str, Job]]:
        """One job for each group of channels, with offsets from the start of a row."""
        weights = phase.weights.reshape(layer.channels_out, -1)
        segments = phase.weights.shape[1] if layer.dilation > 1 else 1
        kernel = self._backend.shape(_features(layer, segments), weights, weights.shape[1] // segments)
        name = self._program.kernels.setdefault(kernel, f"product{len(self._program.kernels)}")
        bias = layer.bias - (layer.zero_in + 128) * weights.sum(axis=1)
        blocks = _blocked(weights, kernel, segments)
        group = max(1, min(_JOB_CHANNELS, SLICE_MACS // weights.shape[1]) // kernel.block)
        jobs = []
        for first in range(0, len(blocks), group):
            chosen = slice(first * kernel.block, (first + group) * kernel.block)
            packed = self._backend.pack_weights(kernel, blocks[first : first + group])
            shift = -1 - layer.exponent[chosen]
            records = self._backend.pack_records(kernel, bias[chosen], layer.multiplier[chosen], shift)
            self._store(bytes(-len(packed) % 4))  # so that the records after the weights are aligned
            job = Job(
                source=phase.first_in * layer.channels_in,
                target=phase.first_out * layer.channels_out + chosen.start,
                weights=self._store(packed),
                records=self._store(records),
                positions=phase.positions,
                source_step=phase.in_step * layer.channels_in,
                target_step=phase.out_step * layer.channels_out,
                channels=len(shift),
                span=blocks.shape[1] // segments,
                segments=segments,
                segment_step=layer.dilation * layer.channels_in,
                **output,
            )
            jobs.append((name, job))
        return jobs

    def _product(self, name: str, job: Job, source: int, target: int) -> None:
        macs = (job.span * job.segments + _VALUE_MACS) * job.channels
        most = max(1, SLICE_MACS // macs)
        for done in range(0, job.positions, most):
            part = job._replace(
                source=source + job.source + done * job.source_step,
                target=target + job.target + done * job.target_step,
                positions=min(most, job.positions - done),
            )
            self._call(name, part, part.positions * macs)

    def _call(self, name: str, job: Job | Move, macs: int) -> None:
        if self._slice_macs + macs > SLICE_MACS:
            self._program.slices.append([])
            self._slice_macs = 0
        self._slice_macs += macs
        self._program.slices[-1].append((name, self._store(words(np.array(job)))))

    def _store(self, data: bytes) -> int:
        self._program.constants += data
        return len(self._program.constants) - len(data)


def _features(layer: Layer, segments: int) -> Kernel:
    return Kernel(
        sparse=layer.zero_in == -128,
        dilated=segments > 1,
        rectified=layer.low == layer.zero_out,
        steep=bool((layer.exponent >= 0).any()),
        looked_up=layer.table is not None,
    )


def _blocked(weights: Integers, kernel: Kernel, segments: int) -> Integers:
    """By block, input and channel, padded with zeros to whole blocks and whole turns of the inner loop."""
    split = weights.reshape(len(weights), segments, -1)
    padded = np.pad(split, ((0, -len(split) % kernel.block), (0, 0), (0, -split.shape[2] % kernel.unroll)))
    return padded.reshape(len(padded) // kernel.block, kernel.block, -1).transpose(0, 2, 1)
