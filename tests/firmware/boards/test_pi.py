"""The Pi's staged folder, its service, and its side of the kernel's interfaces."""

import ast
import asyncio
import fcntl
import os
import shutil
import socket
import subprocess
import sys
import time
from array import array
from contextlib import aclosing, closing
from types import SimpleNamespace

import gpiod
import pytest
from bleak.backends.bluezdbus.manager import get_global_bluez_manager
from gpiod.line import Bias, Value

from coldtwin.client import Client
from coldtwin.client.download import fetch_journal
from coldtwin.client.session import Session
from coldtwin.deploy.targets import TARGETS
from coldtwin.profiles import load_profile
from coldtwin_node.boards.linux import buses, pi
from coldtwin_node.boards.linux.line import SerialLine
from coldtwin_node.boards.wired import WiredBoard
from coldtwin_node.samples import COMPRESSOR, MISSING, T_AMB, T_IN, T_SUPPLY
from coldtwin_node.settings import DEFAULTS
from support.boards import PlayedController, stage
from support.pythons import make_environment
from support.staging import assert_counters

PI = TARGETS["pi"]


def add_probe(folder, probe_id, verdict="YES"):
    scratchpad = "72 01 4b 46 7f ff 0e 10 57"
    (folder / probe_id).mkdir(parents=True)
    (folder / probe_id / "w1_slave").write_text(f"{scratchpad} : crc=57 {verdict}\n{scratchpad} t=23125\n")


def sample(settings, **devices):
    row = array("i", [0] * 8)
    with closing(buses.LinuxBuses(buses.DEVICES | devices)) as opened:
        for source in WiredBoard(opened).sources(DEFAULTS | settings):
            source.start(0)
            while source.poll(0):
                time.sleep(0.001)
            source.fill(row)
    return row


@pytest.mark.parametrize("version", ["3.11", "3.14"])  # Raspberry Pi OS Bookworm has the first
def test_the_staged_service_reads_a_controller_and_is_pulled_by_stock_bleak(version, bluezoo, tmp_path):
    wiring = {
        "controller.profile": "dixell",
        "probes.t_amb": "any",
        "accelerometer": "none",
        "poll_seconds": 1,
    }
    node = stage(tmp_path / "node", PI, wiring).node
    programs = make_environment(tmp_path / "env", version, "-r", tmp_path / "node" / "requirements.txt")
    add_probe(tmp_path / "w1", "28-0000075565ab")
    (tmp_path / "result").write_text("watchdog\n")

    async def visit(command):
        async with Client() as client, aclosing(client.route.listen()) as heard:
            sighting = asyncio.ensure_future(anext(heard))  # first: bluezoo reports a device only once
            clients_adapter = (await get_global_bluez_manager()).get_default_adapter()
            command += ["--adapter", "hci1" if clients_adapter.endswith("0") else "hci0"]
            await asyncio.sleep(0.2)
            services.append(
                subprocess.Popen(command, env=os.environ | {"NOTIFY_SOCKET": str(tmp_path / "n")})
            )
            assert (await asyncio.wait_for(sighting, 60)).node == node
            async with Session(client.route, node, client.keys.keys(node)) as session:  # and connects once
                while None in (status := await session.command("status"))["sample"][T_IN : T_AMB + 1 : 2]:
                    await asyncio.sleep(0.3)
                index = (await session.command("flush"))["index"]
                return status, await fetch_journal(session, client.store, index, print, print)

    services = []
    with (
        PlayedController(load_profile("dixell").to_node()) as controller,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
    ):
        systemd.bind(str(tmp_path / "n"))
        controller.show(t_in=410, t_set=400, compressor=0, defrost=0)
        devices = ["--controller", controller.port, "--ds18b20", tmp_path / "w1"]
        main = [programs / "python", tmp_path / "node" / "main.py", tmp_path / "node"]
        try:
            status, receipt = asyncio.run(visit([*main, *devices, "--last-result", tmp_path / "result"]))
        finally:
            services[0].terminate()
            assert services[0].wait() == 0
        assert systemd.recv(100) == b"READY=1\nWATCHDOG=1"
    assert (status["sample"][T_IN], status["sample"][T_AMB]) == (410, 2313)
    assert status["models"][0].startswith("thermal-default")
    assert [event.values()["reason"] for event in receipt.events if event.type == "boot"] == ["watchdog"]
    assert (tmp_path / "node" / "thermal.state").exists()
    assert_counters(status, source_errors=status["counters"]["source_errors"])


def test_the_install_needs_only_its_own_short_list_of_packages(tmp_path):
    stage(tmp_path, PI)
    imported = set()
    for path in tmp_path.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported.add((getattr(node, "module", None) or node.names[0].name).split(".")[0])
    listed = {line.split(">")[0] for line in (tmp_path / "requirements.txt").read_text().splitlines()}
    packages = {{"serial": "pyserial", "dbus_fast": "dbus-fast"}.get(name, name) for name in imported}
    assert packages - sys.stdlib_module_names - {"coldtwin_node", "cryptolib", "micropython"} == listed


