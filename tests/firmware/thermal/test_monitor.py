"""Readings, plain alarms, reboots, and the same results on every runtime."""

import json
from pathlib import Path

import numpy as np
import pytest

from coldtwin.bundle import shipped
from coldtwin.compiler.packaging import package
from coldtwin.recording import thermal_rows
from coldtwin_node import cbor
from coldtwin_node.samples import COMPRESSOR, COOLING, MISSING, SAMPLE_WIDTH, T_IN, TIME
from coldtwin_node.thermal.monitor import SNAPSHOT_VERSION
from support.ranges import range_checked
from support.thermal import HOUR, ONSET_S, Watch, voyage_rows

ON_MICROPYTHON = """
import json, sys
from array import array
from coldtwin_node import inference
from coldtwin_node.settings import DEFAULTS
from coldtwin_node.thermal.monitor import ThermalMonitor

def start():
    emit = lambda kind, at_s, at_ms, fields: print(json.dumps([kind, at_s, fields]))
    record = lambda reading: readings.append(list(reading))
    return ThermalMonitor(DEFAULTS, inference.load(sys.argv[2]), emit, record)

readings = []
monitor = start()
monitor.restore(start().snapshot())
with open(sys.argv[1], "rb") as file:
    row = array("i", [0] * 8)
    while file.readinto(row):
        monitor.feed(row, 1)
start().restore(monitor.snapshot())
print(json.dumps(readings))
print(json.dumps(monitor.snapshot().hex()))
"""
UPGRADE_ON_MICROPYTHON = """
import sys
from coldtwin_node.settings import DEFAULTS
from coldtwin_node.thermal.monitor import ThermalMonitor

monitor = ThermalMonitor(DEFAULTS, None, print, print)
monitor.restore(open(sys.argv[1], "rb").read())
print(monitor.snapshot().hex())
"""


def steady_air(minutes, *spells):
    """One sample a minute at -20 °C, but for each spell of (first minute, last minute, °C)."""
    air = np.full(minutes, -20.0)
    for first, last, value in spells:
        air[first:last] = value
    return thermal_rows(np.arange(minutes) * 60, t_in=air)


def test_a_reading_is_the_mean_of_a_minute():
    time_s = np.arange(121)
    rows = thermal_rows(time_s, t_in=-20 + (time_s > 90), compressor=time_s > 105, defrost=time_s == 70)
    readings = Watch().feed(rows).readings
    assert [reading[TIME] for reading in readings] == [0, 60, 120]
    assert readings[2][:SAMPLE_WIDTH] == [120, -1950, MISSING, MISSING, MISSING, 250, 1, MISSING]


def test_a_slow_loggers_readings_are_kept_as_they_came():
    rows = thermal_rows(np.arange(5) * 3600, t_in=[-20, -20, -5, -20, -20])
    assert [reading[T_IN] for reading in Watch().feed(rows).readings] == list(rows[:, T_IN])


