"""Turns text that was written for a terminal into Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

# A code span, or what should be one: a flag, a variable, a URL, or a word with a wildcard or a <placeholder>.
CODE = re.compile(
    r"`[^`]*`|(?<![\w-])--[a-z](?:[\w=-]*\w)?|\b[A-Z]+(?:_[A-Z]+)+\b|\b[a-z0-9]+://\S*[\w/]|[^\s`]*[*<][^\s`]*[\w>]"
)


class SourceError(Exception):
    """A source lacks something that the reference needs. The message says what to add."""


def prose(text: str) -> str:
    """The text on one line, as a sentence, with whatever Markdown would mangle set as code."""
    line = CODE.sub(lambda match: match[0] if match[0].startswith("`") else f"`{match[0]}`", " ".join(text.split()))
    return line if not line or line.endswith((".", ":")) else f"{line}."


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "|" + "".join(f" {cell} |" if cell else " |" for cell in (cell.replace("|", "\\|") for cell in cells))

    return "\n".join([line(headings), "|" + "---|" * len(headings), *map(line, rows)])
