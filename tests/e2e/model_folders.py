"""Copies of the tiny models, changed as people and their tools change them."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from program import REPOSITORY

TINY = REPOSITORY / "tests/data/tiny-qwen3.5"
COPY, COPIED, SWAPPED = "Copy: owl cat yak.", "Here: owl cat yak.", "Here: fox cat yak."
EMBEDDINGS = "model.language_model.embed_tokens.weight"

Tensors = dict[str, tuple[str, list[int], bytes]]  # each with its type and its shape


def copy_of(model: Path, folder: Path, name: str = "model") -> Path:
    return Path(shutil.copytree(model, folder / name))


def edit_json(path: Path, **changes: Any) -> None:
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | changes))


def edit_tensors(model: Path, edit: Callable[[Tensors], None]) -> None:
    """Of each shard in turn."""
    places = {name: path.name for path in sorted(model.glob("*.safetensors")) for name in edit_shard(path, edit)}
    if (index := model / "model.safetensors.index.json").exists():
        edit_json(index, weight_map=places)


def edit_shard(path: Path, edit: Callable[[Tensors], None]) -> Tensors:
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    header.pop("__metadata__", None)
    tensors = {
        name: (
            entry["dtype"],
            entry["shape"],
            data[start + entry["data_offsets"][0] : start + entry["data_offsets"][1]],
        )
        for name, entry in header.items()
    }
    edit(tensors)
    header, body = {}, b""
    for name, (dtype, shape, values) in tensors.items():
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [len(body), len(body) + len(values)]}
        body += values
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + body)
    return tensors


def with_stored_head(folder: Path, name: str, *, swapped: bool) -> Path:
    """The tiny model with a head of its own, though its config ties it. In a swapped one, an owl is a fox."""
    model = copy_of(TINY, folder, name)
    vocabulary = json.loads((TINY / "vocab.json").read_text())

    def add_head(tensors: Tensors) -> None:
        dtype, shape, values = tensors[EMBEDDINGS]
        rows = np.frombuffer(values, np.uint8).reshape(shape[0], -1).copy()
        owl, fox = vocabulary["Ġowl"], vocabulary["Ġfox"]
        if swapped:
            rows[[owl, fox]] = rows[[fox, owl]]
        tensors["lm_head.weight"] = (dtype, shape, rows.tobytes())

    edit_tensors(model, add_head)
    return model


def with_template(folder: Path, name: str) -> Path:
    model = copy_of(TINY, folder, name)
    shutil.copy(REPOSITORY / f"tests/data/templates/{name}.jinja", model / "chat_template.jinja")
    return model


def overwrite(path: Path, offset: int, data: bytes) -> None:
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)
