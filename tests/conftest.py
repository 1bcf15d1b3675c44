import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The folder of reference data and tools that KCF_REFERENCE names."""
    if not os.environ.get("KCF_REFERENCE"):
        pytest.skip("KCF_REFERENCE is not set")
    return Path(os.environ["KCF_REFERENCE"]).resolve()
