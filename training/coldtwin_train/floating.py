"""The default thermal method in floating point, to measure what integer arithmetic costs.

It is the node's own source, with every integer division and shift rewritten as it loads, and with NumPy in
place of the fixed-point solver and filter. Samples, readings and the network's input stay integers.
"""

import ast
import inspect
import math
import sys
from array import array
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from coldtwin_node.thermal import fit

_SOURCE = "coldtwin_node.thermal."
_COPY = "coldtwin_floating_"
# Each after those that it imports.
_REWRITTEN = (
    "twin",
    "views",
    "evidence",
    "allowances",
    "novelty",
    "load",
    "gauge",
    "activity",
    "cooling",
    "checks",
    "pattern",
    "default",
    "monitor",
)


class _FloatingFit:
    def __init__(self, most: int) -> None:
        self.terms = [0.0] * (most + 1)
        self.weights = [0.0] * (most + 1)
        self._sums = np.zeros((most + 1, most + 1))

    def weigh(self, first: int, stop: int) -> float:
        total = sum(a * b for a, b in zip(self.weights[first:stop], self.terms[first:stop], strict=True))
        return total / 2**fit.WEIGHT_BITS

    def add(self, count: int) -> None:
        terms = np.array(self.terms[: count + 1])
        self._sums[: count + 1, : count + 1] += np.outer(terms, terms)

    def forget(self) -> None:
        self._sums[:] = 0

    def solve(self, count: int) -> bool:
        squares = self._sums[:count, :count] + fit.RIDGE * np.eye(count)
        weights = np.linalg.solve(squares, self._sums[count, :count])
        self.weights[:count] = (weights * 2**fit.WEIGHT_BITS).tolist()
        return True


class FloatingTracker:
    def __init__(self, count: int) -> None:
        self.terms = [float(fit.ONE)] * count
        self._weights, self._covariance = np.zeros(count), np.zeros((count, count))

    def weight(self, index: int) -> float:
        return float(self._weights[index])

    def variance(self, index: int) -> float:
        return float(self._covariance[index, index])

    def predict(self) -> float:
        return float(self._weights @ self.terms) / fit.ONE

    def doubt(self, index: int, variance: float) -> None:
        self._covariance[index, index] += variance

    def fade(self, index: int, keep: float, variance: float) -> None:
        share = keep / fit.ONE
        for faded in (self._weights, self._covariance, self._covariance.T):
            faded[index] *= share
        self.doubt(index, variance * (1 - share**2))

    def observe(self, value: float, noise: float) -> tuple[float, float, float]:
        shared = self._covariance @ self.terms / fit.ONE
        spread = math.sqrt(noise + shared @ self.terms / fit.ONE)
        surprise = max(
            min((value - self.predict()) * fit.SIGMA / spread, fit.MOST_SURPRISE), -fit.MOST_SURPRISE
        )
        self._weights += shared / spread * surprise / fit.SIGMA
        self._covariance += fit.DRIFT * np.eye(len(shared)) - np.outer(shared, shared) / spread**2
        return surprise, spread, float(shared[0]) * fit.ONE / spread**2


class _FlooringArray(array):
    """Where a result leaves the method as an integer."""

    def __new__(cls, code: str, values: Any) -> _FlooringArray:
        return super().__new__(cls, code, map(math.floor, values))  # pyright: ignore[reportCallIssue]

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, math.floor(value) if isinstance(value, float) else value)


class _Rewrite(ast.NodeTransformer):
    def visit_Module(self, node: ast.Module) -> ast.Module:
        """Constants stay integers, and kernels, which only ever see integers, stay the node's."""
        node.body = [
            statement if isinstance(statement, ast.Assign) else self.visit(statement)
            for statement in node.body
            if not (isinstance(statement, ast.FunctionDef) and statement.decorator_list)
        ]
        return node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.ImportFrom:
        if (name := str(node.module).removeprefix(_SOURCE)) in _REWRITTEN:
            node.module = _COPY + name
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.BinOp:
        self.generic_visit(node)
        if isinstance(node.op, ast.LShift | ast.RShift):
            node.right = ast.BinOp(ast.Constant(2), ast.Pow(), node.right)
            node.op = ast.Mult() if isinstance(node.op, ast.LShift) else ast.Div()
        elif isinstance(node.op, ast.FloorDiv):
            node.op = ast.Div()
        return node


@cache
def floating_monitor() -> Any:
    """A class to use in place of `ThermalMonitor`."""
    for name in _REWRITTEN:
        original = import_module(_SOURCE + name)
        tree = ast.fix_missing_locations(_Rewrite().visit(ast.parse(inspect.getsource(original))))
        copy = sys.modules[_COPY + name] = ModuleType(_COPY + name)
        vars(copy).update(vars(original))
        exec(compile(tree, inspect.getfile(original), "exec"), vars(copy))
        vars(copy).update(Fit=_FloatingFit, Tracker=FloatingTracker, array=_FlooringArray)
    return sys.modules[_COPY + "monitor"].ThermalMonitor
