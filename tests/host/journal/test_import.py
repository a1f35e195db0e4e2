"""`coldtwin import`, on honest journals and on every kind of damage."""

import os
import random
import shutil

import pytest

from coldtwin.errors import InputError
from coldtwin.journal.blocks import find_blocks
from coldtwin.journal.files import import_path
from coldtwin.keys import new_key, write_key_file
from coldtwin_node.journal import Journal
from support.journals import KEY, NODE, record_minutes, small_journal, waveform

TYPES = ["boot", "trip", "impact", "impact", "fault"]


@pytest.fixture
def flash(tmp_path):
    small_journal(tmp_path / "flash")
    write_key_file(tmp_path / "node.key", [KEY])
    return tmp_path / "flash"


def blocks_of(path):
    data = path.read_bytes()
    return [data[at : at + block.size] for at, block in find_blocks(data, [KEY])]


def join(folder, target):
    names = sorted(os.listdir(folder), key=lambda name: name != "index")
    target.write_bytes(b"".join((folder / name).read_bytes() for name in names))
    return target


def test_prints_every_event_each_time_and_stores_it_once(coldtwin, flash, store):
    first, second = (coldtwin("import", path, "--key", "node.key", "--json") for path in ("flash", "."))
    assert [record["type"] for record in first.records] == TYPES
    assert first.records == second.records
    impact = {"source": NODE, "elapsed_s": 100.25, "time": "2027-01-01T00:01:40.250+00:00", "peak_g": 4.2}
    assert impact.items() <= first.records[2].items()
    assert "0 new blocks" in second.stderr
    assert [event.waveform for event in store.events(NODE)] == [
        None,
        None,
        waveform(8600),
        waveform(4300),
        None,
    ]


def test_damage_is_named_with_exit_2_and_the_rest_is_imported(coldtwin, flash, store):
    path = flash / "impacts-00000000"
    data = bytearray(path.read_bytes())
    data[60] ^= 4
    path.write_bytes(data)
    result = coldtwin("import", "flash", "--key", "node.key", "--json", expect=2)
    assert "impacts-00000000: bytes 0 to" in result.stderr and "impacts block 0: missing" in result.stderr
    assert [record["type"] for record in result.records] == ["boot", "trip", "impact", "fault"]
    assert len(store.readings(NODE).rows) == 180


@pytest.mark.parametrize("joined", [False, True])
def test_a_flipped_bit_in_any_byte_is_a_problem_and_costs_one_block(tmp_path, store, joined):
    folder, rng = tmp_path / "flash", random.Random(1)
    small_journal(folder, hours=1)
    target = join(folder, tmp_path / "saved") if joined else folder
    assert import_path(store, [KEY], target).problems == []
    for path in [target] if joined else list(folder.iterdir()):
        good = path.read_bytes()
        for at in range(0, len(good), 3 if joined else 1):
            path.write_bytes(good[:at] + bytes([good[at] ^ 1 << rng.randrange(8)]) + good[at + 1 :])
            receipt = import_path(store, [KEY], target)
            assert receipt.problems, (path.name, at)
            assert len(receipt.events) >= len(TYPES) - 1
        path.write_bytes(good)


@pytest.mark.parametrize(
    ("name", "edit", "named"),
    [
        ("readings-00000000", lambda blocks: blocks[:1] + blocks[2:], "readings block 1: missing"),
        ("readings-00000000", lambda blocks: blocks[:1], "readings blocks 1 to 2: missing"),
        ("readings-00000000", lambda blocks: [*blocks[:2], blocks[2][:-1]], "readings block 2: missing"),
        ("readings-00000000", lambda blocks: [blocks[0], blocks[2], blocks[1]], "out of order"),
        ("readings-00000000", lambda blocks: [blocks[0], b"junk", *blocks[1:]], "fail their seal"),
        ("alerts-00000000", lambda blocks: [], "alerts block 0: missing"),
        ("alerts-00000000", None, "alerts block 0: missing"),
        ("index", None, "nothing shows whether this journal is complete"),
    ],
)
def test_less_than_the_head_promises_is_named(flash, store, name, edit, named):
    if edit:
        (flash / name).write_bytes(b"".join(edit(blocks_of(flash / name))))
    else:
        (flash / name).unlink()
    receipt = import_path(store, [KEY], flash)
    assert named in " ".join(receipt.problems)
    assert len(receipt.events) >= 4


def test_an_index_that_comes_late_completes_the_journal_and_is_no_sign_of_an_erase(tmp_path, flash, store):
    (flash / "index").rename(tmp_path / "index")
    import_path(store, [KEY], flash)
    (tmp_path / "index").rename(flash / "index")
    receipt = import_path(store, [KEY], flash)
    assert (receipt.problems, receipt.notes, store.summary(NODE).problems) == ([], [], 0)


def test_swapped_files_are_named_and_nothing_is_lost(flash, store):
    alerts, impacts = flash / "alerts-00000000", flash / "impacts-00000000"
    kept = alerts.read_bytes()
    shutil.copy(impacts, alerts)
    impacts.write_bytes(kept)
    receipt = import_path(store, [KEY], flash)
    assert ["against its name" in problem for problem in receipt.problems] == [True, True]
    assert len(receipt.events) == 5


