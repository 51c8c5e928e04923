"""Creates the virtual environment described by requirements/NAME.txt, unless it is up to date.

`dev` lives in .venv and every other one in .envs/NAME. Only the standard library is used, as this runs before any
environment exists.
"""

import argparse
import contextlib
import fcntl
import hashlib
import os
import subprocess
import sys
import venv
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
REQUIREMENTS = ROOT / "requirements"
ENVIRONMENTS = ROOT / ".envs"


def python_of(name: str) -> Path:
    """The interpreter of a named environment, which is created or completed first if need be."""
    sources = [REQUIREMENTS / f"{name}.txt"]
    folder = ENVIRONMENTS / name
    options = []
    if name == "dev":
        sources.append(ROOT / "pyproject.toml")
        folder = ROOT / ".venv"
        options = ["--extra=cpu"]
    # Resolved, so that checkouts which link to one environment never write their own paths into it.
    folder = folder.resolve()
    python = folder / "bin" / "python"
    stamp = folder / "requirements.sha256"
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()

    with locked(folder):
        if python.exists() and stamp.exists() and stamp.read_text() == digest:
            return python
        print(f"Setting up the {name} environment", file=sys.stderr)
        if not python.exists():
            venv.create(folder, symlinks=True, with_pip=name == "dev")
        _install(python, [*options, *(f"--requirement={source}" for source in sources)])
        stamp.write_text(digest)
    return python


def _install(python: Path, arguments: list[str]) -> None:
    # uv hard-links packages from its cache, so a second environment with PyTorch costs seconds and no disk.
    command = [str(_uv()), "pip", "install", "--quiet", f"--python={python}", *arguments]
    # A mirror can take minutes to start sending a large wheel.
    subprocess.run(command, check=True, stdout=sys.stderr, env={"UV_HTTP_TIMEOUT": "300", **os.environ})


def _uv() -> Path:
    folder = (ENVIRONMENTS / "uv").resolve()
    program = folder / "bin" / "uv"
    with locked(folder):
        if not program.exists():
            venv.create(folder, symlinks=True, with_pip=True)
            command = [str(folder / "bin" / "python"), "-m", "pip", "install", "--quiet", "uv"]
            subprocess.run(command, check=True, stdout=sys.stderr)
    return program


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "setup.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=sorted(path.stem for path in REQUIREMENTS.glob("*.txt")))
    name = parser.parse_args().name
    try:
        python_of(name)
    except subprocess.CalledProcessError:
        sys.exit(f"Could not set up the {name} environment; the installer's message is above.")


if __name__ == "__main__":
    main()
