import gzip
import logging
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.formats.labels import read_labels
from kcfcli.core.jobs.recognition.dataset import load_dataset

NAMES = [f"{folder}/clip {n}.avi" for folder in "ab" for n in range(4)]
CLEAN = "path,label,group\n" + "".join(f"{n},class {n[0]},g{int(n[7]) // 2}\n" for n in NAMES)


def make(folder, names=NAMES):
    for name in names:
        (folder / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "set" / name).touch()
    return folder / "set"


def labelled(folder, text, names=NAMES):
    (folder / "labels.csv").write_bytes(text.encode())
    return load_dataset(make(folder, names), folder / "labels.csv")


def names_of(dataset, numbers):
    return [Path(dataset.clips[number].path).name for number in numbers]


def test_folders_name_the_classes(tmp_path):
    dataset = load_dataset(make(tmp_path, [*NAMES, "b/deeper/x.mp4", "stray.mp4"]))
    assert dataset.labels == ["a"] * 4 + ["b"] * 5
    folds = dataset.folds(None, seed=0)
    assert sorted(clip for fold in folds for clip in fold.test) == list(range(9))


def test_train_and_test_folders_are_a_split(tmp_path):
    dataset = load_dataset(make(tmp_path, [f"train/{n}" for n in NAMES] + ["Test/a/new.avi"]))
    [fold] = dataset.folds(None, seed=0)
    assert (set(dataset.labels), names_of(dataset, fold.test)) == ({"a", "b"}, ["new.avi"])
    assert len(dataset.training_clips()) == 8


@pytest.mark.parametrize("extras", [["test/new.avi"], ["test/a/new.avi", "unsorted/a/x.avi"]])
def test_unsorted_clips_dont_turn_train_and_test_into_classes(tmp_path, extras):
    dataset = load_dataset(make(tmp_path, [f"train/{name}" for name in NAMES] + extras))
    assert [dataset.labels[clip] for clip in dataset.training_clips()] == ["a"] * 4 + ["b"] * 4


def test_train_is_a_class_only_among_other_classes(tmp_path):
    vehicles = make(tmp_path / "1", ["train/x/1.avi", "car/x/1.avi"])
    assert load_dataset(vehicles).labels == ["car", "train"]
    with pytest.raises(KcfError, match="give --labels"):
        load_dataset(make(tmp_path / "2", ["train/1.avi", "test/1.avi"]))
    with pytest.raises(KcfError, match="no training clips"):
        load_dataset(make(tmp_path / "3", [f"test/{name}" for name in NAMES])).training_clips()


def test_a_clip_counts_once_whatever_batch_runs_made_of_it(tmp_path):
    old, new = ([f"{name}.features.{ending}" for name in NAMES] for ending in ("txt.gz", "npy"))
    folder = make(tmp_path, old + new)
    for name in old:
        os.utime(folder / name, (1, 1))
    (folder / f"{NAMES[0]}.points.txt").write_text("1.5\t" * 63)
    assert [Path(clip.path) for clip in load_dataset(folder).clips] == [
        folder / name for name in new
    ]
    assert labelled(tmp_path, CLEAN.replace(".avi", ".avi.features.txt.gz"), []).is_whole


def test_a_group_on_both_sides_of_a_split_is_refused(tmp_path):
    def folds(tested):
        rows = (
            f"{n},{n[0]},g{int(n[7]) // 2},{'test' if n[7] in tested else 'train'}\n" for n in NAMES
        )
        return labelled(tmp_path, "path,label,group,split\n" + "".join(rows)).folds(None, 0)

    assert folds("23")[0].test == [2, 3, 6, 7]
    with pytest.raises(KcfError, match="Group 'g1' has both training and test clips"):
        folds("3")


