"""Times every command and client call on small, usual and ten-times inputs: `python tools/benchmark.py`.

Commands are timed as whole processes, after one run that fills numba's cache. Name parts to run only those.
"""

import asyncio
import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from coldtwin import bundle, keys
from coldtwin.client import Client

COLDTWIN = [sys.executable, "-m", "coldtwin"]
_MONTH_H = 720
# pandas is quickest on few columns and plain stamps, so these are the hard cases.
_SHAPES = (
    ("no time zone", "%FT%T", pl.exclude("time")),
    ("6 columns, a space in the stamp", "%F %T", pl.col("t_in", "t_amb", "t_set", "compressor", "defrost")),
    ("3 columns", "%FT%T", pl.col("t_in", "compressor")),
)
# A fresh parent, because a child's peak memory counts that of the process which started it.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def run(*arguments: object) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    command = [sys.executable, "-c", _MEASURE, *COLDTWIN, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    seconds, megabytes = map(float, result.stdout.split())
    return seconds, megabytes


def row(work: str, size: str, seconds: float, megabytes: float | None = None, remark: str = "") -> None:
    print(
        f"| {work} | {size} | {seconds:.2f} | {f'{megabytes:.0f}' if megabytes else ''} | {remark} |",
        flush=True,
    )


def timed(work: str, size: str, *arguments: object) -> None:
    row(f"`{work}`", size, *run(*arguments))


def repeat(source: Path, target: Path, starts: list[Any]) -> None:
    """The simulators stop short of ten-times inputs."""
    time_column = pl.col("time")
    once = pl.read_csv(source, try_parse_dates=True).lazy()
    once = once.filter(time_column < time_column.min() + starts[1])
    copies = (once.with_columns(time_column + start) for start in starts)
    pl.concat(copies).sink_csv(target, datetime_format="%FT%T%:z")


def thermal_log(hours: int, period_s: int) -> Path:
    path = Path(f"thermal-{hours}h-{period_s}s.csv")
    if not path.exists() and hours > _MONTH_H:
        starts = [timedelta(hours=start) for start in range(0, hours, _MONTH_H)]
        repeat(thermal_log(_MONTH_H, period_s), path, starts)
    elif not path.exists():
        run("simulate", "--length", f"{hours}h", "--period", f"{period_s}s", "--seed", 901, "--out", path)
    return path


def motion_log(minutes: int) -> Path:
    path = Path(f"motion-{minutes}min.csv")
    if minutes > 60:
        repeat(motion_log(60), path, [60 * start for start in range(0, minutes, 60)])
    elif not path.exists():
        run("simulate", "motion", "--length", f"{minutes}min", "--scene", "road", "--out", path)
    return path


def start_up() -> None:
    timed("--help", "", "--help")
    timed("demo", "54 h", "demo")
    timed("phone", "", "phone", "--out", "phone")
    for board in ("pico-w", "esp32s3", "pi"):
        timed("deploy --out", board, "deploy", "--board", board, "--out", board)


def against_pandas(path: Path, size: str, turns: int = 5) -> None:
    """The best of each, timed in turns: one load by pandas can take twice as long as the next."""
    loads_s, analyses = [], []
    for _ in range(turns):
        start = time.perf_counter()
        pd.read_csv(path, parse_dates=["time"])
        loads_s.append(time.perf_counter() - start)
        analyses.append(run("analyze", path))
    seconds, megabytes = min(analyses)
    row("`analyze`", size, seconds, megabytes, f"{seconds / min(loads_s):.1f} × pandas")


def analyze() -> None:
    run("analyze", thermal_log(48, 1), motion_log(10))
    timed("analyze", "2 days at 1 min", "analyze", thermal_log(48, 60))
    for days in (3, 30, 300):
        against_pandas(thermal_log(24 * days, 1), f"{days} days at 1 Hz", 5 if days < 300 else 1)
    for shape, stamp, columns in _SHAPES:
        month = pl.scan_csv(thermal_log(_MONTH_H, 1), try_parse_dates=True)
        month.select("time", columns).sink_csv("shaped.csv", datetime_format=stamp)
        against_pandas(Path("shaped.csv"), f"30 days at 1 Hz, {shape}")
    for minutes in (1, 60, 600):
        timed("analyze", f"{minutes} min at 200 Hz", "analyze", motion_log(minutes))
    timed("analyze --report", "30 days at 1 Hz", "analyze", thermal_log(720, 1), "--report", "analysis.html")
    timed("analyze --method paper", "3 days at 1 Hz", "analyze", thermal_log(72, 1), "--method", "paper")


