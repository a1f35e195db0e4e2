import re
import shutil
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import sync_playwright

from coldtwin.events import Event
from coldtwin.report import plot, write_trip_report
from coldtwin.report.fleet import rank
from coldtwin.report.measures import Series, measure
from coldtwin.report.trip import Trip, from_store
from coldtwin.report.verdict import judge
from coldtwin.store import Store
from coldtwin_node.journal import Journal
from coldtwin_node.samples import COOLING, DEFROST, MISSING, T_IN, T_SET, TIME
from support.journals import CONTAINER, KEY, NODE, pull, reading, record_minutes, small_journal, waveform

START = datetime(2027, 3, 1, tzinfo=UTC)


def event(kind, hours, frames=None, **fields):
    return Event(NODE, kind, 3600 * hours, START + timedelta(hours=hours), fields, frames)


def trip_of(hours, *events):
    return Trip(
        title=CONTAINER,
        start_s=0,
        end_s=3600 * hours,
        date_at=lambda elapsed_s: START + timedelta(seconds=elapsed_s),
        events=events,
        readings=np.array([reading(60 * minute, -1800) for minute in range(1, 60 * hours + 1)]),
        bookings=[],
    )


def verdict_of(trip):
    return judge(trip, measure(trip))


def page_of(trip, tmp_path):
    write_trip_report(trip, tmp_path / "report.html")
    return (tmp_path / "report.html").read_text()


def test_the_verdict_says_how_long_before_the_alarm_the_warning_came():
    verdict = verdict_of(trip_of(12, event("fault", 2), event("excursion", 8.5)))
    assert (verdict.level, verdict.headline) == (
        "act",
        "Cooling fault, reported 6 h 30 min before the temperature alarm",
    )


def test_a_fault_that_had_ended_or_came_late_earns_no_credit():
    ended = trip_of(12, event("fault", 1), event("recovery", 2), event("excursion", 8), event("fault", 9))
    assert "before" not in verdict_of(ended).headline
    second = trip_of(
        12, event("excursion", 1), event("excursion_end", 2), event("fault", 3), event("excursion", 4)
    )
    assert verdict_of(second).headline.endswith("1 h before the next temperature alarm")


def test_an_update_belongs_to_its_fault_and_is_no_new_episode():
    events = [
        event("fault", 1, cause="weak_cooling"),
        event("fault", 2, cause="wrong_setpoint"),
        event("fault_update", 3, cause="no_cooling"),
        event("recovery", 4, cause="wrong_setpoint"),
    ]
    verdict = verdict_of(trip_of(12, *events))
    standing, ended = verdict.findings
    assert (verdict.headline, verdict.tiles[0].value) == ("Cooling fault", "2 faults")
    assert "all but stopped (1 Mar 2027, 03:00). It had not ended when the recording did." in standing.text
    assert "stopped" not in ended.text
    assert verdict_of(trip_of(12, *events, event("recovery", 5, cause="weak_cooling"))).level == "look"


@pytest.mark.parametrize(("number", "state"), [(1, "had not ended when the trip did"), (2, "still stands")])
def test_a_trouble_still_stands_only_on_the_latest_trip(tmp_path, number, state):
    events = event("excursion", 1), event("excursion_end", 6), event("fault", 7), event("excursion", 11)
    page = page_of(replace(trip_of(12, *events), node=NODE, number=number, count=2), tmp_path)
    assert page.count(f"It {state}.") == 2 and f"11:00, {state}." in page
    assert ("still stands" in page) == (number == 2)


def test_a_fall_is_not_timed_after_its_landing():
    fall, landing = Event(NODE, "free_fall", 40.6, None, {}), Event(NODE, "impact", 40.9, None, {})
    findings = verdict_of(trip_of(1, fall, landing)).findings
    assert [finding.lead_in.split(", ")[1] for finding in findings] == ["0:00:40 in"] * 2


def test_an_update_whose_fault_was_lost_still_needs_action(tmp_path):
    trip = trip_of(12, event("fault_update", 3, cause="no_cooling"), event("excursion", 5))
    assert verdict_of(trip).headline == "Cooling fault, reported 2 h before the temperature alarm"
    assert "Fault warning" in page_of(trip, tmp_path)


def test_the_list_of_alerts_gives_an_excursion_s_true_extreme(tmp_path):
    alarm, end = event("excursion", 1, extreme_cdeg=-1400), event("excursion_end", 3, extreme_cdeg=-250)
    _, listed = page_of(trip_of(12, alarm, end), tmp_path).split("<h2>Alerts</h2>")
    assert "Reached -2.5 °C. It ended 2 h later." in listed


def test_only_a_watched_trip_is_called_clear():
    healthy = trip_of(12)
    assert verdict_of(healthy).level == "clear"
    unlearned = healthy.readings.copy()
    unlearned[:, COOLING] = MISSING
    for readings in (healthy.readings[:0], healthy.readings[:300], unlearned):
        assert verdict_of(replace(healthy, readings=readings)).level == "unknown"


