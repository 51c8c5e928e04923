"""The rows that export a large decoder with no check, against copying its files."""

import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.processes import run_command
from benchmarks.rows import BURNISH, Result, Score
from tools.large_checkpoint import FIVE_GIGABYTES, SEVEN_BILLION, Shape, write_checkpoint

GOAL = 0.5
ROUNDS = 2
# Each copies the folder $1 to $2. cp would skip a sparse file's holes unread, and so time nothing.
DENSE_COPIES = {"cp": 'cp -r --reflink=never "$1" "$2"', "cp, synced": 'cp -r --reflink=never "$1" "$2" && sync "$2"/*'}
SPARSE_COPIES = {
    "dd": 'mkdir "$2" && cd "$1" && for name in *; do dd if="$name" of="$2/$name" bs=2M conv=sparse || exit; done'
}


@dataclass(frozen=True)
class LargeExportSuite:
    name: str
    shape: Shape
    dense: bool

    @property
    def rows(self) -> list[str]:
        return [f"{self.name}/export"]

    def measure(self, rows: list[str], scratch: Path) -> Iterator[Result]:
        source, output = scratch / "checkpoint", scratch / "output"
        write_checkpoint(source, self.shape, dense=self.dense)
        commands: dict[str, list[str | Path]] = {
            name: ["sh", "-c", script, "sh", source, output]
            for name, script in (DENSE_COPIES if self.dense else SPARSE_COPIES).items()
        }
        commands[BURNISH] = [sys.executable, "-m", "burnish", "export", source, output, "--no-check"]
        scores = [Score(name) for name in commands]
        for score in scores * ROUNDS:
            os.sync()
            usage = run_command(commands[score.contender])
            score.samples.append(usage.seconds)
            score.note = f"{usage.peak_private_bytes / 1e6:.0f} MB of private memory"
            shutil.rmtree(output)
        yield Result(rows[0], scores, GOAL)


LARGE_EXPORT_SUITES = [
    LargeExportSuite("neox-5gb", FIVE_GIGABYTES, dense=True),
    LargeExportSuite("neox-7b", SEVEN_BILLION, dense=False),
]
