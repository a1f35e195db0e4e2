import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coldtwin_node.thermal import fit
from coldtwin_node.thermal.fit import (
    LARGEST_TERM,
    LARGEST_TRACKED,
    ONE,
    RIDGE,
    SIGMA,
    WEIGHT_BITS,
    Fit,
    Tracker,
)
from coldtwin_train.floating import FloatingTracker

FRACTIONS = st.integers(-(1 << 28), 1 << 28)


def taught(terms, targets):
    count = terms.shape[1]
    fitted = Fit(count)
    for row in np.column_stack([terms, targets]).tolist():
        for at, value in enumerate(row):
            fitted.terms[at] = value
        fitted.add(count)
    return fitted


@given(FRACTIONS, FRACTIONS)
def test_products_are_within_two_steps(a, b):
    assert abs(fit._times(a, b) - a * b / 2**28) <= 2


@given(FRACTIONS, st.integers(1, 1 << 28))
def test_quotients_are_exact_or_saturate(a, b):
    if abs(a) < 2 * b:
        assert abs(fit._over(a, b)) == (abs(a) << 28) // b
    else:
        assert 1 << 28 <= abs(fit._over(a, b)) < 1 << 29
    assert fit._over(a, b) * a >= 0


@pytest.mark.parametrize("seed", range(6))
def test_predictions_match_numpys_on_nearly_collinear_terms_of_every_size(seed):
    rng = np.random.default_rng(seed)
    shared = rng.normal(size=(600, 1))
    sizes = np.geomspace(40, 3500, 12)
    terms = np.rint((shared + 0.05 * rng.normal(size=(600, 12))) * sizes).astype(int)
    targets = np.rint(terms @ rng.uniform(-0.3, 0.3, 12) + rng.normal(0, 10, 600)).astype(int)
    assert max(np.abs(terms).max(), np.abs(targets).max()) <= LARGEST_TERM
    fitted = taught(terms, targets)

    assert fitted.solve(12)

    exact = np.linalg.solve(terms.T @ terms + RIDGE * np.eye(12), terms.T @ targets)
    errors = terms @ (np.array(fitted.weights[:12]) / 2**WEIGHT_BITS - exact)
    assert errors.std() < 1.5  # against noise of 10


def test_a_term_that_never_moved_gets_no_weight():
    moving = np.arange(-300, 300) * 5
    fitted = taught(np.column_stack([moving, 0 * moving]), 2 * moving)
    assert fitted.solve(2)
    assert list(fitted.weights[:2]) == [2 << WEIGHT_BITS, 0]


def test_weights_too_large_to_use_are_refused():
    moving = np.arange(-300, 300)
    fitted = taught(moving[:, None], 50 * moving)
    assert not fitted.solve(1)
    assert fitted.weights[0] == 0


@pytest.mark.parametrize("seed", range(4))
def test_the_tracker_follows_floating_point_for_days_and_finds_the_weights(seed):
    rng = np.random.default_rng(seed)
    true = np.array([0, *rng.normal(0, 1000, 4)])
    whole, exact = Tracker(5), FloatingTracker(5)
    for tracker in (whole, exact):
        for index in range(5):
            tracker.doubt(index, 2000**2 if index else 300**2)
    for tick in range(3000):
        true[0] = 0.97 * true[0] + rng.normal(0, 73)
        terms = [ONE, ONE, *(round(1.4 * ONE * np.sin(tick / ticks)) for ticks in (230, 31, 3))]
        value = round(true @ terms / ONE + rng.normal(0, 120))
        surprises = []
        for tracker in (whole, exact):
            for at, term in enumerate(terms):
                tracker.terms[at] = term
            tracker.fade(0, round(0.97 * ONE), 300**2)
            surprises.append(tracker.observe(value, 120**2)[0])
        assert abs(surprises[0] - surprises[1]) < SIGMA / 8
    for index in range(5):
        spread = exact.variance(index) ** 0.5
        assert abs(whole.weight(index) - exact.weight(index)) < spread / 2 + 1
        assert abs(whole.weight(index) - true[index]) < 4 * spread


def test_one_wild_value_moves_the_tracker_no_more_than_a_doubtful_one():
    def moved(value):
        tracker = Tracker(1)
        tracker.doubt(0, 60**2)
        tracker.observe(value, 80**2)
        return tracker.weight(0)

    assert moved(100) == pytest.approx(36, abs=1)
    assert moved(LARGEST_TRACKED) == moved(250) == pytest.approx(90, abs=1)
    assert moved(-LARGEST_TRACKED) == pytest.approx(-90, abs=1)


def test_the_trackers_variances_stay_positive_on_terms_that_cannot_be_told_apart():
    rng, tracker = np.random.default_rng(0), Tracker(5)
    for index in range(5):
        tracker.doubt(index, 3000**2)
    for tick in range(20000):
        tracker.terms[2] = tracker.terms[3] = round(1.5 * ONE * np.sin(tick / 200))
        tracker.terms[4] = tracker.terms[2] // 2 + ONE // 2
        tracker.observe(round(rng.normal(0, 110)), 110**2)
    assert np.linalg.eigvalsh(np.reshape(tracker.cells[5:], (5, 5))).min() > 0
    assert abs(tracker.predict()) < 60
