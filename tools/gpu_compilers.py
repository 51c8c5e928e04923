"""NVRTC and hipRTC, for the tests that compile kernels."""

import ctypes
from pathlib import Path

from tools.conda import prefix_of
from tools.environments import python_of


def is_installed(*names: str) -> bool:
    for name in names:
        try:
            ctypes.CDLL(name)
        except OSError:
            continue
        return True
    return False


def library_folders() -> list[Path]:
    """Installs those that the system lacks, and gives the folders to put in BURNISH_GPU_LIBRARIES."""
    folders = []
    if not is_installed("libnvrtc.so.13", "libnvrtc.so.12"):
        packages = python_of("nvrtc").parents[1]
        folders.append(next(packages.glob("lib/*/site-packages/nvidia/*/lib/libnvrtc.so.*")).parent)
    if not is_installed("libhiprtc.so.7", "libhiprtc.so.6"):
        folders.append(prefix_of("hiprtc") / "lib")
    return folders
