import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from coldtwin.errors import InputError
from coldtwin.journal.files import import_path
from coldtwin.store import Store
from coldtwin_node.journal import Journal
from coldtwin_node.samples import TIME
from support.journals import CONTAINER, KEY, NODE, WALL_S, pull, record_minutes, small_journal


def boot(folder, wall_s=None):
    journal = Journal(str(folder), KEY, 500_000)
    journal.boot_wall_s = wall_s
    journal.add_event("boot", 0, 0, {})
    return journal


def set_clock(journal, at_s, boot_wall_s):
    journal.boot_wall_s = boot_wall_s
    journal.add_event("clock_set", at_s, 0, {})


def fetch(journal, store):
    journal.flush()
    pull(journal, store)
    return store.events(NODE), store.readings(NODE)


def test_a_clock_set_later_dates_its_own_boot_and_no_other(tmp_path, store):
    first = boot(tmp_path / "flash")
    record_minutes(first, 0, 10)
    first.flush()
    second = boot(tmp_path / "flash")
    record_minutes(second, 0, 70)
    set_clock(second, 4200, WALL_S)
    events, readings = fetch(second, store)
    times = [event.time and event.time.isoformat() for event in events]
    assert times == [None, "2027-01-01T00:00:00+00:00", "2027-01-01T01:10:00+00:00"]
    assert np.isnan(readings.wall_s[:10]).all()
    assert list(readings.wall_s[10:] - WALL_S) == list(range(0, 4200, 60))
    assert (np.diff(readings.rows[:, TIME]) > 0).all()


def test_a_clock_change_applies_from_its_moment_even_inside_a_block(tmp_path, store):
    journal = boot(tmp_path / "flash", WALL_S)
    record_minutes(journal, 0, 20)
    set_clock(journal, 1170, WALL_S - 3600)
    record_minutes(journal, 20, 70)
    _, readings = fetch(journal, store)
    assert list(readings.wall_s - WALL_S - readings.rows[:, TIME]) == [0] * 20 + [-3600] * 50


def test_time_switched_off_counts_between_dated_boots(tmp_path, store):
    boot(tmp_path / "flash", WALL_S).flush()
    events, _ = fetch(boot(tmp_path / "flash", WALL_S + 86400), store)
    assert [event.elapsed_s for event in events] == [0, 86400]


def test_acknowledgements_reach_their_alerts_and_the_summary(tmp_path, store):
    journal = small_journal(tmp_path / "flash")
    journal.add_event("ack", 11_000, 0, {"alert": 2, "by": "deck"})
    events, _ = fetch(journal, store)
    assert [event.acknowledged_by for event in events if event.is_alert] == [None, "deck", None]
    assert store.summary(NODE).unacknowledged == {"impact": 1, "fault": 1}
    journal.add_event("ack", 11_001, 0, {"through": 3, "by": "office"})
    events, _ = fetch(journal, store)
    assert [event.acknowledged_by for event in events if event.is_alert] == ["office", "deck", "office"]
    assert store.summary(NODE).unacknowledged == {}


def test_a_fault_stands_until_its_recovery(tmp_path, store):
    journal = small_journal(tmp_path / "flash")
    journal.add_event("fault", 11_000, 0, {"cause": "wrong_setpoint"})
    journal.add_event("recovery", 12_000, 0, {"cause": "wrong_setpoint"})
    fetch(journal, store)
    assert [alarm["values"]["cause"] for alarm in store.summary(NODE).standing] == ["weak_cooling"]


def test_an_update_is_a_new_alert_of_the_standing_fault(tmp_path, store):
    journal = small_journal(tmp_path / "flash")
    journal.add_event("ack", 11_000, 0, {"through": 3, "by": "deck"})
    journal.add_event("fault_update", 12_000, 0, {"cause": "no_cooling"})
    fetch(journal, store)
    summary = store.summary(NODE)
    assert (journal.sequence, summary.unacknowledged) == (4, {"fault_update": 1})
    assert [alarm["type"] for alarm in summary.standing] == ["fault", "fault_update"]
    journal.add_event("recovery", 13_000, 0, {"cause": "weak_cooling"})
    fetch(journal, store)
    assert store.summary(NODE).standing == []


def test_a_mark_remembers_how_far_a_consumer_got(tmp_path, store):
    fetch(small_journal(tmp_path / "flash"), store)
    first, *rest = store.alerts_after_mark("broker")
    store.set_mark("broker", first.id)
    assert store.alerts_after_mark("broker") == rest and len(rest) == 2


def test_a_node_is_found_by_id_or_container(tmp_path, store):
    fetch(small_journal(tmp_path / "flash"), store)
    for name in (NODE.upper(), NODE[:4], f"ct-{NODE}", CONTAINER, "msku 123456-5"):
        assert [trip.node for trip in store.find(name)] == [NODE]
    with pytest.raises(InputError, match=f"Its nodes: {NODE}"):
        store.find("'; DROP TABLE nodes; --")


def test_several_writers_may_open_a_new_store_at_once(tmp_path):
    small_journal(tmp_path / "flash")

    def work(_):
        with Store(tmp_path / "shared") as store:
            return import_path(store, [KEY], tmp_path / "flash").new_blocks

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(work, range(6))) == 10


def test_the_store_is_private(store):
    assert stat.S_IMODE(store.path.stat().st_mode) == 0o600


def test_another_database_or_a_newer_store_is_left_alone(tmp_path, store):
    store.close()
    for path, script, message in (
        (tmp_path / "other", "CREATE TABLE mine (x)", "some other database"),
        (store.path, "PRAGMA user_version = 2", "newer coldtwin"),
    ):
        db = sqlite3.connect(path)
        db.executescript(script)
        db.close()
        before = path.read_bytes()
        with pytest.raises(InputError, match=message):
            Store(path)
        assert path.read_bytes() == before
