import random

import pytest

from coldtwin.journal.files import import_path
from coldtwin_node.journal import Journal
from coldtwin_node.journal.sealing import Key
from coldtwin_node.samples import MISSING, SAMPLE_WIDTH, TIME
from support.journals import CONTAINER, KEY, NODE, pull, reading, record_minutes, small_journal, waveform
from support.ranges import range_checked

PICO_W_BYTES = 128 * 4096


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "journal"


def test_an_alert_is_announced_only_once_it_is_on_flash(folder):
    journal = Journal(str(folder), KEY, PICO_W_BYTES)
    journal.add_event("defrost", 4, 0, {})
    journal.add_event("fault", 5, 0, {})
    assert (journal.write_due(5), journal.sequence) == (True, 0)
    assert (journal.write_due(5), journal.sequence) == (True, 1)
    assert not journal.write_due(5)
    again = Journal(str(folder), KEY, PICO_W_BYTES)
    assert (again.sequence, again.boot_id) == (1, journal.boot_id + 1)


def test_files_show_no_content_and_no_key(folder):
    small_journal(folder).rekey(bytes(range(100, 132)), lambda key: None)
    stored = b"".join(path.read_bytes() for path in folder.iterdir())
    for secret in (CONTAINER.encode(), b"weak_cooling", b"peak_mg", KEY.secret[:8], bytes(range(100, 108))):
        assert secret not in stored


@pytest.mark.parametrize("name", ["../node.key", "index.new", "alerts-0", "alerts-00000001", "", "/"])
def test_serves_only_the_index_and_listed_segments(folder, name):
    journal = small_journal(folder)
    for other in ("../node.key", "index.new", "alerts-00000001"):
        (folder / other).write_text("secret")
    assert journal.read(name, 0, 100) is None
    assert journal.read("alerts-00000000", 0, 10**6)[0] == (folder / "alerts-00000000").read_bytes()


def test_the_index_holds_still_while_it_is_being_read(folder):
    journal = small_journal(folder)
    whole = (folder / "index").read_bytes()
    start, _ = journal.read("index", 0, 50)
    journal.add_event("fault", 9, 0, {})
    journal.flush()
    assert start + journal.read("index", 50, 1000)[0] == whole


