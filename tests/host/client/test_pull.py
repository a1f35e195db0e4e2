"""Real bleak, over Bumble, against the real node."""

import asyncio
import subprocess
import sys
from datetime import UTC, datetime
from functools import partial

import pytest
from bleak import BleakClient, BleakScanner
from smpclient import SMPClient
from smpclient.transport import ble as smpclient_ble
from smpclient.transport.serial import SMPSerialTransport

from coldtwin.client import Unreachable, WrongKey, bluetooth, session
from coldtwin.errors import InputError
from coldtwin.journal.blocks import find_blocks
from coldtwin.journal.files import import_path
from coldtwin.journal.records import decode_index
from coldtwin.keys import Keyring, new_key
from coldtwin.store import Store
from coldtwin.virtual.ble_backend import VirtualClient, VirtualScanner
from support.bench import bench, client_for
from support.journals import CONTAINER, KEY, NODE, contents, small_journal


def node_with(tmp_path, hours, mtu=247):
    (tmp_path / "node").mkdir()
    small_journal(tmp_path / "node" / "journal", hours=hours)
    return bench(tmp_path / "node", tmp_path / "air", mtu)


def pull(client, **options):
    receipt = asyncio.run(client.pull(NODE, **options))
    assert receipt.problems == []
    return receipt


def test_a_pull_brings_alerts_first_sets_the_clock_and_then_finds_nothing_new(tmp_path):
    with node_with(tmp_path, 48) as board:
        client, arrivals = client_for(board.air.via, tmp_path), []
        pull(client, on_events=lambda events: arrivals.extend((e, board.air.bytes_on_air()) for e in events))
        assert [event.is_alert for event, _ in arrivals] == sorted(
            (e.is_alert for e, _ in arrivals), reverse=True
        )
        assert arrivals[0][0].type == "fault"
        assert arrivals[0][1] < 3000
        (clock_set,) = [event for event, _ in arrivals if event.type == "clock_set"]
        assert abs((clock_set.time - datetime.now(UTC)).total_seconds()) < 60
        assert len(client.store.readings(NODE).rows) == 48 * 60

        board.air.clear()
        assert pull(client).new_blocks == 0
        assert board.air.bytes_on_air() < 1000
        board.air.clear()
        board.raise_alert()
        assert [event.type for event in pull(client).events] == ["excursion"]
        assert board.air.bytes_on_air() < 1200


@pytest.mark.parametrize(("mtu", "hours", "disconnects"), [(23, 24, 0.003), (247, 240, 0.02)])
def test_a_lossy_link_gives_the_same_store_as_a_clean_one(tmp_path, mtu, hours, disconnects):
    with node_with(tmp_path, hours, mtu) as board:
        clean, lossy = (client_for(board.air.via, tmp_path / name) for name in ("clean", "lossy"))
        pull(clean, set_clock=False)
        board.air.loss, board.air.disconnects = 0.05, disconnects
        pull(lossy, set_clock=False)
        assert board.air.lost > 10
        assert board.air.dropped > 1
    assert contents(lossy.store) == contents(clean.store)


def test_a_killed_client_resumes_with_nothing_lost_or_doubled(tmp_path, coldtwin):
    Keyring().add([KEY])
    with node_with(tmp_path, 480) as board:
        clean = client_for(board.air.via, tmp_path / "clean")
        pull(clean, set_clock=False)
        whole_bytes = board.air.bytes_on_air()
        board.air.clear()
        command = ["pull", NODE, "--via", board.air.via, "--no-set-clock"]
        with subprocess.Popen(
            [sys.executable, "-m", "coldtwin", *command], stdout=subprocess.DEVNULL
        ) as killed:
            board.air.drop_when = lambda: board.air.bytes_on_air() > 0.7 * whole_bytes and killed.kill()
        assert killed.returncode < 0
        board.air.drop_when = bool
        board.air.clear()
        coldtwin(*command)
        assert 0.2 * whole_bytes < board.air.bytes_on_air() < 0.5 * whole_bytes
    with Store() as store:
        assert contents(store) == contents(clean.store)


def test_a_pull_outlasts_the_stay_of_a_stranger(tmp_path):
    with node_with(tmp_path, 96) as board:

        def hurry(done, total):
            board.skip_ms += 10_000

        client = client_for(board.air.via, tmp_path)
        pull(client, progress=hurry)
        assert board.air.dropped > 1
        assert len(client.store.readings(NODE).rows) == 96 * 60


def test_usb_gives_the_same_store_as_bluetooth(tmp_path):
    with node_with(tmp_path, 24) as board:
        by_air, by_cable = client_for(board.air.via, tmp_path / "air-side"), client_for(board.port, tmp_path)
        for client in (by_air, by_cable):
            pull(client, set_clock=False)
        assert [(each.node, each.health) for each in asyncio.run(by_cable.scan())] == [(NODE, "alert")]
        other = new_key()
        by_cable.keys.add([other])
        with pytest.raises(Unreachable, match=f"Node {NODE} answered, not"):
            asyncio.run(by_cable.pull(other.node_id.hex()))
    assert contents(by_cable.store) == contents(by_air.store)


