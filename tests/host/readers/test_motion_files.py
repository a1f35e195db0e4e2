import zipfile

import numpy as np
import pytest

from coldtwin.errors import InputError
from coldtwin.readers import ReadOptions, read
from coldtwin_node.samples import COUNTS_PER_G

TIME_S = np.arange(600) / 200
SIGNAL_G = np.column_stack([0.25 * np.sin(40 * TIME_S), np.zeros(600), np.ones(600)])


@pytest.fixture
def load(tmp_path):
    def write_and_read(header, *columns, delimiter=",", **options):
        path = tmp_path / "ride.csv"
        np.savetxt(path, np.column_stack(columns), "%.6f", delimiter, header=header, comments="")
        return read([path], ReadOptions(**options))[0]

    return write_and_read


def assert_is_the_signal(recording):
    [segment] = recording.segments
    np.testing.assert_allclose(segment.frames, SIGNAL_G * COUNTS_PER_G, atol=1)


@pytest.mark.parametrize(
    ("header", "per_second", "per_g", "options"),
    [
        ("time,ax,ay,az", 1, 1, {}),
        ("", 1, 1, {}),
        ("millis,X,Y,Z", 1000, 9.80665, {}),
        ("t_us,acc_x [mg],acc_y [mg],acc_z [mg]", 1e6, 1000, {}),
        ('"Time (s)",' + ",".join(f'"Acceleration {axis} (m/s^2)"' for axis in "xyz"), 1, 9.80665, {}),
        ("time (ns),ax_ms2,ay_ms2,az_ms2", 1e9, 9.80665, {}),
        ("time,x,y,z", 1000, 256, {"unit": "counts:256", "time_unit": "ms"}),
    ],
)
def test_units_of_time_and_acceleration(load, header, per_second, per_g, options):
    assert_is_the_signal(load(header, TIME_S * per_second, SIGNAL_G * per_g, **options))


def test_a_rate_stands_in_for_time(load):
    assert_is_the_signal(load("x y z", SIGNAL_G, delimiter=" ", rate_hz=200))


def test_a_recording_without_gravity_is_not_taken_for_free_fall(load):
    header = "Time (s)," + ",".join(f"Linear Acceleration {axis} (m/s^2)" for axis in "xyz")
    recording = load(header, TIME_S, (SIGNAL_G - [0, 0, 1]) * 9.80665)
    assert_is_the_signal(recording)
    assert "gravity removed" in recording.notes[0]


@pytest.mark.parametrize(
    ("header", "columns", "options", "message"),
    [
        ("x,y,z", [SIGNAL_G], {}, "--rate HZ"),
        ("time,x,y,z", [TIME_S * 1000, SIGNAL_G], {}, "--time-unit ms"),
        ("time,x,y,z", [TIME_S, SIGNAL_G * 250], {}, "--unit counts:256"),
        ("time,ax,ay,az", [TIME_S, SIGNAL_G * 9.8], {"unit": "g"}, "9.80 g in g.*--unit m/s2"),
        ("time,x (m/s2),y,z", [TIME_S, SIGNAL_G * 8], {}, "0.82 g in m/s2.*--unit counts:8"),
        ("time,x,y,z", [TIME_S, SIGNAL_G], {"unit": "counts:0"}, "is not a unit"),
    ],
)
def test_a_doubtful_unit_names_the_option(load, header, columns, options, message):
    with pytest.raises(InputError, match=message):
        load(header, *columns, **options)


def test_witmotion_times_are_not_zero_padded(tmp_path):
    rows = (
        f"2026-6-8 11:5:{8 + n // 200}.{n % 200 * 5}\tWT901\t" + "\t".join(map(str, SIGNAL_G[n]))
        for n in range(600)
    )
    (tmp_path / "wit.txt").write_text("\n".join(["time\tDeviceName\tAccX(g)\tAccY(g)\tAccZ(g)", *rows]))
    assert_is_the_signal(read([tmp_path / "wit.txt"])[0])


def test_witmotion_chip_time_is_not_the_time(tmp_path):
    header = "Time,Device name,Chip Time()," + ",".join(f"Acceleration {axis}(g)" for axis in "XYZ")
    rows = (
        f" 11:15:{20 + n / 200:.3f},COM3, 2015-1-1 0:0:0:0," + ",".join(map(str, SIGNAL_G[n]))
        for n in range(600)
    )
    (tmp_path / "wit.csv").write_text("\n".join([header, *rows]))
    assert_is_the_signal(read([tmp_path / "wit.csv"])[0])


def test_seconds_of_the_day_are_not_a_spreadsheets_days(load):
    assert_is_the_signal(load("time,ax,ay,az", TIME_S + 40000.000123, SIGNAL_G))


def test_a_logger_that_records_in_bursts(load):
    time_s = np.concatenate([TIME_S + 3600 * hour for hour in range(30)])
    recording = load("time,ax,ay,az", time_s, np.tile(SIGNAL_G, (30, 1)))
    assert [segment.start_ms for segment in recording.segments] == [3_600_000 * hour for hour in range(30)]


@pytest.mark.parametrize(
    ("header", "columns"),
    [("time,Kammer,b,c", {"t_in": ["2"]}), ("time,t_in,b,c", {"ax": ["2"], "ay": ["3"], "az": ["4"]})],
)
def test_options_for_one_kind_of_file_leave_the_other_alone(load, tmp_path, header, columns):
    load("time,x,y,z", TIME_S * 1000, SIGNAL_G, time_unit="ms")
    (tmp_path / "box.csv").write_text(header + "".join(f"\n{60 * n},-20,0,0" for n in range(50)))
    paths = [tmp_path / "ride.csv", tmp_path / "box.csv"]
    ride, box = read(paths, ReadOptions(columns=columns, time_unit="ms"))
    assert_is_the_signal(ride)
    assert (box.kind, box.duration_s) == ("thermal", 49 * 60)


def test_a_raw_witmotion_capture(tmp_path):
    bodies = (b"\x55\x51" + np.append(frame, 0).astype("<i2").tobytes() for frame in SIGNAL_G * COUNTS_PER_G)
    (tmp_path / "wit.bin").write_bytes(b"".join(body + bytes([sum(body) & 0xFF]) for body in bodies))
    assert_is_the_signal(read([tmp_path / "wit.bin"], ReadOptions(rate_hz=200))[0])
    with pytest.raises(InputError, match="--rate"):
        read([tmp_path / "wit.bin"])


def test_a_phyphox_zip_is_read_as_it_comes(tmp_path):
    header = ",".join(['"Time (s)"', *(f'"Acceleration {axis} (m/s^2)"' for axis in "xyz")])
    rows = (
        ",".join(f"{value:.9E}" for value in row) for row in np.column_stack([TIME_S, SIGNAL_G * 9.80665])
    )
    samples, path = "\n".join([header, *rows]), tmp_path / "ride.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("Accelerometer.csv", samples)
        archive.writestr("meta/time.csv", "event,experiment time,system time\nSTART,0,1.7E9\nPAUSE,3,1.7E9\n")
    assert_is_the_signal(read([path])[0])

    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("Gyroscope.csv", samples.replace("Acceleration", "Gyroscope"))
    with pytest.raises(InputError, match=r'--sheet "Accelerometer\.csv"'):
        read([path])
    assert_is_the_signal(read([path], ReadOptions(sheet="accelerometer.csv"))[0])

    whole = path.read_bytes()
    for damaged in (whole[:-30], whole[:500] + bytes(50) + whole[550:]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=r"ride\.zip cannot be unpacked"):
            read([path])