def simulate() -> None:
    for days in (3, 30):
        timed(
            "simulate",
            f"{days} days at 1 Hz",
            "simulate",
            "--length",
            f"{days}d",
            "--period",
            "1s",
            "--force",
        )


def journals() -> None:
    """Replay, and then everything that reads what it kept."""
    for days, period_s in ((3, 1), (3, 60), (30, 60), (300, 60)):
        size, kept = f"{days} days at {period_s} s", Path(f"kept-{days}-{period_s}")
        seconds, megabytes = run(
            "replay", thermal_log(24 * days, period_s), "--runtime", "micropython", "--keep", kept
        )
        row("`replay`", size, seconds, megabytes, f"{days * 86400 / seconds:,.0f} × real time")
        if period_s == 60:
            store, node = (
                ("--store", kept / "store.sqlite"),
                keys.read_key_file(kept / "node.key")[0].node_id.hex(),
            )
            timed("import", size, "import", kept / "flash", "--key", kept / "node.key", *store)
            timed("report", size, "report", node, "--out", kept / "trip.html", *store)
            timed(
                "export", size, "export", node, "--data", "readings", "--out", kept / "readings.csv", *store
            )
    for minutes in (1, 10):
        timed("replay", f"{minutes} min at 200 Hz", "replay", motion_log(minutes), "--runtime", "micropython")


def models() -> None:
    model = bundle.shipped("thermal", "default")
    Path("model.tflite").write_bytes(model.tflite)
    for count in (100, 10_000, 100_000):
        Path("in.bin").write_bytes(np.random.default_rng(0).bytes(count * model.network.size_in))
        timed(
            "model run",
            f"{count:,} tensors",
            "model",
            "run",
            "model.tflite",
            "--input",
            "in.bin",
            "--output",
            "o",
        )
    timed("model check", "the thermal model", "model", "check", "model.tflite")


def training() -> None:
    for kind in ("thermal", "motion"):
        timed("train", f"the default {kind} model", "train", "--kind", kind)
    timed("evaluate --quick", "", "evaluate", "--quick")


@contextmanager
def virtual_node(days: int) -> Iterator[str]:
    command = [*COLDTWIN, "virtual", str(thermal_log(24 * days, 60)), "--skip", f"{days}d", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        assert process.stdout
        try:
            yield json.loads(process.stdout.readline())["node"]
        finally:
            process.terminate()


async def client_calls(node: str, size: str) -> None:
    async with Client(via="virtual") as client:
        calls: dict[str, Callable[[], Awaitable[Any]]] = {
            "scan": client.scan,
            "pull": lambda: client.pull(node),
            "status": lambda: client.status(node),
            "change_settings": lambda: client.change_settings(node, {"high": -12}),
            "upload_model": lambda: client.upload_model(node, bundle.shipped_path("thermal", "default")),
            "start_trip": lambda: client.start_trip(node, "CSQU3054383", -18),
            "replace_key": lambda: client.replace_key(node),
        }
        for name, call in calls.items():
            start = time.perf_counter()
            await call()
            row(f"`Client.{name}`", size, time.perf_counter() - start)


def clients() -> None:
    via = ("--via", "virtual")
    for days in (3, 30):
        with virtual_node(days) as node:
            size = f"{days} days"
            timed("scan", size, "scan", *via)
            timed("pull", size, "pull", node, *via, "--store", f"pulled-{days}.sqlite")
            timed("pull", "nothing new", "pull", node, *via, "--store", f"pulled-{days}.sqlite")
            timed("set", size, "set", node, "--high", -10, *via)
            timed("ack", size, "ack", node, "--all", "--by", "benchmark", *via)
            timed("key share", size, "key", "share", node, "--out", f"{node}.key")
            asyncio.run(client_calls(node, size))


PARTS = {part.__name__: part for part in (start_up, simulate, analyze, journals, models, clients, training)}

if __name__ == "__main__":
    # As `pip install .` does. A checkout has no bytecode where Python is told not to write any.
    for folder in ("firmware", "host", "training"):
        compileall.compile_dir(Path(__file__).parent.parent / folder, quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["XDG_DATA_HOME"] = scratch
        print("| Work | Input | Seconds | Peak MB | Ratio |\n|---|---|--:|--:|---|")
        for name in sys.argv[1:] or PARTS:
            PARTS[name]()
