import pytest

from kcfcli.core.errors import OptionError
from kcfcli.core.jobs.batch.selection import Selection, parse_shard

NAMES = ["test/run/a.mp4", "test/run/far/b.AVI", "test/test[1].mp4"]


@pytest.mark.parametrize(
    ("pattern", "matched"),
    [
        ("*.avi", [1]),
        ("run", [0, 1]),
        ("run/*.mp4", [0]),
        ("./test/run/", [0, 1]),
        ("run\\far", [1]),
        ("test*", [2]),
        ("test[1].mp4", [2]),
        ("test/**/*.mp4", [0, 2]),
        ("un", []),
    ],
)
def test_patterns(pattern, matched):
    included, excluded = Selection(include=(pattern,)), Selection(exclude=(pattern,))
    assert [i for i, name in enumerate(NAMES) if included.wants(name)] == matched
    assert [i for i, name in enumerate(NAMES) if not excluded.wants(name)] == matched


@pytest.mark.parametrize("first", [0, 1])
def test_shards_split_the_names_evenly_counted_from_either_number(first):
    names = [f"d/{number}.mp4" for number in range(7000)]
    shards = [Selection(shard=parse_shard(f"{index}/7")) for index in range(first, first + 7)]
    shares = [list(filter(shard.is_in_shard, names)) for shard in shards]
    assert sorted(name for share in shares for name in share) == sorted(names)
    assert all(900 < len(share) < 1100 for share in shares)


@pytest.mark.parametrize("text", ["3/2", "0/0", "-1/2", "/4", "2", "a/b", ""])
def test_impossible_shards_are_refused(text):
    with pytest.raises(OptionError, match="give I/N"):
        parse_shard(text)
