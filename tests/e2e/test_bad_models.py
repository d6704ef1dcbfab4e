"""A faulty model gets one line and an exit status. The readers' unit tests cover the faults one by one."""

import json
import os
import shutil
import struct
from pathlib import Path

import pytest
from program import CHECKPOINTS, Qwick

NOT_FOUND, BAD_MODEL, UNSUPPORTED = 3, 4, 5


def stored_files(qwick: Qwick) -> list[Path]:
    return [path for path in qwick.store.rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("field", "value", "status"),
    [
        ("model_type", "gemma3", UNSUPPORTED),
        ("quantization_config", {"quant_method": "bitsandbytes"}, UNSUPPORTED),
        ("num_attention_heads", 0, BAD_MODEL),
        ("eos_token_id", 10**6, BAD_MODEL),
    ],
)
def test_a_bad_config_field_is_named(qwick: Qwick, field: str, value: object, status: int) -> None:
    config = shutil.copytree(CHECKPOINTS / "qwen3", qwick.folder / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {field: value}))
    assert field in qwick.error("run", config, "Hello", status=status)
    assert stored_files(qwick) == []


def test_a_folder_without_a_model_is_not_found(qwick: Qwick) -> None:
    assert "no config.json" in qwick.error("run", qwick.folder, "Hello", status=NOT_FOUND)


def test_a_missing_shard_is_named(qwick: Qwick) -> None:
    model = shutil.copytree(CHECKPOINTS / "qwen3_moe", qwick.folder / "model")
    shard = model / "model-00002-of-00002.safetensors"
    shard.unlink()
    assert shard.name in qwick.error("run", model, "Hello", status=BAD_MODEL)


def test_a_cut_off_gguf_is_refused(qwick: Qwick) -> None:
    model = shutil.copy(CHECKPOINTS / "qwen3_5.gguf", qwick.folder)
    os.truncate(model, os.path.getsize(model) // 2)
    assert "cut short" in qwick.error("run", model, "Hello", status=BAD_MODEL)


def test_damage_found_late_in_a_conversion_leaves_nothing_behind(qwick: Qwick) -> None:
    model = shutil.copytree(CHECKPOINTS / "qwen2", qwick.folder / "model")
    weights = model / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + struct.pack("<f", float("nan")))
    assert "model.norm.weight holds the value nan" in qwick.error("run", model, "Hello", status=BAD_MODEL)
    assert stored_files(qwick) == []
