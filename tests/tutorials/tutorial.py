"""Reads a tutorial: its commands, and what it says that they print.

Each block of `sh` is a step, and a block of `text` right after it is its output. A comment on the line before the
commands may say `exits with N`, or `may take a moment` for commands that change nothing and may be repeated.
"""

import re
from dataclasses import dataclass

NOT_ON_THE_DEMO = "**Not on the demo.**"
BLOCK = re.compile(r"^(?:<!-- (?P<note>[^\n]*) -->\n)?```(?P<language>\w*)\n(?P<text>.*?)^```\n", re.M | re.S)


@dataclass
class Step:
    line: int
    commands: str
    runs_on_the_demo: bool
    exit_code: int = 0
    may_repeat: bool = False
    output: str | None = None


def steps_of(page: str) -> list[Step]:
    if page.count("```") != 2 * len(BLOCK.findall(page)):
        raise ValueError("a block is indented or left open, so nothing would check it")
    steps, end = [], 0
    for block in BLOCK.finditer(page):
        prose, end = page[end : block.start()], block.end()
        line = page.count("\n", 0, block.start("text")) + 1
        if block["language"] == "text" and steps and not prose.strip():
            steps[-1].output = block["text"]
            continue
        if block["language"] != "sh":
            raise ValueError(f"line {line}: this block is neither commands nor their output, so nothing would check it")
        step = Step(line, block["text"], runs_on_the_demo=NOT_ON_THE_DEMO not in prose)
        if exits := re.fullmatch(r"exits with (\d+)", block["note"] or ""):
            step.exit_code = int(exits[1])
        elif block["note"] == "may take a moment":
            step.may_repeat = True
        elif block["note"]:
            raise ValueError(f"line {line}: unknown note {block['note']!r}")
        steps.append(step)
    return steps


def is_shown(printed: str, shown: str) -> bool:
    """Whether the two agree, apart from blank lines and the width of columns.

    `…` stands for any text in a line, or for any number of lines if it is alone on its own.
    """
    pattern = "".join(
        r"(?:.*\n)*?" if line == "…" else ".+".join(map(re.escape, line.split("…"))) + r"\n" for line in _lines(shown)
    )
    return re.fullmatch(pattern, "".join(f"{line}\n" for line in _lines(printed))) is not None


def _lines(text: str) -> list[str]:
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]
