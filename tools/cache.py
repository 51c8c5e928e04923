"""Where development tools keep results: outside the checkout, so that every clone shares them."""

import os
from pathlib import Path


def cache_folder(name: str) -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "burnish-dev" / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder
