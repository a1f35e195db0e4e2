"""Lowers a network to the steps that the NumPy back end runs, and speeds them up in long jobs."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coldtwin import accelerate
from coldtwin.compiler.fixedpoint import LEVELS, Integers
from coldtwin.compiler.network import Layer, Network
from coldtwin_node.cpython.inference import Rescale, Step, level, rescale, rescale_each

_CALL_VALUES = 2_000  # NumPy's fixed cost for one rescaling, in values
_VALUES_BEFORE_NUMBA = 400_000_000  # NumPy takes about as long over these as numba takes to start


class PatientRescale:
    """Uses NumPy until the time spent would have paid for starting numba, which is several times as fast."""

    def __init__(self, patience_values: int = _VALUES_BEFORE_NUMBA) -> None:
        self._patience_values = patience_values

    def __call__(self, sums: NDArray[Any], constants: tuple[Integers, ...], low: int, high: int) -> None:
        self._patience_values -= sums.size + _CALL_VALUES
        is_patient = self._patience_values > 0 and not accelerate.is_on()
        (rescale if is_patient else _compiled_rescale())(sums, constants, low, high)


@cache
def _compiled_rescale() -> Rescale:
    from numba.extending import register_jitable

    register_jitable(level)
    return accelerate.compiled(rescale_each)


def steps(network: Network) -> list[Step]:
    lowered: list[Step] = []
    for layer in network.layers:
        lowered.append(_step(layer, padding=layer.zero_in - (lowered[-1].zero_out if lowered else 0)))
    return lowered


def _step(layer: Layer, padding: int) -> Step:
    """The phases of a transposed convolution stand side by side, as one convolution with more channels."""
    phases = layer.phases()
    first = min(0, *(phase.first_in for phase in phases))
    taps = max(phase.first_in + phase.weights.shape[1] for phase in phases) - first
    weights = np.zeros((len(phases), layer.channels_out, taps, layer.channels_in), np.int64)
    for block, phase in zip(weights, phases, strict=True):
        block[:, phase.first_in - first :][:, : phase.weights.shape[1]] = phase.weights
    weights = weights.reshape(len(phases) * layer.channels_out, -1)
    bias, multiplier, exponent = np.tile([layer.bias, layer.multiplier, layer.exponent], len(phases))
    reach = 255 * np.abs(weights).sum(axis=1)
    wrapping, constants = _constants(bias - padding * weights.sum(axis=1), multiplier, exponent, reach)
    return Step(
        rows=layer.rows,
        length=layer.length_in,
        channels=layer.channels_in,
        lead=-first,
        padding=padding,
        stops=phases[0].positions,
        stride=phases[0].in_step,
        taps=taps,
        dilation=layer.dilation,
        kept=layer.length_out * layer.channels_out,
        weights=np.ascontiguousarray(weights.T, np.int8),
        wrapping=wrapping,
        constants=constants,
        low=layer.low - layer.zero_out,
        high=layer.high - layer.zero_out,
        table=np.empty(0, np.int8) if layer.table is None else layer.table[LEVELS + layer.zero_out & 0xFF],
        zero_out=layer.zero_out if layer.table is None else 0,
    )


def _constants(
    bias: Integers, multiplier: Integers, exponent: Integers, reach: Integers
) -> tuple[Integers, Integers]:
    """The bias and the left shift fold into the 64-bit product, unless TFLite Micro's 32 bits could wrap."""
    left, right = np.maximum(exponent, 0), np.maximum(-exponent, 0)
    if (np.abs(bias) + reach >= 1 << 31 - left).any():
        wrapping, bias = np.stack([bias, left]), np.zeros_like(bias)
    else:
        wrapping, multiplier = np.empty(0, np.int64), multiplier << left
    offset = bias * multiplier + (1 << 30) + (1 << right >> 1 << 31)
    negative_below = np.where(right > 0, -bias * multiplier, np.iinfo(np.int64).min)
    return wrapping, np.stack([multiplier, offset, 31 + right, negative_below])
