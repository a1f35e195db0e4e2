"""How commands print: results on stdout, as tables or JSON lines; notes and progress on stderr."""

import json
import re
import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from coldtwin.events import Event

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object a line, and nothing else.")]

_WIDEST_TEXT = 120
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def _inert(text: object) -> str:
    """Text from a file or a node must not steer the terminal."""
    return _CONTROL_CHARACTERS.sub(" ", str(text))


def note(text: str) -> None:
    print(_inert(text), file=sys.stderr)


def say(text: str) -> None:
    print(_inert(text), flush=True)


def print_json(record: Mapping[str, Any]) -> None:
    print(json.dumps(record, default=str), flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Table

    table = Table(title=title and _inert(title), title_justify="left", box=SIMPLE_HEAD, pad_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*map(_inert, row))
    Console(markup=False, emoji=False, highlight=False).print(table)


def print_events(events: Sequence[Event], as_json: bool) -> None:
    """Every event as JSON; or, for people, what matters in words and a count of the routine rest."""
    if as_json:
        sys.stdout.writelines(json.dumps(event.to_json()) + "\n" for event in events)
        sys.stdout.flush()
        return

    for source in dict.fromkeys(event.source for event in events):
        _print_in_words(source, [event for event in events if event.source == source])


def _print_in_words(source: str, events: Sequence[Event]) -> None:
    from coldtwin.wording import describe

    # Rich takes seconds to lay out the thousands of impacts that a long recording can hold.
    width = min(shutil.get_terminal_size().columns, _WIDEST_TEXT)
    margin = max(len(event.when()) for event in events) + 4
    routine, advised = Counter[str](), set[str]()
    say(source)
    for event in events:
        words = describe(event.type, event.values())
        if words.routine:
            routine[words.title] += 1
            continue
        say(f"{'!' if event.is_alert else ' '} {event.when():{margin - 2}}{words.title}")
        advice = f"To do: {words.check}" if words.check and words.check not in advised else ""
        advised.add(words.check)
        for text in filter(None, (words.detail, advice)):
            say(textwrap.indent(textwrap.fill(text, max(width - margin, 30)), " " * margin))
    if routine:
        say(f"  Also logged: {', '.join(f'{title.lower()} × {count}' for title, count in routine.items())}.")


@contextmanager
def progress(description: str) -> Iterator[Callable[[float, float], None]]:
    """Yields `report(done, total)`. Draws a bar on a terminal, and a line for each quarter elsewhere."""
    if not sys.stderr.isatty():
        quarters_shown = 0

        def report_quarters(done: float, total: float) -> None:
            nonlocal quarters_shown
            if total and int(4 * done / total) > quarters_shown:
                quarters_shown = int(4 * done / total)
                note(f"{description}: {done / total:.0%}")

        yield report_quarters
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(_inert(description)), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
