"""`coldtwin probe`."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from coldtwin.cli.deploy import SettingsOption
from coldtwin.cli.options import duration_s
from coldtwin.cli.output import JsonOption, note, print_json, print_table
from coldtwin.errors import InputError

if TYPE_CHECKING:
    from coldtwin.deploy.probe import Finding, Sampler
    from coldtwin.profiles import Profile


def probe(
    port: Annotated[
        str | None, typer.Option("--port", metavar="PORT", help="A deployed board's USB port.")
    ] = None,
    line: Annotated[
        str | None, typer.Option(metavar="PORT", help="An RS-485 adapter on this computer.")
    ] = None,
    profile: Annotated[
        str | None, typer.Option(metavar="NAME", help="danfoss, dixell, eliwell, or your own file.")
    ] = None,
    address: Annotated[int | None, typer.Option(help="The controller's Modbus address.")] = None,
    baud: Annotated[int | None, typer.Option(help="In place of the profile's.")] = None,
    parity: Annotated[
        Literal["none", "even", "odd"] | None, typer.Option(help="In place of the profile's.")
    ] = None,
    settings: SettingsOption = None,
    record: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Capture the line, for `replay` or `analyze`.")
    ] = None,
    duration: Annotated[
        str | None,
        typer.Option("--for", metavar="TIME", help="How long to record: 90s, 2h. Else until Ctrl-C."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show raw and decoded sensor values. Compare them with the controller's display."""
    from coldtwin.settings import parse_settings, read_settings

    if bool(port) == bool(line):
        raise InputError("Give either --port for a deployed board, or --line for an RS-485 adapter.")
    if (record and port) or (duration and not record):
        raise InputError(
            "Recording needs --line and --record FILE. A board keeps its own journal: pull that."
        )
    options = {"profile": profile, "address": address, "baud": baud, "parity": parity}
    given = [read_settings(settings)] if settings else []
    given.append(
        parse_settings({"controller": {key: value for key, value in options.items() if value is not None}})
    )
    changes = {name: value for each in given for name, value in each.to_node().items()}
    chosen_profile = given[-1].controller.profile or given[0].controller.profile
    if port:
        _probe_board(port, changes, chosen_profile, as_json)
    elif line:
        _probe_line(
            line,
            changes,
            chosen_profile,
            record,
            duration_s(duration, "--for") if duration else math.inf,
            as_json,
        )


def _probe_board(port: str, changes: dict[str, Any], profile: Profile | None, as_json: bool) -> None:
    from coldtwin.deploy.board import stopped
    from coldtwin.deploy.install import MAIN_FILE, stored_settings
    from coldtwin.deploy.probe import BoardSurvey
    from coldtwin.profiles import load_profile, shipped_names

    with stopped(port) as board:
        if b"coldtwin" not in (board.read(MAIN_FILE) or b""):
            raise InputError(f"{port}: this board is not a node yet. Run `coldtwin deploy` first.")
        settings = stored_settings(board) | changes
        for shipped in map(load_profile, shipped_names()):
            profile = profile or (shipped if shipped.to_node() == settings["profile"] else None)
        survey = BoardSurvey(board)
        _show(survey.sample, settings, profile, list(survey.other_findings(settings)), as_json)


def _probe_line(
    line: str,
    changes: dict[str, Any],
    profile: Profile | None,
    capture: Path | None,
    seconds: float,
    as_json: bool,
) -> None:
    from coldtwin.deploy.probe import line_sampler, record
    from coldtwin.profiles import shipped_names
    from coldtwin_node.settings import DEFAULTS

    if profile is None:
        raise InputError(f"Name the controller: --profile {', '.join(shipped_names())}, or your own file.")
    if capture and capture.exists():
        raise InputError(f"{capture}: exists already. Name a new file, so that no capture is lost.")
    settings = DEFAULTS | changes | {"probes": None, "contacts": None}
    with line_sampler(line, settings) as sampler:
        _show(sampler, settings, profile, [], as_json)
        if not capture:
            return
        note(f"Recording to {capture} every {settings['poll_s']} s. Ctrl-C stops it.")
        count = 0
        with capture.open("x", newline="", encoding="utf-8") as file, suppress(KeyboardInterrupt):
            for _ in record(sampler, settings, file, seconds):
                count += 1
        note(f"{capture}: {count} samples.")


def _show(
    sampler: Sampler,
    settings: dict[str, Any],
    profile: Profile | None,
    others: Sequence[Finding],
    as_json: bool,
) -> None:
    from coldtwin.deploy.probe import controller_advice, role_findings

    sample = sampler(settings)
    findings = [*role_findings(settings, sample), *others]
    if as_json:
        for finding in findings:
            print_json(vars(finding))
    else:
        rows = [(finding.name, finding.where, finding.raw, finding.shown) for finding in findings]
        print_table(("What", "Where", "Raw", "Decoded"), rows)
    if settings["profile"]:
        for advice in controller_advice(sampler, settings, sample, profile):
            note(advice)
