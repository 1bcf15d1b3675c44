import time

import pytest

from kcfcli.core.errors import KcfError
from kcfcli.core.jobs.batch.report import write_report
from kcfcli.core.jobs.engine.fingerprint import Fingerprint
from kcfcli.core.jobs.engine.journal import Journal, Product, Record
from kcfcli.core.jobs.engine.task import Outcome
from tests.batch import read_report


def record(frames):
    outcome = Outcome("ok", frames, 7, "", 0.5)
    product = Product(Fingerprint("r", {"video": [1, 2]}), {".a": 3}, outcome)
    return Record("/d/\udcff", outcome, {".a": product, ".b": None})


def run(folder, **records):
    journal = Journal(folder)
    with journal.claiming({name: [".a"] for name in records}):
        for name, frames in records.items():
            journal.add(name, record(frames))
    return journal


def test_a_file_cut_at_any_byte_gives_its_whole_lines(tmp_path):
    run(tmp_path, a=1, b=2)
    [path] = tmp_path.glob(".kcf/*.jsonl")
    content, expected = path.read_bytes(), [("a", record(1)), ("b", record(2))]
    for size in range(len(content) + 1):
        path.write_bytes(content[:size])
        assert list(Journal(tmp_path).records.items()) == expected[: content[:size].count(b"\n")]


def test_the_later_run_counts_though_its_clock_is_behind(tmp_path, monkeypatch):
    run(tmp_path, a=1)
    monkeypatch.setattr(time, "time_ns", lambda: 5)
    run(tmp_path, a=2)
    assert Journal(tmp_path).records == {"a": record(2)}


def test_only_ended_runs_with_nothing_left_to_say_are_pruned(tmp_path):
    live = Journal(tmp_path)
    with live.claiming({"c": []}):
        live.add("a", record(0))
        run(tmp_path, a=1)
        run(tmp_path, a=2, b=2)
        run(tmp_path, a=3).prune()
        live.add("c", record(4))
    assert len(list(tmp_path.glob(".kcf/*.jsonl"))) == 3
    assert Journal(tmp_path).records == {"a": record(3), "b": record(2), "c": record(4)}


def test_a_video_that_another_run_has_or_had_meanwhile_is_refused(tmp_path):
    late = Journal(tmp_path)
    with Journal(tmp_path).claiming({"a": [".a"]}):
        run(tmp_path, b=1)
        with pytest.raises(KcfError, match="at work on a"):
            run(tmp_path, a=1, c=1)
    with pytest.raises(KcfError, match="at work on b"), late.claiming({"b": [".a"]}):
        pass
    assert list(run(tmp_path, a=1).records) == ["b", "a"]


def test_the_stored_format_stays_readable_and_a_later_one_is_refused(tmp_path):
    path = tmp_path / ".kcf/run.jsonl"
    path.parent.mkdir()
    result = '["ok", 1, 7, 0.5, ""]'
    products = f'{{".a": ["r", {{".a": 3}}, {result}], ".b": null}}'
    path.write_text(f'\0\0\n[1, "a", 9, "/d/\\udcff", [1, 2], {result}, {products}]\n')
    assert Journal(tmp_path).records == {"a": record(1)}
    path.write_text("[3, {}]\n")
    with pytest.raises(KcfError, match="later kcf"):
        Journal(tmp_path)


def test_a_run_that_ends_while_the_report_is_written_is_in_it(tmp_path, monkeypatch):
    journal, others = run(tmp_path, a=1), [{"b": 2}]

    def refresh_and_be_overtaken():
        Journal.refresh(journal)
        if others:
            run(tmp_path, **others.pop())

    monkeypatch.setattr(journal, "refresh", refresh_and_be_overtaken)
    write_report(journal, tmp_path / "report.csv")
    assert list(read_report(tmp_path)) == ["a", "b"]
