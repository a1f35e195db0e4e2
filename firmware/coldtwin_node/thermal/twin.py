"""The twin: a small linear model of one unit, fitted to that unit while it is healthy.

Each tick it gives `effect`, the cooling that the compressor should have delivered, and `shortfall`, how much
of that failed to show. A unit that has lost a fifth of its capacity falls short by a fifth of the effect.
What it predicts depends on the unit and on the signals at hand:

- AIR, for an on/off unit: the change in the air, from the compressor's recent past and the air's own. The
  air's past stands for the structure and the cargo, so the model holds while they recover from a defrost.
- COIL, for an on/off unit with a supply probe: the drop across the coil. The load on the box does not matter.
- SPLIT, for a modulating unit with a supply probe: the share that this drop should take.
- RETURN, for a modulating unit without one: the same, with the setpoint standing for the supply air.
- DROP, for a unit whose cycles cannot be seen, since it never rests or is sampled slowly: the share from the
  drop across the coil, with one weight to learn.
- DUTY, for a slowly sampled on/off unit with no supply probe: the share that the weather should take.
"""

from coldtwin_node.samples import COMPRESSOR, MISSING, T_AMB, T_IN, T_SUPPLY
from coldtwin_node.thermal.fit import LARGEST_TERM, WEIGHT_BITS, Fit
from coldtwin_node.thermal.ticks import LATE
from coldtwin_node.viper import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from coldtwin_node.thermal.activity import Activity

AIR, COIL, SPLIT, RETURN, DROP, DUTY = range(6)
NAMES = ("air", "coil", "split", "return", "drop", "duty")
FULL_PM = const(1000)  # the share of a compressor that runs flat out
FULL_TRUST = const(16)

# The terms of AIR and COIL end after the compressor's past, what scales its effect, and the load.
_PAST_TERMS = const(10)
_COMPRESSOR_TERMS = const(16)
MOST_TERMS = const(24)
AIR_CHANGE_TERMS = (23, 17)  # of COIL: over this tick, and over the last
DEMAND_TERMS = const(9)  # of SPLIT and RETURN

_ONE = const(1024)  # the constant term
_USUAL_AMBIENT_CDEG = const(2500)
_FANS_CK = const(700)  # their heat, as a difference across the walls
_FANS_DROP = const(15 << 3)  # and as what it takes off the drop across the coil
FIRST_FIT_TICKS = const(60)
REFIT_TICKS = const(90)
_ROUGH_FITS = const(3)  # each of which differs much from the last
_SETTLED_FIT = const(6)
_SMOOTHING_TICKS = const(6)
_FALLING = const(5 << 8)
_LEAST_SHARE_PER_DROP = const(512)  # a smaller weight would blow up the expected temperature

# Capacity falls by about 1.3 % a kelvin of warmer weather. In colder air it falls as if to end at -46 °C.
_WARMER_PM_PER_5_STEPS = const(2)  # of `_warmer_by`
_COLDER_PM_PER_K = const(35)  # in a frozen box
_NO_CAPACITY_CDEG = const(-4600)
_LEAST_CAPACITY_CK = const(2000)

# How far the terms are followed.
_WEATHER_REACH_CK = const(50)
_MOST_WEATHER_STEPS = const(1000)
_MOST_AIR_CHANGE_CK = const(600)
_MOST_WARMER_AIR_CK = const(800)
_MOST_COLDER_AIR_CK = const(2000)


def clip(value: int, largest: int) -> int:
    if value > largest:
        return largest
    return value if value > -largest else -largest


