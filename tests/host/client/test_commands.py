"""scan, set, ack and key, as a user runs them."""

import asyncio
import stat

import pytest
import zxingcpp
from PIL import Image

from coldtwin.bundle import Bundle, shipped, shipped_path
from coldtwin.client import Client, Unreachable, WrongKey, session
from coldtwin.errors import InputError
from coldtwin.keys import Keyring, new_key, read_key_file
from coldtwin.store import Store
from support.bench import bench, client_for
from support.journals import CONTAINER, KEY, NODE, small_journal


@pytest.fixture
def board(tmp_path, monkeypatch):
    monkeypatch.setenv("COLDTWIN_VIA", "virtual")
    Keyring().add([KEY])
    (tmp_path / "node").mkdir()
    small_journal(tmp_path / "node" / "journal")
    with bench(tmp_path / "node") as running:
        yield running


def logged(kind):
    async def pull():
        async with Client("virtual") as client:
            assert (await client.pull(NODE)).problems == []
            return [event.fields for event in client.store.events(NODE) if event.type == kind]

    return asyncio.run(pull())


def test_a_walk_past_three_boxes(board, coldtwin, tmp_path):
    ours, theirs = new_key(), new_key()
    Keyring().add([ours])
    with bench(tmp_path / "ours", key=ours) as second, bench(tmp_path / "theirs", key=theirs) as third:
        second.do(lambda node: node.health.acknowledge(node.journal.sequence, True))
        seen = coldtwin("scan", "--json", "--seconds", 2).records
        assert board.air.heard == second.air.heard == third.air.heard == []
        assert {each["node"]: each["key"] for each in seen} == {
            NODE: True,
            ours.node_id.hex(): True,
            theirs.node_id.hex(): False,
        }
        assert (seen[0]["health"], seen[-1]["node"]) == ("alert", ours.node_id.hex())
        pulled = coldtwin("pull", "--json")
    assert f"no key here: {theirs.node_id.hex()}" in pulled.stderr
    assert list(dict.fromkeys(event["source"] for event in pulled.records)) == [NODE, ours.node_id.hex()]
    assert pulled.records[0]["type"] == "fault"


def test_set_starts_a_trip_changes_settings_and_uploads_a_model(board, coldtwin):
    model = shipped_path("thermal", "default")
    trip = ("--container", "csqu 305438-3", "--setpoint", "-18.5", "--high", "-15")
    (state,) = coldtwin("set", NODE[:4], "poll_seconds=7", *trip, "--model", model, "--json").records
    assert (state["container"], state["setpoint_c"], state["high_c"]) == ("CSQU3054383", -18.5, -15)
    assert board.node.settings["poll_s"] == 7
    assert logged("model_update") == [{"part": "thermal", "model": shipped("thermal", "default").name}]
    assert logged("trip")[-1]["container"] == "CSQU3054383"

    assert "-17 °C" in coldtwin("set", "CSQU3054383", "--setpoint", "-17").stdout
    assert len(logged("trip")) == 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((NODE, "--container", "CSQU3054384"), "check digit"),
        ((NODE, "--container", "CSQU3054383", "pol_seconds=3"), "pol_seconds"),
        ((NODE, "fast"), "KEY=VALUE"),
        ((NODE, "--container", "CSQU3054383", "--model", "node/node.key"), "not a model bundle"),
        (("MSKU0000000",), "no node or container"),
        (("0badc0de",), "no key for node 0badc0de"),
        ((NODE, "--via", "no-such-port"), "cannot be opened as a serial port"),
    ],
)
def test_bad_input_changes_nothing(board, coldtwin, arguments, words):
    assert words in coldtwin("set", *arguments, expect=2).stderr
    assert board.air.heard == []


def test_a_new_setpoint_must_lie_within_the_limits_that_the_node_keeps(board, coldtwin):
    coldtwin("set", NODE, "--setpoint", 4, "--low", 2, "--high", 8)
    assert "setpoint = -18 and low = 2 and high = 8" in coldtwin("set", NODE, "setpoint=-18", expect=2).stderr
    assert board.node.settings["setpoint_cdeg"] == 400
    assert "changed low, setpoint." in coldtwin("set", NODE, "setpoint=-18", "low=none").stderr


def test_the_log_names_settings_as_they_were_typed(board, coldtwin):
    coldtwin("set", NODE, "poll_seconds=10", "controller.address=3")
    assert "new controller.address, poll_seconds" in coldtwin("pull", NODE).stdout


