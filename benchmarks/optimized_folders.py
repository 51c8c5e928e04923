"""What `optimize` writes for an encoder with its defaults. The folder is kept, so that a row can be run again alone."""

import hashlib
import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import burnish

from benchmarks.contenders import run_burnish
from benchmarks.encoder_models import Encoder
from benchmarks.machine import FEATURES
from tools.environments import ROOT


@dataclass(frozen=True)
class Optimized:
    folder: Path
    seconds: float
    report: dict[str, Any]
    by_this_build: bool

    @property
    def precision(self) -> str:
        return str(best_candidate(self.report)["precision"])

    @property
    def description(self) -> str:
        made = f"optimized in {self.seconds:.0f} s" if self.by_this_build else "OPTIMIZED BY ANOTHER BUILD"
        return f"{describe_best(self.report)}, {made}"


def optimize(encoder: Encoder) -> Optimized:
    folder, record = _paths(encoder)
    print(f"Optimizing {encoder.hub_id}, into {folder}", file=sys.stderr)
    shutil.rmtree(folder.parent, ignore_errors=True)
    folder.parent.mkdir(parents=True)
    build = _this_build()
    made = run_burnish("optimize", encoder.hub_id, folder, **encoder.keywords)
    record.write_text(json.dumps({"build": build, "seconds": made.seconds, "report": made.report}))
    return Optimized(folder, made.seconds, made.report, by_this_build=True)


def optimized_before(encoder: Encoder, by_any_build: bool) -> Optimized | None:
    folder, record = _paths(encoder)
    if not record.exists():
        return None
    facts = json.loads(record.read_text())
    by_this_build = facts["build"] == _this_build()
    return (
        Optimized(folder, facts["seconds"], facts["report"], by_this_build) if by_this_build or by_any_build else None
    )


def best_candidate(report: dict[str, Any]) -> dict[str, Any]:
    return next(candidate for candidate in report["candidates"] if candidate["name"] == report["best"])


def describe_best(report: dict[str, Any]) -> str:
    best = best_candidate(report)
    share = best.get("share_in_precision")
    return best["name"] + ("" if share is None else f" on {share:.0%} of the weights")


def _paths(encoder: Encoder) -> tuple[Path, Path]:
    parent = ROOT / "build" / "optimized" / encoder.name
    return parent / "output", parent / "record.json"


def _this_build() -> str:
    """A digest of the package's code, and of the CPU on which it chose."""
    digest = hashlib.sha256(" ".join(sorted(FEATURES)).encode())
    for path in sorted(Path(burnish.__file__).parent.rglob("*")):
        if path.is_file() and path.suffix != ".pyc":
            digest.update(path.read_bytes())
    return digest.hexdigest()
