import json
import os
import subprocess
import sys


def test_a_2b_model_serves_16_clients_in_2_gb_with_flat_memory(repository, build_dir, shape_2b, tmp_path):
    command = [sys.executable, repository / "benchmarks/serving.py", "load", shape_2b, "--qwick", build_dir / "qwick"]
    report = json.loads(subprocess.check_output(command, env=os.environ | {"QWICK_HOME": str(tmp_path)}))
    print(report)

    assert sum(report["statuses"].values()) == 500
    assert set(report["statuses"]) == {"200", "400"}
    assert report["statuses"]["400"] < 50  # one in twenty is meant to be bad
    assert report["peak_bytes"] < 2e9
    _, second_hundred, *later = report["peak_bytes_by_hundred"]
    assert max(later) < second_hundred + 20e6
