import shutil

import pytest

from kcfcli.core.errors import OptionError
from kcfcli.core.jobs.batch.pipe import Pipe, feeding

pytestmark = pytest.mark.skipif(not shutil.which("sh"), reason="needs a POSIX shell")


@pytest.mark.parametrize(
    "command",
    [
        "tee {}.out",
        "sh -c 'cat > {}.out'",
        """sh -ec 'cat > "{}.out"'""",
        '''env A=1 sh -c "cat > '{}.out'"''',
        """sh -c 'cat > "$1"' sh {}.out""",
    ],
)
def test_a_name_stays_text_in_any_command(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    name = """a b;'$(touch run)' "`touch run`" *\\"""
    pipe = Pipe.parse(command)
    with feeding(pipe.start(str(tmp_path / name))) as stream:
        stream.write(b"lines")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name + ".out": "lines"}
    assert pipe.suffixes == [".out"]


def test_a_command_never_sees_the_end_of_a_broken_input(tmp_path):
    process = Pipe.parse("sh -c 'read all; echo > {}'").start(str(tmp_path / "finished"))
    with pytest.raises(ZeroDivisionError), feeding(process):
        raise ZeroDivisionError
    assert process.returncode < 0
    assert not (tmp_path / "finished").exists()


@pytest.mark.parametrize(
    ("command", "cause"),
    [("", "empty"), ("cat '", "quotation"), ("cat > {}", "shell"), ("no-such {}", "PATH")],
)
def test_commands_that_cannot_work_are_refused(command, cause):
    with pytest.raises(OptionError, match=cause):
        Pipe.parse(command)
