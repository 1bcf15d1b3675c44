"""Round trips with datumaro, CVAT's library for formats. `make test-datumaro` runs them."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from kcfcli.core.formats.boxes import read_marks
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
    marks = read_marks(exchange[0] / "theirs" / format).marks_for(clip)
    # Datumaro drops the ids in two formats, and numbers MOTChallenge's afresh.
    ids = {"1": 7, "2": 3} if format in ("cvat", "yolo", "mot") else {"7": 7, "3": 3}
    rows = sorted((m.frame, ids[m.id], m.label, *m.box) for m in marks if m.status != "lost")
    assert rows == [pytest.approx(row, abs=1e-3) for row in present(is_cut=True)]
