"""`coldtwin evaluate`: scores every method against simulated truth."""

import os
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from coldtwin.cli.options import read_and_say_how, reads_recordings
from coldtwin.cli.output import JsonOption, note, print_json, print_table
from coldtwin.errors import InputError, needs_extra
from coldtwin.readers.options import ReadOptions


@reads_recordings
def evaluate(
    what: Annotated[Literal["all", "thermal", "impacts"], typer.Argument(help="What to score.")] = "all",
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE", help="Real rides to lay known impacts over.")
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="A few runs of each case, with wide intervals.")
    ] = False,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For tables, plots and the cache.")] = Path(
        "evaluation"
    ),
    workers: Annotated[int | None, typer.Option(min=1, max=256, help="[default: one a core]")] = None,
    as_json: JsonOption = False,
    *,
    reading: ReadOptions,
) -> None:
    """Score the default methods, the papers' and their baselines. A stopped thermal run resumes."""
    if files and what == "thermal":
        raise InputError("`evaluate thermal` simulates its own voyages. For your recordings, use `analyze`.")
    workers = workers or os.cpu_count() or 1
    rides = _rides(files, reading) if files else []
    out.mkdir(parents=True, exist_ok=True)
    for part in ("thermal", "impacts") if what == "all" else (what,):
        if part == "thermal":
            tables = _module(part).evaluate(out, quick, workers)
        else:
            tables = _module(part).evaluate(out, quick, workers, rides)
        (out / f"{part}.md").write_text("\n".join(table.markdown() for table in tables), "utf-8")
        for table in tables:
            if as_json:
                for record in table.records():
                    print_json(record)
            else:
                print_table(table.headings, table.text_rows(), table.title)
    note(f"Tables and plots are in {out}. Brackets hold 95 % confidence intervals.")


def _rides(files: list[Path], reading: ReadOptions) -> list[Any]:
    recordings = read_and_say_how(files, reading)
    for recording in recordings:
        if recording.kind != "motion":
            raise InputError(f"{recording.source} holds temperatures. Only motion recordings can be rides.")
    return recordings


def _module(part: str) -> Any:
    try:
        return import_module(f"coldtwin_train.evaluation.{part}")
    except ModuleNotFoundError as error:
        if (error.name or "").startswith("coldtwin"):
            raise
        raise InputError(needs_extra(str(error.name), "train")) from error
