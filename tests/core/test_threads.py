import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from kcfcli.core import threads
from kcfcli.core.threads import Workers, map_ahead


def test_one_thread_is_the_callers():
    with Workers(8, limit=1) as workers:
        assert set(workers.map(lambda _: threading.get_ident(), range(5))) == {
            threading.get_ident()
        }


def test_items_run_side_by_side_and_come_back_in_order():
    together = threading.Barrier(3, timeout=60)

    def meet(item):
        together.wait()
        return item

    with Workers(3) as workers:
        assert list(workers.map(meet, range(9))) == list(range(9))


def test_more_threads_are_taken_up_as_they_are_given():
    given = itertools.chain([1, 1], itertools.repeat(2))
    with Workers(lambda: next(given)) as workers:
        idents = list(workers.map(lambda _: threading.get_ident(), range(6)))
    assert [ident == threading.get_ident() for ident in idents] == [True] * 2 + [False] * 4


def test_only_a_few_items_are_read_ahead():
    items = itertools.count()
    with ThreadPoolExecutor(1) as pool:
        assert next(map_ahead(str, items, pool, 4)) == "0"
    assert next(items) == 4


def test_an_error_reaches_the_caller():
    with Workers(2) as workers, pytest.raises(ZeroDivisionError):
        list(workers.map(lambda item: 1 / item, [2, 1, 0]))


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/job/memory.limit_in_bytes")],
)
def test_a_limit_on_memory_holds_in_the_groups_below_it(tmp_path, monkeypatch, line, file):
    for name, text in {"own": line, file: "12345\n", "job/step/memory.max": "max\n"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(threads, "GROUPS", tmp_path / "own")
    monkeypatch.setattr(threads, "GROUP_ROOT", tmp_path)
    assert threads.usable_memory() == 12345
