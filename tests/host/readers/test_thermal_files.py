import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from coldtwin.errors import InputError
from coldtwin.readers import ReadOptions, dates, read, text
from coldtwin_node.samples import COMPRESSOR, MISSING, ROLES, T_AMB, T_IN, TIME

START = datetime(2026, 3, 12, 22, 0)
SAMPLES = [(START + timedelta(minutes=10 * n), -20 + n % 7 / 4, n % 3 == 0) for n in range(30)]
EXPECTED = [[600 * n, round(100 * air), 1000 * on] for n, (_, air, on) in enumerate(SAMPLES)]


def table(header="time,t_in,compressor", row="{time:%Y-%m-%d %H:%M:%S},{air},{on:d}", samples=SAMPLES):
    def line(time, air, on):
        words = {"comma": str(air).replace(".", ","), "word": "ON" if on else "Off", "f": air * 1.8 + 32}
        return row.format(time=time, air=air, on=on, pct=100 * on, **words)

    return "\n".join([header, *(line(*sample) for sample in samples)]) + "\n"


def numbered(content, separator, name='"{}"'):
    header, *lines = content.splitlines(keepends=True)
    return header + "".join(name.format(n) + separator + line for n, line in enumerate(lines, 1))


@pytest.fixture
def load(tmp_path):
    def write_and_read(content, **options):
        path = tmp_path / "log.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read([path], ReadOptions(**options))[0]

    return write_and_read


def essentials(recording):
    return recording.rows[:, [TIME, T_IN, COMPRESSOR]].tolist()


