"""The coarse copy of the output head, and when the two-stage head is used."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from built import command_for
from model_folders import Tensors, copy_of, edit_tensors, overwrite
from program import CHECKPOINTS, Qwick
from server_process import HYBRID, Serve

VOCABULARY = 1 << 15
ASK = ["Hi", "--max-tokens", 5, "--verbose"]


def with_large_head(folder: Path, *, hard: bool, checkpoint: str = "qwen2") -> Path:
    """A tiny model with a large table. In the hard one, a thousand rows are too alike for two bits to tell apart."""
    model = copy_of(CHECKPOINTS / checkpoint, folder, "large")
    config = (model / "config.json").read_text()
    (model / "config.json").write_text(re.sub(r'(?<="vocab_size": )\d+', str(VOCABULARY), config))

    def enlarge(tensors: Tensors) -> None:
        for name, (_, shape, _) in tensors.items():
            if name.endswith(("embed_tokens.weight", "lm_head.weight")):
                table = np.random.default_rng(0).normal(size=(VOCABULARY, shape[1]))
                if hard:
                    table = 0.02 * table + table[np.arange(VOCABULARY) % 31]
                tensors[name] = ("F32", list(table.shape), table.astype("<f4").tobytes())

    edit_tensors(model, enlarge)
    return model


@pytest.fixture
def easy(tmp_path: Path) -> Path:
    return with_large_head(tmp_path, hard=False)


def head_files(qwick: Qwick) -> list[Path]:
    return list(qwick.store.glob("converted/*.head"))


def uses_two_stages(result: subprocess.CompletedProcess[str]) -> bool:
    return "tokens, two-stage head" in result.stderr


def test_by_default_every_run_has_the_full_head_and_nothing_is_prepared(qwick: Qwick, easy: Path) -> None:
    # This temperature makes the twentieth token count as much as the first, which tells the heads apart.
    ask = ["run", easy, "Hi", "--temperature", 100, "--top-k", 20, "--top-p", 1, "--seed", 1, "--ignore-eos", "--json"]

    def reply(*options: str) -> list[int]:
        return json.loads(qwick(*ask, "--max-tokens", 2000, *options).stdout)["token_ids"]

    exact = reply("--head", "full")
    assert reply() == exact and not head_files(qwick)
    assert reply("--head", "two-stage") != exact and head_files(qwick)
    assert reply() == reply("--head", "auto") == exact


def test_the_copy_for_drafts_is_made_before_the_first_answer_and_once(qwick: Qwick, tmp_path: Path) -> None:
    model = with_large_head(tmp_path, hard=False, checkpoint="qwen3_5_moe")
    plain = qwick("run", model, *ASK, "--temperature", 0, "--speculate", "off")
    assert not head_files(qwick)
    first = qwick("run", model, *ASK, "--temperature", 0)
    assert first.stderr.index("making a coarse copy") < first.stderr.index("decode: ")
    assert first.stdout == plain.stdout and not uses_two_stages(first)
    assert "making" not in qwick("run", model, *ASK).stderr

    [kept] = head_files(qwick)
    overwrite(kept, kept.stat().st_size - 9, b"damage")
    again = qwick("run", model, *ASK, "--temperature", 0, "--speculate", 3)
    assert "making" in again.stderr and again.stdout == plain.stdout


def test_a_program_can_have_the_copy_made_ahead_of_time(qwick: Qwick, build_dir: Path, tmp_path: Path) -> None:
    model = with_large_head(tmp_path, hard=False, checkpoint="qwen3_5_moe")
    subprocess.run([*command_for(build_dir / "probes/head_probe"), model], env=qwick.env, check=True)
    assert head_files(qwick) and "making" not in qwick("run", model, *ASK).stderr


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


def test_no_copy_is_made_of_a_small_head(qwick: Qwick) -> None:
    assert "MTP drafts" in qwick("run", HYBRID, *ASK).stderr and not head_files(qwick)
