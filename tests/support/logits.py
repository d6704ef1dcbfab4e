"""Runs the probes of tests/models, and measures how far their logits are from a reference's."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from built import command_for

# The bounds of logits_test.cpp: the f16 cache rounds by 2^-11, BF16 inputs by 2^-8 and four bits by 8%, some dozens of
# times. Wrong logits are off by 141%. The probe rounds inputs to BF16 only if QWICK_ISA asks for such kernels.
BF16_ERROR = 16 * 2**-11
BF16_INPUT_ERROR = 16 * 2**-8
Q4_ERROR = 8 * 0.08


def use_kernels(build_dir: Path, kernels: str, monkeypatch: pytest.MonkeyPatch) -> None:
    if kernels not in subprocess.check_output([build_dir / "qwick", "doctor"], text=True):
        pytest.skip("this processor lacks the instructions")
    monkeypatch.setenv("QWICK_ISA", kernels)


def qwick_logits(
    build_dir: Path, model: Path, quant: str, tokens: list[int], step_rows: int = 128, head: str = "full"
) -> np.ndarray:
    with tempfile.TemporaryDirectory() as scratch:
        command = [*command_for(build_dir / "probes/logits_probe"), model, quant, scratch, str(step_rows), head]
        output = subprocess.check_output(command, input=" ".join(map(str, tokens)).encode())
    return np.frombuffer(output, np.float32).reshape(len(tokens), -1)


def mtp_logits(build_dir: Path, model: Path, quant: str, texts: list[tuple[int, list[int]]], depth: int) -> np.ndarray:
    """As [place][depth][token], for each text from its given place on, for as long as it has `depth` more tokens."""
    lines = "".join(f"{first} {' '.join(map(str, tokens))}\n" for first, tokens in texts)
    with tempfile.TemporaryDirectory() as scratch:
        command = [*command_for(build_dir / "probes/mtp_probe"), model, quant, scratch, str(depth)]
        output = subprocess.check_output(command, input=lines.encode())
    places = sum(len(tokens) - depth + 1 - first for first, tokens in texts)
    return np.frombuffer(output, np.float32).reshape(places, depth, -1)


def relative_errors(actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """For each token, the length of the difference over the length of the expected logits."""
    assert actual.shape == expected.shape
    return np.linalg.norm(actual - expected, axis=1) / np.linalg.norm(expected, axis=1)