class Twin:
    """Temperatures are kept in 1/256 of a hundredth of a kelvin, and enter the fit in 1/8 of one."""

    def __init__(self) -> None:
        self.fit = Fit(MOST_TERMS)
        self.view: "int | None" = None
        self.start(None, (0,) * LATE)

    def start(self, view: "int | None", tick: "Sequence[int]"):
        self.view = view
        self.cycles, self.needs_supply = view in (AIR, COIL), view in (COIL, SPLIT, DROP)
        self.expected_cdeg = self.usual_setpoint_cdeg = MISSING
        self.fit.forget()
        self.fits = self.learned_ticks = self.term_count = 0
        self.effect = self.shortfall = 0
        self.usual_air = air = tick[T_IN] << 8
        self.air_1 = self.air_2 = self.air_3 = air  # one, two and three ticks ago
        self.air_over_2 = self.air_over_6 = self.air_over_20 = self.air_over_120 = air  # means over n ticks
        self.share_1 = self.share_2 = self.share_3 = self.share_over_2 = self.share_over_6 = 0
        self.late_1 = self.late_2 = self.late_3 = self.drop_1 = self.drop_2 = self.drop_over_3 = 0
        self.usual_ambient = self.ambient = self.ambient_over_20 = 0
        self.has_ambient = tick[T_AMB] != MISSING
        if self.has_ambient:
            self.usual_ambient = self.ambient = self.ambient_over_20 = tick[T_AMB] << 8
        self.ambient_seen = [self.ambient, self.ambient]
        self.frost_ticks = self.longest_frost_ticks = 0
        self.smoothed = [0] * (DEMAND_TERMS + 1)

    def step(self, tick: "Sequence[int]", unit: "Activity"):
        air = tick[T_IN] << 8
        self.frost_ticks = frost = unit.frost_s // 60
        if frost > self.longest_frost_ticks:  # its effect is not followed far past what was seen
            frost = min(frost, self.longest_frost_ticks * 3 // 2)
        if self.has_ambient and tick[T_AMB] != MISSING:
            self.ambient += ((tick[T_AMB] << 8) - self.ambient) >> 1
            self.ambient_over_20 += (self.ambient - self.ambient_over_20) // 20
        if self.cycles:
            self._respond(tick, air, frost)
        else:
            self._demand(tick, air, frost, unit.setpoint_cdeg)
        self.air_3, self.air_2, self.air_1 = self.air_2, self.air_1, air
        self.air_over_2 += (air - self.air_over_2) >> 1
        self.air_over_6 += (air - self.air_over_6) // 6
        self.air_over_20 += (air - self.air_over_20) // 20

    def _warmer_by(self, ambient: int) -> int:
        """Than at the start, in 1/32 K. Weather far beyond what was seen is not extrapolated."""
        low, high = self.ambient_seen
        if not low <= ambient <= high:
            reach = high - low + (_WEATHER_REACH_CK << 8)
            ambient = min(max(ambient, low - reach), high + reach)
        return (ambient - self.usual_ambient) // 800

    def _respond(self, tick: "Sequence[int]", air: int, frost: int):
        fit, air_1, share_1 = self.fit, self.air_1, self.share_1
        terms, share, late = fit.terms, tick[COMPRESSOR], tick[LATE] >> 10
        terms[0], terms[1], terms[2] = share, share_1, self.share_2
        terms[3], terms[4], terms[5] = self.share_3, late, self.late_1
        terms[6], terms[7] = self.late_2, self.late_3
        terms[8], terms[9] = self.share_over_2 >> 4, self.share_over_6 >> 4
        usual = clip(fit.weigh(0, _PAST_TERMS), LARGEST_TERM)
        # Capacity falls on a hot day, in a cold box, and as frost slows the air through the coil.
        warmer = self._warmer_by(self.ambient) if self.has_ambient else 0
        air_change_ck = clip((air_1 - self.usual_air) >> 8, _MOST_AIR_CHANGE_CK)
        terms[10], terms[11] = share_1 * warmer >> 9, usual * warmer >> 9
        terms[12], terms[13] = share_1 * air_change_ck >> 10, usual * air_change_ck >> 9
        terms[15] = usual * frost >> 11
        terms[16], terms[17] = _ONE, (air_1 - self.air_2) >> 5
        terms[18], terms[19] = (air_1 - self.air_over_2) >> 5, (air_1 - self.air_over_6) >> 5
        if self.needs_supply:
            cooled = drop = clip((tick[T_IN] - tick[T_SUPPLY]) << 3, LARGEST_TERM)
            terms[14], terms[23] = share_1 * (frost * frost >> 11) >> 10, (air - air_1) >> 5
            terms[20], terms[21], terms[22] = self.drop_1, self.drop_2, self.drop_over_3
            self.drop_2, self.drop_1 = self.drop_1, drop
            self.drop_over_3 += (drop - self.drop_over_3) // 3
        else:
            cooled = clip((air_1 - air) >> 5, LARGEST_TERM)
            terms[14], terms[23] = 0, self._warmer_by(self.ambient_over_20) if self.has_ambient else 0
            terms[20], terms[21] = (air_1 - self.air_over_20) >> 5, (air_1 - self.air_over_120) >> 5
            terms[22] = (self.air_2 - self.air_3) >> 5
            self.air_over_120 += (air - self.air_over_120) // 120
        self.term_count = MOST_TERMS
        terms[MOST_TERMS] = cooled
        self.effect = effect = usual + fit.weigh(_PAST_TERMS, _COMPRESSOR_TERMS)
        self.shortfall = shortfall = effect + fit.weigh(_COMPRESSOR_TERMS, MOST_TERMS) - cooled
        self.expected_cdeg = tick[T_IN] + ((shortfall if self.needs_supply else -shortfall) >> 3)
        self.share_3, self.share_2, self.share_1 = self.share_2, share_1, share
        self.late_3, self.late_2, self.late_1 = self.late_2, self.late_1, late
        self.share_over_2 += ((share << 4) - self.share_over_2) >> 1
        self.share_over_6 += ((share << 4) - self.share_over_6) // 6

    def _demand(self, tick: "Sequence[int]", air: int, frost: int, setpoint_cdeg: int):
        fit, share, warmer = self.fit, tick[COMPRESSOR], self._warmer_by(self.ambient)
        terms = fit.terms
        if self.needs_supply:
            supply = tick[T_SUPPLY] << 8
        else:
            supply = self.usual_air if setpoint_cdeg == MISSING else setpoint_cdeg << 8
        drop = clip((air - supply) >> 5, LARGEST_TERM)
        if self.view == SPLIT or self.view == RETURN:
            terms[0], terms[1], terms[2] = _ONE, drop, self.drop_over_3
            terms[3], terms[4] = (air - self.air_over_2) >> 5, drop * warmer >> 9
            terms[5] = 0 if self.needs_supply else self._warmer_by(self.ambient_over_20)
            terms[6], terms[7] = (air - self.air_over_6) >> 5, (air - self.air_over_20) >> 5
            terms[8] = drop * frost >> 11
            self.term_count = count = DEMAND_TERMS
            self.drop_over_3 += (drop - self.drop_over_3) // 3
            if setpoint_cdeg != self.usual_setpoint_cdeg and setpoint_cdeg != MISSING:
                share = self._at_usual_setpoint(share, setpoint_cdeg)
        else:
            terms[0] = self._needed(drop, warmer)
            self.term_count = count = 1
        terms[count] = self.effect = clip(share, 2 * FULL_PM) << 2 if share > 0 else 0
        self.shortfall = self.effect - fit.weigh(0, count)
        share_per_drop = fit.weights[1] + fit.weights[2]
        if share_per_drop > _LEAST_SHARE_PER_DROP and count > 1:
            self.expected_cdeg = tick[T_IN] + self.shortfall * 512 // share_per_drop

    def _at_usual_setpoint(self, share: int, setpoint_cdeg: int) -> int:
        """The share that would have cooled as much at the setpoint that the twin began with."""
        if self.usual_setpoint_cdeg == MISSING:
            self.usual_setpoint_cdeg = setpoint_cdeg
        capacity_ck = max(self.usual_setpoint_cdeg - _NO_CAPACITY_CDEG, _LEAST_CAPACITY_CK)
        warmer_ck = clip(setpoint_cdeg - self.usual_setpoint_cdeg, _MOST_AIR_CHANGE_CK)
        return share + share * warmer_ck // capacity_ck

    def _needed(self, drop: int, warmer: int) -> int:
        """Slow data settle one weight, so the rest is physics.

        The load follows the difference across the walls, and capacity follows the weather and the air.
        """
        needed_pm = 1000 + clip(warmer, _MOST_WEATHER_STEPS) * _WARMER_PM_PER_5_STEPS // 5
        if self.view == DROP:
            colder_ck = (self.usual_air - self.air_over_20) >> 8
            colder_ck = min(max(colder_ck, -_MOST_WARMER_AIR_CK), _MOST_COLDER_AIR_CK)
            needed_pm += colder_ck * _COLDER_PM_PER_K // 100
            load = drop + _FANS_DROP
        else:
            outside = self.ambient if self.has_ambient else _USUAL_AMBIENT_CDEG << 8
            load = max((outside - self.usual_air) >> 8, 0) + _FANS_CK
        return load * needed_pm // 1000

    def is_falling(self) -> bool:
        return self.air_over_2 < max(self.air_over_6, self.air_over_20) - _FALLING

    def peak_effect(self) -> int:
        """The most that the effect reaches as an on/off compressor starts after a long rest."""
        weights, peak = self.fit.weights, 0
        lags = over_2 = over_6 = 0
        for age in range(6):
            lags += weights[age] * FULL_PM if age < 4 else 0
            peak = max(peak, lags + weights[8] * over_2 + weights[9] * over_6)
            over_2 += (FULL_PM - over_2) // 2
            over_6 += (FULL_PM - over_6) // 6
        return peak >> WEIGHT_BITS

    def learn(self, trust: int) -> bool:
        """Takes the last tick as healthy. True if the model has just changed beyond comparison."""
        fit, count = self.fit, self.term_count
        terms = fit.terms
        if not self.cycles:
            # Smoothed first, or the fit would explain the controller's reply to noise rather than the plant.
            ticks = min(self.learned_ticks + 1, _SMOOTHING_TICKS)
            for at in range(count + 1):
                self.smoothed[at] += ((terms[at] << 4) - self.smoothed[at]) // ticks
                terms[at] = self.smoothed[at] >> 4
        elif trust < FULL_TRUST:
            for at in range(count + 1):
                terms[at] = (terms[at] * trust + FULL_TRUST // 2) // FULL_TRUST
        fit.add(count)
        widen(self.ambient_seen, self.ambient)
        self.longest_frost_ticks = max(self.longest_frost_ticks, self.frost_ticks)
        self.learned_ticks += 1
        if self.learned_ticks % REFIT_TICKS != FIRST_FIT_TICKS or not self.refit():
            return False
        if self.fits == 1:
            fit.forget()  # with no model yet, nothing kept an unflagged door or defrost out of these sums
        return self.fits <= _ROUGH_FITS or self.fits == _SETTLED_FIT

    def refit(self) -> bool:
        solved = self.fit.solve(self.term_count)
        if solved:
            self.fits += 1
        return solved


def widen(seen: "list[int]", value: int):
    """`seen` is the lowest and the highest so far, or empty."""
    seen[:] = [min(seen[0], value), max(seen[1], value)] if seen else [value, value]


def beyond(seen: "list[int]", value: int) -> int:
    if not seen or seen[0] <= value <= seen[1]:
        return 0
    return max(value - seen[1], seen[0] - value)
