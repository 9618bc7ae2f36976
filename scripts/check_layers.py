"""Checks that dependencies point one way: between the workspace's crates, and between the modules of each.

A crate may depend only on those that the arrows in `LAYERS` lead to. Inside a crate, a module's own file and its
children may form no circle, where a child that is a folder counts as one with all that is in it. A circle of files
anywhere in the crate is such a circle in the innermost module that holds them all.

Usage: check_layers.py [WORKSPACE]
"""

from __future__ import annotations

import json
import subprocess
import sys
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rust_imports import Names, Use, uses_between_files

# Each crate's folder, and the crates right below it. Nothing is above the simulation.
LAYERS: dict[str, list[str]] = {
    "client": [],
    "crds": [],
    "kubeconfig": [],
    "daemon": ["kubeconfig"],
    "emulator": [],
    "guest": ["client"],
    "gateway": ["crds", "daemon", "guest"],
    "cli": ["gateway"],
    "operator/runtime": ["daemon"],
    "operator/controllers": ["crds", "guest", "operator/runtime"],
    "operator": ["gateway", "operator/controllers"],
    "tests": ["client", "crds", "emulator"],
    "tests/simulation": ["operator/controllers"],
}
# Any crate's tests may run against it.
TEST_DOUBLE = "emulator"
MOST_EXAMPLES = 3

Package = dict[str, Any]
# For each module, the modules that it uses, and where.
Graph = dict[Names, dict[Names, list[Use]]]


def below(crate: str) -> set[str]:
    return {lower for nearest in LAYERS[crate] for lower in (nearest, *below(nearest))}


def wrong_dependencies(package: Package, workspace: Path) -> Iterator[str]:
    """Looks at direct dependencies only: what is below an allowed one is allowed too, and is checked in its turn."""
    crate = Path(package["manifest_path"]).parent.relative_to(workspace).as_posix()
    if crate not in LAYERS:
        yield f"the crate {crate} has no layer: add it to LAYERS in scripts/check_layers.py"
        return
    for dependency in package["dependencies"]:
        if "path" not in dependency:
            continue
        other = Path(dependency["path"]).relative_to(workspace).as_posix()
        is_for_tests = dependency["kind"] == "dev" and other in (TEST_DOUBLE, crate)
        if other not in below(crate) and not is_for_tests:
            allowed = ", ".join(sorted(below(crate))) or "no other crate"
            yield f"wrong dependency: {crate} -> {other}. {crate} may depend on {allowed}"


def graphs_by_parent(root_file: Path) -> list[Graph]:
    """For each module, the uses among its own file and its children."""
    graphs: dict[Names, Graph] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for use in uses_between_files(root_file):
        user, definer = use.user.file_module, use.definer.file_module
        shared = 0
        while shared < min(len(user), len(definer)) and user[shared] == definer[shared]:
            shared += 1
        graphs[user[:shared]][user[: shared + 1]][definer[: shared + 1]].append(use)
    return [graphs[parent] for parent in sorted(graphs)]


def shortest_circle(graph: Graph) -> list[Names]:
    """Its modules in order, with the first again at the end. Empty if there is no circle."""
    circles = []
    for start in sorted(graph):
        paths, seen = deque([[start]]), {start}
        while paths:
            path = paths.popleft()
            used = graph.get(path[-1], {})
            if start in used:
                circles.append([*path, start])
                break
            paths.extend([*path, module] for module in sorted(used) if module not in seen)
            seen.update(used)
    return min(circles, key=len, default=[])


def circles(root_file: Path, workspace: Path) -> Iterator[str]:
    for graph in graphs_by_parent(root_file):
        while circle := shortest_circle(graph):
            names = " -> ".join("::".join(module) or "crate" for module in circle)
            lines = [f"circle in {root_file.relative_to(workspace)}: {names}"]
            edges = list(zip(circle, circle[1:]))
            for user, definer in edges:
                lines += examples(graph[user][definer], workspace)
            yield "\n".join(lines)
            # Without its least used edge this circle is gone, and the next one shows.
            user, definer = min(edges, key=lambda edge: len(graph[edge[0]][edge[1]]))
            del graph[user][definer]


def examples(uses: list[Use], workspace: Path) -> list[str]:
    first_by_item: dict[tuple[Path, str], Use] = {}
    for use in uses:
        first_by_item.setdefault((use.definer.file, use.path[-1]), use)
    return [
        f"  {use.user.file.relative_to(workspace)}:{use.line} uses {'::'.join(use.path)}"
        f" of {use.definer.file.relative_to(workspace)}"
        for use in list(first_by_item.values())[:MOST_EXAMPLES]
    ]


def problems(workspace: Path) -> Iterator[str]:
    command = ["cargo", "metadata", "--no-deps", "--offline", "--format-version=1"]
    metadata = json.loads(subprocess.run(command, cwd=workspace, check=True, stdout=subprocess.PIPE).stdout)
    for package in metadata["packages"]:
        yield from wrong_dependencies(package, workspace)
        for target in package["targets"]:
            if target["kind"] != ["test"]:
                yield from circles(Path(target["src_path"]), workspace)


def main() -> int:
    workspace = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else Path(__file__).resolve().parent.parent
    found = list(problems(workspace))
    for problem in found:
        print(problem, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
