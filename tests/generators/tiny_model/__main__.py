"""Train the tiny Qwen3.5 on one core. From tests/generators:

python -m tiny_model ../data/tiny-qwen3.5
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from statistics import mean

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor
from transformers import AutoConfig

from .batches import Batch, Batcher
from .drafting import score_drafts, start_head_as_lookup
from .folder import SHARD, write_settings, write_weights
from .network import Network
from .optimizer import Optimizer
from .tasks import Author, Skill
from .vocabulary import train_tokenizer

TRUNK_SHARES: dict[Skill, float] = {
    Author.recall: 4,
    Author.copy: 2,
    Author.think: 4,
    Author.tool: 6,
    Author.colour: 1.5,
    Author.chatter: 1.5,
    Author.long: 1,
}
MTP_SHARES = TRUNK_SHARES | {Author.copy: 10, Author.think: 2, Author.colour: 0.5, Author.long: 0.3}
BATCHES_PER_STEP = 3
WARM_UP_STEPS = 40
REPORT_STEPS = 100


def schedule(all_shares: dict[Skill, float], level: Callable[[], float]) -> Iterator[Skill]:
    """Spreads each skill evenly over time, by its share. Long scenes wait for the full level."""
    credits = dict.fromkeys(all_shares, 0.0)
    while True:
        shares = {skill: share for skill, share in all_shares.items() if skill is not Author.long or level() == 1}
        for skill, share in shares.items():
            credits[skill] += share / sum(shares.values())
        chosen = max(credits, key=lambda skill: credits[skill])
        credits[chosen] -= 1
        yield chosen


def train(
    score: Callable[[Skill, Batch], tuple[Tensor, float]],
    optimizer: Optimizer,
    batcher: Batcher,
    shares: dict[Skill, float],
    steps: int,
    full_level_step: int,
) -> None:
    start = time.monotonic()
    step = 0

    def level() -> float:
        return min(1.0, (step + 1) / full_level_step)

    skills = schedule(shares, level)
    scores = defaultdict(list)
    while step < steps:
        for _ in range(BATCHES_PER_STEP):
            skill = next(skills)
            loss, right = score(skill, batcher.next(skill, level()))
            loss.backward()
            scores[skill.__name__].append((loss.item(), right))
        optimizer.step(min((step + 1) / WARM_UP_STEPS, 1.0, (steps - step) / (0.7 * steps)))
        step += 1
        if step % REPORT_STEPS == 0:
            report = "  ".join(
                f"{name} {mean(loss for loss, _ in pairs):.4f} {mean(right for _, right in pairs):.0%}"
                for name, pairs in sorted(scores.items())
            )
            print(f"{step} steps, {time.monotonic() - start:.0f} s: {report}", flush=True)
            scores.clear()


def check_against_transformers(network: Network, batcher: Batcher) -> None:
    """The first opening and branch of a batch, joined, must give the same hidden states there as here."""
    for skill in Author.recall, Author.tool:
        batch = batcher.next(skill, 1.0)
        parts = batch.openings, batch.branches
        with torch.no_grad():
            actual = network.hidden(batch)[0, batch.branches.is_real[0]]
            expected = network.text(
                torch.cat([rows.tokens[0, rows.is_real[0]] for rows in parts])[None], use_cache=False
            )
        torch.testing.assert_close(actual, expected.last_hidden_state[0, -len(actual) :], atol=0.01, rtol=0.001)


def train_trunk(folder: Path, steps: int) -> None:
    torch.manual_seed(0)
    tokenizer = train_tokenizer()
    write_settings(folder, tokenizer)
    network = Network(AutoConfig.from_pretrained(folder))
    check_against_transformers(network, Batcher(tokenizer, Random(0)))

    def score(skill: Skill, batch: Batch) -> tuple[Tensor, float]:
        return network.score(network.hidden(batch, mislead_attention=skill is Author.recall), batch.branches)

    optimizer = Optimizer(network.text.named_parameters(), network.vision.parameters())
    train(score, optimizer, Batcher(tokenizer, Random(1)), TRUNK_SHARES, steps, full_level_step=steps // 3)
    write_weights(folder, network.weights())


def train_mtp_head(folder: Path, steps: int) -> None:
    torch.manual_seed(1)
    network = Network(AutoConfig.from_pretrained(folder))
    network.load_trunk(load_file(folder / SHARD))
    network.model.requires_grad_(False)
    batcher = Batcher(Tokenizer.from_file(str(folder / "tokenizer.json")), Random(2))
    start_head_as_lookup(network, [batcher.next(Author.copy, 1.0) for _ in range(40)])

    optimizer = Optimizer(network.mtp.named_parameters())
    train(lambda _, batch: score_drafts(network, batch), optimizer, batcher, MTP_SHARES, steps, full_level_step=1)
    write_weights(folder, network.weights())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=3400, help="0 keeps the folder's model, and trains only the head")
    parser.add_argument("--mtp-steps", type=int, default=1200)
    args = parser.parse_args()

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    if args.steps:
        train_trunk(args.folder, args.steps)
    train_mtp_head(args.folder, args.mtp_steps)


if __name__ == "__main__":
    main()
