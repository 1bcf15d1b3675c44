import io

import numpy as np
import pytest

from kcfcli.core.formats.codebook import load_codebook
from kcfcli.core.formats.features.kinds import FEATURE_FORMATS, INCOMPLETE
from kcfcli.core.formats.features.writer import feature_writer
from tests.fisher import (
    cosine,
    plain_vector,
    random_codebook,
    random_rows,
    save_codebook,
    save_rows,
)
from tests.running import refusal, run, start
from tests.synthetic import Scene, small_scene, write_video

CODEBOOK = random_codebook()
ROWS = random_rows(200)


@pytest.fixture
def codebook(tmp_path):
    return save_codebook(tmp_path / "codebook.npz", CODEBOOK)


def encode(source, codebook, *options):
    output = codebook.with_name("out.npy")
    run("encode", source, "--codebook", codebook, "-o", output, *options)
    return np.load(output)


def write_dtfv(folder):
    def numbers(*parts):
        return "\n".join(" ".join(map(repr, np.ravel(part).tolist())) for part in parts)

    folder.mkdir()
    for name, each in CODEBOOK.vocabularies.items():
        pca, gmm = each.projection, each.mixture
        mat = numbers(pca.axes.shape[::-1], pca.axes, pca.mean, np.ones(len(pca.axes)))
        (folder / f"{name}.mat").write_text(mat)
        gmm = numbers(gmm.means.shape[::-1], gmm.means, gmm.variances, gmm.weights)
        (folder / f"{name}.gmm").write_text(gmm)
    for kind in ("mat", "gmm"):
        names = (f".\\{name}.{kind}\r\n" for name in CODEBOOK.vocabularies)
        (folder / f"{kind}.lst").write_bytes("".join(names).encode())
    return folder / "mat.lst", folder / "gmm.lst"


@pytest.mark.parametrize("kind", [*FEATURE_FORMATS, "idt"])
def test_any_feature_file_gives_its_vector(tmp_path, codebook, kind):
    vector = encode(save_rows(tmp_path / f"clip.{kind}", ROWS), codebook)
    assert vector.dtype == np.float32
    assert cosine(vector, plain_vector(ROWS, CODEBOOK)) > 0.99999


def test_a_video_is_extracted_with_the_settings_of_its_codebook(tmp_path):
    video = write_video(tmp_path / "clip.mkv", small_scene())
    codebook = save_codebook(tmp_path / "codebook.npz", CODEBOOK, max_side=100)
    lines = start("trajectories", video, "--max-side", 100)
    encoder = start("encode", "-", "--codebook", codebook, stdin=lines.stdout, text=False)
    piped = np.load(io.BytesIO(encoder.communicate()[0]))
    assert (lines.wait(), encoder.returncode) == (0, 0)
    assert cosine(encode(video, codebook), piped) > 0.99999
    assert cosine(encode(video, save_codebook(codebook, CODEBOOK)), piped) < 0.999


def test_named_clips_give_a_row_each(tmp_path, codebook):
    first, second = (save_rows(tmp_path / f"{n}.txt", random_rows(50, n)) for n in range(2))
    stream = f"# a/1.mp4\n{first.read_text()}# a/still.mp4\n# b/2.mp4\n{second.read_text()}"
    (tmp_path / "all.txt").write_text(stream)
    result = run("encode", tmp_path / "all.txt", "--codebook", codebook, "-o", tmp_path / "v.npy")
    assert "a/still.mp4: no trajectories" in result.stderr
    assert (tmp_path / "v.names.txt").read_text() == "a/1.mp4\nb/2.mp4\n"
    expected = [encode(first, codebook), encode(second, codebook)]
    np.testing.assert_array_equal(np.load(tmp_path / "v.npy"), expected)