def test_installing_again_keeps_the_node(tmp_path):
    """The system's own commands are replaced by ones that do nothing, and DESTDIR keeps the files here."""
    (tmp_path / "bin").mkdir()
    for command in ("id", "systemctl", "chown", "python3"):
        (tmp_path / "bin" / command).symlink_to(shutil.which("true"))
    pip = tmp_path / "pi/opt/coldtwin/venv/bin/pip"
    pip.parent.mkdir(parents=True)
    pip.symlink_to(shutil.which("true"))
    environment = {"PATH": f"{tmp_path / 'bin'}:{os.defpath}", "DESTDIR": tmp_path / "pi"}

    def install(name, *options):
        command = ["sh", tmp_path / name / "install.sh", *options]
        return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout

    first = stage(tmp_path / "first", PI)
    second = stage(tmp_path / "second", PI, {"setpoint": 5})
    state = tmp_path / "pi/var/lib/coldtwin"
    assert f"Node {first.node} is running" in install("first")
    (state / "thermal.state").write_text("learned")
    assert "Kept the node's own settings.json" in install("second")
    assert f"Node {first.node} is running" in install("second", "--replace")
    assert (state / "settings.json").read_bytes() == second.files["settings.json"]
    assert (state / "thermal.state").read_text() == "learned"
    assert (tmp_path / "pi/opt/coldtwin/coldtwin_node/node.py").exists()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_unit(tmp_path):
    stage(tmp_path, PI)
    unit = tmp_path / "coldtwin.service"
    unit.write_text(unit.read_text().replace("/opt/coldtwin/venv/bin/python", sys.executable))
    result = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (result.returncode, "coldtwin" in result.stderr) == (0, False), result.stderr


def test_i2c_dev_names_the_chip_then_the_register(monkeypatch):
    ours, kernel = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    requests, buffer = [], bytearray(4)
    with kernel, monkeypatch.context() as patch:
        patch.setattr(os, "open", lambda *_: ours.detach())
        patch.setattr(fcntl, "ioctl", lambda _, *request: requests.append(request))
        with closing(buses.I2cDev("bus")) as bus:
            bus.writeto_mem(0x68, 0x19, b"\x04\x02")
            kernel.send(b"\x01\x02")
            bus.readfrom_mem_into(0x69, 0x74, memoryview(buffer)[1:3])
            assert [kernel.recv(9), kernel.recv(9)] == [b"\x19\x04\x02", b"\x74"]
    assert requests == [(0x0703, 0x68), (0x0703, 0x69)]
    assert buffer == b"\x00\x01\x02\x00"


def test_a_bad_absent_or_ambiguous_kernel_probe_is_missing(tmp_path):
    add_probe(tmp_path, "28-000000000001")
    add_probe(tmp_path, "28-000000000002", "NO")
    probes = {"t_in": "28-000000000001", "t_supply": "28-000000000002", "t_amb": "28-000000000003"}
    row = sample({"probes": probes}, ds18b20=str(tmp_path))
    assert (row[T_IN], row[T_SUPPLY], row[T_AMB]) == (2313, MISSING, MISSING)
    assert sample({"probes": {"t_in": "any"}}, ds18b20=str(tmp_path))[T_IN] == MISSING


def test_a_contact_is_a_pulled_up_gpio(monkeypatch):
    def request_lines(chip, config, consumer):
        assert config[17].bias == Bias.PULL_UP
        return SimpleNamespace(get_value={17: Value.INACTIVE}.get, release=lambda: None)

    monkeypatch.setattr(gpiod, "request_lines", request_lines)
    assert sample({"contacts": {"compressor": "closed"}})[COMPRESSOR] == 1000


def test_an_adapter_that_is_plugged_in_again_is_picked_up(tmp_path):
    with closing(SerialLine(str(tmp_path / "adapter"), 9600, "none", 1)) as line:
        assert line.write(b"nobody") is None
        for _ in range(2):
            far_end, near_end = os.openpty()
            (tmp_path / "adapter").symlink_to(os.ttyname(near_end))
            assert line.write(b"hello") == 5
            assert os.read(far_end, 5) == b"hello"
            os.close(far_end), os.close(near_end), (tmp_path / "adapter").unlink()
            assert line.readinto(bytearray(5)) is None


def test_the_date_is_unknown_until_a_time_server_has_been_reached(tmp_path, monkeypatch):
    monkeypatch.setattr(pi, "TIME_SYNCHRONISED", tmp_path / "synchronized")
    monkeypatch.setattr(time, "time", lambda: 1_577_836_805.5)
    assert pi.NetworkTime().read() is None
    (tmp_path / "synchronized").touch()
    assert pi.NetworkTime().read() == 5
