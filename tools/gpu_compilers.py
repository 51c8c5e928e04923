"""Installs NVRTC and hipRTC where they are missing, and prints the folders to put in BURNISH_GPU_LIBRARIES."""

import asyncio
import ctypes
import os
import subprocess
import sys
from pathlib import Path

from tools.environments import ENVIRONMENTS, ROOT, locked, python_of

HIP_PACKAGE = "hip-runtime-amd >=6.3,<8"


def is_installed(*names: str) -> bool:
    for name in names:
        try:
            ctypes.CDLL(name)
        except OSError:
            continue
        return True
    return False


def library_folders() -> list[Path]:
    """Empty where the system has both."""
    program = [sys.executable, "-m", "tools.gpu_compilers"]
    printed = subprocess.run(program, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
    return [Path(folder) for folder in printed.split(os.pathsep) if folder]


def install_nvrtc() -> Path:
    return next(python_of("nvrtc").parents[1].glob("lib/*/site-packages/nvidia/*/lib/libnvrtc.so.*")).parent


async def install_hiprtc() -> Path:
    import rattler

    prefix = ENVIRONMENTS / "hiprtc"
    with locked(prefix):
        if not (prefix / "installed").exists():
            machine = rattler.VirtualPackage.detect()
            records = await rattler.solve(["conda-forge"], [HIP_PACKAGE], virtual_packages=machine)
            await rattler.install(records, prefix, show_progress=False)
            (prefix / "installed").touch()
    return prefix / "lib"


if __name__ == "__main__":
    folders = []
    if not is_installed("libnvrtc.so.13", "libnvrtc.so.12"):
        folders.append(install_nvrtc())
    if not is_installed("libhiprtc.so.7", "libhiprtc.so.6"):
        folders.append(asyncio.run(install_hiprtc()))
    print(os.pathsep.join(map(str, folders)), flush=True)
    # rattler's threads can crash an interpreter that is shutting down, so it is not shut down.
    os._exit(0)
