"""Random values that show mistakes: no norm, gate or bias is at its default, and activations stay near 1.

A tensor's values depend only on its name, type and shape, and not on NumPy's version.
"""

import zlib
from collections.abc import Iterator
from functools import cache
from statistics import NormalDist
from typing import Any, BinaryIO

import gguf
import numpy as np
from numpy.typing import NDArray

from .config import GROUP_SIZE
from .manifest import Manifest, Tensor

Array = NDArray[Any]

CHUNK = 1 << 16  # values at a time, so that they stay in the processor's cache
NIBBLE_SPREAD = 4.6  # the standard deviation of a random 4-bit number
FP8_SPREAD = 100.0  # fills the range of E4M3, which ends at 448

# Where a GGUF block keeps its f16 factors, and the ratio between them that centres its values on zero.
BLOCK_FACTORS = {"Q8_0": {0: 1.0}, "Q4_K": {0: 1.0, 2: 7.5}, "Q5_K": {0: 1.0, 2: 15.5}, "Q6_K": {208: 1.0}}


def write_values(file: BinaryIO, manifest: Manifest, tensors: list[Tensor], *, sparse: bool, alignment: int) -> None:
    """Appends the tensors to the file, each at a multiple of the alignment."""
    # Only a folder with a DeltaNet in it stores its norms as their difference from 1.
    zero_centred = manifest.find(".A_log") is not None
    symmetric = "sym true" in manifest.notes
    tied_to = manifest.find(".embed_tokens.weight") if manifest.is_tied else None
    end = file.tell()
    for tensor in tensors:
        start = end + -end % alignment
        end = start + tensor.nbytes
        if not sparse:
            file.seek(start)
            source = tied_to if tied_to and tensor.name == "lm_head.weight" else tensor
            for chunk in random_chunks(source, zero_centred=zero_centred, symmetric=symmetric):
                file.write(chunk.data)
    file.truncate(end + -end % alignment)


def random_chunks(tensor: Tensor, *, zero_centred: bool, symmetric: bool = False) -> Iterator[Array]:
    bits = np.random.SFC64(zlib.crc32(tensor.name.encode()))
    mean, spread = mean_and_spread(tensor, zero_centred=zero_centred)
    if tensor.dtype == "I32":
        yield packed_integers(tensor, bits, symmetric=symmetric)
        return
    for done in range(0, tensor.size, CHUNK):
        count = min(CHUNK, tensor.size - done)
        if tensor.dtype in BLOCK_FACTORS:
            yield random_blocks(tensor.dtype, count, spread, bits)
            continue
        # Drawing from a table is several times faster than drawing normal numbers and rounding them.
        values = normal_table(tensor.dtype, mean, spread).take(random_bits(bits, count, np.uint16))
        yield -np.exp(values) if tensor.name.endswith(".ssm_a") else values


def mean_and_spread(tensor: Tensor, *, zero_centred: bool) -> tuple[float, float]:
    name = tensor.name
    if name.endswith((".A_log", ".ssm_a")):
        return -2.0, 1.2  # some heads forget within a token, and some remember hundreds
    if name.endswith("bias"):
        return 0.0, 0.5
    if "norm" in name:
        is_plain = not zero_centred or ".linear_attn." in name or ".visual." in name
        return float(is_plain), 0.3
    if name.endswith(".scales"):
        scale = (tensor.shape[0] * GROUP_SIZE) ** -0.5 / NIBBLE_SPREAD
        return scale, scale / 5
    if name.endswith(".weight_scale_inv"):
        scale = (tensor.shape[1] * GROUP_SIZE) ** -0.5 / FP8_SPREAD
        return scale, scale / 5
    if tensor.dtype == "F8_E4M3":
        return 0.0, FP8_SPREAD
    inputs = tensor.size // tensor.shape[0] if "patch_embed" in name else tensor.shape[-1]
    # Twice as wide where a softmax follows, so that neither routing nor the next token is flat.
    is_chooser = name in ("lm_head.weight", "output.weight", "token_embd.weight") or name.endswith(
        (".embed_tokens.weight", ".mlp.gate.weight", ".ffn_gate_inp.weight")
    )
    return 0.0, (2 if is_chooser else 1) * inputs**-0.5


def random_bits(bits: np.random.BitGenerator, count: int, dtype: type[np.generic]) -> Array:
    words = -(-count * np.dtype(dtype).itemsize // 8)
    return bits.random_raw(words).view(dtype)[:count]


@cache
def normal_quantiles() -> Array:
    return np.array([NormalDist().inv_cdf((i + 0.5) / 2**16) for i in range(2**16)])


@cache
def normal_table(dtype: str, mean: float, spread: float) -> Array:
    """65,536 equally likely values, as the type stores them."""
    values = (mean + spread * normal_quantiles()).astype(np.float32)
    if dtype == "F32":
        return values
    if dtype == "F16":
        return values.astype(np.float16)
    if dtype == "BF16":
        return (values.view(np.uint32) >> 16).astype(np.uint16)
    if dtype == "F8_E4M3":
        exponent, mantissa = np.divmod(np.arange(127), 8)
        magnitudes = (mantissa + 8 * (exponent > 0)) * 2.0 ** (np.maximum(exponent, 1) - 10)
        codes = np.searchsorted(magnitudes, np.abs(values), side="right") - 1
        return np.asarray(codes + 128 * (values < 0), np.uint8)
    raise ValueError(f"replicas cannot hold the type {dtype} yet")


def packed_integers(tensor: Tensor, bits: np.random.BitGenerator, *, symmetric: bool) -> Array:
    if tensor.name.endswith(".g_idx"):
        return np.arange(tensor.size, dtype=np.uint32) // GROUP_SIZE
    words = random_bits(bits, tensor.size, np.uint32)
    if not tensor.name.endswith(".qzeros"):
        return words
    if symmetric:
        return np.full_like(words, 0x88888888)
    return (words & 0x33333333) + 0x66666666  # zero points from 6 to 9


def random_blocks(dtype: str, weights: int, spread: float, bits: np.random.BitGenerator) -> Array:
    block_weights, _ = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[dtype]]
    scales = normal_table("F32", 1.0, 0.2).take(random_bits(bits, weights // block_weights, np.uint16))
    return scaled_blocks(dtype, scales * (spread / unit_spread(dtype)), bits)


def scaled_blocks(dtype: str, scales: Array, bits: np.random.BitGenerator) -> Array:
    _, block_bytes = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[dtype]]
    blocks = random_bits(bits, len(scales) * block_bytes, np.uint8).reshape(-1, block_bytes)
    for offset, ratio in BLOCK_FACTORS[dtype].items():
        blocks[:, offset : offset + 2] = (scales * ratio).astype(np.float16).view(np.uint8).reshape(-1, 2)
    return blocks


@cache
def unit_spread(dtype: str) -> float:
    blocks = scaled_blocks(dtype, np.ones(256), np.random.SFC64(0))
    return float(gguf.quants.dequantize(blocks, gguf.GGMLQuantizationType[dtype]).std())
