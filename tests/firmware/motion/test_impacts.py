from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.spatial.transform import Rotation

from coldtwin.events import in_everyday_units
from coldtwin.wording import describe
from coldtwin_node.motion.evidence import angle_deg, square_root
from support.motion import (
    X,
    Y,
    Z,
    events_of,
    held,
    listening,
    model_for,
    pulse,
    recorded,
    recording,
    ring,
    sampled,
    tone,
)


def kinds(events):
    return [event.kind for event in events]


def test_evidence_of_a_half_sine():
    monitor, events = listening()
    monitor.powered = False
    recording(6, pulse(3, 4, 0.04, (0.6, -0.8, 0))).play_into(monitor)
    (impact,) = events
    assert impact.at_s == 3
    assert (impact.peak_mg, impact.peak_x_mg, impact.peak_y_mg) == approx((4000, 2400, -3200), abs=20)
    assert impact.delta_v_mm_s == approx(4 * 9807 * 0.04 * 2 / np.pi, rel=0.03)
    assert impact.duration_ms == impact.pulse_ms == 35
    assert (impact.direction, impact.severity) == ("horizontal", "moderate")
    assert (impact.clipped, impact.powered, impact.still_ringing) == (False, False, False)
    assert impact.model == model_for("default").name
    waveform = np.frombuffer(impact.waveform, ">i2").reshape(-1, 3)
    assert impact.lead_ms >= 200
    assert waveform[:, 0].argmax() * 5 == impact.lead_ms


@pytest.mark.parametrize("seed", range(4))
def test_mounting_changes_neither_size_nor_direction(seed):
    time = np.arange(1000) / 200
    accel_g = Rotation.random(random_state=seed).apply(sampled(time, pulse(3, 6, direction=Z)))
    (impact,) = events_of(recorded(time, accel_g))
    assert (impact.peak_mg, impact.direction, impact.severity) == (approx(6000, abs=30), "up", "severe")


def test_clipping_is_told_in_words():
    (impact,) = events_of(recording(4, pulse(2, 30)))
    assert "at least 16.0 g" in describe("impact", in_everyday_units(vars(impact))).detail


@pytest.mark.parametrize(("hertz", "decay_s"), [(6, 0.3), (25, 0.05), (70, 0.3), (30, 1)])
def test_a_ring_down_is_one_impact(hertz, decay_s):
    (impact,) = events_of(recording(8, ring(2, 8, hertz, decay_s)))
    assert (impact.at_s, impact.peak_mg) == (2, approx(8000, rel=0.03))
    assert impact.still_ringing == (decay_s > 0.25)


def test_impacts_at_both_ends_and_a_second_apart():
    times_s = [0.05, 3, 4, 4.6, 7.95]
    events = events_of(recording(8, *map(ring, times_s, (0.7, 6, 0.7, 2, 0.7), strict=True)))
    assert [event.at_s for event in events] == approx(times_s)


@pytest.mark.parametrize("hertz", [24, 50, 58.5])
def test_a_small_impact_is_found_under_hum_that_switches_unnoticed(hertz):
    events = events_of(
        recording(16, tone(0.6, hertz, 0, 4), tone(0.6, hertz, 7, 13), ring(10, 0.5, 17, 0.08, Y))
    )
    assert [(event.kind, event.at_s) for event in events] == [("impact", approx(10, abs=0.1))]


def test_sway_hoisting_and_faint_knocks_are_not_impacts():
    assert not events_of(recording(15, tone(0.3, 0.4), held(0.25 * Z, 3, 6), pulse(10, 0.2)))


def test_the_fixed_trigger_overrules_the_model():
    buffer = [0] * len(model_for("default").input)
    copying = SimpleNamespace(
        name="copy", params={"threshold": 1}, input=buffer, output=buffer, run=lambda: None
    )
    events = events_of(
        recording(12, pulse(2, 1.5), pulse(5, 2), tone(2.5, 31, 7), pulse(10, 7)), model=copying
    )
    assert [(round(event.at_s, 1), event.trigger) for event in events[:2]] == [(5, "fixed"), (10, "fixed")]


