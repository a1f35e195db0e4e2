"""Decides what kind of recording each file holds, and hands it to that kind's reader."""

from collections.abc import Sequence
from dataclasses import replace

from coldtwin.errors import InputError
from coldtwin.readers import roles, witmotion
from coldtwin.readers.clock import Calendar, Clock, Counter
from coldtwin.readers.motion import read_motion
from coldtwin.readers.names import AXES
from coldtwin.readers.options import ReadOptions
from coldtwin.readers.table import Column, Table, open_table
from coldtwin.readers.thermal import Plan, read_unit
from coldtwin.readers.time_columns import time_columns
from coldtwin.recording import MotionRecording, PackedThermalRecording


def read_packed(
    sources: Sequence[str], options: ReadOptions
) -> list[MotionRecording | PackedThermalRecording]:
    tables = {
        source: open_table(source, options.sheet) for source in sources if not witmotion.is_capture(source)
    }
    roles.check_named_columns(list(tables.values()), options)
    # Every file is looked at before any is read through, so that a mistake in the last shows at once.
    found = {source: _columns(table, options, len(tables) > 1) for source, table in tables.items()}
    has_motion = any("ax" in columns for _, columns in found.values())
    plans = {source: _plan(table, *found[source], options, has_motion) for source, table in tables.items()}
    thermal = [source for source, (_, _, columns) in plans.items() if "ax" not in columns]
    if options.join and thermal and not any("t_in" in plans[source][2] for source in thermal):
        raise _no_air_temperature(tables[thermal[0]], suggest_join=False)

    recordings: list[MotionRecording | PackedThermalRecording] = []
    for source in dict.fromkeys(sources):
        if source not in plans:
            recordings.append(witmotion.read_capture(source, options))
        elif source not in thermal:
            recordings.append(read_motion(*plans[source], options))
        elif not options.join or source == thermal[0]:
            unit = thermal if options.join else [source]
            recordings.append(read_unit([plans[part] for part in unit], options))
    return recordings


def _columns(table: Table, options: ReadOptions, has_company: bool) -> tuple[list[Column], dict[str, Column]]:
    time = time_columns(table, options)
    columns = roles.value_columns(table, options, time, has_company)
    if not columns or not (options.join or "t_in" in columns or "ax" in columns):
        raise _no_air_temperature(table, suggest_join=has_company and not options.join)
    if not time and not options.rate_hz:
        raise table.error(
            f"no column is plainly the time. Give --rate HZ, or --column time=NAME. {roles.listing(table)}"
        )
    return time, columns


def _plan(
    table: Table, time: list[Column], columns: dict[str, Column], options: ReadOptions, has_motion: bool
) -> Plan:
    is_thermal = "ax" not in columns
    if not time:
        clock = Clock(table, time, options)
    elif len(time) == 2 or time[0].kind == "moment":
        clock = Calendar(table, time, options)
    else:
        clock = Counter(table, time, options, is_thermal)
        if is_thermal and has_motion and clock.is_fast:  # --time-unit was meant for the motion file
            clock = Counter(table, time, replace(options, time_unit=None), is_thermal)
    table.notes.append(clock.describe())
    if options.rate_hz and clock.columns:
        table.notes.append("--rate not needed")
    unused = [c.label for c in table.columns if c.sample and c not in (*clock.columns, *columns.values())]
    if unused and is_thermal:
        table.notes.append(f"not used: {', '.join(unused[:8])}{' and more' * (len(unused) > 8)}")
    if is_thermal and roles.has_axes(table):
        table.notes.append("its acceleration is not analysed (run it again with --column ax=NAME)")
    return table, clock, columns


def _no_air_temperature(table: Table, suggest_join: bool) -> InputError:
    which = "NAME" if table.has_header else "NUMBER"
    return table.error(
        f"no column is plainly the inside air temperature, or the three axes. Add --column t_in={which}, or "
        f"--column for each of {', '.join(AXES)}.{' If the files are one unit, add --join.' * suggest_join} "
        f"{roles.listing(table)}"
    )
