"""How the default method does: its targets, each fault, the ablation and the causes that it names."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from coldtwin_train.evaluation.default_method import FOLLOWED_H
from coldtwin_train.evaluation.outcomes import Results
from coldtwin_train.evaluation.protocol import (
    DRIFT_CASES,
    EXTRA_CASES,
    LEAK_CASES,
    PAPER_CASES,
    SUBTLE_CASES,
    UNITS,
    Case,
)
from coldtwin_train.evaluation.tables import Column, Estimate, Table

ByUnit = Mapping[str, Mapping[str, Results]]

_FURTHER_CASES = DRIFT_CASES + EXTRA_CASES
_PARTS = {
    "default_twin": "Twin alone",
    "default_autoencoder": "Autoencoder alone",
    "default": "Both",
    "default_floating": "Both, in floating point",
}
_TARGET_COLUMNS = [
    Column("measure", "Measure"),
    Column("target", "Target"),
    Column("measured", "Measured", ".2f"),
    Column("met", "Met"),
]


def _at_most(measure: str, limit: float, measured: Estimate | float) -> list[Any]:
    value = measured.value if isinstance(measured, Estimate) else measured
    return [measure, f"{limit:,g} or less", measured, bool(value <= limit)]


def _at_least(measure: str, limit: float, measured: Estimate) -> list[Any]:
    return [measure, f"{limit:g} or more", measured, bool(measured.value >= limit)]


def _false_faults(unit: str, results: Results) -> list[Any]:
    measure = f"{unit}: false faults per 1000 h, in {results.healthy_hours} h"
    return _at_most(measure, 0.6, results.false_per_1000h())


def _leaks(on_off: Results) -> list[list[Any]]:
    return [
        _at_most(f"On/off: capacity lost at {case.name}, %", 5, on_off.capacity_lost_pct(case))
        for case in LEAK_CASES
    ]


def targets(results: ByUnit, macs_per_second: float) -> Table:
    on_off, modulating = results["on_off"]["default"], results["modulating"]["default"]
    minutes, paper_minutes = on_off.mean_of_medians(), results["on_off"]["paper"].mean_of_medians()
    rows = [
        _at_least("On/off: faults found, %", 98, on_off.found_pct()),
        _at_most("On/off: mean of the 11 non-leak medians, min", 12, minutes),
        _at_most("On/off: that time as % of the paper's", 50, 100 * minutes.value / paper_minutes.value),
        *_leaks(on_off),
        _false_faults("On/off", on_off),
        _at_least("Modulating: faults found, %", 95, modulating.found_pct()),
        _at_most("Modulating: mean of the 11 non-leak medians, min", 20, modulating.mean_of_medians()),
        _false_faults("Modulating", modulating),
        _at_most("Autoencoder work, MACs a second", 100_000, macs_per_second),
    ]
    return Table("targets", "The default method on the realistic plant", _TARGET_COLUMNS, rows)


def closer_look(on_off: Results) -> Table:
    title = f"Leaks and false faults, with {len(on_off.of(LEAK_CASES[:1]))} runs a leak"
    return Table("closer_look", title, _TARGET_COLUMNS, [*_leaks(on_off), _false_faults("On/off", on_off)])


def _by_case(
    key: str, title: str, cases: Sequence[Case], methods: Mapping[tuple[str, str], Results]
) -> Table:
    """`methods` are named by key and heading."""
    columns = [Column("case", "Fault")]
    for name, heading in methods:
        columns += [Column(f"{name}_minutes", heading, ".0f"), Column(f"{name}_missed", "Missed")]
    rows = [
        [
            case.name,
            *(cell for each in methods.values() for cell in (each.median_minutes(case), each.missed([case]))),
        ]
        for case in cases
    ]
    count = len(next(iter(methods.values())).of(cases[:1]))
    return Table(key, f"{title}: median minutes, {count} runs each", columns, rows)


def _compared(results: ByUnit) -> dict[tuple[str, str], Results]:
    return {
        ("on_off_default", "Default, on/off"): results["on_off"]["default"],
        ("on_off_paper", "Paper, on/off"): results["on_off"]["paper"],
        ("modulating_default", "Default, modulating"): results["modulating"]["default"],
    }


def cases(results: ByUnit) -> Table:
    return _by_case("cases", "The paper's faults", PAPER_CASES, _compared(results))


def further_cases(results: ByUnit) -> Table:
    return _by_case("further_cases", "Further faults", _FURTHER_CASES, _compared(results))


def fewer_signals(results: Sequence[Results]) -> Table:
    rows = []
    for each in results:
        run = each.outcomes[0].run
        lost_pct = " / ".join(f"{each.capacity_lost_pct(case).value:.1f}" for case in LEAK_CASES)
        measures = [each.found_pct(), each.mean_of_medians(), lost_pct, each.false_per_1000h()]
        rows.append([UNITS[run.unit], run.period_s, ", ".join(run.without) or "nothing", *measures])
    columns = [
        Column("unit", "Unit"),
        Column("period_s", "Seconds a sample"),
        Column("without", "Left out"),
        Column("found_pct", "Found %", ".0f"),
        Column("minutes", "Mean of medians, min", ".0f"),
        Column("leak_lost_pct", "Lost to each leak %"),
        Column("false_per_1000h", "False per 1000 h", ".1f"),
    ]
    return Table("fewer_signals", "The default method with fewer signals", columns, rows)


def ablation(results: Mapping[str, Results]) -> Table:
    """On the runs that every part saw."""
    shared = {outcome.run for outcome in results["default_twin"].outcomes}
    parts = {
        heading: Results([each for each in results[name].outcomes if each.run in shared])
        for name, heading in _PARTS.items()
    }
    rows = [
        [
            heading,
            part.found_pct(),
            part.mean_of_medians(),
            float(np.mean([part.capacity_lost_pct(case).value for case in LEAK_CASES])),
            part.found_pct(_FURTHER_CASES),
            part.false_per_1000h(),
        ]
        for heading, part in parts.items()
    ]
    columns = [
        Column("parts", "Parts"),
        Column("found_pct", "Paper's faults found %", ".1f"),
        Column("minutes", "Mean of medians, min", ".1f"),
        Column("leak_lost_pct", "Lost to leaks %", ".1f"),
        Column("further_found_pct", "Further faults found %", ".1f"),
        Column("false_per_1000h", "False per 1000 h", ".2f"),
    ]
    return Table("ablation", "Ablation and arithmetic, on/off units", columns, rows)


def autoencoder_gain(results: ByUnit) -> Table:
    names = ("default_twin", "default_autoencoder", "default")
    rows = [
        [UNITS[unit], case.name, *(results[unit][name].found_pct([case]) for name in names)]
        for unit in ("on_off", "modulating")
        for case in SUBTLE_CASES
    ]
    columns = [Column("unit", "Unit"), Column("case", "Fault")]
    columns += [Column(f"{name}_found_pct", _PARTS[name], ".0f") for name in names]
    return Table("autoencoder_gain", "Faults that leave mean cooling alone: % found", columns, rows)


def confusion(results: Results) -> Table:
    """The confusion matrix by rows, since most of its cells are empty."""
    firsts, lasts = defaultdict(Counter[str]), defaultdict(Counter[str])
    for outcome in results.of(PAPER_CASES + _FURTHER_CASES):
        family = outcome.run.case.family
        firsts[family][outcome.alerts[0].cause if outcome.alerts else "missed"] += 1
        lasts[family][outcome.alerts[0].last_cause if outcome.alerts else "missed"] += 1

    def listed(counts: Counter[str]) -> str:
        return ", ".join(f"{cause} {count}" for cause, count in counts.most_common())

    rows = [[family, listed(firsts[family]), listed(lasts[family])] for family in firsts]
    columns = [
        Column("fault", "True fault"),
        Column("first", "Named at first"),
        Column("later", f"Named {FOLLOWED_H} h on"),
    ]
    return Table("confusion", "Cause confusion matrix, on/off units", columns, rows)
