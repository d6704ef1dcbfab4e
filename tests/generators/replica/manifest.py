"""Reads the listings in tests/data/manifests, and cuts them down."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path

import gguf

DATA = Path(__file__).resolve().parents[2] / "data"
MANIFESTS = DATA / "manifests"

LAYER = re.compile(r"(?:model\.(?:language_model\.)?layers|blk)\.(\d+)\.")
EXPERT = re.compile(r"\.experts\.(\d+)\.")
ROUTERS = (".mlp.gate.weight", ".ffn_gate_inp.weight")
STACKED_BY_EXPERT = (*ROUTERS, ".experts.gate_up_proj", ".experts.down_proj", "_exps.weight")


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: str
    shape: tuple[int, ...]  # outermost first, in a GGUF too

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        if self.dtype == "F8_E4M3":
            return self.size
        block_weights, block_bytes = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[self.dtype]]
        return int(self.size // block_weights * block_bytes)

    @property
    def layer(self) -> int | None:
        """In the language model, so None for the layers of the vision tower and the MTP head."""
        return int(match[1]) if (match := LAYER.match(self.name)) else None


@dataclass(frozen=True)
class Manifest:
    name: str
    notes: str  # the comment lines
    files: tuple[str, ...]
    tensors: tuple[Tensor, ...]

    @property
    def repository(self) -> str:
        return self.notes.split()[0].rstrip(".,")

    @property
    def is_gguf(self) -> bool:
        return self.files[0].endswith(".gguf")

    @property
    def is_tied(self) -> bool:
        """The header says so where a tied model stores a copy of its embeddings as the head."""
        has_head = any(tensor.name in ("lm_head.weight", "output.weight") for tensor in self.tensors)
        return not has_head or "lm_head.weight is stored" in self.notes

    @property
    def quant_method(self) -> str | None:
        signs = {".g_idx": "gptq", ".qweight": "awq", ".weight_scale_inv": "fp8"}
        return next((method for ending, method in signs.items() if self.find(ending)), None)

    @property
    def layers(self) -> int:
        return len({tensor.layer for tensor in self.tensors} - {None})

    @property
    def experts(self) -> int:
        router = self.find(*ROUTERS)
        return router.shape[0] if router else 0

    def find(self, *endings: str) -> Tensor | None:
        return next((tensor for tensor in self.tensors if tensor.name.endswith(endings)), None)

    def cut(self, layers: int | None, experts: int | None) -> "Manifest":
        """Keeps the first layers, and the first experts of each. None keeps them all."""
        tensors = self.tensors
        if layers is not None:
            if not 1 <= layers <= self.layers:
                raise ValueError(f"{self.name} has {self.layers} layers, so it cannot be cut to {layers}")
            tensors = tuple(tensor for tensor in tensors if (tensor.layer or 0) < layers)
        if experts is not None:
            if not 2 <= experts <= self.experts:
                raise ValueError(f"{self.name} has {self.experts} experts, so it cannot be cut to {experts}")
            tensors = tuple(
                replace(tensor, shape=(experts, *tensor.shape[1:]))
                if tensor.name.endswith(STACKED_BY_EXPERT)
                else tensor
                for tensor in tensors
                if not (match := EXPERT.search(tensor.name)) or int(match[1]) < experts
            )
        return replace(self, tensors=tensors)


def manifest_names() -> list[str]:
    return sorted(path.stem for path in MANIFESTS.glob("*.tsv"))


def read_manifest(name: str) -> Manifest:
    lines = (MANIFESTS / f"{name}.tsv").read_text(encoding="utf-8").splitlines()
    notes = [line.removeprefix("# ") for line in lines if line.startswith("#")]
    [listing] = [note.removeprefix("files:").partition("(")[0] for note in notes if note.startswith("files:")]
    files = tuple(file for pattern in listing.split() for file in expand_braces(pattern))

    tensors = []
    for pattern, dtype, sizes in (line.split("\t") for line in lines if not line.startswith("#")):
        shape = tuple(map(int, sizes.split(",")))
        if files[0].endswith(".gguf"):
            shape = shape[::-1]
        tensors += [Tensor(tensor_name, dtype, shape) for tensor_name in expand_braces(pattern)]
    return Manifest(name, "\n".join(notes), files, tuple(tensors))


def expand_braces(pattern: str) -> list[str]:
    """As a shell does, for {1,3}, {0..23} and {001..014}."""
    match = re.search(r"\{(.*?)\}", pattern)
    if not match:
        return [pattern]
    first, is_range, last = match[1].partition("..")
    items = [f"{n:0{len(first)}}" for n in range(int(first), int(last) + 1)] if is_range else first.split(",")
    tails = expand_braces(pattern[match.end() :])
    return [pattern[: match.start()] + item + tail for item in items for tail in tails]
