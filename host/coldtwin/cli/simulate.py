"""`coldtwin simulate`: recordings with a known truth."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from coldtwin.cli.options import duration_s
from coldtwin.cli.output import JsonOption, note, print_json, print_table
from coldtwin.errors import InputError
from coldtwin.sim.voyage_faults import KINDS, Fault

if TYPE_CHECKING:
    from coldtwin.recording import Recording
    from coldtwin.sim.voyage import Voyage

_START = datetime(2027, 1, 1, tzinfo=UTC)
_LONGEST_VOYAGE_D = 120
_LONGEST_RIDE_H = 6
_USUAL_ONSET = "30h"
_OPTIONAL_ROLES = ("t_supply", "t_amb", "t_set", "compressor", "defrost", "door")

Fact = tuple[float, str, str, dict[str, Any]]
"""When, the type, the words and the figures."""


def simulate(
    kind: Annotated[Literal["thermal", "motion"], typer.Argument(help="What to record.")] = "thermal",
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="[default: KIND.csv]")] = None,
    length: Annotated[
        str | None, typer.Option(metavar="TIME", help="[default: 48h, or 5min of motion]")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Picks the box, cargo and weather, or the ride.")] = 1,
    count: Annotated[int, typer.Option(min=1, max=1000, help="Files, numbered by their seeds.")] = 1,
    fault: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND[:SIZE][@TIME]", help=f"As in leak:2@30h. Repeatable. {', '.join(KINDS)}."),
    ] = None,
    plant: Annotated[Literal["realistic", "paper"], typer.Option(help="The physics.")] = "realistic",
    modulating: Annotated[bool, typer.Option("--modulating", help="Chilled cargo, not on/off.")] = False,
    setpoint: Annotated[
        float | None, typer.Option(metavar="C", help="[default: drawn from the seed]")
    ] = None,
    period: Annotated[str, typer.Option(metavar="TIME", help="Between temperature samples.")] = "10s",
    without: Annotated[
        list[str] | None, typer.Option(metavar="ROLE", help="A column to leave out. Repeatable.")
    ] = None,
    scene: Annotated[
        Literal["crane", "road", "rail", "sea", "yard"], typer.Option(help="Of motion.")
    ] = "crane",
    calm: Annotated[bool, typer.Option("--calm", help="No doors, gaps or the like; no impacts.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Write simulated recordings that `analyze` reads as they are, and print what truly happened."""
    from coldtwin.sim.files import write_csv

    length_s = duration_s(length or ("48h" if kind == "thermal" else "5min"), "--length")
    if kind == "motion" and (fault or modulating or without or setpoint is not None):
        raise InputError("--fault, --modulating, --setpoint and --without are for `simulate thermal`.")
    for each, path in _paths(out or Path(f"{kind}.csv"), seed, count, force).items():
        if kind == "motion":
            recording, facts = _ride(each, length_s, scene, calm)
        else:
            options = {"plant": plant, "modulating": modulating, "happenings": () if calm else None}
            voyage = _voyage(each, length_s, fault or (), setpoint, period, without or (), options)
            recording, facts = voyage.recording, sorted(_voyage_facts(voyage), key=lambda fact: fact[0])
        write_csv(recording, path)
        _print_truth(path, recording, facts, as_json)
        note(f"Wrote {path}. Try: coldtwin analyze {path}")


def _paths(out: Path, seed: int, count: int, force: bool) -> dict[int, Path]:
    if out.suffix.lower() != ".csv":
        raise InputError(f"{out}: recordings are written as CSV. Give --out a name that ends in .csv")
    numbered = {each: out.with_stem(f"{out.stem}-{each}") for each in range(seed, seed + count)}
    paths = numbered if count > 1 else {seed: out}
    for path in paths.values():
        if path.exists() and not force:
            raise InputError(f"{path} already exists. Choose another --out, or add --force to replace it.")
    return paths


def _fault(text: str, length_s: int) -> Fault:
    found = re.fullmatch(r"([a-z_-]+)(?::([-+]?\d+(?:\.\d+)?))?(?:@(.+))?", text.strip().lower())
    if not found:
        raise InputError(f'--fault "{text}" cannot be read. Write it as KIND:SIZE@TIME, as in leak:2@30h')
    onset = found[3] or _USUAL_ONSET
    onset_s = 0 if re.fullmatch(r"0[smhd]?", onset) else duration_s(onset, "--fault's time")
    if onset_s >= length_s:
        raise InputError(f'--fault "{text}" starts at {onset}, after the end. Add @TIME, or more --length.')
    return Fault(found[1].replace("-", "_"), onset_s, float(found[2]) if found[2] else None)


def _voyage(
    seed: int,
    length_s: int,
    faults: Sequence[str],
    setpoint_c: float | None,
    period: str,
    without: Sequence[str],
    options: dict[str, Any],
) -> Voyage:
    from coldtwin.sim import voyage

    period_s = duration_s(period, "--period")
    if not period_s < length_s <= _LONGEST_VOYAGE_D * 86400:
        raise InputError(f"--length must be more than --period, and at most {_LONGEST_VOYAGE_D}d.")
    if setpoint_c is not None and not -30 <= setpoint_c <= 20:
        raise InputError("--setpoint must be from -30 to 20 °C, which the simulated unit can hold.")
    for role in without:
        if role not in _OPTIONAL_ROLES:
            raise InputError(
                f'--without "{role}" cannot be left out. Choose from: {", ".join(_OPTIONAL_ROLES)}.'
            )
    injected = [_fault(text, length_s) for text in faults]
    options |= {"period_s": period_s, "without": without, "setpoint_c": setpoint_c, "start": _START}
    return voyage.simulate(seed, length_s / 3600, injected, **options)


def _voyage_facts(voyage: Voyage) -> Iterator[Fact]:
    control = "modulating" if getattr(voyage.box, "modulating", False) else "on/off"
    unit = {"control": control, "setpoint_c": voyage.setpoint_c}
    yield 0, "unit", f"{control} control at {voyage.setpoint_c:g} °C", unit
    for fault in voyage.faults:
        yield fault.onset_s, "fault", fault.meaning, {"kind": fault.kind, "severity": fault.size or None}
    for each in voyage.happenings:
        yield each.start_s, each.kind, each.meaning, {"duration_s": each.duration_s, "size": each.size}


def _ride(seed: int, length_s: int, scene: str, calm: bool) -> tuple[Recording, list[Fact]]:
    from coldtwin.sim import handling

    if length_s > _LONGEST_RIDE_H * 3600:
        raise InputError(f"--length of motion may be at most {_LONGEST_RIDE_H}h. Use --count for more.")
    ride = handling.simulate(seed, length_s / 60, scene, impacts=not calm)
    facts: list[Fact] = [(0, "ride", scene, {"scene": scene})]
    for each in ride.impacts:
        figures = {"kind": each.kind, "peak_g": round(each.peak_g, 3)}
        facts.append((each.at_s, "impact", f"{each.kind} of {each.peak_g:.1f} g", figures))
    return ride.recording, facts


def _print_truth(path: Path, recording: Recording, facts: Sequence[Fact], as_json: bool) -> None:
    from coldtwin.events import Event

    rows = []
    for at_s, kind, words, figures in facts:
        event = Event(str(path), kind, at_s, recording.time_at(at_s), figures)
        if as_json:
            print_json(event.to_json())
        rows.append((event.when(), kind.replace("_", " "), words))
    if not as_json:
        print_table(("When", "What", "Truth"), rows, str(path))
