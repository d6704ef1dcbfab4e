"""Replicas of published models against transformers. Run with -s to see the figures.

The tests of llama.cpp's converter need QWICK_LLAMA_CPP to name a folder of its source.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from logits import BF16_ERROR, qwick_logits, relative_errors
from make_replica_logits import OUTPUT, QUESTION, chat_tokens, load_model, logits_of
from replica import write_replica
from replica.manifest import manifest_names, read_manifest

WHOLE_DEFAULT = ("Qwen3.5-0.8B", None, None)
SMALL_MOE = ("Qwen3.6-35B-A3B", 4, 16)  # 32 value heads and 16 key heads
# Four layers reach a hybrid's first attention.
OTHERS_CUT = [
    (name, 4 if name.startswith("Qwen3.5") else 2, None)
    for name in manifest_names()
    if not name.endswith(("-GGUF", "-AWQ", "-GPTQ-Int4", "-FP8")) and name not in (WHOLE_DEFAULT[0], SMALL_MOE[0])
]


def answer_of(model, build_dir):
    """From `qwick run`, which quantises a folder to four bits."""
    command = [build_dir / "qwick", "run", model, QUESTION, "--json", "--max-tokens", "4", "--ignore-eos"]
    with tempfile.TemporaryDirectory() as store:
        answer = json.loads(subprocess.check_output(command, env=os.environ | {"QWICK_HOME": store}))
    assert len(answer["token_ids"]) == 4
    return answer


@dataclass
class Case:
    folder: Path
    is_mixture: bool
    tokens: list[int]
    expected: np.ndarray

    def assert_matched_by(self, model: Path, build_dir: Path) -> None:
        actual = qwick_logits(build_dir, model, "bf16", self.tokens)
        errors = relative_errors(actual, self.expected)
        same = np.mean(actual.argmax(1) == self.expected.argmax(1))
        print(f"\n{model.name}: median error {np.median(errors):.1e}, worst {errors.max():.1e}, same top-1 {same:.1%}")
        # Any rounding at all can tip a token over to another expert.
        assert np.quantile(errors, 0.9 if self.is_mixture else 1) < BF16_ERROR
        assert answer_of(model, build_dir)["prompt_token_ids"] == self.tokens


@contextmanager
def prepared(build_dir, name, layers, experts):
    with tempfile.TemporaryDirectory() as scratch:
        manifest, folder = read_manifest(name), Path(scratch, name)
        write_replica(manifest, folder, build_dir / "tokenizers", layers=layers, experts=experts)
        tokens = chat_tokens(folder)
        yield Case(folder, manifest.experts > 0, tokens, logits_of(load_model(folder), tokens))


@pytest.fixture(scope="module")
def default(build_dir):
    with prepared(build_dir, *WHOLE_DEFAULT) as case:
        yield case


@pytest.fixture(scope="module")
def moe(build_dir):
    with prepared(build_dir, *SMALL_MOE) as case:
        yield case


@pytest.fixture
def converter():
    if not os.environ.get("QWICK_LLAMA_CPP"):
        pytest.skip("QWICK_LLAMA_CPP does not name a folder of llama.cpp's source, whose converter this test runs")
    return Path(os.environ["QWICK_LLAMA_CPP"], "convert_hf_to_gguf.py")


@pytest.mark.parametrize("model", ["default", "moe"])
def test_bf16_logits_match_transformers(request, build_dir, model):
    case = request.getfixturevalue(model)
    case.assert_matched_by(case.folder, build_dir)


@pytest.mark.parametrize("model", ["default", "moe"])
def test_llama_cpps_conversion_gives_the_same(request, converter, build_dir, model):
    case = request.getfixturevalue(model)
    with tempfile.TemporaryDirectory() as scratch:
        gguf = Path(scratch, f"{case.folder.name}.gguf")
        subprocess.run([sys.executable, converter, case.folder, "--outfile", gguf, "--outtype", "bf16"], check=True)
        case.assert_matched_by(gguf, build_dir)


@pytest.mark.parametrize("name, layers, experts", OTHERS_CUT)
def test_the_first_layers_of_the_others_match_transformers(build_dir, name, layers, experts):
    with prepared(build_dir, name, layers, experts) as case:
        case.assert_matched_by(case.folder, build_dir)


@pytest.mark.parametrize("name", ["Qwen3.5-0.8B-GGUF", "Qwen3.5-2B-GGUF"])
def test_a_whole_quantised_gguf_answers(build_dir, name):
    with tempfile.TemporaryDirectory() as scratch:
        gguf = write_replica(read_manifest(name), Path(scratch), build_dir / "tokenizers")
        assert answer_of(gguf, build_dir)["prompt_token_ids"] == np.load(OUTPUT)["tokens"].tolist()


def test_the_stored_logits_are_still_transformers(default):
    stored = np.load(OUTPUT)
    assert stored["tokens"].tolist() == default.tokens
    assert relative_errors(stored["logits"], default.expected[:, stored["sampled_ids"]]).max() < 1e-4


def test_losing_any_one_small_tensor_would_show(default):
    model, tokens = load_model(default.folder), default.tokens[:24]
    layers = model.model.language_model.layers
    small = [(name, tensor) for i in (22, 23) for name, tensor in layers[i].named_parameters() if tensor.numel() < 1e5]
    assert len(small) == 12
    for name, tensor in small:
        kept = tensor.detach().clone()
        with torch.no_grad():
            tensor.fill_(name == "linear_attn.norm.weight")
            worst = relative_errors(logits_of(model, tokens), default.expected[: len(tokens)]).max()
            tensor.copy_(kept)
        print(f"without the last {name}: worst error {worst:.1e}")
        assert worst > BF16_ERROR
