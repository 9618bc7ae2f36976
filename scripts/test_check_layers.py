"""Runs the check of layers on made-up workspaces."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CHECK = Path(__file__).with_name("check_layers.py")
B_USES_A = "use crate::a::A; pub struct B(A); pub fn make() {}"


def check(crates: dict[str, list[str]], sources: dict[str, str], table: str = "dependencies") -> list[str]:
    """The first line of each problem. `crates` gives each folder's dependencies, and `sources` are the first's."""
    files = {"Cargo.toml": f'[workspace]\nresolver = "3"\nmembers = {json.dumps(list(crates))}\n'}
    for crate, dependencies in crates.items():
        lines = ["[package]", f'name = "{Path(crate).name}"', 'edition = "2024"', f"[{table}]"]
        lines += [f'{Path(other).name}.path = "{os.path.relpath(other, crate)}"' for other in dependencies]
        files |= {f"{crate}/Cargo.toml": "\n".join(lines), f"{crate}/src/lib.rs": ""}
    files |= {f"{next(iter(crates))}/src/{name}": text for name, text in sources.items()}
    with tempfile.TemporaryDirectory() as workspace:
        for name, text in files.items():
            Path(workspace, name).parent.mkdir(parents=True, exist_ok=True)
            Path(workspace, name).write_text(text)
        result = subprocess.run([sys.executable, "-B", CHECK, workspace], capture_output=True, text=True)
    assert result.returncode == bool(result.stderr), result
    return [line.split(". ")[0] for line in result.stderr.splitlines() if not line.startswith(" ")]


def circles(sources: dict[str, str]) -> list[str]:
    return [line.removeprefix("circle in client/src/lib.rs: ") for line in check({"client": []}, sources)]


class Crates(unittest.TestCase):
    def test_a_crate_may_depend_on_any_below_it(self) -> None:
        self.assertEqual(check({"cli": ["client", "gateway"], "gateway": ["client"], "client": []}, {}), [])

    def test_an_edge_against_the_arrows_is_named(self) -> None:
        for crate, other in [
            ("operator/runtime", "crds"),
            ("gateway", "operator/runtime"),
            ("emulator", "client"),
            ("tests", "tests/simulation"),
        ]:
            for table in ("dependencies", "dev-dependencies"):
                found = check({crate: [other], other: []}, {}, table)
                self.assertEqual(found, [f"wrong dependency: {crate} -> {other}"])

    def test_a_crate_cannot_be_reached_through_another(self) -> None:
        crates = {"operator/runtime": ["daemon"], "daemon": ["crds"], "crds": []}
        self.assertEqual(check(crates, {}), ["wrong dependency: daemon -> crds"])

    def test_only_tests_may_use_the_emulator(self) -> None:
        crates = {"client": ["emulator"], "emulator": []}
        self.assertEqual(check(crates, {}, "dev-dependencies"), [])
        self.assertEqual(check(crates, {}), ["wrong dependency: client -> emulator"])

    def test_a_new_crate_needs_a_layer(self) -> None:
        self.assertIn("the crate extra has no layer", check({"extra": []}, {})[0])


class Modules(unittest.TestCase):
    def circles_with(self, code_in_a: str) -> list[str]:
        root = "mod a; mod b; pub use b::B as Renamed; pub use self::b::*;"
        return circles({"lib.rs": root, "a.rs": f"{code_in_a}\npub struct A;", "b.rs": B_USES_A})

    def test_every_way_to_name_an_item_is_a_use(self) -> None:
        for code in [
            "use crate::b::B;",
            "use super::{a::{self as own,}, b::{B as _}};",
            "fn f() { crate::b::make() }",
            "use crate::b::{self}; fn f() { b::make() }",
            "use crate::Renamed;",
            "use crate::B;",
            "use super::*; fn f() { make() }",
            "pub use crate::b::B; fn f(b: B) {}",
            "mod inline { use super::super::b::B; }",
            '#[serde(default = "crate::b::make")] struct S;',
            "#[cfg(test)] fn f<X, Y>() {} use crate::b::B;",
            "const QUOTE: char = '\"'; fn f<'a>(b: &'a crate::b::B) { \"\"; }",
        ]:
            self.assertEqual(self.circles_with(code), ["a -> b -> a"], code)

    def test_what_is_no_use(self) -> None:
        for code in [
            "pub use crate::b::B;",
            "use super::*; fn f(make: u8) { x.make() }",
            "#[cfg(test)] mod tests { use crate::b::B; }",
            "#[cfg(test)] mod missing_file;",
            '/// [`crate::b::B`]\nconst TEXT: &str = r#"" crate::b::B"#;',
            "use other_crate::b::B;",
        ]:
            self.assertEqual(self.circles_with(code), [], code)

    def test_a_circle_may_pass_through_other_files(self) -> None:
        sources = {"lib.rs": "mod a; mod b; mod c;", "a.rs": "pub struct A(crate::c::C);", "b.rs": B_USES_A}
        self.assertEqual(circles({**sources, "c.rs": "pub struct C(crate::b::B);"}), ["a -> c -> b -> a"])

    def test_a_child_may_use_its_parent_unless_the_parent_uses_it(self) -> None:
        child = {"child.rs": "use super::Shared; pub fn run() {}"}
        self.assertEqual(circles({"lib.rs": "mod child; pub use child::run; struct Shared;", **child}), [])
        parent = "mod child; struct Shared; fn main() { child::run() }"
        self.assertEqual(circles({"lib.rs": parent, **child}), ["crate -> child -> crate"])

    def test_folders_form_a_circle_even_if_their_files_do_not(self) -> None:
        sources = {
            "lib.rs": "mod outer;",
            "outer/mod.rs": "mod a; mod b;",
            "outer/a/mod.rs": "pub mod high; pub mod low;",
            "outer/a/high.rs": "use crate::outer::b::B;",
            "outer/a/low.rs": "pub struct Low;",
            "outer/b.rs": "mod inner; pub use inner::B;",
            "outer/b/inner.rs": "pub struct B(crate::outer::a::low::Low);",
        }
        self.assertEqual(circles(sources), ["outer::a -> outer::b -> outer::a"])


if __name__ == "__main__":
    unittest.main()
