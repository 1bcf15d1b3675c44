from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kcfcli.core.errors import KcfError
from kcfcli.core.jobs.batch.listing import read_listing
from kcfcli.core.jobs.engine.discovery import find_videos
from tests.batch import touch


@pytest.fixture
def listed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    touch("data/set/a/x y.mp4", "data/set/b,1.avi")

    def listed(text, *folders):
        Path("list.txt").write_bytes(text.encode())
        entries = read_listing(Path("list.txt"), [*map(Path, folders)], find_videos)
        return [name for name, _ in entries]

    return listed


@pytest.mark.parametrize(
    "text",
    [
        "a/x y.mp4\nb,1.avi\n",
        "\ufeffVideos\r\n\r\n a\\x y.mp4 \r\n# a comment\r\n./b,1.avi",
        "a/x y.mp4 1\nb,1.avi 2\n",
        'video,status\nset/a/x y.mp4,failed\n,,\n"set/b,1.avi",failed\n',
        'Clips\nLabel;Video\nrun;a\\x y.mp4\nwalk;"b,1.avi"\n',
        ',path\n0,a/x y.mp4\n1,"b,1.avi"\n',
        "data/set/a/x y.mp4\ndata/set/b,1.avi\n",
        'X Y\n"B,1.AVI"\n',
        'x y.mp4 1\n"b,1"\n',
    ],
)
def test_entries_get_the_names_that_a_walk_would_give(listed, text):
    assert listed(text, "data/set") == ["set/a/x y.mp4", "set/b,1.avi"]


def test_without_a_folder_entries_keep_their_paths(listed, tmp_path):
    text = f"data/set/b,1.avi\n{tmp_path}/data/set/a\n"
    assert listed(text) == ["data/set/b,1.avi", "data/set/a"]


def test_an_entry_that_may_be_two_videos_is_refused(listed):
    touch("data/set/c/x y.avi")
    with pytest.raises(KcfError, match="x y may be"):
        listed("x y\n", "data/set")


def test_missing_entries_are_kept_so_that_they_are_reported(listed):
    assert listed("gone.mp4\nset/lost.mp4\nfolder\n", "data/set") == [
        "set/gone.mp4",
        "set/lost.mp4",
        "set/folder",
    ]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text('ab./\\ ,;"#\t\r\n'))
def test_no_name_leads_out_of_the_output_folder(listed, text):
    for name in listed("first.mp4\n" + text, "data/set"):
        assert not {"", ".", ".."} & set(name.split("/"))
