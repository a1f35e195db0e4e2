"""The faults that can be injected, and what each does to a plant."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from coldtwin.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Kind(NamedTuple):
    meaning: str
    usual: float = 0.0
    """The severity when none is named. A kind whose usual severity is 0 takes none."""
    lowest: float = 0.0
    highest: float = 0.0
    in_paper: bool = False


KINDS = {
    "capacity_loss": Kind("{:g} % of capacity lost over 30 min", 50, 1, 100, in_paper=True),
    "probe_bias": Kind("the control probe jumps by {:+g} K", 3, -20, 20, in_paper=True),
    "probe_drift": Kind("the control probe drifts by {:+g} K over 2 h", 3, -20, 20, in_paper=True),
    "compressor_dead": Kind("the compressor stops, and is still reported as on", in_paper=True),
    "compressor_intermittent": Kind("the compressor drops out for 5 to 15 min at a time", in_paper=True),
    "leak": Kind("refrigerant leaks, costing {:g} % of capacity an hour", 2, 0.01, 100, in_paper=True),
    "condenser_blocked": Kind("the condenser becomes {:g} % blocked over 30 min", 50, 1, 95, in_paper=True),
    "short_cycling": Kind("a pressure switch stops the compressor every minute or two"),
    "probe_stuck": Kind("the control probe keeps its last value"),
    "probe_failed": Kind("the control probe gives no value"),
    "probe_noisy": Kind("a loose contact scatters the control probe by {:g} K", 0.5, 0.01, 20),
    "defrost_failed": Kind("the defrost heater is dead, so frost builds up"),
    "heater_stuck": Kind("the defrost heater stays on"),
    "fan_failed": Kind("{:g} % of the evaporator's airflow is lost", 50, 1, 100),
    "valve_hunting": Kind("the expansion valve swings capacity by {:g} % either way", 30, 1, 100),
    "door_ajar": Kind("a bad door seal lets in {:g} W/K", 40, 1, 1000),
    "wrong_setpoint": Kind("the setpoint is entered {:+g} K from the booked one", 5, -40, 40),
}

_RAMP_S = 1800
_DRIFT_S = 7200


@dataclass(frozen=True)
class Fault:
    kind: str
    onset_s: int
    severity: float | None = None
    """In the unit that `KINDS` names."""

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise InputError(f"There is no fault called {self.kind!r}. Choose from: {', '.join(KINDS)}.")
        kind = KINDS[self.kind]
        if self.severity is None:
            return
        if not kind.usual:
            raise InputError(f"The fault {self.kind} takes no severity. Leave it out.")
        if not kind.lowest <= self.severity <= kind.highest:
            raise InputError(f"The severity of {self.kind} must be from {kind.lowest:g} to {kind.highest:g}.")

    @property
    def size(self) -> float:
        return KINDS[self.kind].usual if self.severity is None else self.severity

    @property
    def meaning(self) -> str:
        return KINDS[self.kind].meaning.format(self.size)


def inject(fault: Fault, drive: NDArray[Any], step_s: int, rng: np.random.Generator) -> None:
    """Changes the drive from the onset on. Faults combine."""
    import numpy as np

    after = drive[-(-fault.onset_s // step_s) :]
    age_s = np.arange(len(after)) * step_s
    share = fault.size / 100

    def spells(shortest_s: float, longest_s: float) -> NDArray[np.bool_]:
        """Alternately true and false, starting true."""
        ends_s = np.cumsum(rng.uniform(shortest_s, longest_s, int(len(after) * step_s / shortest_s) + 1))
        return np.searchsorted(ends_s, age_s) % 2 == 0

    match fault.kind:
        case "capacity_loss":
            after["capacity"] *= 1 - share * np.minimum(age_s / _RAMP_S, 1)
        case "probe_bias":
            after["bias_k"] += fault.size
        case "probe_drift":
            after["bias_k"] += fault.size * np.minimum(age_s / _DRIFT_S, 1)
        case "compressor_dead":
            after["capacity"] = 0
        case "compressor_intermittent":
            after["capacity"][spells(300, 900)] = 0
        case "leak":
            after["capacity"] *= np.maximum(1 - share * age_s / 3600, 0)
        case "condenser_blocked":
            after["blocked"] = share * np.minimum(age_s / _RAMP_S, 1)
        case "short_cycling":
            after["tripped"] = spells(30, 90)
        case "probe_stuck" | "probe_failed" | "heater_stuck":
            after[fault.kind] = True
        case "probe_noisy":
            after["bias_k"] += rng.normal(0, fault.size, len(after))
        case "defrost_failed":
            after["heater_dead"] = True
        case "fan_failed":
            after["airflow"] *= 1 - share
        case "valve_hunting":
            after["capacity"] *= 1 - share * np.sin(2 * np.pi * age_s / rng.uniform(240, 720))
        case "door_ajar":
            after["air_leak_w_k"] += fault.size
        case "wrong_setpoint":
            after["setpoint_c"] += fault.size