IN_FAHRENHEIT = "{time},{f:.2f},{on:d}"
SAME_LOG = {
    "clean": table(),
    "semicolons and decimal commas": table("Time;Return air;Comp; ", "{time:%d.%m.%Y %H:%M};{comma};{word};"),
    "quoted decimal commas": table(row='{time},"{comma}",{on:d}'),
    "tabs and capitals": table("TIME\tT_IN\tCOMPRESSOR", "{time:%Y/%m/%d %H:%M}\t{air}\t{on}"),
    "padded cells": table("time , t_in , compressor", "{time:%Y-%m-%dT%H:%M:%S} , {air} , {on:d}"),
    "spaces": table("date time t_in compressor", "{time}   {air}  {on:d}"),
    "BOM and Windows line ends": ("\ufeff" + table().replace("\n", "\r\n")),
    "old Mac line ends": table().replace("\n", "\r"),
    "UTF-16": table().encode("utf-16"),
    "a Windows code page": table("time,Return (°F),compressor", "{time},{f:.2f},{on:d}").encode("cp1252"),
    "a preamble": "Logger report\nSerial,12345\nStart,2026-03-12 22:00\nMin,Max\n-20,-18.5\n\n" + table(),
    "a dated title": "2026-03-14 08:00,Box 7\n" + table(),
    "empty rows and a footer": table().replace("\n", "\n\n,,\n") + "Average,-19.3,\nEnd of report\n",
    "a repeated header": table(samples=SAMPLES[:9]) + table(samples=SAMPLES[9:]),
    "a row of units": table("time,Return,Compressor\n,°F,%", "{time},{f:.2f},{pct}"),
    "units in the cells": table(row="{time},{f:.2f} °F,{pct}%"),
    "a unit in the preamble": "Unit: Fahrenheit\n" + table(row="{time},{f:.2f},{on:d}"),
    "date and time apart": table(
        "#,Date,Time,Temperature,Comp", "1,{time:%m/%d/%y,%I:%M:%S %p},{air},{on:d}"
    ),
    "month names": table(row='"{time:%a, %b %d, %Y %H:%M}",{air},{on:d}'),
    "newest first": table(samples=SAMPLES[::-1]),
    "overlapping exports": table(samples=SAMPLES[:20] + SAMPLES[15:]),
    "remarks with stray quotes": table("time,t_in,compressor,note", '{time},{air},{on:d},a 2" gap'),
    "no last line end": table().rstrip(),
    "degrees spelled out": table("time,Return (degrees F),Comp", IN_FAHRENHEIT),
    "a star for the degree sign": table('time,"Temp, (*F)",Comp', IN_FAHRENHEIT),
    "a twice-encoded degree sign": table("time,Return (Â°F),Comp", IN_FAHRENHEIT),
    "an ordinal for the degree sign": table("time,Temperature ºF,Comp", IN_FAHRENHEIT),
    "a unit in a title": "Temperatures in °F\n" + table(row=IN_FAHRENHEIT),
    "a column of units": table("time,Temperature,Comp,Unit", IN_FAHRENHEIT + ",°F"),
    "a unit on a name's second line": table('"Date\nTime","Return air\n(°F)",Comp', IN_FAHRENHEIT),
    "a row with one unit": table("time,t_in,Comp\n,°F,", IN_FAHRENHEIT),
    "a second row of names": table("time,Return,Comp\n,Air °F,", IN_FAHRENHEIT),
    "names run together": table("TIME,RETURNAIR,COMPRESSORON"),
    "LogTag": table("Index,Date,Time,Readings (°C),Comp", '1,"{time:%m/%d/%Y","%I:%M:%S %p}",{air},{on:d}'),
    "HOBOconnect": table("#,Date-Time (EDT),Ch: 1 - Temperature (°F),Comp", "1," + IN_FAHRENHEIT),
    "a zone that starts like PM": table(row="{time} PST,{air},{on:d}"),
    "a zone that starts like AM": table(row="{time} AEST,{air},{on:d}"),
    "a clock with dots": table("Date;Time;Return;Comp", "{time:%d.%m.%Y;%H.%M.%S};{comma};{word}"),
    "a clock with an h": table(row="{time:%d/%m/%Y %Hh%M},{air},{on:d}"),
    "a bare date and clock": table("Date,Time,t_in,Comp", "{time:%Y%m%d,%H%M},{air},{on:d}"),
    "a bare stamp": table(row="{time:%Y%m%d%H%M%S},{air},{on:d}"),
    "the date only where it changes": re.sub(
        r"(?m)^[\d-]+(?=,(?!22:00|00:00))", "", table("Date,Time,t_in,Comp", "{time:%F,%R},{air},{on:d}")
    ),
    "every cell quoted": table('"time","t_in","Comp","Note"', '"{time}","{air}","{word}",""'),
    "a short year first": table(row="{time:%y-%m-%d %H:%M},{air},{on:d}"),
    "a short year last": table(row="{time:%d-%m-%y %H:%M},{air},{on:d}"),
    "a fixed moment beside the time": table(
        "Started,Logged,t_in,Comp", "2026-01-01 08:00,{time},{air},{on:d}"
    ),
    "nothing padded": table(
        row="{time.year}/{time.month}/{time.day} {time.hour}:{time.minute}:0,{air},{on:d}"
    ),
    "a Chinese or Japanese date": table(row="{time.year}年{time.month}月{time.day}日 {time:%R},{air},{on:d}"),
    "the clock as a share of the day": re.sub(
        r"(\d\d):(\d\d)",
        lambda clock: f"{int(clock[1]) / 24 + int(clock[2]) / 1440:.9g}",
        table("Date,Time,t_in,Comp", "{time:%F,%R},{air},{on:d}"),
    ),
    "R's write.csv": numbered(table('"","time","t_in","compressor"'), ","),
    "R's write.table": numbered(table('"time" "t_in" "compressor"', "{time} {air} {on:d}"), " ").replace(
        " 00:00:00", ""
    ),
    "R's write.table with tabs": numbered(table('"time","t_in","compressor"'), ",").replace(",", "\t"),
    "R's write.table with no quotes": numbered(table(), ",", "{}"),
    "R's rows by name": numbered(table('"time","t_in","compressor"'), ",", '"r{}"'),
    "R's rows by time": table('"t_in" "compressor"', '"{time}" {air} {on:d}'),
    "R's date and time apart": numbered(table("date time t_in comp", "{time} {air} {on:d}"), " ", "{}"),
    "a numbered log with a last column unnamed": numbered(
        table("No;time;t_in;comp", "{time};{air};{on:d};7"), ";", "{}"
    ),
    "a footer with a digit": table() + "Mean (24 h),-19.3,\n",
    "stamps kept as text by an apostrophe": table(row="'{time:%F %R},{air},{on:d}"),
    "stamps kept as text by a formula": table(row='="{time:%F %R}",{air},{on:d}'),
    "that formula, quoted": table(row='"=""{time:%F %R}""",{air},{on:d}'),
    "every cell after an apostrophe": table(
        "'Time;'Return;'Comp", "'{time:%d.%m.%Y %R};\"'{comma}\";'{word}"
    ),
    "every cell as a formula": table('="time",="t_in",="Comp"', '="{time}",="{comma}",="{word}"'),
    "remarks with those marks": table(
        "time,t_in,Comp,Note", '{time},{air},{on:d},"a 40\' box, set=""low"" now"'
    ),
}


