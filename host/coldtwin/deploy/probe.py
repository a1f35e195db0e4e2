"""Runs the node's own drivers, on a board or on this computer's serial port, and explains what they read."""

import csv
import math
import struct
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, TextIO

from coldtwin.client.cable import open_port
from coldtwin.deploy.board import Board
from coldtwin.deploy.readout import ADVICE, in_users_units, show_value, wired_roles
from coldtwin.errors import InputError
from coldtwin.profiles import Profile
from coldtwin.store.timeline import from_wall_s
from coldtwin_node.boards import survey
from coldtwin_node.boards.linux.line import SerialLine
from coldtwin_node.boards.wired import WiredBoard
from coldtwin_node.clock import TICKS_MASK
from coldtwin_node.samples import COUNTS_PER_G, ROLES

Settings = Mapping[str, Any]
Sampler = Callable[[Settings], dict[str, Any]]
"""Gives `Survey.sample()` for some settings."""


@dataclass(frozen=True)
class Finding:
    name: str
    where: str
    raw: str
    shown: str
    value: Any = None
    """In °C, g, volts, or a share from 0 to 1."""


class _Adapter:
    """`wired.Buses` with a controller's line and nothing else."""

    def __init__(self, line: SerialLine) -> None:
        self._line = line

    def serial(self, *_: object) -> SerialLine:
        return self._line


@contextmanager
def line_sampler(port: str, settings: Settings) -> Iterator[Sampler]:
    open_port(port).close()  # for its advice
    line = SerialLine(port, settings["baud"], settings["parity"], settings["stop_bits"])
    try:
        line.open()
    except Exception as error:  # termios.error and ValueError come through pyserial as they are
        raise InputError(f"{port}: refuses {_line_words(settings)} ({error}). Try another adapter.") from None

    def sample(wanted: Settings) -> dict[str, Any]:
        board = WiredBoard(_Adapter(line))  # pyright: ignore[reportArgumentType]
        return survey.Survey(board, dict(wanted), _ticks_ms, lambda ms: time.sleep(ms / 1000)).sample()

    try:
        yield sample
    finally:
        line.close()


def _ticks_ms() -> int:
    return time.monotonic_ns() // 1_000_000 & TICKS_MASK


class BoardSurvey:
    def __init__(self, board: Board) -> None:
        module = board.identify().module
        self._board = board
        board.run(f"import gc, time\nfrom coldtwin_node.boards.{module} import Board\ngc.collect()")
        board.run(Path(survey.__file__).read_text(encoding="utf-8"))

    def _ask(self, settings: Settings, question: str) -> Any:
        source = f"answer = Survey(Board(), {dict(settings)!r}, time.ticks_ms, time.sleep_ms).{question}()"
        return self._board.run(source, "answer")

    def sample(self, settings: Settings) -> dict[str, Any]:
        return self._ask(settings, "sample")

    def other_findings(self, settings: Settings) -> Iterator[Finding]:
        for probe_id, cdeg in self._ask(settings, "probes").items():
            yield Finding("DS18B20", probe_id, "", show_value("t_in", cdeg), in_users_units("t_in", cdeg))
        if sensor := settings["accelerometer"]:
            yield _motion_finding(sensor, self._ask(settings, "motion"))
        if settings["rtc"]:
            yield _date_finding(self._ask(settings, "date"))
        if battery_mv := self._board.run("", f"Board().battery_mv({dict(settings)!r})"):
            yield Finding("battery", "divider", "", f"{battery_mv / 1000:.2f} V", battery_mv / 1000)


def _motion_finding(sensor: str, motion: tuple[bytes, int] | None) -> Finding:
    if motion is None:
        return Finding("acceleration", sensor, "", ADVICE[sensor])
    counts = struct.unpack(">3h", motion[0])
    g = [round(count / COUNTS_PER_G, 3) for count in counts]
    shown = f"{math.hypot(*g):.2f} g (1 at rest), at {motion[1]} Hz"
    return Finding("acceleration", sensor, " ".join(map(str, counts)), shown, g)


def _date_finding(date: int | str) -> Finding:
    if isinstance(date, str):
        return Finding("date", "ds3231", "", ADVICE["ds3231"] if date == "silent" else "lost; a pull sets it")
    moment = from_wall_s(date).isoformat()
    return Finding("date", "ds3231", "", moment, moment)


