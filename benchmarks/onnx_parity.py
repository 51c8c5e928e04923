"""The rows that run Optimum's export of an encoder on the engine, beside the same model built from its checkpoint."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.contenders import Contender, compile_model, save_calls, start_worker
from benchmarks.encoder_inference import compile_checkpoint
from benchmarks.encoder_models import Encoder
from benchmarks.peer_files import EXPORTED, peer_folder
from benchmarks.race import race
from benchmarks.rows import BURNISH, Result
from benchmarks.text_workloads import WORKLOADS, Corpus, Workload

GOAL = 0.95


@dataclass(frozen=True)
class ParitySuite:
    encoder: Encoder
    workloads: tuple[str, ...]

    @property
    def rows(self) -> list[str]:
        return list(self._workloads)

    def measure(self, rows: list[str], scratch: Path) -> Iterator[Result]:
        folder = peer_folder(self.encoder)
        corpus = Corpus(folder)
        models = {
            "from the checkpoint": compile_checkpoint(self.encoder, scratch),
            BURNISH: compile_model(folder / EXPORTED, scratch / "from-onnx.burnish"),
        }
        with contextlib.ExitStack() as stack:
            workers = {
                name: stack.enter_context(start_worker(Contender(name, "burnish", model, self.encoder.output)))
                for name, model in models.items()
            }
            for row in rows:
                workload = self._workloads[row]
                calls = save_calls(corpus.calls(workload), scratch / workload.name)
                for worker in workers.values():
                    worker.set_calls(calls)
                yield Result(row, race(workers), GOAL)

    @property
    def _workloads(self) -> dict[str, Workload]:
        return {f"{self.encoder.name}.onnx/{each.name}": each for each in WORKLOADS if each.name in self.workloads}
