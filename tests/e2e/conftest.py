"""Fixtures for tests that run the built programs as a user would."""

import functools
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from mock_hub import MockHub
from program import REPOSITORY, Qwick

pytest.register_assert_rewrite("server_process", "server_replies")

from drivers import APIS, pocl_knows_the_processor  # noqa: E402
from server_process import DENSE, HYBRID, Serve, Server, with_long_context  # noqa: E402


@pytest.fixture(scope="session")
def build_dir() -> Path:
    return Path(os.environ.get("QWICK_BUILD_DIR", REPOSITORY / "build")).resolve()


@pytest.fixture(scope="session")
def prefix(build_dir: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Where `cmake --install` has put the build."""
    folder = tmp_path_factory.mktemp("prefix")
    subprocess.run(["cmake", "--install", build_dir, "--prefix", folder], check=True)
    return folder


@pytest.fixture
def hub() -> Iterator[MockHub]:
    with MockHub() as server:
        yield server


@pytest.fixture
def qwick(build_dir: Path, tmp_path: Path, hub: MockHub) -> Iterator[Qwick]:
    program = Qwick(build_dir / "qwick", tmp_path, hub.url)
    yield program
    program.stop_all()


@pytest.fixture
def serve(qwick: Qwick) -> Serve:
    """Starts a server for this test alone."""
    return functools.partial(Server, qwick)


@pytest.fixture(scope="session")
def shared_qwick(build_dir: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Qwick]:
    with MockHub() as hub:
        program = Qwick(build_dir / "qwick", tmp_path_factory.mktemp("servers"), hub.url)
        yield program
        program.stop_all()


@pytest.fixture(scope="session")
def working_apis(shared_qwick: Qwick, build_dir: Path) -> list[str]:
    return APIS if pocl_knows_the_processor(shared_qwick, build_dir) else ["vulkan"]


@pytest.fixture(scope="session")
def server(shared_qwick: Qwick) -> Iterator[Server]:
    """The tiny trained model, for tests that do not mind what others have left in the cache."""
    shared = Server(shared_qwick, HYBRID, "--served-model-name", "tiny", "team/tiny model")
    yield shared
    shared.stop()


@pytest.fixture(scope="session", params=[HYBRID, DENSE], ids=["hybrid", "dense"])
def long_model(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Each kind of model, with a context that a test cannot fill by accident."""
    return with_long_context(request.param, tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="session")
def slow_model(tmp_path_factory: pytest.TempPathFactory) -> list[object]:
    """Arguments for a server on which a long prompt, or a reply that ignores its end, outlasts any test."""
    return [with_long_context(HYBRID, tmp_path_factory.mktemp("models")), "--backend", "reference"]
