"""Tells from its numbers that a log which names no unit is in °F. No sign here fits a log in °C.

A frozen load at 0 °F and a chilled one at 0 °C often look alike, so the lack of a sign proves nothing.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from coldtwin.readers.table import Column, Table

_WARM_DAY_F = (62, 120)  # no outside air reaches these in °C
_FEWEST_WARM_VALUES = 4  # a failed probe gives one or two, such as 85.0
_SENSOR_STEPS_C = (0.5, 0.1, 0.0625)
_FEWEST_VALUES = 10
_BY_CHANCE = 1e-5
_AT_SETPOINT_K = 2
_OFF_SETPOINT_K = 5


def sign_of_fahrenheit(table: Table, columns: Mapping[str, Column]) -> str | None:
    """In words. `columns` are temperatures, by role."""
    samples = {role: np.array(table.sample_numbers(column)) for role, column in columns.items()}
    outside, air = (samples.get(role, np.empty(0)) for role in ("t_amb", "t_in"))
    warm = outside[(outside > _WARM_DAY_F[0]) & (outside < _WARM_DAY_F[1])]
    if 2 * len(warm) > len(outside) and len(set(warm)) >= _FEWEST_WARM_VALUES:
        return f"{columns['t_amb'].label} is usually {np.median(outside):g}"
    if _are_converted(np.unique(air[np.abs(air) < _WARM_DAY_F[1]])):
        return f"{columns['t_in'].label} moves in the steps of a °C sensor turned into °F"
    return None


def _are_converted(values: NDArray[np.float64]) -> bool:
    """Sensors count in °C, so in °F some values never come: -0.4, -0.2, 0.0, 0.1, 0.3, but no 0.2."""
    if len(values) < _FEWEST_VALUES:
        return False
    last_digit = 0.1 if np.allclose(values, values.round(1)) else 0.01
    writable = np.arange(0, 9, last_digit)  # the pattern repeats every 9 °F

    def fit(fahrenheit: NDArray[np.float64], step_c: float) -> NDArray[np.bool_]:
        nearest = np.round((fahrenheit - 32) / 1.8 / step_c) * step_c * 1.8 + 32
        return np.abs(fahrenheit - nearest) <= last_digit / 2 + 1e-6

    return any(
        fit(values, step_c).all() and fit(writable, step_c).mean() ** len(values) < _BY_CHANCE
        for step_c in _SENSOR_STEPS_C
    )


def holds_setpoint_only_in_fahrenheit(values: NDArray[np.float64], booked_c: float) -> bool:
    """This settles nothing: a box booked at -18 °C, which is 0 °F, may really have been set to 0 °C."""
    coldest, usual = np.percentile(values, (0.5, 50))
    return abs((usual - 32) / 1.8 - booked_c) < _AT_SETPOINT_K and coldest > booked_c + _OFF_SETPOINT_K
