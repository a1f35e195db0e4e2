"""`coldtwin scan`, `pull`, `watch`, `set` and `ack`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from coldtwin.cli.node_output import lazy_progress, print_alerts, print_receipt, print_status
from coldtwin.cli.output import JsonOption, note, print_json, print_table, progress
from coldtwin.cli.store import StoreOption, raise_problems
from coldtwin.errors import InputError

if TYPE_CHECKING:
    from asyncio import Runner

    from coldtwin.client import Client

ViaOption = Annotated[
    str, typer.Option(envvar="COLDTWIN_VIA", metavar="ble|virtual|PORT", help="Bluetooth, virtual, or USB.")
]
NodeArgument = Annotated[str, typer.Argument(help="A node's id, the start of it, or its container's number.")]
NodesArgument = Annotated[
    list[str] | None, typer.Argument(help="Ids or container numbers. Default: all in range with a key here.")
]


@contextmanager
def opened(via: str, store: Path | None = None) -> Iterator[tuple[Client, Runner]]:
    """A client, and the one event loop in which its calls run."""
    import asyncio

    from coldtwin.client import Client
    from coldtwin.store import Store

    with Store(store) as kept, asyncio.Runner() as loop:
        yield Client(via, kept), loop


def scan(
    seconds: Annotated[float | None, typer.Option(min=0.1, max=3600, help="How long to listen.")] = None,
    via: ViaOption = "ble",
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the nodes in range and their health.

    The neediest come first. It needs no key, and connects to nothing.
    """
    with opened(via, store) as (client, loop):
        sightings = loop.run(client.scan(seconds))
        containers = {summary.node: summary.container for summary in client.store.summaries()}
        keyed = client.keys.nodes()
    if not sightings:
        note(f"No node is in range. {client.route.silence_advice}")
    elif as_json:
        for each in sightings:
            print_json(asdict(each) | {"container": containers.get(each.node), "key": each.node in keyed})
    else:
        rows = [
            (
                each.node,
                containers.get(each.node) or "",
                each.health,
                each.alerts,
                "" if each.signal_dbm is None else f"{each.signal_dbm} dBm",
                "yes" if each.node in keyed else "no",
            )
            for each in sightings
        ]
        print_table(("Node", "Container at last pull", "Health", "Alerts ever", "Signal", "Key here"), rows)


