"""Replicas of published models: the real files, tensor names, types and shapes, with random values."""

from pathlib import Path

from .config import config_text
from .family import family_of
from .gguf_files import write_ggufs
from .manifest import Manifest
from .safetensors_files import write_safetensors
from .text_files import write_text_files


def write_replica(
    manifest: Manifest,
    folder: Path,
    tokenizers: Path,
    *,
    layers: int | None = None,
    experts: int | None = None,
    sparse: bool = False,
) -> Path:
    """Fills the folder, and returns it or the model's GGUF in it. `tokenizers` keeps the rebuilt tokenizers."""
    family = family_of(manifest)
    kept = manifest.cut(layers, experts)
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise ValueError(f"{folder} is not empty")
    if manifest.is_gguf:
        return write_ggufs(kept, family, folder, tokenizers, sparse=sparse)
    (folder / "config.json").write_text(config_text(kept, family), encoding="utf-8")
    write_text_files(kept, family, folder, tokenizers)
    write_safetensors(kept, folder, sparse=sparse)
    return folder
