import gzip
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.formats.features.kinds import FEATURE_FORMATS
from kcfcli.core.formats.features.printer import print_rows
from kcfcli.core.formats.features.reader import read_clips
from kcfcli.core.formats.features.writer import feature_writer, open_features
from kcfcli.core.trajectories.settings import TrajectorySettings

SETTINGS = TrajectorySettings()


def printf(rows, histograms=40):
    return "".join(
        f"{int(row[0])}\t"
        + "".join(f"{value:f}\t" for value in row[1:histograms])
        + "".join(f"{value:.7f}\t" for value in row[histograms:])
        + "\n"
        for row in rows.tolist()
    ).encode()


def make_rows(count):
    random = np.random.default_rng(count)
    rows = random.random((count, 436), np.float32)
    rows[:, 0] = np.arange(count) + 15
    rows[:, 1:7] *= 700
    rows[:, 10:40] -= 0.5
    return rows


def save(path, rows):
    with open_features(path, SETTINGS) as write:
        write(rows[:1])
        write(rows[:0])
        write(rows[1:])
    return path


def load(path, width=436):
    blocks = [block for _, blocks in read_clips(path, width) for block in blocks]
    return np.concatenate([np.empty((0, width), np.float32), *blocks])


def load_text(folder, text, width=436):
    (folder / "f.txt").write_bytes(text)
    return load(folder / "f.txt", width)


def test_text_is_what_printf_gives(tmp_path):
    rows = make_rows(300)
    rows[0, 10:16] = [-0.0, -1e-9, 0.9999996, 1 / 128, 3 / 128, -99.9999999]
    rows[1, 40:45] = [0, 1, 0.99999996, 1 / 256, 3 / 256]  # the last two are exact ties
    rows[2, 100], rows[3, 435], rows[4, 40] = -0.0, 12.5, -1e-9
    assert save(tmp_path / "f.txt", rows).read_bytes() == printf(rows)


@given(st.lists(st.floats(-(2.0**36), 2.0**36, width=32), min_size=2, max_size=2))
def test_any_value_prints_as_printf_does(values):
    rows = np.array([[7, *values]], np.float32)
    assert bytes(print_rows(rows, 2, b"\t", True)) == printf(rows, 2)


@pytest.mark.parametrize("column", [0, 5, 200])
def test_nan_is_not_printed(column):
    rows = make_rows(1)
    rows[0, column] = np.nan
    with pytest.raises(ValueError, match="not a number"):
        print_rows(rows, 40, b"\t", True)


@pytest.mark.parametrize("count", [0, 700])
@pytest.mark.parametrize("kind", FEATURE_FORMATS)
def test_each_format_reads_back(tmp_path, kind, count):
    rows = make_rows(count)
    printed = np.array(printf(rows).split(), float).astype(np.float32).reshape(-1, 436)
    path = save(tmp_path / f"f.{kind}", rows)
    np.testing.assert_array_equal(load(path), rows if kind == "npy" else printed)


def test_other_programs_read_each_format(tmp_path):
    rows = make_rows(20)
    np.testing.assert_array_equal(np.load(save(tmp_path / "f.npy", rows)), rows)
    assert gzip.decompress(save(tmp_path / "f.txt.gz", rows).read_bytes()) == printf(rows)
    table = pd.read_csv(save(tmp_path / "f.csv", rows))
    assert list(table.columns[[0, 9, 10, 40, -1]]) == [
        "frameNum", "t_pos", "Trajectory_0", "HOG_0", "MBHy_95",
    ]  # fmt: skip
    np.testing.assert_allclose(table, rows, atol=5.1e-7, rtol=0)


