"""How the two-stage head proves itself, and when it is used."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from program import CHECKPOINTS, Qwick
from server_process import HYBRID, Serve, Server, eventually

VOCABULARY = 1 << 15
ASK = ["Hi", "--max-tokens", 5, "--verbose"]


def with_large_head(folder: Path, *, hard: bool) -> Path:
    """A tiny model with a large table. In the hard one, a thousand rows are too alike for two bits to tell apart."""
    model = Path(shutil.copytree(CHECKPOINTS / "qwen2", folder / "large"))
    config = json.loads((model / "config.json").read_text())
    (model / "config.json").write_text(json.dumps(config | {"vocab_size": VOCABULARY}))
    data = (model / "model.safetensors").read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header, body, width = json.loads(data[8:start]), b"", config["hidden_size"]
    header.pop("__metadata__", None)
    rng = np.random.default_rng(0)
    table = rng.normal(size=(VOCABULARY, width))
    if hard:
        table = 0.02 * table + table[np.arange(VOCABULARY) % 31]
    for name, entry in header.items():
        values = data[start + entry["data_offsets"][0] : start + entry["data_offsets"][1]]
        if name.endswith(("embed_tokens.weight", "lm_head.weight")):
            values, entry["shape"] = table.astype("<f4").tobytes(), table.shape
        entry["data_offsets"] = [len(body), len(body) + len(values)]
        body += values
    text = json.dumps(header).encode()
    (model / "model.safetensors").write_bytes(len(text).to_bytes(8, "little") + text + body)
    return model


@pytest.fixture
def easy(tmp_path: Path) -> Path:
    return with_large_head(tmp_path, hard=False)


def head_files(qwick: Qwick) -> list[Path]:
    return list(qwick.store.glob("converted/*.head"))


def uses_two_stages(result: subprocess.CompletedProcess[str]) -> bool:
    return "tokens, two-stage head" in result.stderr


def test_it_is_tested_once_after_the_first_answer_and_used_from_then_on(qwick: Qwick, easy: Path) -> None:
    first = qwick("run", easy, *ASK, "--temperature", 0)
    assert not uses_two_stages(first)
    assert first.stderr.index("decode: ") < first.stderr.index("preparing") < first.stderr.index("passed its test")
    [kept] = head_files(qwick)
    written = kept.stat().st_mtime_ns

    second = qwick("run", easy, *ASK, "--temperature", 0)
    assert uses_two_stages(second) and second.stdout == first.stdout and "preparing" not in second.stderr
    assert not uses_two_stages(qwick("run", easy, *ASK, "--head", "full"))
    assert kept.stat().st_mtime_ns == written

    with kept.open("r+b") as file:
        file.seek(-9, os.SEEK_END)
        file.write(b"damage")
    assert not uses_two_stages(qwick("run", easy, *ASK))
    assert uses_two_stages(qwick("run", easy, *ASK))


def test_a_head_that_fails_is_used_only_when_forced(qwick: Qwick, tmp_path: Path) -> None:
    hard = with_large_head(tmp_path, hard=True)
    assert "failed its test" in qwick("run", hard, *ASK).stderr
    second = qwick("run", hard, *ASK)
    assert not uses_two_stages(second) and "preparing" not in second.stderr
    assert uses_two_stages(qwick("run", hard, *ASK, "--head", "two-stage"))


def test_a_server_tests_it_in_a_pause_and_keeps_its_own_choice(qwick: Qwick, serve: Serve, easy: Path) -> None:
    def reply(server: Server) -> list[int]:
        """One that tells the heads apart: this temperature makes the twentieth token count as much as the first."""
        fields = {"temperature": 100, "top_k": 20, "top_p": 1, "seed": 1, "ignore_eos": True}
        return server.chat("Hi", max_tokens=2000, **fields).token_ids

    server = serve(easy)
    before = reply(server)
    eventually(lambda: head_files(qwick))
    assert reply(server) == before
    assert reply(serve(easy)) != before


def test_drafts_change_nothing_under_it(serve: Serve, tmp_path: Path) -> None:
    hard = with_large_head(tmp_path, hard=True)
    plain, drafting = (serve(hard, "--head", "two-stage", "--speculate", depth) for depth in ("off", 3))
    fields = {"max_tokens": 200, "frequency_penalty": 0.01, "repetition_penalty": 1.001}
    assert drafting.chat("Hi", **fields).token_ids == plain.chat("Hi", **fields).token_ids
    assert drafting.metric("vllm:spec_decode_num_accepted_tokens_total") > 0


def test_the_full_head_serves_log_probabilities_and_untruncated_sampling(serve: Serve, tmp_path: Path) -> None:
    hard = with_large_head(tmp_path, hard=True)
    full, two_stage = (serve(hard, "--head", head) for head in ("full", "two-stage"))

    def agree(**fields: object) -> bool:
        body = {"prompt": "Hi", "max_tokens": 200, "temperature": 1, "top_p": 1, "seed": 1, "return_token_ids": True}
        return (
            full.ok("/v1/completions", body | fields)["choices"]
            == two_stage.ok("/v1/completions", body | fields)["choices"]
        )

    assert not agree(top_k=20)
    assert agree(top_k=20, logprobs=1) and agree(top_k=21) and agree(top_k=0)


def test_nothing_is_tested_for_a_small_head_or_without_room(qwick: Qwick, easy: Path) -> None:
    qwick("run", HYBRID, *ASK)
    tight = qwick("run", easy, *ASK, "--memory", "69M")
    assert "without the two-stage head" in tight.stderr and not head_files(qwick)
