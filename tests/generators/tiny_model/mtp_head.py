"""The multi-token prediction head."""

import torch
from torch.nn import Module
from transformers import Qwen3_5Config
from transformers.models.qwen3_5.modeling_qwen3_5 import Qwen3_5DecoderLayer, Qwen3_5RMSNorm


def make_mtp_head(config: Qwen3_5Config, layer: type[Module] = Qwen3_5DecoderLayer) -> Module:
    """transformers has none. The names are those of the checkpoint, after `mtp.`."""
    text = config.text_config
    parts = {name: Qwen3_5RMSNorm(text.hidden_size) for name in ("pre_fc_norm_embedding", "pre_fc_norm_hidden", "norm")}
    parts["fc"] = torch.nn.Linear(2 * text.hidden_size, text.hidden_size, bias=False)
    parts["layers"] = torch.nn.ModuleList([layer(text, text.layer_types.index("full_attention"))])
    return torch.nn.ModuleDict(parts)


def run_mtp_head(text: Module, head: Module, hidden: torch.Tensor, next_tokens: torch.Tensor) -> torch.Tensor:
    """Its normed outputs, through transformers' own layer. `text` is the language model."""
    parts = head.pre_fc_norm_embedding(text.embed_tokens(next_tokens)), head.pre_fc_norm_hidden(hidden)
    x = head.fc(torch.cat(parts, -1))
    length = x.shape[1]
    angles = text.rotary_emb(x, torch.arange(length).expand(3, 1, -1))
    causal = torch.full((1, 1, length, length), -torch.inf).triu(1)
    return head.norm(head.layers[0](x, position_embeddings=angles, attention_mask=causal))
