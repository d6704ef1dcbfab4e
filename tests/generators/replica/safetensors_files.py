"""Writes a replica's weights and their index, laid out as the safetensors library does."""

import json
from pathlib import Path

from .manifest import Manifest, Tensor
from .values import write_values

INDEX = "model.safetensors.index.json"
STORAGE_ORDER = ["F32", "I32", "BF16", "F16", "F8_E4M3"]


def write_safetensors(manifest: Manifest, folder: Path, *, sparse: bool) -> None:
    weight_map = place_in_shards(manifest)
    shards: dict[str, list[Tensor]] = {}
    for tensor in sorted(manifest.tensors, key=lambda tensor: (STORAGE_ORDER.index(tensor.dtype), tensor.name)):
        shards.setdefault(weight_map[tensor.name], []).append(tensor)
    for name, tensors in shards.items():
        with (folder / name).open("wb") as file:
            file.write(header(tensors, has_metadata="no __metadata__" not in manifest.notes))
            write_values(file, manifest, tensors, sparse=sparse, alignment=1)

    if INDEX in manifest.files:
        total = sum(tensor.nbytes for tensor in manifest.tensors)
        metadata = {"total_size": float(total) if "total_size as a float" in manifest.notes else total}
        index = json.dumps({"metadata": metadata, "weight_map": weight_map}, indent=2)
        # The published sizes show that Qwen3.5's index alone has no final newline.
        (folder / INDEX).write_text(index + ("" if manifest.name.startswith("Qwen3.5") else "\n"), encoding="utf-8")


def place_in_shards(manifest: Manifest) -> dict[str, str]:
    shards = [file for file in manifest.files if file.endswith(".safetensors")]
    if "outside.safetensors" in shards:
        return {tensor.name: f"{part_of_model(tensor)}.safetensors" for tensor in manifest.tensors}
    # The real places are not known. Dealing in turn parts every layer, and leaves no shard of a cut model empty.
    return {tensor.name: shards[index % len(shards)] for index, tensor in enumerate(manifest.tensors)}


def part_of_model(tensor: Tensor) -> str:
    if tensor.layer is not None:
        return f"layers-{tensor.layer}"
    return "mtp" if tensor.name.startswith("mtp.") else "outside"


def header(tensors: list[Tensor], *, has_metadata: bool) -> bytes:
    entries: dict[str, object] = {"__metadata__": {"format": "pt"}} if has_metadata else {}
    end = 0
    for tensor in tensors:
        start, end = end, end + tensor.nbytes
        entries[tensor.name] = {"dtype": tensor.dtype, "shape": tensor.shape, "data_offsets": [start, end]}
    text = json.dumps(entries, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text
