"""Errors must not build up in the recurrent state or the cache over a long text. Run with -s to see the figures."""

import platform

import numpy as np
import pytest
import torch
from logits import BF16_ERROR, BF16_INPUT_ERROR, qwick_logits, relative_errors, use_kernels
from transformers import AutoModelForImageTextToText, AutoTokenizer

KERNELS = {"x86_64": ["avx2", "avx-vnni", "avx512-vnni", "avx512-bf16"], "aarch64": ["neon", "dotprod", "i8mm"]}
LEDGER = "\n".join(f"Crate {i} holds {i * 37 % 101} lanterns." for i in range(800))


@pytest.fixture(scope="module")
def folder(repository):
    return repository / "tests/data/tiny-qwen3.5"


@pytest.fixture(scope="module")
def tokens(folder):
    return AutoTokenizer.from_pretrained(folder).encode(LEDGER)


@pytest.fixture(scope="module")
def expected(folder, tokens):
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
    with torch.no_grad():
        return model(torch.tensor([tokens])).logits[0].numpy()


@pytest.mark.parametrize("kernels", ["portable", *KERNELS.get(platform.machine(), [])])
def test_the_last_tokens_are_as_close_as_the_first(build_dir, folder, tokens, expected, kernels, monkeypatch):
    use_kernels(build_dir, kernels, monkeypatch)
    for quant, bound in {
        "bf16": BF16_INPUT_ERROR if kernels == "avx512-bf16" else BF16_ERROR,
        "q8": 16 * 0.008,
    }.items():
        logits = qwick_logits(build_dir, folder, quant, tokens)
        assert np.array_equal(logits, qwick_logits(build_dir, folder, quant, tokens, step_rows=1))
        errors = relative_errors(logits, expected)
        first, last = errors[:500].mean(), errors[-500:].mean()
        print(f"{kernels}, {quant}: {first:.2g} over the first 500 of {len(tokens)} tokens, {last:.2g} over the last")
        assert max(first, last) < bound
        assert last < 2 * first
