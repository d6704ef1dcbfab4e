"""Pictures that are mostly of one colour."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

PIXELS_PER_TOKEN = 32
COLOURS = {
    "red": (255, 0, 0),
    "green": (0, 192, 0),
    "blue": (0, 0, 255),
    "yellow": (255, 255, 0),
    "purple": (144, 0, 160),
    "orange": (255, 144, 0),
    "white": (255, 255, 255),
    "black": (0, 0, 0),
}


@dataclass(frozen=True)
class Picture:
    colour: str
    rows: int  # of tokens
    columns: int
    seed: int

    def pixels(self) -> NDArray[np.uint8]:
        """[y, x, RGB]: a shade of the colour, often with grain and a small box of any other."""
        rng = np.random.default_rng(self.seed)
        height, width = self.rows * PIXELS_PER_TOKEN, self.columns * PIXELS_PER_TOKEN
        spread = np.array([40, 70 if self.colour == "green" else 30, 40])
        canvas = np.empty((height, width, 3), np.int16)
        canvas[:] = COLOURS[self.colour] + rng.integers(-spread, spread + 1)
        if rng.random() < 0.5:
            top, left = rng.integers(height), rng.integers(width)
            canvas[top : top + height // 3, left : left + width // 3] = rng.integers(256, size=3)
        if rng.random() < 0.5:
            canvas += rng.integers(-20, 21, canvas.shape, np.int16)
        return canvas.clip(0, 255).astype(np.uint8)
