import logging
import os
from pathlib import Path

import pytest

PUBLIC_DATA = Path(os.environ.get("GRAMSIFT_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, which is not part of the project."""
    if not PUBLIC_DATA.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"the public data sets are not in {PUBLIC_DATA}")
    return PUBLIC_DATA


@pytest.fixture(autouse=True)
def default_log_level():
    """The command silences the logging of its whole process, which in tests outlives it."""
    logging.root.setLevel(logging.WARNING)
