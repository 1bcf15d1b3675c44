"""Round trips with datumaro, CVAT's library for formats. `make test-datumaro` runs them."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from kcfcli.core.formats.boxes import read_boxes
from tests.running import run

PYTHON = os.environ.get("KCF_DATUMARO_PYTHON")
pytestmark = pytest.mark.skipif(not PYTHON, reason="KCF_DATUMARO_PYTHON is not set")


@pytest.fixture(scope="module")
def exchange(clip, boxes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("datumaro")
    for format in ("cvat", "coco", "yolo", "mot"):
        run("export", clip, boxes, "--to", format, "-o", folder / "ours" / format)
    client = [PYTHON, Path(__file__).with_name("datumaro_client.py"), folder]
    return folder, json.loads(subprocess.run(client, stdout=subprocess.PIPE, check=True).stdout)


@pytest.mark.parametrize("format", ["cvat", "coco", "yolo", "mot"])
def test_datumaro_imports_ours(exchange, present, format):
    found, expected = exchange[1][format], present(is_cut=format in ("coco", "yolo"))
    if format == "yolo":  # It has no ids.
        expected = sorted((frame, None, *rest) for frame, _, *rest in expected)
    assert found["rows"] == [pytest.approx(list(row), abs=1e-3) for row in expected]
    assert found["shapes"] == ([] if format == "cvat" else [[120, 160, 3]])
    assert any(name.startswith(format) for name in found["detected"])


@pytest.mark.parametrize("format", ["cvat", "cvat_tracks", "coco", "yolo", "voc", "mot"])
def test_we_read_datumaros(exchange, clip, present, format):
    tracks = read_boxes(exchange[0] / "theirs" / format).tracks(clip)
    # YOLO has no ids, and datumaro numbers MOTChallenge's afresh.
    ids = {"1": 7, "2": 3} if format in ("yolo", "mot") else {"7": 7, "3": 3}
    rows = sorted(
        (frame, ids[id], entry.label, *entry.box)
        for id, track in tracks.items()
        for frame, entry in track.items()
        if entry.is_present
    )
    assert rows == [pytest.approx(row, abs=1e-3) for row in present(is_cut=True)]
