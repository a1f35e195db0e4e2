"""Settings files and controller profiles, as people write and mistype them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coldtwin.errors import InputError
from coldtwin.profiles import Temperature, load_profile, shipped_names
from coldtwin.settings import load_settings, parse_changes
from coldtwin_node import cbor
from coldtwin_node.drivers.controller import Channel, channels
from coldtwin_node.samples import MISSING
from coldtwin_node.settings import SCHEMA, first_bad

EVERYTHING = """\
container = "csqu 305438-3"
setpoint = -18.1
low = -25
high = -15
learn_hours = 36
poll_seconds = 2
battery_low_volts = 3.45
thermal_method = "threshold"
motion_method = "idm"
accelerometer = "none"
rtc = "ds3231"

[controller]
profile = "danfoss"
address = 7
baud = 38400

[probes]
t_amb = "28-0000075565AB"

[contacts]
door = "open"
"""
OWN_PROFILE = """\
name = "mine"
unit = "F"

[roles.t_in]
function = 4
address = 10
scale = 0.5
missing = [
    -999,
]

[roles.compressor]
function = 3
address = 11
scale = 0.1
"""


def write(folder, text, name="node.toml"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def test_a_file_can_give_every_setting_that_the_node_has(tmp_path):
    settings = load_settings(write(tmp_path, EVERYTHING))
    assert settings.keys() == SCHEMA.keys()
    assert first_bad(settings) is None
    assert settings | {"profile": settings["profile"]["name"]} == {
        "container": "CSQU3054383",
        "setpoint_cdeg": -1810,
        "low_cdeg": -2500,
        "high_cdeg": -1500,
        "learn_s": 129600,
        "poll_s": 2,
        "battery_low_mv": 3450,
        "thermal_method": "threshold",
        "motion_method": "idm",
        "accelerometer": None,
        "rtc": "ds3231",
        "profile": "danfoss",
        "address": 7,
        "baud": 38400,
        "parity": "even",
        "stop_bits": 1,
        "probes": {"t_amb": "28-0000075565ab"},
        "contacts": {"door": "open"},
    }


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    from_notepad = write(tmp_path, EVERYTHING.replace("\n", "\r\n").encode("utf-8-sig"), "notepad.toml")
    assert load_settings(from_notepad) == load_settings(write(tmp_path, EVERYTHING))


def test_choices_may_be_in_any_letter_case():
    written = {"rtc": "DS3231", "low": "None", "controller.parity": "EVEN", "contacts.door": "Open"}
    assert parse_changes(written) == parse_changes({key: value.lower() for key, value in written.items()})


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("305438-3", "305438-4", "line 1: container: the check digit"),
        ("csqu 305438-3", "reefer 12", "line 1: container: .* four letters and seven digits"),
        ("setpoint", "set_point", "line 2: set_point: no such key here. Did you mean setpoint"),
        ("-18.1", "-18,1", "line 2, column .* a point in decimals"),
        ("-18.1", "nan", "line 2: setpoint: .* finite"),
        ("-18.1", "true", "line 2: setpoint: this is not a switch"),
        ("-18.1", "18.1", "line 4: high: .* Check the signs"),
        ("-25", "-5", "line 3: low: -5 °C is not below high"),
        ("seconds = 2", "seconds = 0.5", "line 6: poll_seconds: .* integer"),
        ('"danfoss"', '"carrier"', "line 14: controller.profile: .* danfoss, dixell, eliwell"),
        ("address = 7", "address = 248", "line 15: controller.address: .* 247, not 248"),
        ("baud = 38400", "rtc = 1", "line 16: controller.rtc: no such key here"),
        ("t_amb =", 't_in = "any"\nt_amb =', "line 19: probes.t_in: with several probes"),
        ('"open"', '"high"', "line 22: contacts.door: it should be 'closed' or 'open'"),
    ],
)
def test_a_mistake_is_named_by_key_and_line(tmp_path, right, wrong, message, line_end):
    with pytest.raises(InputError, match=rf"node\.toml: .*{message}"):
        load_settings(write(tmp_path, EVERYTHING.replace(right, wrong).replace("\n", line_end)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (EVERYTHING.encode("utf-16"), "line 1 is not UTF-8"),
        ("low = 1\n# °C".encode("cp1252"), "line 2 is not UTF-8"),
        (b"#" * 20_000, "16 KiB"),
        (b"low = " + b"[" * 9000, "not valid TOML"),
        (b"low = " + b"9" * 9000, "not valid TOML"),
        (b"version = 2", "line 1: version"),
        ("low\N{NO-BREAK SPACE}= 1".encode(), "line 1, .* no-break spaces"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load_settings(write(tmp_path, content))


def test_changes_from_a_command_line_are_only_what_was_named():
    changes = parse_changes({"setpoint": "2.5", "low": "none", "controller.address": "3", "probes": "none"})
    assert changes == {"setpoint_cdeg": 250, "low_cdeg": None, "address": 3, "probes": None}


KEYS = [line.split(" = ")[0] for line in EVERYTHING.splitlines()[:11]] + ["controller.baud", "probes.t_in"]


@given(
    st.dictionaries(
        st.sampled_from(KEYS), st.floats() | st.integers() | st.text() | st.just("none"), max_size=2
    )
)
def test_whatever_the_host_accepts_the_node_accepts(changes):
    try:
        accepted = parse_changes(changes)
    except InputError as error:
        assert str(error).split(":")[0] in changes
    else:
        assert first_bad(accepted) is None


def test_a_users_profile_is_found_beside_the_settings(tmp_path):
    write(tmp_path, OWN_PROFILE, "mine.toml")
    profile = load_settings(write(tmp_path, 'controller.profile = "mine.toml"'))["profile"]
    air, compressor = channels(profile)
    assert air.decode({(4, 10): 0xFFF8}) == -2000
    assert air.decode({(4, 10): 0x10000 - 999}) == MISSING
    assert compressor.decode({(3, 11): 425}) == 425


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("function = 4", "function = 6", "line 5: roles.t_in.function: the node only reads"),
        ("function = 4", "function = 1", "line 5: roles.t_in.function: .* whole register"),
        ("scale = 0.5\n", "", "line 4: roles.t_in.scale: this key is required"),
        ("scale = 0.5", "scale = 1e-9", "line 7: roles.t_in.scale: the node cannot hold"),
        ("-999", "99999", "line 8: roles.t_in.missing: .* 65535"),
        ("roles.compressor", "roles.compresor", "line 12: roles.compresor: .* Did you mean compressor"),
        ("address = 11", "address = 11\ninvert = true", "line 15: roles.compressor.invert"),
    ],
)
def test_a_mistake_in_a_profile_names_that_file(tmp_path, right, wrong, message):
    write(tmp_path, OWN_PROFILE.replace(right, wrong), "mine.toml")
    with pytest.raises(InputError, match=rf"mine\.toml: {message}"):
        load_settings(write(tmp_path, 'controller.profile = "mine.toml"'))


@given(st.floats(0.001, 100), st.floats(-80, 80))
def test_any_usual_scale_is_kept_to_a_hundredth_of_a_degree(scale, celsius):
    count = max(-32768, min(32767, round(celsius / scale)))
    entry = Temperature(function=3, address=0, scale=scale).to_node()
    decoded = Channel("t_in", entry, False).decode({(3, 0): count & 0xFFFF})
    assert decoded == pytest.approx(100 * count * scale, abs=1.5)


@pytest.mark.parametrize("name", shipped_names())
def test_a_shipped_profile_credits_its_source_and_fits_in_one_command(name):
    profile = load_profile(name)
    assert profile.name == name and "GitHub" in profile.source and not profile.tried_on_hardware
    assert len(cbor.encode(parse_changes({"controller.profile": name}))) < 900


@pytest.mark.parametrize(("name", "unit_address"), [("dixell", 813), ("eliwell", 49270)])
def test_fahrenheit_is_never_taken_for_celsius(name, unit_address):
    air = channels(load_profile(name).to_node())[0]
    assert air.decode({air.place: 41, (3, unit_address): 0}) == 410
    assert air.decode({air.place: 41, (3, unit_address): 1}) == MISSING
