"""`coldtwin probe --line`."""

import pytest

from coldtwin.profiles import SHIPPED, load_profile
from support.boards import PlayedController


@pytest.fixture
def eliwell():
    with PlayedController(load_profile("eliwell").to_node()) as controller:
        controller.show(t_in=-1850, t_set=-2000, compressor=1000, defrost=0, door=0)
        yield controller


def test_it_shows_raw_and_decoded_values_and_only_reads(coldtwin, eliwell):
    result = coldtwin("probe", "--line", eliwell.port, "--profile", "eliwell", "--json")
    assert [(record["name"], record["raw"], record["shown"]) for record in result.records] == [
        ("t_in", "65351 (0xff47)", "-18.5 °C"),
        ("t_set", "65336 (0xff38)", "-20 °C"),
        ("compressor", "8 (0x0008)", "on"),
        ("defrost", "8 (0x0008)", "off"),
        ("door", "0 (0x0000)", "shut"),
    ]
    assert "untried on hardware" in result.stderr
    assert eliwell.functions == {3}


def test_a_capture_holds_the_bytes_and_replays(coldtwin, eliwell, tmp_path):
    (tmp_path / "node.toml").write_text('poll_seconds = 1\ncontroller.profile = "eliwell"')
    recording = f"probe --line {eliwell.port} --settings node.toml --record line.csv --for 3s".split()
    coldtwin(*recording)
    assert "tx:01030127000135fd rx:010302ff47" in (tmp_path / "line.csv").read_text()
    replayed = coldtwin("replay", "line.csv", "--runtime", "cpython", "--json")
    assert "t_in from" in replayed.stderr and "boot" in {record["type"] for record in replayed.records}
    assert "exists already" in coldtwin(*recording, expect=2).stderr


@pytest.mark.parametrize(
    ("spoil", "advice"),
    [
        (lambda request, _: request, "Silence from unit 1 at 9600 baud 8N1"),
        (lambda *_: b"\xf0\x0f", "heard f0 0f"),
    ],
)
def test_silence_is_told_from_noise(coldtwin, eliwell, spoil, advice):
    eliwell.spoil = spoil
    result = coldtwin("probe", "--line", eliwell.port, "--profile", "eliwell")
    assert advice in result.stderr and "not answered" in result.stdout


def test_another_maker_s_profile_is_not_taken_for_a_dead_line(coldtwin, eliwell):
    result = coldtwin("probe", "--line", eliwell.port, "--profile", "dixell")
    assert "has no address for t_in" in result.stderr and "refused" in result.stdout


def test_a_profile_for_the_other_unit_is_pointed_out(coldtwin, eliwell, tmp_path):
    (tmp_path / "mine.toml").write_text((SHIPPED / "eliwell.toml").read_text().replace('"C"', '"F"'))
    result = coldtwin("probe", "--line", eliwell.port, "--profile", "mine.toml")
    assert "The controller is set to °C, and the profile is for °F" in result.stderr
