"""How the client's commands show what comes from a node."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from coldtwin.cli.output import note, print_events, print_json, print_table, progress, say

if TYPE_CHECKING:
    from coldtwin.journal.intake import Receipt
    from coldtwin.store.history import StoredEvent
    from coldtwin.store.summary import Summary


@contextmanager
def lazy_progress(description: str) -> Iterator[Callable[[float, float], None]]:
    """Draws no bar before the first report, so that alerts can be printed until then."""
    with ExitStack() as stack:
        reports = []

        def report(done: float, total: float) -> None:
            if not reports:
                reports.append(stack.enter_context(progress(description)))
            reports[0](done, total)

        yield report


def print_alerts(events: Sequence[StoredEvent], as_json: bool) -> None:
    """Lines, not a table, since they are shown as they arrive."""
    from coldtwin.wording import describe

    alerts = [event for event in events if event.alert is not None]
    if as_json:
        return print_events(alerts, as_json)
    advised = {""}
    for alert in alerts:
        words = describe(alert.type, alert.values())
        detail = f": {words.detail}" if words.detail else ""
        say(f"{alert.source} alert {alert.alert}, {alert.when()}: {words.title}{detail}")
        if words.check not in advised:
            advised.add(words.check)
            say(f"    To do: {words.check}")


def print_receipt(receipt: Receipt, summary: Summary, as_json: bool) -> None:
    """What `print_alerts` has not shown. "Nothing new" must not pass for "nothing wrong"."""
    from coldtwin.wording import describe

    others = [event for event in receipt.events if event.alert is None]
    print_events(others, as_json)
    news = f"New alerts: {len(receipt.events) - len(others)}." if receipt.new_blocks else "Nothing new."
    said = [f"Pulled node {receipt.node}.", news]
    if standing := [describe(alarm["type"], alarm["values"]).title for alarm in summary.standing]:
        said.append(f"Still standing: {'; '.join(dict.fromkeys(standing))}.")
    if unacknowledged := sum(summary.unacknowledged.values()):
        said.append(f"Not acknowledged: {unacknowledged}; `coldtwin ack {receipt.node}` lists them.")
    note(" ".join(said))


def print_status(node: str, status: Mapping[str, Any], as_json: bool) -> None:
    from coldtwin.events import in_everyday_units
    from coldtwin.store.timeline import from_wall_s
    from coldtwin_node.samples import T_IN

    shown = in_everyday_units({**status, "air_cdeg": status["sample"][T_IN]})
    shown["counters"] = in_everyday_units(status["counters"])
    del shown["sample"]
    wall_s = shown.pop("wall_s")
    shown["time"] = None if wall_s is None else from_wall_s(wall_s).isoformat()
    if as_json:
        return print_json({"node": node, **shown})

    def measure(name: str, unit: str, otherwise: str) -> str:
        return otherwise if shown[name] is None else f"{shown[name]:g} {unit}"

    counters = (f"{name} {count}" for name, count in shown["counters"].items() if count is not None)
    rows = [
        ("Health", shown["health"]),
        ("Unacknowledged alerts", shown["unacknowledged"]),
        ("Container", shown["container"] or "no trip started"),
        ("Booked setpoint", measure("setpoint_c", "°C", "none")),
        ("Lower limit", measure("low_c", "°C", "from the setpoint")),
        ("Upper limit", measure("high_c", "°C", "from the setpoint")),
        ("Air", measure("air_c", "°C", "no reading")),
        ("Battery", measure("battery_v", "V", "not measured")),
        ("Clock", shown["time"] or "not set"),
        ("Running", f"{timedelta(seconds=shown['uptime_s'])} on {shown['board']}"),
        ("Models", ", ".join(filter(None, shown["models"])) or "none"),
        ("Counters", ", ".join(counters)),
    ]
    for table in filter(status.get, ("probes", "contacts")):
        rows.append(
            (table.title(), ", ".join(f"{role} = {sensor}" for role, sensor in status[table].items()))
        )
    print_table(("Node", node), rows)
