"""How large a loss must be, and how long it must last, given all that makes the twin less certain."""

from coldtwin_node.samples import DEFROST, DOOR, MISSING
from coldtwin_node.thermal.evidence import HALF_HOUR, HOUR, LONGEST, MINUTES, TEN_MINUTES
from coldtwin_node.thermal.twin import AIR, COIL, DROP, DUTY, RETURN, SPLIT
from coldtwin_node.thermal.views import FEW_SAMPLES, MANY_SAMPLES, SLOWEST_FOR_CYCLES_S
from coldtwin_node.viper import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from coldtwin_node.thermal.activity import Activity
    from coldtwin_node.thermal.cooling import Cooling
    from coldtwin_node.thermal.evidence import Upset
    from coldtwin_node.thermal.twin import Twin

DEAD_PM = const(750)  # a loss this large is no cooling at all
RECOVERING_PM = const(30)  # of extra load
LONGEST_DOOR_S = const(1080)
LONGEST_HEAT_S = const(2700)  # of a defrost that has no flag

# A span's limit is a floor plus so many tenths of the unit's healthy scatter. A day is too short to show the
# scatter over the long spans, so they borrow a short one's.
_SCATTER_OF = (MINUTES, TEN_MINUTES, TEN_MINUTES, HALF_HOUR, TEN_MINUTES)
_LIMITS: "dict[int | None, tuple[tuple[int, ...], ...]]" = {
    # floors, tenths of scatter, and the per cents added of: passing doubt, novelty, extra load
    AIR: ((16, 5, 5, 7, 34), (76, 52, 35, 22, 35), (150, 160, 5)),
    COIL: ((7, 5, 6, 4, 36), (69, 48, 39, 27, 30), (90, 100, 4)),
    SPLIT: ((12, 7, 10, 9, 32), (45, 50, 28, 21, 30), (110, 90, 20)),
    RETURN: ((12, 10, 8, 10, 40), (42, 42, 42, 22, 35), (350, 110, 45)),
    DROP: ((68, 36, 44, 30, 42), (60, 52, 22, 15, 4), (100, 150, 10)),
    DUTY: ((0, 0, 0, 90, 70), (0, 0, 0, 14, 4), (100, 200, 100)),
}
_PASSING_TENTHS = (10, 10, 7, 6, 3)  # of what passes in an hour or so, that each span feels
# With fewer samples, less is known of when the compressor switched, and the probes' digits show.
_FEW_SAMPLES_PM: "dict[int | None, int]" = {AIR: 350, COIL: 400}  # more for each limit
_FEW_SAMPLES_OTHER_PM = const(150)
_SLOW_PM = const(1000)
# Where the gauge runs, it finds a small loss more surely than the spans can.
_GAUGED_PM = (0, 250, 250, 250, 0)
_LONG_REST_S = const(1200)  # after which a short span holds only a tick or two of cooling
_LONG_REST_PM = const(500)

# What is added to every limit.
_UNTRAINED_PM = const(300)
_AMPLE_S = const(15 * 3600)  # a twin that was taught for less is trusted less
_UNTAUGHT_S_PER_PM = const(800)
_UNMEASURED_TICKS_PER_PM = const(20)  # and so is a scatter from less than the usual stretch
_UNSEEN_FROST_PM = const(10)
_LIGHT_LOAD_PM = const(150)

# And to the longest span's, or in part to the others.
_NO_AMBIENT_PM = const(70)
_NEW_NORM_PM = const(16)  # once strength is measured from another setpoint's

# A gradual loss is confirmed by ticks over its limit.
_CONFIRMING_TICKS = const(2)
_MORE_IF_WARM_S = const(420)
_MORE_TICKS_IF_SLOW = const(2)
_MORE_TICKS_IF_SLOW_RETURN = const(6)
_DOOR_PM = const(250)
_STILL_AIR_PM = const(20)
_CLEAR_OF_START_S = const(180)

# An abrupt one must outlast what could explain it.
_CALM_AIR_PM = const(150)
_DEAD_WAIT_S = const(120)
_PLAIN_WAIT_S = const(180)
_FAILED_START_WAIT_S = const(300)
_UNSURE_WAIT_S = const(420)
_DOOR_AFTERMATH_S = const(300)
_UNLIKE_A_DOOR_S = const(420)
_WAIT_S_PER_PM = const(2)
_SLOW_WAIT_TICKS = const(8)


def first_span(twin: "Twin", unit: "Activity", standing_in: bool) -> int:
    """The shortest that these signals can be judged over."""
    if twin.view == DUTY:
        return HOUR
    if twin.view == DROP and not standing_in:
        return HALF_HOUR
    return TEN_MINUTES if unit.period_s > SLOWEST_FOR_CYCLES_S else MINUTES


def steady_limit_pm(cooling: "Cooling", unit: "Activity", span: int) -> int:
    """While nothing is new or unsettled."""
    view = cooling.twin.view
    floors_pm, tenths, _ = _LIMITS[view]
    limit_pm = floors_pm[span] + cooling.spans.scatter[_SCATTER_OF[span]] * tenths[span] // 2560
    if unit.period_s > SLOWEST_FOR_CYCLES_S:
        limit_pm += limit_pm * _SLOW_PM // 1000
    elif unit.samples_a_tick < FEW_SAMPLES:
        limit_pm += limit_pm * _FEW_SAMPLES_PM.get(view, _FEW_SAMPLES_OTHER_PM) // 1000
    elif cooling.gauge.is_ready():
        limit_pm += limit_pm * _GAUGED_PM[span] // 1000
        if span <= TEN_MINUTES and unit.usual_rest_s > _LONG_REST_S:
            limit_pm += limit_pm * _LONG_REST_PM // 1000
    return limit_pm


