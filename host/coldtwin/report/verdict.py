"""The first thing a reader sees: what happened, how bad it was, and what could not be checked."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from coldtwin.events import Event
from coldtwin.report import words
from coldtwin.report.measures import Measures, spell_of
from coldtwin.report.trip import Trip
from coldtwin.store.episodes import Episode, episodes, first_warning
from coldtwin.wording import describe

LEVELS = {"act": "Needs action", "look": "Worth a look", "unknown": "Cannot tell", "clear": "Nothing found"}
"""From worst to best."""

_ENOUGH_COVERAGE = 0.9
_LONGEST_GAP_S = 6 * 3600  # An unplugged box can leave its limits in this time, however long the trip is.
_MOST_FAULTS = 3
_FAULT = "cooling fault"
_EXCURSION = "air outside its limits"


class Finding(NamedTuple):
    level: str
    headline: str
    text: str
    check: str = ""
    lead_in: str = ""


class Tile(NamedTuple):
    label: str
    value: str
    note: str
    level: str = ""


@dataclass(frozen=True)
class Verdict:
    level: str
    headline: str
    findings: list[Finding]
    tiles: list[Tile]
    unchecked: list[str]


def judge(trip: Trip, measures: Measures) -> Verdict:
    found = [
        *_journal(trip),
        *_faults(trip),
        *_excursions(trip),
        *_impacts(trip),
        *_other_alerts(trip),
        *_blindness(trip, measures),
    ]
    found.sort(key=lambda finding: list(LEVELS).index(finding.level))
    level = found[0].level if found else "clear"
    headlines = list(
        dict.fromkeys(finding.headline for finding in found if finding.level in (level, "unknown"))
    )
    headline = "; ".join(headlines[:3]) or "no alerts from the checks that ran"
    if warning := first_warning(trip.events):
        lead = words.duration(warning[1].elapsed_s - warning[0].elapsed_s)
        others = [each for each in headlines if each not in (_FAULT, _EXCURSION)]
        headline = "; ".join([f"{_FAULT}, reported {lead} {_which_alarm(trip, warning[1])}", *others[:2]])
    return Verdict(
        level, words.sentence(headline)[:-1], found, _tiles(trip, measures), _unchecked(trip, measures)
    )


def _of_type(trip: Trip, kind: str) -> list[Event]:
    return [event for event in trip.events if event.type == kind]


def _journal(trip: Trip) -> list[Finding]:
    if not any(journal.problems for journal in trip.journals):
        return []
    text = "Part of the record is missing or was altered; see Integrity. What is shown here did verify."
    return [Finding("act", "the journal did not verify in full", text)]


def _faults(trip: Trip) -> list[Finding]:
    """Those that still stand are shown first, if not all fit."""
    every = episodes(trip.events, "fault")
    found = []
    for fault in sorted(every, key=lambda fault: fault.end is not None)[:_MOST_FAULTS]:
        said = describe(fault.start.type, fault.start.values())
        text = " ".join([words.sentence(said.detail), *_changes(trip, fault), words.outcome(trip, fault)])
        lead_in = f"{said.title}, {words.when(trip, fault.start)}"
        level, check = ("look", "") if fault.end else ("act", said.check)
        found.append(Finding(level, _FAULT, text, check, lead_in))
    if len(every) > _MOST_FAULTS:
        found.append(Finding("look", _FAULT, f"Alerts lists all {len(every):,} faults."))
    return found


def _changes(trip: Trip, fault: Episode) -> list[str]:
    """Of updates that say the same, the latest."""
    latest = {describe(update.type, update.values()).title: update for update in fault.updates}
    return [
        f"{title} ({words.when(trip, update)})."
        for title, update in sorted(latest.items(), key=lambda pair: pair[1].elapsed_s)
    ]


def _excursions(trip: Trip) -> list[Finding]:
    """The longest stands for them all."""
    every = episodes(trip.events, "excursion")
    if not every:
        return []
    longest = max(every, key=lambda excursion: spell_of(trip, excursion).duration_s)
    said = words.whole_excursion(trip, longest)
    among = f" It was the longest of {len(every):,} temperature alarms." if len(every) > 1 else ""
    if longest.end and not every[-1].end:
        among += f" The last, of {words.when(trip, every[-1].start)}, {words.unended(trip)}."
    lead_in = f"{said.title}, {words.when(trip, longest.start)}"
    return [Finding("act", _EXCURSION, said.detail + among, lead_in=lead_in)]


def _which_alarm(trip: Trip, alarm: Event) -> str:
    """A warning must not seem to have come before alarms that it did not."""
    return f"before the {'' if alarm is _of_type(trip, 'excursion')[0] else 'next '}temperature alarm"


def _impacts(trip: Trip) -> list[Finding]:
    impacts = _of_type(trip, "impact")
    if not impacts:
        return []
    severe = [impact for impact in impacts if impact.fields.get("severity") == "severe"]
    worst = max(severe or impacts, key=words.peak_g)
    said = describe("impact", worst.values())
    among = f" It was the worst of {len(impacts):,}." if len(impacts) > 1 else ""
    text, lead_in = words.sentence(said.detail) + among, f"{said.title}, {words.when(trip, worst)}"
    headline = f"{said.title.lower()} of {words.peak(worst)}"
    return [Finding("act" if severe else "look", headline, text, said.check if severe else "", lead_in)]


def _other_alerts(trip: Trip) -> list[Finding]:
    by_title: dict[str, list[Event]] = {}
    for event in trip.events:
        if event.is_alert and event.type not in ("fault", "fault_update", "excursion", "impact"):
            by_title.setdefault(describe(event.type, event.values()).title, []).append(event)
    found = []
    for title, (first, *later) in by_title.items():
        said = describe(first.type, first.values())
        again = f" It came {words.plural(len(later), 'more time')}." if later else ""
        text, lead_in = words.sentence(said.detail) + again, f"{title}, {words.when(trip, first)}"
        found.append(
            Finding("act" if first.type == "free_fall" else "look", title.lower(), text, lead_in=lead_in)
        )
    return found


def _blindness(trip: Trip, measures: Measures) -> list[Finding]:
    """Silence must not look like health."""
    if not trip.expects_temperatures:
        return []
    air = measures.air
    if air is None:
        return [Finding("unknown", "no temperatures were recorded", "Nothing shows how the cargo was kept.")]
    found = []
    if measures.coverage < _ENOUGH_COVERAGE:
        text = f"Air temperature covers only {measures.coverage:.0%} of the trip."
        found.append(Finding("unknown", "much of the trip has no readings", text))
    elif (longest_s := max((gap.duration_s for gap in measures.gaps), default=0)) > _LONGEST_GAP_S:
        text = f"Nothing shows how the cargo was kept for {words.duration(longest_s)} on end."
        found.append(Finding("unknown", "a long gap in the readings", text))
    if not _of_type(trip, "commissioned") and not episodes(trip.events, "fault") and not measures.twin_ran:
        text = "The unit was never compared with a learned healthy state, so a slow fault would not show."
        found.append(Finding("unknown", "cooling health was not assessed", text))
    return found


def _late_twin(trip: Trip, unchecked: Event) -> str | None:
    """Where the twin was not ready after the learning period, but became so."""
    later = [event for event in _of_type(trip, "commissioned") if event.elapsed_s > unchecked.elapsed_s]
    if unchecked.fields.get("reason") != "no_twin" or not later or not later[0].fields.get("twin"):
        return None
    waited = words.duration(later[0].elapsed_s - unchecked.elapsed_s)
    return f"Cooling strength was not judged until {waited} after the learning period."


def _unchecked(trip: Trip, measures: Measures) -> list[str]:
    lines = []
    for event in _of_type(trip, "unchecked"):
        said = describe(event.type, event.values())
        lines.append(_late_twin(trip, event) or words.sentence(said.detail or said.title))
    if measures.air and measures.gaps:
        total, longest = (how(gap.duration_s for gap in measures.gaps) for how in (sum, max))
        lines.append(
            f"No air temperature for {words.duration(total)}, in {words.plural(len(measures.gaps), 'gap')}"
            + (f"; the longest lasted {words.duration(longest)}." if len(measures.gaps) > 1 else ".")
        )
    if measures.air and not measures.air.judged_s:
        lines.append("No setpoint or limits are known, so time out of range was not worked out.")
    if not trip.expects_temperatures:
        lines.append("Temperatures and cooling: this recording holds only motion.")
    if not trip.watches_motion:
        lines.append(
            "Impacts: no accelerometer is fitted." if trip.node else "Impacts: this recording has no motion."
        )
    elif measures.deaf_s >= 1:
        lines.append(f"Impacts, for {words.duration(measures.deaf_s)} in which no motion was sampled.")
    named = [(at_s, booking["container"]) for at_s, booking in trip.bookings if booking.get("container")]
    for (_, earlier), (at_s, later) in pairwise(named):
        if earlier != later:
            lines.append(
                f"Which box the node was in before {words.moment(trip, at_s)}: "
                f"the number was changed then from {earlier} to {later}, with no new trip."
            )
    if trip.undated_restarts:
        restarts = words.plural(trip.undated_restarts, "restart")
        lines.append(f"How long the node was off at {restarts}, for want of a date on both sides.")
    for chain in (chain for journal in trip.journals for chain in journal.chains if chain.expired):
        lines.append(
            f"{words.plural(chain.expired, 'block')} of {chain.name}, dropped for room before any download."
        )
    return list(dict.fromkeys(lines))


def _tiles(trip: Trip, measures: Measures) -> list[Tile]:
    tiles = []
    if trip.expects_temperatures:
        tiles += [_warning_tile(trip, measures), *_air_tiles(measures)]
    if trip.node or trip.watches_motion:
        tiles.append(_impact_tile(trip, measures))
    if trip.node:
        problems = sum(len(journal.problems) for journal in trip.journals)
        blocks = words.plural(
            sum(chain.verified for each in trip.journals for chain in each.chains), "sealed block"
        )
        tiles.append(
            Tile("Journal", "Incomplete" if problems else "Verified", blocks, "act" if problems else "")
        )
    return tiles


def _warning_tile(trip: Trip, measures: Measures) -> Tile:
    if warning := first_warning(trip.events):
        lead_s = warning[1].elapsed_s - warning[0].elapsed_s
        return Tile("Early warning", words.duration(lead_s), _which_alarm(trip, warning[1]), "act")
    faults, alarms = len(episodes(trip.events, "fault")), _of_type(trip, "excursion")
    if alarms:
        return Tile("Early warning", "None", "no fault stood at the temperature alarm", "look")
    if faults:
        return Tile("Early warning", words.plural(faults, "fault"), "and no temperature alarm", "look")
    return Tile(
        "Cooling faults", "None" if measures.air else "Unknown", "reported" if measures.air else "no readings"
    )


def _air_tiles(measures: Measures) -> list[Tile]:
    air = measures.air
    if air is None:
        return [Tile("Air temperature", "Unknown", "no readings")]
    outside_s = air.above_s + air.below_s
    outside = Tile("Out of range", "Unknown", "no limits are known")
    if air.judged_s:
        share = f"{100 * outside_s / air.judged_s:.1f} % of the time measured"
        if air.defrosting_s:
            part = "all" if air.defrosting_s == outside_s else words.duration(air.defrosting_s)
            share = f"{part} of it around defrosts"
        outside = Tile("Out of range", words.duration(outside_s) if outside_s else "Never", share)
    extremes = f"air {words.celsius(air.lowest_c)[:-3]} to {words.celsius(air.highest_c)}"
    return [outside, Tile("Mean kinetic", words.celsius(air.mean_kinetic_c), extremes)]


def _impact_tile(trip: Trip, measures: Measures) -> Tile:
    length_s, impacts = trip.end_s - trip.start_s, _of_type(trip, "impact")
    watched_s = length_s - measures.deaf_s if trip.watches_motion else 0
    partly = (
        f"in {words.duration(watched_s)} watched" if watched_s < _ENOUGH_COVERAGE * length_s else "recorded"
    )
    if impacts:
        worst = max(impacts, key=words.peak_g)
        level = "act" if worst.fields.get("severity") == "severe" else ""
        return Tile(
            "Worst impact", words.peak(worst).replace("at least", "≥"), f"of {len(impacts):,} {partly}", level
        )
    return Tile("Impacts", "None", partly) if watched_s > 0 else Tile("Impacts", "Unknown", "not watched")
