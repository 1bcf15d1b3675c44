import pytest

from kcfcli.core.arguments import as_keywords


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("-L (length) is 0; lower -t or -s.", "`length` is 0; lower `time_cells` or `cells`."),
        ("steps (-L 3); give --max-side", "steps (`length` 3); give `max_side`"),
        ("drop -H or --no-stabilize.", "drop `people` or `stabilize=False`."),
        ("Can't read a-S, -S.mp4 or -x", "Can't read a-S, -S.mp4 or -x"),
    ],
)
def test_flags_become_keywords_and_names_stay(message, expected):
    assert as_keywords(message) == expected
