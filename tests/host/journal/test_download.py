"""Fetching from a live journal: alerts first, only what is new, and nothing lost or doubled."""

import shutil

import pytest

from coldtwin.errors import InputError
from coldtwin.journal.intake import Download
from coldtwin.keys import new_key
from coldtwin.store import Store
from coldtwin_node.journal import Journal
from support.journals import KEY, NODE, contents, pull, record_minutes, small_journal


def reboot_with(folder, *causes):
    journal = Journal(str(folder), KEY, 500_000)
    for cause in causes:
        journal.add_event("fault", 1, 0, {"cause": cause})
    journal.flush()
    return journal


def test_alerts_come_first_and_dated(tmp_path, store):
    journal = small_journal(tmp_path / "flash")
    download = Download(store, [KEY], journal.read("index", 0, 999)[0])
    first, *rest = download.wanted()
    assert [first.has_alerts, *(wanted.has_alerts for wanted in rest)] == [True, True, False, False, False]
    (fault,) = download.receive(first.name, 0, journal.read(first.name, 0, 999)[0])
    assert (fault.type, fault.time.isoformat()) == ("fault", "2027-01-01T03:00:00+00:00")


def test_only_what_is_new_is_fetched(tmp_path, store):
    journal = small_journal(tmp_path / "flash")
    pull(journal, store)
    receipt, fetched = pull(journal, store)
    assert (receipt.events, receipt.new_blocks, fetched) == ([], 0, journal.read("index", 0, 0)[1])

    before = journal.read("readings-00000000", 0, 0)[1]
    record_minutes(journal, 180, 240)
    receipt, fetched = pull(journal, store)
    grown = journal.read("readings-00000000", 0, 0)[1] - before
    assert (receipt.new_blocks, fetched) == (1, journal.read("index", 0, 0)[1] + grown)


def test_a_visit_cut_short_anywhere_ends_in_the_same_store(tmp_path, store):
    journal = small_journal(tmp_path / "flash")
    _, total = pull(journal, store)
    for stop_after in range(250, total, 97):
        with Store(tmp_path / f"{stop_after}.sqlite") as other:
            pull(journal, other, piece=17, stop_after=stop_after)
            receipt, _ = pull(journal, other)
            assert (receipt.problems, contents(other)) == ([], contents(store))


def test_an_unfinished_download_does_not_look_verified(tmp_path, store):
    pull(small_journal(tmp_path / "flash"), store, stop_after=600)
    assert store.summary(NODE).problems > 0


def test_damage_on_the_node_is_named_at_every_visit(tmp_path, store):
    journal, path = small_journal(tmp_path / "flash"), tmp_path / "flash" / "readings-00000000"
    path.write_bytes(path.read_bytes()[:4] + b"\xff" + path.read_bytes()[5:])
    (tmp_path / "flash" / "impacts-00000000").unlink()
    for _ in range(2):
        receipt, _ = pull(journal, store, piece=100)
        assert [problem.split("promises ")[1] for problem in receipt.problems] == [
            "impacts blocks 0 to 1: missing.",
            "readings block 0: missing.",
        ]
    assert len(store.readings(NODE).rows) == 120


@pytest.mark.parametrize(
    ("rewritten", "named"),
    [([], "rolled back"), (["fan"], "earlier copy differs"), (["x", "y"], "earlier copy differs")],
)
def test_a_rollback_shows_against_an_earlier_pull_and_both_histories_are_kept(
    tmp_path, store, rewritten, named
):
    small_journal(tmp_path / "flash")
    shutil.copytree(tmp_path / "flash", tmp_path / "backup")
    pull(reboot_with(tmp_path / "flash", "leak"), store)

    restored = reboot_with(tmp_path / "backup", *rewritten)
    assert named in pull(restored, store)[0].problems[0]
    assert named in store.journals(NODE)[0].problems[0]
    assert {event.fields.get("cause") for event in store.events(NODE)} >= {"leak", *rewritten}
    assert pull(restored, store)[1] == restored.read("index", 0, 0)[1]


def test_an_erased_flash_starts_a_second_journal(tmp_path, store):
    pull(small_journal(tmp_path / "flash"), store)
    receipt, _ = pull(reboot_with(tmp_path / "erased", "leak"), store)
    assert receipt.problems == [] and "erased" in receipt.notes[0]
    assert [event.alert for event in store.events(NODE) if event.type == "fault"] == [3, 1]


def test_another_key_opens_nothing(tmp_path, store):
    with pytest.raises(InputError, match="does not open"):
        pull(small_journal(tmp_path / "flash"), store, [new_key(NODE)])
    assert store.nodes() == []


def test_a_segment_that_expires_during_a_visit_is_not_called_missing(tmp_path, store):
    journal = Journal(str(tmp_path / "flash"), KEY, 7 * 4096)
    record_minutes(journal, 0, 60)
    download = Download(store, [KEY], journal.read("index", 0, 999)[0])
    (gone,) = download.wanted()
    minute = 60
    while journal.read(gone.name, 0, 1):
        record_minutes(journal, minute, minute := minute + 60)
    assert download.wanted() == [] and download.is_short()

    download.take_index(journal.read("index", 0, 999)[0])
    for name, offset, end, _ in download.wanted():
        download.receive(name, offset, journal.read(name, offset, end)[0])
    assert download.finish().problems == []