def pull(
    nodes: NodesArgument = None,
    set_clock: Annotated[bool, typer.Option(help="Give the node this computer's time.")] = True,
    via: ViaOption = "ble",
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fetch what is new from nodes into the store, alerts first.

    Exits with 2 if a node could not be pulled or its journal did not verify. The others are still pulled.
    """
    failures = []
    with opened(via, store) as (client, loop):
        for node in [client.identify(name) for name in nodes] if nodes else _keyed_in_range(client, loop):
            try:
                _pull_one(client, loop, node, set_clock, as_json)
            except InputError as error:
                failures.append(str(error))
    if failures:
        raise InputError("\n".join(dict.fromkeys(failures)))


def _keyed_in_range(client: Client, loop: Runner) -> list[str]:
    in_range = [sighting.node for sighting in loop.run(client.scan())]
    if not in_range:
        raise InputError(f"No node is in range. {client.route.silence_advice}")
    keyed = set(client.keys.nodes())
    if not keyed & set(in_range):
        return in_range[:1]  # Pulling it says how to get a key.
    if others := [node for node in in_range if node not in keyed]:
        note(f"Passed over, with no key here: {', '.join(others)}.")
    return [node for node in in_range if node in keyed]


def _pull_one(client: Client, loop: Runner, node: str, set_clock: bool, as_json: bool) -> int:
    """Returns how many alerts the node has raised."""
    with lazy_progress(f"Pulling {node}") as report:
        receipt = loop.run(client.pull(node, set_clock, report, lambda new: print_alerts(new, as_json)))
    print_receipt(receipt, client.store.summary(node), as_json)
    raise_problems(receipt)
    return receipt.heads["alerts"][0] + receipt.heads["impacts"][0]


def watch(
    nodes: NodesArgument = None,
    mqtt: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Also publish alerts to mqtt[s]://[USER@]HOST[:PORT][/TOPIC]. "
            "Put the password in COLDTWIN_MQTT_PASSWORD.",
        ),
    ] = None,
    mqtt_ca: Annotated[Path | None, typer.Option(metavar="PEM", help="A private authority to trust.")] = None,
    mqtt_certificate: Annotated[
        Path | None, typer.Option(metavar="PEM", help="This client's certificate, with its key.")
    ] = None,
    via: ViaOption = "ble",
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Stay up, and show alerts as nodes raise them. Stop with Ctrl-C."""
    from coldtwin.client.mqtt import Broker
    from coldtwin.client.watch import watch as keep_watch

    broker = Broker(mqtt, mqtt_ca, mqtt_certificate) if mqtt else None
    with suppress(KeyboardInterrupt), opened(via, store) as (client, loop):
        named = [client.identify(name) for name in nodes or ()]
        note("Watching. Stop with Ctrl-C.")
        loop.run(keep_watch(client, lambda new: print_alerts(new, as_json), note, named, broker))


def set_node(
    node: NodeArgument,
    changes: Annotated[
        list[str] | None,
        typer.Argument(metavar="KEY=VALUE", help="As in a settings file: poll_seconds=10."),
    ] = None,
    container: Annotated[
        str | None, typer.Option(metavar="NUMBER", help="Start a new trip, in this container.")
    ] = None,
    setpoint: Annotated[float | None, typer.Option(metavar="C", help="The booked setpoint in °C.")] = None,
    low: Annotated[float | None, typer.Option(metavar="C", help="The cargo's lower limit in °C.")] = None,
    high: Annotated[float | None, typer.Option(metavar="C", help="The cargo's upper limit in °C.")] = None,
    settings: Annotated[Path | None, typer.Option(metavar="FILE", help="Apply a settings file.")] = None,
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="Upload a bundle from `train`.")] = None,
    via: ViaOption = "ble",
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Start a trip, change settings or upload a model.

    Then, or with no change given, it shows the node's state.
    """
    from coldtwin.settings import key_of, load_settings, parse_changes

    limits = {"setpoint": setpoint, "low": low, "high": high}
    limits = {name: value for name, value in limits.items() if value is not None}
    wanted = _pairs(changes or ()) | ({} if container is not None else limits)
    # Everything is checked before anything is changed.
    parse_changes(wanted)
    if settings:
        load_settings(settings)
    if container is not None:
        parse_changes({"container": container, **limits})
    with opened(via, store) as (client, loop):
        node = client.identify(node)
        if model:
            with progress(f"Uploading {model.name}") as report:
                name = loop.run(client.upload_model(node, model, report))
            note(f"Node {node} now runs {name}.")
        if container is not None:
            loop.run(client.start_trip(node, container, setpoint, low, high))
            note(f"Node {node} has started a new trip, and learns this cargo afresh.")
        for source in filter(None, (settings, wanted)):
            changed = ", ".join(map(key_of, loop.run(client.change_settings(node, source))))
            note(f"Node {node} changed {changed}." if changed else f"Node {node} had those already.")
        print_status(node, loop.run(client.status(node)), as_json)


def _pairs(changes: Sequence[str]) -> dict[str, str]:
    if bad := [change for change in changes if "=" not in change]:
        raise InputError(f"{bad[0]!r} is not a setting. Write KEY=VALUE, as in poll_seconds=10.")
    return {key: value for key, _, value in (change.partition("=") for change in changes)}


def ack(
    node: NodeArgument,
    alerts: Annotated[list[int] | None, typer.Argument(help="Alert numbers, as `pull` shows them.")] = None,
    every: Annotated[
        bool, typer.Option("--all", help="Pull the node, then acknowledge every alert.")
    ] = False,
    by: Annotated[str, typer.Option(metavar="NAME", help="Who saw them.")] = "",
    via: ViaOption = "ble",
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Record in a node's journal who saw its alerts.

    With no numbers and no --all, it lists the pulled alerts that nobody has acknowledged.
    """
    if alerts and every:
        raise InputError("Give either alert numbers or --all, not both.")
    with opened(via, store) as (client, loop):
        node = client.identify(node)
        if not (alerts or every):
            if node not in client.store.nodes():
                raise InputError(f"Node {node} has never been pulled. Run `coldtwin pull {node}` first.")
            events = client.store.events(node, waveforms=False)
            print_alerts([event for event in events if not event.acknowledged_by], as_json)
            if by:
                raise InputError("Nothing was acknowledged. Give alert numbers, or --all.")
            return note(
                "That is all that has been pulled. To acknowledge, add numbers or --all, and --by NAME."
            )
        if every:
            newest = _pull_one(client, loop, node, True, as_json)
            alerts = [newest] if newest else []
        for alert in alerts or ():
            loop.run(client.acknowledge(node, by, alert, and_earlier=every))
        _pull_one(client, loop, node, True, as_json)  # So that reports show it.
