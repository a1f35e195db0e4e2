from dataclasses import replace

import numpy as np
import pytest

from coldtwin.bundle import Bundle
from coldtwin.errors import InputError
from coldtwin.keys import new_key
from coldtwin.recording import MotionRecording, Segment, ThermalRecording, thermal_rows
from coldtwin.sim import voyage
from coldtwin.store import Store
from coldtwin_node.journal import Journal
from coldtwin_node.samples import T_IN, TIME
from coldtwin_train import pipeline
from coldtwin_train.pulled import TripRecording, pulled_recordings
from coldtwin_train.split import split
from support.journals import pull, record_minutes


def test_users_recordings_become_a_bundle_that_analyze_runs(coldtwin, tmp_path):
    coldtwin("simulate", "--count", 5, "--length", "4d", "--period", "30s", "--calm", "--out", "unit.csv")
    files = sorted(tmp_path.glob("unit*.csv"))
    [figures] = coldtwin("train", *files, "--epochs", 2, "--out", "fleet.ctb", "--json").records

    bundle = Bundle.load(tmp_path / "fleet.ctb")
    assert (figures["model"], figures["split_by"]) == (bundle.name, "unit")
    assert figures["f1"]["float"] - figures["f1"]["int8"] <= 0.01
    assert figures["boards"]["pico-w"]["fits"]
    assert (tmp_path / "fleet.tflite").read_bytes() == bundle.tflite
    assert files[0].name in (tmp_path / "fleet.html").read_text()

    coldtwin("simulate", "--fault", "compressor_dead@30h", "--calm", "--out", "failing.csv")
    events = coldtwin("analyze", "failing.csv", "--model", "fleet.ctb", "--json").records
    assert {event["model"] for event in events if event["type"] == "fault"} == {bundle.name}


def test_a_seed_gives_one_model():
    units = [voyage.simulate(seed, 96, period_s=30, happenings=[]).recording for seed in range(5)]
    first, again, other = (pipeline.train("thermal", "default", units, seed=s, epochs=1) for s in (3, 3, 4))
    assert first.bundle == again.bundle
    assert first.bundle.tflite != other.bundle.tflite


def test_too_little_data_is_refused():
    with pytest.raises(InputError, match="Too little data"):
        pipeline.train("thermal", "default", [voyage.simulate(1, 30, period_s=60, happenings=[]).recording])


def test_a_failing_unit_is_refused():
    failing = voyage.simulate(1, 96, [voyage.Fault("compressor_dead", 40 * 3600)], period_s=60).recording
    with pytest.raises(InputError, match=r"box 7 does not look healthy"):
        pipeline.train("thermal", "default", [replace(failing, source="box 7")])


@pytest.mark.parametrize("units", [1, 4, 5, 6, 23])
def test_every_sample_falls_to_exactly_one_set(units):
    def numbered(unit):
        return ThermalRecording(
            source="", rows=thermal_rows(range(101), t_in=unit * 1.01 + np.arange(101) / 100)
        )

    parts = split([numbered(unit) for unit in range(units)], np.random.default_rng(0))
    sets = (parts.training, parts.validation, parts.calibration)
    assert all(sets) and parts.by == ("unit" if units >= 5 else "time")
    assert sorted(value for one in sets for part in one for value in part.rows[:, T_IN]) == list(
        range(101 * units)
    )


def test_motion_is_cut_across_its_gaps():
    frames = np.arange(100, dtype=np.int16).repeat(3).reshape(-1, 3)
    ride = MotionRecording(source="", segments=(Segment(0, frames[:60]), Segment(9000, frames[60:])))
    parts = split([ride], np.random.default_rng(0))
    cut = [(s.start_ms, s.frames[0, 0], len(s.frames)) for s in parts.validation[0].segments]
    assert cut == [(275, 55, 5), (9000, 60, 10)]


@pytest.mark.parametrize(("nodes", "by"), [(2, "trip"), (5, "unit")])
def test_a_nodes_trips_are_not_taken_for_separate_units(nodes, by):
    rows = np.zeros((9, 8), np.int32)
    trips = [TripRecording(source="", rows=rows, node=f"{n % nodes:08x}") for n in range(4 * nodes)]
    parts = split(trips, np.random.default_rng(0))
    sets = [parts.training, parts.validation, parts.calibration]
    assert parts.by == by and all(sets) and sum(map(len, sets)) == len(trips)
    if by == "unit":
        assert sum(len({trip.node for trip in each}) for each in sets) == nodes


def test_pulled_readings_become_one_recording_a_trip(tmp_path):
    key = new_key()
    journal = Journal(str(tmp_path / "journal"), key, 500_000)
    record_minutes(journal, 0, 30)
    journal.add_event("trip", 30 * 60 + 1, 0, {"container": "CSQU3054383"})
    record_minutes(journal, 31, 51)
    journal.flush()
    with Store() as store:
        pull(journal, store, [key])
        stored = store.readings(key.node_id.hex()).rows
        first, second = pulled_recordings(store, [key.node_id.hex(), "CSQU3054383"])
        with pytest.raises(InputError, match="is called 0badcafe"):
            pulled_recordings(store, ["0badcafe"])
    assert (len(first), second.rows[0, TIME]) == (30, 0)
    assert [*first.rows[:, T_IN], *second.rows[:, T_IN]] == list(stored[:, T_IN])
