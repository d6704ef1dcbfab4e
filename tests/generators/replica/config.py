"""A replica's config.json: the published one or its family's nearest, with the sizes that the tensors have."""

import json
from typing import Any

from .family import Family
from .manifest import DATA, Manifest

Json = dict[str, Any]

GROUP_SIZE = 128  # the inputs that share a scale, in AWQ, GPTQ and FP8 alike


def config_text(manifest: Manifest, family: Family) -> str:
    """A published config that needs no change is returned to the byte."""
    own = DATA / "configs" / f"{manifest.name}.json"
    published = (own if own.exists() else own.with_name(f"{family.nearest_config}.json")).read_text(encoding="utf-8")
    config = json.loads(published)
    text = config.get("text_config", config)
    text |= sizes_from_shapes(manifest, text)
    config["tie_word_embeddings"] = manifest.is_tied
    if "layer_types" in text:
        del text["layer_types"][manifest.layers :]
    if "num_experts_per_tok" in text:
        text["num_experts_per_tok"] = min(text["num_experts_per_tok"], manifest.experts)
    if manifest.quant_method:
        config["quantization_config"] = quantization_config(manifest)
    if manifest.quant_method == "awq":
        config["torch_dtype"] = "float16"
    return published if config == json.loads(published) else json.dumps(config, indent=2)


def matrix_shape(manifest: Manifest, module: str) -> tuple[int, int] | None:
    """Outputs and inputs, however the matrix is packed."""
    if scales := manifest.find(f".{module}.scales"):
        return scales.shape[1], scales.shape[0] * GROUP_SIZE
    weight = manifest.find(f".{module}.weight")
    return (weight.shape[0], weight.shape[1]) if weight else None


def sizes_from_shapes(manifest: Manifest, text: Json) -> Json:
    """Head sizes stay the family's, since Qwen2's shapes do not show them."""
    sizes = {"num_hidden_layers": manifest.layers}
    if embeddings := matrix_shape(manifest, "embed_tokens"):
        sizes["vocab_size"], sizes["hidden_size"] = embeddings
    head_dim = text.get("head_dim") or text["hidden_size"] // text["num_attention_heads"]
    for key, module, axis, unit in [
        ("num_attention_heads", "self_attn.o_proj", 1, head_dim),
        ("num_key_value_heads", "self_attn.k_proj", 0, head_dim),
        ("intermediate_size", "mlp.up_proj", 0, 1),
        ("num_experts", "mlp.gate", 0, 1),
        ("moe_intermediate_size", "experts.0.up_proj", 0, 1),
        ("shared_expert_intermediate_size", "shared_expert.up_proj", 0, 1),
        ("linear_num_value_heads", "linear_attn.in_proj_a", 0, 1),
    ]:
        if shape := matrix_shape(manifest, module):
            sizes[key] = shape[axis] // unit
    return sizes


def quantization_config(manifest: Manifest) -> Json:
    method = {"quant_method": manifest.quant_method}
    four_bits = method | {"bits": 4, "group_size": GROUP_SIZE}
    if manifest.quant_method == "awq":
        return four_bits | {"version": "gemm", "zero_point": True, "modules_to_not_convert": None}
    if manifest.quant_method == "gptq":
        excluded = [f"-:.*{part}.*" for part in ("attn", "shared_expert", "mtp", "visual")]
        dynamic: Json = {name: {} for name in ["lm_head", "model.language_model.embed_tokens", *excluded]}
        return four_bits | {"sym": True, "desc_act": False, "dynamic": dynamic}
    plain = [t.name for t in manifest.tensors if t.name.endswith(".weight") and t.dtype != "F8_E4M3"]
    return method | {
        "fmt": "e4m3",
        "activation_scheme": "dynamic",
        "weight_block_size": [GROUP_SIZE, GROUP_SIZE],
        "modules_to_not_convert": [name.removesuffix(".weight") for name in plain],
    }