def test_a_storm_pushes_out_neither_the_worst_impacts_nor_a_fault_nor_the_readings(folder, store):
    journal, rng = Journal(str(folder), KEY, PICO_W_BYTES), random.Random(4)
    journal.add_event("fault", 0, 0, {"cause": "leak"})
    record_minutes(journal, 0, 1440)
    peaks = [20_000, *(round(500 + rng.expovariate(1 / 800)) for _ in range(1000))]
    padding = {"about": "x" * 230}  # as large as a real impact's fields
    for number, peak in enumerate(peaks):
        frames = waveform(rng.randrange(3000, 9000), 128)
        journal.add_event("impact", 86400 + number, 0, {"peak_mg": peak} | padding, frames)
    journal.flush()

    receipt, _ = pull(journal, store, piece=32768)
    kept = {event.fields["peak_mg"] for event in receipt.events if event.waveform}
    assert (receipt.problems, journal.lost, journal.sequence) == ([], 0, 1002)
    assert set(sorted(peaks)[-12:]) | set(peaks[-5:]) <= kept
    assert receipt.events[0].type == "fault"
    assert {event.fields["chain"] for event in receipt.events if event.type == "expiry"} >= {
        "impacts",
        "waveforms",
    }
    assert len(store.readings(NODE).rows) == 1440
    assert sum(-(-path.stat().st_size // 4096) for path in folder.iterdir()) * 4096 <= PICO_W_BYTES


def test_a_failing_flash_raises_nothing_and_alerts_wait_for_it(folder, store):
    journal = small_journal(folder)
    folder.rename(folder.with_name("away"))
    for minute in range(180, 400):
        journal.add_event("defrost", 60 * minute, 0, {"duration_s": minute})
        journal.add_reading(reading(60 * minute))
        journal.write_due(60 * minute)
    journal.add_event("excursion", 24_000, 0, {})
    assert (journal.flush(), journal.sequence) == (False, 3)
    assert journal.lost > 0 and journal.write_errors > 0

    folder.with_name("away").rename(folder)
    assert (journal.flush(), journal.sequence) == (True, 4)
    receipt, _ = pull(journal, store)
    assert (receipt.problems, receipt.events[-1].type) == ([], "excursion")


def test_the_new_key_reads_everything_and_the_old_key_nothing_new(folder, store):
    journal, saved = small_journal(folder), []
    journal.rekey(bytes(32), saved.append)
    journal.add_event("excursion", 20_000, 0, {})
    journal.flush()
    old = import_path(store, [KEY], folder)
    assert "excursion" not in [event.type for event in old.events] and old.problems
    new = import_path(store, saved, folder)
    assert (len(new.events), new.problems) == (6, [])
    store.close()
    assert KEY.secret not in store.path.read_bytes()


def test_a_key_that_cannot_be_saved_changes_nothing(folder, store):
    def fail(key):
        raise OSError(28)

    journal = small_journal(folder)
    with pytest.raises(OSError):
        journal.rekey(bytes(32), fail)
    journal.add_event("excursion", 20_000, 0, {})
    journal.flush()
    receipt = import_path(store, [KEY], folder)
    assert (len(receipt.events), receipt.problems) == (6, [])


@pytest.mark.parametrize("accident", ["index lost", "key swapped"])
def test_without_its_index_the_node_carries_on_the_same_chains(folder, store, accident):
    pull(small_journal(folder), store)
    key = KEY if accident == "index lost" else Key(KEY.node_id, bytes(32))
    if accident == "index lost":
        (folder / "index").unlink()
    journal = Journal(str(folder), key, PICO_W_BYTES)
    journal.add_event("excursion", 7, 0, {})
    journal.flush()
    receipt, _ = pull(journal, store, [key, KEY])
    assert (receipt.problems, receipt.notes) == ([], [])
    assert [(event.type, event.alert) for event in receipt.events] == [("excursion", 4)]
    assert import_path(store, [key, KEY], folder).problems == []


def test_a_block_torn_on_linux_is_written_over(folder, store):
    small_journal(folder)
    path = folder / "alerts-00000000"
    path.write_bytes(path.read_bytes() + path.read_bytes()[:50])
    journal = Journal(str(folder), KEY, PICO_W_BYTES)
    journal.add_event("excursion", 7, 0, {})
    journal.flush()
    receipt = import_path(store, [KEY], folder)
    assert (len(receipt.events), receipt.problems, receipt.notes) == (6, [], [])


def test_readings_that_reached_only_the_index_are_imported_once(folder, store):
    journal = Journal(str(folder), KEY, PICO_W_BYTES)
    record_minutes(journal, 0, 30)
    import_path(store, [KEY], folder)
    assert len(store.readings(NODE).rows) == 27
    record_minutes(journal, 30, 70)
    journal.flush()
    import_path(store, [KEY], folder)
    assert store.readings(NODE).rows[:, :SAMPLE_WIDTH].tolist() == [
        reading(60 * minute)[:SAMPLE_WIDTH] for minute in range(70)
    ]


def test_integers_stay_small_for_ten_years(folder, store):
    with range_checked() as load:
        journal = load("journal").Journal(str(folder), KEY, 1 << 29)
        journal.boot_wall_s = 900_000_000
        for minute in range(70):
            journal.add_reading([315_000_000 + 60 * minute] + [32767 if minute % 2 else MISSING] * 9)
            journal.write_due(315_000_000 + 60 * minute)
        journal.add_event("impact", 315_000_000, 999, {"peak_mg": 55_000}, b"\x7f\xff\x80\x00" * 192)
        journal.flush()
    import_path(store, [KEY], folder)
    assert store.readings(NODE).rows[-1, TIME] == 315_000_000 + 60 * 69


def test_a_boot_finishes_an_interrupted_expiry_but_excuses_no_other_loss(folder, store):
    small_journal(folder)
    for name in ("readings-00000000", "alerts-00000000"):
        (folder / name).unlink()
    receipt, _ = pull(Journal(str(folder), KEY, PICO_W_BYTES), store)
    assert receipt.events[-1].fields == {"chain": "readings", "first": 0, "blocks": 3}
    assert [problem.split(":")[0] for problem in receipt.problems] == ["alerts-00000000"]


def test_the_node_boots_and_logs_on_mangled_files_in_a_small_heap(micropython, folder):
    small_journal(folder, hours=1)
    script = f"""
import os, random
from coldtwin_node import files
from coldtwin_node.journal import Journal
from coldtwin_node.journal.sealing import Key
random.seed(1)
key, good = Key.from_text({KEY.to_text()!r}), {{name: files.read(name) for name in os.listdir()}}
for _ in range(150):
    for name in os.listdir():
        os.remove(name)
    for name, data in good.items():
        data = bytearray(data[: random.choice((len(data), random.randrange(len(data))))])
        for _ in range(random.randrange(3) if data else 0):
            data[random.randrange(min(len(data), 30))] = random.getrandbits(8)
        with open(name, "wb") as file:
            file.write(data)
    journal = Journal(".", key, 500000)
    before = journal.sequence
    journal.add_event("fault", 1, 0, {{}})
    print(journal.flush() and journal.sequence - before)
"""
    assert micropython(script, cwd=folder, heap="160K").split() == ["1"] * 150
