"""Draws a part of the demo's output, which it reads from standard input, as an SVG of a terminal."""

from __future__ import annotations

import sys
from html import escape

# How the headings begin of the parts that are drawn.
PARTS = ("A manifest becomes", "A job runs", "kubectl lizard goes inside")
FONT_SIZE, COLUMN_WIDTH, LINE_HEIGHT, MARGIN = 14, 8.5, 19, 20
BACKGROUND, HEADING, COMMAND, OUTPUT = "#14181f", "#7ee787", "#79c0ff", "#d6dde6"


def excerpt(output: str) -> list[str]:
    parts = [f"==> {part}".rstrip() for part in output.split("\n==> ") if part.startswith(PARTS)]
    if len(parts) != len(PARTS) or "NOT RUN" in output:
        sys.exit(f"the picture needs a demo that runs commands, and that has these parts: {', '.join(PARTS)}")
    return "\n\n".join(["$ ./dev demo", *parts]).splitlines()


def colour(line: str) -> str:
    if line.startswith("==> "):
        return HEADING
    return COMMAND if line.lstrip().startswith("$ ") else OUTPUT


def picture(lines: list[str]) -> str:
    width = round(COLUMN_WIDTH * max(map(len, lines))) + 2 * MARGIN
    height = LINE_HEIGHT * len(lines) + 2 * MARGIN
    texts = [
        f'<text x="{MARGIN}" y="{MARGIN + FONT_SIZE + LINE_HEIGHT * number}" fill="{colour(line)}"'
        f' xml:space="preserve">{escape(line, quote=False)}</text>'
        for number, line in enumerate(lines)
        if line.strip()
    ]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"',
            f'  font-family="Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="{FONT_SIZE}">',
            "<!-- Made by ./dev picture. -->",
            f'<rect width="{width}" height="{height}" rx="8" fill="{BACKGROUND}"/>',
            *texts,
            "</svg>",
        ]
    )


if __name__ == "__main__":
    print(picture(excerpt(sys.stdin.read())))
