"""Brings a snapshot of what an earlier release learned up to date.

A snapshot holds each part's values in the order of their names, so those of version 1 are listed here.
"""

from array import array

from coldtwin_node.samples import MISSING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_METHOD = (
    "causes clear_s cooling cooling_pm defrosts expected_cdeg heard holding learned_s learning level_cdeg "
    "pattern reported_loss_pm return_probe starts supply_probe unit wrong_setpoint_s"
)
_ACTIVITY = (
    "coarse_pm coldest_air defrost_s duty_ppm excused extra_load_pm frost_s has_defrosted hold_s "
    "last_share mean_air memory_ticks new_setpoint_cdeg part_load_ticks period_s resting_s running_s "
    "same_ticks samples_a_tick scatter_ticks setpoint_cdeg setpoint_moved_ck silent_s steady_ticks "
    "stillness stops strayed_pm unsettled_pm usual_rest_s usual_stray was_calm"
)
_COOLING = (
    "flat_out heat judged_ticks mean_effect mean_shortfall mended_below_pm noise novelty other_pace_ticks "
    "over_ticks period_s single spans stood_in surprise taught_starts trained twin upset usual_duty_ppm "
    "usual_heat usual_load usual_swing"
)
_SPANS = "anchor_pm backlash_pm due loss_pm lost scatter scatter_ticks ticks"
_UPSET = (
    "active age_s began_with_start calm_ticks is_heat is_repeat last_effect lasted_s loss_pm lowest_effect"
)
_TWIN = (
    "air_1 air_2 air_3 air_over_120 air_over_2 air_over_20 air_over_6 ambient ambient_over_20 "
    "ambient_seen cycles drop_1 drop_2 drop_over_3 effect expected_cdeg fit fits frost_ticks has_ambient "
    "late_1 late_2 learned_ticks longest_frost_ticks needs_supply share_1 share_2 share_over_2 "
    "share_over_6 shortfall smoothed term_count usual_air usual_ambient view"
)

# Where each term of a fit went, and then its target, by how many terms it had.
_PLACES = {
    0: (0,),
    1: (0, 1),
    6: (0, 1, 2, 3, 4, 5, 9),
    19: (0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 14, 16, 17, 18, 19, 20, 21, 22, 23, 24),
}
_TERMS = 25
_SMOOTHED = 10
_HUGE = 1 << 20
_SLOW_VIEWS = (4, 5)


def upgraded(stored: "list[Any]") -> "list[Any]":
    version, name, excursions, state = stored
    if name == "default":
        state = _from_version_2(_from_version_1(state) if version == 1 else state)
    return [3, name, excursions, state]


def _from_version_2(state: "list[Any]") -> "list[Any]":
    """The gauge comes second among the cooling's parts. It has no values yet, and learns as the trip goes."""
    _named(_METHOD, state)["cooling"].insert(1, [])
    return state


def _from_version_1(state: "list[Any]") -> "list[Any]":
    method = _named(_METHOD, state)
    unit, cooling = _named(_ACTIVITY, method["unit"]), _named(_COOLING, method["cooling"])
    spans, upset = _named(_SPANS, cooling["spans"]), _named(_UPSET, cooling["upset"])
    del unit["coarse_pm"], spans["backlash_pm"]
    spans.update(scatter=spans["scatter"][:3], before_move_pm=0)
    upset.update(paused_ticks=upset["calm_ticks"], resting_effect=upset.pop("lowest_effect"), spell_s=0)
    load = {name: cooling.pop(name) for name in ("heat", "usual_heat", "usual_load", "usual_duty_ppm")}
    load.update(longest_run_s=0, rested_air=unit["coldest_air"])
    twin = _named(_TWIN, cooling["twin"])
    if twin["view"] in _SLOW_VIEWS and not cooling["stood_in"]:  # which no longer time upsets
        upset.update(active=False, age_s=0)
    cooling.update(load=_listed(load), spans=_listed(spans), upset=_listed(upset), twin=_twin(twin))
    method.update(unit=_listed(unit), cooling=_listed(cooling))
    return _listed(method)


def _twin(twin: "dict[str, Any]") -> "list[Any]":
    """The new terms get no weight, so it predicts what it did. It goes on learning the old ones."""
    places = _PLACES[twin["term_count"]]
    old_sums, _, old_weights = (array("i", part) for part in twin["fit"])
    sums, weights = array("i", bytes(4 * _TERMS * (_TERMS + 1))), array("i", bytes(4 * _TERMS))
    smoothed, at = [0] * _SMOOTHED, 0
    for row in range(places[-1]):  # as if each had moved hugely to no effect, until its own sums replace this
        sums[row * (row + 3) + 1] = _HUGE
    for old, row in enumerate(places):
        for column in places[: old + 1]:
            to = row * (row + 1) + 2 * column
            sums[to : to + 2] = old_sums[at : at + 2]
            at += 2
        weights[row] = old_weights[old]
        if not twin["cycles"]:
            smoothed[row] = twin["smoothed"][old]
    twin.update(
        fit=[bytes(sums), bytes(4 * _TERMS), bytes(weights)], smoothed=smoothed, term_count=places[-1]
    )
    twin.update(share_3=twin["share_2"], late_3=0, usual_setpoint_cdeg=MISSING)
    return _listed(twin)


def _named(names: str, values: "list[Any]") -> "dict[str, Any]":
    return dict(zip(names.split(), values))


def _listed(part: "dict[str, Any]") -> "list[Any]":
    return [part[name] for name in sorted(part)]
