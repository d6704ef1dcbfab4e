import os
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download


@pytest.fixture(scope="session")
def repository() -> Path:
    return Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def build_dir(repository: Path) -> Path:
    return Path(os.environ.get("QWICK_BUILD_DIR", repository / "build")).resolve()


@pytest.fixture(scope="session")
def shape_2b(repository: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    model = tmp_path_factory.mktemp("shape") / "model.gguf"
    config = repository / "tests/data/configs/Qwen3.5-2B.json"
    subprocess.run([sys.executable, repository / "benchmarks/make_shape_gguf.py", config, model], check=True)
    return model


@pytest.fixture(scope="session")
def smollm2():
    def download(size: str) -> Path:
        patterns = {"allow_patterns": ["*.json", "*.txt", "model.safetensors"], "ignore_patterns": ["*/*"]}
        return Path(snapshot_download(f"HuggingFaceTB/SmolLM2-{size}-Instruct", **patterns))

    return download
