"""`coldtwin deploy`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from coldtwin.cli.options import ModelOption
from coldtwin.cli.output import JsonOption, note, print_json, print_table, progress
from coldtwin.errors import InputError

if TYPE_CHECKING:
    from coldtwin.bundle import Bundle
    from coldtwin.deploy.install import Installed
    from coldtwin.deploy.selftest import Check
    from coldtwin.deploy.targets import Target

SettingsOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A TOML file that names the sensors and limits.")
]


def deploy(
    board: Annotated[
        Literal["esp32s3", "pico-w", "pico2-w", "pi"], typer.Option(help="What the node runs on.")
    ],
    port: Annotated[str | None, typer.Option("--port", metavar="PORT", help="The board's USB port.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Put the files here, with no board.")
    ] = None,
    settings: SettingsOption = None,
    model: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Install a node on a board, or stage its files.

    Its journal, key and learned state are kept.
    """
    from coldtwin.bundle import Bundle
    from coldtwin.deploy.folder import Folder
    from coldtwin.deploy.install import install
    from coldtwin.deploy.targets import TARGETS
    from coldtwin.settings import load_settings

    target = TARGETS[board]
    if port and not target.runs_micropython:
        raise InputError("A Pi is not deployed over USB. Give --out DIR, and copy that folder to it.")
    if bool(port) == bool(out):
        raise InputError("Give either --port PORT (`mpremote connect list` shows the ports) or --out DIR.")
    changes = load_settings(settings) if settings else None
    bundles = {loaded.kind: loaded for loaded in map(Bundle.load, model or ())}
    if out:
        installed = install(Folder(out), target, changes, bundles)
        _report(installed, target, [], as_json)
        _advise_on_folder(installed, target, out)
    elif port:
        installed, checks = _deploy_to_port(port, target, changes, bundles)
        _report(installed, target, checks, as_json)


def _deploy_to_port(
    port: str, target: Target, changes: dict[str, Any] | None, bundles: dict[str, Bundle]
) -> tuple[Installed, list[Check]]:
    import asyncio

    from coldtwin.client import Client
    from coldtwin.deploy.board import stopped
    from coldtwin.deploy.install import install
    from coldtwin.deploy.selftest import self_test

    with stopped(port) as board:
        found = board.identify()
        if found != target:
            raise InputError(f"{port}: this board is a {found.name}. Give --board {found.name}")
        with progress("Copying") as report:
            installed = install(board, target, changes, bundles, report)
    note("Restarting the board for its self-test.")
    return installed, asyncio.run(self_test(Client(via=port), installed.node, installed.settings))


def _report(installed: Installed, target: Target, checks: list[Check], as_json: bool) -> None:
    from coldtwin.keys import Keyring

    key_file = Keyring().path(installed.node)
    if as_json:
        summary = {
            "node": installed.node,
            "board": target.name,
            "new": installed.is_new,
            "key_file": key_file,
        }
        sizes = {"files": len(installed.files), "flash_bytes": installed.flash_bytes}
        print_json(
            summary | sizes | {"models": installed.models, "checks": [vars(check) for check in checks]}
        )
        return
    state = "is new" if installed.is_new else "keeps its key, journal and learned state"
    print(
        f"Node {installed.node} ({target.name}) {state}. Its files take {installed.flash_bytes // 1024} KiB."
    )
    print(f"Models: {', '.join(installed.models.values())}")
    print(f"Key: {key_file}")
    if checks:
        verdicts = {True: "ok", False: "FAILED", None: "not checked"}
        print_table(
            ("Self-test", "Result", "Detail"),
            [(check.part, verdicts[check.ok], check.detail) for check in checks],
        )


def _advise_on_folder(installed: Installed, target: Target, out: Path) -> None:
    from coldtwin.deploy.readout import wired_roles

    if "t_in" not in wired_roles(installed.settings):
        note("No controller or probe gives t_in, so cooling is not watched. Name one with --settings FILE.")
    if target.runs_micropython:
        step = "Copy its contents to the root of one blank board, and reset that"
    else:
        step = "Copy it to one Pi, and run `sudo sh install.sh` in it"
    note(f"{out} holds one node and its secret key. {step}. The first `coldtwin pull` sets the clock.")
