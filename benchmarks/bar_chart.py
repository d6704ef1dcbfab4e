"""Draws groups of horizontal bars as SVG, in panels side by side."""

from html import escape

Panels = dict[str, dict[str, dict[str, float]]]  # values by panel, group and series

COLOURS = ["#0b7285", "#adb5bd", "#6c757d", "#343a40"]
MARGIN, LABEL_WIDTH, PANEL_WIDTH, BAR_WIDTH = 16, 180, 320, 260
ROW, GAP, TOP = 17, 14, 68


def text(x: float, y: float, words: str, weight: str = "normal") -> str:
    return f'<text x="{x:.0f}" y="{y + ROW - 5:.0f}" font-weight="{weight}">{escape(words)}</text>'


def bar(x: float, y: float, width: float, series: int) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{ROW - 2}" fill="{COLOURS[series]}"/>'


def draw(panels: Panels) -> str:
    """Each group is scaled to its own longest bar."""
    groups = next(iter(panels.values()))
    names = list(next(iter(groups.values())))
    group_height = len(names) * ROW + GAP
    width, height = MARGIN + LABEL_WIDTH + PANEL_WIDTH * len(panels), TOP + group_height * len(groups)
    parts = ['<rect width="100%" height="100%" fill="white"/>']
    for series, name in enumerate(names):
        left = MARGIN + LABEL_WIDTH + 120 * series
        parts += [bar(left, MARGIN, ROW - 2, series), text(left + ROW + 3, MARGIN, name)]
    for row, group in enumerate(groups):
        parts.append(text(MARGIN, TOP + row * group_height + (len(names) - 1) * ROW / 2, group))
    for column, (title, panel) in enumerate(panels.items()):
        left = MARGIN + LABEL_WIDTH + column * PANEL_WIDTH
        parts.append(text(left, TOP - ROW - 6, title, "bold"))
        for row, values in enumerate(panel.values()):
            for series, value in enumerate(values.values()):
                top, length = TOP + row * group_height + series * ROW, BAR_WIDTH * value / max(values.values())
                label = f"{value:.{0 if value >= 100 else 1}f}"
                parts += [bar(left, top, length, series), text(left + length + 5, top, label)]
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif"'
    return "\n".join([f'{head} font-size="12">', *parts, "</svg>\n"])
