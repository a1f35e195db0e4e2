"""`coldtwin report`: what the store holds, for people."""

from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from coldtwin.cli.output import JsonOption, note, print_json, print_table, say
from coldtwin.cli.store import StoreOption, filled_store, find_trips
from coldtwin.errors import InputError

if TYPE_CHECKING:
    from coldtwin.store import Store
    from coldtwin.store.trips import StoredTrip

_NEEDIEST_SHOWN = 20


def report(
    node: Annotated[
        str | None,
        typer.Argument(help="A node's id or container number. Default: the only node, else the fleet."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: report.html, or fleet.html.")
    ] = None,
    trip: Annotated[
        int | None, typer.Option(metavar="N", help="The node's Nth trip. Default: its latest.")
    ] = None,
    fleet: Annotated[bool, typer.Option("--fleet", help="Rank every node by need.")] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a trip report or a fleet page, as one HTML file."""
    with filled_store(store, out) as opened:
        name, *others = [node] if node else opened.nodes()
        is_fleet = fleet or bool(others)
        if is_fleet and (node or trip is not None):
            raise InputError(
                "A fleet page shows every node's latest trip. For one trip, name a node, without --fleet."
            )
        out = out or Path("fleet.html" if is_fleet else "report.html")
        if is_fleet:
            _report_fleet(opened, out, as_json)
        else:
            _report_trip(opened, _one_trip(opened, name, trip), out, as_json)
    note(f"Wrote {out}")


def _one_trip(store: Store, name: str, number: int | None) -> StoredTrip:
    found = find_trips(store, name, number)
    if len({trip.node for trip in found}) > 1:
        choices = "; ".join(f"{trip.node} --trip {trip.number}" for trip in found)
        raise InputError(f"{name} has had several nodes. Name one of its trips: {choices}")
    return found[-1]


def _report_trip(store: Store, stored: StoredTrip, out: Path, as_json: bool) -> None:
    from coldtwin.report import write_trip_report
    from coldtwin.report.trip import from_store
    from coldtwin.report.verdict import LEVELS

    trip = from_store(store, stored.node, stored.number)
    verdict = write_trip_report(trip, out)
    if as_json:
        outcome = {"level": verdict.level, "verdict": verdict.headline, "unchecked": verdict.unchecked}
        print_json({"source": trip.node, "trip": trip.number, "trips": trip.count, "path": out} | outcome)
    else:
        say(f"{trip.title}, trip {trip.number} of {trip.count}. {LEVELS[verdict.level]}: {verdict.headline}.")


def _report_fleet(store: Store, out: Path, as_json: bool) -> None:
    from coldtwin.report.fleet import rank, write_fleet_page
    from coldtwin.report.verdict import LEVELS

    now = datetime.now(UTC)
    needs = rank(store.summaries(), now)
    write_fleet_page(needs, now, out)
    if as_json:
        for summary, level, reasons in needs:
            print_json({"level": level, "reasons": reasons} | asdict(summary))
        return
    rows = [
        (summary.node, summary.container or "", LEVELS[level], "\n".join(reasons))
        for summary, level, reasons in needs[:_NEEDIEST_SHOWN]
    ]
    print_table(
        ("Node", "Container", "Need", "Why"), rows, f"The neediest {len(rows)} of {len(needs):,} nodes"
    )
