import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell starts background jobs deaf to Ctrl-C, and the commands that we interrupt would be too.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def reference():
    """The folder of reference data and tools that KCF_REFERENCE names."""
    if not os.environ.get("KCF_REFERENCE"):
        pytest.skip("KCF_REFERENCE is not set")
    return Path(os.environ["KCF_REFERENCE"]).resolve()