def test_without_a_model_a_plain_rule_takes_over():
    (impact,) = events_of(recording(5, pulse(2, 1)), model=False)
    assert (impact.trigger, impact.model) == ("level", None)


@pytest.mark.parametrize(("method", "other"), [("default", "paper"), ("paper", "default")])
def test_another_methods_model_is_refused(method, other):
    with pytest.raises(ValueError, match="model"):
        listening(method, model_for(other))


def test_the_model_is_not_run_on_a_quiet_ride(monkeypatch):
    monkeypatch.setattr(model_for("default"), "run", lambda: pytest.fail("the model ran"))
    assert not events_of(recording(10, tone(0.1, 30), tone(0.2, 0.3)))


def test_the_alert_comes_within_a_second_and_the_node_is_busy_until_then():
    frames = recording(5, ring(2, 3)).segments[0].fifo_bytes()
    monitor, events = listening()
    busy_s = []
    for frame in range(1000):
        monitor.feed(frames[6 * frame : 6 * frame + 6], 1)
        if monitor.busy:
            assert not events
            busy_s.append(frame / 200)
    assert len(events) == 1
    assert (busy_s[0], busy_s[-1]) == (approx(2, abs=0.05), approx(2.6, abs=0.05))


@pytest.mark.parametrize("fall_s", [0.2, 0.45, 1])
def test_a_drop_is_a_fall_and_one_landing(fall_s):
    fall, landing = events_of(recording(6, held(-Z, 3, 3 + fall_s), pulse(3.015 + fall_s, 5, direction=Z)))
    assert (fall.kind, fall.height_mm) == ("free_fall", approx(9807 * fall_s**2 / 2, rel=0.06))
    assert (landing.peak_mg, landing.direction) == (approx(5000, rel=0.03), "up")


def test_a_lasting_tilt_is_reported_once_and_a_passing_one_not_at_all():
    lean = np.sin(np.radians(40)) * X + np.cos(np.radians(40)) * Z - Z
    (tilt,) = events_of(recording(70, held(lean, 6, 14), held(lean, 25)))
    assert (tilt.kind, tilt.angle_deg, tilt.at_s) == ("tilt", approx(40, abs=1), approx(40, abs=1))


def test_sustained_vibration_is_one_event_and_hides_no_hard_blow():
    events = events_of(recording(85, tone(1.5, 31, 2, 20), pulse(12, 9)))
    assert kinds(events) == ["vibration", "impact", "ride_calm"]
    assert (events[0].rms_mg, events[2].lasted_s) == (approx(1500 / np.sqrt(2), rel=0.05), 18)


def test_blows_too_close_to_separate_become_vibration():
    events = events_of(recording(12, *(ring(at_s, 8, decay_s=0.06) for at_s in np.arange(1, 11, 0.15))))
    assert kinds(events).count("vibration") == 1
    assert 1 <= kinds(events).count("impact") <= 5


def test_a_gap_in_a_ring_down_does_not_double_it():
    time = np.arange(1200) / 200
    time = time[(time < 3.1) | (time > 3.2)]
    assert kinds(events_of(recorded(time, sampled(time, ring(3, 8))))) == ["impact"]


@pytest.mark.parametrize("method", ["paper", "idm", "threshold"])
def test_each_baseline_finds_a_hard_impact(method):
    (impact,) = events_of(recording(8, tone(0.2, 0.3), ring(4.11, 4)), method)
    assert (impact.at_s, impact.peak_mg) == (approx(4.11), approx(4000, rel=0.05))


@given(st.integers(0, 2**30 - 1))
def test_square_root(value):
    assert square_root(value) ** 2 <= value < (square_root(value) + 1) ** 2


vectors = st.tuples(*[st.integers(-16383, 16383)] * 3).filter(lambda v: np.linalg.norm(v) > 200)


@given(vectors, vectors)
def test_angle(a, b):
    exact = np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b)), np.dot(a, b)))
    assert angle_deg(a, b) == approx(exact, abs=1.5)
