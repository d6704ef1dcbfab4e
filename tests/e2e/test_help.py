"""What qwick says about itself and the machine."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from program import REPOSITORY, Qwick, not_in_wine


def test_version_and_commands(qwick: Qwick) -> None:
    assert re.fullmatch(r"qwick \d+\.\d+\.\d+\n", qwick("--version").stdout)
    assert "doctor" in qwick().stdout
    assert "not a command" in qwick.error("talk", status=2)


@pytest.mark.parametrize(
    "command", ["chat", "run", "serve", "batch", "bench", "eval", "verify", "doctor", "pull", "list", "rm", "convert"]
)
def test_the_manual_has_every_option(qwick: Qwick, command: str) -> None:
    def options(text: str) -> set[str]:
        return set(re.findall(r"--[a-z][a-z-]+", text))

    offered = options(qwick(command, "--help").stdout)
    assert "--verbose" in offered
    assert offered <= options((REPOSITORY / "docs/commands.md").read_text(encoding="utf-8"))


def test_doctor_explains_its_choices(qwick: Qwick) -> None:
    report = qwick("doctor", preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])).stdout
    assert re.search(r"^Threads +1\b", report, re.MULTILINE)
    assert str(qwick.store) in report
    assert re.search(
        r"^Threads +3\b.*OMP_NUM_THREADS", qwick("doctor", env={"OMP_NUM_THREADS": "3"}).stdout, re.MULTILINE
    )


def test_without_a_card_auto_uses_the_cpu_and_cuda_says_why_not(qwick: Qwick) -> None:
    report = qwick("doctor").stdout
    assert re.search(r"^Back end +cpu$", report, re.MULTILINE)
    reason = re.search(r"^GPU +none \((.+)\)$", report, re.MULTILINE)
    assert reason and reason[1] in qwick.error("run", "no/such-model", "Hello", "--backend", "cuda", status=5)


CRASHING_DRIVER = """
#include <string.h>
#include <unistd.h>
static int fail(void) { return 3; }
int cuInit(unsigned flags) { _exit(77); }
int cuDriverGetVersion(int* version) { *version = 13000; return 0; }
int cuGetProcAddress_v2(const char* name, void** function, int version, unsigned long long flags, int* status) {
  if (status) *status = 0;
  *function = !strcmp(name, "cuInit") ? (void*)cuInit
            : !strcmp(name, "cuDriverGetVersion") ? (void*)cuDriverGetVersion
            : !strcmp(name, "cuGetProcAddress") ? (void*)cuGetProcAddress_v2 : (void*)fail;
  return 0;
}
"""


def test_a_cuda_driver_that_crashes_in_starting_is_left_out_from_the_third_start(qwick: Qwick, tmp_path: Path) -> None:
    if not (qwick.binary.parent / "src/backends/cuda/rows.cu.o").exists():
        pytest.skip("This build has no CUDA back end.")
    compiler = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(compiler, input=CRASHING_DRIVER, text=True, check=True)
    command = ("run", REPOSITORY / "tests/data/checkpoints/qwen3", "Hello", "--max-tokens", 1)
    for status in (77, 77, 0):
        result = qwick(*command, env={"LD_LIBRARY_PATH": str(tmp_path)}, status=status)
    assert "not using CUDA" in result.stderr and "crashed or hung" in result.stderr


def test_doctor_finds_a_store_that_cannot_be_written(qwick: Qwick) -> None:
    assert "FAILED: cannot create" in qwick("doctor", env={"QWICK_HOME": "/dev/null/store"}, status=1).stdout


@not_in_wine("it makes up Linux's device nodes")
def test_doctor_says_what_an_ascend_device_needs(qwick: Qwick) -> None:
    assert "NPU" not in qwick("doctor").stdout or os.path.exists("/dev/davinci0")
    # In a /dev that only this command sees.
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if subprocess.run([*private, "mount -t tmpfs none /dev"], capture_output=True).returncode != 0:
        pytest.skip("this system allows no private mounts")
    script = 'mount -t tmpfs none /dev && touch /dev/davinci0 /dev/davinci1 /dev/davinci_manager && exec "$0" doctor'
    report = subprocess.check_output([*private, script, qwick.binary], env=qwick.env, text=True)
    assert re.search(
        r"^NPU +none that qwick can use.*install the CANN toolkit.*vllm-ascend.*--url", report, re.MULTILINE
    )
