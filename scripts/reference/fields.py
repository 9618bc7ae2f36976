"""A table of each kind's spec, and one of its status, from the CRDs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from .markdown import SourceError, prose, table

Schema = dict[str, Any]
Row = tuple[str, str, str]

# How the description begins of a Pod's field that is in the schema only to give a helpful error.
REFUSED = "Always refused"


@dataclass(frozen=True)
class Place:
    """Where a field is described. An empty path is the whole of `part`, which is `spec` or `status`."""

    kind: str
    part: str
    path: str = ""

    def child(self, name: str) -> Place:
        return Place(self.kind, self.part, f"{self.path}.{name}" if self.path else name)

    def named_from(self, other: Place) -> str:
        if (self.kind, self.part) == (other.kind, other.part):
            return f"`{self.path}`"
        page = re.sub(r"(?<=.)([A-Z])", r"-\1", self.kind).lower()
        heading = "fields" if self.part == "spec" else "status"
        name = f"{self.part}.{self.path}".rstrip(".")
        return f"[a {self.kind}'s `{name}`]({page}.md#{heading})"


class Tables:
    """Describes each group of fields once, and points there wherever the group comes again."""

    def __init__(self) -> None:
        self._described: dict[str, Place] = {}

    def of(self, place: Place, schema: Schema) -> str:
        self._described.setdefault(outline(schema), place)
        rows = list(self._rows(place, schema))
        refused = [name for name, _, meaning in rows if meaning.startswith(REFUSED)]
        paragraphs = [
            prose(schema["description"]),
            table(("Field", "Type", "Meaning"), (row for row in rows if row[0] not in refused)),
        ]
        if refused:
            paragraphs.append(
                f"These fields of a Pod are refused, and the error says what to write: {', '.join(refused)}."
            )
        return "\n\n".join(paragraphs)

    def _rows(self, parent: Place, schema: Schema) -> Iterator[Row]:
        for name, field in schema["properties"].items():
            place = parent.child(name)
            if "description" not in field:
                raise SourceError(f"give {place.part}.{place.path} of {place.kind} a doc comment")
            kind, meaning = type_of(field), prose(field["description"])
            if place.part == "spec" and name in schema.get("required", ()):
                kind += " (required)"
            inner = field.get("items", field)
            if name == "conditions":
                yield f"`{name}`", kind, f"{meaning} See [Conditions and reasons](../reasons.md)."
            elif "properties" not in inner or is_reference(inner):
                yield f"`{place.path}`", kind, meaning
            elif first := self._described.get(outline(inner)):
                yield f"`{place.path}`", kind, f"{meaning} It has the fields of {first.named_from(place)}."
            else:
                self._described[outline(inner)] = place
                yield f"`{place.path}`", kind, meaning
                yield from self._rows(parent.child(f"{name}[]") if "items" in field else place, inner)


def outline(schema: Schema) -> str:
    """What two groups of fields must share for one description to serve both."""
    fields = schema.get("items", schema).get("properties", {})
    return repr([(name, field.get("description"), outline(field)) for name, field in fields.items()])


def is_reference(schema: Schema) -> bool:
    return list(schema.get("properties", ())) == ["name"]


def type_of(field: Schema) -> str:
    if "enum" in field:
        return ", ".join(f"`{value}`" for value in field["enum"] if value is not None)
    if is_reference(field):
        return "`{name}`"
    if "additionalProperties" in field:
        return f"map of up to {field['maxProperties']:,}"
    if "items" in field:
        return f"list of up to {field['maxItems']:,}"
    # A larger maximum only keeps the number within its type.
    if field.get("maximum", 10**9) < 10**9:
        return f"{field.get('minimum', 0):.0f} to {field['maximum']:.0f}"
    # Durations and sizes are int-or-string only so that a bare number gets a helpful error.
    return str(field.get("type", "string"))


def parts(folder: Path) -> dict[str, str]:
    files = (yaml.safe_load_all(path.read_text(encoding="utf-8")) for path in sorted(folder.glob("*.yaml")))
    specs = [item["spec"] for file in files for item in file if item["kind"] == "CustomResourceDefinition"]
    schemas = {spec["names"]["kind"]: spec["versions"][0]["schema"]["openAPIV3Schema"]["properties"] for spec in specs}
    tables = Tables()
    # These two go first, so that the other kinds point to them for what they share.
    kinds = sorted(schemas, key=lambda kind: (kind != "Sandbox", kind != "SandboxTemplate"))
    return {
        f"{kind} {part}": tables.of(Place(kind, part), schemas[kind][part])
        for kind in kinds
        for part in ("spec", "status")
        if part in schemas[kind]
    }
