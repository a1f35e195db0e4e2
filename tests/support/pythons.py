"""Environments on other Pythons than the one that runs the tests."""

import subprocess
import sys

import pytest

_UV = [sys.executable, "-m", "uv"]


def uv(*arguments):
    subprocess.run([*_UV, "--quiet", *map(str, arguments)], check=True)


def make_environment(folder, version, *packages):
    """Returns its `bin`. Skips the test if that Python is not installed."""
    # From outside the checkout, where `.python-version` would hide other versions from pyenv's shims.
    find = [*_UV, "python", "find", "--system", version]
    found = subprocess.run(find, capture_output=True, text=True, cwd=folder.parent)
    if found.returncode:
        pytest.skip(f"Python {version} is not installed")
    uv("venv", "--python", found.stdout.strip(), folder)
    uv("pip", "install", "--python", folder, *packages)
    return folder / "bin"