def test_a_clip_without_trajectories_is_named_and_gives_no_values(tmp_path, codebook):
    video = write_video(tmp_path / "short.mkv", small_scene(5))
    result = run("encode", video, "--codebook", codebook, "-o", tmp_path / "v.npy")
    assert "short.mkv: no trajectories" in result.stderr
    assert np.load(tmp_path / "v.npy").shape == (0,)


@pytest.mark.parametrize(
    ("change", "cause"),
    [(lambda text: text[:-50], "cut off"), (lambda text: "1\t" + text, "437 values where 436")],
)
def test_bad_lines_leave_no_file(tmp_path, codebook, change, cause):
    path = save_rows(tmp_path / "clip.txt", ROWS)
    path.write_text(change(path.read_text()))
    assert cause in refusal("encode", path, "--codebook", codebook, "-o", tmp_path / "v.npy")
    assert {file.name for file in tmp_path.iterdir()} == {"clip.txt", "codebook.npz"}


@pytest.mark.parametrize(
    "command",
    ["trajectories typo.mp4", "batch typo -o - --no-such-option", "batch codebook.npz -o -"],
)
def test_a_producer_that_fails_leaves_the_old_vector(tmp_path, codebook, command):
    (tmp_path / "f.txt").write_text(start(*command.split(), cwd=tmp_path).communicate()[0])
    (tmp_path / "v.npy").write_text("old")
    arguments = (tmp_path / "f.txt", "--codebook", codebook, "-o", tmp_path / "v.npy")
    assert "is incomplete" in refusal("encode", *arguments)
    assert (tmp_path / "v.npy").read_text() == "old"


def test_a_pipe_that_brings_nothing_replaces_no_vector_but_an_empty_one(tmp_path, codebook):
    arguments = ("--codebook", codebook, "-o", tmp_path / "v.npy")
    for _ in range(2):
        assert "no trajectories" in run("encode", "-", *arguments).stderr
    run("encode", save_rows(tmp_path / "clip.txt", ROWS), *arguments)
    assert "may have been killed" in refusal("encode", "-", *arguments)
    assert np.load(tmp_path / "v.npy").any()


@pytest.mark.parametrize("ending", [b"", INCOMPLETE, INCOMPLETE + b"# next\n"])
@pytest.mark.parametrize("count", [0, 3])
def test_lines_pass_for_whole_only_once_their_writer_has_ended(tmp_path, codebook, count, ending):
    stream, path = io.BytesIO(), tmp_path / "clip.txt"
    with feature_writer(stream, CODEBOOK.settings, title=b"# clip\n") as write:
        write(ROWS[:count])
        path.write_bytes(stream.getvalue() + ending)
    message = refusal("encode", path, "--codebook", codebook, "-o", tmp_path / "v.npy")
    assert ("is incomplete" if ending else "cut off") in message


def test_an_input_is_never_replaced(tmp_path, codebook):
    path = save_rows(tmp_path / "clip.features", ROWS)
    assert "input too" in refusal("encode", path, "--codebook", codebook, "-o", path, status=2)
    assert "input too" in refusal("codebook", tmp_path, "-o", path, status=2)


def test_a_codebook_is_seeded_and_the_same_on_any_cores(tmp_path):
    for number, kind in enumerate(FEATURE_FORMATS):
        save_rows(tmp_path / "set" / f"{number}.{kind}", random_rows(300, number))
    (tmp_path / "set" / "labels.csv").write_text("path,label\n0.txt,a\n")
    files = []
    for options in (["-j", 1], ["-j", 2], ["-j", 1, "--seed", 1]):
        output = tmp_path / "codebook.npz"
        result = run(
            "codebook", tmp_path / "set", "-K", 3, "--samples", 500, "-o", output, *options
        )
        assert "500 trajectories" in result.stderr
        files.append(output.read_bytes())
    assert files[0] == files[1] != files[2]


