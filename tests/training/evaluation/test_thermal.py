from dataclasses import replace

import pytest

from coldtwin_train.evaluation import scoring, thermal
from coldtwin_train.evaluation.protocol import HEALTHY, PAPER_CASES, UNITS, Run, runs
from coldtwin_train.evaluation.published import TABLE_5

DEAD = next(case for case in PAPER_CASES if case.name == "F3 dead")


@pytest.fixture
def coarse(monkeypatch):
    """Real voyages and methods, with samples 15 min apart, so that fewer windows are scored."""
    voyage = Run.voyage
    monkeypatch.setattr(Run, "voyage", lambda run: voyage(replace(run, period_s=900)))
    scoring._thresholds.cache_clear()
    yield
    scoring._thresholds.cache_clear()


def test_the_full_evaluation_has_the_protocols_size():
    for unit in UNITS:
        plan = thermal.plan(unit, thermal.FULL)
        assert set(plan[scoring.PUBLISHED]) <= set(plan["default"])
        cases = [run.case for run in plan[scoring.PUBLISHED]]
        assert all(cases.count(case) == 50 for case in PAPER_CASES)
        assert cases.count(HEALTHY) * HEALTHY.window_h >= 10_000


def test_every_method_finds_a_dead_compressor_and_outcomes_are_reused(tmp_path, monkeypatch):
    wanted = dict.fromkeys((scoring.PUBLISHED, "default"), runs("paper", [DEAD], 2))
    results = scoring.Scorer(tmp_path, 1, 1).score("paper", wanted)
    assert set(results) == {*TABLE_5, "default"}
    for name, each in results.items():
        assert each.minutes().max() < 120, name
    assert (results["paper"].minutes() <= results["twin"].minutes()).all()
    assert results["threshold"].minutes().min() > 30

    monkeypatch.setattr(Run, "voyage", lambda run: pytest.fail("simulated again"))
    assert scoring.Scorer(tmp_path, 1, 1).score("paper", wanted) == results


def test_every_table_and_plot_is_made(tmp_path, coarse, monkeypatch):
    monkeypatch.setattr(thermal, "QUICK", thermal.Size(1, 1, 1, 1))
    tables = {table.key: table for table in thermal.evaluate(tmp_path, True, 1)}
    assert len(list(tables["table_4"].records())) == 15
    hybrid = next(row for row in tables["table_5_paper"].records() if row["method"] == "Hybrid (paper)")
    assert hybrid["published_mean_minutes"] == 18.3 and hybrid["mean_minutes"] > 5
    assert {"targets", "ablation", "confusion", "lead_time"} <= set(tables)
    fewer = [(row["period_s"], row["without"]) for row in tables["fewer_signals"].records()]
    assert len(set(fewer)) > 5 and (1, "t_supply") in fewer
    for name in ("lead-time.png", "time-to-detect.png"):
        assert (tmp_path / name).read_bytes().startswith(b"\x89PNG")


def test_files_are_refused_where_they_have_no_use(coldtwin):
    assert "analyze" in coldtwin("evaluate", "thermal", "log.csv", expect=2).stderr
