"""The rows that export a checkpoint to ONNX: the whole command's time and its peak memory, with its checks on."""

import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download

from benchmarks.contenders import Contender, FreshStart, save_calls
from benchmarks.encoder_models import Encoder
from benchmarks.peer_files import EXPORTED, optimum_export_command, peer_folder
from benchmarks.processes import run_command
from benchmarks.race import race
from benchmarks.rows import BURNISH, Result, Score
from benchmarks.text_workloads import FULL, Corpus

TIME_GOAL = 8
MEMORY_GOAL = 2
CHECKPOINT_FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json", "vocab.txt"]


@dataclass
class Exporter:
    """An entrant whose answers are those of its file on ONNX Runtime."""

    command: list[str | Path]
    folder: Path
    output: str
    calls: list[Path]
    peaks: list[float] = field(default_factory=list)

    def run(self) -> float:
        cache = self.folder.with_suffix(".cache")
        for folder in (self.folder, cache):
            shutil.rmtree(folder, ignore_errors=True)
        usage = run_command(self.command, {"BURNISH_CACHE": str(cache)})
        self.peaks.append(usage.peak_bytes)
        return usage.seconds

    def answers(self) -> list[np.ndarray]:
        reader = FreshStart(Contender("reader", "onnxruntime", self.folder / EXPORTED, self.output), self.calls)
        reader.run()
        return reader.answers()


@dataclass(frozen=True)
class ExportSuite:
    encoder: Encoder

    @property
    def rows(self) -> list[str]:
        return [f"{self.encoder.name}/export"]

    def measure(self, rows: list[str], scratch: Path) -> Iterator[Result]:
        encoder = self.encoder
        # A local folder, so that neither side's time includes the network.
        source = snapshot_download(encoder.hub_id, allow_patterns=CHECKPOINT_FILES)
        calls = save_calls(Corpus(peer_folder(encoder)).calls(FULL), scratch / "calls")
        theirs, ours = scratch / "optimum", scratch / "burnish"
        our_command: list[str | Path] = [sys.executable, "-m", "burnish", "export", source, ours]
        exporters = {
            "optimum": Exporter(optimum_export_command(encoder, source, theirs), theirs, encoder.output, calls),
            BURNISH: Exporter([*our_command, "--task", encoder.task], ours, encoder.output, calls),
        }
        times = race(exporters)
        yield Result(f"{rows[0]} time", times, TIME_GOAL)
        peaks = [
            score if score.failure else Score(score.contender, exporters[score.contender].peaks[1:]) for score in times
        ]
        yield Result(f"{rows[0]} memory", peaks, MEMORY_GOAL, unit="B")
