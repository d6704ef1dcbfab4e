"""Draws named points as SVG, in panels side by side. The vertical axis is logarithmic."""

import math

from bar_chart import COLOURS, MARGIN, ROW, bar, text

Series = dict[str, dict[str, tuple[float, float]]]  # points by series and name
Panels = dict[str, Series]

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 340, 300, 56, 24, 68, 48


def line(x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<path d="M{x1:.0f} {y1:.0f}L{x2:.0f} {y2:.0f}" stroke="#e9ecef"/>'


def draw_panel(left: int, series: Series) -> list[str]:
    xs, ys = zip(*(point for points in series.values() for point in points.values()), strict=True)
    step = 10 ** math.floor(math.log10(max(xs) - min(xs)))
    step //= 2 if max(xs) - min(xs) < 2 * step else 1
    first, last = int(min(xs) // step * step), int((max(xs) // step + 1) * step)
    lowest, highest = math.floor(math.log10(min(ys))), math.ceil(math.log10(max(ys)))

    def across(x: float) -> float:
        return left + WIDTH * (x - first) / (last - first)

    def down(y: float) -> float:
        return TOP + HEIGHT * (highest - math.log10(y)) / (highest - lowest)

    parts = []
    for x in range(first, last + 1, step):
        parts += [line(across(x), TOP, across(x), TOP + HEIGHT), text(across(x) - 10, TOP + HEIGHT + 4, str(x))]
    for y in (10.0**power for power in range(lowest, highest + 1)):
        parts += [line(left, down(y), left + WIDTH, down(y)), text(left - 40, down(y) - ROW / 2, f"{y:g}")]
    for index, points in enumerate(series.values()):
        for name, point in points.items():
            centre = across(point[0]), down(point[1])
            parts.append(f'<circle cx="{centre[0]:.0f}" cy="{centre[1]:.0f}" r="4" fill="{COLOURS[index]}"/>')
            # The first series is labelled on the left, since rivals often lie close together.
            parts.append(text(centre[0] + (7 if index else -7 - 8 * len(name)), centre[1] - ROW / 2, name))
    return parts


def draw(panels: Panels, x_title: str, y_title: str) -> str:
    parts = ['<rect width="100%" height="100%" fill="white"/>']
    for index, name in enumerate(next(iter(panels.values()))):
        parts += [bar(LEFT + 120 * index, MARGIN, ROW - 2, index), text(LEFT + 120 * index + ROW + 3, MARGIN, name)]
    for column, (title, series) in enumerate(panels.items()):
        left = LEFT + column * (LEFT + WIDTH + RIGHT)
        parts += [text(left, TOP - ROW - 6, f"{title}: {y_title}", "bold"), *draw_panel(left, series)]
        parts.append(text(left + WIDTH / 2 - 3 * len(x_title), TOP + HEIGHT + ROW + 6, x_title))
    size = f'width="{len(panels) * (LEFT + WIDTH + RIGHT)}" height="{TOP + HEIGHT + BOTTOM}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, *parts, "</svg>\n"])
