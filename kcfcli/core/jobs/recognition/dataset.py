"""A folder of clips with their labels, and the ways to part it into training and test clips."""

import logging
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.formats.labels import PARTS, Label, read_labels
from kcfcli.core.formats.paths import match_paths
from kcfcli.core.jobs.engine.discovery import Clip, absolute
from kcfcli.core.jobs.recognition.clips import find_clips
from kcfcli.core.jobs.recognition.copies import find_copies
from kcfcli.core.jobs.recognition.settings import FOLDS, MAX_CLIPS, MOST_GROUPS_LEFT_OUT_SINGLY

# UCF101 cuts the clips of a group from one video.
_UCF_GROUP = re.compile(r"(v_\w+_g\d\d)_c\d\d\b")

log = logging.getLogger(__name__)


class Fold(NamedTuple):
    """The numbers of the clips to train on and to test."""

    name: str
    train: list[int]
    test: list[int]


@dataclass(frozen=True)
class Dataset:
    """Clips with a label and a group each.

    Attributes:
        groups: Empty for a clip in no group.
        splits: The folds that came with the labels.
        is_whole: Whether every clip that the labels name was found.
    """

    clips: list[Clip]
    labels: list[str]
    groups: list[str]
    splits: list[Fold]
    is_whole: bool

    def training_clips(self) -> list[int]:
        """The first split's training clips, or else all."""
        members = self.splits[0].train if self.splits else list(range(len(self.clips)))
        if not members:
            raise KcfError("The split has no training clips; put some under train.")
        self._check_classes(members)
        return members

    def folds(self, count: int | None, seed: int) -> list[Fold]:
        """The given splits; or `count` folds that keep groups together and classes in balance."""
        given = [split for split in self.splits if split.test]
        if given and count is not None:
            raise OptionError("The labels come with their own test clips; drop --folds.")
        self._check_classes(range(len(self.clips)))
        folds = given or self._new_folds(count, seed)
        for fold in folds:
            if untrained := set(self.labels) - {self.labels[clip] for clip in fold.train}:
                raise KcfError(
                    f"Class {min(untrained)!r} has no clip to train on in {fold.name}; give it"
                    " clips in more than one group or split."
                )
            trained, tested = ({self.groups[c] for c in part} for part in (fold.train, fold.test))
            if shared := trained & tested - {""}:
                raise KcfError(
                    f"Group {min(shared)!r} has both training and test clips in {fold.name}; move"
                    " them to one side, or drop the labels' group or split column."
                )
        copies = find_copies(self.clips)
        return [self._without_copies(fold, copies, is_given=bool(given)) for fold in folds]

    def _without_copies(self, fold: Fold, copies: dict[int, object], *, is_given: bool) -> Fold:
        """A fold that doesn't train on a copy of a test clip. One that was given is refused."""
        tested = {copies[clip]: clip for clip in fold.test if clip in copies}
        if not (leaks := [clip for clip in fold.train if copies.get(clip) in tested]):
            return fold
        trained, twin = (self.clips[clip].name for clip in (leaks[0], tested[copies[leaks[0]]]))
        cause = f"{trained} and {twin} are the same clip, on both sides of {fold.name}"
        if is_given:
            raise KcfError(f"{cause}; remove one of them.")
        log.warning("%s, so that fold trains without such copies (%d).", cause, len(leaks))
        return fold._replace(train=sorted(set(fold.train) - set(leaks)))

    def _new_folds(self, count: int | None, seed: int) -> list[Fold]:
        from sklearn.model_selection import LeaveOneGroupOut, StratifiedGroupKFold

        groups = [group or f"/{clip}" for clip, group in enumerate(self.groups)]
        if (distinct := len(set(groups))) < 2:
            raise KcfError("Every clip is in one group, so none can be held out; give more groups.")
        few_groups = all(self.groups) and distinct <= MOST_GROUPS_LEFT_OUT_SINGLY
        most = min(distinct, max(Counter(self.labels).values()))
        count = count or (distinct if few_groups else min(FOLDS, most))
        if count == distinct:
            splitter = LeaveOneGroupOut()
        elif count <= most:
            splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
        else:
            raise OptionError(
                f"--folds is {count}; give at most {most}, or {distinct} to leave out each group."
            )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            parts = [part for part in splitter.split(groups, self.labels, groups) if len(part[1])]
        return [
            Fold(f"fold {number}", train.tolist(), test.tolist())
            for number, (train, test) in enumerate(parts, 1)
        ]

    def _check_classes(self, members: range | list[int]) -> None:
        counts = Counter(self.labels[clip] for clip in members)
        if len(counts) < 2:
            raise KcfError(
                f"A classifier needs two classes or more, and every clip is of the one class"
                f" {min(counts)!r}. Give the folder that holds a folder for each class, or name"
                " the classes with --labels."
            )
        for clip in members:
            if counts[self.labels[clip]] == 1:
                raise KcfError(
                    f"Class {self.labels[clip]!r} has only one clip, {self.clips[clip].name};"
                    " add more, or remove the class."
                )


