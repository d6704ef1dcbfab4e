"""The model in training: transformers' parameters, and their loss on a batch."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Module
from transformers import Qwen3_5Config, Qwen3_5ForConditionalGeneration

from .batches import Batch, Rows
from .layers import Layout, State, attention_state, block, norm
from .mtp_head import make_mtp_head
from .pictures import Picture


def start_as_lookup(mixer: Module) -> None:
    """Makes a DeltaNet layer answer with what followed the same token before, which is slow to emerge unaided.

    Key head h compares the token h places before the reader with the one h + 1 places before the value.
    """
    sizes = [mixer.key_dim, mixer.key_dim, mixer.value_dim]
    queries, keys, values = mixer.in_proj_qkv.weight.data.split(sizes)
    keys.copy_(queries)
    mixer.out_proj.weight.data.copy_(0.3 * values.T)
    query_taps, key_taps, value_taps = mixer.conv1d.weight.data.mul_(0.25)[:, 0].split(sizes)
    for head in range(mixer.num_k_heads):
        channels = slice(head * mixer.head_k_dim, (head + 1) * mixer.head_k_dim)
        query_taps[channels, -1 - head] = key_taps[channels, -2 - head] = 1
    value_taps[:, -1] = 1


def patches(picture: Picture) -> Tensor:
    """What the preprocessor gives: patches in blocks of 2 by 2, each [channel, time, y, x]."""
    pixels = torch.from_numpy(picture.pixels()).view(picture.rows, 2, 16, picture.columns, 2, 16, 3)
    still = pixels.permute(0, 3, 1, 4, 6, 2, 5).reshape(-1, 3, 1, 256) / 127.5 - 1
    return still.expand(-1, -1, 2, -1).flatten(1)


def for_each_branch(x: Tensor, batch: Batch) -> Tensor:
    count = len(batch.branches.tokens) // len(batch.openings.tokens)
    return x[:, None].expand(-1, count, *x.shape[1:]).flatten(0, 1)


def branch_state(state: State, batch: Batch) -> State:
    return for_each_branch(state[0], batch), for_each_branch(state[1], batch)


class Network:
    def __init__(self, config: Qwen3_5Config) -> None:
        self.model = Qwen3_5ForConditionalGeneration(config).float()
        self.text = self.model.model.language_model
        self.vision = self.model.model.visual
        self.mtp = make_mtp_head(config)
        self.initialise()

    def initialise(self) -> None:
        for name, weight in [*self.text.named_parameters(), *self.mtp.named_parameters()]:
            if name.endswith("A_log"):
                # transformers' own start forgets within a few tokens. Each key head gets one slow and one fast reader.
                weight.data = torch.tensor([0.002, 0.3, 0.002, 0.04]).log()
            elif name.endswith("dt_bias"):
                weight.data.zero_()
            elif name.endswith("conv1d.weight"):
                weight.data.normal_(std=0.4)
            elif name.endswith(("q_norm.weight", "k_norm.weight")):
                weight.data.fill_(0.3)
            elif name.endswith("embed_tokens.weight"):
                weight.data.normal_(std=0.15)
            elif weight.ndim == 2:
                is_output = name.endswith(("o_proj.weight", "out_proj.weight", "down_proj.weight"))
                weight.data.normal_(std=(0.15 if is_output else 0.8) * weight.shape[1] ** -0.5)
        start_as_lookup(self.text.layers[0].linear_attn)

    def weights(self) -> dict[str, Tensor]:
        weights: dict[str, Tensor] = self.model.model.state_dict(prefix="model.") | self.mtp.state_dict(prefix="mtp.")
        return weights

    def load_trunk(self, weights: dict[str, Tensor]) -> None:
        self.model.model.load_state_dict({name: weights[f"model.{name}"] for name in self.model.model.state_dict()})

    def embed(self, rows: Rows) -> Tensor:
        x = self.text.embed_tokens(rows.tokens)
        if not rows.pictures:
            return x
        grids = torch.tensor([[1, 2 * picture.rows, 2 * picture.columns] for picture in rows.pictures])
        features = self.vision(torch.cat([patches(picture) for picture in rows.pictures]), grids).pooler_output
        return x.masked_scatter((rows.tokens == self.model.config.image_token_id)[..., None], features)

    def layout(self, rows: Rows, is_earlier_real: Tensor | None = None) -> Layout:
        length = rows.tokens.shape[1]
        # Padding sees itself, since a softmax over nothing is undefined.
        visible = (rows.is_real[:, None] | torch.eye(length, dtype=torch.bool)).tril()
        if is_earlier_real is not None:
            visible = torch.cat([is_earlier_real[:, None].expand(-1, length, -1), visible], 2)
        cos, sin = (x.chunk(2, -1)[0][:, :, None] for x in self.text.rotary_emb(torch.empty(0), rows.positions))
        return Layout(cos, sin, rows.is_real, torch.where(visible, 0.0, -torch.inf)[:, None])

    def read_openings(self, x: Tensor, layout: Layout) -> tuple[Tensor, list[State]]:
        """The input of the last block, and every block's state."""
        states = []
        for layer in self.text.layers[:-1]:
            x, state = block(layer, x, layout, None)
            states.append(state)
        return x, [*states, attention_state(self.text.layers[-1], x, layout)]

    def read_branches(self, batch: Batch, x: Tensor, layout: Layout, states: list[State]) -> Tensor:
        for layer, state in zip(self.text.layers, states, strict=True):
            x, _ = block(layer, x, layout, branch_state(state, batch))
        return norm(self.text.norm, x)

    def hidden(self, batch: Batch, *, mislead_attention: bool = False) -> Tensor:
        """The branches' last hidden states.

        With `mislead_attention`, attention sees another row's opening, so that only DeltaNet's state can be trusted.
        """
        _, states = self.read_openings(self.embed(batch.openings), self.layout(batch.openings))
        is_real = batch.openings.is_real
        if mislead_attention:
            is_real = is_real.roll(1, 0)
            for index, layer in enumerate(self.text.layers):
                if hasattr(layer, "self_attn"):
                    states[index] = states[index][0].roll(1, 0), states[index][1].roll(1, 0)
        layout = self.layout(batch.branches, for_each_branch(is_real, batch))
        return self.read_branches(batch, self.embed(batch.branches), layout, states)

    def score(self, hidden: Tensor, rows: Rows) -> tuple[Tensor, float]:
        """The loss on the replies, and the share of rows with no wrong token."""
        is_scored = rows.is_reply[:, 1:]
        logits, targets = self.model.lm_head(hidden[:, :-1][is_scored]), rows.tokens[:, 1:][is_scored]
        is_wrong = torch.zeros_like(is_scored).masked_scatter(is_scored, logits.argmax(-1) != targets)
        return F.cross_entropy(logits, targets), 1 - is_wrong.any(1).float().mean().item()
