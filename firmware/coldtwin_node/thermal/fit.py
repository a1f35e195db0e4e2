"""Least squares in 30-bit integers: sums of products as ticks arrive, and Cholesky's method on demand."""

from array import array

from coldtwin_node.viper import const, micropython, ptr32

LARGEST_TERM = const(16000)
_LARGEST_WEIGHT = const(65000)  # so that a term times its weight stays below 2**30
WEIGHT_BITS = const(12)
_LOW_BITS = const(20)  # a sum is kept as two words, the low one of this many bits
_UNIT_BITS = const(28)  # the solver's 1.0
_ANSWER_BITS = const(20)
RIDGE = const(4096)  # pulls the weight of a term that hardly moved towards zero


@micropython.viper
def _add_products(sums: ptr32, terms: ptr32, count: int):
    at = 0
    for row in range(count):
        left = ((terms[row] + 0x8000) & 0xFFFF) - 0x8000
        for column in range(row + 1):
            low = sums[at] + left * (((terms[column] + 0x8000) & 0xFFFF) - 0x8000)
            sums[at] = low & ((1 << _LOW_BITS) - 1)
            sums[at + 1] += low >> _LOW_BITS
            at += 2


@micropython.viper
def _weigh(weights: ptr32, terms: ptr32, first: int, stop: int) -> int:
    """Also clips the terms in place."""
    total = 0
    for at in range(first, stop):
        term = ((terms[at] + 0x20000000) & 0x3FFFFFFF) - 0x20000000
        if term > LARGEST_TERM:
            term = LARGEST_TERM
        elif term + LARGEST_TERM < 0:
            term = 0 - LARGEST_TERM
        terms[at] = term
        total += (term * (((weights[at] + 0x20000) & 0x3FFFF) - 0x20000)) >> 6
    return (total + 32) >> (WEIGHT_BITS - 6)


def _times(a: int, b: int) -> int:
    """a * b / 2**28, in halves of 14 bits."""
    a_high, b_high = a >> 14, b >> 14
    return a_high * b_high + ((a_high * (b & 0x3FFF) + b_high * (a & 0x3FFF) + 0x2000) >> 14)


@micropython.viper
def _over(a: int, b: int) -> int:
    """a * 2**28 / b, by long division. It saturates just below 2**29."""
    rest = a if a > 0 else 0 - a
    if rest >= 2 * b:
        rest = 2 * b - 1
    quotient = 0
    for _ in range(_UNIT_BITS + 1):
        quotient <<= 1
        if rest >= b:
            rest -= b
            quotient += 1
        rest <<= 1
    return quotient if a > 0 else 0 - quotient


def _root(square: int) -> int:
    root = 0
    for bit in range(_UNIT_BITS - 1, -1, -1):
        if _times(root | 1 << bit, root | 1 << bit) <= square:
            root |= 1 << bit
    return root


def _shifted(value: int, bits: int) -> int:
    return value << bits if bits >= 0 else (value + (1 << -bits >> 1)) >> -bits


class Fit:
    """Weights that predict a target from up to `most` terms. The target goes in `terms` after the last."""

    def __init__(self, most: int) -> None:
        self.terms = array("i", [0] * (most + 1))
        self.weights = array("i", self.terms)
        self.sums = array("i", [0] * ((most + 1) * (most + 2)))

    def weigh(self, first: int, stop: int) -> int:
        return _weigh(self.weights, self.terms, first, stop)

    def add(self, count: int):
        """Learns from `count` terms and the target, all within LARGEST_TERM."""
        _add_products(self.sums, self.terms, count + 1)

    def forget(self):
        for at in range(len(self.sums)):
            self.sums[at] = 0

    def solve(self, count: int) -> bool:
        """False, with the weights as they were, if the data do not settle them."""
        bits = [self._half_bits(index) for index in range(count + 1)]
        lower = self._factor(bits)
        answer = [value >> (_UNIT_BITS - _ANSWER_BITS) for value in lower[count]]
        weights = [0] * count
        for row in range(count - 1, -1, -1):
            value = _over(answer[row], lower[row][row])
            shift = WEIGHT_BITS - _ANSWER_BITS + bits[count] - bits[row]
            if abs(value) >> 27 or abs(value) > _shifted(_LARGEST_WEIGHT, min(-shift, 13)):
                return False
            weights[row] = _shifted(value, shift)
            for column in range(row):
                answer[column] -= _times(lower[row][column], value)
        self.weights[:count] = array("i", weights)
        return True

    def _half_bits(self, index: int) -> int:
        """The power of two that scales a term so that its sum of squares is between 1/4 and 1."""
        high, bits = self.sums[index * (index + 3) + 1] + 1, _LOW_BITS // 2
        while high:
            high >>= 2
            bits += 1
        return bits

    def _factor(self, bits: "list[int]") -> "list[array[int]]":
        lower: "list[array[int]]" = []
        at = 0
        for row, row_bits in enumerate(bits):
            made = array("i")
            lower.append(made)
            for column in range(row + 1):
                shift = _UNIT_BITS - row_bits - bits[column]
                low = self.sums[at] + (RIDGE if column == row else 0)
                value = _shifted(self.sums[at + 1], shift + _LOW_BITS) + _shifted(low, shift)
                at += 2
                for done in range(column):
                    value -= _times(made[done], lower[column][done])
                # The 64 outweighs rounding, which could otherwise leave a pivot at nothing.
                made.append(
                    _root(max(value, 0) + 64) if column == row else _over(value, lower[column][column])
                )
        return lower
