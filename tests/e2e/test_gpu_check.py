"""What scripts/gpu-check does when a GPU misbehaves, with scripts in place of the programs that it runs."""

import json
import os
import shutil
import subprocess

import pytest
from program import REPOSITORY

pytestmark = pytest.mark.skipif(os.name != "posix", reason="The check is a shell script.")

TESTS = """#!/bin/sh
case "$*" in
  *list_tests*) printf 'Some/Suite.  # a comment\\n  Sound/0  # GetParam() = 1\\n  Racy\\n' ;;
  *Racy) case "$FAULT:$QWICK_CUDA_TUNING" in race:*overlap=0*) ;; race:*) echo "It differs."; exit 1 ;; esac ;;
esac
"""
QWICK = """#!/bin/sh
test "$1" != bench || echo '[{"test": "tg4", "tokens_per_second": 12.0, "tuning": "'"$QWICK_CUDA_TUNING"'"}]'
"""


@pytest.fixture
def check(tmp_path):
    (tmp_path / "bin").mkdir()
    for name, text in {"cuda_gpu_test": TESTS, "api_test": TESTS.replace("Racy\\n", "Calm\\n"), "qwick": QWICK}.items():
        (tmp_path / "bin" / name).write_text(text)
        (tmp_path / "bin" / name).chmod(0o755)
    shutil.copy(REPOSITORY / "scripts/gpu-check", tmp_path / "check")

    def run(**variables):
        environment = os.environ | {"QWICK_CHECK_STAGES": "tests speed sweep"} | variables
        command = [tmp_path / "check", "cuda", "rehearse"]
        return subprocess.run(command, cwd=REPOSITORY, env=environment, capture_output=True, text=True, timeout=120)

    return run


def test_a_failure_is_traced_to_its_switch_and_costs_no_measurement(check, tmp_path):
    result = check(FAULT="race")
    assert result.returncode == 1
    assert result.stdout.count("FAILED: ") == 1 and "FAILED: cuda_gpu_test Some/Suite.Racy" in result.stdout
    assert "fails   QWICK_CUDA_TUNING=graphs=0\npasses  QWICK_CUDA_TUNING=overlap=0\n" in result.stdout
    assert "It differs." in (tmp_path / "evidence/failed-tests.txt").read_text()
    assert (tmp_path / "evidence/log.txt").read_text() == result.stdout
    runs = [json.loads(line) for line in (tmp_path / "evidence/speed.json").read_text().splitlines()]
    assert {"", "chain=0", "carveout=50"} <= {run["results"][0]["tuning"] for run in runs}


def test_it_passes_only_if_it_had_time_for_everything(check):
    assert check().returncode == 0
    result = check(QWICK_CHECK_SECONDS="0")
    assert result.returncode == 3
    assert "NO TIME FOR: Speed of Qwen3-4B q4\n" in result.stdout and "All passed" not in result.stdout
