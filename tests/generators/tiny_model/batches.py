"""Turns scenes into tensors. A scene's opening is computed once, and its questions branch from it."""

import re
from dataclasses import dataclass
from random import Random

import numpy as np
import torch
from tokenizers import Tokenizer

from .folder import CONTEXT
from .pictures import Picture
from .tasks import Author, Exchange, Scene, Skill, user
from .template import render_transcript

TURN_START = "<|im_start|>"
TOOL_INSTRUCTIONS = re.compile(r"\n\nIf you choose to call.*</IMPORTANT>", re.DOTALL)
TOKENS_PER_BATCH = 600

Position = tuple[int, int, int]


@dataclass
class Row:
    tokens: list[int]
    positions: list[Position]
    pictures: list[Picture]
    is_reply: list[bool]


@dataclass
class Tree:
    opening: Row
    branches: list[Row]


@dataclass
class Rows:
    tokens: torch.Tensor  # [row, time]
    positions: torch.Tensor  # [3, row, time]
    is_real: torch.Tensor
    is_reply: torch.Tensor
    pictures: list[Picture]


@dataclass
class Batch:
    openings: Rows  # padded on the left
    branches: Rows  # padded on the right; the same number for each opening


def stack(rows: list[Row], *, pad_left: bool) -> Rows:
    shape = len(rows), max(len(row.tokens) for row in rows)
    tokens, positions = np.zeros(shape, np.int64), np.zeros((*shape, 3), np.int64)
    is_real, is_reply = np.zeros(shape, bool), np.zeros(shape, bool)
    for index, row in enumerate(rows):
        place = index, slice(-len(row.tokens), None) if pad_left else slice(len(row.tokens))
        tokens[place], positions[place], is_real[place], is_reply[place] = row.tokens, row.positions, True, row.is_reply
    return Rows(
        torch.from_numpy(tokens),
        torch.from_numpy(positions).permute(2, 0, 1),
        torch.from_numpy(is_real),
        torch.from_numpy(is_reply),
        [picture for row in rows for picture in row.pictures],
    )


def padded_size(trees: list[Tree]) -> int:
    longest_branch = max(len(branch.tokens) for tree in trees for branch in tree.branches)
    return len(trees) * (max(len(tree.opening.tokens) for tree in trees) + len(trees[0].branches) * longest_branch)


class Batcher:
    def __init__(self, tokenizer: Tokenizer, rng: Random) -> None:
        self.tokenizer = tokenizer
        self.rng = rng
        self.author = Author(rng)
        self.waiting: dict[Skill, list[Batch]] = {}
        self.image, self.think, self.turn_end = tokenizer.encode("<|image_pad|><think><|im_end|>").ids
        (self.blank_line,) = tokenizer.encode("\n\n").ids

    def mark_replies(self, tokens: list[int]) -> list[bool]:
        """What the model writes: each turn from the end of the generation prompt on."""
        is_reply = [False] * len(tokens)
        for index, token in enumerate(tokens):
            if token == self.think:
                start = index + (4 if tokens[index + 1] == self.blank_line else 2)
                end = tokens.index(self.turn_end, start) + 1
                is_reply[start:end] = [True] * (end - start)
        return is_reply

    def row(self, text: str, exchanges: list[Exchange], start: int) -> Row:
        pictures = [exchange.picture for exchange in exchanges if exchange.picture]
        unplaced = iter(pictures)
        tokens: list[int] = []
        positions: list[Position] = []
        for token in self.tokenizer.encode(text).ids:
            if token == self.image:
                picture = next(unplaced)
                tokens += [token] * (picture.rows * picture.columns)
                positions += [
                    (start, start + y, start + x) for y in range(picture.rows) for x in range(picture.columns)
                ]
                start += max(picture.rows, picture.columns)
            else:
                tokens.append(token)
                positions.append((start, start, start))
                start += 1
        return Row(tokens, positions, pictures, self.mark_replies(tokens))

    def branch(self, question: Exchange, start: int) -> Row:
        # Each reply thinks or not on its own, as clients may drop the thought that went with a tool call.
        messages = [
            message | {"reasoning_content": ""} if self.rng.random() < 0.5 else message for message in question.messages
        ]
        return self.row(render_transcript(messages, []).removeprefix(TURN_START).removesuffix("\n"), [question], start)

    def tree(self, scene: Scene) -> Tree:
        text = render_transcript([*scene.opening(), user("")], scene.tools)
        text = text[: text.rindex(TURN_START) + len(TURN_START)]
        # The instructions are long and never change, so they come in late.
        if self.rng.random() > 0.7 * self.author.level**2:
            text = TOOL_INSTRUCTIONS.sub("", text)
        opening = self.row(text, scene.history, 0)
        return Tree(opening, [self.branch(question, opening.positions[-1][0] + 1) for question in scene.questions])

    def refill(self, skill: Skill) -> list[Batch]:
        """Groups trees of like size, so that little is padding."""
        trees: list[Tree] = []
        while sum(padded_size([tree]) for tree in trees) < 12 * TOKENS_PER_BATCH:
            trees += [self.tree(skill(self.author)) for _ in range(4)]
        groups: list[list[Tree]] = [[]]
        for tree in sorted(trees, key=lambda tree: len(tree.opening.tokens) + len(tree.branches[0].tokens) // 64 * 64):
            if groups[-1] and padded_size([*groups[-1], tree]) > 1.2 * TOKENS_PER_BATCH:
                groups.append([])
            if len(tree.opening.tokens) < CONTEXT:
                groups[-1].append(tree)
        self.rng.shuffle(groups)
        return [
            Batch(
                stack([tree.opening for tree in group], pad_left=True),
                stack([branch for tree in group for branch in tree.branches], pad_left=False),
            )
            for group in groups
            if group
        ]

    def next(self, skill: Skill, level: float) -> Batch:
        if not self.waiting.get(skill):
            self.author.level = level
            self.waiting[skill] = self.refill(skill)
        return self.waiting[skill].pop()
