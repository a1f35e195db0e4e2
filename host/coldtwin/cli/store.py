"""`coldtwin import`, and how commands name and open a store."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from coldtwin.cli.output import JsonOption, note, print_events
from coldtwin.errors import InputError

if TYPE_CHECKING:
    from coldtwin.journal.intake import Receipt
    from coldtwin.store import Store
    from coldtwin.store.trips import StoredTrip

StoreOption = Annotated[
    Path | None,
    typer.Option("--store", metavar="FILE", help="The SQLite store. Default: one in your data folder."),
]


def import_journal(
    path: Annotated[
        Path, typer.Argument(help="A node's flash folder, files fetched over SMP, or the phone page's file.")
    ],
    key: Annotated[Path, typer.Option(metavar="FILE", help="The node's key file.")],
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Verify and store journal files that came another way.

    Prints every verified event. Exits with 2 if anything is damaged or missing, and stores the intact rest.
    """
    from coldtwin.journal.files import import_path
    from coldtwin.keys import read_key_file
    from coldtwin.store import Store

    keys = read_key_file(key)
    with Store(store) as opened:
        receipt = import_path(opened, keys, path)
    print_events(receipt.events, as_json)
    note(
        f"Node {receipt.node}: {len(receipt.events)} events verified, {receipt.new_blocks} new blocks stored."
    )
    for chain, (blocks, head) in receipt.heads.items():
        ending = f", ending in {head}" if blocks else ""
        note(f"  sealed head of {chain}: {blocks} block{'s' * (blocks != 1)}{ending}")
    raise_problems(receipt)


def raise_problems(receipt: Receipt) -> None:
    """Prints the harmless findings, and raises the others as one error."""
    for text in receipt.notes:
        note(text)
    if receipt.problems:
        listed = "".join(f"\n  {problem}" for problem in receipt.problems)
        raise InputError(
            f"the journal of node {receipt.node} did not verify in full:{listed}\n"
            "Everything intact was stored. Fetch it again; if this remains, keep the node as evidence."
        )


def find_trips(store: Store, name: str, number: int | None) -> list[StoredTrip]:
    found = store.find(name)
    if number is None:
        return found
    if number not in (numbers := [trip.number for trip in found]):
        raise InputError(f"{name} has no trip {number}. Give --trip from {min(numbers)} to {max(numbers)}.")
    return [trip for trip in found if trip.number == number]


@contextmanager
def filled_store(path: Path | None, out: Path | None) -> Iterator[Store]:
    from coldtwin.store import Store, default_path

    path = path or default_path()
    advice = "Fill one with `coldtwin pull` or `coldtwin import`, or name another with --store."
    if not path.exists():
        raise InputError(f"{path}: there is no store here. {advice}")
    if out and out.exists() and out.samefile(path):
        raise InputError(f"{out}: is the store itself. Name another file with --out.")
    with Store(path) as store:
        if not store.nodes():
            raise InputError(f"{path}: the store holds no node. {advice}")
        yield store
