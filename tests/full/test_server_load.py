import json
import os
import subprocess
import sys
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor

from drawing import noise, part, plain, question, saved
from replica import write_replica
from replica.manifest import read_manifest
from serving import serve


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


def test_300_prompts_some_with_pictures_stay_within_1536_mib(build_dir, tmp_path, monkeypatch):
    monkeypatch.setenv("QWICK_HOME", str(tmp_path / "store"))
    model = write_replica(read_manifest("Qwen3.5-0.8B"), tmp_path / "model", build_dir / "tokenizers", sparse=True)
    # One is decoded whole, and takes most of what is set aside for that. The other is decoded a row at a time.
    large = [saved(plain("red", 5000, 4000), "JPEG", progressive=True, subsampling=1), saved(plain("blue", 9000, 7000))]

    def ask(index):
        pictures = [part(large[index // 200] if index % 120 == 119 else saved(noise(200, 150, seed=index)))]
        message = question(*pictures * (index % 10 == 9), text=f"{index}: what is this?")
        with server.call("/v1/chat/completions", {"messages": [message], "max_tokens": 2}) as response:
            return response.status, response.read()

    with serve(Namespace(qwick=build_dir / "qwick", model=model), "--memory", "1536M") as server:
        with ThreadPoolExecutor(8) as clients:
            assert [body for status, body in clients.map(ask, range(300)) if status != 200] == []
        reported, peak = server.metric("qwick:peak_resident_memory_bytes"), server.memory("VmHWM")
        print(f"peak resident memory: {peak >> 20} MiB")
        assert server.metric("qwick:encoded_pictures_total") >= 30
        assert server.metric("qwick:cache_used_bytes") > 0.8 * server.metric("qwick:cache_capacity_bytes")
        assert peak < 1536 << 20
        assert abs(reported - peak) < 0.02 * peak
