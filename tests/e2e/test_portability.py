"""One x86-64 binary must run on every x86-64 processor."""

import json
import platform
import re
import subprocess
from pathlib import Path

import pytest
from program import CHECKPOINTS, Qwick

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the instruction sets are x86-64's")


@pytest.mark.parametrize(("processor", "kernels"), [("Nehalem", "portable"), ("Haswell", "avx2")])
def test_answers_on_an_older_processor(qwick: Qwick, processor: str, kernels: str) -> None:
    def emulated(*arguments: object) -> str:
        command = ["qemu-x86_64", "-cpu", processor, qwick.binary, *map(str, arguments)]
        return subprocess.run(command, env=qwick.env, capture_output=True, text=True, check=True).stdout

    version = re.findall(r"\d+", subprocess.check_output(["qemu-x86_64", "--version"], text=True).split("version")[1])
    if kernels == "avx2" and [int(part) for part in version[:2]] < [7, 2]:
        pytest.skip("QEMU has AVX2 only from 7.2 on")
    report = emulated("doctor")
    assert f"{kernels} (the best of" in report
    assert "vnni" not in report

    request = [CHECKPOINTS / "qwen3_5_moe", "Hello", "--quant", "bf16", "--max-tokens", 12, "--ignore-eos"]
    [expected] = qwick.answers(*request, "--backend", "reference")
    assert json.loads(emulated("run", "--json", "--temperature", 0, *request))["token_ids"] == expected["token_ids"]


def test_kernel_files_share_no_code_with_the_rest(build_dir: Path) -> None:
    """The linker keeps one copy of a shared inline function, and it could be the one built for AVX-512."""
    objects = list(build_dir.glob("src/backends/cpu/CMakeFiles/*/kernels/avx*/kernels.cpp.o"))
    assert len(objects) == 3
    for path in objects:
        listing = subprocess.check_output(["nm", "--extern-only", "--defined-only", "--demangle", path], text=True)
        assert [line for line in listing.splitlines() if line.split()[1] in "TW"] == []
