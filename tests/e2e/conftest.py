"""Fixtures for tests that run the built programs as a user would."""

import functools
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from built import BUILD, IN_WINE
from mock_hub import MockHub
from program import Qwick, not_in_wine

pytest.register_assert_rewrite("server_process", "server_replies")

from drivers import APIS, pocl_knows_the_processor  # noqa: E402
from server_process import DENSE, HYBRID, Serve, Server, with_long_context  # noqa: E402

collect_ignore = [] if IN_WINE else ["windows"]
FILES_NOT_IN_WINE = {
    "test_ascend.py": "the Windows build has no Ascend back end",
    "test_default_model.py": "it checks the arithmetic on a large replica, as the unit tests do on small models",
    "test_gpu_check.py": "it tests a script for Linux",
    "test_grpc.py": "the Windows build has no gRPC",
    "test_installed.py": "it installs Linux's files, and windows/test_zip.py is its counterpart",
    "test_interruptions.py": "its faults come through LD_PRELOAD",
    "test_manifests.py": "it checks the readers on large replicas, as the unit tests do on small models",
    "test_portability.py": "it runs Linux's program under qemu",
    "test_python.py": "there is no Python package for Windows",
    "test_replica_tool.py": "it tests a script, and not the program",
    "test_router.py": "it tests the deployment for Linux",
}


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        if item.path.name in FILES_NOT_IN_WINE:
            item.add_marker(not_in_wine(FILES_NOT_IN_WINE[item.path.name]))


@pytest.fixture(scope="session")
def build_dir() -> Path:
    return BUILD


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
