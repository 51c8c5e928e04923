"""Virtual environments for outside clients whose requirements clash with those of the tests."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def python_of(name: str) -> Path:
    """The interpreter of the environment that requirements/NAME.txt describes, created on first use."""
    subprocess.run([sys.executable, ROOT / "tools" / "environments.py", name], check=True)
    return ROOT / ".envs" / name / "bin" / "python"
