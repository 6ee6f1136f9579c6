import os
from pathlib import Path

import pytest

# Tests run side by side, one per core.
os.environ.setdefault("OMP_NUM_THREADS", "1")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """Third-party reference data, which is not distributed with the project."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the reference data folder is not beside the checkout")
    return SHARED_DATA
