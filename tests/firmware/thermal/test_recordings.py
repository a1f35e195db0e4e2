"""The default method on other people's cold rooms and freezers."""

from datetime import date

import pytest

from coldtwin.analysis import analyze
from coldtwin.readers import ReadOptions, read

ROOM = {"t_in": ["Temp ambiente"], "compressor": ["Comp"], "defrost": ["Degelo"]}
MODULATING = {"t_in": ["Temp Amb 1"], "compressor": ["Comp Cap 1"], "defrost": ["degelo"]}
STORE = ("store-temperatures.csv", "store-compressors.csv")


def faults(real_data, names, columns, learn_d, setpoint_cdeg=None):
    paths = [real_data / "thermal" / name for name in names]
    (recording,) = read(paths, ReadOptions(columns=columns, join=len(names) > 1))
    events = analyze(recording, {"learn_s": learn_d * 86400, "setpoint_cdeg": setpoint_cdeg}).events
    return [event for event in events if event.type == "fault"]


@pytest.mark.parametrize("learn_d", [1, 7])
def test_the_degrading_room_is_reported_during_its_decline_and_not_before(real_data, learn_d):
    (fault,) = faults(real_data, ["coldroom-degrading.csv"], ROOM, learn_d, -2000)
    assert date(2025, 8, 25) <= fault.time.date() <= date(2025, 8, 30)


@pytest.mark.parametrize(
    ("names", "columns", "learn_d"),
    [
        (["coldroom-steady.csv"], ROOM, 7),
        (["coldroom-steady.csv"], ROOM, 1),
        (["coldroom-modulating.csv"], MODULATING, 1),
        (["freezer-temperature-only.csv"], {}, 1),
        (["fridge-no-header.csv"], {"t_in": ["5"], "t_set": ["6"]}, 1),
        (STORE, {"t_in": ["Tfre"], "compressor": ["uFreCool"], "t_amb": ["Trtu"]}, 1),
        (STORE, {"t_in": ["Tref"], "compressor": ["uRef"], "t_amb": ["Trtu"]}, 1),
    ],
)
def test_healthy_units_raise_no_fault(real_data, names, columns, learn_d):
    assert faults(real_data, names, columns, learn_d) == []