def load_dataset(
    folder: Path, labels: Path | None = None, split: int | None = None, skip: Path | None = None
) -> Dataset:
    """The clips under `folder` that the labels name. Without labels, folders name the classes."""
    if labels is None and split is not None:
        raise OptionError("--split chooses among split lists; give their folder with --labels.")
    rows = None if labels is None else read_labels(labels, split)
    if folder.is_file():
        raise OptionError(f"{folder} is a file; give the folder that holds the clips.")
    clips = {
        PurePosixPath(c.name).relative_to(folder.as_posix()).as_posix(): c
        for c in find_clips([folder], skip)
    }
    rows = list(_folder_labels(folder, clips)) if rows is None else rows
    found, missing = _match_labels(rows, folder, clips)
    if not found:
        raise KcfError(
            f"{labels} names no clip under {folder}: its first is {rows[0].path!r}."
            if labels
            else f"{folder} has no folder of clips for each class; sort them so, or give --labels."
        )
    if missing:
        shown = ", ".join(missing[:5]) + ", ..." * (len(missing) > 5)
        log.warning("%s names %d clips that aren't in %s: %s", labels, len(missing), folder, shown)
    if unlabelled := [name for name in clips if name not in found]:
        log.info("%d clips have no label and are left out, as %s.", len(unlabelled), unlabelled[0])
    if len(found) > MAX_CLIPS:
        raise KcfError(f"{len(found)} clips are over the limit of {MAX_CLIPS}; label fewer.")
    names = sorted(found)
    return Dataset(
        [clips[name] for name in names],
        [found[name][0].label for name in names],
        [found[name][0].group or _ucf_group(name) for name in names],
        _splits([found[name] for name in names]),
        is_whole=not missing,
    )


def load_test_set(
    folder: Path, labels: Path, split: int | None, skip: Path | None, classes: Collection[str]
) -> Dataset:
    """The first split's test clips, or else all, for a model that knows `classes`.

    With the folder itself as `labels`, its folders name the classes.
    """
    is_by_folder = absolute(labels) == absolute(folder) and split is None
    whole = load_dataset(folder, None if is_by_folder else labels, split, skip)
    members = whole.splits[0].test if whole.splits else range(len(whole.clips))
    if not members:
        raise KcfError(f"{labels} has only training clips; mark some as test.")
    clips, truths = [whole.clips[i] for i in members], [whole.labels[i] for i in members]
    if unknown := set(truths).difference(classes):
        cause = f"The model has no class {min(unknown)!r}"
        if unknown == set(truths):
            raise KcfError(f"{cause}, nor any other of {labels}; its first is {min(classes)!r}.")
        log.warning("%s, so those clips count as wrong (%d such classes).", cause, len(unknown))
    return Dataset(clips, truths, [""] * len(clips), [], whole.is_whole)


def _match_labels(
    rows: list[Label], folder: Path, clips: dict[str, Clip]
) -> tuple[dict[str, list[Label]], list[str]]:
    """The rows of each clip that has any, and the paths that match none."""
    names = {clip.path: name for name, clip in clips.items()}
    texts, kind = tuple(row.path for row in rows), next(iter(clips.values())).kind
    matches = match_paths(texts, names, absolute(folder), are_videos=kind == "video")
    found: dict[str, list[Label]] = defaultdict(list)
    for row in (row for row in rows if row.path in matches):
        name, *others = (names[path] for path in matches[row.path])
        if others:
            raise KcfError(f"{row.place}: {row.path} may be {name} or {others[0]}.")
        for other in found[name]:
            crossed = row.split == other.split and row.part != other.part
            if crossed or (row.label, row.group) != (other.label, other.group):
                raise KcfError(
                    f"{row.place}: {row.path} has another label, group or split in {other.place};"
                    " keep one row for each clip."
                )
        found[name].append(row)
    return found, list(dict.fromkeys(row.path for row in rows if row.path not in matches))


def _folder_labels(folder: Path, clips: dict[str, Clip]) -> Iterator[Label]:
    """The class is the first folder, or the second where the first are train and test."""
    nested = [name.split("/") for name in clips if "/" in name]
    kinds = {PARTS.get(parts[0].lower(), "") for parts in nested}
    # A lone "train" among other folders is a class, as of vehicles.
    is_parted = "" not in kinds or len(kinds - {""}) > 1
    for parts in nested:
        if not is_parted:
            yield Label("/".join(parts), parts[0], place=str(folder))
        elif (part := PARTS.get(parts[0].lower())) and len(parts) > 2:
            yield Label("/".join(parts), parts[1], part=part, place=str(folder))


def _splits(rows_by_clip: list[list[Label]]) -> list[Fold]:
    parts: dict[int, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for clip, rows in enumerate(rows_by_clip):
        for split, part in {(row.split, row.part) for row in rows if row.part}:
            parts[split][part].append(clip)
    return [
        Fold(f"split {split}", clips["train"], clips["test"] or clips["validation"])
        for split, clips in sorted(parts.items())
    ]


def _ucf_group(name: str) -> str:
    return match[1] if (match := _UCF_GROUP.search(name)) else ""
