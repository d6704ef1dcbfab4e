"""Teaches the MTP head to draft for a finished trunk."""

import torch
from torch import Tensor

from .batches import Batch
from .layers import attention_state, block, norm, unit_rms
from .network import Network, branch_state, for_each_branch


def delayed(x: Tensor, first: Tensor) -> Tensor:
    return torch.cat([first, x[:, :-1]], 1)


def fit_token_reader(network: Network, batches: list[Batch]) -> Tensor:
    """The matrix that best turns a hidden state in a user's turn back into its own token's embedding."""
    inputs, targets = [], []
    for batch in batches:
        is_prompt = batch.branches.is_real & ~batch.branches.is_reply
        inputs.append(unit_rms(network.hidden(batch)[is_prompt]))
        targets.append(unit_rms(network.embed(batch.branches)[is_prompt]))
    x, y = torch.cat(inputs), torch.cat(targets)
    return torch.linalg.solve(x.T @ x + 1e-3 * len(x) * torch.eye(x.shape[1]), x.T @ y).T


def start_head_as_lookup(network: Network, batches: list[Batch]) -> None:
    """Makes the head attend to what followed the newest token before. Unaided, it does not learn to copy.

    The first half of its input holds the newest token, and the second half the one before.
    """
    attention = network.mtp.layers[0].self_attn
    width, size = network.mtp.fc.out_features, attention.head_dim
    half = width // 2
    fc = network.mtp.fc.weight.data.mul_(0.1)
    fc[:half, :half] += torch.eye(half)
    fc[half:, width:] += fit_token_reader(network, batches)[:half]

    queries = attention.q_proj.weight.data.view(-1, 2, size, width)[0, 0].zero_()
    keys, values = (projection.weight.data[:size].zero_() for projection in (attention.k_proj, attention.v_proj))
    turning = size // 4  # RoPE's share of a head
    queries[turning:, :half] = keys[turning:, half:] = torch.randn(size - turning, half) * half**-0.5
    values[:, :size] = torch.eye(size)
    attention.o_proj.weight.data[:size, :size] += 2 * torch.eye(size)


def score_drafts(network: Network, batch: Batch) -> tuple[Tensor, float]:
    """Scores first drafts, and deeper ones, where the head reads its own output."""
    text, head = network.text, network.mtp
    opening_layout = network.layout(batch.openings)
    layout = network.layout(batch.branches, for_each_branch(batch.openings.is_real, batch))
    opening, branches = network.embed(batch.openings), network.embed(batch.branches)
    x, states = network.read_openings(opening, opening_layout)
    opening_hidden = norm(text.norm, block(text.layers[-1], x, opening_layout, None)[0])
    hidden = network.read_branches(batch, branches, layout, states)

    def join(embedded: Tensor, hidden_before: Tensor) -> Tensor:
        parts = norm(head.pre_fc_norm_embedding, embedded), norm(head.pre_fc_norm_hidden, hidden_before)
        return head.fc(torch.cat(parts, -1))

    x = join(opening, delayed(opening_hidden, torch.zeros_like(opening_hidden[:, :1])))
    state = branch_state(attention_state(head.layers[0], x, opening_layout), batch)

    def draft(hidden: Tensor) -> Tensor:
        x = join(branches, delayed(hidden, for_each_branch(opening_hidden[:, -1:], batch)))
        return norm(head.norm, block(head.layers[0], x, layout, state)[0])

    first = draft(hidden)
    is_own = batch.branches.is_reply & (torch.rand(hidden.shape[:2]) < 0.6)
    deeper = draft(torch.where(is_own[..., None], first, hidden))
    loss, right = network.score(first, batch.branches)
    return loss + 0.5 * network.score(deeper, batch.branches)[0], right