def test_a_long_gap_is_not_hidden_by_a_longer_trip():
    trip = trip_of(100)
    trip.readings[600:1080, T_IN] = MISSING
    assert measure(trip).coverage > 0.9
    assert (verdict_of(trip).level, verdict_of(trip).headline) == ("unknown", "A long gap in the readings")


@pytest.mark.parametrize(
    "loss",
    [
        {"cause": "accelerometer"},
        {"cause": "wiring", "part": "motion"},
        {"cause": "crash", "part": "motion", "action": "stopped"},
    ],
)
def test_an_accelerometer_lost_on_one_trip_is_still_lost_on_the_next(tmp_path, loss):
    journal = small_journal(tmp_path / "flash")
    journal.add_event("node_fault", 10_810, 0, loss)
    journal.add_event("trip", 10_860, 0, {"motion": True})
    record_minutes(journal, 181, 302)
    journal.flush()
    with Store() as store:
        pull(journal, store)
        assert verdict_of(from_store(store, NODE)).tiles[-2][:2] == ("Impacts", "Unknown")
        assert "Impacts are not being watched" in rank(store.summaries(), START)[0].reasons
        journal.add_event("motion_gap", 14_460, 0, {"duration_s": 3700})
        journal.flush()
        pull(journal, store)
        assert measure(from_store(store, NODE)).deaf_s == 3600
        assert not store.summary(NODE).is_deaf


def test_impacts_that_nothing_listened_for_are_not_called_absent():
    lost = trip_of(12, event("node_fault", 2, cause="accelerometer"))
    assert "Impacts, for 10 h in which no motion was sampled." in verdict_of(lost).unchecked
    assert verdict_of(replace(trip_of(2), node=NODE, watches_motion=False)).tiles[-2].value == "Unknown"


def test_a_twin_that_was_ready_late_is_dated():
    unready = event("commissioned", 24, twin=None), event("unchecked", 24, reason="no_twin")
    assert "cannot be judged yet" in verdict_of(trip_of(30, *unready)).unchecked[0]
    late = trip_of(30, *unready, event("commissioned", 27, twin="air"))
    assert "not judged until 3 h after the learning period" in verdict_of(late).unchecked[0]


def test_time_out_of_range_follows_the_limits_in_force_and_skips_gaps():
    trip = trip_of(10)
    trip.readings[60:120, T_IN] = -1000
    trip.readings[60:70, DEFROST] = 1
    trip.readings[180:210, T_IN] = -2200
    trip.readings[300:360, T_IN] = MISSING
    trip.readings[360:370, T_IN] = -1000
    trip.readings[540:, T_IN] = -1000
    measures = measure(replace(trip, bookings=[(8 * 3600, {"high_cdeg": -500})]))
    air = measures.air
    assert (air.above_s, air.below_s, air.defrosting_s) == (70 * 60, 30 * 60, 40 * 60)
    assert measures.gaps == [(300 * 60, 361 * 60)]
    assert measures.defrosts == [(3600, 4200)] and measures.door_openings is None


def test_mean_kinetic_temperature_weighs_by_time():
    """Half the time at 20 °C and half at 30 °C is 26.26 °C, by Haynes's formula."""
    trip = trip_of(20)
    trip.readings[:, T_IN] = np.where(trip.readings[:, TIME] <= 36_000, 2000, 3000)
    thinned = np.r_[trip.readings[:600], trip.readings[601::2]]
    assert measure(replace(trip, readings=thinned)).air.mean_kinetic_c == pytest.approx(26.26, abs=0.01)


def test_with_no_setpoint_time_out_of_range_is_unknown():
    trip = trip_of(2)
    trip.readings[:, T_SET] = MISSING
    assert verdict_of(trip).tiles[1][:2] == ("Out of range", "Unknown")


@given(st.lists(st.tuples(st.integers(1, 900), st.integers(-50, 50)), min_size=1, max_size=80))
def test_thinning_keeps_each_column_s_extremes_and_every_gap(steps):
    time_s, values = np.cumsum([step for step, _ in steps]), np.array([value for _, value in steps], float)
    series, columns = Series.of(time_s, values), time_s // 3000
    kept = plot.thin(columns, values, series.follows_gap)
    for column in set(columns):
        shown, every = values[kept][columns[kept] == column], values[columns == column]
        assert (shown.min(), shown.max()) == (every.min(), every.max())
    assert series.follows_gap[kept].sum() == series.follows_gap.sum()


