"""Installs as a user would, with no extras, and runs the demo away from the checkout."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from support.pythons import make_environment, uv

ROOT = Path(__file__).parents[2]


# The other tests cannot run on 3.15 until TensorFlow does.
@pytest.mark.parametrize(("source", "version"), [("wheel", "3.14"), ("git", "3.14"), ("wheel", "3.15")])
def test_the_demo_runs_from_a_plain_install(source, version, tmp_path):
    if source == "wheel":
        uv("build", ROOT, "--out-dir", tmp_path / "dist")
        [package] = (tmp_path / "dist").glob("*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this copy is not a git checkout")
    programs = make_environment(tmp_path / "env", version, "--constraints", ROOT / "constraints.txt", package)

    def coldtwin(*arguments):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        command = [programs / "coldtwin", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    demo = coldtwin("demo", "--out", "voyage", "--json")
    assert demo.returncode == 0, demo.stderr
    events = [json.loads(line) for line in demo.stdout.splitlines()]
    first = {event["type"]: event for event in reversed(events)}
    assert first["boot"]["runtime"] == "micropython"
    assert 30 * 3600 < first["fault"]["elapsed_s"] < first["excursion"]["elapsed_s"] - 2 * 3600
    assert sum(event["type"] == "impact" for event in events) == 4
    assert "node_fault" not in first
    assert "<svg" in (tmp_path / "voyage/report.html").read_text()

    assert coldtwin("--help").returncode == 0
    assert coldtwin("phone", "--out", "phone").returncode == 0
    assert coldtwin("deploy", "--board", "pico-w", "--out", "staged").returncode == 0
    for needs_extra in (coldtwin("train"), coldtwin("evaluate", "--quick")):
        assert needs_extra.returncode == 2 and "`train` extra" in needs_extra.stderr