def test_gzip_bytes_are_the_same_in_another_process(tmp_path):
    rows = make_rows(400)
    np.save(tmp_path / "rows.npy", rows)
    script = """
import sys, numpy
from kcfcli.core.formats.features.writer import TrajectorySettings, open_features
rows = numpy.load(sys.argv[1])
with open_features(None, TrajectorySettings(), "txt.gz") as write:
    write(rows[:1]), write(rows[1:])
"""
    other = subprocess.check_output([sys.executable, "-c", script, tmp_path / "rows.npy"])
    assert other == save(tmp_path / "f.txt.gz", rows).read_bytes()
    assert other[4:8] == bytes(4)  # no time stamp


def test_a_name_that_promises_another_format_is_refused(tmp_path):
    with pytest.raises(OptionError, match=r"end the name in \.txt"):
        save(tmp_path / "f.csv.gz", make_rows(1))


def test_npy_needs_a_file():
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    with pytest.raises(OptionError, match="pipe"), feature_writer(Pipe(), SETTINGS, "npy"):
        pass


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\t\n", b"\n\n"),
        lambda text: text.replace(b"\t", b"  "),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text[:-1],
    ],
)
def test_text_saved_another_way_gives_the_same_rows(tmp_path, change):
    text = printf(make_rows(3))
    np.testing.assert_array_equal(load_text(tmp_path, change(text)), load_text(tmp_path, text))


def test_numpy_savetxt_is_read(tmp_path):
    rows = make_rows(3)
    np.savetxt(tmp_path / "f.txt", rows)
    np.testing.assert_array_equal(load(tmp_path / "f.txt"), rows)


@given(st.text("0123456789.-+eE,x", min_size=1, max_size=12) | st.from_regex(r"\A0\.[ -~]{7}\Z"))
def test_a_value_reads_as_python_reads_it_or_is_refused(tmp_path_factory, word):
    folder, text = tmp_path_factory.getbasetemp(), f"1\t{word}\t\n".encode()
    try:
        expected = float(word.replace("_", "x"))
    except ValueError:
        expected = np.inf
    if abs(expected) >= 1e12:
        with pytest.raises(KcfError, match="line 1"):
            load_text(folder, text, 2)
    elif expected != 0:
        assert load_text(folder, text, 2)[0, 1] == np.float32(expected)


def test_names_part_the_clips(tmp_path):
    text = b"# a/x.mp4\n" + printf(make_rows(700)) + b"# empty\n# empty\n" + printf(make_rows(2))
    (tmp_path / "f.txt").write_bytes(text)
    clips = [(name, sum(map(len, rows))) for name, rows in read_clips(tmp_path / "f.txt", 436)]
    assert clips == [("a/x.mp4", 700), ("empty", 0), ("empty", 2)]


@pytest.mark.parametrize("lost", [2, 5, 12, 2000])
def test_a_cut_off_last_line_is_named(tmp_path, lost):
    with pytest.raises(KcfError, match="line 3: the last line is cut off"):
        load_text(tmp_path, printf(make_rows(3))[:-lost])


def test_faults_name_their_line(tmp_path):
    good = printf(make_rows(300))
    with pytest.raises(KcfError, match="line 301: 437 values where 436"):
        load_text(tmp_path, good + b"1\t" + good)
    with pytest.raises(KcfError, match="line 302: value 2 is not a number"):
        load_text(tmp_path, good + b"\n1\tnan\t\n")
    with pytest.raises(KcfError, match="too long"):
        load_text(tmp_path, b"1" * 3_000_000)


@pytest.mark.parametrize("kind", ["txt.gz", "npy"])
def test_a_cut_off_binary_file_is_named(tmp_path, kind):
    path = save(tmp_path / f"f.{kind}", make_rows(30))
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(KcfError, match=r"is cut"):
        load(path)


def test_an_array_of_the_wrong_width_or_with_nan_is_refused(tmp_path):
    np.save(tmp_path / "f.npy", np.full((2, 436), np.nan))
    with pytest.raises(KcfError, match="436 values where 100"):
        load(tmp_path / "f.npy", 100)
    with pytest.raises(KcfError, match="NaN"):
        load(tmp_path / "f.npy")
