from datetime import datetime

import pytest

from coldtwin.bundle import shipped_path

COLD_ROOM = ("--column", "t_in=Temp ambiente", "--setpoint", "-20", "--learn", "7d")
HEALTHY_LOG = "time,t_in\n" + "".join(f"{60 * n},{-20 + n % 5 / 10}\n" for n in range(100))


def of_type(result, kind):
    return [event for event in result.records if event["type"] == kind]


def test_the_drop_and_the_decline_are_found_and_replay_pulls_the_same(coldtwin, real_data):
    files = (real_data / "motion/drop.csv", real_data / "thermal/coldroom-degrading.csv")
    arguments = (*files, *COLD_ROOM, "--unit", "counts:32", "--json")
    analysed = coldtwin("analyze", *arguments)

    landing = max(of_type(analysed, "impact"), key=lambda event: event["peak_g"])
    assert landing["elapsed_s"] == pytest.approx(40.7, abs=0.1)
    assert landing["peak_g"] == pytest.approx(21, abs=1)
    assert (landing["source"], landing["time"]) == (str(files[0]), None)
    faults = [datetime.fromisoformat(event["time"]) for event in of_type(analysed, "fault")]
    assert min(faults) >= datetime(2025, 8, 19)
    assert any(datetime(2025, 8, 25) <= time < datetime(2025, 8, 31) for time in faults)

    replayed = coldtwin("replay", *arguments, "--runtime", "micropython")
    assert of_type(replayed, "boot")[0]["runtime"] == "micropython"
    for kind in ("fault", "excursion", "impact", "free_fall"):
        assert of_type(replayed, kind) == of_type(analysed, kind)


@pytest.mark.parametrize(
    ("files", "options", "said"),
    [
        ("thermal/coldroom-steady.csv", "--column t_in=4", 'compressor from "Comp", on/off'),
        ("thermal/coldroom-modulating.csv", "--column t_in=5 --column compressor=2", "day first"),
        ("thermal/freezer-temperature-only.csv", "", 'time from "ISOdateTime"'),
        ("thermal/fridge-no-header.csv", "--column t_in=5 --column t_set=6", "time from column 1"),
        (
            "thermal/store-temperatures.csv thermal/store-compressors.csv",
            "--join --column t_in=Tref --column compressor=uRef",
            "share of capacity",
        ),
        ("motion/drop-rig-quiet.csv", "--unit counts:32", '"milis" in ms'),
        ("motion/bus-idling.csv motion/tram-2.csv", "--rate 500", "in m/s2"),
        ("motion/yacht-stern.txt motion/yacht-salon.txt motion/lift-phyphox.csv", "", "199 Hz"),
        ("motion/witmotion-frames.bin", "--rate 200", "2017 WitMotion packets"),
        ("motion/rocket-mpu6050.csv", "--unit counts:8", "clips at 2.0 g"),
    ],
)
def test_real_files_need_only_what_they_leave_open(coldtwin, real_data, files, options, said):
    notes = coldtwin("analyze", *(real_data / name for name in files.split()), *options.split()).stderr
    assert said in notes and "°F" not in notes


def test_a_header_that_gravity_contradicts_is_not_believed(coldtwin, real_data):
    assert "--unit counts:8" in coldtwin("analyze", real_data / "motion/rocket-mpu6050.csv", expect=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv", "absent.csv: no such file"),
        ("empty.csv", "empty.csv is empty"),
        ("log.csv --column t_in=t_inn", 'no column "t_inn". Did you mean "t_in"?'),
        ("log.csv --column air=t_in", '"air" is not a role'),
        ("log.csv --model damaged.ctb", "damaged.ctb: the bundle is damaged"),
        ("log.csv --learn soon", "--learn"),
        ("log.csv --setpoint nan", "--setpoint: it should be a finite number"),
        ("log.csv --high 1e308", "--high: it should be less than or equal to 80"),
        ("log.csv --setpoint 18 --high -15", "--high: -15 °C is below the setpoint, 18 °C. Check the signs"),
        ("log.csv --method idm", "no file here holds motion"),
    ],
)
def test_bad_input_gets_one_message(coldtwin, tmp_path, arguments, message):
    (tmp_path / "empty.csv").touch()
    (tmp_path / "log.csv").write_text(HEALTHY_LOG)
    (tmp_path / "damaged.ctb").write_bytes(shipped_path("thermal", "default").read_bytes()[:-1])
    result = coldtwin("analyze", *arguments.split(), "--json", expect=2)
    [line] = result.stderr.splitlines()
    assert message in line
    assert result.stdout == ""


def test_a_log_too_short_to_learn_from_does_not_pass_for_healthy(coldtwin, tmp_path):
    (tmp_path / "<b>log.csv").write_text(HEALTHY_LOG)
    result = coldtwin("analyze", "<b>log.csv", "--report", "report.html")
    assert "Not checked" in result.stdout
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;log.csv" in page and "<b>log.csv" not in page


@pytest.mark.parametrize("command", ["analyze", "replay", "virtual --for 1s"])
def test_air_at_the_booked_setpoint_only_in_fahrenheit_is_asked_about(coldtwin, tmp_path, command):
    (tmp_path / "log.csv").write_text("time,t_in\n" + "".join(f"{60 * n},{n % 5 / 10}\n" for n in range(200)))
    refusal = coldtwin(*command.split(), "log.csv", "--setpoint", "-18", expect=2).stderr
    assert "which in °F is the setpoint of -18 °C" in refusal and "--temperature-unit f" in refusal


def test_the_unit_tells_a_frozen_load_from_a_thawed_one(coldtwin, tmp_path):
    (tmp_path / "log.csv").write_text(
        "time,t_in\n" + "".join(f"{60 * n},{n % 5 / 10}\n" for n in range(2000))
    )
    for unit, excursions in (("f", 0), ("c", 1)):
        result = coldtwin("analyze", "log.csv", "--setpoint", "-18", "--temperature-unit", unit, "--json")
        assert len(of_type(result, "excursion")) == excursions
