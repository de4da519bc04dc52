"""Draws docs/performance.svg from the first table of docs/performance.md: python benches/chart.py"""

from __future__ import annotations

import math
from pathlib import Path
from xml.sax.saxutils import escape

PAGE = Path(__file__).parents[1] / "docs/performance.md"
LEFT = 260
TOP = 50
ROW = 24
DECADE = 115
LEAST = -3
#: The table's columns, with their names in the legend and their colours.
SERIES = {"Floor": ("floor", "#999999"), "Seconds": ("tallix", "#0072b2"), "SPU, seconds": ("SPU", "#d55e00")}


def place(seconds: float) -> float:
    return round(LEFT + (math.log10(seconds) - LEAST) * DECADE, 1)


def main() -> None:
    table = next(block for block in PAGE.read_text().split("\n\n") if block.startswith("| Workload"))
    header, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in table.splitlines())
    bottom = TOP + ROW * len(rows)
    marks = ['<rect width="100%" height="100%" fill="white"/>']
    for seconds in (10.0**power for power in range(LEAST, 3)):
        marks.append(f'<path d="M{place(seconds)} {TOP - 14}V{bottom - 10}" stroke="#dddddd"/>')
        marks.append(f'<text x="{place(seconds)}" y="{bottom + 6}" text-anchor="middle">{seconds:g} s</text>')
    for index, (name, colour) in enumerate(SERIES.values()):
        marks.append(f'<text x="{LEFT + 80 * index}" y="22" fill="{colour}">● {name}</text>')
    for index, row in enumerate(rows):
        y = TOP + ROW * index
        places = [place(float(row[header.index(column)])) for column in SERIES]
        marks.append(f'<text x="{LEFT - 12}" y="{y + 4}" text-anchor="end">{escape(row[0])}</text>')
        marks.append(f'<path d="M{min(places)} {y}H{max(places)}" stroke="#bbbbbb"/>')
        marks += [
            f'<circle cx="{x}" cy="{y}" r="5" fill="{colour}"/>'
            for x, (_, colour) in zip(places, SERIES.values(), strict=True)
        ]
    size = f'width="{place(100) + 30:.0f}" height="{bottom + 20}" font-family="sans-serif" font-size="13"'
    PAGE.with_suffix(".svg").write_text(
        "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *marks, "</svg>\n"])
    )


if __name__ == "__main__":
    main()
