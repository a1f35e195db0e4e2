"""`coldtwin replay` and `coldtwin virtual`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from coldtwin.cli import options
from coldtwin.cli.output import JsonOption, note, print_events, print_json, progress
from coldtwin.errors import InputError
from coldtwin.readers import ReadOptions

if TYPE_CHECKING:
    from coldtwin.recording import Recording


@options.reads_recordings
@options.runs_detectors
def replay(
    files: Annotated[list[str], typer.Argument(metavar="FILE", help="As for analyze, or a probe capture.")],
    reading: ReadOptions,
    detectors: options.DetectorOptions,
    runtime: options.RuntimeOption = None,
    keep: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the node's journal as flash/, and node.key.")
    ] = None,
    line: Annotated[
        str | None, typer.Option(metavar="PORT", help="Instead, be a real board's controller, in real time.")
    ] = None,
    profile: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --line: the profile that the board has.")
    ] = None,
    address: Annotated[int, typer.Option(min=1, max=247, help="With --line: the Modbus address.")] = 1,
    as_json: JsonOption = False,
) -> None:
    """Play recordings into the real firmware.

    They go in as bytes through serial and I2C, and its events are pulled over virtual BLE.
    """
    if profile and not line:
        raise InputError("--profile is for playing into a real board. Add --line PORT, or leave it out.")
    recordings = options.read_and_say_how(files, replace(reading, setpoint_c=detectors.setpoint))
    if line:
        _play_into_board(recordings, line, profile, address, as_json)
        return

    from coldtwin.replay import replay

    settings = detectors.settings(recordings)
    bundles = detectors.bundles(settings)
    with progress("Replaying") as report:
        result = replay(recordings, settings, runtime=runtime, bundles=bundles, keep=keep, progress=report)
    print_events(result.events, as_json)
    if not as_json and not any(event.is_alert for event in result.events):
        note("No alerts from the checks that ran.")


def _play_into_board(
    recordings: list[Recording], port: str, profile_name: str | None, address: int, as_json: bool
) -> None:
    from coldtwin.profiles import load_profile
    from coldtwin.recording import ThermalRecording
    from coldtwin.virtual.controller import play_in_real_time

    if not profile_name:
        raise InputError("--line needs the profile that the board was deployed with, as in --profile danfoss")
    profile = load_profile(profile_name)
    settings = {"profile": profile.to_node(), "address": address, **profile.line.model_dump()}
    thermal = [recording for recording in recordings if isinstance(recording, ThermalRecording)]
    if len(thermal) < len(recordings):
        raise InputError(
            "--line plays a controller, so it takes temperature files only. Leave out the motion."
        )
    for recording in thermal:
        with progress(f"Playing {recording.source} on {port}") as report:
            answered = play_in_real_time(recording, port, settings, report)
        if as_json:
            print_json({"source": recording.source, "answered": answered})
        elif answered:
            print(f"Answered {answered} requests. `coldtwin pull` shows what the board made of them.")
        if not answered:
            note(f"Nothing was answered on {port}. Check the wiring, and the board's profile and address.")


@options.reads_recordings
def virtual(
    reading: ReadOptions,
    files: Annotated[
        list[str] | None, typer.Argument(metavar="FILE", help="By default, a leaking box under a crane.")
    ] = None,
    skip: Annotated[
        str | None, typer.Option(metavar="TIME", help="How much has already happened when it starts: 36h.")
    ] = None,
    duration: Annotated[
        str | None, typer.Option("--for", metavar="TIME", help="Stop by itself after this long.")
    ] = None,
    runtime: options.RuntimeOption = None,
    setpoint: options.SetpointOption = None,
    learn: options.LearnOption = "24h",
    as_json: JsonOption = False,
) -> None:
    """Leave a node running with no hardware.

    Try scan, pull, watch, set and ack on it, with `--via virtual`.
    """
    import signal
    import threading
    import time

    from coldtwin.keys import Keyring
    from coldtwin.replay import sample_voyage
    from coldtwin.replay.node import VirtualNode
    from coldtwin.replay.schedule import Schedule
    from coldtwin.runtime import choose_runtime

    lifetime_s = options.duration_s(duration, "--for") if duration else float("inf")
    skip_s = options.duration_s(skip, "--skip") if skip else 0 if files else sample_voyage.PAST_S
    reading = replace(reading, setpoint_c=setpoint)
    recordings, offsets_s = (
        (options.read_and_say_how(files, reading), None) if files else sample_voyage.under_way(skip_s)
    )
    settings = options.DetectorOptions(setpoint=setpoint, learn=learn).settings(recordings)
    if not files:
        settings = sample_voyage.SETTINGS | settings
    schedule = Schedule(recordings, offsets_s)
    with VirtualNode(schedule, settings, choose_runtime(runtime), {}, skip_s) as node:
        with progress("Catching up") as report:
            node.play(report)
        Keyring().add([node.key])
        stop = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        if as_json:
            print_json({"node": node.node_id, "via": node.radio.via, "port": node.cable_path})
        else:
            print(f"Node {node.node_id} is running, and its key is in your keyring. Ctrl-C stops it.")
            print("In another terminal, try:\n  coldtwin scan --via virtual\n  coldtwin pull --via virtual")
            print(f"  coldtwin watch --via virtual\n  coldtwin pull --via {node.cable_path}", flush=True)
        deadline_s = time.monotonic() + lifetime_s
        node.serve(lambda: stop.is_set() or time.monotonic() > deadline_s)
