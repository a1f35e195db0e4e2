"""Journals written by the node's own code, and ways to bring them into a store."""

import struct

from coldtwin.journal.intake import Download
from coldtwin_node.journal import Journal
from coldtwin_node.journal.sealing import Key
from coldtwin_node.samples import MISSING

KEY = Key(bytes.fromhex("c01d7719"), bytes(range(32)))
NODE = "c01d7719"
WALL_S = 220_924_800  # 2027-01-01 00:00 UTC
CONTAINER = "MSKU1234565"


def reading(at_s, air_cdeg=None):
    wobble = at_s * 7919 // 60 % 41
    air_cdeg = -1800 + wobble if air_cdeg is None else air_cdeg
    return [
        at_s,
        air_cdeg,
        -2100 - 3 * wobble,
        2500 + wobble,
        -1800,
        1000 * (wobble > 20),
        0,
        MISSING,
        -1790,
        1000,
    ]


def waveform(peak_counts, frames=40):
    counts = [peak_counts * (-1) ** n // (1 + abs(n // 3 - 5)) for n in range(3 * frames)]
    return struct.pack(f">{len(counts)}h", *counts)


def record_minutes(journal, first, stop):
    for minute in range(first, stop):
        journal.add_reading(reading(60 * minute))
        while journal.write_due(60 * minute):
            pass


def small_journal(folder, key=KEY, hours=3):
    """Something in every chain: five events, of which three are alerts."""
    journal = Journal(str(folder), key, 500_000)
    journal.boot_wall_s = WALL_S
    journal.add_event("boot", 0, 0, {"runtime": "micropython", "reason": "power_on"})
    journal.add_event("trip", 0, 0, {"container": CONTAINER, "setpoint_cdeg": -1800})
    journal.add_event("impact", 100, 250, {"peak_mg": 4200, "clipped": False}, waveform(8600))
    journal.add_event("impact", 200, 5, {"peak_mg": 2100, "clipped": False}, waveform(4300))
    record_minutes(journal, 0, 60 * hours)
    journal.add_event("fault", 3600 * hours, 0, {"cause": "weak_cooling", "confidence": "high"})
    journal.flush()
    return journal


def pull(journal, store, keys=(KEY,), piece=500, stop_after=None):
    """Returns the receipt (None if cut short) and how many bytes were fetched."""
    index = journal.read("index", 0, 1 << 16)[0]
    download, fetched = Download(store, keys, index), len(index)
    while wanted := download.wanted():
        for name, start, end, _ in wanted:
            for offset in range(start, end, piece):
                if stop_after is not None and fetched >= stop_after:
                    return None, fetched
                data = journal.read(name, offset, piece)[0]
                fetched += len(data)
                download.receive(name, offset, data)
    return download.finish(), fetched


def contents(store):
    events = [(event.uid, event.to_json(), event.waveform) for event in store.events(NODE)]
    return events, store.readings(NODE).rows.tolist(), store.journals(NODE)
