"""Checks that each folder of src/ includes only the layers that CMakeLists.txt says it uses, and that the
folders inside the largest layers depend one way.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from tools.environments import ROOT
from tools.includes import quoted_includes

# Folders that are built into something other than a layer's library.
FRONT_DOORS = {"python": ["cli"]}
# In the others, a registry lists the subfolders that build on it.
ORDERED_INSIDE = ["workflow", "flows"]


def allowed_layers(cmake_lists: str) -> dict[str, set[str]]:
    """For each layer: itself, and what it uses directly or through others."""
    calls = re.findall(r"^add_layer\((\w+)(?:\s+USES([\w\s]+))?\)", cmake_lists, re.MULTILINE)
    uses = FRONT_DOORS | {layer: used.split() for layer, used in calls}

    def reachable(layer: str) -> set[str]:
        return {layer}.union(*map(reachable, uses[layer]))

    return {layer: reachable(layer) for layer in uses}


def violations(root: Path) -> Iterator[str]:
    allowed = allowed_layers((root / "CMakeLists.txt").read_text(encoding="utf-8"))
    for path in sorted(path for suffix in ("cpp", "h") for path in root.glob(f"src/**/*.{suffix}")):
        shown = path.relative_to(root)
        layer = shown.parts[1]
        if layer not in allowed:
            yield f"{shown}: {layer} is not a layer in CMakeLists.txt"
            continue
        for line, name in quoted_includes(path):
            used = name.partition("/")[0]
            if used == "..":
                yield f'{shown}:{line}: name "{name}" by its path from src/'
            elif used in allowed and used not in allowed[layer]:
                yield f'{shown}:{line}: {layer} may not use {used}, but includes "{name}"'


def cycles(root: Path) -> Iterator[str]:
    for layer in ORDERED_INSIDE:
        folders: graphlib.TopologicalSorter[Path] = graphlib.TopologicalSorter()
        for path in sorted(path for suffix in ("cpp", "h") for path in root.glob(f"src/{layer}/**/*.{suffix}")):
            folder = path.parent.relative_to(root / "src")
            folders.add(folder, *{Path(name).parent for _, name in quoted_includes(path)} - {folder})
        try:
            folders.prepare()
        except graphlib.CycleError as cycle:
            yield "these folders include each other: " + " <- ".join(map(str, cycle.args[1]))


if __name__ == "__main__":
    sys.exit("\n".join([*violations(ROOT), *cycles(ROOT)]) or 0)
