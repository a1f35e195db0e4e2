"""`coldtwin export`: what the store holds, for other programs."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TextIO

import typer

from coldtwin.cli.output import note
from coldtwin.cli.store import StoreOption, filled_store, find_trips
from coldtwin.errors import InputError

if TYPE_CHECKING:
    from coldtwin.export.dcsa import Options
    from coldtwin.store import Store
    from coldtwin.store.trips import StoredTrip


def export(
    nodes: Annotated[
        list[str] | None, typer.Argument(help="Ids or container numbers. Default: every node.")
    ] = None,
    form: Annotated[
        Literal["csv", "jsonl", "dcsa"] | None,
        typer.Option("--format", help="Default: dcsa with --carrier, jsonl if --out ends so, else csv."),
    ] = None,
    data: Annotated[
        Literal["events", "readings", "waveforms"], typer.Option(help="What csv or jsonl holds.")
    ] = "events",
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: standard output.")] = None,
    trip: Annotated[int | None, typer.Option(metavar="N", help="Only the Nth trip. Default: all.")] = None,
    carrier: Annotated[
        str, typer.Option(metavar="CODE", help="For dcsa: the publisher's carrier code.")
    ] = "",
    carrier_list: Annotated[
        Literal["NMFTA", "SMDG"], typer.Option(help="For dcsa: who issued that code. NMFTA issues SCACs.")
    ] = "NMFTA",
    role: Annotated[
        Literal["CA", "AG", "VSP", "SVP"], typer.Option(help="For dcsa: the publisher's role.")
    ] = "CA",
    every: Annotated[
        int, typer.Option(min=1, metavar="MINUTES", help="For dcsa: between measurements.")
    ] = 60,
    container: Annotated[
        str | None, typer.Option(help="For dcsa: the number, for trips that name none.")
    ] = None,
    store: StoreOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format jsonl.")] = False,
) -> None:
    """Write the store's data as CSV, JSON Lines or DCSA events."""
    suffix = out.suffix.lower() if out else ""
    if suffix in (".xlsx", ".xls"):
        raise InputError(f"{out}: coldtwin writes no workbooks. Name a .csv file, which spreadsheets open.")
    implied = "jsonl" if as_json or suffix in (".jsonl", ".ndjson", ".json") else "csv"
    chosen = form or ("dcsa" if carrier else implied)
    if as_json and chosen != "jsonl":
        raise InputError(f"--json means JSON Lines, not {chosen}. Leave out one of the options.")
    with filled_store(store, out) as opened:

        def trips() -> Iterator[StoredTrip]:
            return _chosen_trips(opened, nodes or (), trip)

        if chosen == "dcsa":
            from coldtwin.export.dcsa import Options
            from coldtwin.settings import parse_changes

            container = container and parse_changes({"container": container})["container"]
            _export_dcsa(opened, trips(), out, Options(carrier, carrier_list, role, 60 * every, container))
        else:
            from coldtwin.export.tables import WRITERS

            with _output(out) as file:
                count = WRITERS[data](opened, trips, file, chosen == "csv")
            note(f"Exported {count:,} rows of {data}.")


def _chosen_trips(store: Store, names: Sequence[str], number: int | None) -> Iterator[StoredTrip]:
    """Each once, however many of the names lead to it."""
    seen = set()
    for name in names or store.nodes():
        for trip in find_trips(store, name, number) if names or number is not None else store.trips(name):
            if (trip.node, trip.number) not in seen:
                seen.add((trip.node, trip.number))
                yield trip


def _export_dcsa(store: Store, trips: Iterator[StoredTrip], out: Path | None, options: Options) -> None:
    from coldtwin.export.dcsa import write_dcsa

    with _output(out) as file:
        written = write_dcsa(store, trips, file, options)
        if written.unnamed and not written.events:
            raise InputError("DCSA events need a container number, and no trip names one. Give --container.")
    note(f"Exported {written.events:,} DCSA events. That standard has none for faults, alarms or impacts.")
    if written.undated:
        note(f"Left out {written.undated:,} readings whose date is unknown.")
    if written.unnamed:
        note(f"Left out {written.unnamed:,} readings of trips that name no container. Give --container.")


@contextmanager
def _output(path: Path | None) -> Iterator[TextIO]:
    """Nothing is written unless the whole export succeeds."""
    import shutil
    import tempfile

    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as draft:
        yield draft
        draft.seek(0)
        if path is None:
            shutil.copyfileobj(draft, sys.stdout)
        else:
            with path.open("w", encoding="utf-8", newline="") as file:
                shutil.copyfileobj(draft, file)
