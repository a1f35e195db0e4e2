import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from coldtwin import runtime
from coldtwin.store import Store

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--board", help="USB serial port of a deployed board, for the tests in tests/hil")
    parser.addoption("--board-line", help="serial port wired to that board's controller input")


@pytest.fixture(scope="session")
def real_data():
    """The folder of other people's recordings, which the project may not carry."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real recordings are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def micropython():
    """Runs a script on real MicroPython, with the firmware importable, and returns what it printed."""

    def run(script, *arguments, path=(), heap="8M", cwd=None):
        source = [script] if isinstance(script, Path) else ["-c", script]
        result = subprocess.run(
            [runtime.micropython(), "-X", f"heapsize={heap}", *source, *map(str, arguments)],
            env=os.environ | {"MICROPYPATH": ":".join(map(str, [*path, runtime.FIRMWARE_ROOT, ".frozen"]))},
            capture_output=True,
            text=True,
            cwd=cwd,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


@pytest.fixture(autouse=True)
def private_data_folder(tmp_path, monkeypatch):
    """Keeps every test away from the user's own store and keys."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "user-data"))


@pytest.fixture
def store():
    """The one that commands use by default."""
    with Store() as store:
        yield store


@pytest.fixture
def coldtwin(tmp_path):
    """Runs the command as a user would, in a scratch folder. `.records` holds the lines of `--json`."""

    def run(*arguments, expect=0):
        command = [sys.executable, "-m", "coldtwin", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
        assert "Traceback" not in result.stderr, result.stderr
        assert result.returncode == expect, result.stdout + result.stderr
        if "--json" in arguments:
            result.records = [json.loads(line) for line in result.stdout.splitlines()]
        return result

    return run
