"""The order of numbered names that differ only in their numbers."""

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

NUMBER = re.compile(r"(\d+[.,]\d+(?![.,]?\d)|\d+)")
MOMENT = re.compile(
    r"(\d{4}\D?\d\d\D?\d\d\D?|\d\d\D\d\d\D\d{4}\D)?(\d\d[-_:.h]|\d:)\d\d[-_:.m]\d\d"  # 12-30-05
    r"|\d{8}\D\d{4}|\d{4}-\d\d-\d\d|\d{10}"  # 20240131_1230, a date, or seconds since 1970
)
YEAR_LAST = re.compile(r"(?<!\d)([0-3]\d)([-_.])([0-3]\d)\2((?:19|20)\d\d)(?!\d)")
LABELLED = re.compile(r"[a-z]\D?\d")
PART = 10**30  # more than any count after a point, as in take 2.15

Value = int | Decimal


class AmbiguityError(ValueError):
    """Names that can be read in two ways. The message says how."""


class Name(NamedTuple):
    """A file's name, with its stem in lower case cut into numbers and the texts around them."""

    full: str
    stem: str
    suffix: str
    texts: list[str]
    numbers: list[str]

    @classmethod
    def of(cls, full: str) -> "Name":
        stem, dot, suffix = full.lower().rpartition(".")
        parts = NUMBER.split(stem)
        return cls(full, stem, dot + suffix, parts[::2], parts[1::2])


def in_order(names: Sequence[Name]) -> list[Name]:
    """Sort names with equally many numbers, or raise AmbiguityError."""
    if len(names) < 2:
        return list(names)
    columns = [values(names, index) for index in range(len(names[0].numbers))]
    columns = [column for column in columns if len(set(column)) > 1] or columns
    is_timed = _are_moments(names)
    counter = next(
        (column for column in columns[: 1 if is_timed else None] if counts(column)), None
    )
    rows = sorted(zip(zip(*([counter] if counter else columns), strict=True), names, strict=True))
    for (key, name), (next_key, next_name) in pairwise(rows):
        if key == next_key:
            raise AmbiguityError(f"{name.full} and {next_name.full} have the same number")
    if counter is None and len(columns) > 1:
        _check_dates(names)
        if not is_timed:
            _check_one_run(rows)
    return [name for _, name in rows]


def values(names: Sequence[Name], index: int) -> list[Value]:
    """Return the value of one number in each name. A dash that only some have is a minus."""
    texts = [name.numbers[index].replace(",", ".") for name in names]
    found = _with_points(texts) if any("." in text for text in texts) else [*map(int, texts)]
    before = [name.texts[:-1][index] for name in names]
    dashes = [len(text) - len(text.rstrip("-")) for text in before]
    fewest = min(dashes)
    return [-value if n > fewest else value for value, n in zip(found, dashes, strict=True)]


def counts(column: Sequence[Value]) -> bool:
    """Whether the values, once sorted, rise in equal steps."""
    found = set(steps(column))
    return len(found) == 1 and 0 not in found


def steps(column: Sequence[Value]) -> list[Value]:
    """Return the differences between the sorted values."""
    return [high - low for low, high in pairwise(sorted(column))]


def _with_points(texts: list[str]) -> list[Value]:
    """Read 5.2 as a decimal, after 5.04, unless the names count on from 5.9 to 5.10."""
    decimals: list[Value] = [*map(Decimal, texts)]
    pairs = [text.partition(".")[::2] for text in texts]
    tails = [tail for _, tail in pairs]
    if len({len(tail) for tail in tails}) == 1 or counts(decimals):
        return decimals
    ends_in_zero = any(len(tail) > 1 and tail.endswith("0") for tail in tails)
    is_count = len(set(tails)) > 2 and counts([int(tail or 0) for tail in set(tails)])
    if ends_in_zero or (is_count and not any(re.match(r"0\d", tail) for tail in tails)):
        return [int(whole) * PART + int(tail or 0) for whole, tail in pairs]
    return decimals


def _are_moments(names: Sequence[Name]) -> bool:
    """Whether the names differ by a date or a time of day, and by no camera's number beside it."""
    before, labelled = set(), set()
    for name in names:
        if not (found := MOMENT.search(name.stem)):
            return False
        before.add(name.stem[: found.start()])
        if label := LABELLED.search(name.stem, found.end()):
            labelled.add(name.stem[label.start() :])
    return len(before) == 1 and len(labelled) <= 1


def _check_dates(names: Sequence[Name]) -> None:
    dates = [found.groups() for name in names if (found := YEAR_LAST.search(name.stem))]
    if sum(len(set(field)) > 1 for field in zip(*dates, strict=True)) > 1:
        raise AmbiguityError(f"the date in {names[0].full} may give the day or the month first")


def _check_one_run(rows: list[tuple[tuple[Value, ...], Name]]) -> None:
    """Refuse a number that starts again, as for each camera, unless it carries as a clock does."""
    within = [b[-1] - a[-1] for (a, _), (b, _) in pairwise(rows) if a[:-1] == b[:-1]]
    if not within:
        return
    first, last = rows[0][1], rows[-1][1]
    fields = zip(first.texts, first.numbers, last.numbers, strict=False)
    is_labelled = next(text for text, a, b in fields if a != b)[-1:].isalpha()
    width = max(len(name.numbers[-1].replace(",", ".").partition(".")[0]) for _, name in rows)
    bases = () if is_labelled else (60,) if width == 2 else (10**width,) if width % 3 == 0 else ()
    longest = 2 * max(within)
    for (key, name), (next_key, next_name) in pairwise(rows):
        back = key[-1] - next_key[-1]
        if back >= 0 and not any(0 < base - back <= longest for base in bases):
            raise AmbiguityError(
                f"its numbering starts again from {name.full} to {next_name.full}, as for"
                " several clips, cameras or channels"
            )
