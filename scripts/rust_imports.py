"""Finds which file of a Rust crate uses an item of which other file.

This reads tokens, and does not compile. It follows `use` declarations, re-exports and globs to the file that defines an
item. Declaring a module, importing a module's name and re-exporting are not uses. Test code is left out.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

Names = tuple[str, ...]

TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*|/\*.*?\*/)
      | [bc]?r(?P<hashes>\#*)".*?"(?P=hashes)
      | [bc]?"(?:\\.|[^"\\])*"
      | b?'(?:\\.[^']*|[^'\\])'
      | '?(?:r\#)?\w+
      | :: | \S""",
    re.DOTALL | re.VERBOSE,
)
IDENTIFIER = re.compile(r"(r#)?[^\W\d]\w*")
# As in `#[serde(with = "lenient::word")]`.
QUOTED_PATH = re.compile(r'"\w+(::\w+)+"')
DEFINING_KEYWORDS = {"const", "enum", "fn", "static", "struct", "trait", "type", "union"}
ITEM_KEYWORDS = DEFINING_KEYWORDS | {"impl", "let", "mod", "use"}
OPENING, CLOSING = {"(", "[", "{"}, {")", "]", "}"}


class Token(NamedTuple):
    text: str
    line: int


@dataclass(eq=False)
class Module:
    file: Path
    # The path from the crate's root to the module that is `file`. An inline module has that of the file it is in.
    file_module: Names
    # Where the files of its children are.
    folder: Path
    parent: Module | None
    children: dict[str, Module] = field(default_factory=dict)
    items: set[str] = field(default_factory=set)
    imports: dict[str, list[Names]] = field(default_factory=dict)
    globs: list[Names] = field(default_factory=list)
    # The paths that its code mentions, each with its line.
    mentions: list[tuple[Names, int]] = field(default_factory=list)


class Use(NamedTuple):
    """Code in `user` that mentions an item of `definer`."""

    user: Module
    line: int
    path: Names
    definer: Module


def tokenize(source: str) -> list[Token]:
    tokens, line, position = [], 1, 0
    for match in TOKEN.finditer(source):
        line += source.count("\n", position, match.start())
        position = match.start()
        if not match["comment"]:
            tokens.append(Token(match[0], line))
    return tokens


class Parser:
    """Fills in a module, and its children, from its tokens."""

    def __init__(self, module: Module, tokens: list[Token]) -> None:
        self.module, self.tokens, self.position = module, tokens, 0

    def peek(self, offset: int = 0) -> str:
        index = self.position + offset
        return self.tokens[index].text if 0 <= index < len(self.tokens) else ""

    def take(self) -> str:
        self.position += 1
        return self.peek(-1)

    def is_at(self, words: str) -> bool:
        return all(self.peek(offset) == word for offset, word in enumerate(words.split()))

    def take_group(self) -> list[Token]:
        """What stands between the bracket here and the one that closes it."""
        start, depth = self.position, 0
        while text := self.take():
            depth += (text in OPENING) - (text in CLOSING)
            if depth == 0:
                break
        return self.tokens[start + 1 : self.position - 1]

    def parse(self) -> None:
        depth = 0
        while (text := self.peek()) and not self.is_at("# ! [ cfg ( test ) ]"):
            if self.is_at("# [ cfg ( test ) ]") or self.is_at("# [ cfg ( all ( test ,"):
                self.skip_item()
            elif text == "pub":
                self.take()
                if self.peek() == "(":
                    self.take_group()
                if self.peek() == "use":
                    self.take()
                    self.parse_use_tree((), is_reexport=True)
            elif text == "use" and self.peek(1) != "<":
                self.take()
                self.parse_use_tree((), is_reexport=False)
            elif text == "mod" and self.peek(2) in (";", "{"):
                self.parse_child()
            elif self.is_at("macro_rules !"):
                self.module.items.add(self.peek(2))
                self.position += 3
            elif text in DEFINING_KEYWORDS and self.peek(1) not in DEFINING_KEYWORDS:
                self.take()
                if IDENTIFIER.fullmatch(self.peek()):
                    name = self.take()
                    if depth == 0:
                        self.module.items.add(name)
            elif IDENTIFIER.fullmatch(text):
                self.parse_mention()
            else:
                if self.peek(-1) == "=" and QUOTED_PATH.fullmatch(text):
                    self.mention(tuple(text.strip('"').split("::")))
                depth += (text in OPENING) - (text in CLOSING)
                self.take()

    def skip_item(self) -> None:
        """Skips an attribute and the item, statement, field or arm that it is on."""
        ends_at_comma = True
        while (text := self.peek()) and text not in CLOSING:
            if text in OPENING:
                self.take_group()
            else:
                self.take()
            if text in ITEM_KEYWORDS:
                ends_at_comma = False
            if text in ("{", ";") or (text == "," and ends_at_comma):
                return

    def parse_child(self) -> None:
        parent, name = self.module, self.peek(1)
        folder = parent.folder / name
        self.position += 2
        if self.peek() == "{":
            child = Module(parent.file, parent.file_module, folder, parent)
            tokens = self.take_group()
        else:
            file = folder / "mod.rs" if (folder / "mod.rs").exists() else parent.folder / f"{name}.rs"
            child = Module(file, (*parent.file_module, name), folder, parent)
            tokens = tokenize(file.read_text(encoding="utf-8"))
        parent.children[name] = child
        Parser(child, tokens).parse()

    def parse_use_tree(self, prefix: Names, is_reexport: bool) -> None:
        path = prefix
        while self.peek() in ("::", "$") or (IDENTIFIER.fullmatch(self.peek()) and self.peek() != "as"):
            segment = self.take()
            # A leading `::` stays, as a name that no module has: it says that the path is another crate's.
            if segment != "$" and (not path or segment not in ("::", "self")):
                path = (*path, segment)
        if self.peek() == "{":
            while self.take() in ("{", ",") and self.peek() != "}":
                self.parse_use_tree(path, is_reexport)
            if self.peek(-1) != "}":
                self.take()
            return
        if not is_reexport:
            self.mention(path)
        if self.peek() == "*":
            self.take()
            self.module.globs.append(path)
        elif self.peek() == "as":
            self.take()
            self.module.imports.setdefault(self.take(), []).append(path)
        elif path:
            self.module.imports.setdefault(path[-1], []).append(path)

    def parse_mention(self) -> None:
        is_member = self.peek(-1) == "::" or (self.peek(-1) == "." and self.peek(-2) != ".")
        path = [self.take()]
        while self.peek() == "::" and IDENTIFIER.fullmatch(self.peek(1)):
            self.take()
            path.append(self.take())
        is_variable = len(path) == 1 and path[0].islower() and self.peek() not in ("(", "!", "::")
        if not is_member and not is_variable:
            self.mention(tuple(path))

    def mention(self, path: Names) -> None:
        self.module.mentions.append((path, self.tokens[self.position - 1].line))


