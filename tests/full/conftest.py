import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def repository() -> Path:
    return Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def build_dir(repository: Path) -> Path:
    return Path(os.environ.get("QWICK_BUILD_DIR", repository / "build")).resolve()