@pytest.mark.parametrize("copy", [shutil.copy, os.symlink, os.link])
def test_a_copy_of_a_test_clip_is_never_trained_on(tmp_path, caplog, copy):
    folder = make(tmp_path, [f"{part}/{name}" for part in ("train", "test") for name in NAMES])
    for number, path in enumerate(folder.rglob("*.avi")):
        path.write_bytes(bytes(5000) + b"%02d" % number)
    assert len(load_dataset(folder).folds(None, 0)[0].train) == 8
    copy(folder / "train" / NAMES[0], folder / "test/a/again.avi")
    with pytest.raises(KcfError, match=r"clip 0\.avi and .*again\.avi are the same clip"):
        load_dataset(folder).folds(None, 0)

    copy(folder / "train" / NAMES[0], folder / "train/a/again.avi")
    dataset = load_dataset(folder / "train")
    assert names_of(dataset, [0, 1]) == ["again.avi", "clip 0.avi"]
    folds = dataset.folds(9, 0)
    assert [len(fold.train) for fold in folds] == [7, 7] + [8] * 7
    assert "same clip" in caplog.text


def test_unused_columns_are_named(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    labelled(tmp_path, CLEAN.replace("group", "actor"))
    assert "ignoring the columns actor" in caplog.text


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("/", "\\").replace("\n", "\r\n"),
        lambda text: "\ufeffMy labels\n\n" + text.replace(",", ";") + ";;\n",
        lambda text: text.replace("path,label,group", "Video,CLASS,Group").replace(",", "\t"),
        lambda text: text.replace("\na/", "\n./a/").replace("\nb/", "\nset/b/"),
        lambda text: text.replace(".avi", ""),
        lambda text: text.replace(".avi", ".AVI"),
        lambda text: text + text.splitlines()[1],
    ],
)
def test_a_table_saved_another_way_gives_the_same_dataset(tmp_path, change):
    assert labelled(tmp_path, change(CLEAN)) == labelled(tmp_path, CLEAN)


def test_labels_for_videos_serve_the_files_made_of_them(tmp_path):
    dataset = labelled(tmp_path, CLEAN, [f"{name}.fv.npy" for name in NAMES])
    assert [clip.kind for clip in dataset.clips] == ["vector"] * 8


def test_labels_find_compressed_lines_and_decomposed_accents(tmp_path):
    names = [name.replace("clip", "cafe\u0301") for name in NAMES]
    dataset = labelled(tmp_path, CLEAN.replace("clip", "caf\xe9"), names)
    assert (len(dataset.clips), dataset.is_whole) == (8, True)
    (tmp_path / "lines" / "a").mkdir(parents=True)
    (tmp_path / "lines" / "a" / "x.txt.gz").write_bytes(gzip.compress(b"0.5\t" * 436))
    (tmp_path / "labels.csv").write_text("a/x.avi,run")
    assert load_dataset(tmp_path / "lines", tmp_path / "labels.csv").labels == ["run"]


