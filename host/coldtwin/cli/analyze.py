"""`coldtwin analyze`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from coldtwin.cli import options
from coldtwin.cli.output import JsonOption, note, print_events
from coldtwin.readers import ReadOptions


@options.reads_recordings
@options.runs_detectors
def analyze(
    files: Annotated[list[str], typer.Argument(metavar="FILE", help="CSV, TSV or xlsx; each is one unit.")],
    reading: ReadOptions,
    detectors: options.DetectorOptions,
    report: Annotated[Path | None, typer.Option(metavar="OUT.html", help="Also write a report.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Find cooling faults and impacts in your recordings."""
    from coldtwin import analysis
    from coldtwin.readers.files import read_packed

    recordings = read_packed(files, replace(reading, setpoint_c=detectors.setpoint))
    settings = detectors.settings(recordings)
    bundles = detectors.bundles(settings)
    results = []
    for recording in recordings:
        for text in recording.notes:
            note(text)
        result = analysis.analyze(recording, settings, bundles.get(recording.kind))
        print_events(result.events, as_json)
        if not as_json and not any(event.is_alert for event in result.events):
            note(f"{recording.source}: no alerts from the checks that ran.")
        if report:
            results.append(result)
    if report:
        from coldtwin.report import write_analysis_report

        write_analysis_report(results, report)
        note(f"Wrote {report}")