def role_findings(settings: Settings, sample: dict[str, Any]) -> Iterator[Finding]:
    for role, source in wired_roles(settings).items():
        value = sample["row"][ROLES.index(role)]
        where, raw, shown = source, "", show_value(role, value)
        if source == "controller":
            entry = settings["profile"]["roles"][role]
            count = sample["raw"][entry["function"], entry["address"]]
            where, raw = _place_words(entry), "" if count is None else f"{count} (0x{count:04x})"
            if value is None:
                shown += f": {_why_missing(entry, count, sample)}"
        yield Finding(role, where, raw, shown, in_users_units(role, value))


def _place_words(entry: Mapping[str, Any]) -> str:
    bit = f" bit {entry['bit']}" if "bit" in entry else ""
    return f"function {entry['function']}, address {entry['address']}{bit}"


def _was_refused(entry: Mapping[str, Any], sample: dict[str, Any]) -> bool:
    """Whether the controller sent a Modbus exception in place of this value."""
    place = entry["function"], entry["address"]
    return sample["raw"][place] is None and any(
        request[1:4] == struct.pack(">BH", *place) and bytes((request[0], request[1] | 0x80)) in reply
        for request, reply in sample["traffic"]
    )


def _why_missing(entry: Mapping[str, Any], count: int | None, sample: dict[str, Any]) -> str:
    if count is None:
        return "refused" if _was_refused(entry, sample) else "not answered"
    if count in entry.get("missing", ()):
        return "this value means a bad probe"
    return f"flagged at {_place_words(entry['fault'])}" if "fault" in entry else "out of range"


def _line_words(settings: Settings) -> str:
    return f"{settings['baud']} baud 8{settings['parity'][0].upper()}{settings['stop_bits']}"


def controller_advice(
    sampler: Sampler, settings: Settings, sample: dict[str, Any], profile: Profile | None
) -> Iterator[str]:
    refused = [role for role, entry in settings["profile"]["roles"].items() if _was_refused(entry, sample)]
    if refused:
        yield f"The controller answers, but has no address for {', '.join(refused)}. Check the profile."
    if all(count is None for count in sample["raw"].values()) and not refused:
        heard = b"".join(reply.removeprefix(request) for request, reply in sample["traffic"])
        tried = f"unit {settings['address']} at {_line_words(settings)}"
        if heard:
            start = heard[:16].hex(" ")
            yield f"No usable reply from {tried}; heard {start}. Check --baud, --parity and the profile."
        else:
            yield f"Silence from {tried}. Check its power, A and B, then --address, --baud and --parity."
    elif profile and profile.fahrenheit_flag:
        only_flag = {"roles": {"door": profile.fahrenheit_flag.model_dump()}}
        flag = sampler({**settings, "profile": only_flag, "probes": None, "contacts": None})["row"][-1]
        if flag is not None and profile.unit != "CF"[flag]:
            yield (
                f"The controller is set to °{'CF'[flag]}, and the profile is for °{profile.unit}. Change the "
                "controller's unit, or change unit and scale in a copy of the profile."
            )
    if profile and not profile.tried_on_hardware:
        yield f"The {profile.name} profile is untried on hardware: compare each value with the display."


def record(sampler: Sampler, settings: Settings, file: TextIO, seconds: float) -> Iterator[dict[str, Any]]:
    """Writes a CSV row for each sample, and yields the sample. The last column has the bytes on the line."""
    roles = list(wired_roles(settings))
    table = csv.writer(file)
    table.writerow(["time", *roles, "bytes"])
    began, began_s = datetime.now(UTC).replace(microsecond=0), time.monotonic()
    due_s = 0
    while due_s <= seconds:
        time.sleep(max(0, due_s - (time.monotonic() - began_s)))
        sample = sampler(settings)
        values = [in_users_units(role, sample["row"][ROLES.index(role)]) for role in roles]
        traffic = " ".join(f"tx:{request.hex()} rx:{reply.hex()}" for request, reply in sample["traffic"])
        table.writerow([(began + timedelta(seconds=due_s)).isoformat(), *values, traffic])
        file.flush()
        yield sample
        due_s = max(due_s + settings["poll_s"], math.ceil(time.monotonic() - began_s))
