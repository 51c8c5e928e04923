"""Finds C++ sources that can be joined into one, so that the headers which they share are parsed once."""

import re
from collections.abc import Iterable
from pathlib import Path

# clang-format starts each declaration of a namespace at the margin. A qualified name is declared elsewhere.
_DECLARED = re.compile(r"^(?:(?:struct|class|enum class|enum) (\w+)|\w[^({=\n]*?[ &*](\w+)(?:[({\[]| =|;))", re.M)
# These would change what the next source means.
_LEAKING = re.compile(r"^(#define|using namespace) ", re.M)


def declared_names(text: str) -> set[str]:
    """Near enough: a clash that this misses only costs a second run."""
    return {type_name or other for type_name, other in _DECLARED.findall(text)}


def batches_of(sources: Iterable[Path], most: int) -> list[list[Path]]:
    """Each batch has up to `most` sources, of which no two declare the same name."""
    alone: list[list[Path]] = []
    shared: list[tuple[list[Path], set[str]]] = []
    for source in sources:
        text = source.read_text(encoding="utf-8")
        if _LEAKING.search(text):
            alone.append([source])
            continue
        names = declared_names(text)
        for batch, taken in shared:
            if len(batch) < most and taken.isdisjoint(names):
                batch.append(source)
                taken.update(names)
                break
        else:
            shared.append(([source], names))
    return alone + [batch for batch, _ in shared]
