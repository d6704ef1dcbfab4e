"""The parameters of the multi-token prediction head."""

import torch
from torch.nn import Module
from transformers import Qwen3_5Config
from transformers.models.qwen3_5.modeling_qwen3_5 import Qwen3_5DecoderLayer, Qwen3_5RMSNorm


def make_mtp_head(config: Qwen3_5Config) -> Module:
    """transformers has none. The names are those of the checkpoint, after `mtp.`."""
    text = config.text_config
    parts = {name: Qwen3_5RMSNorm(text.hidden_size) for name in ("pre_fc_norm_embedding", "pre_fc_norm_hidden", "norm")}
    parts["fc"] = torch.nn.Linear(2 * text.hidden_size, text.hidden_size, bias=False)
    parts["layers"] = torch.nn.ModuleList([Qwen3_5DecoderLayer(text, text.layer_types.index("full_attention"))])
    return torch.nn.ModuleDict(parts)