def test_a_block_from_another_history_is_named(tmp_path, flash, store):
    shutil.copytree(flash, tmp_path / "other")
    for folder, cause in ((flash, "leak"), (tmp_path / "other", "door")):
        journal = Journal(str(folder), KEY, 500_000)
        journal.add_event("fault", 1, 0, {"cause": cause})
        journal.flush()
    shutil.copy(tmp_path / "other" / "alerts-00000000", flash)
    assert "does not end at its sealed head" in import_path(store, [KEY], flash).problems[0]


def test_a_block_torn_at_any_byte_is_not_called_tampering(tmp_path, flash, store):
    index, path = (flash / "index").read_bytes(), flash / "alerts-00000000"
    promised = path.stat().st_size
    journal = Journal(str(flash), KEY, 500_000)
    journal.add_event("fault", 1, 0, {})
    journal.flush()
    (flash / "index").write_bytes(index)
    whole = path.read_bytes()
    for size in range(promised + 1, len(whole)):
        path.write_bytes(whole[:size])
        (flash / "index.new").write_bytes(index[: size - promised])
        (flash / "events-00000002").write_bytes(whole[promised:size])
        receipt = import_path(store, [KEY], flash)
        assert (receipt.problems, len(receipt.events)) == ([], 5)
        assert "power cut" in receipt.notes[0]


def test_blocks_written_after_the_index_was_fetched_are_taken_but_still_checked(flash, store):
    index, path = (flash / "index").read_bytes(), flash / "alerts-00000000"
    journal = Journal(str(flash), KEY, 500_000)
    journal.add_event("excursion", 1, 0, {})
    journal.flush()
    (flash / "index").write_bytes(index)
    receipt = import_path(store, [KEY], flash)
    assert (receipt.problems, receipt.events[-1].type) == ([], "excursion")
    path.write_bytes(path.read_bytes()[:-1] + bytes([path.read_bytes()[-1] ^ 1]))
    assert import_path(store, [KEY], flash).problems


def test_expiry_is_not_called_tampering(tmp_path, store):
    journal = Journal(str(tmp_path / "flash"), KEY, 15 * 4096)
    record_minutes(journal, 0, 14_000)
    receipt = import_path(store, [KEY], tmp_path / "flash")
    assert receipt.problems == []
    assert "expire" in receipt.notes[0]
    assert store.journals(NODE)[0].chains[-1].expired == sum(
        event.fields["blocks"] for event in receipt.events
    )


def test_takes_fetched_files_under_any_names_beside_other_files(flash, store):
    for number, path in enumerate(sorted(flash.iterdir())):
        path.rename(flash / f"download ({number}).bin")
    (flash / "notes.txt").write_text("row 4")
    receipt = import_path(store, [KEY], flash)
    assert ([event.type for event in receipt.events], receipt.problems) == (TYPES, [])


def test_an_older_copy_is_noted_and_undoes_nothing(tmp_path, flash, store):
    shutil.copytree(flash, tmp_path / "older")
    journal = Journal(str(flash), KEY, 500_000)
    journal.add_event("excursion", 1, 0, {})
    journal.flush()
    import_path(store, [KEY], flash)
    receipt = import_path(store, [KEY], tmp_path / "older")
    assert receipt.problems == [] and "older than one in the store" in receipt.notes[0]
    assert store.journals(NODE)[0].chains[0].written == 2


@pytest.mark.parametrize("key", [new_key(), new_key(NODE)])
def test_another_key_reads_and_stores_nothing(flash, store, key):
    with pytest.raises(InputError, match="nothing opens with the key"):
        import_path(store, [key], flash)
    assert store.nodes() == []


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "not a coldtwin journal"),
        (b"time,t_in\n", "not a coldtwin journal"),
        (b"\xc7J\x02" + bytes(99), "newer format"),
    ],
)
def test_other_files_are_refused(tmp_path, store, contents, message):
    (tmp_path / "file").write_bytes(contents)
    with pytest.raises(InputError, match=message):
        import_path(store, [KEY], tmp_path / "file")


@pytest.mark.parametrize("form", ["zip", "gztar"])
def test_a_packed_folder_is_not_called_tampering(tmp_path, flash, store, form):
    archive = tmp_path / shutil.make_archive(tmp_path / "mailed", form, flash)
    with pytest.raises(InputError, match="Unpack it"):
        import_path(store, [KEY], archive)
    assert store.nodes() == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nowhere --key node.key", "nowhere: No such file"),
        ("flash --key flash/index", "line 1 is not a key"),
        ("flash --key node.key --store node.key", "cannot be used as a store"),
    ],
)
def test_bad_paths_get_one_message(coldtwin, flash, arguments, message):
    assert message in coldtwin("import", *arguments.split(), expect=2).stderr
    assert (flash.parent / "node.key").read_text().strip() == KEY.to_text()
