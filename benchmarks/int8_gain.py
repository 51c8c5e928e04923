"""The row that runs an encoder on the engine with int8 in every matmul, beside the engine's own fp32."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.contenders import Contender, run_burnish, save_calls, start_worker
from benchmarks.encoder_inference import compile_checkpoint
from benchmarks.encoder_models import Encoder
from benchmarks.limits import Limits
from benchmarks.lossy_peers import HeldOutText
from benchmarks.machine import HAS_BYTE_DOT_PRODUCT
from benchmarks.optimized_folders import best_candidate, describe_best
from benchmarks.peer_files import peer_folder
from benchmarks.race import ContenderError, race
from benchmarks.rows import BURNISH, Result, Score
from benchmarks.text_workloads import FULL, Corpus

GOAL = 2.5 if HAS_BYTE_DOT_PRODUCT else 1.1


@dataclass(frozen=True)
class Int8Suite:
    encoder: Encoder

    @property
    def rows(self) -> list[str]:
        return [f"{self.encoder.name}.int8/{FULL.name}"]

    def measure(self, rows: list[str], scratch: Path) -> Iterator[Result]:
        try:
            yield self._measure(rows[0], scratch)
        except ContenderError as error:
            yield Result(rows[0], [Score(BURNISH, failure=f"failed: {error}")], GOAL)

    def _measure(self, row: str, scratch: Path) -> Result:
        encoder = self.encoder
        fp32 = Contender("the engine in fp32", "burnish", compile_checkpoint(encoder, scratch), encoder.output)
        int8 = Contender(BURNISH, "burnish", scratch / "int8.burnish", encoder.output)
        report = run_burnish("compile", encoder.hub_id, int8.model, precision="int8", **encoder.keywords).report
        if best_candidate(report)["share_in_precision"] < 1:
            raise ContenderError(f"it wrote {describe_best(report)}")
        held_out = HeldOutText(encoder, scratch)
        loss = held_out.loss_of(int8)

        calls = Corpus(peer_folder(encoder)).calls(FULL)
        files = save_calls(calls, scratch / FULL.name)
        limits = Limits(encoder.weight_bytes, "int8")
        with contextlib.ExitStack() as stack:
            workers = {contender.name: stack.enter_context(start_worker(contender)) for contender in (fp32, int8)}
            for worker in workers.values():
                worker.set_calls(files)
            limits.measure()
            scores = race(workers, functools.partial(held_out.judge.find_breakage, calls))
            limits.measure()
        scores[-1].note = str(loss)
        return Result(row, scores, GOAL, bound=limits.bound([encoder.cost(lengths) for lengths in FULL.lengths]))
