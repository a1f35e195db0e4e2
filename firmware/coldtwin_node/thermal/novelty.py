"""How far out the twin may be, in thousandths, because the air, weather, load or frost is new to it."""

from coldtwin_node.thermal.twin import DROP, FULL_PM, beyond, widen
from coldtwin_node.viper import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from coldtwin_node.thermal.activity import Activity
    from coldtwin_node.thermal.twin import Twin

NO_RESERVE_PPM = const(900000)  # of duty

_LONG_RUN_S = const(900)
_LOAD_TICKS = const(4)
_LEVEL_TICKS = const(20)  # before the level is known
_SETTLED_PM = const(20)
_WARM_CK = const(25)
_MOST_WARM_TICKS = const(100)
_AIR_PM_PER_K = const(50)
_LOAD_PM = const(200)
_WEATHER_PM_PER_K = const(4)
_UNVARIED_WEATHER_PM_PER_K = const(20)  # more, if it did not vary at all while learning
_VARIED_WEATHER_CK = const(200)  # which halves that
_FROST_TICKS_A_PM = const(10)
_MOST_NOVELTY_PM = const(500)
_MEMORY_S = const(18000)  # that of the longest span
_ELSEWHERE_PM = const(20)
_FOLLOW_LEVEL_S = const(4 * 3600)
_NEW_LEVEL_CK = const(30)  # either side of it counts as seen


class Novelty:
    def __init__(self) -> None:
        self.ticks = self.level = self.load = self.moved_s = self.usual = 0
        self.levels_seen: "list[int]" = []
        self.loads_seen: "list[int]" = []
        self.top = 0  # of the air's usual swing, over its level
        self.warm_ticks = 0  # in a row above that
        self.air_pm = self.total_pm = self.new_pm = 0

    def step(self, twin: "Twin", unit: "Activity", follow: bool, learn: bool):
        if follow:
            if self.ticks != unit.memory_ticks:
                self.ticks = min(self.ticks + 1, unit.memory_ticks)
            losing = unit.duty_ppm > NO_RESERVE_PPM or (
                unit.running_s > _LONG_RUN_S and unit.last_share == FULL_PM
            )
            if twin.air_1 < self.level or not (losing and self.levels_seen):
                self.level += (twin.air_1 - self.level) // self.ticks
            if not twin.cycles:
                self.load += (((twin.effect - twin.shortfall) << 4) - self.load) // min(
                    self.ticks, _LOAD_TICKS
                )
        over = twin.air_1 - self.level
        if learn and self.ticks >= _LEVEL_TICKS and unit.unsettled_pm <= _SETTLED_PM:
            if follow:
                widen(self.levels_seen, self.level)
                widen(self.loads_seen, self.load)
            if unit.unsettled_pm + unit.strayed_pm <= _SETTLED_PM:
                self.top = max(self.top - (self.top >> 8), over)
        warm = over > self.top + (_WARM_CK << 8)
        self.warm_ticks = min(self.warm_ticks + 1, _MOST_WARM_TICKS) if warm else 0

    def review(self, twin: "Twin", unit: "Activity", usual_load: int, elapsed_s: int):
        self.air_pm = total_pm = (beyond(self.levels_seen, self.level) >> 8) * _AIR_PM_PER_K // 100
        if not twin.cycles and twin.view != DROP:
            load_pm = _LOAD_PM if twin.has_ambient and unit.samples_a_tick > 1 else 2 * _LOAD_PM
            total_pm += load_pm * beyond(self.loads_seen, self.load) // max(self.load, usual_load, 16)
        low, high = twin.ambient_seen
        if not low <= twin.ambient <= high:
            # The less the weather varied while learning, the less is known of its effect.
            range_ck = ((high - low) >> 8) + _VARIED_WEATHER_CK
            pm_per_k = _WEATHER_PM_PER_K + _UNVARIED_WEATHER_PM_PER_K * _VARIED_WEATHER_CK // range_ck
            total_pm += (beyond(twin.ambient_seen, twin.ambient) >> 8) * pm_per_k // 100
        if (
            twin.frost_ticks > twin.longest_frost_ticks
            and twin.cycles
            and unit.has_defrosted
            and self.levels_seen
        ):
            total_pm += (twin.frost_ticks - twin.longest_frost_ticks) // _FROST_TICKS_A_PM
        total_pm = min(total_pm, _MOST_NOVELTY_PM)
        self.usual += ((total_pm << 8) - self.usual) // (_MEMORY_S // elapsed_s + 1)
        self.total_pm = max(total_pm, self.usual >> 8)  # the longest span remembers what has passed
        self.new_pm = self.total_pm - (self.usual >> 8)

    def is_elsewhere(self) -> bool:
        return self.air_pm > _ELSEWHERE_PM

    def has_settled_elsewhere(self, steady: bool, elapsed_s: int) -> bool:
        """True once the air has been held at a new level for some hours, which then counts as seen."""
        elsewhere = steady and self.is_elsewhere()
        self.moved_s = max(self.moved_s + (elapsed_s if elsewhere else -2 * elapsed_s), 0)
        if self.moved_s < _FOLLOW_LEVEL_S:
            return False
        self.levels_seen = [self.level - (_NEW_LEVEL_CK << 8), self.level + (_NEW_LEVEL_CK << 8)]
        self.moved_s = 0
        return True
