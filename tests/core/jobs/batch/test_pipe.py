import shutil

import psutil
import pytest

from kcfcli.core.errors import OptionError
from kcfcli.core.jobs.batch import pipe as pipes
from kcfcli.core.jobs.batch.pipe import Pipe
from tests.batch import is_alive
from tests.running import wait_until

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
    with pipe.feeding(str(tmp_path / name)) as stream:
        stream.write(b"lines")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name + ".out": "lines"}
    assert pipe.suffixes == [".out"]


@pytest.mark.parametrize("starter", ["", "timeout 600", "setsid -w", "env -i"])
def test_nothing_that_a_command_starts_sees_the_end_of_a_broken_input(tmp_path, starter):
    if starter and not shutil.which(starter.split()[0]):
        pytest.skip("needs that program")
    script, finished = tmp_path / "script", tmp_path / "finished"
    script.write_text('echo $$ > "$1.pid"; while read line; do :; done; echo > "$1"')
    pid = finished.with_suffix(".pid")

    def fail_part_way():
        with Pipe.parse(f"sh -c 'cat | {starter} sh {script} {{}}'").feeding(str(finished)):
            wait_until(lambda: pid.exists() and pid.read_text())
            raise ZeroDivisionError(psutil.Process(int(pid.read_text())))

    with pytest.raises(ZeroDivisionError) as failure:
        fail_part_way()
    wait_until(lambda: not is_alive(failure.value.args[0]), seconds=20)
    assert not finished.exists()


def test_what_a_command_leaves_running_may_finish_but_not_stay(tmp_path, monkeypatch, caplog):
    with Pipe.parse("sh -c '(sleep 0.2; echo > {}) &'").feeding(str(tmp_path / "late")):
        pass
    assert (tmp_path / "late").exists()
    monkeypatch.setattr(pipes, "LINGER_SECONDS", 0)
    with Pipe.parse("sh -c 'sleep 600 & echo $! > {}'").feeding(str(tmp_path / "pid")):
        wait_until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
        sleeper = psutil.Process(int((tmp_path / "pid").read_text()))
    wait_until(lambda: not is_alive(sleeper), seconds=20)
    assert "were killed" in caplog.text


@pytest.mark.parametrize(
    ("command", "cause"),
    [("", "empty"), ("cat '", "quotation"), ("cat > {}", "shell"), ("no-such {}", "PATH")],
)
def test_commands_that_cannot_work_are_refused(command, cause):
    with pytest.raises(OptionError, match=cause):
        Pipe.parse(command)
