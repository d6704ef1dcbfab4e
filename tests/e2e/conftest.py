"""Fixtures for tests that run the built programs as a user would."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest
from mock_hub import MockHub
from program import REPOSITORY, Qwick


@pytest.fixture(scope="session")
def build_dir() -> Path:
    return Path(os.environ.get("QWICK_BUILD_DIR", REPOSITORY / "build")).resolve()


@pytest.fixture
def hub() -> Iterator[MockHub]:
    with MockHub() as server:
        yield server


@pytest.fixture
def qwick(build_dir: Path, tmp_path: Path, hub: MockHub) -> Iterator[Qwick]:
    program = Qwick(build_dir / "qwick", tmp_path, hub.url)
    yield program
    program.stop_all()
