"""Turns a node's boots and uptimes into one run of elapsed seconds, and into dates where those are known."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

NODE_EPOCH = datetime(2020, 1, 1, tzinfo=UTC)

BootKey = tuple[int, int]
"""A journal's row in the store, and a boot's number in that journal."""


def from_wall_s(wall_s: float) -> datetime:
    return NODE_EPOCH + timedelta(seconds=wall_s)


def to_wall_s(moment: datetime) -> int:
    """A time with no zone is taken as UTC."""
    return round((moment.replace(tzinfo=moment.tzinfo or UTC) - NODE_EPOCH).total_seconds())


@dataclass(frozen=True, slots=True)
class Boot:
    start_s: int
    """Elapsed time at uptime 0. Time switched off counts only between boots that both have a date."""
    end_s: int
    first_wall_s: int | None
    """The date at uptime 0 by the boot's first clock setting, which also dates what came before it."""
    last_wall_s: int | None

    def date(self, uptime_s: float, boot_wall_s: int | None) -> datetime | None:
        """`boot_wall_s` is the setting in force when the record was made."""
        wall_s = self.first_wall_s if boot_wall_s is None else boot_wall_s
        return None if wall_s is None else from_wall_s(wall_s + uptime_s)


def place_boots(clocks: Iterable[tuple[int, int, int | None, int]]) -> dict[BootKey, Boot]:
    """Takes rows of the `clocks` table. Returns the boots in order."""
    last_s: dict[BootKey, int] = defaultdict(int)
    settings: dict[BootKey, list[int]] = defaultdict(list)
    for journal, boot, boot_wall_s, uptime_s in sorted(clocks, key=lambda row: row[3]):
        last_s[journal, boot] = uptime_s
        settings[journal, boot] += [] if boot_wall_s is None else [boot_wall_s]

    # Journals go by date where they all have one, and otherwise in the order in which they were stored.
    dates = {key[0]: settings[key][-1] for key in sorted(last_s) if settings[key]}
    all_dated = all(journal in dates for journal, _ in last_s)
    boots, end_s, origin_wall_s = {}, -1, None
    for key in sorted(last_s, key=lambda key: (dates[key[0]] if all_dated else 0, key)):
        walls, start_s = settings[key] or [None], end_s + 1
        if walls[-1] is not None:
            start_s = start_s if origin_wall_s is None else max(start_s, walls[-1] - origin_wall_s)
            origin_wall_s = walls[-1] - start_s
        end_s = start_s + last_s[key]
        boots[key] = Boot(start_s, end_s, walls[0], walls[-1])
    return boots
