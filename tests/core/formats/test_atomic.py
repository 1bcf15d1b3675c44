import os
from pathlib import Path

import pytest

from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.formats.atomic import atomic_write, check_outputs


def test_the_file_appears_only_when_whole(tmp_path):
    path = tmp_path / ("n" * 255)
    with atomic_write(path) as file:
        file.write(b"new")
        assert not path.exists()
    assert [entry.read_bytes() for entry in tmp_path.iterdir()] == [b"new"]


@pytest.mark.parametrize("error", [KcfError, KeyboardInterrupt])
def test_a_failure_keeps_the_old_file(tmp_path, error):
    (tmp_path / "out").write_bytes(b"old")
    with pytest.raises(error), atomic_write(tmp_path / "out") as file:  # noqa: PT012
        file.write(b"new")
        raise error
    assert [entry.read_bytes() for entry in tmp_path.iterdir()] == [b"old"]


def test_a_link_and_its_files_permissions_survive(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    with atomic_write(tmp_path / "link") as file:
        file.write(b"new")
    assert (tmp_path / "real").read_bytes() == b"new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


def test_a_write_protected_file_is_kept(tmp_path):
    (tmp_path / "out").touch(0o444)
    with pytest.raises(KcfError, match="write-protected"):
        atomic_write(tmp_path / "out").__enter__()
    with pytest.raises(KcfError, match="write-protected"):
        check_outputs([tmp_path / "out"], [])


def test_a_file_that_a_closed_pipe_cuts_short_is_named(tmp_path):
    with pytest.raises(KcfError, match="out was not written"), atomic_write(tmp_path / "out"):
        raise BrokenPipeError


@pytest.mark.parametrize("name", ["missing/out", "."])
def test_an_unwritable_path_is_named(tmp_path, name):
    with pytest.raises(KcfError, match=f"Can't write {tmp_path / name}:"):
        atomic_write(tmp_path / name).__enter__()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_named():
    with pytest.raises(KcfError, match="No space left"), atomic_write(Path("/dev/full")) as file:
        file.write(b"new")


def test_an_input_under_another_name_is_no_output(tmp_path):
    (tmp_path / "in").touch()
    os.link(tmp_path / "in", tmp_path / "alias")
    with pytest.raises(OptionError, match="is an input too"):
        check_outputs([None, tmp_path / "alias"], [None, tmp_path / "in"])


def test_two_outputs_cant_share_a_file(tmp_path):
    with pytest.raises(OptionError, match="two outputs"):
        check_outputs([tmp_path / "out", tmp_path / "sub/../out"], [])
