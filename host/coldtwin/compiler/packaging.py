"""Builds the one file that takes a model to a node (`.ctm`), and says how much memory it needs there."""

import hashlib
import json
from dataclasses import dataclass
from typing import TYPE_CHECKING

from coldtwin.compiler.cpython import steps
from coldtwin.compiler.kernel import Backend
from coldtwin.compiler.mpy import cross_compile
from coldtwin.compiler.network import Network
from coldtwin.compiler.plan import Program, plan
from coldtwin.compiler.targets import BOARDS, CPYTHON, ROOM_BYTES, UNIX
from coldtwin.compiler.thumb import Smlad, Thumb
from coldtwin.compiler.viper import Viper
from coldtwin_node.cpython.inference import write_steps
from coldtwin_node.inference import MAGIC

if TYPE_CHECKING:
    from coldtwin.bundle import Bundle

BACKENDS: dict[str, Backend] = {
    UNIX: Viper(wide=True),
    "xtensawin": Viper(wide=False),
    "armv6m": Thumb(),
    "armv7emsp": Smlad(),
}


@dataclass(frozen=True)
class Footprint:
    code_bytes: int
    weight_bytes: int
    arena_bytes: int

    @property
    def ram_bytes(self) -> int:
        return self.code_bytes + self.weight_bytes + self.arena_bytes

    def fits(self, board: str) -> bool:
        return self.ram_bytes <= ROOM_BYTES[board]


@dataclass(frozen=True)
class Build:
    """A network compiled for one native architecture."""

    architecture: str
    program: Program
    source: str
    mpy: bytes

    @property
    def footprint(self) -> Footprint:
        return Footprint(len(self.mpy), len(self.program.constants), self.program.arena_bytes)


def build(network: Network, architecture: str) -> Build:
    program = plan(network, BACKENDS[architecture])
    source = program.source(BACKENDS[architecture])
    return Build(architecture, program, source, cross_compile(source, architecture))


def footprints(network: Network) -> dict[str, Footprint]:
    """By microcontroller board."""
    return {board: build(network, name).footprint for board, name in BOARDS.items() if name != CPYTHON}


def package(bundle: Bundle, architecture: str) -> bytes:
    """The known answer comes from the CPython back end, so the node checks its kernels against another's."""
    header = {
        "architecture": architecture,
        "kind": bundle.kind,
        "name": bundle.name,
        "params": bundle.params,
        "known_answer": bundle.model().known_answer(),
    }
    if architecture == CPYTHON:
        payload = write_steps(steps(bundle.network))
    else:
        built = build(bundle.network, architecture)
        program = built.program
        header |= {
            "constants": len(program.constants),
            "arena": program.arena_bytes,
            "input": [program.input_at, program.input_at + program.size_in],
            "output": [program.output_at, program.output_at + program.size_out],
        }
        payload = program.constants + built.mpy
    body = json.dumps(header, sort_keys=True, separators=(",", ":")).encode() + b"\n" + payload
    return MAGIC + hashlib.sha256(body).digest() + body
