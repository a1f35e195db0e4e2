"""The node's settings: what each may be, and how a bad or missing file falls back."""

import json

from coldtwin_node import files
from coldtwin_node.drivers.controller import channels

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

VERSION = 1
FILE = "/settings.json"
LAST_GOOD_FILE = "/settings.good"
LONGEST_TEXT = 32

_CDEG = range(-8000, 8001)

# name -> (default, what else it may be: a range of integers, a tuple of choices, or a type)
SCHEMA: "dict[str, tuple[Any, Any]]" = {
    "thermal_method": ("default", ("paper", "threshold")),
    "motion_method": ("default", ("paper", "idm", "threshold")),
    "learn_s": (86400, range(1, 366 * 86400)),
    "setpoint_cdeg": (None, _CDEG),
    "low_cdeg": (None, _CDEG),
    "high_cdeg": (None, _CDEG),
    "container": (None, str),
    "poll_s": (5, range(1, 3601)),
    "battery_low_mv": (None, range(1, 30000)),  # None where no battery is wired
    "profile": (None, dict),  # as `drivers.controller` describes it; None where there is no controller
    "address": (1, range(1, 248)),
    "baud": (9600, range(1200, 115201)),
    "parity": ("none", ("even", "odd")),
    "stop_bits": (1, (2,)),
    "probes": (None, dict),  # role -> the DS18B20's id
    "contacts": (None, dict),  # role -> "closed" or "open", whichever means on
    "accelerometer": ("mpu6050", ("witmotion", None)),
    "rtc": (None, ("ds3231",)),
}
DEFAULTS = {name: entry[0] for name, entry in SCHEMA.items()}
METHODS_WITH_A_MODEL = ("default", "paper")
TRIP = ("container", "setpoint_cdeg", "low_cdeg", "high_cdeg")
# Changing one of these makes the node open its sensors again.
WIRING = ("profile", "address", "baud", "parity", "stop_bits", "probes", "contacts", "accelerometer", "rtc")


def _allowed(name: str, value: "Any") -> bool:
    if name not in SCHEMA or isinstance(value, (bool, float)):
        return False
    default, others = SCHEMA[name]
    if value == default:
        return True
    if isinstance(others, range):
        return isinstance(value, int) and others.start <= value < others.stop
    if isinstance(others, tuple):
        return value in others
    if name == "profile":
        try:
            channels(value)
        except ValueError:
            return False
    return isinstance(value, others) and len(value) <= LONGEST_TEXT


def first_bad(settings: "dict[str, Any]") -> "str | None":
    """The name of a setting that is unknown or out of range, if there is one."""
    for name, value in settings.items():
        if not _allowed(name, value):
            return name
    low, high = settings.get("low_cdeg"), settings.get("high_cdeg")
    return "low_cdeg" if low is not None and high is not None and low >= high else None


def encode(settings: "dict[str, Any]") -> bytes:
    return json.dumps({"version": VERSION, "settings": settings}).encode()


def decode(data: "bytes | None") -> "tuple[dict[str, Any], str | None]":
    """Usable settings, and the name of the first thing that was wrong."""
    settings = dict(DEFAULTS)
    try:
        stored = json.loads(data or b"")
        if stored["version"] != VERSION:
            return settings, "version"
        settings.update(stored["settings"].items())
    except (ValueError, TypeError, KeyError, AttributeError):
        return settings, "file"
    problem = bad = first_bad(settings)
    while bad is not None:
        del settings[bad]
        bad = first_bad(settings)
    return dict(DEFAULTS, **settings), problem


def load(root: str) -> "tuple[dict[str, Any], str | None]":
    """The settings, and what was wrong with them. Bad ones give way to the last good, or else to defaults."""
    data, last_good = files.read(root + FILE), files.read(root + LAST_GOOD_FILE)
    if data is None and last_good is None:
        return dict(DEFAULTS), None
    settings, problem = decode(data)
    if problem is not None and last_good is not None:
        settings = decode(last_good)[0]
    return settings, problem


def save(root: str, settings: "dict[str, Any]", name: str = FILE) -> None:
    if decode(files.read(root + name)) != (settings, None):
        files.write(root + name, encode(settings))
