"""Writes the files of a replica's folder that hold neither weights nor the model's config."""

import json
from pathlib import Path

from .config import Json
from .family import Family
from .manifest import DATA, Manifest
from .tokenizer import Tokenizer, load_tokenizer

# Some manifests list only the files that were seen, and every real repository has these.
ALWAYS = ("tokenizer.json", "tokenizer_config.json")


def write_text_files(manifest: Manifest, family: Family, folder: Path, tokenizers: Path) -> None:
    tokenizer = load_tokenizer(family.tokenizer, tokenizers)
    documents: dict[str, Json] = {
        "tokenizer_config.json": tokenizer_config(tokenizer, family.template),
        "generation_config.json": generation_config(tokenizer, family),
        "chat_template.json": {"chat_template": family.template},
        # The contents of these two were not seen.
        "video_preprocessor_config.json": {},
        "configuration.json": {},
    }
    known = {
        **tokenizer.files,
        **{name: json.dumps(document, indent=4).encode() for name, document in documents.items()},
        "chat_template.jinja": family.template.encode(),
        "preprocessor_config.json": (DATA / "configs/preprocessor_config.json").read_bytes(),
    }
    for name in {*manifest.files, *ALWAYS}:
        if name != "config.json" and ".safetensors" not in name:
            (folder / name).write_bytes(known[name])


def tokenizer_config(tokenizer: Tokenizer, template: str) -> Json:
    """With the keys of Qwen3.6's, less those that only name tokens for audio and vision."""
    return {
        "add_bos_token": False,
        "add_prefix_space": False,
        "added_tokens_decoder": {
            token["id"]: {key: value for key, value in token.items() if key != "id"} for token in tokenizer.added
        },
        "bos_token": None,
        "chat_template": template,
        "clean_up_tokenization_spaces": False,
        "eos_token": "<|im_end|>",
        "errors": "replace",
        "model_max_length": 262144,
        "pad_token": "<|endoftext|>",
        "split_special_tokens": False,
        "tokenizer_class": "Qwen2Tokenizer",
        "unk_token": None,
    }


def generation_config(tokenizer: Tokenizer, family: Family) -> Json:
    end_of_text = tokenizer.id_of("<|endoftext|>")
    return {
        "bos_token_id": end_of_text,
        "pad_token_id": end_of_text,
        "eos_token_id": [tokenizer.id_of("<|im_end|>"), end_of_text],
        "do_sample": True,
        **family.sampling,
    }
