"""A trained model against transformers. Run with -s to see the figures."""

import os
import subprocess

import pytest
import torch
from logits import qwick_logits, use_kernels
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "HuggingFaceTB/SmolLM2-360M-Instruct"


@pytest.fixture(scope="module")
def folder(smollm2):
    return smollm2("360M")


@pytest.fixture(scope="module")
def tokens(folder, repository):
    """2,000 tokens: legal English, Python, and prose in many languages."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    parts = {"LICENSE": 900, "benchmarks/make_shape_gguf.py": 700, "tests/data/tokenizers/languages.txt": 400}
    ids = [id for name, count in parts.items() for id in tokenizer.encode((repository / name).read_text())[:count]]
    assert len(ids) == 2000
    return ids


@pytest.fixture(scope="module")
def expected(folder, tokens):
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    with torch.no_grad():
        return model(torch.tensor([tokens])).logits[0].log_softmax(-1)


@pytest.mark.parametrize(
    ("quant", "kernels", "least_top1", "most_kl"),
    [
        ("bf16", None, 0.98, 1e-4),
        ("bf16", "avx512-bf16", 0.98, 1e-3),
        ("q8", None, 0.95, 0.01),
        ("q4", None, 0.8, 0.12),
    ],
)
def test_agrees_with_transformers(
    build_dir, folder, tokens, expected, quant, kernels, least_top1, most_kl, monkeypatch
):
    if kernels:
        use_kernels(build_dir, kernels, monkeypatch)
    actual = torch.tensor(qwick_logits(build_dir, folder, quant, tokens)).reshape(expected.shape).log_softmax(-1)
    top1 = (actual.argmax(-1) == expected.argmax(-1)).float().mean().item()
    kl = (expected.exp() * (expected - actual)).sum(-1).mean().item()
    print(f"{quant}: top-1 agreement {top1:.2%}, KL divergence {kl:.2g}")
    assert top1 >= least_top1
    assert kl <= most_kl


@pytest.mark.parametrize("name", ["360M", "135M"])
def test_the_two_stage_head_finds_the_full_heads_best_tokens(build_dir, smollm2, tokens, name):
    folder = smollm2(name)
    full = torch.tensor(qwick_logits(build_dir, folder, "q4", tokens))
    best = full.topk(20)
    recall = {}
    for head in "two-stage", "draft":
        logits = torch.tensor(qwick_logits(build_dir, folder, "q4", tokens, head=head))
        top1 = (logits.argmax(-1) == full.argmax(-1)).float().mean().item()
        mass = (best.values.softmax(-1) * (logits.gather(-1, best.indices) == best.values)).sum(-1).mean().item()
        print(f"{name}, {head}: top token {top1:.2%}, top-20 mass {mass:.3%}")
        recall[head] = top1, mass
    assert recall["two-stage"][0] >= 0.999 and recall["two-stage"][1] >= 0.995
    assert recall["draft"][0] >= 0.95


def test_chats_well_at_four_bits(build_dir, tmp_path):
    turns = {
        "What is the capital of Japan?": "Tokyo",
        "And of Italy?": "Rome",
        "My dog is called Biscuit. What is 12 + 7?": "19",
        "What is my dog called?": "Biscuit",
        "Write a Python function that adds two numbers.": "return",
    }
    command = [build_dir / "qwick", "chat", NAME, "--temperature", "0", "--max-tokens", "100"]
    env = os.environ | {"QWICK_HOME": str(tmp_path)}
    replies = subprocess.check_output(command, input="\n".join(turns), text=True, env=env)
    for word in turns.values():
        assert word in replies
        replies = replies[replies.index(word) :]
