"""Installs conda-forge packages, with all that they depend on, into .envs/NAME, and prints that folder."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

from tools.environments import ENVIRONMENTS, ROOT, locked

PACKAGES = {
    "hiprtc": ["hip-runtime-amd >=6.3,<8"],
    "clang": ["clangxx >=19", "compiler-rt", "llvm-tools"],
}


def prefix_of(name: str) -> Path:
    subprocess.run([sys.executable, "-m", "tools.conda", name], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    return ENVIRONMENTS / name


async def install(prefix: Path, specs: list[str]) -> None:
    import rattler

    with locked(prefix):
        if not (prefix / "installed").exists():
            records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
            await rattler.install(records, prefix, show_progress=False)
            (prefix / "installed").touch()


if __name__ == "__main__":
    asyncio.run(install(ENVIRONMENTS / sys.argv[1], PACKAGES[sys.argv[1]]))
    print(ENVIRONMENTS / sys.argv[1], flush=True)
    # rattler's threads can crash an interpreter that is shutting down, so it is not shut down.
    os._exit(0)
