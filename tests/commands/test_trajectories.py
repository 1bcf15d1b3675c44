import gzip

import cv2
import numpy as np
import pandas as pd
import pytest

from tests.running import bbox, feature_rows, refusal, run
from tests.synthetic import Scene, line, write_images, write_video

SCENE = Scene(160, 120, 24, [line((10, 10, 36, 36), (2, 0)), line((110, 70, 36, 36), (-2, 0))])


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("trajectories") / "clip.mkv", SCENE)


@pytest.fixture(scope="module")
def text(clip):
    return run("trajectories", clip, "--threads", 1).stdout


def extract(*arguments):
    return feature_rows(run("trajectories", *arguments).stdout)


def test_lines_have_densetrackstabs_layout(text):
    assert all(line.count("\t") == 436 and line.endswith("\t") for line in text.splitlines())
    rows = feature_rows(text)
    assert len(rows) > 100
    np.testing.assert_allclose(rows[:, 9], (rows[:, 0] - 7.5) / 24, atol=1e-6)


def test_threads_change_no_byte(clip, text):
    assert run("trajectories", clip, "--threads", 3).stdout == text


@pytest.mark.parametrize(
    ("span", "start", "count"), [("-S 4", 4, 20), ("-S2 -E19", 2, 18), ("-E 2147483647", 0, 24)]
)
def test_t_pos_uses_the_frames_really_in_range(clip, span, start, count):
    rows = extract(clip, *span.split())
    assert (rows[0, 0], rows[-1, 0]) == (start + 15, start + count - 1)
    np.testing.assert_allclose(rows[:, 9], (rows[:, 0] - 7.5 - start) / count, atol=1e-6)


def test_short_and_long_flags_reach_the_extractor(clip):
    short = "-L 8 -W 7 -N 24 -s 3 -t 2 -A 2 -I 4"
    long = "--length 8 --pitch 7 --patch 24 --cells 3 --time-cells 2 --levels 2 --reseed 4"
    rows = extract(clip, *short.split())
    assert rows.shape[1] == 10 + 2 * 8 + 33 * 3 * 3 * 2
    assert set(rows[:, 0]) == {8, 12, 16, 20}
    assert set(rows[:, 6].round(2)) == {1, 1.41}
    np.testing.assert_array_equal(extract(clip, *long.split()), rows)


@pytest.mark.parametrize("suffix", [".txt", ".txt.gz", ".csv", ".npy"])
def test_each_file_format_holds_the_lines(clip, text, tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    assert run("trajectories", clip, "-o", path).stdout == ""
    read = {
        ".txt": lambda: np.loadtxt(path),
        ".txt.gz": lambda: feature_rows(gzip.decompress(path.read_bytes()).decode()),
        ".csv": lambda: pd.read_csv(path).to_numpy(),
        ".npy": lambda: np.load(path),
    }
    np.testing.assert_allclose(read[suffix](), feature_rows(text), atol=6e-7, rtol=0)


@pytest.mark.parametrize(
    ("suffix", "read"), [(".txt", np.loadtxt), (".npy", np.load), (".csv", pd.read_csv)]
)
def test_points_and_homographies(tmp_path, suffix, read):
    scene = Scene(160, 120, 18, SCENE.paths[:1], camera=1)
    clip = write_video(tmp_path / "clip.mkv", scene)
    files = tmp_path / f"points{suffix}", tmp_path / f"h{suffix}"
    rows = extract(clip, "--points", files[0], "--homographies", files[1])
    points, homographies = (np.asarray(read(file)) for file in files)
    np.testing.assert_array_equal(points[:, 0], rows[:, 0])
    np.testing.assert_allclose(points[:, 1:].reshape(-1, 16, 2).mean(1), rows[:, 1:3], atol=1e-3)
    assert homographies[:, 0].tolist() == list(range(1, 18))
    assert camera_error(homographies, scene) < 0.3


def camera_error(homographies, scene):
    """The mean distance, over frames and a grid of points, from where the camera truly went."""
    grid = np.mgrid[0 : scene.width : 10, 0 : scene.height : 10].reshape(2, 1, -1).T.astype(float)
    errors = [
        cv2.perspectiveTransform(grid, row[1:].reshape(3, 3))
        - cv2.perspectiveTransform(grid, scene.homography(int(row[0])))
        for row in homographies
    ]
    return np.linalg.norm(errors, axis=-1).mean()


@pytest.mark.parametrize("sampling", [(), ("-S", 3, "--max-side", 200)])
def test_masks_keep_a_large_figure_out_of_the_camera_motion(tmp_path, sampling):
    scene = Scene(240, 180, 12, [line((20, 15, 150, 150), (3, 0))], camera=1)
    clip = write_video(tmp_path / "clip.mkv", scene)
    lines = [
        f"{n} {x - 4} {y - 4} {x + w + 4} {y + h + 4} 1\n"
        for n, (x, y, w, h) in enumerate(scene.boxes())
    ]
    (tmp_path / "true.bb").write_text("".join(lines))
    run("track", clip, bbox(scene.boxes()[0]), "-o", tmp_path / "tracked.csv")

    def error(*options):
        run("trajectories", clip, "--homographies", tmp_path / "h.txt", *sampling, *options)
        rows, scale = np.loadtxt(tmp_path / "h.txt"), 200 / 240 if sampling else 1
        shrink = np.diag([scale, scale, 1])
        rows[:, 1:] = (np.linalg.inv(shrink) @ rows[:, 1:].reshape(-1, 3, 3) @ shrink).reshape(
            -1, 9
        )
        return camera_error(rows, scene)

    assert error() > 1.5
    assert error("-H", tmp_path / "true.bb") < 0.3
    assert error("-H", tmp_path / "tracked.csv") < 0.5


@pytest.mark.parametrize("sampling", [(), ("--max-side", 120, "--fps", 12.5, "-L", 6)])
def test_inside_keeps_the_trajectories_in_a_box_at_their_middle(clip, tmp_path, sampling):
    truth = SCENE.boxes(0)
    np.savetxt(tmp_path / "truth.txt", truth, delimiter=",")
    rows = extract(clip, *sampling, "--points", tmp_path / "all.npy")
    points = np.load(tmp_path / "all.npy")[:, 1:].reshape(len(rows), -1, 2)
    index, frames_back, scale = (3, 6, 0.75) if sampling else (7, 8, 1)
    boxes = truth[rows[:, 0].astype(int) - frames_back]
    offset = (points[:, index] + 0.5) / scale - boxes[:, :2]
    expected = rows[((offset >= 0) & (offset <= boxes[:, 2:])).all(axis=1)]
    assert 0 < len(expected) < len(rows)
    np.testing.assert_array_equal(
        extract(clip, *sampling, "--inside", tmp_path / "truth.txt"), expected
    )


def test_max_side_and_fps_equal_shrinking_beforehand(clip, tmp_path):
    greys = [cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) for frame in list(SCENE)[1::2]]
    write_images(tmp_path, [cv2.resize(g, (100, 75), interpolation=cv2.INTER_AREA) for g in greys])
    expected = extract(tmp_path, "-L", 6)
    expected[:, 0] = 1 + 2 * expected[:, 0]
    rows = extract(clip, "-L", 6, "-S", 1, "--max-side", 100, "--fps", 12.5)
    np.testing.assert_array_equal(rows, expected)
    assert "no frame rate" in refusal("trajectories", tmp_path, "--fps", 5)