def test_sixty_days_and_a_storm_stay_under_5_mb_and_lose_no_peak(tmp_path):
    frames = np.random.default_rng(1).integers(-9000, 9000, 384).astype(">i2").tobytes()
    storm = [
        event("impact", n / 2, frames, peak_mg=1000 + n, severity="light", clipped=False) for n in range(2500)
    ]
    trip = trip_of(60 * 24, *storm)
    trip.readings[:, 1:4] += np.random.default_rng(2).integers(-150, 150, (86400, 3))
    trip.readings[40_000, T_IN] = 900
    trip.readings[50_000:50_010, T_IN] = MISSING
    page = page_of(trip, tmp_path)
    assert len(page.encode()) < 5_000_000
    air = max(re.findall(r'class="line air" d="([^"]*)"', page), key=len)
    heights = sorted(map(float, re.findall(r" ([\d.]+)", air)))
    assert heights[0] < 30 and heights[1] > 150, "the one warm minute should stand alone at the top"
    assert air.count("M") == 2
    assert "3.5 g" in page and "1,000 more are not shown" in page


@pytest.mark.parametrize("minutes", [0, 1, 2])
def test_a_node_with_next_to_nothing_gets_a_report_with_unknown_dates(tmp_path, minutes):
    journal = Journal(str(tmp_path / "flash"), KEY, 500_000)
    record_minutes(journal, 0, minutes)
    journal.flush()
    with Store() as store:
        pull(journal, store)
        page = page_of(from_store(store, NODE), tmp_path)
    assert "dates unknown" in page and "2020" not in page
    assert ("Cannot tell" in page) == (minutes == 0)


def test_each_trip_has_its_own_report(coldtwin, tmp_path):
    journal = small_journal(tmp_path / "flash")
    journal.add_event("trip", 10_830, 0, {"container": "CSQU3054383", "setpoint_cdeg": -1800})
    record_minutes(journal, 181, 300)
    journal.flush()
    with Store() as store:
        pull(journal, store)
    (latest,) = coldtwin("report", "--json").records
    assert (latest["trip"], latest["trips"], latest["level"]) == (2, 2, "clear")
    assert coldtwin("report", NODE, "--trip", 1).stdout.startswith(f"{CONTAINER}, trip 1 of 2. Needs action")
    assert coldtwin("report", CONTAINER).stdout.startswith(f"{CONTAINER}, trip 1 of 2")
    assert "from 1 to 2" in coldtwin("report", "--trip", 3, expect=2).stderr


def test_a_number_changed_within_a_trip_is_not_passed_over(coldtwin, tmp_path):
    journal = small_journal(tmp_path / "flash")
    journal.add_event("settings", 10_830, 0, {"container": "CSQU3054383"})
    journal.flush()
    with Store() as store:
        pull(journal, store)
    (report,) = coldtwin("report", "CSQU3054383", "--json").records
    assert f"changed then from {CONTAINER} to CSQU3054383" in report["unchecked"][-1]
    assert f"Name the node: {NODE}" in coldtwin("report", CONTAINER, expect=2).stderr


def test_without_a_store_there_is_no_report(coldtwin, tmp_path):
    assert "no store here" in coldtwin("report", "--store", "typo", expect=2).stderr
    assert list(tmp_path.iterdir()) == []


def test_analyze_reports_on_each_file(coldtwin, tmp_path):
    rows = [f"2027-03-01 {n // 60:02}:{n % 60:02},{-18 + n / 40:.1f}" for n in range(600)]
    (tmp_path / "box.csv").write_text("\n".join(["time,t_in", *rows]))
    rows = [f"{n / 200},0,0,{9 if n in (700, 701) else 1}" for n in range(1400)]
    (tmp_path / "lift.csv").write_text("\n".join(["time,ax,ay,az", *rows]))
    coldtwin("analyze", "box.csv", "lift.csv", "--setpoint", -18, "--report", "out.html")
    _, box, lift = (tmp_path / "out.html").read_text().split("<article")
    assert "Air too warm" in box and "(zone unknown)" in box
    assert "0:00:03 in, date unknown" in lift
    assert "8.0 g" in lift and 'class="waveform"' in lift


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser_the_page_loads_nothing_runs_nothing_and_fits(tmp_path):
    journal, hostile = small_journal(tmp_path / "flash"), "<img src=x onerror=alert(1)>"
    journal.add_event("ack", 10_900, 0, {"through": 3, "by": hostile})
    journal.add_event("settings", 10_901, 0, {"container": hostile})
    journal.add_event("impact", 10_902, 0, {"peak_mg": 17_000, "clipped": True}, waveform(32_000))
    journal.add_event("clock_set", 10_903, 0, {"step_s": 40})
    journal.flush()
    with Store() as store:
        receipt, _ = pull(journal, store)
        write_trip_report(from_store(store, NODE), tmp_path / "report.html")
    with sync_playwright() as playwright:
        page, requests = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        page.on("request", requests.append)
        page.goto((tmp_path / "report.html").as_uri())
        text = page.inner_text("body")
        assert (len(requests), page.locator("img, script").count(), page.inner_text("h1")) == (1, 0, hostile)
        assert page.locator(".waveform").count() == 3
        assert text.index("Needs action") < text.index("Air temperature")
        for expected in ("at least 17.0 g", "Clock changes", *(head for _, head in receipt.heads.values())):
            assert expected in text
        for width in (380, 700):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
