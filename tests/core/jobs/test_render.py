import pickle

import av
import cv2
import numpy as np
import pytest

from kcfcli.core.jobs.outputs import BoxOutput, RowOutput, Setup
from kcfcli.core.jobs.render import RenderOutput
from kcfcli.core.jobs.sampling import Sampler
from kcfcli.core.jobs.settings import Sampling, Span
from kcfcli.core.jobs.video_job import VideoJob, run_job
from kcfcli.core.tracking.box import Box, Mark, Result
from kcfcli.core.trajectories.extractor import Step
from kcfcli.core.trajectories.settings import TrajectorySettings
from kcfcli.core.video.opening import open_video
from kcfcli.core.view.drawing import COLOURS, GUTTER, LOST, Palette, draw_results
from tests.running import bbox, run
from tests.synthetic import Scene, grey_frames, line, write_images, write_video

# Odd sides, and grey, so that any colour in a render was drawn.
SCENE = Scene(161, 121, 24, [line((10, 40, 40, 40), (3, 0))])
TRUTH = SCENE.boxes()


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    frames = (cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR) for grey in grey_frames(SCENE))
    return write_video(tmp_path_factory.mktemp("render") / "clip.mkv", frames, fps=20)


def drawn_points(image):
    """The x, y of the coloured pixels."""
    return np.argwhere(np.ptp(image, axis=2) > 80)[:, ::-1]


def test_the_video_is_h264_that_browsers_play(clip, tmp_path):
    path = tmp_path / "a:b%d.mp4"
    run("track", clip, bbox(TRUTH[0]), "--render", path)
    with av.open(f"file:{path}") as container:
        stream = container.streams.video[0]
        assert (stream.codec_context.name, stream.codec_context.pix_fmt) == ("h264", "yuv420p")
        assert (stream.codec_context.width, stream.codec_context.height) == (162, 122)
        assert stream.average_rate == 20
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")
    pictures = list(open_video(path).pictures())
    np.testing.assert_allclose([picture.time for picture in pictures], np.arange(24) / 20)
    for picture, (x, y, w, h) in zip(pictures, TRUTH, strict=True):
        points = drawn_points(picture.bgr)
        np.testing.assert_allclose([points[:, 0].min(), *points.max(0)], [x, x + w, y + h], atol=5)


@pytest.mark.parametrize(
    ("sampling", "scale", "stride"), [(Sampling(), 1, 1), (Sampling(80, 10), 80 / 161, 2)]
)
def test_a_trail_grows_through_the_frames_of_its_trajectory(
    clip, tmp_path, sampling, scale, stride
):
    source, settings = open_video(clip), TrajectorySettings(length=4)
    setup = Setup(source, (), settings, Sampler(source, Span(), sampling), 12 * stride)
    path = np.array([(20 + 25 * index, 30 + 10 * index) for index in range(5)])
    points = (path[np.newaxis] + 0.5) * scale - 0.5
    with RenderOutput(tmp_path / "sheet.png").open(setup) as sink:
        for picture in source.pictures(0, 12 * stride - 1):
            sink.on_frame(picture, {})
        for index in range(1, 12):
            sink.on_step(Step(index * stride, None, None, points[: int(index == 7)]))
    sheet = cv2.imread(str(tmp_path / "sheet.png"))[GUTTER:, GUTTER:]
    tiles = [tile for row in np.vsplit(sheet, 3) for tile in np.hsplit(row, 4)]
    assert [index for index, tile in enumerate(tiles) if len(drawn_points(tile))] == [4, 5, 6, 7]
    for tile, newest in zip(tiles[4:8], path[1:], strict=True):
        drawn = drawn_points(tile) * 161 / 480
        np.testing.assert_allclose(
            [drawn.min(axis=0), drawn.max(axis=0)], [path[0], newest], atol=1.5
        )


def test_one_job_feeds_boxes_rows_and_the_render(clip, tmp_path):
    blocks, calls = [], []
    job = VideoJob(
        clip,
        (BoxOutput(tmp_path / "b.csv"), RowOutput(blocks.append), RenderOutput(tmp_path / "r.mp4")),
        marks=(Mark("1", 0, Box(*TRUTH[0])),),
        trajectories=TrajectorySettings(),
    )
    assert pickle.loads(pickle.dumps(job)).marks == job.marks
    outcome = run_job(job, lambda *progress: calls.append(progress))
    assert outcome[:4] == ("ok", 24, sum(map(len, blocks)), "")
    assert calls == sorted(calls)
    assert set(calls) == {(done, 24) for done in range(25)}
    assert (tmp_path / "b.csv").read_text() == run("track", clip, bbox(TRUTH[0])).stdout
    assert open_video(tmp_path / "r.mp4").count() == 24


def test_a_folder_too_short_for_trails_still_renders(tmp_path):
    write_images(tmp_path, grey_frames(SCENE)[:3])
    run("trajectories", tmp_path, "--render", tmp_path / "out.mp4")
    assert [p.time for p in open_video(tmp_path / "out.mp4").pictures()] == pytest.approx(
        [0, 0.04, 0.08]
    )


def test_a_lost_target_looks_different_and_any_id_can_be_drawn():
    image = np.zeros((100, 200, 3), np.uint8)
    lost = Result(Box(120, 40, 40, 40), 0, "lost")
    draw_results(image, {"1": Result(Box(20, 40, 40, 40), 1, "tracked"), "\udcff日" * 99: lost})
    assert tuple(image[80, 40]) == COLOURS[0]
    assert tuple(image[80, 125]) == LOST
    assert not image[80, 140].any()


def test_ten_targets_on_one_spot_get_ten_colours_and_ten_whole_labels():
    def areas(results):
        image = np.zeros((400, 400, 3), np.uint8)
        draw_results(image, results)
        image[178:223] = 0  # the boxes
        return [(image == colour).all(axis=2).sum() for colour in COLOURS]

    results = {f"id {n}1": Result(Box(180, 180, 20, 40), 1, "tracked") for n in range(10)}
    alone = [areas({id: result})[0] for id, result in results.items()]
    assert len(set(COLOURS)) == 10
    assert all(area >= whole > 200 for area, whole in zip(areas(results), alone, strict=True))


def test_a_newcomer_takes_the_colour_of_a_target_that_left():
    palette, ids = Palette(), list("abcdefghij")
    first = dict(palette.colours(ids))
    later = palette.colours(["z", *ids[:4], *ids[5:]])
    assert later == first | {"z": first["e"]}


def test_each_frame_of_a_video_shows_its_number(tmp_path):
    write_images(tmp_path / "still", [np.full((60, 160), 128, np.uint8)] * 2)
    run("track", tmp_path / "still", "--bbox=120,20,20,20", "--render", tmp_path / "out.mp4")
    for picture in open_video(tmp_path / "out.mp4").pictures():
        drawn = [np.full((60, 160, 3), 128, np.uint8) for _ in range(2)]
        for number, image in enumerate(drawn):
            draw_results(image, {}, footer=f"frame {number}")
        errors = [cv2.norm(picture.bgr[40:, :100], image[40:, :100]) for image in drawn]
        assert errors[picture.number] < errors[1 - picture.number]
