"""The replica tool itself: other tests are only as good as its files and values."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import gguf
import numpy as np
import pytest
from program import REPOSITORY, Qwick
from replica.config import config_text
from replica.family import family_of
from replica.manifest import Tensor, expand_braces, read_manifest
from replica.values import random_chunks


def make_replica(build_dir: Path, *args: object) -> subprocess.CompletedProcess[str]:
    command = [REPOSITORY / "tests/generators/make_replica.py", "--tokenizers", build_dir / "tokenizers", *args]
    return subprocess.run([sys.executable, *map(str, command)], capture_output=True, text=True)


def stored(name: str, dtype: str, *shape: int, zero_centred: bool = False) -> np.ndarray:
    tensor = Tensor(name, dtype, shape)
    data = b"".join(chunk.tobytes() for chunk in random_chunks(tensor, zero_centred=zero_centred))
    assert len(data) == tensor.nbytes
    return np.frombuffer(data, np.uint8)


def values(name: str, dtype: str, *shape: int, zero_centred: bool = False) -> np.ndarray:
    data = stored(name, dtype, *shape, zero_centred=zero_centred)
    return gguf.quants.dequantize(data, gguf.GGMLQuantizationType[dtype]).astype(np.float64)


def test_braces_expand_as_in_a_shell() -> None:
    assert expand_braces("a{9..10}.{x,y}") == ["a9.x", "a9.y", "a10.x", "a10.y"]
    assert expand_braces("{009..010}") == ["009", "010"]


@pytest.mark.parametrize("dtype", ["F32", "F16", "BF16", "Q8_0", "Q4_K", "Q5_K", "Q6_K"])
def test_a_matrix_keeps_the_size_of_its_input(dtype: str) -> None:
    matrix = values("blk.0.ffn_up.weight", dtype, 500, 1024) * 1024**0.5
    assert matrix.mean() == pytest.approx(0, abs=0.05)
    assert matrix.std() == pytest.approx(1, rel=0.1)
    assert len(np.unique(matrix.reshape(500, 1024), axis=0)) == 500


def test_an_awq_matrix_keeps_the_size_of_its_input() -> None:
    def nibbles(name: str, rows: int) -> np.ndarray:
        data = stored(name, "I32", rows, 256 // 8).astype(int)
        return np.stack([data & 15, data >> 4], axis=1).reshape(8, -1, 256)

    matrix = (nibbles("up.qweight", 1024) - nibbles("up.qzeros", 8)) * values("up.scales", "F16", 8, 256).reshape(
        8, 1, 256
    )
    assert (32 * matrix.mean(), 32 * matrix.std()) == pytest.approx((0, 1), abs=0.1)


def test_an_fp8_matrix_keeps_the_size_of_its_input() -> None:
    codes = stored("up.weight", "F8_E4M3", 128, 1024).astype(np.uint16)
    assert not np.any(codes & 127 == 127)  # not a number
    # E4M3 is an f16 with a bit less of exponent, biased by 8 less.
    weights = ((codes & 128) << 8 | (codes & 127) << 7).view(np.float16).astype(float) * 256
    matrix = weights.reshape(128, 8, 128) * values("up.weight_scale_inv", "BF16", 1, 8).reshape(8, 1)
    assert (32 * matrix.mean(), 32 * matrix.std()) == pytest.approx((0, 1), abs=0.2)


def test_norms_scatter_around_what_multiplies_by_one() -> None:
    for name, zero_centred, mean in [
        ("model.norm.weight", False, 1),
        ("model.norm.weight", True, 0),
        ("model.layers.0.linear_attn.norm.weight", True, 1),
    ]:
        norm = values(name, "BF16", 4096, zero_centred=zero_centred)
        assert (norm.mean(), norm.std()) == pytest.approx((mean, 0.3), abs=0.03)


def test_a_config_that_we_lack_comes_from_the_shapes() -> None:
    manifest = read_manifest("Qwen3-32B-AWQ")
    config = json.loads(config_text(manifest, family_of(manifest)))
    keys = ["num_hidden_layers", "hidden_size", "intermediate_size", "num_attention_heads", "num_key_value_heads"]
    assert [config[key] for key in keys] == [64, 5120, 25600, 64, 8]


def test_a_cut_gguf_of_the_moe_answers(build_dir: Path, qwick: Qwick) -> None:
    arguments = ["Qwen3.5-35B-A3B-GGUF", qwick.folder / "replica", "--layers", 4, "--experts", 16]
    try:
        model = make_replica(build_dir, *arguments).stdout.strip()
        [answer] = qwick.answers(model, "The capital of France is", "--raw", "--head", "full", "--max-tokens", 8)
    finally:
        shutil.rmtree(qwick.folder)
    assert answer["prompt_token_ids"] == [760, 6511, 314, 9338, 369]
    assert len(set(answer["token_ids"])) == 8  # logits that were flat or not numbers would repeat one token


@pytest.mark.parametrize(
    "options, complaint",
    [(["--layers", 29], "has 28 layers"), (["--layers", 0], "has 28 layers"), (["--experts", 8], "has 0 experts")],
)
def test_an_impossible_cut_is_refused(build_dir: Path, tmp_path: Path, options: list, complaint: str) -> None:
    result = make_replica(build_dir, "Qwen3-0.6B", tmp_path, *options)
    assert result.returncode == 2 and complaint in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_folder_in_use_is_left_alone(build_dir: Path, tmp_path: Path) -> None:
    (tmp_path / "config.json").write_text("mine")
    assert "is not empty" in make_replica(build_dir, "Qwen3-0.6B", tmp_path).stderr
    assert (tmp_path / "config.json").read_text() == "mine"