def test_setting_one_probe_keeps_the_others(board, tmp_path):
    client, air, outside = client_for("virtual", tmp_path), "28-0000075565ab", "28-00000f1e64ff"
    for change, probes in (
        ({"probes.t_in": air}, {"t_in": air}),
        ({"probes.t_amb": outside}, {"t_in": air, "t_amb": outside}),
        ({"probes.t_in": "none"}, {"t_amb": outside}),
        ({"probes.t_amb": "none"}, None),
    ):
        asyncio.run(client.change_settings(NODE, change))
        assert board.node.settings["probes"] == probes


def test_the_node_s_refusals_are_put_in_words(board, tmp_path):
    client = client_for("virtual", tmp_path)
    with pytest.raises(InputError, match="no such alert: its newest is number 4"):
        asyncio.run(client.acknowledge(NODE, "Yard", 99))
    Bundle("motion", "unheard", shipped("motion", "default").tflite).save(tmp_path / "odd.ctb")
    with pytest.raises(InputError, match="keeps its old one"):
        asyncio.run(client.upload_model(NODE, tmp_path / "odd.ctb"))


def test_a_model_and_a_trip_arrive_once_over_a_lossy_link(board, tmp_path):
    client = client_for("virtual", tmp_path)
    board.air.loss, board.air.disconnects = 0.1, 0.02
    name = asyncio.run(client.upload_model(NODE, shipped_path("motion", "default")))
    asyncio.run(client.start_trip(NODE, "CSQU3054383"))
    assert board.air.lost > 2
    board.air.loss = board.air.disconnects = 0
    assert logged("model_update") == [{"part": "motion", "model": name}]
    assert [trip["container"] for trip in logged("trip")] == [CONTAINER, "CSQU3054383"]


def test_ack_records_who_saw_which(board, coldtwin):
    assert "never been pulled" in coldtwin("ack", NODE, expect=2).stderr
    assert "Not acknowledged: 3" in coldtwin("ack", NODE, 2, "--by", "Åsa =1+1").stderr
    assert sorted(alert["alert"] for alert in coldtwin("ack", NODE, "--json").records) == [1, 3, 4]
    coldtwin("ack", CONTAINER, "--all", "--by", "Yard")
    assert board.node.health.unacknowledged() == 0
    assert "Nothing new. Still standing: Cooling is weak." in coldtwin("pull", NODE).stderr
    with Store() as store:
        seen = {event.alert: event.acknowledged_by for event in store.events(NODE) if event.alert}
    assert seen == {1: "Yard", 2: "Åsa =1+1", 3: "Yard", 4: "Yard"}


def test_a_key_is_shared_replaced_and_recovered(board, coldtwin, tmp_path, monkeypatch):
    for name in ("shared.key", "code.png"):
        coldtwin("key", "share", NODE, "--out", name)
        assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o600
    assert [code.text for code in zxingcpp.read_barcodes(Image.open(tmp_path / "code.png"))] == [
        KEY.to_text()
    ]
    coldtwin("key", "replace", NODE)
    assert (
        read_key_file(tmp_path / "node" / "node.key")[0].secret
        == Keyring().keys(NODE)[0].secret
        != KEY.secret
    )
    assert stat.S_IMODE(Keyring().path(NODE).stat().st_mode) == 0o600

    Keyring().path(NODE).unlink()  # Now as a colleague.
    coldtwin("key", "add", "shared.key")
    with pytest.raises(WrongKey):
        logged("fault")
    coldtwin("key", "recover", "--via", board.port)
    assert len(logged("fault")) == 1


@pytest.mark.parametrize("is_taken", [False, True], ids=["command lost", "reply lost"])
def test_a_link_that_dies_while_a_key_is_replaced_locks_nobody_out(board, tmp_path, monkeypatch, is_taken):
    client = client_for("virtual", tmp_path)

    def has_died():
        return board.node.journal.key.secret != KEY.secret if is_taken else len(client.held_keys(NODE)) > 1

    board.air.drop_when = has_died
    with monkeypatch.context() as patch, pytest.raises(Unreachable):
        patch.setattr(session, "GIVE_UP_S", 2)
        asyncio.run(client.replace_key(NODE))
    board.air.drop_when = bool
    assert (board.node.journal.key.secret != KEY.secret) == is_taken
    assert asyncio.run(client.pull(NODE)).problems == []
    assert client.held_keys(NODE)[0].secret == board.node.journal.key.secret
