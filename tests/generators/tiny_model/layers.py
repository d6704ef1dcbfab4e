"""transformers' Qwen3.5 layers, computed faster on a CPU, and able to go on from a state with its gradients."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Module

EPSILON = 1e-6
LONGEST_CHUNK = 48

State = tuple[Tensor, Tensor]  # DeltaNet's convolution tail and matrix, or attention's keys and values


@dataclass
class Layout:
    """Where the tokens of some rows lie."""

    cos: Tensor
    sin: Tensor
    is_real: Tensor
    attention_bias: Tensor  # over the earlier state's keys, then these rows' own


def unit_rms(x: Tensor) -> Tensor:
    return x * torch.rsqrt((x * x).sum(-1, keepdim=True) / x.shape[-1] + EPSILON)


def unit_length(x: Tensor) -> Tensor:
    return x * torch.rsqrt((x * x).sum(-1, keepdim=True) + EPSILON)


def norm(module: Module, x: Tensor) -> Tensor:
    return unit_rms(x) * (1 + module.weight)


def delta_rule(q: Tensor, k: Tensor, v: Tensor, beta: Tensor, log_decay: Tensor, matrix: Tensor) -> State:
    """The chunked form, on [row × head, time, ...]. Returns the outputs and the last matrix."""
    length = q.shape[1]
    chunk = -(-length // -(-length // LONGEST_CHUNK))
    outputs = []
    for queries, keys, values, rates, steps in zip(
        *(x.split(chunk, 1) for x in (q, k, v, beta, log_decay)), strict=True
    ):
        total = steps.cumsum(1)
        causal = torch.ones(total.shape[1], total.shape[1]).tril()
        between = (total - total.mT).clamp(-40, 0).exp() * causal
        since_start = total.clamp(min=-40).exp()
        errors = rates * (values - since_start * (keys @ matrix))
        overlap = ((rates * keys) @ keys.mT) * between
        updates = torch.linalg.solve_triangular(overlap, errors, upper=False, unitriangular=True)
        outputs.append(torch.baddbmm(since_start * (queries @ matrix), (queries @ keys.mT) * between, updates))
        until_end = (total[:, -1:] - total).clamp(min=-40).exp()
        matrix = torch.baddbmm(since_start[:, -1:] * matrix, (until_end * keys).mT, updates)
    return torch.cat(outputs, 1), matrix


def delta_net(module: Module, x: Tensor, layout: Layout, state: State | None) -> tuple[Tensor, State]:
    rows, length, _ = x.shape
    heads, size = module.num_v_heads, module.head_k_dim
    x = x * layout.is_real[..., None]
    tail, matrix = state or (x.new_zeros(rows, 3, module.conv_dim), x.new_zeros(rows, heads, size, size))

    raw = torch.cat([tail, module.in_proj_qkv(x)], 1)
    # As a picture of one line with its channels last, which needs no transposed copy.
    mixed = F.conv2d(raw.mT[:, :, None], module.conv1d.weight[:, :, None], groups=module.conv_dim)
    mixed = F.silu(mixed[:, :, 0].mT).reshape(rows, length, -1, size)
    queries_and_keys, v = mixed.split([2 * module.num_k_heads, heads], 2)
    q, k = unit_length(queries_and_keys).chunk(2, 2)
    beta = module.in_proj_b(x).sigmoid()
    log_decay = -module.A_log.exp() * F.softplus(module.in_proj_a(x) + module.dt_bias)

    def by_value_head(x: Tensor) -> Tensor:
        return x.transpose(1, 2)[:, :, None].expand(-1, -1, heads // x.shape[2], -1, -1).flatten(0, 2).contiguous()

    inputs = q * size**-0.5, k, v, beta[..., None], log_decay[..., None]
    q, k, v, beta, log_decay = map(by_value_head, inputs)
    output, matrix = delta_rule(q, k, v, beta, log_decay, matrix.flatten(0, 1))
    output = (unit_rms(output) * module.norm.weight).unflatten(0, (rows, heads)).transpose(1, 2).flatten(2)
    return module.out_proj(output * F.silu(module.in_proj_z(x))), (raw[:, -3:], matrix.unflatten(0, (rows, heads)))


def rotate(x: Tensor, layout: Layout) -> Tensor:
    pairs = layout.cos.shape[-1]
    first, second, rest = x.split([pairs, pairs, x.shape[-1] - 2 * pairs], -1)
    return torch.cat([first * layout.cos - second * layout.sin, second * layout.cos + first * layout.sin, rest], -1)


def keys_and_values(module: Module, x: Tensor, layout: Layout) -> State:
    k, v = (project(x).unflatten(-1, (-1, module.head_dim)) for project in (module.k_proj, module.v_proj))
    return rotate(norm(module.k_norm, k), layout), v


def attention(module: Module, x: Tensor, layout: Layout, state: State | None) -> tuple[Tensor, State]:
    q, gate = module.q_proj(x).unflatten(-1, (-1, 2 * module.head_dim)).chunk(2, -1)
    q = rotate(norm(module.q_norm, q), layout)
    k, v = keys_and_values(module, x, layout)
    if state:
        k, v = torch.cat([state[0], k], 1), torch.cat([state[1], v], 1)
    by_head = (part.transpose(1, 2) for part in (q, k, v))
    output = F.scaled_dot_product_attention(*by_head, attn_mask=layout.attention_bias, enable_gqa=True)
    return module.o_proj((output.transpose(1, 2) * gate.sigmoid()).flatten(2)), (k, v)


def block(layer: Module, x: Tensor, layout: Layout, state: State | None) -> tuple[Tensor, State]:
    normed = norm(layer.input_layernorm, x)
    if hasattr(layer, "linear_attn"):
        mixed, state = delta_net(layer.linear_attn, normed, layout, state)
    else:
        mixed, state = attention(layer.self_attn, normed, layout, state)
    x = x + mixed
    return x + layer.mlp(norm(layer.post_attention_layernorm, x)), state


def attention_state(layer: Module, x: Tensor, layout: Layout) -> State:
    """All that later tokens need from a last block."""
    return keys_and_values(layer.self_attn, norm(layer.input_layernorm, x), layout)
