"""How a report spells durations, moments, temperatures, counts and episodes."""

from dataclasses import replace
from datetime import datetime, timedelta

from coldtwin.events import Event
from coldtwin.report.trip import Trip
from coldtwin.store.episodes import Episode
from coldtwin.wording import Words, describe
from coldtwin.wording import duration as duration


def celsius(value: float) -> str:
    return f"{value:.1f} °C".replace("-", "−")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def date(moment: datetime, seconds: bool = False) -> str:
    return f"{moment.day} {moment:%b %Y, %H:%M}" + (f":{moment:%S}" if seconds else "")


def moment(trip: Trip, elapsed_s: float) -> str:
    known = trip.date_at(elapsed_s)
    return date(known) if known else _undated(elapsed_s - trip.start_s)


def when(trip: Trip, event: Event) -> str:
    """By the clock that was in force, which may have been changed since."""
    seconds = event.type in ("impact", "free_fall")
    return date(event.time, seconds) if event.time else _undated(event.elapsed_s - trip.start_s, seconds)


def _undated(since_start_s: float, seconds: bool = False) -> str:
    since_start_s = max(since_start_s, 0)
    offset = timedelta(seconds=int(since_start_s)) if seconds else duration(since_start_s)
    return f"{offset} in, date unknown"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + "." * (bool(text) and not text.endswith("."))


def unended(trip: Trip) -> str:
    """Of a trouble with no end. Only a node's latest trip says anything about the present."""
    if trip.node and trip.number == trip.count:
        return "still stands"
    return f"had not ended when the {'trip' if trip.node else 'recording'} did"


def outcome(trip: Trip, episode: Episode) -> str:
    if episode.end is None:
        return f"It {unended(trip)}."
    return f"It ended {duration(episode.end.elapsed_s - episode.start.elapsed_s)} later."


def whole_excursion(trip: Trip, episode: Episode) -> Words:
    """The alarm knows only how far the air had got by then. Its end has the true extreme."""
    start, end = episode.start, episode.end
    said = describe(start.type, start.values() | (end.values() if end else {}))
    detail = said.detail if end or not said.detail else f"when the alarm came: {said.detail}"
    return replace(said, detail=f"{sentence(detail)} {outcome(trip, episode)}")


def peak(impact: Event) -> str:
    return f"{'at least ' * bool(impact.fields.get('clipped'))}{peak_g(impact):.1f} g"


def peak_g(impact: Event) -> float:
    return (impact.fields.get("peak_mg") or 0) / 1000