def test_per_frame_vectors(tmp_path):
    video, codebook = write_video(tmp_path / "clip.mkv", small_scene(90)), tmp_path / "c.npz"
    run("codebook", video, "-K", 2, "--window", 20, "-o", codebook)
    frames = encode(video, codebook, "--per-frame")
    assert (frames.shape, frames.dtype) == ((90, 64), np.float32)
    assert frames.any(axis=1).all()
    lagging = encode(video, codebook, "--per-frame", "--align", "end", "--transpose").T
    assert not lagging[:6].any()  # the first trajectories end at frame 15
    np.testing.assert_allclose(lagging[8:], frames[:-8], atol=1e-5)

    features = tmp_path / "clip.npy"
    run("trajectories", video, "-o", features)
    np.testing.assert_array_equal(encode(features, codebook, "--per-frame", "--frames", 90), frames)
    rows, stored = np.load(features), load_codebook(codebook)
    window = plain_vector(rows[(rows[:, 0] >= 48) & (rows[:, 0] < 68)], stored.codebook)
    pca = stored.windows.projection
    np.testing.assert_allclose(frames[50], pca.axes @ (window - pca.mean), atol=1e-3)


def test_a_batch_centres_each_frames_vector_on_the_action(tmp_path):
    """At 60 frames a second a fast row spans 24, so vectors that lagged would be 12 late."""

    def box(number):
        return 10 + np.clip(number - 80, 0, 60), 28, 40, 40

    video = write_video(tmp_path / "set" / "a.mkv", Scene(128, 96, 220, [box]), fps=60)
    codebook, output = tmp_path / "c.npz", tmp_path / "out" / "set" / "a.mkv.frames.npy"
    fitting = "--preset=fast", "-K2", "--window=20", "--window-values=8"
    run("codebook", video, *fitting, "-o", codebook)
    batch = "batch", video.parent, "--codebook", codebook, "--per-frame", "-o", tmp_path / "out"
    run(*batch)
    frames = np.load(output)
    np.testing.assert_array_equal(frames, encode(video, codebook, "--per-frame"))
    assert np.flatnonzero(frames.any(axis=1)).mean() == pytest.approx(110, abs=4)
    run(*batch, "--transpose", "-S", 40)
    np.testing.assert_allclose(np.load(output), frames[40:].T, atol=1e-4)
    lines = save_rows(tmp_path / "a.txt", ROWS), "--codebook", codebook, "--per-frame"
    assert "--align end" in refusal("encode", *lines, "-o", tmp_path / "v.npy", status=2)


def test_per_frame_needs_a_window(tmp_path, codebook):
    arguments = ("-", "--codebook", codebook, "--per-frame", "-o", tmp_path / "v.npy")
    assert "--window" in refusal("encode", *arguments, status=2)


def test_dtfv_codebooks_are_imported(tmp_path, codebook):
    pca, gmm = write_dtfv(tmp_path / "dtfv")
    output = tmp_path / "imported.npz"
    run("codebook", "--from-dtfv", pca, gmm, "-o", output)
    features = save_rows(tmp_path / "clip.txt", ROWS)
    np.testing.assert_array_equal(encode(features, output), encode(features, codebook))
    assert "PCA list first" in refusal("codebook", "--from-dtfv", gmm, pca, "-o", output)
    assert "takes 30" in refusal("codebook", "--from-dtfv", pca, gmm, "-o", output, "-L", 10)


def test_the_vectors_are_those_of_vlfeat(tmp_path, reference):
    data, codebook = reference / "data" / "fisher", tmp_path / "ucf.npz"
    run("codebook", "--from-dtfv", data / "ucf.pca.lst", data / "ucf.codebook.lst", "-o", codebook)
    vector = encode(reference / "data" / "trajectories" / "boxing.authors.txt.gz", codebook)
    stored = np.load(data / "boxing.vlfeat.npz")
    expected = [stored[name] for name in ("traj", "hog", "hof", "mbhx", "mbhy")]
    parts = np.split(vector, np.cumsum([len(part) for part in expected[:-1]]))
    assert min(map(cosine, parts, expected)) >= 0.9999
