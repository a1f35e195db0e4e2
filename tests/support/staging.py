"""A node's flash as a deploy leaves it, and what a client then gets out of its journal."""

import shutil
from functools import cache

import numpy as np

from coldtwin.bundle import shipped
from coldtwin.compiler.packaging import package
from coldtwin.deploy.firmware import PACKAGE, compile_modules
from coldtwin.profiles import load_profile
from coldtwin.sim.voyage import simulate
from coldtwin.store import Store
from coldtwin_node import settings as node_settings
from coldtwin_node.journal import Journal
from support.boards import on_unix
from support.journals import KEY, NODE, pull
from support.rig import Rig

DANFOSS = load_profile("danfoss").to_node()


@cache
def packaged(kind, architecture="cpython", method="default"):
    return package(shipped(kind, method), architecture)


def stage(root, architecture="cpython", **settings):
    (root / "models").mkdir(parents=True)
    (root / "node.key").write_text(KEY.to_text())
    (root / "settings.json").write_bytes(node_settings.encode({"profile": DANFOSS} | settings))
    for kind in ("thermal", "motion"):
        (root / "models" / f"{kind}.ctm").write_bytes(packaged(kind, architecture))
    return root


def compile_as_deployed(folder):
    shutil.copytree(PACKAGE / "virtual", folder / "coldtwin_node/virtual")
    (folder / "coldtwin_node/__init__.py").touch()
    for path, code in compile_modules(on_unix("pico-w")).items():
        file = (folder / "coldtwin_node" / path).with_suffix(".mpy")
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(code)
    return folder


def evenly_spaced_rows(hours, period_s, faults=()):
    """A simulated voyage with no row dropped, so that a rig can look one up by its time."""
    rows = simulate(3, hours, faults, period_s=period_s, happenings=[]).recording.rows
    return rows[np.searchsorted(rows[:, 0], np.arange(0, rows[-1, 0], period_s))]


def staged_rig(root, **settings):
    return Rig(stage(root, **settings), settings.get("profile", DANFOSS))


def pulled(journal, folder):
    """Events and readings, from a journal that must verify."""
    with Store(folder / "store.sqlite") as store:
        receipt, _ = pull(journal, store, [journal.key], piece=1 << 16)
        assert not receipt.problems
        return store.events(NODE), store.readings(NODE)


def pulled_from_folder(folder, key=KEY):
    return pulled(Journal(str(folder), key, 1 << 24), folder)


def logged(rig, folder, *types):
    """A running node's events of these types, after a flush."""
    rig.node.commands.run("flush", {})
    return [event for event in pulled(rig.node.journal, folder)[0] if event.type in types]


def assert_counters(node, **unusual):
    """Every counter of trouble is zero, but for those named. Takes a node, or its status."""
    counters = (node if isinstance(node, dict) else node.commands.run("status", {}))["counters"]
    quiet = dict.fromkeys(
        ("source_errors", "motion_gaps", "crashes", "write_errors", "records_lost", "refused"), 0
    )
    assert {name: counters[name] for name in quiet} == quiet | unusual
