import time

from coldtwin.keys import new_key
from coldtwin.store import Store
from coldtwin.store.timeline import NODE_EPOCH
from coldtwin_node.journal import Journal
from support.journals import pull, record_minutes

# In the order of need: container, hours since it started, minutes of readings, events, level.
FLEET = [
    ("warm", 2, 70, ["fault", "excursion"], "act"),
    ("failing", 2, 70, ["fault"], "act"),
    ("dropped", 2, 70, ["free_fall"], "act"),
    ("recovered", 2, 70, ["fault", "recovery"], "look"),
    ("<b>mute", 2, 0, [], "unknown"),
    ("new trip", 2, 70, ["trip"], "unknown"),
    ("stale", 100, 70, [], "unknown"),
    ("undated", None, 70, [], "unknown"),
    ("ahead", -50, 70, [], "unknown"),
    ("healthy", 2, 70, [], "clear"),
]


def test_nodes_are_ranked_by_need_and_silence_is_not_health(coldtwin, tmp_path):
    now_s = int(time.time() - NODE_EPOCH.timestamp())
    with Store() as store:
        for number, (container, hours, minutes, kinds, _) in enumerate(FLEET):
            key = new_key(f"{(9, 8, 10, 7, 2, 3, 4, 5, 6, 1)[number]:08x}")
            journal = Journal(str(tmp_path / str(number)), key, 500_000)
            journal.boot_wall_s = hours and now_s - 3600 * hours
            journal.add_event("boot", 0, 0, {"container": container})
            record_minutes(journal, 0, minutes)
            for at_s, kind in enumerate(kinds, 60 * minutes):
                journal.add_event(kind, at_s, 0, {"container": container})
            journal.flush()
            pull(journal, store, [key])
    ranked = coldtwin("report", "--json").records
    assert [(row["container"], row["level"]) for row in ranked] == [(row[0], row[-1]) for row in FLEET]
    page = (tmp_path / "fleet.html").read_text()
    assert page.index("<b>warm") < page.index("&lt;b&gt;mute") < page.index("<b>healthy")


def test_a_clipped_impact_is_shown_as_a_lower_bound(coldtwin, tmp_path):
    key = new_key()
    journal = Journal(str(tmp_path / "journal"), key, 500_000)
    journal.add_event("impact", 5, 0, {"peak_mg": 16_000, "clipped": True})
    journal.flush()
    with Store() as store:
        pull(journal, store, [key])
    coldtwin("report", "--fleet")
    assert "at least 16.0 g</td>" in (tmp_path / "fleet.html").read_text()


def test_a_blow_on_an_earlier_trip_is_not_laid_to_this_container(coldtwin, store, tmp_path):
    key = new_key()
    journal = Journal(str(tmp_path / "journal"), key, 500_000)
    journal.add_event("free_fall", 4, 0, {})
    journal.add_event("impact", 5, 0, {"severity": "severe"})
    journal.add_event("trip", 60, 0, {"container": "CSQU3054383"})
    journal.add_event("free_fall", 70, 0, {})
    journal.flush()
    pull(journal, store, [key])
    (row,) = coldtwin("report", "--fleet", "--json").records
    assert (row["level"], row["reasons"][:2]) == ("act", ["Severe impact on an earlier trip", "Free fall"])
