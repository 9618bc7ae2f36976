"""Rewrites the generated parts of the pages in docs/reference, or with --check fails if one is out of date.

A page takes a part by its name, and keeps its own prose around it:

    <!-- Made by ./dev generate: Volume spec -->
    <!-- End of the generated part -->
"""

from __future__ import annotations

import argparse
import difflib
import re
import sys
from pathlib import Path

from reference import commands, fields, metrics, values
from reference.markdown import SourceError

ROOT = Path(__file__).resolve().parent.parent
PART = re.compile(r"(<!-- Made by \./dev generate: ([^\n]+) -->\n).*?(<!-- End of the generated part -->)", re.DOTALL)


def all_parts(binaries: Path) -> dict[str, str]:
    programs = ("lizard-operator", "kubectl-lizard", "lizard-emulator")
    return {
        **fields.parts(ROOT / "crds"),
        **{program: commands.part(binaries / program) for program in programs},
        "chart values": values.part(ROOT / "charts/lizard-operator/values.yaml"),
        "metrics": metrics.part([ROOT / crate for crate in ("operator", "gateway", "daemon")]),
    }


def filled_pages(parts: dict[str, str]) -> dict[Path, str]:
    """Every part has to be on a page, so that a new kind cannot be left out of the manual."""
    pages = {page: page.read_text(encoding="utf-8") for page in sorted((ROOT / "docs/reference").glob("*.md"))}
    wanted = {match[2] for text in pages.values() for match in PART.finditer(text)}
    if unknown := wanted - parts.keys():
        raise SourceError(f"a page asks for {sorted(unknown)}, but the parts are {sorted(parts)}")
    if unused := parts.keys() - wanted:
        raise SourceError(f"no page in docs/reference has the parts {sorted(unused)}\n\n{__doc__}")
    return {
        page: PART.sub(lambda match: f"{match[1]}\n{parts[match[2]]}\n\n{match[3]}", text)
        for page, text in pages.items()
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binaries", type=Path, help="the folder with the built programs, such as target/debug")
    parser.add_argument("--check", action="store_true", help="write nothing")
    options = parser.parse_args()

    status = 0
    for page, new in filled_pages(all_parts(options.binaries)).items():
        old, name = page.read_text(encoding="utf-8"), str(page.relative_to(ROOT))
        if new == old:
            continue
        if options.check:
            sys.stderr.writelines(difflib.unified_diff(old.splitlines(True), new.splitlines(True), name, name, n=0))
            print(f"{name} is out of date: run ./dev generate", file=sys.stderr)
            status = 1
        else:
            page.write_text(new, encoding="utf-8")
    return status


if __name__ == "__main__":
    try:
        sys.exit(main())
    except SourceError as error:
        sys.exit(f"cannot generate the reference: {error}")
