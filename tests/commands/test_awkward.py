"""Unusual and damaged videos, through both commands."""

import csv
import os

import pytest

from tests.running import box_table, feature_rows, refusal, run
from tests.synthetic import small_scene, write_video

# Light settings, since these tests are about reading.
EXTRACT = ("trajectories", "--max-side", 96, "-A", 1, "-L", 3)
TRACK = ("track", "--bbox", "40,30,40,40")


def check(path, outcome, frames, scratch):
    if outcome == "refused":
        for command in (TRACK, EXTRACT):
            assert path.name in refusal(*command, path)
        return
    status = 3 if outcome == "damaged" else 0
    tracked = run(*TRACK, path, status=status)
    assert box_table(tracked.stdout)["frame"].tolist() == list(range(frames))
    extracted = run(*EXTRACT, path, "--homographies", scratch / "h.txt", status=status)
    assert len((scratch / "h.txt").read_text().splitlines()) == frames - 1
    rows = feature_rows(extracted.stdout)
    assert rows[:, 9] == pytest.approx((rows[:, 0] - 1.5) / frames, abs=1e-6)
    for result in (tracked, extracted):
        assert (f"{path}: damaged" in result.stderr) == (outcome == "damaged")


def test_a_cut_file_gives_its_first_frames_and_status_3(tmp_path):
    path = write_video(tmp_path / "clip.mkv", small_scene(20))
    os.truncate(path, path.stat().st_size * 21 // 40)
    check(path, "damaged", 10, tmp_path)


def test_each_reference_file_has_its_outcome(reference, tmp_path):
    folder = reference / "data/awkward"
    with (folder / "expected.csv").open() as file:
        cases = list(csv.DictReader(file))
    assert cases
    for case in cases:
        outcome = "damaged" if "damaged is accepted too" in case["note"] else case["outcome"]
        check(folder / case["file"], outcome, int(case["frames"]), tmp_path)
