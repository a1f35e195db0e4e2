"""`coldtwin deploy --out`."""

import json
import stat
from dataclasses import replace

import pytest

from coldtwin.bundle import shipped
from coldtwin.compiler.packaging import package
from coldtwin.deploy.firmware import archive
from coldtwin.deploy.folder import Folder
from coldtwin.deploy.install import install
from coldtwin.deploy.targets import TARGETS
from coldtwin.errors import InputError
from coldtwin.keys import Keyring, new_key, read_key_file
from support.boards import FULL_WIRING, stage

PI = TARGETS["pi"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def settings_in(folder):
    return json.loads((folder / "settings.json").read_text())["settings"]


@pytest.mark.parametrize(("board", "architecture_code"), [("esp32s3", 10), ("pico-w", 4), ("pico2-w", 7)])
def test_mpy_cross_compiles_the_firmware_for_each_board(coldtwin, tmp_path, board, architecture_code):
    (record,) = coldtwin("deploy", "--board", board, "--out", "node", "--json").records
    folder = tmp_path / "node"
    magic, version, features, _ = (folder / "coldtwin_node.mpy").read_bytes()[:4]
    assert (magic, version, features >> 2) == (ord("M"), 6, architecture_code)
    assert f"boards.{TARGETS[board].module} import" in (folder / "main.py").read_text()
    assert record["files"] == len(contents(folder))
    assert stat.S_IMODE((folder / "node.key").stat().st_mode) == 0o600
    assert read_key_file(folder / "node.key")[0].secret == Keyring().keys(record["node"])[0].secret


def test_another_boards_firmware_is_refused_whole(micropython, tmp_path):
    (tmp_path / "coldtwin_node.mpy").write_bytes(archive(TARGETS["pico-w"]))
    script = "try:\n import coldtwin_node\nexcept ValueError as error:\n print(error)"
    assert micropython(script, path=[tmp_path]) == "incompatible .mpy arch\n"


def test_a_settings_file_replaces_the_wiring_and_leaves_the_trip(tmp_path):
    first = stage(tmp_path, PI, FULL_WIRING | {"container": "CSQU3054383"})
    assert install(Folder(tmp_path), PI).settings == first.settings
    again = stage(tmp_path, PI, {"controller.profile": "dixell"})
    assert (again.node, again.is_new) == (first.node, False)
    settings = settings_in(tmp_path)
    assert (settings["container"], settings["setpoint_cdeg"]) == ("CSQU3054383", -2000)
    assert (settings["profile"]["name"], settings["parity"], settings["probes"]) == ("dixell", "none", None)


def test_staging_an_old_folder_again_does_not_bring_back_a_replaced_key(tmp_path):
    node = stage(tmp_path / "node", PI).node
    replacement = new_key(node)
    Keyring().add([replacement])
    stage(tmp_path / "node", PI)
    assert Keyring().keys(node)[0].secret == replacement.secret


def test_a_users_model_stays_and_an_older_shipped_one_is_replaced(tmp_path):
    older = {kind: replace(shipped(kind, "default"), params={"older": 1}) for kind in ("thermal", "motion")}
    current = stage(tmp_path, PI).models
    for kind, bundle in older.items():
        (tmp_path / "models" / f"{kind}.ctm").write_bytes(package(bundle, "cpython"))
    main = tmp_path / "main.py"
    main.write_text(main.read_text().replace(current["motion"], older["motion"].name))
    for _ in range(2):
        assert stage(tmp_path, PI).models == {"thermal": older["thermal"].name, "motion": current["motion"]}


def test_a_damaged_model_is_replaced(tmp_path):
    stage(tmp_path, PI)
    before = contents(tmp_path)
    (tmp_path / "models" / "thermal.ctm").write_bytes(before[tmp_path / "models" / "thermal.ctm"][:-1])
    stage(tmp_path, PI)
    assert contents(tmp_path) == before


def test_a_refused_deploy_changes_nothing(tmp_path):
    folder = tmp_path / "node"
    stage(folder, TARGETS["pico-w"], {"high": -15})
    before = contents(folder)
    with pytest.raises(InputError, match=r"thermal-paper-\w+ needs \d+ KB of RAM"):
        stage(folder, TARGETS["pico-w"], {"thermal_method": "paper"})
    with pytest.raises(InputError, match="low = 2 and high = -15"):
        stage(folder, TARGETS["pico-w"], {"low": 2})
    with pytest.raises(InputError, match="cannot share a folder"):
        stage(folder, PI)
    assert contents(folder) == before
    (folder / "main.py").write_text("blink()")
    with pytest.raises(InputError, match="another program"):
        stage(folder, TARGETS["pico-w"])
    (folder / "node.key").write_text("half a k")
    with pytest.raises(InputError, match=r"node\.key is damaged"):
        stage(folder, TARGETS["pico-w"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--board", "pico-w"], "either --port"),
        (["--board", "pi", "--port", "port"], "not deployed over USB"),
        (["--board", "pico-w", "--port", "no-such-port"], "no-such-port: cannot be opened"),
        (["--board", "pico-w", "--out", "."], "holds other files"),
        (["--board", "pico-w", "--out", "node", "--settings", "main.py"], "main.py: line 1: mine"),
    ],
)
def test_a_mistake_gets_one_message(coldtwin, tmp_path, arguments, message):
    (tmp_path / "main.py").write_text("mine = 1")
    assert message in coldtwin("deploy", *arguments, expect=2).stderr
    assert contents(tmp_path) == {tmp_path / "main.py": b"mine = 1"}
