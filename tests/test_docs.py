"""The manual's examples. A page's `sh` and `python` blocks run in order, in one scratch folder."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import cv2
import pytest

from scripts.make_samples import write_dataset
from tests.synthetic import moving_scene, write_clip

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
RUNNERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}


def examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)


def anchors(page):
    """The page's headings, as GitHub names them in links."""
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """What the how-to pages may use: video.mp4 with its answers, still.jpg and dataset/."""
    folder, scene = tmp_path_factory.mktemp("samples"), moving_scene("circle", length=30)
    write_clip(folder / "video.mp4", scene)
    cv2.imwrite(str(folder / "still.jpg"), cv2.resize(scene.frame(10), None, fx=0.5, fy=0.5))
    write_dataset(folder / "dataset", clips=2, width=160, height=120, length=24)
    return folder


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, samples, tmp_path):
    if page.parent == ROOT:  # The README is followed in a clone.
        shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    elif page.parent.name == "walkthroughs":
        shutil.copy(ROOT / "scripts" / "make_samples.py", tmp_path)
    else:
        shutil.copytree(samples, tmp_path, dirs_exist_ok=True)
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    for language, code in examples(page):
        done = subprocess.run(
            [*RUNNERS[language], code],
            cwd=tmp_path,
            env=os.environ | {"PATH": path},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"{code}\n{done.stderr}"
