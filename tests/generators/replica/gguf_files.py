"""Writes a replica's GGUF, with the keys that its manifest records and no others that a reader could lean on."""

import json
import re
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from .family import Family
from .manifest import Manifest, read_manifest
from .tokenizer import Tokenizer, load_tokenizer
from .values import write_values

SETTING = re.compile(r"([\w.]+)=([^\s;]+)")


def write_ggufs(manifest: Manifest, family: Family, folder: Path, tokenizers: Path, *, sparse: bool) -> Path:
    model, *projectors = (folder / name for name in manifest.files)
    for projector in projectors:  # no manifest lists their tensors
        write_header(gguf.GGUFWriter(projector, "clip"))

    notes = key_notes(manifest)
    architecture = notes.split('Keys after "')[1].partition(".")[0]
    writer = gguf.GGUFWriter(model, architecture)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_K_M)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    if "general.sampling" in notes:
        writer.add_int32("general.sampling.top_k", int(family.sampling["top_k"]))
        writer.add_float32("general.sampling.top_p", family.sampling["top_p"])
        writer.add_float32("general.sampling.temp", family.sampling["temperature"])
    for key, value in model_keys(manifest, notes).items():
        add = {int: writer.add_uint32, float: writer.add_float32, list: writer.add_array}[type(value)]
        add(f"{architecture}.{key}", value)
    add_tokenizer(writer, load_tokenizer(family.tokenizer, tokenizers), notes)
    writer.add_chat_template(family.template)
    for tensor in manifest.tensors:
        dtype = gguf.GGMLQuantizationType[tensor.dtype]
        writer.add_tensor_info(tensor.name, tensor.shape, np.dtype(np.float32), tensor.nbytes, dtype)
    write_header(writer)

    with model.open("r+b") as file:
        file.seek(0, 2)
        write_values(file, manifest, list(manifest.tensors), sparse=sparse, alignment=writer.data_alignment)
    return model


def write_header(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()


def key_notes(manifest: Manifest) -> str:
    """The lines that list keys, after those of the manifest that they refer to, if any."""
    lines = "\n".join(line for line in manifest.notes.splitlines() if line.startswith("Keys"))
    base = re.match(r"Keys: as (\S+)\.tsv", lines)
    return f"{key_notes(read_manifest(base[1]))}\n{lines}" if base else lines


def model_keys(manifest: Manifest, notes: str) -> dict[str, Any]:
    lines = [line for line in notes.splitlines() if "tokenizer.ggml." not in line]
    keys = {key: json.loads(value) for key, value in SETTING.findall("\n".join(lines))}
    keys["block_count"] = manifest.layers
    if manifest.experts:
        keys["expert_count"] = manifest.experts
        keys["expert_used_count"] = min(keys["expert_used_count"], manifest.experts)
    return keys


def add_tokenizer(writer: gguf.GGUFWriter, tokenizer: Tokenizer, notes: str) -> None:
    """The vocabulary is padded to the embeddings, and typed, as llama.cpp's converter does it."""
    settings = dict(SETTING.findall(notes))
    size = int(notes.split("tokens[")[1].partition("]")[0])
    tokens = [f"[PAD{index}]" for index in range(size)]
    types = [gguf.TokenType.UNUSED] * size
    for text, index in tokenizer.vocab.items():
        tokens[index], types[index] = text, gguf.TokenType.NORMAL
    for added in tokenizer.added:
        is_control = added["special"] or added["content"].startswith("<|")
        tokens[added["id"]] = added["content"]
        types[added["id"]] = gguf.TokenType.CONTROL if is_control else gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model(settings["model"])
    writer.add_tokenizer_pre(settings["pre"])
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    writer.add_token_merges(tokenizer.merges)
    writer.add_eos_token_id(int(settings["eos_token_id"]))
    writer.add_pad_token_id(int(settings["padding_token_id"]))
