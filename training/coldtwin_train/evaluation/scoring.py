"""Puts protocol runs through the methods, over several processes, and keeps the outcomes on disk.

Methods come in groups that share their work. An outcome is reused only while the code and the model that
made it are unchanged, so a stopped evaluation resumes and a changed detector is scored afresh.
"""

import ast
import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import coldtwin.sim
import coldtwin_node.thermal
from coldtwin import accelerate
from coldtwin.bundle import shipped
from coldtwin.cli.output import note
from coldtwin.sim.voyage import Voyage
from coldtwin_train.evaluation import baselines, persistence, published
from coldtwin_train.evaluation.default_method import VARIANTS, variant_alerts
from coldtwin_train.evaluation.outcomes import Alert, Outcome, Results
from coldtwin_train.evaluation.paper_method import healthy_tail_pm, paper_alerts, threshold_alerts
from coldtwin_train.evaluation.pool import run_jobs
from coldtwin_train.evaluation.protocol import (
    BASELINE_CALIBRATION_SEEDS,
    HEALTHY,
    HOUR_S,
    LEARN_H,
    UNITS,
    Run,
    runs,
)

PUBLISHED = "published"
"""The group that is the paper's method and its five baselines. Each other group is one of `VARIANTS`."""

_PUBLISHED_MODULES = ("paper_method", "baselines", "persistence")


class _Job(NamedTuple):
    run: Run
    groups: tuple[str, ...]
    thresholds: Mapping[str, float]


@cache
def _model(method: str) -> Any:
    return shipped("thermal", method).model()


def _published_alerts(job: _Job, voyage: Voyage) -> dict[str, list[Alert]]:
    levels = baselines.levels(voyage)
    alerts = {name: levels.alerts(name, job.thresholds[name]) for name in levels.of}
    model = _model("paper")
    model.params["tail_pm"] = job.thresholds["autoencoder"]
    return alerts | paper_alerts(job.run, voyage, model) | {"threshold": threshold_alerts(voyage)}


def _work(job: _Job) -> dict[str, dict[str, Any]]:
    """By group and method: an outcome's fields after its run."""
    voyage = job.run.voyage()
    done = {}
    for group in job.groups:
        if group == PUBLISHED:
            alerts = _published_alerts(job, voyage)
        else:
            alerts = {group: variant_alerts(group, job.run, voyage, _model("default"))}
        done[group] = {name: Outcome.of(job.run, voyage, each)[1:] for name, each in alerts.items()}
    return done


@cache
def _thresholds(unit: str, count: int) -> dict[str, float]:
    """From healthy units of the kind under test, each for the false-alert rate that the paper reports."""
    note(f"{UNITS[unit]}: setting thresholds on {count} healthy voyages")
    accelerate.compile_kernels()
    voyages = [run.voyage() for run in runs(unit, [HEALTHY], count, BASELINE_CALIBRATION_SEEDS)]
    rates = {name: figures.false_per_1000h for name, figures in published.TABLE_5.items()}
    levels = [baselines.levels(voyage).of for voyage in voyages]
    thresholds = {
        name: persistence.healthy_tail([each[name] for each in levels], 60, rates[name]) for name in levels[0]
    }
    recordings = [voyage.recording for voyage in voyages]
    tail_pm = healthy_tail_pm(_model("paper"), recordings, LEARN_H * HOUR_S, rates["autoencoder"])
    return thresholds | {"autoencoder": tail_pm}


def _fingerprint(group: str) -> str:
    here = Path(__file__).parent
    detectors, simulators = Path(*coldtwin_node.thermal.__path__), Path(*coldtwin.sim.__path__)
    sources = [*simulators.glob("plant*.py"), *simulators.glob("voyage*.py")]
    sources += [here / f"{name}.py" for name in ("protocol", "outcomes", "scoring")]
    if group == PUBLISHED:
        sources += [*detectors.glob("paper*.py"), *(here / f"{name}.py" for name in _PUBLISHED_MODULES)]
    else:
        sources += [*detectors.glob("*.py"), here / "default_method.py", here.parent / "floating.py"]
    digest = hashlib.sha256(_model("paper" if group == PUBLISHED else "default").name.encode())
    for source in sorted(sources):
        digest.update(ast.dump(ast.parse(source.read_bytes())).encode())
    return digest.hexdigest()[:12]


class Scorer:
    def __init__(self, folder: Path, workers: int, calibration_runs: int) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._workers, self._calibration_runs = workers, calibration_runs
        self._paths = {group: folder / f"{group}-{_fingerprint(group)}.jsonl" for group in VARIANTS}
        self._paths[PUBLISHED] = folder / f"{PUBLISHED}-{_fingerprint(PUBLISHED)}-{calibration_runs}.jsonl"
        self._known = {group: _read(path) for group, path in self._paths.items()}

    def score(self, unit: str, wanted: Mapping[str, Sequence[Run]]) -> dict[str, Results]:
        """From each group's runs, to each method's results."""
        self._fill(unit, wanted)
        outcomes = defaultdict(list)
        for group, group_runs in wanted.items():
            for run in group_runs:
                for name, (alerts, *figures) in self._known[group][run.seed].items():
                    outcomes[name].append(Outcome(run, tuple(map(Alert._make, alerts)), *figures))
        return {name: Results(each) for name, each in outcomes.items()}

    def _fill(self, unit: str, wanted: Mapping[str, Sequence[Run]]) -> None:
        lacking = defaultdict(list)
        for group, group_runs in wanted.items():
            for run in group_runs:
                if run.seed not in self._known[group]:
                    lacking[run].append(group)
        jobs = [
            _Job(run, tuple(groups), _thresholds(unit, self._calibration_runs) if PUBLISHED in groups else {})
            for run, groups in lacking.items()
        ]
        for job, done in zip(jobs, run_jobs(UNITS[unit], _work, jobs, self._workers), strict=True):
            for group, outcomes in done.items():
                self._known[group][job.run.seed] = outcomes
                with self._paths[group].open("a") as file:
                    file.write(json.dumps([job.run.seed, outcomes]) + "\n")


def _read(path: Path) -> dict[int, dict[str, Any]]:
    try:
        return dict(map(json.loads, path.read_text().splitlines()))
    except FileNotFoundError, ValueError:
        path.unlink(missing_ok=True)  # a damaged cache is only lost time
        return {}
