"""The refrigeration evaluation: which methods see which runs, and what is made of the outcomes."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from coldtwin_train.evaluation import thermal_default_tables as default_tables
from coldtwin_train.evaluation import thermal_paper_tables as paper_tables
from coldtwin_train.evaluation import thermal_plots
from coldtwin_train.evaluation.default_method import VARIANTS, macs_per_second
from coldtwin_train.evaluation.outcomes import Results
from coldtwin_train.evaluation.protocol import (
    DRIFT_CASES,
    EXTRA_CASES,
    HEALTHY,
    LEAK_CASES,
    PAPER_CASES,
    SUBTLE_CASES,
    UNITS,
    Run,
    runs,
)
from coldtwin_train.evaluation.scoring import PUBLISHED, Scorer
from coldtwin_train.evaluation.tables import Table


class Size(NamedTuple):
    """Numbers of runs."""

    per_case: int
    per_further_case: int
    """For faults that the paper left out, and for the ablation."""
    healthy: int
    calibration: int
    closer_look: int = 1
    """How many times as many runs the figures get that lie near their targets."""


FULL = Size(per_case=50, per_further_case=20, healthy=70, calibration=10, closer_look=10)
QUICK = Size(per_case=2, per_further_case=1, healthy=2, calibration=1)

# The kind of unit, the seconds between samples, and the roles that are left out.
FEWER_SIGNALS: tuple[tuple[str, int, tuple[str, ...]], ...] = (
    ("on_off", 5, ()),
    ("on_off", 60, ()),
    ("on_off", 300, ()),
    ("on_off", 1, ("t_supply",)),
    ("on_off", 5, ("t_supply", "door")),
    ("on_off", 5, ("t_amb",)),
    ("modulating", 60, ()),
    ("modulating", 5, ("t_supply",)),
)


def plan(unit: str, size: Size) -> dict[str, list[Run]]:
    """Each group's runs on one kind of unit."""
    healthy = runs(unit, [HEALTHY], size.healthy)
    main = runs(unit, PAPER_CASES, size.per_case) + healthy
    if unit == "paper":
        return {PUBLISHED: main, "default": main}
    further = runs(unit, DRIFT_CASES + EXTRA_CASES, size.per_further_case)
    subtle = runs(unit, SUBTLE_CASES, size.per_further_case)
    if unit == "modulating":
        parts = {"default_twin": subtle, "default_autoencoder": subtle}
        return parts | {PUBLISHED: main, "default": main + further + subtle}
    ablated = runs(unit, PAPER_CASES, size.per_further_case) + further + subtle + healthy
    return dict.fromkeys(VARIANTS, ablated) | {PUBLISHED: main + further, "default": main + further + subtle}


def _with_fewer_signals(cache: Path, size: Size, workers: int) -> list[Results]:
    """Each set has a cache of its own, since all of them see the same seeds."""
    results = []
    for unit, period_s, without in FEWER_SIGNALS:
        full = runs(unit, PAPER_CASES, size.per_further_case) + runs(unit, [HEALTHY], size.healthy // 2 or 1)
        wanted = {"default": [replace(run, period_s=period_s, without=without) for run in full]}
        scorer = Scorer(cache / "-".join([unit, str(period_s), *without]), workers, size.calibration)
        results.append(scorer.score(unit, wanted)["default"])
    return results


def _closer_look(scorer: Scorer, size: Size) -> Results:
    """The leaks and healthy voyages of the on/off plan, and the seeds that follow them."""
    wanted = runs("on_off", LEAK_CASES, size.per_case * size.closer_look)
    wanted += runs("on_off", [HEALTHY], size.healthy * size.closer_look)
    return scorer.score("on_off", {"default": wanted})["default"]


def evaluate(out: Path, quick: bool, workers: int) -> list[Table]:
    """Writes the plots into `out`."""
    size = QUICK if quick else FULL
    scorer = Scorer(out / "cache", workers, size.calibration)
    results = {unit: scorer.score(unit, plan(unit, size)) for unit in UNITS}
    thermal_plots.lead_time(results["paper"], out / "lead-time.png")
    thermal_plots.time_to_detect(results, out / "time-to-detect.png")
    return [
        default_tables.targets(results, macs_per_second()),
        default_tables.closer_look(_closer_look(scorer, size)),
        default_tables.cases(results),
        default_tables.further_cases(results),
        default_tables.fewer_signals(_with_fewer_signals(out / "cache", size, workers)),
        default_tables.ablation(results["on_off"]),
        default_tables.autoencoder_gain(results),
        default_tables.confusion(results["on_off"]["default"]),
        paper_tables.table_4(results["paper"]["paper"]),
        *(paper_tables.table_5(unit, results[unit]) for unit in UNITS),
        paper_tables.lead_time(results["paper"]),
    ]
