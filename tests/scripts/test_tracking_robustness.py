import numpy as np
from click.testing import CliRunner

from scripts.tracking_robustness import PERTURBATIONS, main
from tests.synthetic import Scene, line, write_images, write_video


def test_scores_videos_and_image_folders_from_every_start(tmp_path):
    path = line((40, 30, 40, 40), (2, 1), hidden=range(11, 12))
    scene = Scene(160, 120, 12, [path], camera=1)
    write_video(tmp_path / "clip.mp4", scene)
    write_images(tmp_path / "stills" / "img", scene)
    for truth in ("clip.truth.txt", "stills/groundtruth_rect.txt"):
        np.savetxt(tmp_path / truth, scene.boxes(), delimiter=",")
    header, *rows = CliRunner().invoke(main, [str(tmp_path)]).output.splitlines()
    assert header.split() == [*PERTURBATIONS, "perturbed"]
    assert [row.split()[0] for row in rows] == ["clip", "stills", "mean"]
    figures = dict(zip(header.split(), map(float, rows[-1].split()[1:]), strict=True))
    assert min(figures["plain"], figures["later"], figures["reversed"], figures["halved"]) > 0.85
    assert 0.6 < figures["shifted"] < figures["resized"] < figures["plain"]


def test_refuses_a_folder_without_sequences(tmp_path):
    result = CliRunner().invoke(main, [str(tmp_path)])
    assert result.exit_code == 2
    assert "has no NAME.truth.txt" in result.output
