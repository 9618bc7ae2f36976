"""A table of the chart's values, from values.yaml and the comment above each."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from .markdown import SourceError, prose, table

KEY = re.compile(r"( *)([\w-]+):")
Key = tuple[str, ...]


def comments(text: str) -> dict[Key, str]:
    """The comment right above each key that has one. Indented lines in it are an example, and are left out."""
    found: dict[Key, str] = {}
    path: Key = ()
    lines: list[str] = []
    for line in text.splitlines():
        if line.lstrip().startswith("#"):
            lines.append(line.lstrip().removeprefix("#").removeprefix(" "))
            continue
        if key := KEY.match(line):
            path = (*path[: len(key[1]) // 2], key[2])
            if lines:
                found[path] = " ".join(words for words in lines if not words.startswith(" "))
        lines = []
    return found


def rows(values: dict[str, Any], parent: Key, described: dict[Key, str]) -> Iterator[tuple[str, str, str]]:
    """A map is one row, unless something inside it has a comment. Then everything inside it needs one."""
    for name, value in values.items():
        key = (*parent, name)
        title = f"`{'.'.join(key)}`"
        if any(other[: len(key)] == key and other != key for other in described):
            if key in described:
                yield title, "", prose(described[key])
            yield from rows(value, key, described)
        elif key in described:
            yield title, default(value), prose(described[key])
        else:
            raise SourceError(f"write a comment above {title} in the chart's values.yaml")


def default(value: object) -> str:
    if value in ("", [], {}):
        return ""
    text = yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=1000)
    return f"`{text.strip()[1:-1]}`"


def part(file: Path) -> str:
    text = file.read_text(encoding="utf-8")
    return table(("Value", "Default", "Meaning"), rows(yaml.safe_load(text), (), comments(text)))
