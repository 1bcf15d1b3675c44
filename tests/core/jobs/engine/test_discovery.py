import logging
import os
from pathlib import Path

import pytest

from kcfcli.core.errors import KcfError
from kcfcli.core.jobs.engine.discovery import find_videos
from tests.batch import touch


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def names(*inputs, **options):
    return [video.name for video in find_videos(map(Path, inputs), **options)]


def test_videos_at_any_depth_and_in_any_case_but_nothing_hidden(caplog):
    touch("d/b.MP4", "d/x/y/z/a.Avi", "d/._b.MP4", "d/.git/c.mp4", "d/notes.txt", "d/song.mp3")
    with caplog.at_level(logging.INFO):
        assert names("d") == ["d/b.MP4", "d/x/y/z/a.Avi"]
    assert caplog.messages == ["Passed over files that aren't videos by their names: 1 .mp3."]


@pytest.mark.parametrize("spelling", [".", "../d", "../d/", "a/.."])
def test_a_folder_keeps_its_name_however_it_is_spelled(monkeypatch, spelling):
    touch("d/a/clip.mp4")
    monkeypatch.chdir("d")
    assert names(spelling) == ["d/a/clip.mp4"]


def test_a_named_file_is_taken_whatever_its_suffix_and_only_once():
    touch("d/a.dat", "d/e/b.mp4")
    assert names("d/a.dat", "d", "d/e", "d", "d/e/b.mp4") == ["d/a.dat", "d/e/b.mp4"]


def test_a_missing_input_is_refused():
    with pytest.raises(KcfError, match="Can't read absent"):
        names("absent")


def test_image_folders():
    touch("d/plain/1.jpg", "d/plain/2.jpg", "d/Otb/img/0001.PNG", "d/Otb/img/0002.PNG")
    touch("d/Otb/groundtruth_rect.txt", "d/lone/1.jpg", "d/v/1.mp4", "d/v/1.jpg", "d/v/2.jpg")
    assert names("d") == ["d/Otb", "d/plain", "d/v/1.mp4"]
    [otb] = find_videos([Path("d/Otb")])
    assert (otb.name, Path(otb.box_files[0]).name) == ("Otb", "groundtruth_rect.txt")


def test_benchmark_sequences_come_with_their_truth_and_without_their_depth():
    touch("d/vot/color/1.jpg", "d/vot/color/2.jpg", "d/vot/depth/1.png", "d/vot/depth/2.png")
    touch("d/vot/groundtruth.txt", "d/two/img/1.jpg", "d/two/img/2.jpg")
    touch("d/two/groundtruth_rect.1.txt", "d/two/groundtruth_rect.2.txt", "d/two/notes.txt")
    found = {video.name: len(video.box_files) for video in find_videos([Path("d")])}
    assert found == {"d/two": 2, "d/vot": 1}


def test_a_file_system_that_numbers_every_file_0_hides_no_video(monkeypatch):
    touch("d/a/1.mp4", "d/b/2.mp4", "d/out/3.mp4")
    Path("d/again").symlink_to("a")
    stat = os.stat

    def unnumbered(path, **options):
        mode, _, *rest = stat(path, **options)
        return os.stat_result((mode, 0, *rest))

    monkeypatch.setattr(os, "stat", unnumbered)
    assert names("d", skip=Path("d/out")) == ["d/a/1.mp4", "d/b/2.mp4"]


def test_links_are_followed_once_and_never_upwards():
    touch("d/real/a.mp4", "elsewhere/b.mp4", "sibling/c.mp4")
    links = {
        "d/alias": "real",
        "d/real/loop": "..",
        "d/up": "..",
        "d/out": "../elsewhere",
        "elsewhere/back": "../d",
        "d/knot": "knot",
        "d/file.mp4": "real/a.mp4",
        "d/dangling.mp4": "gone.mp4",
    }
    for link, target in links.items():
        Path(link).symlink_to(target)
    assert names("d") == ["d/dangling.mp4", "d/file.mp4", "d/out/b.mp4", "d/real/a.mp4"]


def test_our_own_outputs_are_no_inputs():
    touch("d/a.mp4", "d/a.mp4.render.mp4", "d/out/d/a.mp4.made_by_a_pipe.mp4")
    assert names("d", skip=Path("d/out")) == ["d/a.mp4"]


def test_files_beside_a_video():
    touch("d/a.1.mp4", "d/a.1.BBOX.txt", "d/a.1.bb", "d/b.mp4", "d/b.avi")
    touch("d/b.bbox.csv", "d/b.avi.bbox.txt", "d/c.mp4")
    found = [
        ([Path(file).name for file in video.box_files], video.people_file)
        for video in find_videos([Path("d")])
    ]
    assert found == [
        (["a.1.BBOX.txt"], str(Path("d/a.1.bb").absolute())),
        (["b.avi.bbox.txt"], None),
        (["b.bbox.csv"], None),
        ([], None),
    ]