@pytest.mark.parametrize("method", ["default", "threshold"])
def test_an_excursion_needs_half_an_hour_outside_the_limits(method):
    rows = steady_air(400, (20, 45, -16), (100, 160, -16), (130, 140, -15), (300, 340, -24))
    watch = Watch(model=None, thermal_method=method, setpoint_cdeg=-2000).feed(rows)
    told = [(e.kind, e.at_s // 60, e.fields["extreme_cdeg"]) for e in watch.of("excursion", "excursion_end")]
    assert told == [
        ("excursion", 129, -1600),
        ("excursion_end", 174, -1500),
        ("excursion", 329, -2400),
        ("excursion_end", 354, -2400),
    ]


def test_given_limits_replace_those_about_the_setpoint():
    rows = steady_air(100, (20, 80, -18.5))
    assert not Watch(setpoint_cdeg=-2000).feed(rows).of("excursion")
    (excursion,) = Watch(high_cdeg=-1900).feed(rows).of("excursion")
    assert excursion.fields["limit_cdeg"] == -1900


def test_silence_is_one_gap_whether_or_not_rows_come():
    blank = steady_air(100, (30, 60, np.nan))
    for rows in (blank, blank[blank[:, T_IN] != MISSING]):
        assert [(gap.at_s, gap.fields) for gap in Watch().feed(rows).of("gap")] == [
            (3600, {"duration_s": 1860})
        ]


def test_results_depend_on_neither_the_blocks_nor_the_clocks_origin():
    rows = voyage_rows(("capacity_loss", 50), hours=29, happenings=None)
    whole, pieces = Watch().feed(rows), Watch()
    later = rows.copy()
    later[:, TIME] += 1_000_003
    for block in np.split(later, np.sort(np.random.default_rng(0).integers(0, len(rows), 2000))):
        pieces.feed(block)
    assert whole.of("fault")
    assert [event._replace(at_s=event.at_s - 1_000_003) for event in pieces.events] == whole.events
    assert [reading[1:] for reading in pieces.readings] == [reading[1:] for reading in whole.readings]


@pytest.mark.parametrize("reboot_h", [10, 26, 28])
def test_learning_and_open_faults_survive_a_reboot(reboot_h):
    rows = voyage_rows(("capacity_loss", 25), hours=31)
    before = Watch().feed(rows[rows[:, TIME] < reboot_h * HOUR])
    rest = rows[rows[:, TIME] >= reboot_h * HOUR + 200].copy()
    booted_s = int(rest[0, TIME])
    rest[:, TIME] -= booted_s

    after = Watch()
    after.monitor.restore(before.monitor.snapshot())
    after.feed(rest)

    assert len(before.of("commissioned") + after.of("commissioned")) == 1
    (found_s,) = [e.at_s for e in before.of("fault")] + [e.at_s + booted_s for e in after.of("fault")]
    assert ONSET_S < found_s < ONSET_S + 1800


def test_a_damaged_or_foreign_snapshot_is_refused():
    snapshot = Watch().feed(voyage_rows(hours=4)).monitor.snapshot()
    flipped = snapshot[:99] + bytes([snapshot[99] ^ 1]) + snapshot[100:]
    foreign = Watch(model=None, thermal_method="threshold").monitor.snapshot()
    for bad in (b"", snapshot[:-1], flipped, foreign):
        with pytest.raises(ValueError):
            Watch().monitor.restore(bad)


def test_a_model_of_another_shape_is_refused():
    with pytest.raises(ValueError):
        Watch(model=shipped("motion", "default").model())


@pytest.mark.parametrize("options", [{}, {"modulating": True}, {"without": ("t_supply",)}])
def test_micropython_gives_the_same_events_readings_and_state(micropython, tmp_path, options):
    rows = voyage_rows(("capacity_loss", 50), hours=30, happenings=None, **options)
    (tmp_path / "rows").write_bytes(rows.tobytes())
    (tmp_path / "model.ctm").write_bytes(package(shipped("thermal", "default"), "x64"))

    printed = micropython(ON_MICROPYTHON, tmp_path / "rows", tmp_path / "model.ctm")

    *events, readings, snapshot = map(json.loads, printed.splitlines())
    watch = Watch().feed(rows)
    assert watch.of("fault")
    assert events == [list(event) for event in watch.events]
    assert readings == watch.readings
    assert cbor.decode(bytes.fromhex(snapshot)[4:]) == cbor.decode(watch.monitor.snapshot()[4:])


def absurd(rows, rng):
    """Every channel at random within what a sample can hold, at an uneven pace, in lasting stretches."""
    values = rng.choice([MISSING, -32767, -9000, 0, 1, 1000, 8000, 32767], (len(rows), SAMPLE_WIDTH))
    values[:, COMPRESSOR + 1 :] = rng.random((len(rows), 2)) < 0.01
    held = values[np.maximum.accumulate(np.arange(len(rows)) * (rng.random(len(rows)) < 0.03))]
    mixed = np.where(held % 3 == 0, rows, held)
    mixed[:, TIME] = rows[:, TIME] + np.cumsum(rng.random(len(rows)) < 0.002) * 100_000
    return mixed


@pytest.mark.parametrize(
    "options",
    [{}, {"period_s": 10}, {"modulating": True}, {"without": ("t_supply",)}, {"period_s": 300}],
    ids=str,
)
def test_every_integer_fits_a_board(options):
    rows = voyage_rows(("compressor_dead", None), hours=60, **{"period_s": 30} | options)
    model, rng = shipped("thermal", "default").model(), np.random.default_rng(2)
    learn_h = 24 if options.get("period_s") == 300 else 12
    sane, rest = np.split(rows, [np.searchsorted(rows[:, TIME], 30 * HOUR)])
    with range_checked() as load:
        checked = load("thermal.monitor").ThermalMonitor
        trained = Watch(checked, model, learn_s=learn_h * HOUR).feed(sane).feed(absurd(rest[:1500], rng))
        Watch(checked, model, learn_s=HOUR).feed(absurd(rows[:1500], rng))
    assert trained.of("commissioned")[0].fields["twin"]
    assert trained.of("fault")


@pytest.mark.parametrize(
    ("name", "saved_h", "options"),
    [
        ("version_1", 26, {}),
        ("version_1_air_learning", 12, {"without": ("t_supply",)}),
        ("version_1_split", 26, {"modulating": True}),
        ("version_2", 26, {}),
        ("version_3", 26, {}),
    ],
)
def test_what_an_earlier_release_learned_still_opens(name, saved_h, options):
    """Each file is a node's `thermal.state` partway into this voyage. Never write one again: migrate."""
    rows = voyage_rows(("capacity_loss", 25), **options)
    watch = Watch()
    watch.monitor.restore(Path(__file__).with_name(f"{name}.state").read_bytes())
    watch.feed(rows[rows[:, TIME] >= saved_h * HOUR])

    (found,) = watch.of("fault")
    assert found.fields["cause"] == "weak_cooling" and ONSET_S < found.at_s < ONSET_S + 2400
    assert len(watch.of("commissioned")) == (saved_h < 24)
    before_onset = [
        reading[COOLING] for reading in watch.readings if ONSET_S - 1800 < reading[TIME] < ONSET_S
    ]
    assert np.mean(before_onset) == pytest.approx(1000, abs=25)


def test_a_snapshot_keeps_its_layout_until_its_version_changes():
    stored = Path(__file__).with_name(f"version_{SNAPSHOT_VERSION}.state").read_bytes()
    monitor = Watch().monitor
    monitor.restore(stored)
    assert monitor.snapshot() == stored


def test_micropython_upgrades_a_snapshot_as_cpython_does(micropython):
    path, monitor = Path(__file__).with_name("version_1.state"), Watch().monitor
    monitor.restore(path.read_bytes())
    assert micropython(UPGRADE_ON_MICROPYTHON, path).strip() == monitor.snapshot().hex()
