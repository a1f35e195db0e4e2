"""Self-contained HTML pages: the trip report, and the fleet page."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from coldtwin.report.page import write_page
from coldtwin.report.sections import trip_sections
from coldtwin.report.trip import Trip, from_analysis
from coldtwin.report.verdict import Verdict

if TYPE_CHECKING:
    from coldtwin.analysis import Analysis


def write_trip_report(trip: Trip, path: Path) -> Verdict:
    sections = trip_sections(trip)
    write_page(path, "trip.html", title=f"Trip report: {trip.title}", trips=[sections])
    return sections.verdict


def write_analysis_report(analyses: Sequence[Analysis], path: Path) -> None:
    """One page, with a part for each recording."""
    trips = [from_analysis(analysis) for analysis in analyses]
    title = f"Report: {trips[0].title if len(trips) == 1 else f'{len(trips)} recordings'}"
    write_page(path, "trip.html", title=title, trips=list(map(trip_sections, trips)))
