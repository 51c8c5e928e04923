"""Finds the project's C++ files and what they include."""

import re
from pathlib import Path

from tools.environments import ROOT

_QUOTED_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"]+)"', re.MULTILINE)


def quoted_includes(path: Path) -> list[tuple[int, str]]:
    """The line number and name of each `#include "..."`, whatever conditions surround it."""
    text = path.read_text(encoding="utf-8")
    return [(text.count("\n", 0, match.start()) + 1, match[1]) for match in _QUOTED_INCLUDE.finditer(text)]


def project_files_of(source: Path, include_folders: list[Path]) -> set[Path]:
    """The source, and every file of the project that it includes, directly or not."""
    found = {source}
    pending = [source]
    while pending:
        path = pending.pop()
        for _, name in quoted_includes(path):
            for folder in [path.parent, *include_folders]:
                header = (folder / name).resolve()
                if header not in found and header.is_relative_to(ROOT) and header.is_file():
                    found.add(header)
                    pending.append(header)
    return found
