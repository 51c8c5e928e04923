"""This machine's limits, and the least time that they allow a workload."""

import hashlib
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from benchmarks.machine import CORES, FEATURES
from tools.environments import ROOT

# Each precision's arithmetic, and the size of its weights against fp32's.
PRECISIONS = {
    "fp32": ("fp32", 1),
    "fp16": ("fp32", 1 / 2),
    "bf16": ("bf16", 1 / 2),
    "int8": ("int8", 1 / 4),
    "int4": ("int8", 1 / 8),
}


@dataclass(frozen=True)
class Cost:
    """What one call cannot avoid, in fp32."""

    flops: int
    bytes_read: int


@dataclass(frozen=True)
class Bound:
    seconds: float
    flops: int
    description: str


@dataclass
class Limits:
    """The best rates seen so far. A busy moment lowers a reading, and would flatter the row beside it."""

    working_set_bytes: int
    """Bandwidth is measured on as many bytes as the model has, since a large cache holds part of a small model."""
    precision: str = "fp32"
    """As if all weights and arithmetic were in it."""
    flops_per_second: float = 0
    bytes_per_second: float = 0

    def measure(self) -> None:
        arithmetic, size = PRECISIONS[self.precision]
        command = [str(_program()), str(CORES), str(int(self.working_set_bytes * size)), arithmetic]
        flops, bandwidth = map(float, subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split())
        self.flops_per_second = max(self.flops_per_second, flops)
        self.bytes_per_second = max(self.bytes_per_second, bandwidth)

    def bound(self, calls: list[Cost]) -> Bound:
        """Each call takes the longer of its arithmetic and its reading, as if the two overlapped perfectly."""
        peak, size = PRECISIONS[self.precision]
        arithmetic = [call.flops / self.flops_per_second for call in calls]
        reading = [call.bytes_read * size / self.bytes_per_second for call in calls]
        binding = "arithmetic" if sum(arithmetic) >= sum(reading) else "reading the weights"
        peaks = f"{self.flops_per_second / 1e9:.0f} GFLOP/s in {peak} and {self.bytes_per_second / 1e9:.1f} GB/s"
        return Bound(
            seconds=sum(map(max, arithmetic, reading)),
            flops=sum(call.flops for call in calls),
            description=f"{binding}; {CORES} cores reach {peaks}",
        )


def _program() -> Path:
    source = Path(__file__).with_suffix(".cpp")
    # The name covers the CPU's features, because the checkout may move to another machine.
    features = " ".join(sorted(FEATURES)).encode()
    program = ROOT / "build" / f"limits-{hashlib.sha256(source.read_bytes() + features).hexdigest()[:12]}"
    if not program.exists():
        program.parent.mkdir(exist_ok=True)
        flags = ["-std=c++20", "-O2", "-march=native", "-ffp-contract=fast", "-pthread"]
        subprocess.run([os.environ.get("CXX", "c++"), *flags, source, "-o", program], check=True)
    return program
