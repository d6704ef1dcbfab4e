"""The software drivers that stand in for a GPU."""

from pathlib import Path

from program import Qwick
from server_process import HYBRID

APIS = ["vulkan", "opencl"]
COMPILING = 600  # seconds


def caches(build_dir: Path) -> dict[str, str]:
    """Those of the unit tests, which have compiled the same kernels."""
    folder = build_dir / "tests/backends/khronos"
    return {"POCL_CACHE_DIR": str(folder / "pocl"), "MESA_SHADER_CACHE_DIR": str(folder / "mesa")}


def pocl_knows_the_processor(qwick: Qwick, build_dir: Path) -> bool:
    """PoCL 1.8 compiles nothing on a processor that is newer than its LLVM. The tests report other failures."""
    run = qwick.start("run", HYBRID, "Hi", "--backend", "opencl", "--max-tokens", 1, env=caches(build_dir))
    return b"unknown target CPU" not in run.communicate(timeout=COMPILING)[1]