@pytest.mark.parametrize("content", SAME_LOG.values(), ids=SAME_LOG)
def test_every_spelling_of_a_log_reads_the_same(load, content):
    recording = load(content)
    assert (essentials(recording), recording.start) == (EXPECTED, START)


@pytest.mark.parametrize(
    "name",
    ["a preamble", "BOM and Windows line ends", "UTF-16", "month names", "the date only where it changes"],
)
def test_block_boundaries_change_nothing(load, monkeypatch, name):
    monkeypatch.setattr(text, "BLOCK_BYTES", 601)
    assert essentials(load(SAME_LOG[name])) == EXPECTED


def test_a_workbook_reads_like_its_csv(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        book.add_worksheet("Summary").write_row(0, 0, ["Minimum", -20, "Maximum", -18.5])
        sheet = book.add_worksheet("Data")
        sheet.write(0, 0, "Box 7")
        sheet.write_row(2, 0, ["Date", "Time", "Return air", "Compressor"])
        for row, (time, air, on) in enumerate(SAMPLES, 3):
            sheet.write_datetime(row, 0, time.date(), book.add_format({"num_format": "dd/mm/yyyy"}))
            sheet.write_datetime(row, 1, time.time(), book.add_format({"num_format": "hh:mm"}))
            sheet.write_row(row, 2, [air, on])
    [recording] = read([tmp_path / "log.xlsx"])
    assert (essentials(recording), recording.start) == (EXPECTED, START)


@pytest.mark.parametrize(
    ("header", "stamp", "start"),
    [
        ("time", lambda time: (time - START).total_seconds(), None),
        ("Elapsed (min)", lambda time: (time - START).total_seconds() / 60, None),
        ("time", lambda time: f"{time:%H:%M}", None),
        ("time", lambda time: f"{time.day - 12} days {time:%T}", None),
        ("time (days)", lambda time: (time - START) / timedelta(days=1), None),
        ("time", lambda time: f"{(time - START).seconds:,}".replace(",", "\u202f"), None),
        (
            "timestamp",
            lambda time: int(time.replace(tzinfo=UTC).timestamp() * 1000),
            START.replace(tzinfo=UTC),
        ),
        ("time", lambda time: (time - datetime(1899, 12, 30)) / timedelta(days=1), START),
        ("Time (GMT+02:00)", str, START.replace(tzinfo=UTC) - timedelta(hours=2)),
        (
            "time",
            lambda time: f"{time:%d %b %Y %H:%M} -0330",
            START.replace(tzinfo=UTC) + timedelta(hours=3.5),
        ),
    ],
)
def test_kinds_of_time(load, header, stamp, start):
    samples = [(stamp(time), air, on) for time, air, on in SAMPLES]
    recording = load(table(f"{header},t_in,compressor", "{time},{air},{on:d}", samples))
    assert (essentials(recording), recording.start) == (EXPECTED, start)


@pytest.mark.parametrize("minutes", [10, 60])
@pytest.mark.parametrize(
    "first", [datetime(2026, 10, 24, 21, tzinfo=UTC), datetime(2026, 3, 28, 21, tzinfo=UTC)]
)
def test_summer_time_changes_leave_the_samples_even(load, first, minutes):
    moments = [
        (first + timedelta(minutes=minutes * n)).astimezone(ZoneInfo("Europe/Berlin")) for n in range(40)
    ]
    content = table(samples=[(moment, -20, True) for moment in moments])
    for recording in (load(content, timezone="Europe/Berlin"), load(f"Time zone,Europe/Berlin\n{content}")):
        assert set(np.diff(recording.rows[:, TIME])) == {60 * minutes}
        assert recording.time_at(recording.duration_s).isoformat() == moments[-1].isoformat()


def test_ways_of_saying_no_reading(load):
    cells = ["-20.5", "---", "OFF", "OUTRNG", "", "-9999", "3276.7", "NaN", "<-40", "E1", "-20.25"]
    recording = load("time,t_in\n" + "".join(f"{60 * n},{cell}\n" for n, cell in enumerate(cells)))
    assert recording.rows[:, T_IN].tolist() == [-2050, *[MISSING] * 9, -2025]
    assert "9 of 11 missing" in recording.notes[0]


@pytest.mark.parametrize("absent", ["", "---", "No data"])
def test_a_log_may_start_with_no_readings(load, absent):
    cells = [absent] * 450 + ["-4.0 °F"] * 50
    recording = load("time,t_in\n" + "".join(f"{60 * n},{cell}\n" for n, cell in enumerate(cells)))
    assert recording.rows[:, T_IN].tolist() == [MISSING] * 450 + [-2000] * 50


@pytest.mark.parametrize(
    "name",
    [
        "Box",
        "Container",
        "Defrost temp",
        "Compressor (°C)",
        "Ambient (%RH)",
        "Supply (V)",
        "Compressor (A)",
        "Probe C",
        "Temp Amb 2",
    ],
)
def test_a_name_that_only_resembles_a_role_is_not_used(load, name):
    recording = load(table(f"time,Temperature,{name}", "{time},{air},7"))
    assert [ROLES[index] for index in np.flatnonzero(recording.rows[0] != MISSING)] == ["time", "t_in"]
    assert recording.rows[0, T_IN] == -2000


def test_a_header_written_as_a_comment_keeps_its_columns(load):
    samples = [(600 * n, air, on) for n, (_, air, on) in enumerate(SAMPLES)]
    assert essentials(load(table("# time t_in compressor", "{time} {air} {on:d}", samples))) == EXPECTED


def test_an_hourly_download_with_the_hour_in_its_own_column(load):
    samples = [(START + timedelta(hours=n), air, on) for n, (_, air, on) in enumerate(SAMPLES)]
    recording = load(table("Date,Hour,Return,Comp", "{time:%F},{time.hour},{air},{on:d}", samples))
    assert (essentials(recording), recording.start) == ([[6 * s, *rest] for s, *rest in EXPECTED], START)


def test_stamps_that_lost_their_seconds_keep_a_reading_a_minute(load):
    samples = [(START + timedelta(seconds=20 * n), -20 + n / 10, True) for n in range(9)]
    recording = load(table(row="{time:%F %R},{air},{on:d}", samples=samples))
    assert essentials(recording) == [[0, -1980, 1000], [60, -1950, 1000], [120, -1920, 1000]]


def test_a_stray_cell_far_from_the_samples_is_refused_before_it_fills_memory(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "time")
        sheet.write("Q1048576", "x")
    with pytest.raises(InputError, match="reaches Q1048576"):
        read([tmp_path / "log.xlsx"])


AUTUMN = [datetime(2026, 10, 25, 2, minute) for minute in (30, 40, 50, 0, 10)]
REFUSED = {
    "is empty": "\n\n",
    "no rows of samples": "time,t_in\n",
    "not a text file": bytes(range(256)) * 4,
    "line of over": "time,t_in\n" + "1," * 200_000,
    "--date-order dmy": table(row="{time:%d/%m/%Y %H:%M},{air},{on:d}", samples=SAMPLES[:5]),
    "--column t_in='Return 1' or --column t_in='Return 2'": table("time,Return 1,Return 2"),
    "--column t_in=2 or --column t_in=3": table("time,Temp,Temp"),
    "--column t_in=NAME": table("time,Lufttemperatur,compressor"),
    "--temperature-unit f": table(row="{time},38.5,{on:d}"),
    "--compressor-on": table(row="{time},{air},4"),
    "--timezone Europe": table(samples=[(time, -20, True) for time in AUTUMN]),
    "decimal comma": table(row="{time},{comma},{on:d}"),
    'line 4: "-19.5.1" in "t_in" is not a number': table().replace("-19.5,", "-19.5.1,"),
    'line 3: "2026-03-32 22:10:00" cannot be read': table().replace("12 22:10", "32 22:10"),
    "line 3: a quotation mark": table().replace("-19.75,", '"-19.75,', 1),
    "longest step is from 1970-01-01": table().replace("2026-03-12 22:10", "1970-01-01 00:00"),
    "as if the logger restarted": "time,t_in\n" + "".join(f"{60 * (n % 50)},-20\n" for n in range(90)),
    'as compressor \\(it holds "Ein"\\)': table(row="{time},{air},Ein"),
    'it holds "Cooling"': table(row="{time},{air},{word}").replace("ON", "Cooling"),
    "22:00:00, have two different air temperatures": table(row="{time},{air},1\n{time},4,1"),
    "00:00:00, have two different air temperatures": table(row="{time:%F},{air},1"),
    'line 14: "13/03/2026 00:00:00".*swapped': table().replace("2026-03-13", "13/03/2026"),
    "--time-unit ms": "time,t_in\n" + "".join(f"{1000 * n},-20\n" for n in range(50)),
    "--time-unit h": "time,t_in\n" + "".join(f"{n / 6},-20\n" for n in range(50)),
    "steps by 1e\\+18": "time,t_in\n0,-20\n1e400,-20\n1e18,-20\n",
    'line 2: ".*99:00" cannot be read': table(row="{time}+99:00,{air},1"),
    '"26-03-12" could be read': table(row="{time:%y-%m-%d %H:%M},{air},1", samples=SAMPLES[:5]),
    "some in °F": table(row="{time},{air} °C,1").replace("-19.0 °C", "-2.2 °F"),
    "line 32: the columns change places": table() + table("time,compressor,t_in", "{time},1,{air}"),
    "goes back an hour": "Time zone,UTC+01:00\n" + table(samples=[(time, -20, True) for time in AUTUMN]),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_settled_names_the_cause(load, message):
    with pytest.raises(InputError, match=f"log.csv.*{message}"):
        load(REFUSED[message])


def test_options_settle_what_the_file_leaves_open(load):
    content = table("", "{time:%d/%m/%Y %H:%M};{f:.2f};4;77", SAMPLES[:5])
    options = {"columns": {"t_in": ["2"], "compressor": ["3"], "t_amb": ["4"]}, "compressor_on": [4]}
    recording = load(content, date_order="dmy", temperature_unit="f", **options)
    assert recording.start == START
    assert recording.rows[1, [TIME, T_IN, T_AMB, COMPRESSOR]].tolist() == [600, -1975, 2500, 1000]


def test_files_of_one_unit_join_by_time_and_by_column(tmp_path):
    files = {
        "later.csv": table("time,t_in", "{time},{air}", SAMPLES[12:]),
        "relay.csv": table(
            "time,compressor", "{time},{on:d}", [(t - timedelta(seconds=9), *s) for t, *s in SAMPLES]
        ),
        "earlier.csv": table("time,t_in", "{time},{air}", SAMPLES[:15]),
        "other-box.csv": table("time,t_in", "{time},4"),
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    paths = [tmp_path / name for name in files]
    [recording] = read(paths[:3], ReadOptions(join=True))
    assert (essentials(recording), recording.start) == (EXPECTED, START)
    with pytest.raises(InputError, match="not one unit"):
        read(paths, ReadOptions(join=True))
    with pytest.raises(InputError, match="add --join"):
        read(paths[:3])


@given(
    st.dates(datetime(2000, 1, 1).date(), datetime(2068, 1, 1).date()),
    st.sampled_from(
        [
            ("%Y-%m-%d", "mdy"),
            ("%d/%m/%y", "dmy"),
            ("%m-%d-%Y", "mdy"),
            ("%d-%b-%y", "mdy"),
            ("%B %d, %Y", "dmy"),
        ]
    ),
)
def test_any_date_reads_back(day, spelling):
    pattern, order = spelling
    assert dates.day_number(day.strftime(pattern), order) == (day - datetime(1970, 1, 1).date()).days


@given(st.lists(st.text('0123456789,;:.-/ \t"TeE%\n', max_size=30), max_size=12))
def test_any_text_is_read_or_refused(tmp_path_factory, lines):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("\n".join(["time,t_in", *lines]))
    try:
        [recording] = read([path])
    except InputError as error:
        assert "any.csv" in str(error)
    else:
        assert (np.diff(recording.rows[:, TIME]) > 0).all()


def test_rows_of_one_second_fill_each_others_empty_cells(load):
    rows = ["0,-20,,", "0,,25,", "0,,26,1", "60,-19,,", "120,,27,0", "120,-18,,", "180,-17,28,1"]
    recording = load("\n".join(["time,t_in,t_amb,compressor", *rows]))
    assert recording.rows[:, [TIME, T_IN, T_AMB, COMPRESSOR]].tolist() == [
        [0, -2000, 2600, 1000],
        [60, -1900, MISSING, MISSING],
        [120, -1800, 2700, 0],
        [180, -1700, 2800, 1000],
    ]


def test_an_offset_that_changes_within_or_between_blocks(load, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 300)
    first = datetime(2026, 10, 24, 21, tzinfo=UTC)
    moments = [(first + timedelta(minutes=10 * n)).astimezone(ZoneInfo("Europe/Berlin")) for n in range(60)]
    recording = load(table(row="{time},{air},{on:d}", samples=[(moment, -20, True) for moment in moments]))
    assert (recording.start, set(np.diff(recording.rows[:, TIME]))) == (first, {600})


@pytest.mark.parametrize("name", ['"{}"', "{}"])
def test_row_numbers_are_not_taken_for_a_count_of_seconds(load, name):
    content = "time\tt_in\tcompressor\n" + "".join(
        f"{s}\t{air / 100}\t{on // 1000}\n" for s, air, on in EXPECTED
    )
    assert essentials(load(numbered(content, "\t", name))) == EXPECTED


def test_a_count_of_seconds_is_not_taken_for_row_numbers(load):
    recording = load("time\tt_in\n" + "".join(f"{n}\t4.{n % 3}\t55\n" for n in range(1, 30)))
    assert recording.rows[:3, [TIME, T_IN]].tolist() == [[0, 410], [1, 420], [2, 400]]


@pytest.mark.parametrize("padding", ["", "\0" * 500])
@pytest.mark.parametrize(
    "row",
    [
        "{time},{air:.2f},{on:d}",
        "{time},{on:d},{air:.2f}",
        "{time},{on:d},{air:.0f}",
        '"{time}","{on:d}","{air:.2f}"',
        "{time},{on:d},{air:E}",
        "{time:%s},{on:d},{air:.1f}",
        "{on:d},{air:.2f},{time}",
    ],
)
def test_a_last_line_torn_anywhere_gives_no_false_sample(load, row, padding):
    names = {"time": "time", "air": "t_in", "on": "compressor"}
    content = table(",".join(names[name] for name in re.findall(r"{(\w+)", row)), row).rstrip()
    whole = essentials(load(content))
    assert len(whole) == len(SAMPLES)
    for end in range(content.rindex("\n") + 2, len(content)):
        recording = load(content[:end] + padding)
        assert essentials(recording) == whole[:-1], content[end - 30 : end]
        assert "the last line is cut short" in recording.notes[0]


@pytest.mark.parametrize(("above", "last"), [("10.5,OFF", "9.5,ON"), ("10.5", "9.5"), ("-9", "-10")])
def test_a_whole_last_line_may_be_shorter_and_lack_its_line_end(load, above, last):
    assert len(load(f"time,t_in,compressor\n0,{above}\n60,{above}\n120,{last}")) == 3


def swinging(centre, step, spell, outside=None):
    """A day of air that swings by 3 K, in a sensor's steps."""
    air = np.round((centre + 1.5 * np.sin(np.arange(300) / 3.1)) / step) * step
    rows = (f"{300 * n},{spell(value)},{outside(n) if outside else ''}\n" for n, value in enumerate(air))
    return "time,t_in,t_amb\n" + "".join(rows), air


@pytest.mark.parametrize(
    ("step", "decimals", "outside"), [(0.1, 1, None), (0.0625, 2, None), (0.01, 1, lambda n: 70 + n % 30)]
)
def test_a_frozen_log_shows_that_it_is_in_fahrenheit(load, step, decimals, outside):
    content, air = swinging(-18, step, lambda c: f"{c * 1.8 + 32:.{decimals}f}", outside)
    recording = load(content)
    assert recording.rows[:, T_IN] / 100 == pytest.approx(air, abs=0.04)
    assert "read as °F" in recording.notes[0]
    assert abs(load(content, temperature_unit="c").rows[:, T_IN].mean()) < 100


@given(
    st.integers(-30, 25),
    st.sampled_from([0.01, 0.05, 0.0625, 0.1, 1 / 18, 0.125, 0.2, 0.25, 0.3, 0.5, 5 / 9, 1]),
    st.integers(1, 3),
    st.sampled_from([None, lambda n: 30 + n % 35, lambda n: 85.0 if n < 140 else 30]),
)
def test_a_log_in_celsius_is_never_doubted(tmp_path_factory, centre, step, decimals, outside):
    content, air = swinging(centre, step, lambda c: f"{c:.{decimals}f}", outside)
    path = tmp_path_factory.getbasetemp() / "celsius.csv"
    path.write_text(content)
    [recording] = read([path], ReadOptions(setpoint_c=centre))
    assert recording.rows[:, T_IN] / 100 == pytest.approx(air, abs=0.06)


def test_one_file_shows_the_unit_of_those_joined_to_it(tmp_path):
    (tmp_path / "air.csv").write_text("time,t_in\n" + "".join(f"{60 * n},-4\n" for n in range(9)))
    (tmp_path / "deck.csv").write_text("time,t_amb\n" + "".join(f"{60 * n},{77 + n}\n" for n in range(9)))
    [recording] = read([tmp_path / "air.csv", tmp_path / "deck.csv"], ReadOptions(join=True))
    assert recording.rows[0, [T_IN, T_AMB]].tolist() == [-2000, 2500]


@pytest.mark.parametrize(
    "content",
    [
        "time,t_in,t_set\n" + "".join(f"{60 * n},0.{n % 5},0\n" for n in range(300)),
        "time,t_in,t_amb\n" + "".join(f"{60 * n},0.{n % 5},25\n" for n in range(300)),
        "time,t_in\n" + "".join(f"{60 * n},{-18 if n < 6 else 0}\n" for n in range(300)),
    ],
    ids=["a wrong setpoint", "mild air outside", "a thaw"],
)
def test_a_box_that_is_really_at_zero_is_left_to_the_alerts(load, content):
    assert "taken as °C" in load(content, setpoint_c=-18).notes[0]
