"""The whole firmware, shrunk, also sails sixty days in tests/firmware/node/test_survival.py."""

import ast

from coldtwin.compiler.mpy import cross_compile
from coldtwin.deploy.shrink import shrink

UNITS = """
LOW, HIGH = range(2)
COLD = -HIGH * 5
NEEDED_BY_A_TOOL = 3
ONLY_FOR_THE_HOST = "text"
"""
METER = '''"""A module
with a docstring."""
from coldtwin_node import units
from coldtwin_node.units import COLD
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any
SHADOWED = 4


class Meter:
    def __init__(self, start_value, step=1):
        self._total, self._named = (
            start_value
        ), COLD**2
        self._step = lambda times: step * times

    def read(self, SHADOWED):
        return self._total + self._step(units.HIGH) + getattr(self, "_named") + SHADOWED


result = Meter(100, step=7).read(SHADOWED * 1000)
'''
SOURCES = {
    "units.py": UNITS,
    "meter.py": METER,
    "tool.py": "from coldtwin_node.units import NEEDED_BY_A_TOOL",
}


def test_names_go_while_the_result_and_the_line_numbers_stay():
    shrunk = shrink(SOURCES, ["units.py", "meter.py"])
    meter, scope = shrunk["meter.py"], {}
    exec(meter, scope)
    assert scope["result"] == 100 + 7 + 25 + 4000
    assert not any(
        name in meter for name in ("import", "COLD", "HIGH", "_total", "start_value", "TYPE_CHECKING")
    )
    assert shrunk["units.py"].strip() == "NEEDED_BY_A_TOOL = 3"
    assert [node.lineno for node in ast.walk(ast.parse(meter)) if isinstance(node, ast.Return)] == [19]


def test_a_kernel_that_assigns_in_parallel_keeps_its_types():
    kernel = "@micropython.viper\ndef add(a: int, b: int) -> int:\n    c, d = a, b\n    return c + d + 1\n"
    assert cross_compile(shrink({"kernel.py": kernel}, ["kernel.py"])["kernel.py"], "armv6m")


def test_a_subclass_in_another_module_does_not_take_its_base_s_names():
    base = "class Base:\n    def __init__(self):\n        self._mine = 1\n"
    child = "class Child(Base):\n    def more(self):\n        self._other = 2\n"
    scope = {}
    for source in shrink({"base.py": base, "child.py": child}, ["base.py", "child.py"]).values():
        exec(source, scope)
    made = scope["Child"]()
    made.more()
    assert sorted(vars(made).values()) == [1, 2]
