"""The fleet page: every node in the store, the neediest first."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from coldtwin.report import words
from coldtwin.report.page import write_page
from coldtwin.report.verdict import LEVELS
from coldtwin.store.summary import Summary
from coldtwin.wording import describe

STALE = timedelta(hours=48)
_CLOCK_ERROR = timedelta(hours=1)


class Need(NamedTuple):
    summary: Summary
    level: str
    reasons: list[str]


def rank(summaries: Sequence[Summary], now: datetime) -> list[Need]:
    """Cargo at risk now comes first, then failing units, and a silent node before a healthy one."""

    def urgency(need: Need) -> tuple[object, ...]:
        summary = need.summary
        standing = {alarm["type"] for alarm in summary.standing}
        return (
            list(LEVELS).index(need.level),
            "excursion" not in standing,
            "fault" not in standing,
            100 if summary.cooling_pct is None or not standing else summary.cooling_pct,
            -(summary.worst_impact_g or 0),
            summary.node,
        )

    return sorted((_need(summary, now) for summary in summaries), key=urgency)


def write_fleet_page(needs: Sequence[Need], now: datetime, path: Path) -> None:
    counts = Counter(need.level for need in needs)
    write_page(
        path, "fleet.html", title="Fleet", needs=needs, counts=counts, now=now, parse=datetime.fromisoformat
    )


def _need(summary: Summary, now: datetime) -> Need:
    reasons = [("act", describe(alarm["type"], alarm["values"]).title) for alarm in summary.standing]
    if summary.problems:
        reasons.append(("act", "Journal did not verify in full"))
    earlier = dict.fromkeys(summary.earlier_blows, " on an earlier trip")
    if summary.has_unseen_severe_impact:
        reasons.append(("act", f"Severe impact{earlier.get('impact', '')}"))
    if "free_fall" in summary.unacknowledged:
        reasons.append(("act", f"Free fall{earlier.get('free_fall', '')}"))
    if summary.unacknowledged:
        counts = ", ".join(
            f"{count} × {kind.replace('_', ' ')}" for kind, count in summary.unacknowledged.items()
        )
        reasons.append(("look", f"Not acknowledged: {counts}"))
    if summary.is_deaf:
        reasons.append(("unknown", "Impacts are not being watched"))
    reasons += [("unknown", text) for text in _doubts(summary, now)]
    level = min((level for level, _ in reasons), key=list(LEVELS).index, default="clear")
    return Need(summary, level, list(dict.fromkeys(text for _, text in reasons)))


def _doubts(summary: Summary, now: datetime) -> list[str]:
    if not summary.has_readings:
        return ["No readings on this trip"]
    doubts = [] if summary.air_c is not None else ["No air temperature at the last reading"]
    if summary.cooling_pct is None and not summary.has_learned:
        doubts.append("Cooling health not assessed yet")
    if summary.reading_time is None:
        doubts.append("The date of the last reading is unknown")
    elif (age := now - datetime.fromisoformat(summary.reading_time)) > STALE:
        doubts.append(f"Nothing newer than {words.duration(age.total_seconds())} ago")
    elif age < -_CLOCK_ERROR:
        doubts.append("The node's clock is ahead, so the last reading may be old")
    return doubts
