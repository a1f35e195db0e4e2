"""The gauge: leaks that it finds before the twin, and changes that it must not take for one."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coldtwin.sim.voyage import Fault, Happening, simulate
from coldtwin_node.samples import DEFROST, MISSING, T_AMB, T_IN, T_SUPPLY, TIME
from coldtwin_node.thermal import gauge
from coldtwin_node.thermal.fit import ONE
from support.ranges import range_checked
from support.thermal import HOUR, ONSET_S, Watch, voyage_rows


def is_gauged(event):
    return event.fields["threshold_pm"] == gauge.FAINTEST_PM


@given(st.integers(0, 1 << 29), st.sampled_from([1800, 2400]))
def test_fading_is_nearly_exponential(elapsed_s, memory_s):
    assert gauge._kept(elapsed_s, memory_s) / ONE == pytest.approx(np.exp(-elapsed_s / memory_s), abs=0.04)


def test_most_leaks_are_reported_before_a_twentieth_is_lost():
    voyages = (voyage_rows(("leak", 1), seed=seed, hours=37, period_s=1) for seed in range(7))
    found = [Watch().feed(rows).of("fault")[0] for rows in voyages]
    lost_pct = [(event.at_s - ONSET_S) / HOUR for event in found]
    assert min(lost_pct) > 0 and np.median(lost_pct) < 5
    assert sum(map(is_gauged, found)) >= 4


def test_a_condenser_that_blocks_in_half_an_hour_is_not_called_a_leak():
    voyages = (voyage_rows(("condenser_blocked", 30), seed=seed, hours=29, period_s=1) for seed in range(12))
    found = [Watch().feed(rows).of("fault")[0] for rows in voyages]
    causes = [event.fields["cause"] for event in found if is_gauged(event)]
    assert len(causes) >= 4 and causes.count("gradual_loss") <= 1


@pytest.mark.parametrize("seed", range(3))
def test_weather_that_the_first_day_never_had_is_no_leak(seed):
    squalls = [Happening("squall", at_h * HOUR, 12 * HOUR, 12) for at_h in (30, 50)]
    watch = Watch().feed(voyage_rows(seed=seed, hours=66, period_s=5, happenings=squalls))
    assert watch.monitor.method.cooling.gauge.is_ready()
    assert not watch.of("fault")


@pytest.mark.parametrize("channel", [T_AMB, DEFROST])
def test_it_stands_aside_without_a_signal_that_it_needs(channel):
    rows = voyage_rows(hours=26, period_s=5).copy()
    rows[rows[:, TIME] > (25 * HOUR if channel == T_AMB else -1), channel] = MISSING
    cooling = Watch().feed(rows).monitor.method.cooling
    assert cooling.trained and not cooling.gauge.is_ready()


def test_a_unit_that_is_mended_a_little_weaker_is_watched_again():
    faults = (
        [Fault("capacity_loss", ONSET_S, 50)],
        [Fault("capacity_loss", ONSET_S, 2), Fault("leak", 48 * HOUR, 2)],
    )
    broken, mended = (simulate(4, 54, each, period_s=1, happenings=()).recording.rows for each in faults)
    watch = Watch().feed(broken[broken[:, TIME] < 29 * HOUR]).feed(mended[mended[:, TIME] >= 30 * HOUR])
    assert [event.kind for event in watch.of("fault", "recovery")] == ["fault", "recovery", "fault"]
    assert 48 * HOUR < watch.of("fault")[1].at_s < 52 * HOUR


def test_a_node_that_is_upgraded_in_mid_trip_learns_its_gauge():
    rows = simulate(4, 56, [Fault("leak", 46 * HOUR, 1)], period_s=10, happenings=()).recording.rows
    watch = Watch()
    watch.monitor.restore(Path(__file__).with_name("version_2.state").read_bytes())
    watch.feed(rows[rows[:, TIME] >= 26 * HOUR])
    assert watch.monitor.method.cooling.gauge.is_ready()
    assert [event.at_s > 46 * HOUR for event in watch.of("fault")] == [True]


def test_its_integers_fit_a_board_when_the_drop_and_the_weather_run_wild():
    rows, rng = voyage_rows(hours=14).copy(), np.random.default_rng(1)
    wild = rows[:, TIME] > 3 * HOUR
    drop = (rows[wild, T_IN] - rows[wild, T_SUPPLY]) * rng.uniform(0.6, 1.4, wild.sum())
    rows[wild, T_SUPPLY] = rows[wild, T_IN] - drop
    rows[wild, T_AMB] += np.cumsum(rng.integers(-100, 101, wild.sum()))
    with range_checked() as load:
        watch = Watch(load("thermal.monitor").ThermalMonitor, None, learn_s=8 * HOUR).feed(rows)
    assert watch.monitor.method.cooling.gauge.noise == gauge._MOST_SCATTER
