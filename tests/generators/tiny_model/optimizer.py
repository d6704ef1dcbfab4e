"""Muon for the decoder's matrices and Adam for the rest. torch's own Muon works in BF16, which is slow on most CPUs."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

MUON_RATE = 0.008
ADAM_RATE = 0.004
VISION_RATE = 0.0003
MOMENTUM = 0.92
WEIGHT_DECAY = 0.03


def orthogonalise(x: Tensor) -> Tensor:
    """Newton-Schulz steps on a stack of wide matrices."""
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def wide(matrix: Tensor) -> Tensor:
    return matrix.T if matrix.shape[0] > matrix.shape[1] else matrix


class Optimizer:
    def __init__(self, decoder: Iterable[tuple[str, Tensor]], vision: Iterable[Tensor] = ()) -> None:
        self.matrices: dict[tuple[int, ...], list[Tensor]] = defaultdict(list)
        others = []
        for name, weight in decoder:
            if weight.ndim == 2 and min(weight.shape) >= 32 and "embed_tokens" not in name:
                self.matrices[wide(weight).shape].append(weight)
            else:
                others.append(weight)
        self.momenta = {shape: torch.zeros(len(group), *shape) for shape, group in self.matrices.items()}
        groups = [{"params": others}, {"params": list(vision)}]
        self.adam = torch.optim.Adam(groups, betas=(0.9, 0.98), fused=True)
        self.weights = [
            weight for group in (*self.matrices.values(), *(g["params"] for g in groups)) for weight in group
        ]

    def step(self, rate: float) -> None:
        """`rate` is a share of the peak."""
        torch.nn.utils.clip_grad_norm_(self.weights, 1.0, foreach=True)
        for group, peak in zip(self.adam.param_groups, (ADAM_RATE, VISION_RATE), strict=True):
            group["lr"] = rate * peak
        self.adam.step()
        for shape, weights in self.matrices.items():
            gradients = torch.stack([wide(weight.grad) for weight in weights])
            momentum = self.momenta[shape].lerp_(gradients, 1 - MOMENTUM)
            for weight, update in zip(weights, orthogonalise(gradients.lerp_(momentum, MOMENTUM)), strict=True):
                wide(weight.data).mul_(1 - rate * MUON_RATE * WEIGHT_DECAY).sub_(update, alpha=rate * MUON_RATE)
        for weight in self.weights:
            weight.grad = None