def test_two_columns_need_no_header(tmp_path):
    dataset = labelled(tmp_path, "".join(f"{name},{ord(name[0])}\n" for name in NAMES))
    assert dataset.labels == ["97"] * 4 + ["98"] * 4


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + "a/clip 0.avi,class b,g0\n", "line 10: a/clip 0.avi has another label"),
        (CLEAN.replace("3.avi,class b", "3.avi,"), "line 9: the label is empty"),
        (CLEAN.replace("3.avi,class b", "3.avi,Class B"), "line 9: label 'Class B' is 'class b'"),
        (CLEAN.replace("\nb/", "\n"), "line 6: clip 0.avi may be a/clip 0.avi or b/clip 0.avi"),
        (CLEAN.replace("group", "split"), "line 2: split is 'g0'"),
        (CLEAN.replace("label", "kind"), "line 1: the header needs"),
        (CLEAN.replace("clip ", "film"), "names no clip under"),
        (CLEAN.partition("\n")[2], "line 1: name the columns"),
        ("", "no labels"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_line(tmp_path, text, cause):
    with pytest.raises(KcfError, match=cause):
        labelled(tmp_path, text)


@given(st.text('ab/\\.,;\t"\n 1', max_size=40), st.sampled_from(["l.csv", "testlist01.txt"]))
def test_any_text_gives_whole_labels_or_a_message(tmp_path_factory, text, name):
    path = tmp_path_factory.getbasetemp() / name
    path.write_text(text)
    try:
        outcome = [bool(label.path and label.label) for label in read_labels(path)]
    except KcfError as error:
        outcome = [name in str(error)]
    assert all(outcome)


def test_a_row_without_a_clip_is_reported(tmp_path, caplog):
    assert not labelled(tmp_path, CLEAN + "a/gone.avi,class a,g0\n").is_whole
    assert "a/gone.avi" in caplog.text


def test_a_class_with_one_clip_is_named(tmp_path):
    dataset = load_dataset(make(tmp_path, [*NAMES, "c/lone.avi"]))
    for use in (dataset.training_clips, lambda: dataset.folds(None, 0)):
        with pytest.raises(KcfError, match=r"'c' has only one clip, .*c/lone\.avi"):
            use()


@pytest.mark.parametrize(("groups", "count", "expected"), [(4, None, 4), (12, None, 5), (12, 3, 3)])
def test_folds_keep_groups_together(tmp_path, groups, count, expected):
    names = [f"{label}/{n}.avi" for label in "ab" for n in range(24)]
    text = "".join(f"{name},{name[0]},{i % groups}\n" for i, name in enumerate(names))
    dataset = labelled(tmp_path, "path,label,group\n" + text, names)
    folds = dataset.folds(count, seed=0)
    assert len(folds) == expected
    assert sorted(clip for fold in folds for clip in fold.test) == list(range(48))
    for fold in folds:
        assert not {dataset.groups[c] for c in fold.test} & {dataset.groups[c] for c in fold.train}


def test_impossible_folds_are_refused(tmp_path):
    with pytest.raises(OptionError, match="--folds is 3"):
        labelled(tmp_path, CLEAN).folds(3, 0)
    with pytest.raises(KcfError, match="'class b' has no clip to train on"):
        labelled(tmp_path, CLEAN.replace("b,g1", "b,g0")).folds(None, 0)


def test_ucf101_lists(tmp_path):
    names = [f"{c}/v_{c}_g0{g}_c0{n}.avi" for c in ("Run", "Sit") for g in (1, 2) for n in (1, 2)]
    for split in (1, 2):
        test = [name for name in names if f"g0{split}" in name]
        train = [f"{name} {1 + ('Sit' in name)}" for name in names if name not in test]
        (tmp_path / f"testlist0{split}.txt").write_bytes("\r\n".join(test).encode())
        (tmp_path / f"trainlist0{split}.txt").write_bytes("\r\n".join(train).encode())
    folder = make(tmp_path, names)
    dataset = load_dataset(folder, tmp_path)
    assert dataset.labels == ["Run"] * 4 + ["Sit"] * 4
    assert [fold.test for fold in dataset.folds(None, 0)] == [[0, 1, 4, 5], [2, 3, 6, 7]]
    second = load_dataset(folder, tmp_path, split=2)
    assert second.training_clips() == [0, 1, 4, 5]
    assert load_dataset(folder, tmp_path / "trainlist02.txt") == second
    assert load_dataset(folder).groups[:3] == ["v_Run_g01", "v_Run_g01", "v_Run_g02"]


def test_hmdb51_lists(tmp_path):
    for label in "ab":
        lines = (f"clip {n}.avi {code} \n" for n, code in enumerate("1201"))
        (tmp_path / f"{label}_test_split1.txt").write_text("".join(lines))
    [fold] = load_dataset(make(tmp_path), tmp_path).folds(None, 0)
    assert (fold.train, fold.test) == ([0, 3, 4, 7], [1, 5])
