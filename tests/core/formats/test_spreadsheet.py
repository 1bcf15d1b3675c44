import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from kcfcli.core.formats.predictions import Prediction, write_predictions
from kcfcli.core.formats.spreadsheet import csv_cell, unguarded

TEXT = st.text("=+-@'a ,;\"\t\r\n", min_size=1)


def cells(text, separator=","):
    return [
        cell
        for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator)
        for cell in row
    ]


@given(TEXT, st.sampled_from(",;\t"))
def test_text_stays_one_cell_is_no_formula_and_comes_back(text, separator):
    [cell] = cells(csv_cell(text), separator)
    assert not cell.lstrip().startswith(tuple("=+-@"))
    assert unguarded(cell) == text


def test_a_path_stays_a_path():
    assert [csv_cell(name, path=True) for name in ("=a.mp4", "a.mp4")] == ["./=a.mp4", "a.mp4"]


def test_predictions_quote_what_any_spreadsheet_would_split():
    stream = io.BytesIO()
    write_predictions(stream, ["a;=1"], [Prediction("b\t=2", {"a;=1": 0.5})])
    assert stream.getvalue() == b'video,label,"a;=1"\n"b\t=2","a;=1",0.500000\n'
