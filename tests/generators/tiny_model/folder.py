"""Writes the model in the files, and with the tensor names and types, of the Qwen3.5-0.8B download."""

import json
import shutil
from pathlib import Path

import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer

from .template import TEMPLATE_PATH
from .tools import Json

CONTEXT = 2048
HIDDEN_SIZE = 96
SHARD = "model.safetensors-00001-of-00001.safetensors"
PATCHES: Json = {
    "patch_size": 16,
    "temporal_patch_size": 2,
    "merge_size": 2,
    "image_mean": [0.5, 0.5, 0.5],
    "image_std": [0.5, 0.5, 0.5],
    "processor_class": "Qwen3VLProcessor",
}


def model_config(tokenizer: Tokenizer) -> Json:
    text = {
        "attention_bias": False,
        "attention_dropout": 0.0,
        "attn_output_gate": True,
        "dtype": "bfloat16",
        "eos_token_id": tokenizer.token_to_id("<|endoftext|>"),
        "full_attention_interval": 2,
        "head_dim": 32,
        "hidden_act": "silu",
        "hidden_size": HIDDEN_SIZE,
        "initializer_range": 0.02,
        "intermediate_size": 192,
        "layer_types": ["linear_attention", "full_attention"] * 2,
        "linear_conv_kernel_dim": 4,
        "linear_key_head_dim": 32,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 4,
        "linear_value_head_dim": 32,
        "max_position_embeddings": CONTEXT,
        "mlp_only_layers": [],
        "model_type": "qwen3_5_text",
        "mtp_num_hidden_layers": 1,
        "mtp_use_dedicated_embeddings": False,
        "num_attention_heads": 4,
        "num_hidden_layers": 4,
        "num_key_value_heads": 2,
        "rms_norm_eps": 1e-6,
        "tie_word_embeddings": True,
        "use_cache": True,
        "vocab_size": -(-tokenizer.get_vocab_size() // 32) * 32,  # with rows of padding, as Qwen's has
        "mamba_ssm_dtype": "float32",
        "rope_parameters": {
            "mrope_interleaved": True,
            "mrope_section": [2, 1, 1],
            "rope_type": "default",
            "rope_theta": 10_000_000,
            "partial_rotary_factor": 0.25,
        },
    }
    vision = {
        "deepstack_visual_indexes": [],
        "depth": 2,
        "hidden_act": "gelu_pytorch_tanh",
        "hidden_size": 64,
        "in_channels": 3,
        "initializer_range": 0.02,
        "intermediate_size": 96,
        "model_type": "qwen3_5",
        "num_heads": 2,
        "num_position_embeddings": 2304,
        "out_hidden_size": HIDDEN_SIZE,
        "patch_size": 16,
        "spatial_merge_size": 2,
        "temporal_patch_size": 2,
    }
    return {
        "architectures": ["Qwen3_5ForConditionalGeneration"],
        "image_token_id": tokenizer.token_to_id("<|image_pad|>"),
        "model_type": "qwen3_5",
        "text_config": text,
        "tie_word_embeddings": True,
        "video_token_id": tokenizer.token_to_id("<|video_pad|>"),
        "vision_config": vision,
        "vision_end_token_id": tokenizer.token_to_id("<|vision_end|>"),
        "vision_start_token_id": tokenizer.token_to_id("<|vision_start|>"),
    }


def write_json(path: Path, value: Json, indent: int | None = 2) -> None:
    path.write_text(json.dumps(value, indent=indent, ensure_ascii=False) + "\n", encoding="utf-8")


def write_tokenizer(folder: Path, tokenizer: Tokenizer) -> None:
    description = json.loads(tokenizer.to_str())
    bpe = description["model"]
    description["decoder"] = description["post_processor"]  # the library drops a decoder's settings
    bpe["continuing_subword_prefix"] = bpe["end_of_word_suffix"] = ""
    bpe["merges"] = [" ".join(pair) for pair in bpe["merges"]]
    write_json(folder / "tokenizer.json", description, indent=None)
    write_json(folder / "vocab.json", bpe["vocab"], indent=None)
    (folder / "merges.txt").write_text("\n".join(bpe["merges"]) + "\n", encoding="utf-8")
    settings = {
        "add_prefix_space": False,
        "added_tokens_decoder": {str(token.pop("id")): token for token in description["added_tokens"]},
        "bos_token": None,
        "clean_up_tokenization_spaces": False,
        "eos_token": "<|im_end|>",
        "model_max_length": CONTEXT,
        "pad_token": "<|endoftext|>",
        "tokenizer_class": "Qwen2Tokenizer",
        "unk_token": None,
    }
    write_json(folder / "tokenizer_config.json", settings)


def write_settings(folder: Path, tokenizer: Tokenizer) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / "config.json", model_config(tokenizer))
    write_tokenizer(folder, tokenizer)
    shutil.copyfile(TEMPLATE_PATH, folder / "chat_template.jinja")
    image = {"size": {"longest_edge": 16777216, "shortest_edge": 65536}, **PATCHES}
    write_json(folder / "preprocessor_config.json", image | {"image_processor_type": "Qwen2VLImageProcessorFast"})
    video = {"size": {"longest_edge": 25165824, "shortest_edge": 4096}, **PATCHES}
    write_json(folder / "video_preprocessor_config.json", video | {"video_processor_type": "Qwen3VLVideoProcessor"})


def write_weights(folder: Path, weights: dict[str, torch.Tensor]) -> None:
    stored = {
        name: tensor.to(torch.float32 if name.endswith(("A_log", "linear_attn.norm.weight")) else torch.bfloat16)
        for name, tensor in weights.items()
    }
    save_file(stored, folder / SHARD)
    total = sum(tensor.nbytes for tensor in stored.values())
    index = {"metadata": {"total_size": total}, "weight_map": dict.fromkeys(sorted(stored), SHARD)}
    write_json(folder / "model.safetensors.index.json", index)
