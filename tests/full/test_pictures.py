"""Pictures against transformers, with its own preprocessor. Run with -s to see the figures."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from logits import BF16_ERROR, relative_errors
from picture_logits import SCORED_TOKENS, logits_after_pictures
from PIL import Image
from replica import write_replica
from replica.manifest import read_manifest
from transformers import AutoImageProcessor
from transformers.image_utils import load_image


@pytest.mark.parametrize("size", [(448, 448), (1024, 768), (4032, 3024), (333, 517), (50, 40), (600, 9)])
def test_preprocessing_matches_to_one_level(repository, build_dir, tmp_path, size):
    exif = Image.Exif()
    exif[0x112] = 6
    noise = np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8)
    Image.fromarray(noise).save(tmp_path / "photo.jpg", exif=exif)
    bounds = {"shortest_edge": 1 << 16, "longest_edge": 1 << 20}
    preprocessor = AutoImageProcessor.from_pretrained(repository / "tests/data/tiny-qwen3.5", size=bounds)
    expected = preprocessor([load_image(str(tmp_path / "photo.jpg"))], return_tensors="np")
    _, rows, columns = expected["image_grid_thw"][0]
    patches = expected["pixel_values"].reshape(rows // 2, columns // 2, 2, 2, 3, 2, 16, 16)[:, :, :, :, :, 0]
    levels = np.round((patches.transpose(0, 2, 5, 1, 3, 6, 4).reshape(16 * rows, 16 * columns, 3) + 1) * 127.5)

    with open(tmp_path / "ours.ppm", "wb") as out:
        subprocess.run(
            [build_dir / "probes/pixels_probe", tmp_path / "photo.jpg", str(1 << 20)], stdout=out, check=True
        )
    assert np.abs(np.array(Image.open(tmp_path / "ours.ppm")) - levels).max() <= 1


def errors_of(build_dir, model, quantization, pictures, expected, store):
    command = [build_dir / "probes/picture_probe", model, quantization, *pictures]
    actual = np.frombuffer(subprocess.check_output(command, env=os.environ | {"QWICK_HOME": str(store)}), "<f4")
    errors = relative_errors(actual.reshape(expected.shape), expected)
    print(f"\n{model.name} in {quantization}: median error {np.median(errors):.1e}, worst {errors.max():.1e}")
    return errors


# The 35B has the large tower, whose heads and MLP need padding.
@pytest.mark.parametrize(
    ("name", "layers", "experts"),
    [("Qwen3.5-0.8B", None, None), ("Qwen3-VL-2B-Instruct", 4, None), ("Qwen3.6-35B-A3B", 4, 8)],
)
def test_a_replicas_logits_after_two_pictures(repository, build_dir, tmp_path, name, layers, experts):
    folder = write_replica(
        read_manifest(name), tmp_path / name, build_dir / "tokenizers", layers=layers, experts=experts
    )
    pictures = [repository / "tests/data/pictures" / file for file in ("wide.png", "tall.png")]
    vocabulary = json.loads((folder / "config.json").read_text())["text_config"]["vocab_size"]
    expected = np.frombuffer(logits_after_pictures(folder, pictures), "<f4")[-SCORED_TOKENS * vocabulary :]
    arguments = (expected.reshape(SCORED_TOKENS, vocabulary), tmp_path / "store")
    assert errors_of(build_dir, folder, "bf16", pictures, *arguments).max() < BF16_ERROR
    # Or else the pictures would be too faint in random weights for this to show anything.
    assert errors_of(build_dir, folder, "bf16", pictures[::-1], *arguments).max() > BF16_ERROR

    if layers is None and (source := os.environ.get("QWICK_LLAMA_CPP")):
        convert = [sys.executable, Path(source, "convert_hf_to_gguf.py"), folder, "--outfile"]
        subprocess.run([*convert, tmp_path / "m-BF16.gguf", "--outtype", "bf16"], check=True)
        subprocess.run([*convert, tmp_path / "mmproj-F16.gguf", "--outtype", "f16", "--mmproj"], check=True)
        assert errors_of(build_dir, tmp_path / "m-BF16.gguf", "bf16", pictures, *arguments).max() < BF16_ERROR
