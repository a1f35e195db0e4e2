"""Least squares in 30-bit integers, of weights that stay put (`Fit`) and of weights that move (`Tracker`).

They share a file because a kernel can call only its own file's.
"""

from array import array

from coldtwin_node.viper import const, micropython, ptr32

LARGEST_TERM = const(16000)
_LARGEST_WEIGHT = const(65000)  # so that a term times its weight stays below 2**30
WEIGHT_BITS = const(12)
_LOW_BITS = const(20)  # a sum is kept as two words, the low one of this many bits
_UNIT_BITS = const(28)  # the solver's 1.0
_ANSWER_BITS = const(20)
RIDGE = const(4096)  # pulls the weight of a term that hardly moved towards zero

ONE = const(4096)  # a tracker's term, or a share that is kept
LARGEST_TRACKED = const(16000)  # of its values
SIGMA = const(64)  # one standard deviation of its surprise
MOST_SURPRISE = const(160)  # more is taken as this, so that one wild value moves little
DRIFT = const(2)  # of each variance at each value, or rounding could in time make one negative
_FINE_BITS = const(14)  # that its weights have beyond its values
_MOST_VARIANCE = const(1 << 26)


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


@micropython.viper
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


@micropython.viper
def _root(square: int) -> int:
    root = 0
    for bit in range(_UNIT_BITS - 1, -1, -1):
        if int(_times(root | 1 << bit, root | 1 << bit)) <= square:
            root |= 1 << bit
    return root


@micropython.viper
def _signed(values: ptr32, at: int) -> int:
    return ((values[at] + 0x20000000) & 0x3FFFFFFF) - 0x20000000


@micropython.viper
def _dot(values: ptr32, first: int, terms: ptr32, count: int) -> int:
    total = 0
    for at in range(count):
        total += int(_times(_signed(values, first + at), int(_signed(terms, at)) << 16))
    return total


@micropython.viper
def _fade(cells: ptr32, count: int, index: int, keep: int):
    for row in range(count + 1):
        at = row * count + index
        cells[at] = int(_times(_signed(cells, at), keep << 16))
    for at in range((index + 1) * count, (index + 2) * count):
        cells[at] = int(_times(_signed(cells, at), keep << 16))


@micropython.viper
def _observe(cells: ptr32, terms: ptr32, moves: ptr32, count: int, value: int, noise: int) -> int:
    """Kalman's update. Dividing by the spread rather than by its square keeps every product in range."""
    for row in range(count):
        moves[row] = int(_dot(cells, (row + 1) * count, terms, count))
    variance = int(_dot(moves, 0, terms, count))
    moves[count] = spread = int(_root(noise + variance if variance > 0 else noise))
    surprise = (value - (int(_dot(cells, 0, terms, count)) >> _FINE_BITS)) * SIGMA // (spread >> _FINE_BITS)
    if surprise > MOST_SURPRISE:
        surprise = MOST_SURPRISE
    elif surprise + MOST_SURPRISE < 0:
        surprise = 0 - MOST_SURPRISE
    for row in range(count):
        moves[row] = move = int(_over(_signed(moves, row), spread))
        cells[row] = int(_signed(cells, row)) + (move // SIGMA) * surprise
        for column in range(row + 1):
            at = (row + 1) * count + column
            left = int(_signed(cells, at)) - int(_times(move, _signed(moves, column)))
            cells[at] = cells[(column + 1) * count + row] = left + DRIFT if column == row else left
    return surprise


def _shifted(value: int, bits: int) -> int:
    return value << bits if bits >= 0 else (value + (1 << -bits >> 1)) >> -bits


class Fit:
    """Weights that predict a target from up to `most` terms. The target goes in `terms` after the last.

    It sums products as ticks arrive, and solves them by Cholesky's method on demand.
    """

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


class Tracker:
    """A Kalman filter: weights of `terms`, each within 1.5 times ONE, and how unsure they are.

    Weights are in the unit of the values that it observes, and variances in the square of that.
    """

    def __init__(self, count: int) -> None:
        self._count = count
        self.terms = array("i", [ONE] * count)
        self.cells = array("i", [0] * ((count + 1) * count))  # the weights, then their covariances
        self._moves = array("i", [0] * (count + 1))

    def weight(self, index: int) -> int:
        return self.cells[index] >> _FINE_BITS

    def variance(self, index: int) -> int:
        return self.cells[(index + 1) * self._count + index]

    def predict(self) -> int:
        return _dot(self.cells, 0, self.terms, self._count) >> _FINE_BITS

    def doubt(self, index: int, variance: int):
        at = (index + 1) * self._count + index
        self.cells[at] = min(self.cells[at] + variance, _MOST_VARIANCE)

    def fade(self, index: int, keep: int, variance: int):
        """Keeps this share of a weight that returns to zero, about which it varies by `variance`."""
        _fade(self.cells, self._count, index, keep)
        self.doubt(index, _times(variance, (ONE * ONE - keep * keep) << 4))

    def observe(self, value: int, noise: int) -> "tuple[int, int, int]":
        """The surprise; the spread that was expected; and the share of the error that weight 0 took."""
        surprise = _observe(self.cells, self.terms, self._moves, self._count, value, noise)
        spread = self._moves[self._count] >> _FINE_BITS
        return surprise, spread, (self._moves[0] >> 2) // spread
