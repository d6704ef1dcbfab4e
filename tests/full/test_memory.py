import json
import os
import subprocess
import sys


def test_a_2b_model_fills_a_context_of_4096_in_1600_mb_from_its_first_start(build_dir, shape_2b, tmp_path):
    # A child of this process would start out with its peak, which PyTorch has raised.
    measure = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); "
    measure += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    command = [build_dir / "qwick", "run", shape_2b, "x" * 4000, "--context", "4096", "--ignore-eos", "--json"]
    env = os.environ | {"QWICK_HOME": str(tmp_path / "store")}
    answer, peak_kib = subprocess.check_output([sys.executable, "-c", measure, *command], env=env).splitlines()

    tokens = json.loads(answer)
    assert len(tokens["prompt_token_ids"]) + len(tokens["token_ids"]) == 4096
    print(f"peak resident memory: {int(peak_kib) * 1024 / 1e9:.2f} GB")
    assert int(peak_kib) * 1024 < 1.6e9
