"""Changes to keyframes, and the file that each is saved in."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kcfcli.core.errors import KcfError
from kcfcli.core.formats.boxes import read_marks
from kcfcli.core.formats.keyframes import KeyframeFile
from kcfcli.core.tracking.box import Box, Mark
from kcfcli.core.view.keyframes import Keyframes

BOX = Box(1.234, 2, 30, 40)
TEXT = st.sampled_from(["1", "7.0", "=A1", "'=b", 'a,"b"; c', "x", "frame", "é \U0001f600", ""])
ACTIONS = st.sampled_from(
    ["add", "place", "end", "delete_keyframe", "rename", "classify", "delete"]
)


@settings(max_examples=15)
@given(st.lists(st.tuples(ACTIONS, st.integers(0, 3), TEXT), max_size=10))
def test_the_file_holds_every_step_forward_and_back(tmp_path_factory, edits):
    file = KeyframeFile(tmp_path_factory.mktemp("keys") / "keys.csv")
    keyframes = Keyframes((), lambda marks: file.save(marks) or file.marks)
    history = [()]
    for action, number, text in [("add", 1, ""), *edits]:
        ids = list(keyframes.by_id)
        with suppress(KcfError):
            if action == "add" or not ids:
                keyframes.place(None, number, BOX)
            else:
                arguments = {"place": (number, BOX), "rename": (text,), "classify": (text,)}
                arguments["delete"] = ()
                getattr(keyframes, action)(ids[number % len(ids)], *arguments.get(action, [number]))
        assert KeyframeFile(file.path).marks == keyframes.marks
        assert all(marks[0].status == "tracked" for marks in keyframes.by_id.values())
        if keyframes.marks:
            assert read_marks(file.path).marks_for(None) == keyframes.marks
        history.append(keyframes.marks)
    seen = {keyframes.marks}
    while keyframes.undo():
        seen.add(KeyframeFile(file.path).marks)
    assert (seen, keyframes.marks) == (set(history), ())
    while keyframes.redo():
        pass
    assert KeyframeFile(file.path).marks == history[-1]


@pytest.mark.parametrize(
    "text", ["1,2,30,40\n", "\ufeffX;Y;Width;Height\r\n\r\n1;2;30;40\r\n", "x1,y1,x2,y2\n1,2,31,42"]
)
def test_a_typed_file_opens(tmp_path, text):
    (tmp_path / "keys.csv").write_text(text)
    assert KeyframeFile(tmp_path / "keys.csv").marks == (Mark("1", 0, Box(1, 2, 30, 40)),)


def test_another_program_s_change_is_not_saved_over(tmp_path):
    ours, theirs = KeyframeFile(tmp_path / "keys.csv"), KeyframeFile(tmp_path / "keys.csv")
    keyframes = Keyframes((), lambda marks: ours.save(marks) or ours.marks)
    theirs.save([Mark("theirs", 0, BOX)])
    with pytest.raises(KcfError, match="Another program"):
        keyframes.place(None, 0, BOX)
    assert (keyframes.marks, keyframes.undo()) == ((), None)
    assert KeyframeFile(ours.path).marks == theirs.marks
