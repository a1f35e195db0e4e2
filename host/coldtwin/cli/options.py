"""Options that every command which reads recordings or runs detectors shares."""

import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from coldtwin.cli.output import note
from coldtwin.errors import InputError
from coldtwin.readers import read
from coldtwin.readers.options import DateOrder, ReadOptions, TemperatureUnit, TimeUnit

if TYPE_CHECKING:
    from coldtwin.bundle import Bundle
    from coldtwin.recording import Recording

SetpointOption = Annotated[
    float | None,
    typer.Option(metavar="C", help="The booked setpoint in °C; also used where a file has none."),
]
LearnOption = Annotated[str, typer.Option(metavar="TIME", help="How much of the start is healthy: 24h, 7d.")]
ModelOption = Annotated[
    list[Path] | None,
    typer.Option(metavar="BUNDLE", help="A bundle from `train`, in place of the shipped one."),
]
RuntimeOption = Annotated[
    Literal["micropython", "cpython"] | None,
    typer.Option(help="What runs the firmware. By default MicroPython, where it can."),
]

_Command = Callable[..., None]

_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_RATES_HZ = (1e-5, 1e5)


def _read_options(
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=NAME",
            help="A column's name or number, for time, t_in, t_supply, t_amb, t_set, compressor, defrost, "
            "door, ax, ay or az. Repeatable.",
        ),
    ] = None,
    join: Annotated[
        bool, typer.Option("--join", help="The temperature files all belong to one unit.")
    ] = False,
    sheet: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of a workbook, or a file in a zip.")
    ] = None,
    rate: Annotated[float | None, typer.Option(metavar="HZ", help="For files with no time column.")] = None,
    time_unit: Annotated[TimeUnit | None, typer.Option(help="Of a count that names none.")] = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="For dates such as 03/04/2026.")] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="Europe/Lisbon, UTC or +02:00.")
    ] = None,
    temperature_unit: Annotated[
        TemperatureUnit | None, typer.Option(help="Of columns that name none.")
    ] = None,
    compressor_on: Annotated[
        str | None, typer.Option(metavar="CODES", help="The state codes that mean cooling: 4,8.")
    ] = None,
    unit: Annotated[
        str | None, typer.Option(metavar="g|m/s2|counts:N", help="Of acceleration; N counts make 1 g.")
    ] = None,
) -> ReadOptions:
    columns: dict[str, list[str]] = {}
    for pair in column or ():
        role, _, name = pair.partition("=")
        if not name:
            raise InputError(f'--column "{pair}" names no column. Write it as ROLE=NAME, as in t_in=Return')
        columns.setdefault(role.strip().lower(), []).append(name)
    if rate is not None and not _RATES_HZ[0] <= rate <= _RATES_HZ[1]:
        raise InputError(f"--rate {rate:g} is not a sample rate. Give samples a second, as in --rate 500")
    if compressor_on and not re.fullmatch(r"\d+(, ?\d+)*", compressor_on):
        raise InputError(f'--compressor-on "{compressor_on}" is not a list of codes. Write it as 4,8')
    return ReadOptions(
        columns=columns,
        join=join,
        sheet=sheet,
        rate_hz=rate,
        time_unit=time_unit,
        date_order=date_order,
        timezone=timezone,
        temperature_unit=temperature_unit,
        compressor_on=[int(code) for code in compressor_on.split(",")] if compressor_on else (),
        unit=unit,
    )


@dataclass(frozen=True, kw_only=True)
class DetectorOptions:
    setpoint: SetpointOption = None
    low: Annotated[float | None, typer.Option(metavar="C", help="The cargo's lower limit in °C.")] = None
    high: Annotated[float | None, typer.Option(metavar="C", help="The cargo's upper limit in °C.")] = None
    learn: LearnOption = "24h"
    method: Annotated[
        Literal["default", "paper", "threshold", "idm"],
        typer.Option(help="The detector. idm is for motion only."),
    ] = "default"
    model: ModelOption = None

    def settings(self, recordings: Sequence[Any]) -> dict[str, Any]:
        """The node's settings for these options."""
        settings: dict[str, Any] = {
            "motion_method": self.method,
            "learn_s": duration_s(self.learn, "--learn"),
        }
        kinds = {recording.kind for recording in recordings}
        if self.method != "idm":
            settings["thermal_method"] = self.method
        elif "motion" not in kinds:
            raise InputError(
                "--method idm finds impacts, and no file here holds motion. Choose another method."
            )
        elif "thermal" in kinds:
            note("--method idm is for motion, so temperatures get the default method.")
        limits = {"setpoint": self.setpoint, "low": self.low, "high": self.high}
        if given := {name: celsius for name, celsius in limits.items() if celsius is not None}:
            from coldtwin.settings import parse_changes

            try:
                settings |= parse_changes(given)
            except InputError as error:
                raise InputError(f"--{error}") from None
        return settings

    def bundles(self, settings: dict[str, Any]) -> dict[str, Bundle]:
        """By kind. A bundle must be for the method in use, since each method has its own features."""
        from coldtwin.bundle import Bundle

        bundles = {}
        for path in self.model or ():
            bundle = Bundle.load(path)
            if bundle.method != settings.get(f"{bundle.kind}_method", "default"):
                raise InputError(f"{path} is a model for another method. Add --method {bundle.method}")
            bundles[bundle.kind] = bundle
        return bundles


def _gathers(name: str, gather: Callable[..., Any]) -> Callable[[_Command], _Command]:
    """A decorator. The parameters of `gather` become options, and the command gets its result as `name`."""
    shared = inspect.signature(gather).parameters

    def decorate(command: _Command) -> _Command:
        own = [each for each in inspect.signature(command).parameters.values() if each.name != name]
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared.values())]

        @wraps(command)
        def with_options(**arguments: Any) -> None:
            gathered = gather(**{option: arguments.pop(option) for option in shared})
            command(**arguments, **{name: gathered})

        with_options.__signature__ = inspect.Signature(parameters)  # pyright: ignore[reportAttributeAccessIssue]
        with_options.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_options

    return decorate


reads_recordings = _gathers("reading", _read_options)
runs_detectors = _gathers("detectors", DetectorOptions)


def read_and_say_how(files: Sequence[str | Path], reading: ReadOptions) -> list[Recording]:
    recordings = read(files, reading)
    for recording in recordings:
        for text in recording.notes:
            note(text)
    return recordings


def duration_s(text: str, option: str) -> int:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?(s|m|min|h|d|w)", text.strip().lower())
    seconds = round(float(found[1]) * _SECONDS[found[2]]) if found else 0
    if not 0 < seconds <= 365 * 86400:
        raise InputError(
            f'{option} "{text}" is not a length of time up to a year. Write it as 90min, 24h or 7d.'
        )
    return seconds
