"""A node's settings as people write them, in a file or for `coldtwin set`, and as the node takes them."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, ValidationInfo, model_validator
from stdnum import iso6346

from coldtwin import toml_file
from coldtwin.errors import InputError
from coldtwin.profiles import Baud, Parity, Profile, StopBits, find_profile
from coldtwin.toml_file import BadKey, Table
from coldtwin_node.drivers.ds18b20 import ANY


def _container_number(text: str) -> str:
    number = re.sub(r"[\s-]", "", text).upper()
    if not re.fullmatch(r"[A-Z]{3}[UJZ][0-9]{7}", number):
        raise ValueError(
            f'"{text:.40}" is not a container number. Give four letters and seven digits: CSQU3054383.'
        )
    if not iso6346.is_valid(number):
        raise ValueError(
            f"the check digit of {number} does not match the rest. Read the number off the box again."
        )
    return number


def _probe_id(text: str) -> str:
    if not re.fullmatch(f"{ANY}|28-[0-9a-f]{{12}}", text.lower()):
        raise ValueError(f'give an id that `coldtwin probe` lists, such as 28-0000075565ab, or "{ANY}".')
    return text.lower()


def _profile(name: Any, info: ValidationInfo) -> Any:
    folder = (info.context or {}).get("folder", Path())
    return toml_file.load(find_profile(str(name), folder), Profile)


type OrNone[Value] = Annotated[
    Value | None, BeforeValidator(lambda value: None if str(value).lower() == "none" else value)
]
"""TOML has no null, so the word "none" clears a setting."""
Celsius = Annotated[float, Field(ge=-80, le=80)]
ProbeId = Annotated[str, AfterValidator(_probe_id)]
OnWhen = Literal["closed", "open"]


class Controller(Table):
    profile: OrNone[Annotated[Profile, BeforeValidator(_profile)]] = None
    address: int = Field(default=1, ge=1, le=247)
    baud: Baud | None = None
    parity: Parity | None = None
    stop_bits: StopBits | None = None

    def to_node(self) -> dict[str, Any]:
        """The line is as the profile says, unless it is given here."""
        given = self.model_dump(exclude_unset=True, exclude={"profile"})
        if self.profile:
            return {"profile": self.profile.to_node(), **self.profile.line.model_dump(), **given}
        return given | ({"profile": None} if "profile" in self.model_fields_set else {})


class Probes(Table):
    t_in: OrNone[ProbeId] = None
    t_supply: OrNone[ProbeId] = None
    t_amb: OrNone[ProbeId] = None

    @model_validator(mode="after")
    def _check_distinct(self) -> Self:
        ids = [probe_id for _, probe_id in self if probe_id]
        for role, probe_id in self:
            if len(ids) > 1 and (probe_id == ANY or ids.count(probe_id) > 1):
                raise BadKey(role, "with several probes, each needs its own id. `coldtwin probe` lists them.")
        return self


class Contacts(Table):
    compressor: OrNone[OnWhen] = None
    defrost: OrNone[OnWhen] = None
    door: OrNone[OnWhen] = None


class Settings(Table):
    version: Literal[1] = 1
    container: OrNone[Annotated[str, AfterValidator(_container_number)]] = None
    setpoint: OrNone[Celsius] = None
    low: OrNone[Celsius] = None
    high: OrNone[Celsius] = None
    learn_hours: float | None = Field(None, ge=0.1, le=365 * 24)
    poll_seconds: int | None = Field(None, ge=1, le=3600)
    battery_low_volts: OrNone[Annotated[float, Field(ge=1, lt=30)]] = None
    thermal_method: Literal["default", "paper", "threshold"] | None = None
    motion_method: Literal["default", "paper", "idm", "threshold"] | None = None
    accelerometer: OrNone[Literal["mpu6050", "witmotion"]] = None
    rtc: OrNone[Literal["ds3231"]] = None
    controller: Controller = Controller()
    probes: OrNone[Probes] = None
    contacts: OrNone[Contacts] = None

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        if self.low is not None and self.high is not None and round(self.low, 2) >= round(self.high, 2):
            raise BadKey("low", f"{self.low:g} °C is not below high, {self.high:g} °C. Swap them.")
        if self.setpoint is not None and self.low is not None and self.setpoint < self.low:
            raise BadKey(
                "low", f"{self.low:g} °C is above the setpoint, {self.setpoint:g} °C. Check the signs."
            )
        if self.setpoint is not None and self.high is not None and self.setpoint > self.high:
            raise BadKey(
                "high", f"{self.high:g} °C is below the setpoint, {self.setpoint:g} °C. Check the signs."
            )
        return self

    def to_node(self) -> dict[str, Any]:
        """Only what was given."""
        changes = self.controller.to_node()
        for key, value in self.model_dump(exclude_unset=True, exclude={"version", "controller"}).items():
            name, factor = _IN_NODE_UNITS.get(key, (key, None))
            if isinstance(value, dict):
                changes[name] = {role: sensor for role, sensor in value.items() if sensor} or None
            else:
                changes[name] = round(value * factor) if factor and value is not None else value
        return changes


_IN_NODE_UNITS = {
    "setpoint": ("setpoint_cdeg", 100),
    "low": ("low_cdeg", 100),
    "high": ("high_cdeg", 100),
    "learn_hours": ("learn_s", 3600),
    "poll_seconds": ("poll_s", 1),
    "battery_low_volts": ("battery_low_mv", 1000),
}


def key_of(name: str) -> str:
    """What people call one of the node's settings."""
    if name in Controller.model_fields:
        return f"controller.{name}"
    return next((key for key, (on_node, _) in _IN_NODE_UNITS.items() if on_node == name), name)


def check_limits(held: Mapping[str, Any], changes: Mapping[str, Any]) -> None:
    """A new setpoint or limit must agree with those that the node keeps. Both are in the node's form."""
    names = ("setpoint_cdeg", "low_cdeg", "high_cdeg")
    if changes.keys().isdisjoint(names):
        return
    merged = {**held, **changes}
    celsius = {key_of(name): merged[name] / 100 for name in names if merged[name] is not None}
    try:
        Settings.model_validate(celsius)
    except ValidationError:
        listed = " and ".join(f"{key} = {value:g}" for key, value in celsius.items())
        raise InputError(
            f'The node would be left with {listed}. Change these together, or clear a limit with "none".'
        ) from None


def read_settings(path: Path) -> Settings:
    return toml_file.load(path, Settings)


def load_settings(path: Path) -> dict[str, Any]:
    """The node's settings for the keys in a file."""
    return read_settings(path).to_node()


def parse_settings(changes: Mapping[str, Any], held: Mapping[str, Any] | None = None) -> Settings:
    """Takes the file's keys, dotted as in `controller.address`. Numbers may be text.

    A dotted key joins the probes or contacts that the node has `held`, since it takes each table whole.
    """
    tables: dict[str, Any] = {}
    for key, value in changes.items():
        table, dot, inner = key.partition(".")
        so_far = tables.get(table, (held or {}).get(table))
        tables[table] = {**_as_table(so_far), inner: value} if dot else value
    try:
        return Settings.model_validate(tables)
    except ValidationError as error:
        keys, advice = toml_file.explain(error)
        raise InputError(f"{toml_file.dotted(keys)}: {advice}") from None


def _as_table(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def parse_changes(changes: Mapping[str, Any], held: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The node's settings for these keys."""
    return parse_settings(changes, held).to_node()
