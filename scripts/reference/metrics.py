"""A table of the metrics, from the calls in the Rust sources that register them.

A scrape shows only the metrics that have a series, so it cannot be the source. This reads the code by its habits, and
tests/tests/e2e/monitoring/reference.rs checks the resulting names, types and labels against a real scrape.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from .markdown import SourceError, prose, table

NAME = re.compile(r'"(lizard_[a-z_]+)"')
HELP = re.compile(r'"([A-Z][^"]* [^"]*)"')
LABELS = re.compile(r'(?:&|_LABELS: [^=]*= )\[((?:\s*"\w+",?)+)\s*\]')
# Within a call that takes a name, its other arguments are strings, lists and identifiers.
REST_OF_CALL = re.compile(r'(?:"[^"]*"|[^()"])*')


def definition(identifier: str, before: str) -> str:
    """The last `let` of this name, which may be a closure that several metrics are made with."""
    statements: list[str] = re.findall(rf'let {identifier} =(?:"[^"]*"|[^;"])*;', before)
    return statements[-1] if statements else ""


def registered(source: str) -> Iterator[tuple[str, str, str, str]]:
    for name in NAME.finditer(source):
        before = source[: name.start()]
        function = re.findall(r"([\w:]+)\(", before)[-1]
        arguments = REST_OF_CALL.findall(source, name.end())[0]
        call = arguments + definition(function, before)
        help_text = HELP.search(call) or HELP.search(definition("help", before))
        if not help_text:
            raise SourceError(f"cannot find the help of {name[1]}: write it in the call that registers the metric")
        # Options are made apart from their metric where its labels are not all constant.
        labels = LABELS.search(source if function == "Opts::new" and "_LABELS: " in source else call)
        names = re.findall(r"\w+", labels[1]) if labels else []
        yield f"`{name[1]}`", type_of(name[1]), ", ".join(f"`{label}`" for label in names), prose(help_text[1])


def type_of(name: str) -> str:
    """By Prometheus' conventions for names."""
    if name.endswith("_total"):
        return "counter"
    return "histogram" if name.endswith("_duration_seconds") else "gauge"


def part(crates: list[Path]) -> str:
    files = (file for crate in crates for file in crate.rglob("*.rs") if "tests" not in file.relative_to(crate).parts)
    sources = (file.read_text(encoding="utf-8").split("#[cfg(test)]\nmod tests {")[0] for file in files)
    registering = (source for source in sources if re.search(r"prometheus::|lizard_daemon::.*metrics", source))
    rows = sorted((row for source in registering for row in registered(source)), key=lambda row: row[0].strip("`"))
    return table(("Metric", "Type", "Labels", "Meaning"), rows)
