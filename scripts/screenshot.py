"""Draws a terminal session as SVG, for the README.

usage: scripts/demo 2>&1 | python3 scripts/screenshot.py >docs/demo.svg
"""
import sys
import textwrap
from html import escape

COLUMNS, COLUMN_PX, LINE_PX, MARGIN_PX = 100, 8, 18, 16
COLOURS = {"$": "#7ee787", "#": "#8b949e"}


def draw(session: str) -> str:
    lines = [(part, COLOURS.get(line[:1], "#e6edf3")) for line in session.strip().splitlines()
             for part in textwrap.wrap(line, COLUMNS, drop_whitespace=False) or [""]]
    width, height = COLUMNS * COLUMN_PX + 2 * MARGIN_PX, len(lines) * LINE_PX + 2 * MARGIN_PX
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="13">',
        f'<rect width="{width}" height="{height}" rx="8" fill="#0d1117"/>',
        *(f'<text x="{MARGIN_PX}" y="{MARGIN_PX + 13 + index * LINE_PX}" fill="{colour}" '
          f'xml:space="preserve">{escape(text)}</text>'
          for index, (text, colour) in enumerate(lines) if text),
        "</svg>"])


if __name__ == "__main__":
    print(draw(sys.stdin.read()))
