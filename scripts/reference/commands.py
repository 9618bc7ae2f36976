"""Every command and flag of a program, from its `--help`."""

from __future__ import annotations

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .markdown import SourceError, prose, table

SECTION = re.compile(r"^([A-Z][\w ]*):\n((?:(?: .*)?\n)*)", re.MULTILINE)
# An entry begins two columns in, or six if it is a flag with no short form. Its text is indented further.
ENTRY = re.compile(r"^(?: {2}| {6}(?=--))(\S+(?: \S+)*)(.*\n(?:(?: {7,}.*)?\n)*)", re.MULTILINE)
NOTE = re.compile(r" ?\[(default|env|possible values): ([^\]]*)\]")
CHOICE = re.compile(r"^ +- (\S+): +", re.MULTILINE)
# Defaults that describe what happens, and that cannot be typed.
NOT_VALUES = {"all", "nowhere"}
LEFT_OUT = {"-h, --help", "-V, --version", "help"}


@dataclass(frozen=True)
class Help:
    about: list[str]
    """Its paragraphs."""
    usage: str
    sections: dict[str, dict[str, str]]
    """By heading, the text of each command, argument or flag."""

    @property
    def name(self) -> str:
        return re.split(r" [\[<-]", self.usage)[0]


def read_help(*command: str) -> Help:
    # With no variables, since clap shows their values and wraps to COLUMNS.
    text = subprocess.run([*command, "--help"], env={}, capture_output=True, text=True, check=True).stdout
    about, found, rest = text.partition("\nUsage: ")
    if not found:
        raise SourceError(f"`{' '.join(command)} --help` has no line of usage")
    usage, _, body = rest.partition("\n")
    sections = {
        heading: {name: text for name, text in ENTRY.findall(entries) if name not in LEFT_OUT}
        for heading, entries in SECTION.findall(body)
        if heading != "Examples"
    }
    return Help(about.strip().split("\n\n"), usage, sections)


def without_notes(text: str) -> str:
    return NOTE.sub("", " ".join(text.split()))


def row(name: str, text: str) -> tuple[str, str, str]:
    notes = dict(NOTE.findall(" ".join(text.split())))
    meaning, *choices = CHOICE.split(text)
    sentences = [prose(without_notes(meaning).removesuffix("Possible values:"))]
    sentences += [f"`{value}`: {prose(without_notes(words))}" for value, words in zip(choices[::2], choices[1::2])]
    if notes.get("possible values", "true, false") != "true, false":
        sentences.append(f"One of {', '.join(f'`{value}`' for value in notes['possible values'].split(', '))}.")
    variable = notes.get("env", "").rstrip("=")
    # Nearly every flag of the operator has such a variable, so its page gives the rule.
    if variable and variable != "LIZARD_OPERATOR_" + re.split(r"[ \[]", name)[0][2:].upper().replace("-", "_"):
        sentences.append(f"Also set by `{variable}`.")
    default = notes.get("default", "")
    if " " in default or default in NOT_VALUES:
        default = prose(default).removesuffix(".")
    elif default:
        default = f"`{default}`"
    return f"`{name}`", default, " ".join(sentences).strip()


def flags(entries: dict[str, str]) -> list[str]:
    """A table, if there is anything to say. An argument such as NAME has no text, and the usage shows it."""
    rows = [cells for cells in (row(name, text) for name, text in entries.items()) if cells[2]]
    if any(default for _, default, _ in rows):
        return [table(("Argument", "Default", "Meaning"), rows)]
    return [table(("Argument", "Meaning"), ((name, meaning) for name, _, meaning in rows))] if rows else []


def entries_of(page: Help, skipping: set[str]) -> dict[str, str]:
    sections = (entries for heading, entries in page.sections.items() if heading != "Commands")
    return {name: text for entries in sections for name, text in entries.items() if name not in skipping}


def part(program: Path) -> str:
    root = read_help(str(program))
    shared = entries_of(root, skipping=set())
    pages = {name: read_help(str(program), name) for name in root.sections.get("Commands", {})}
    if not pages:
        return "\n\n".join(flags(shared))

    overview = ((f"[`{name}`](#{page.name.replace(' ', '-')})", prose(page.about[0])) for name, page in pages.items())
    paragraphs = [table(("Command", "What it does"), overview)]
    for page in pages.values():
        paragraphs += [f"### `{page.name}`", f"```text\n{page.usage}\n```", *map(prose, page.about[1:])]
        paragraphs += flags(entries_of(page, skipping=set(shared)))
    if shared:
        paragraphs += ["### Flags of every command", *flags(shared)]
    return "\n\n".join(paragraphs)