def test_a_stranger_learns_nothing_from_the_air_and_changes_nothing(tmp_path):
    with node_with(tmp_path, 3) as board:
        owner = client_for(board.air.via, tmp_path / "owner")
        asyncio.run(owner.start_trip(NODE, "CSQU3054383", -18))
        asyncio.run(owner.acknowledge(NODE, "Night shift", 1))
        assert asyncio.run(owner.status(NODE))["container"] == "CSQU3054383"
        pull(owner)
        overheard = b"".join(board.air.heard + board.air.said + board.air.beacons)
        for secret in ("CSQU3054383", CONTAINER, "Night shift", "weak_cooling", "peak_mg", "setpoint"):
            assert secret.encode() not in overheard
        assert KEY.secret not in overheard

        flash = {path: path.read_bytes() for path in (tmp_path / "node").rglob("*") if path.is_file()}
        stranger = client_for(board.air.via, tmp_path / "stranger", [new_key(NODE)])
        for attempt in (
            stranger.pull(NODE),
            stranger.start_trip(NODE, CONTAINER),
            stranger.replace_key(NODE),
        ):
            with pytest.raises(WrongKey, match="takes none of the keys"):
                asyncio.run(attempt)
        with pytest.raises(InputError, match="only over USB"):
            asyncio.run(stranger.recover_key())
        assert stranger.store.nodes() == []
        assert flash == {path: path.read_bytes() for path in (tmp_path / "node").rglob("*") if path.is_file()}


def test_an_old_index_offered_in_place_of_the_live_one_is_refused(tmp_path):
    with node_with(tmp_path, 3) as board:
        journal = board.node.journal
        read, old = journal.read, journal.read("index", 0, 9999)
        board.raise_alert()
        journal.read = lambda name, offset, count: old if count == 1024 else read(name, offset, count)
        with pytest.raises(InputError, match="older than the node's own"):
            pull(client_for(board.air.via, tmp_path))


def test_a_damaged_block_is_named_and_the_rest_is_stored(tmp_path, coldtwin):
    Keyring().add([KEY])
    with node_with(tmp_path, 3) as board:
        segment = tmp_path / "node" / "journal" / "readings-00000000"
        data = bytearray(segment.read_bytes())
        data[100] ^= 1
        segment.write_bytes(data)
        result = coldtwin("pull", "--via", board.air.via, expect=2)
    assert "readings block 0" in result.stderr
    with Store() as store:
        assert len(store.readings(NODE).rows) == 120


def test_a_node_that_is_absent_or_falls_silent_is_out_of_range(tmp_path, monkeypatch):
    monkeypatch.setattr(bluetooth, "_FIND_S", 0.2)
    with pytest.raises(Unreachable, match="out of range"):
        pull(client_for(f"virtual:{tmp_path / 'empty'}", tmp_path))
    monkeypatch.setattr(bluetooth, "_FIND_S", 10)
    monkeypatch.setattr(session, "GIVE_UP_S", 3)
    with node_with(tmp_path, 48) as board:
        client = client_for(board.air.via, tmp_path)
        with pytest.raises(Unreachable, match="stopped answering"):
            pull(client, progress=lambda *_: setattr(board.air, "loss", 1))
        assert "fault" in [event.type for event in client.store.events(NODE)]


@pytest.mark.parametrize("mtu", [23, 247, None])
def test_unmodified_smpclient_downloads_a_journal_that_import_accepts(tmp_path, monkeypatch, mtu):
    class Scanner(BleakScanner):
        def __init__(self, **options):
            super().__init__(backend=VirtualScanner, air=tmp_path / "air", **options)

    # The only change is to the adapter under its bleak.
    monkeypatch.setattr(smpclient_ble, "BleakScanner", Scanner)
    monkeypatch.setattr(smpclient_ble, "BleakClient", partial(BleakClient, backend=VirtualClient))

    async def download(board):
        transport, address = SMPSerialTransport(), board.port
        if mtu:
            transport = smpclient_ble.SMPBLETransport()
            address = (await Scanner.find_device_by_filter(lambda *_: True)).address
        async with SMPClient(transport, address, timeout_s=20) as client:
            files = {"index": await client.download_file("index")}
            ((_, index),) = find_blocks(files["index"], [KEY])
            for segment in [each for chain in decode_index(index.body).chains for each in chain.segments]:
                files[segment.name] = await client.download_file(segment.name)
        return files

    (tmp_path / "got").mkdir()
    with node_with(tmp_path, 12, mtu or 247) as board:
        board.do(lambda node: node.journal.flush())
        for name, data in asyncio.run(download(board)).items():
            (tmp_path / "got" / name).write_bytes(data)
    with Store() as store:
        receipt = import_path(store, [KEY], tmp_path / "got")
        assert (receipt.problems, len(store.readings(NODE).rows)) == ([], 720)