def slack_pm(cooling: "Cooling", unit: "Activity", span: int) -> int:
    """What is added to a span's limit for now."""
    twin, novelty = cooling.twin, cooling.novelty
    passing_pct, novelty_pct, load_pct = _LIMITS[twin.view][2]
    passing_pm = max(unit.unsettled_pm, unit.strayed_pm) * passing_pct + unit.extra_load_pm * load_pct
    if not unit.sees_defrosts():
        passing_pm *= 2
    if unit.samples_a_tick < FEW_SAMPLES and not twin.cycles:  # noisy terms get too little weight
        passing_pm, novelty_pct = 2 * passing_pm, 3 * novelty_pct // 2
    new_pm = novelty.total_pm * novelty_pct // 100 + (0 if twin.has_ambient else _NO_AMBIENT_PM)
    if span == LONGEST:
        new_pm += _NEW_NORM_PM if cooling.spans.anchor_pm else 0
    else:  # the longest span, which this one is compared with, shares most of the error
        new_pm = (new_pm + novelty.new_pm * novelty_pct // 75) // 5
    return _lasting_pm(cooling, unit) + new_pm + passing_pm * _PASSING_TENTHS[span] // 1000


def _lasting_pm(cooling: "Cooling", unit: "Activity") -> int:
    twin = cooling.twin
    taught_s = twin.learned_ticks * unit.period_s
    if twin.cycles and unit.samples_a_tick < FEW_SAMPLES:  # blurred ticks took time, but were not counted
        taught_s = taught_s * 3 // 2
    slack_pm = max(_AMPLE_S - taught_s, 0) // _UNTAUGHT_S_PER_PM + (0 if cooling.trained else _UNTRAINED_PM)
    slack_pm += (unit.scatter_ticks - cooling.spans.scatter_ticks) // _UNMEASURED_TICKS_PER_PM
    if not unit.sees_defrosts():
        slack_pm += _UNSEEN_FROST_PM
    if twin.view in (SPLIT, RETURN):  # a probe's digit, and a per cent of share, are much of a light load
        usual_share_pm = cooling.usual_swing >> 10
        coarse_pm = unit.coarse_pm() + max(_LIGHT_LOAD_PM - usual_share_pm, 0) * 2 // 5
        slack_pm += coarse_pm if unit.samples_a_tick < FEW_SAMPLES else coarse_pm // 3
    return slack_pm


def confirming_ticks(cooling: "Cooling", tick: "Sequence[int]", unit: "Activity") -> int:
    twin, sees_doors = cooling.twin, tick[DOOR] != MISSING
    air_is_still = unit.strayed_pm < _STILL_AIR_PM and not (twin.cycles and cooling.novelty.warm_ticks)
    best_signals = sees_doors and twin.view == COIL and unit.samples_a_tick >= MANY_SAMPLES
    if best_signals and air_is_still and unit.running_s >= _CLEAR_OF_START_S:
        return 1
    ticks = _CONFIRMING_TICKS
    if not sees_doors:
        door_could_pass = twin.view == AIR or unit.samples_a_tick < FEW_SAMPLES
        ticks += door_could_pass
        # Slow samples are too noisy for a door to be an upset, so it shows as a sudden large loss.
        sudden = (
            twin.view == AIR
            and unit.samples_a_tick < FEW_SAMPLES
            and cooling.spans.loss_pm[MINUTES] > _DOOR_PM
        )
        if sudden or not air_is_still:
            ticks += _MORE_IF_WARM_S // unit.period_s
    if unit.period_s > SLOWEST_FOR_CYCLES_S:
        ticks += _MORE_TICKS_IF_SLOW_RETURN if twin.view == RETURN else _MORE_TICKS_IF_SLOW
    return ticks


def upset_wait_s(upset: "Upset", twin: "Twin", tick: "Sequence[int]", unit: "Activity") -> int:
    """How long an upset must last before no door or defrost could explain it."""
    if not upset.is_heat:
        wait_s = _loss_wait_s(upset, twin, tick, unit)
    elif tick[DEFROST] == MISSING:
        wait_s = LONGEST_HEAT_S
    elif tick[DOOR] == MISSING:
        wait_s = LONGEST_DOOR_S + _DOOR_AFTERMATH_S
    else:
        wait_s = _UNSURE_WAIT_S
    if upset.is_repeat:
        wait_s += unit.extra_load_pm
    else:
        wait_s += _WAIT_S_PER_PM * (unit.unsettled_pm + (unit.extra_load_pm if upset.is_heat else 0))
    if unit.period_s > SLOWEST_FOR_CYCLES_S:
        return max(wait_s, _SLOW_WAIT_TICKS * unit.period_s)
    return wait_s


def _loss_wait_s(upset: "Upset", twin: "Twin", tick: "Sequence[int]", unit: "Activity") -> int:
    sees_doors, dead = tick[DOOR] != MISSING, upset.loss_pm >= DEAD_PM
    air_is_calm = unit.strayed_pm < _CALM_AIR_PM
    # A door adds load, which a supply probe tells from lost cooling once the first rush is over.
    if sees_doors or upset.is_repeat or (twin.needs_supply and (dead or air_is_calm)):
        if tick[DEFROST] != MISSING and (sees_doors or twin.cycles or air_is_calm):
            return _DEAD_WAIT_S if dead and twin.cycles else _PLAIN_WAIT_S
        return _UNSURE_WAIT_S
    # Few doors open just as the compressor starts, or let in just as much heat as it removes.
    if upset.began_with_start:
        return _FAILED_START_WAIT_S if dead and twin.air_1 >= twin.air_2 else _UNSURE_WAIT_S
    return LONGEST_DOOR_S - (_UNLIKE_A_DOOR_S if dead else 0)
