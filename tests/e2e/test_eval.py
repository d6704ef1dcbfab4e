"""`qwick eval`. tests/api/evaluation_test.cpp checks its arithmetic."""

import json
from pathlib import Path

import pytest
from program import CHECKPOINTS, REPOSITORY, Qwick

TEXT = (REPOSITORY / "LICENSE").read_text(encoding="utf-8")[:3000]


def evaluate(qwick: Qwick, model: Path, *options: object, text: str | bytes = TEXT) -> dict:
    return json.loads(qwick("eval", model, "--text", "-", "--json", *options, input=text).stdout)


def test_fewer_bits_are_further_from_the_reference(qwick: Qwick) -> None:
    model = CHECKPOINTS / "qwen3_5"
    q4, q8, bf16 = (evaluate(qwick, model, "--reference", model, "--quant", quant) for quant in ["q4", "q8", "bf16"])
    assert q4["kl"] > 10 * q8["kl"] > 0
    assert q4["top1"] < q8["top1"]
    assert (bf16["kl"], bf16["top1"], bf16["perplexity"]) == (0, 1, q4["reference_perplexity"])
    assert len(list((qwick.store / "converted").glob("*.qwick"))) == 3


def test_an_f32_reference_is_not_rounded(qwick: Qwick) -> None:
    evaluate(qwick, CHECKPOINTS / "qwen2", "--reference", CHECKPOINTS / "qwen2", "--quant", "bf16")
    sizes = {path.name.split("-")[1]: path.stat().st_size for path in (qwick.store / "converted").glob("*.qwick")}
    assert sizes["f32"] > 1.7 * sizes["bf16"]


def test_the_context_sets_the_window(qwick: Qwick) -> None:
    result = evaluate(qwick, CHECKPOINTS / "qwen3", "--context", 100)
    assert result["scored_tokens"] == 49 * result["windows"] > 49
    assert (result["kl"], result["top1"]) == (None, None)


def test_line_ends_and_encodings_change_nothing(qwick: Qwick) -> None:
    windows_text = TEXT.replace("\n", "\r\n").encode("utf-16")
    assert evaluate(qwick, CHECKPOINTS / "qwen3", text=windows_text) == evaluate(qwick, CHECKPOINTS / "qwen3")


def test_prints_a_table(qwick: Qwick) -> None:
    model = CHECKPOINTS / "qwen3.gguf"
    result = qwick("eval", model, "--text", REPOSITORY / "LICENSE", "--reference", model)
    assert "Top-1 agreement       100.00%" in result.stdout
    assert "does not apply" not in result.stderr


@pytest.mark.parametrize(
    ("options", "text", "status", "words"),
    [
        (["--text", "-"], "", 2, "has 0 tokens"),
        (["--text", "absent.txt"], "", 3, "absent.txt"),
        ([], "", 2, "--text is required"),
    ],
)
def test_bad_input_is_named(qwick: Qwick, options: list[str], text: str, status: int, words: str) -> None:
    assert words in qwick.error("eval", CHECKPOINTS / "qwen3", *options, input=text, status=status)
