"""Files as people save them: the clean file's events, or a message that names the cause."""

import json
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import duckdb
import pytest

from streamocc.errors import UserError
from streamocc.formats.columns import to_events
from streamocc.formats.files import dialect
from streamocc.formats.files.reader import EventFile
from streamocc.records import Cell
from tests.driver import settings_with

MOMENTS = [datetime(2026, 1, 1, 13, tzinfo=UTC) + timedelta(hours=9 * row) for row in range(40)]
HEADER = ["id", "ts", "load", "bytes", "label"]
EXPECTED = [
    (row + 1, moment.timestamp() * 1000, row / 8 - 1, 990.5 + row, row % 7 == 0)
    for row, moment in enumerate(MOMENTS)
]


def text(header=HEADER, time="%Y-%m-%d %H:%M:%S", number="{}".format, separator=",", cell=str):
    rows = [
        [name, moment.strftime(time), number(load), number(size), int(label)]
        for moment, (name, _, load, size, label) in zip(MOMENTS, EXPECTED, strict=True)
    ]
    return "".join(separator.join(map(cell, row)) + "\n" for row in [header, *rows] if row)


def with_line(content, place, line):
    lines = content.splitlines()
    return "\n".join([*lines[:place], line, *lines[place:], ""])


def european(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


CLEAN = text()
OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in EXPECTED]
LINES = "".join(json.dumps(each) + "\n" for each in OBJECTS)


@pytest.fixture
def read(tmp_path):
    def read(content, *overrides):
        """For each event: the id, the time, each feature's number or Cell, and the label."""
        path, settings, rows = tmp_path / "saved [1].txt", settings_with(*overrides), []
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        with ExitStack() as stack:
            file = EventFile(path, [settings], stack)
            for batch in file.batches():
                events, _ = to_events(batch.columns, batch.numbers, None, None, settings.input)
                order = [events.fields.index(n) for n in batch.columns if n in events.fields]
                table = events.values.astype(object)
                table[events.cells > 0] = [Cell(n).name for n in events.cells[events.cells > 0]]
                columns = events.ids.tolist(), events.times, *table.T[order], file.verdicts(batch)
                rows += zip(*columns, strict=True)
        return rows

    return read


SAME = {
    "clean": CLEAN,
    "semicolons": text(separator=";"),
    "tabs": text(separator="\t"),
    "pipes": text(separator="|"),
    "decimal commas": text(separator=";", number=lambda value: str(value).replace(".", ",")),
    "quotes": text(cell='"{}"'.format),
    "spaces": text(cell=" {} ".format),
    "letter case": text(["ID", "Ts", "LOAD", "Bytes", "Label"]),
    "obvious names": text(["event_id", "Date Time", "load", "bytes", "is_anomaly"]),
    "a byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 9),
    "empty rows": with_line(with_line(CLEAN, 5, ",,,,"), 9, "  ") + "\n,,,,\n",
    "a title": "Report, in full\n\n" + CLEAN,
    "a padded title": "Report,,,,\nExported,2026,,,\n,,,,\n" + CLEAN,
    "group names": "Event,,Values,,\n" + CLEAN,
    "a separator at each end of line": CLEAN.replace("\n", ",\n"),
    "R's row names": text(HEADER[1:]),
    "pandas' index": text(["", *HEADER[1:]]),
    "day first": text(time="%d/%m/%Y %H:%M"),
    "month first": text(time="%m/%d/%Y %I:%M:%S %p"),
    "dots": text(time="%d.%m.%Y %H:%M:%S"),
    "month names": text(time="%d %b %Y %H:%M"),
    "digits alone": text(time="%Y%m%d%H%M%S"),
    "a zone": text(time="%Y-%m-%dT%H:%M:%SZ"),
    "date and time apart": text(["id", "Date", "Time", *HEADER[2:]], "%d/%m/%Y,%H:%M:%S"),
    "JSON Lines": LINES,
    "JSON Lines from Windows": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "a JSON array": json.dumps(OBJECTS, indent=2),
    "indented objects": "\n".join(json.dumps(each, indent=2) for each in OBJECTS),
}


