"""`qwick verify`. tests/api/verification_test.cpp shows that its comparisons can fail."""

import shutil

import pytest
from program import CHECKPOINTS, Qwick

CHECKS = ["Self-test", "Kernels against reference", "Chunked against whole", "Cached against cold", "Known answer"]


@pytest.mark.parametrize(
    "model", [["qwen3_5_moe"], ["qwen3_5", "--quant", "bf16"], ["qwen2", "--quant", "q8"], ["qwen3_moe.gguf"]]
)
def test_a_sound_model_passes(qwick: Qwick, model: list[str]) -> None:
    report = qwick("verify", CHECKPOINTS / model[0], *model[1:]).stdout
    assert [check for check in CHECKS if check not in report] == []
    assert "FAILED" not in report
    assert report.endswith("all checks passed\n")


def test_a_model_that_is_not_what_its_name_says_fails(qwick: Qwick) -> None:
    model = shutil.copy(CHECKPOINTS / "qwen3_5.gguf", qwick.folder / "Qwen3.5-0.8B-Q4_K_M.gguf")
    report = qwick("verify", model, status=1).stdout
    assert "FAILED: Qwen3.5-0.8B has 248320 tokens" in report
    assert "Kernels against reference" in report


def test_refuses_checks_that_would_show_nothing(qwick: Qwick) -> None:
    assert "choose another" in qwick.error("verify", CHECKPOINTS / "qwen3", "--backend", "reference", status=2)
    assert "at least 64" in qwick("verify", CHECKPOINTS / "qwen3", "--context", 8, status=6).stderr