class Target(NamedTuple):
    """What a name stands for: `module` itself, or an item that it defines."""

    module: Module
    is_item: bool


# The names that are being looked up, since imports and globs may lead back to themselves.
Pending = frozenset[tuple[Module, str]]


def look_up(module: Module, name: str, pending: Pending) -> list[Target] | None:
    """All that `name` stands for in `module`: nothing if it is another crate's, and `None` if it is unknown."""
    targets = [Target(module.children[name], is_item=False)] if name in module.children else []
    if name in module.items:
        targets.append(Target(module, is_item=True))
    if (module, name) in pending:
        return targets or None
    pending |= {(module, name)}
    for path in module.imports.get(name, []):
        targets += resolve(module, path, pending)
    if targets or name in module.imports:
        return targets
    if (module, "*") not in pending:
        for glob in module.globs:
            for source in resolve(module, glob, pending | {(module, "*")}):
                found = None if source.is_item else look_up(source.module, name, pending)
                if found is not None:
                    return found
    return None


def resolve(module: Module, path: Names, pending: Pending = frozenset()) -> list[Target]:
    targets = [Target(module, is_item=False)]
    for index, name in enumerate(path):
        scopes = [target.module for target in targets if not target.is_item]
        if not scopes:
            # The rest of the path is a variant or an associated item.
            break
        scope = scopes[0]
        if name == "crate":
            while scope.parent:
                scope = scope.parent
            targets = [Target(scope, is_item=False)]
        elif name == "super":
            targets = [Target(scope.parent or scope, is_item=False)]
        elif name != "self":
            found = look_up(scope, name, pending)
            # The crate compiles, so a name that its module does not show is one that a macro defines there.
            is_from_macro = found is None and index > 0
            targets = [Target(scope, is_item=True)] if is_from_macro else found or []
    return targets


def descendants(module: Module) -> Iterator[Module]:
    yield module
    for child in module.children.values():
        yield from descendants(child)


def uses_between_files(root_file: Path) -> Iterator[Use]:
    """Every use of another file's item in the crate whose lib.rs or main.rs this is."""
    root = Module(root_file, (), root_file.parent, None)
    Parser(root, tokenize(root_file.read_text(encoding="utf-8"))).parse()
    for module in descendants(root):
        for path, line in module.mentions:
            for target in resolve(module, path):
                if target.is_item and target.module.file != module.file:
                    yield Use(module, line, path, target.module)