@pytest.mark.parametrize("name", SAME)
def test_it_gives_the_events_of_the_clean_file(read, name):
    assert read(SAME[name]) == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause", "settings"),
    [
        (text(separator=";", number=european), "thousands=point", ["thousands=point"]),
        (text(number='"{:,}"'.format), "row 11: can't read '1,000.5'", ["thousands=comma"]),
        (CLEAN.encode("utf-16"), "files.encoding", ["encoding=utf-16"]),
        (CLEAN.replace("load", "durée").encode("cp1252"), "files.encoding", ["encoding=cp1252"]),
        (text(separator=" ", time="%Y-%m-%dT%H:%M"), "separator=space", ["separator=space"]),
        (
            text(time="%H:%M on day %j of %Y"),
            "time_format",
            ["time_format='%H:%M on day %j of %Y'"],
        ),
        (text(time="%d/%m/%y %H:%M"), "'%d/%m/%y %H:%M' or", ["time_format=%d/%m/%y %H:%M"]),
        ("a,b,c,d,e\n" + CLEAN, "look like headers", ["skip_lines=1"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_what_it_cannot_settle_an_option_does(read, content, cause, settings):
    with pytest.raises(UserError, match=cause):
        read(content)
    assert read(content, *(f"files.{each}" for each in settings)) == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("ts,x\n01/02/2026,1\n03/02/2026,2\n", "the day or the month first"),
        ("ts,x\n46023.5,1\n46024.5,2\n", "a spreadsheet's date"),
        ("x;y\n1.234;5\n987;6\n", "a decimal mark or a thousands mark"),
        ("x;y\n1,5;5\n1.25;6\n", "row 2: can't read '1.25'"),
        ("x,y\n12%,5\n15%,6\n", "input.fields.x.kind"),
        ("x\n1,5\n2,25\n", "more than the 1 fields"),
        ("x,y\n" + "1,2\n" * 3000 + "1,234,2\n", "row 3001 has more than the 2 fields"),
        ("x,y\n" + "1,2\n" * 3000 + '"1,234",2\n', "row 3001: can't read '1,234'"),
        ("x,y\n" + "1,2\n" * 3000 + '1,"2\n3,4\n', "quote"),
        ("x,y\n" + "1,2\n" * 3000 + '1,"2"x\n3,4\n', "quote.* The line is '1,\"2\"x'"),
        ("x,y\n" + "1,2\n" * 3000 + "1,2,3,4,5\n", "The line is '1,2,3,4,5'"),
        ("ts,x\n" + "31/01/2026,1\n" * 30_000 + "01/31/2026,1\n", "row 30001: can't read"),
        (with_line(CLEAN, 1, ",,kW,kB,"), "a row of units"),
        (json.dumps(OBJECTS)[:-1], "never closed"),
        (CLEAN + "Total,,57.5,40400,6\n", "'Total', is no event"),
        (",".join(["x"] * 5000), "more than 4096 columns"),
    ],
    ids=lambda value: value[-20:],
)
def test_what_would_be_misread_is_refused(read, content, cause):
    with pytest.raises(UserError, match=cause):
        read(content)


def test_a_file_with_no_header_can_be_given_names(read):
    assert read(text([]), f"files.columns={','.join(HEADER)}") == EXPECTED


def test_a_spreadsheets_dates_are_days(read):
    (event,) = read("ts,x\n46023.5,1\n", "files.time_format=spreadsheet")
    assert event[1] == datetime(2026, 1, 1, 12, tzinfo=UTC).timestamp() * 1000


def test_a_stray_word_is_reported_and_leaves_its_column_numeric(read, caplog):
    rows = read("id,x\n1,1.5\n2,n/a\n3,#DIV/0!\n4,-999\n5,2\n6\n", "files.missing=-999")
    assert [row[2] for row in rows] == [1.5, "NULL", "TEXT", "NULL", 2, "NULL"]
    assert "row 3: '#DIV/0!' in column x is not a number" in caplog.text
    assert "row 6 has fewer fields" in caplog.text


@pytest.mark.parametrize("note", ['"two\nlines, ""quoted"""', '5" disk'])
def test_a_row_is_never_split_between_stretches(read, monkeypatch, note):
    monkeypatch.setattr(dialect, "_STRETCH", 100)
    monkeypatch.setattr(dialect, "_STRETCH_A_COLUMN", 1)
    rows = read("x,note\n" + "".join(f"{row},{note}\n" for row in range(100)))
    assert [(row[0], row[2]) for row in rows] == [(row + 1, row) for row in range(100)]


def test_ids_stay_as_written(read):
    ids = [17, "017", "1e3", 2**53 + 1, str(10**30)]
    content = "id,x\n" + "1,0\n" * 2000 + "".join(f"{name},0\n" for name in ids)
    assert [row[0] for row in read(content)[2000:]] == ids


def test_a_duration_called_time_and_a_class_of_travel_stay_features(read):
    assert read("time,class\n0.5,1\n0.2,3\n0.7,2\n")[1][2:4] == (0.2, 3)


def test_obvious_columns_and_misspelt_ones_are_reported(read, caplog):
    caplog.set_level("INFO", "streamocc")
    read(text(["id", "datetime", "load", "bytes", "anomaly"]), "input.features=[lod, bytes]")
    assert "column datetime is the time" in caplog.text
    assert "column anomaly is the label" in caplog.text
    assert "no column lod; did you mean load?" in caplog.text


@pytest.mark.parametrize("load", ["load::DECIMAL(9, 3)", "{'mean': load}", "[load]"])
def test_parquet_types_and_nesting(read, tmp_path, load):
    (tmp_path / "clean.csv").write_text(CLEAN)
    query = f"SELECT id, ts, {load} AS load, bytes, label = 1 AS label FROM '{tmp_path}/clean.csv'"
    duckdb.connect().sql(query).write_parquet(str(tmp_path / "typed"))
    assert read((tmp_path / "typed").read_bytes()) == EXPECTED


def test_two_stray_quotes_never_swallow_rows_in_silence(read):
    notes = ["fine"] * 20
    notes[3], notes[9] = '"x', 'y"'
    content = "x,note,y\n" + "".join(f"{row},{note},1\n" for row, note in enumerate(notes))
    with pytest.raises(UserError, match=r"swallows 7 lines.*files\.quote=none"):
        read(content)
    assert len(read(content, "files.quote=none")) == 20


def test_a_placeholder_in_most_of_the_first_rows_leaves_a_column_numeric(read):
    cells = ["missing"] * 200 + [f"{row}.5" for row in range(100)]
    rows = read("x,y\n" + "".join(f"{cell},1\n" for cell in cells))
    assert [row[2] for row in rows[199:202]] == ["TEXT", 0.5, 1.5]
