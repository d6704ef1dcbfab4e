"""What qwick says about itself and the machine."""

import os
import re
import subprocess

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
