import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real graphs and tables. CI must have it; elsewhere its tests skip."""
    folder = Path(os.environ.get("CANONODE_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not (folder / "graphs").is_dir():
        if os.environ.get("CANONODE_REQUIRE_ALL_TESTS"):
            pytest.fail(f"No real data in {folder}. Set CANONODE_DATA.")
        pytest.skip("no real data: set CANONODE_DATA")
    return folder
