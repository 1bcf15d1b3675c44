import os
from dataclasses import dataclass

from kcfcli.core.jobs.engine.fingerprint import REVISIONS, is_unchanged, recipe_digest, stamp

TIME = 1_700_000_001_123_456_789


@dataclass(frozen=True)
class Before:
    length: int = 15


@dataclass(frozen=True)
class After(Before):
    preset: str = "exact"


def test_a_new_option_outdates_nothing_and_a_new_revision_its_own_outputs(monkeypatch):
    extracted, tracked = recipe_digest(["exact"], Before(9)), recipe_digest(["tracker"])
    assert recipe_digest(["exact"], After(9), None, inside=False) == extracted
    assert recipe_digest(["exact"], After(9, "fast")) != extracted
    assert recipe_digest(["exact"], After()) != extracted
    monkeypatch.setitem(REVISIONS, "tracker", 99)
    assert recipe_digest(["exact"], Before(9)) == extracted
    assert recipe_digest(["tracker"]) != tracked


def test_an_image_folder_may_have_its_times_rounded_but_not_its_frames_changed(tmp_path):
    def stamped(*frames):
        for number, (content, time) in enumerate(frames):
            (tmp_path / f"{number}.png").write_text(content)
            os.utime(tmp_path / f"{number}.png", ns=(time, time))
        return stamp(str(tmp_path))

    first, second = ("a", TIME), ("bb", TIME + 1)
    then = stamped(first, second)
    assert is_unchanged(then, stamped(("a", TIME // 10**9 * 10**9), ("bb", TIME // 10**9 * 10**9)))
    assert not is_unchanged(then, stamped(second, first))
    assert not is_unchanged(then, stamped(first, ("cc", TIME + 1000)))
    assert not is_unchanged(then, stamped(first, second, ("", TIME)))
