"""What this machine's CPU has."""

import os
from pathlib import Path


def _features() -> frozenset[str]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    listed = next((line for line in lines if line.startswith(("flags", "Features"))), "")
    return frozenset(listed.partition(":")[2].split())


CORES = len(os.sched_getaffinity(0))
FEATURES = _features()
HAS_BYTE_DOT_PRODUCT = bool(FEATURES & {"avx512_vnni", "avx_vnni", "asimddp"})
HAS_BF16 = "avx512_bf16" in FEATURES
