"""Checks that each relative link in the README and the manual names a file, and a heading, that exists.

Links to other sites are not followed, so this needs no network. Anchors are made from headings as GitHub makes them.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

ROOT = Path(__file__).resolve().parent.parent

FENCE = re.compile(r"\s*(`{3,}|~{3,})")
HEADING = re.compile(r"#{1,6}\s+(.+)")
CODE_SPAN = re.compile(r"(`+).+?\1")
# The end of `[text](target)`, whose text may have begun on an earlier line, or a definition `[label]: target`.
LINK = re.compile(r"(?:\]\(|^\[[^\]]+\]:\s+)([^\s)]+)")
LINK_TARGET = re.compile(r"\]\([^)]*\)")


def prose_lines(page: Path) -> Iterator[tuple[int, str]]:
    """The lines outside code blocks, with their numbers."""
    open_fence = None
    for number, line in enumerate(page.read_text(encoding="utf-8").splitlines(), start=1):
        fence = FENCE.match(line)
        if open_fence:
            if fence and fence[1].startswith(open_fence):
                open_fence = None
        elif fence:
            open_fence = fence[1]
        else:
            yield number, line


@cache
def anchors(page: Path) -> set[str]:
    """The anchors of a page's headings. A heading that repeats gets `-1`, `-2` and so on."""
    found: set[str] = set()
    for _, line in prose_lines(page):
        if heading := HEADING.match(line):
            title = LINK_TARGET.sub("", heading[1]).strip().lower()
            slug = re.sub(r"[^\w\- ]", "", title).replace(" ", "-")
            anchor, repeats = slug, 0
            while anchor in found:
                repeats += 1
                anchor = f"{slug}-{repeats}"
            found.add(anchor)
    return found


def problem_with(link: str, page: Path) -> str | None:
    """Why a link on this page leads nowhere, if it does."""
    url = urlsplit(link)
    if url.scheme or url.netloc:
        return None
    target = (page.parent / unquote(url.path)).resolve() if url.path else page
    if not target.is_relative_to(ROOT):
        return "it leads out of the repository"
    if not target.exists():
        return f"there is no file {target.relative_to(ROOT)}"
    if url.fragment and target.suffix == ".md" and unquote(url.fragment) not in anchors(target):
        return f"{target.relative_to(ROOT)} has no such heading"
    return None


def main() -> int:
    status = 0
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.md")]):
        for number, line in prose_lines(page):
            for link in LINK.findall(CODE_SPAN.sub("", line)):
                if problem := problem_with(link, page):
                    print(f"{page.relative_to(ROOT)}:{number}: broken link {link}: {problem}", file=sys.stderr)
                    status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
