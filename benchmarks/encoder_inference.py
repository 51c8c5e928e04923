"""The rows that run an encoder: each workload in fp32, and opening the model for a first answer."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.contenders import Contender, FreshStart, compile_model, save_calls, start_worker
from benchmarks.encoder_models import Encoder
from benchmarks.limits import Limits
from benchmarks.peer_files import EXPORTED, OPTIMIZED, peer_folder
from benchmarks.race import ContenderError, race
from benchmarks.rows import BURNISH, Result, Score
from benchmarks.text_workloads import QUERY, WORKLOADS, Corpus, Workload

OPEN_GOAL = 5


@dataclass(frozen=True)
class InferenceSuite:
    encoder: Encoder

    @property
    def rows(self) -> list[str]:
        return [*self._workloads, self._open_row]

    def measure(self, rows: list[str], scratch: Path) -> Iterator[Result]:
        folder = peer_folder(self.encoder)
        corpus = Corpus(folder)
        output = self.encoder.output
        contenders = fp32_peers(self.encoder)
        absent = []
        try:
            contenders.append(Contender(BURNISH, "burnish", compile_checkpoint(self.encoder, scratch), output))
        except ContenderError as error:
            absent.append(Score(BURNISH, failure=f"failed to compile: {error}"))

        workloads = {row: workload for row, workload in self._workloads.items() if row in rows}
        if workloads:
            limits = Limits(self.encoder.weight_bytes)
            limits.measure()
            with contextlib.ExitStack() as stack:
                workers = {contender.name: stack.enter_context(start_worker(contender)) for contender in contenders}
                for row, workload in workloads.items():
                    calls = save_calls(corpus.calls(workload), scratch / workload.name)
                    for worker in workers.values():
                        worker.set_calls(calls)
                    scores = race(workers)
                    limits.measure()
                    bound = limits.bound([self.encoder.cost(lengths) for lengths in workload.lengths])
                    yield Result(row, scores + absent, workload.goal, bound=bound)

        if self._open_row in rows:
            calls = save_calls(corpus.calls(QUERY)[1:2], scratch / "open")
            entrants = {entry.name: FreshStart(entry, calls) for entry in contenders if entry.runtime != "openvino"}
            yield Result(self._open_row, race(entrants) + absent, OPEN_GOAL)

    @property
    def _workloads(self) -> dict[str, Workload]:
        return {f"{self.encoder.name}/{each.name}": each for each in workloads_of(self.encoder)}

    @property
    def _open_row(self) -> str:
        return f"{self.encoder.name}/open"


def workloads_of(encoder: Encoder) -> list[Workload]:
    # An output for each token has values at padded positions too, so there is no padding to skip.
    per_token = encoder.output == "last_hidden_state"
    return [each for each in WORKLOADS if not (per_token and each.padded)]


def fp32_peers(encoder: Encoder) -> list[Contender]:
    """The first is the baseline."""
    folder = peer_folder(encoder)
    return [
        Contender("onnxruntime", "onnxruntime", folder / EXPORTED, encoder.output),
        Contender("onnxruntime, optimized", "onnxruntime", folder / OPTIMIZED, encoder.output),
        Contender("openvino", "openvino", folder / EXPORTED, encoder.output),
    ]


def compile_checkpoint(encoder: Encoder, scratch: Path) -> Path:
    return compile_model(encoder.hub_id, scratch / "model.burnish", **encoder.keywords)
