"""Mixtures whose experts stay on the disk, as the commands and the server show them."""

import json

from program import CHECKPOINTS, REPOSITORY, not_in_wine

MIXTURE = CHECKPOINTS / "qwen3_5_moe"
LARGE = REPOSITORY / "tests/data/configs/Qwen3.6-35B-A3B.json"
REQUEST = {"max_tokens": 12, "ignore_eos": True, "logprobs": True, "top_logprobs": 2}


def test_the_plan_puts_the_experts_of_the_35b_on_the_disk_and_says_what_to_expect(qwick):
    planned = json.loads(qwick("plan", LARGE, "--memory", "8GB", "--json").stdout)
    [device] = planned["devices"]
    assert device["total_bytes"] <= device["budget_bytes"]
    assert device["disk_bytes"] > 17e9 > 6e9 > device["expert_cache_bytes"] > 2e9
    assert planned["context"] >= 8192
    assert 0 < planned["tokens_per_second"] < 5  # The assumed disk takes a fifth of a second for a token's misses.
    report = qwick("plan", LARGE, "--memory", "8GB").stdout
    assert "of experts on the disk, behind a cache of" in report
    assert "the disk is taken to read 2.0 GB/s" in report
    assert "Spread" not in qwick("plan", LARGE, "--memory", "32GB").stdout
    assert "without the experts that can stay on the disk" in qwick.error("plan", LARGE, "--memory", "1GB", status=7)


def test_a_server_counts_its_reads_and_gives_the_answers_of_the_model_in_memory(serve):
    in_memory, on_disk = serve(MIXTURE), serve(MIXTURE, "--expert-cache", "40K")
    assert "of experts on the disk" in on_disk.log
    assert on_disk.chat("Hello", **REQUEST) == in_memory.chat("Hello", **REQUEST)
    assert (
        on_disk.metric("qwick:expert_read_bytes_total") > 1000 * on_disk.metric("qwick:expert_cache_misses_total") > 0
    )
    assert on_disk.metric("qwick:expert_cache_hits_total") > 0
    assert in_memory.metric("qwick:expert_cache_misses_total") == 0


@not_in_wine("its faults come through LD_PRELOAD")
def test_a_read_error_fails_the_request_and_not_the_server(qwick, serve, build_dir):
    switch = qwick.folder / "the disk fails"
    faults = {"LD_PRELOAD": str(build_dir / "probes/libfaults.so"), "QWICK_FAULT": f"unreadable:{switch}"}
    server = serve(MIXTURE, "--expert-cache", "1K", env=faults)
    expected = serve(MIXTURE).chat("Hello", **REQUEST)
    switch.touch()
    error = server.request("/v1/chat/completions", {"messages": [{"role": "user", "content": "Hello"}]}).error(500)
    assert "an expert could not be loaded" in error.message
    assert "Input/output error" in error.message
    switch.unlink()
    assert server.chat("Hello", **REQUEST) == expected


def test_other_engines_flags_for_several_devices_are_accepted_on_a_cpu(qwick):
    usual = qwick.answers(MIXTURE, "Hi", "--max-tokens", 4)[0]["text"]
    for flags in (["--cpu-moe"], ["-ncmoe", 1], ["-tp", 2]):
        assert qwick.answers(MIXTURE, "Hi", "--max-tokens", 4, *flags)[0]["text"] == usual
    assert "2 devices were asked for" in qwick("run", MIXTURE, "Hi", "--max-tokens", 1, "-tp", 2).stderr
