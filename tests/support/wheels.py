"""What any way of installing the Python package must give."""

import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
MODEL = REPOSITORY / "tests/data/tiny-qwen3.5"


def install_alone(folder: Path, requirement: object) -> Path:
    """Makes an environment that holds only the package and what that asks for."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    subprocess.run([*pip, "install", "--quiet", str(requirement)], check=True)
    return folder


def check_installation(venv: Path, scratch: Path) -> None:
    def output_of(*command: object) -> str:
        env = {"PATH": "/usr/bin:/bin", "QWICK_HOME": str(scratch / "store"), "CUDA_VISIBLE_DEVICES": ""}
        return subprocess.check_output(list(map(str, command)), cwd=scratch, env=env, text=True)

    lines = output_of(venv / "bin/python", REPOSITORY / "examples/offline.py", MODEL).splitlines()
    assert lines[:3] == ["The largest is 8.", "The smallest is 2.", "The largest is 8."]
    assert lines[3].startswith("{'digit': ")
    assert output_of(venv / "bin/qwick", "run", MODEL, "Ann has figs.", "--temperature", 0) == "Noted.\n"

    version = output_of(venv / "bin/qwick", "--version").split()[1]
    installed = sorted(path.name for path in venv.glob("lib/*/site-packages/*.dist-info"))
    assert [name.split("-")[0] for name in installed] == ["qwick", "tqdm"]
    assert installed[0] == f"qwick-{version}.dist-info"
    [package] = venv.glob("lib/*/site-packages/qwick")
    assert (package / "py.typed").exists() and (package / "_native.pyi").exists()
    assert (venv / "share/bash-completion/completions/qwick").exists()
