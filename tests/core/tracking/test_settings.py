import pytest

from kcfcli.core.errors import OptionError
from kcfcli.core.tracking.settings import TrackerSettings


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"method": "csrt"}, "--method is 'csrt'"),
        ({"method": "classic", "features": "sift"}, "--features"),
        ({"method": "classic", "learning_rate": 1.5}, "--learning-rate"),
        ({"method": "classic", "padding": float("nan")}, "--padding"),
        ({"features": "gray"}, "add --method classic"),
    ],
)
def test_impossible_options_are_refused(fields, cause):
    with pytest.raises(OptionError, match=cause):
        TrackerSettings(**fields)


def test_defaults_follow_the_features_unless_given():
    assert TrackerSettings("classic", "gray").number("learning_rate") == 0.075
    assert TrackerSettings("classic", "gray", learning_rate=0).number("learning_rate") == 0
