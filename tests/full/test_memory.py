"""Peak resident memory, mapped files included. Run with -s to see the figures."""

import json
import os
import subprocess
import sys

import pytest
from replica import write_replica
from replica.manifest import read_manifest


def run_measured(store, *command):
    # A child of this process would start out with its peak, which PyTorch has raised.
    measure = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); "
    measure += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    env = os.environ | {"QWICK_HOME": str(store)}
    output, peak_kib = subprocess.check_output([sys.executable, "-c", measure, *command], env=env).splitlines()
    print(f"peak resident memory: {int(peak_kib) * 1024 / 1e6:.0f} MB")
    return output, int(peak_kib) * 1024


def test_a_2b_model_fills_a_context_of_4096_in_1600_mb_from_its_first_start(build_dir, shape_2b, tmp_path):
    command = [build_dir / "qwick", "run", shape_2b, "x" * 4000, "--context", "4096", "--ignore-eos", "--json"]
    answer, peak = run_measured(tmp_path / "store", *command)
    tokens = json.loads(answer)
    assert len(tokens["prompt_token_ids"]) + len(tokens["token_ids"]) == 4096
    assert peak < 1.6e9


def test_text_leaves_the_vision_tower_on_the_disk(build_dir, tmp_path):
    """It has 100 MB, even in eight bits."""
    replica = write_replica(read_manifest("Qwen3.5-0.8B"), tmp_path / "model", build_dir / "tokenizers", layers=4)
    command = [
        build_dir / "qwick",
        "run",
        replica,
        "Hi",
        "--max-tokens",
        "4",
        "--json",
        "--head",
        "full",
        "--speculate",
        "off",
    ]
    run_measured(tmp_path, *command)  # converts it
    with_tower, without = (run_measured(tmp_path, *command, *flags)[1] for flags in ([], ["--language-model-only"]))
    assert with_tower < without + 10e6


def test_smollm2_converts_in_500_mb(build_dir, smollm2, tmp_path):
    assert run_measured(tmp_path, build_dir / "qwick", "convert", smollm2("360M"), "-o", tmp_path)[1] < 500e6


@pytest.mark.parametrize("name", ["Qwen3.6-35B-A3B", "Qwen3.5-35B-A3B-GGUF"])
def test_the_largest_tensors_convert_in_1500_mb(build_dir, tmp_path, name):
    model = write_replica(read_manifest(name), tmp_path / "model", build_dir / "tokenizers", sparse=True, layers=4)
    assert run_measured(tmp_path, build_dir / "qwick", "convert", model, "-o", tmp_path)[1] < 1.5e9
    (tmp_path / "model.qwick").unlink()
