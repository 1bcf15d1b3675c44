import logging
import shutil
from types import SimpleNamespace

from kcfcli.core.jobs.batch.forecast import Forecast


def test_it_speaks_of_a_large_output_once_and_again_when_it_outgrows_the_disk(monkeypatch, caplog):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=50e9))
    forecast = Forecast("out", " Advice.")
    with caplog.at_level(logging.INFO):
        for written, fraction in [
            (0, 0),
            (1e6, 1e-4),
            (2e8, 0.25),
            (0.8e9, 0.02),
            (4.5e9, 0.1),
            (12e9, 0.2),
        ]:
            forecast.update(written, fraction)
    assert [(record.levelname, record.message) for record in caplog.records] == [
        ("INFO", "The output is heading for about 40.0 GB, and the disk has 50.0 GB free. Advice."),
        (
            "WARNING",
            "The output is heading for about 60.0 GB, but the disk has 50.0 GB free. Advice.",
        ),
    ]
