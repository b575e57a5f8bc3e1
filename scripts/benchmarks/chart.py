"""Draws how far ahead of the best peer schedd is, as SVG."""

import math
import statistics
from html import escape

from report import Row, number

WIDTH = 760
LABELS = 280
DECADE = 125
ROW = 26
TOP = 46
LEAST, MOST = 0.7, 3000


def x_of(ratio: float) -> int:
    return round(LABELS + DECADE * math.log10(min(max(ratio, LEAST), MOST) / LEAST))


def text(x: int, y: int, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def line(start: tuple[int, int], end: tuple[int, int], colour: str, width: int = 1) -> str:
    path = f"M{start[0]} {start[1]}L{end[0]} {end[1]}"
    return f'<path d="{path}" stroke="{colour}" stroke-width="{width}"/>'


def bar(row: Row, times: float, y: int) -> list[str]:
    ratio = statistics.median(row.ratios())
    colour, remark = ("#3b76b8", "") if row.is_met() else ("#d9822b", ", short of the target")
    return [
        text(LABELS - 8, y + 4, f"{row.target.label} ({row.best_peer[0].peer})", "end"),
        line((x_of(1), y), (x_of(ratio), y), colour, 14),
        line((x_of(times), y - 10), (x_of(times), y + 10), "#111", 2),
        text(x_of(max(ratio, times)) + 8, y + 4, number(ratio) + remark),
    ]


def chart_of(rows: list[Row]) -> str:
    aimed = [(row, row.target.times) for row in rows if row.best_peer and row.target.times]
    bottom = TOP + ROW * len(aimed)
    title = "Times better than the best peer, on a log scale. The black mark is the target."
    parts = [
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(WIDTH // 2, 20, title, "middle"),
    ]
    for power in (1, 10, 100, 1000):
        parts.append(line((x_of(power), TOP - 12), (x_of(power), bottom - 10), "#ccc"))
        parts.append(text(x_of(power), bottom + 6, number(power), "middle"))
    for position, (row, times) in enumerate(aimed):
        parts += bar(row, times, TOP + ROW * position)
    size = f'width="{WIDTH}" height="{bottom + 20}"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([opening, *parts, "</svg>", ""])