def test_person_boxes_may_be_one_line_short(clip, text, tmp_path):
    (tmp_path / "short.bb").write_text("0\n" * 23)
    result = run("trajectories", clip, "-H", tmp_path / "short.bb")
    assert result.stdout == text
    assert "lacks a line for the last frame" in result.stderr


def test_max_side_and_fps_never_add_work(clip, text):
    assert run("trajectories", clip, "--max-side", 999, "--fps", 60).stdout == text


def test_an_empty_result_says_why(clip, tmp_path):
    still = write_video(tmp_path / "still.mkv", [SCENE.frame(0)] * 18)
    (tmp_path / "corner.csv").write_text("frame,x,y,w,h\n0,0,0,1,1\n")
    for arguments, cause in [
        ([still], "nothing moves"),
        ([clip, "-E", 14], "needs 16 frames, and only 15"),
        ([clip, "-S", 99], "only 0"),
        ([clip, "--inside", tmp_path / "corner.csv"], "--inside"),
    ]:
        result = run("trajectories", *arguments, "-o", tmp_path / "out.txt")
        assert cause in result.stderr
        assert (tmp_path / "out.txt").read_bytes() == b""


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("-W 0", 2, "-W"),
        ("-L 2", 2, "-t 3"),
        ("-L many", 2, "not a valid integer"),
        ("--fps 0", 2, "--fps"),
        ("--fps nan", 2, "--fps"),
        ("--threads 0", 2, "--threads"),
        ("--no-stabilize -H short.bb", 2, "--no-stabilize"),
        ("--no-stabilize --homographies h.txt", 2, "--no-stabilize"),
        ("--points out.txt", 2, "two outputs"),
        ("--points points.txt.gz", 2, "points.txt.gz"),
        ("--points -", 2, "name a file"),
        ("-H short.bb --points short.bb", 2, "is an input too"),
        ("-N 121", 1, "smaller than the 121-pixel patch"),
        ("--max-side 40", 1, "raise --max-side"),
        ("-H missing.bb", 1, "missing.bb"),
        ("-H short.bb", 1, "lines for 2 frames"),
        ("--points missing/points.txt", 1, "Can't write missing/points.txt"),
    ],
)
def test_bad_input_leaves_no_output(clip, tmp_path, monkeypatch, arguments, status, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "short.bb").write_text("0\n1\n")
    assert cause in refusal(
        "trajectories", clip, *arguments.split(), "-o", "out.txt", status=status
    )
    assert list(tmp_path.iterdir()) == [tmp_path / "short.bb"]
