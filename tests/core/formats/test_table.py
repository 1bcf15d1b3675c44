import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kcfcli.core.errors import KcfError
from kcfcli.core.formats import table as tables
from kcfcli.core.formats.table import read_table

COLUMNS = {"video", "x", "y", "w", "h", "path", "label"}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "t.csv"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, COLUMNS)

    return read


def numbers(table):
    return [[table.number(row, i) for i in range(len(row.cells))] for row in table.rows]


@given(
    boxes=st.lists(st.lists(st.integers(-9999, 99999), min_size=4, max_size=4), min_size=1),
    style=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,"]),
    header=st.sampled_from([None, "xywh", "XYWH"]),
    title=st.sampled_from([None, "Boxes", "My boxes, take 2", "sep=;", "# video"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    mark=st.sampled_from(["", "\ufeff"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    gaps=st.booleans(),
)
def test_every_way_of_saving_gives_the_same_numbers(
    read, boxes, style, header, title, ending, mark, quoting, gaps
):
    expected = [[value / 10 for value in box] for box in boxes]
    text = io.StringIO(newline="")
    writer = csv.writer(text, delimiter=style[0], lineterminator=ending, quoting=quoting)
    if title:
        writer.writerow([title])
    if header:
        writer.writerow(header)
    for box in expected:
        writer.writerow(str(value).replace(".", style[1]) for value in box)
        if gaps:
            writer.writerows([[], [""] * 4])
    table = read(mark + text.getvalue())
    assert numbers(table) == expected
    assert table.header == (tuple("xywh") if header else ())


@given(st.binary() | st.text(',;\t "\n\r.-1e#xywh').map(str.encode))
def test_any_bytes_give_numbers_or_a_message_that_names_the_file(read, content):
    try:
        outcome = numbers(read(content))
    except KcfError as error:
        outcome = str(error)
    assert "t.csv" in outcome if isinstance(outcome, str) else all(outcome)


def test_rows_keep_their_lines(read):
    table = read('Labels\n\nPath,Label\n"a\nb.mp4",run\n\nc d.mp4,"walk, fast"\n')
    assert table.header_line == 3
    assert table.rows == [(4, ("a\nb.mp4", "run")), (7, ("c d.mp4", "walk, fast"))]
    assert table.text(table.rows[1], "label") == "walk, fast"
    assert table.text(table.rows[1], "group") == ""


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("a b.mp4,run\nc.mp4,walk\n", [("a b.mp4", "run"), ("c.mp4", "walk")]),
        ("Labels\na.mp4;run\n", [("a.mp4", "run")]),
        ("Run/a.avi 1 \nRun/b.avi 2 \n", [("Run/a.avi", "1"), ("Run/b.avi", "2")]),
        ("Run/a.avi\nRun/b.avi\n", [("Run/a.avi",), ("Run/b.avi",)]),
        ("0\n1  5 6\t7\n2\n", [("0",), ("1", "5", "6", "7"), ("2",)]),
        ("1, 2,\t3 ,4,\n", [("1", "2", "3", "4")]),
        ("1,oops\n1,2,3,4\n", [("1", "oops"), ("1", "2", "3", "4")]),
        ("people\n0\n1 5 6\n", [("0",), ("1", "5", "6")]),
        ("", []),
    ],
)
def test_tables_without_a_header(read, content, rows):
    table = read(content)
    assert (table.header, [row.cells for row in table.rows]) == ((), rows)


def test_unknown_names_are_a_header_and_not_a_title(read):
    assert read("xmin,ymin,xmax,ymax\n1,2,3,4\n").header == ("xmin", "ymin", "xmax", "ymax")


def test_the_separator_may_first_show_far_down(read):
    assert read("7 \n" * 500 + "8 1 2\n").rows[-1] == (501, ("8", "1", "2"))


def test_numpy_header(read):
    assert read("# x y w h\n1e+00 2 3 4\n").header == tuple("xywh")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n1,2\n1,two\n", "line 3: value 2 is 'two'"),
        ("x,y\n1,nan\n", "line 2: value 2 is 'nan'"),
        ("x,y\n1,5,2,5\n", "line 2: 4 cells under a header of 2"),
        ("x,X,y\n", "line 1: two columns are named x"),
        ("x;y\n1.234;2,5\n", "line 2: .* decimals or thousands"),
        ('x,y\n"1,234",2\n', "line 2: .* decimals or thousands"),
        ("x,y\n1,2\n".encode("utf-16"), "save it as CSV UTF-8"),
        ('"' + "a" * 200_000, "line 1: .* quotation marks"),
    ],
    ids=range(8),
)
def test_faults_name_the_line_and_cause(read, content, message):
    with pytest.raises(KcfError, match=message):
        numbers(read(content))


def test_whole_numbers(read):
    table = read("x,y\n12.0,1.5\n")
    assert table.integer(table.rows[0], "x") == 12
    with pytest.raises(KcfError, match=r"y is 1\.5; give a whole number"):
        table.integer(table.rows[0], "y")


def test_oversized_and_missing_files_are_refused(read, monkeypatch, tmp_path):
    monkeypatch.setattr(tables, "MAX_BYTES", 10)
    with pytest.raises(KcfError, match="over the limit"):
        read("1,2,3,4\n" * 2)
    with pytest.raises(KcfError, match=r"Can't read .*absent"):
        read_table(tmp_path / "absent.csv")
