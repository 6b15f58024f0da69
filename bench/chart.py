"""The ratios as an SVG bar chart, on a logarithmic axis so that a loss is as long as a gain."""
import math
from collections.abc import Sequence
from html import escape

from .report import ratio_text
from .results import Row

WIDTH, LABELS, MARGIN, TOP, ROW, BAR = 1100, 480, 210, 64, 32, 12
SERIES = ((("default",), "#1f6feb", "against the best peer on its defaults"),
          (("default", "tuned"), "#e8912d", "against the best peer of all that ran"))


def _text(x: float, y: float, text: str, anchor: str = "start", size: int = 12) -> str:
    return (f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" font-size="{size}">'
            f"{escape(text)}</text>")


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def chart(all_rows: Sequence[Row]) -> str:
    rows = [row for row in all_rows if row.sound and row.best("default", "tuned")]
    bars = [(TOP + ROW * index + BAR * place, row, best, colour)
            for index, row in enumerate(rows) for place, (roles, colour, _) in enumerate(SERIES)
            if (best := row.best(*roles))]
    powers = [math.log2(max(row.ratio(best), 1 / 64)) for _, row, best, _ in bars]
    least, most = math.floor(min([-1, *powers])), math.ceil(max([1, *powers]))
    height = TOP + ROW * len(rows) + 8

    def x(power: float) -> float:
        return LABELS + (power - least) / (most - least) * (WIDTH - LABELS - MARGIN)

    parts = [_box(0, 0, WIDTH, height, "#fff"), _text(12, 24, "Hawser's speed-up", size=16)]
    for place, (_, colour, meaning) in enumerate(SERIES):
        left = LABELS + 290 * place
        parts += [_box(left, 14, BAR, BAR, colour), _text(left + 18, 24, meaning)]
    for power in range(least, most + 1):
        parts += [_box(x(power), TOP - 8, 1, height - TOP, "#ddd" if power else "#333"),
                  _text(x(power), TOP - 14, f"{2.0 ** power:g}×", "middle")]
    for index, row in enumerate(rows):
        parts.append(_text(LABELS - 10, TOP + ROW * index + 16, f"{row.title} ({row.link})", "end"))
    for (y, row, best, colour), value in zip(bars, powers):
        start, end = sorted([x(0), x(value)])
        parts += [_box(start, y, end - start, BAR - 1, colour),
                  _text(end + 5, y + 9, f"{ratio_text(row, best)} {best.name}", size=10)]
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" '
                      'font-family="sans-serif" fill="#222">', *parts, "</svg>\n"])
