"""What a method made of a run, and the measures that are taken over many runs."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coldtwin.sim.plant import STEP_S
from coldtwin.sim.voyage import Voyage
from coldtwin_train.evaluation import statistics
from coldtwin_train.evaluation.protocol import (
    CRITICAL_C,
    HEALTHY,
    HEALTHY_H,
    HOUR_S,
    LEARN_H,
    NON_LEAK_CASES,
    PAPER_CASES,
    WINDOW_H,
    Case,
    Run,
)
from coldtwin_train.evaluation.tables import Estimate


class Alert(NamedTuple):
    """One episode."""

    at_s: int
    cause: str = ""
    last_cause: str = ""


class AlertLog:
    """Stands where the journal would, and keeps the faults."""

    def __init__(self) -> None:
        self.alerts: list[Alert] = []

    def __call__(
        self, kind: str, at_s: int, at_ms: int, fields: dict[str, Any], waveform: Any = None
    ) -> None:
        if kind == "fault":
            self.alerts.append(Alert(at_s, fields["cause"], fields["cause"]))
        elif kind == "fault_update":
            self.alerts[-1] = self.alerts[-1]._replace(last_cause=fields["cause"])


class Outcome(NamedTuple):
    run: Run
    alerts: tuple[Alert, ...]
    """From the onset on: all of a healthy run's, and the first of a faulty one's."""
    capacity_lost_pct: float
    """At the first alert, or at the end of the run if there was none."""
    critical_minutes: float
    """From the onset until the air truly reaches `CRITICAL_C`, if it does. For the paper's plant."""

    @classmethod
    def of(cls, run: Run, voyage: Voyage, alerts: Iterable[Alert]) -> Outcome:
        """An episode that is open at the onset does not find the fault: only a new alert does."""
        onset_s = run.onset_s
        counted = tuple(alert for alert in alerts if onset_s <= alert.at_s <= run.end_s)
        lost_pct = 100 * (1 - voyage.capacity_at(counted[0].at_s if counted else run.end_s))
        warm = np.flatnonzero(voyage.truth["air_c"][onset_s // STEP_S :] >= CRITICAL_C)
        critical_minutes = int(warm[0]) * STEP_S / 60 if len(warm) else math.inf
        return cls(run, counted if run.case == HEALTHY else counted[:1], lost_pct, critical_minutes)

    @property
    def minutes(self) -> float:
        """From the start of the onset to the alert. Infinite for a miss."""
        return (self.alerts[0].at_s - self.run.onset_s) / 60 if self.alerts else math.inf


@dataclass(frozen=True)
class Results:
    """The outcomes of one method on one kind of unit."""

    outcomes: Sequence[Outcome]

    def of(self, cases: Sequence[Case]) -> list[Outcome]:
        return [outcome for case in cases for outcome in self.outcomes if outcome.run.case == case]

    def minutes(self, cases: Sequence[Case] = PAPER_CASES) -> NDArray[np.float64]:
        return np.array([outcome.minutes for outcome in self.of(cases)])

    def capped_minutes(self, cases: Sequence[Case] = PAPER_CASES) -> NDArray[np.float64]:
        """A miss counts as the whole window, which understates a slow method's time."""
        return np.array([min(outcome.minutes, 60 * outcome.run.case.window_h) for outcome in self.of(cases)])

    def missed(self, cases: Sequence[Case] = PAPER_CASES) -> int:
        return int(np.isinf(self.minutes(cases)).sum())

    def found_pct(self, cases: Sequence[Case] = PAPER_CASES) -> Estimate:
        count = len(self.of(cases))
        return statistics.percent(count - self.missed(cases), count)

    def mean_minutes(self, cases: Sequence[Case] = PAPER_CASES) -> Estimate:
        """Over the faults that were found, as the paper has it."""
        minutes = self.minutes(cases)
        return statistics.mean(minutes[np.isfinite(minutes)])

    def median_minutes(self, case: Case) -> Estimate:
        """Misses count, as slower than any alert."""
        return statistics.mean_of_medians([self.minutes([case])])

    def mean_of_medians(self) -> Estimate:
        return statistics.mean_of_medians([self.capped_minutes([case]) for case in NON_LEAK_CASES])

    def capacity_lost_pct(self, case: Case) -> Estimate:
        return statistics.mean_of_medians([np.array([each.capacity_lost_pct for each in self.of([case])])])

    @property
    def healthy_hours(self) -> int:
        return HEALTHY_H * len(self.of([HEALTHY]))

    def false_per_1000h(self) -> Estimate:
        """Alerts during commissioning count, though its hours do not."""
        alerts = sum(len(outcome.alerts) for outcome in self.of([HEALTHY]))
        return statistics.per_1000_hours(alerts, self.healthy_hours)

    def true_negative_pct(self) -> float:
        """The share of healthy spans, each as long as a fault's window, that have no alert."""
        spans = {
            (outcome.run.seed, max(alert.at_s - LEARN_H * HOUR_S - 1, 0) // (WINDOW_H * HOUR_S))
            for outcome in self.of([HEALTHY])
            for alert in outcome.alerts
        }
        return 100 * (1 - len(spans) * WINDOW_H / self.healthy_hours)

    def precision_pct(self, cases: Sequence[Case] = PAPER_CASES) -> float:
        """With as many healthy spans as faulty ones."""
        found = self.found_pct(cases).value
        return 100 * found / (found + 100 - self.true_negative_pct()) if found else math.nan

    def f1(self, cases: Sequence[Case] = PAPER_CASES) -> float:
        found = self.found_pct(cases).value
        return 2 * found / (found + 200 - self.true_negative_pct())
