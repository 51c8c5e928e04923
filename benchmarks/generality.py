"""Rows that ask whether the speed is general: under other conditions than the usual ones, and at ten times the size."""

import contextlib
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from benchmarks.contenders import Contender, save_calls, start_worker
from benchmarks.encoder_inference import compile_checkpoint, fp32_peers
from benchmarks.encoder_models import Encoder
from benchmarks.machine import CORES
from benchmarks.peer_files import peer_folder
from benchmarks.race import race
from benchmarks.rows import BURNISH, Result, Score
from benchmarks.text_workloads import FULL, QUERY, Corpus, Workload

# Time and memory may grow a quarter more than the work does.
SCALING_GOAL = 0.8


@dataclass(frozen=True)
class Condition:
    workload: Workload
    threads: int = CORES
    variables: dict[str, str] = field(default_factory=dict)
    beside_busy_process: bool = False


# ONNX Runtime cannot be held to an instruction set, so it is left out of those rows.
AVX2 = {"BURNISH_ISA": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"}
CONDITIONS = {
    "odd": Condition(Workload("odd", [[37] * 3, [67] * 7, [101] * 5, [257], [499]], goal=1)),
    "one-thread-query": Condition(QUERY, threads=1),
    "one-thread-full": Condition(FULL, threads=1),
    "avx2-query": Condition(QUERY, variables=AVX2),
    "avx2-full": Condition(FULL, variables=AVX2),
    "busy-query": Condition(QUERY, beside_busy_process=True),
    "busy-full": Condition(FULL, beside_busy_process=True),
}
# The lengths of one usual call, and of one that is ten times as large.
GROWTHS = {"batch-x10": ([128] * 8, [128] * 80), "length-x10": ([51] * 8, [510] * 8)}


@contextlib.contextmanager
def busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


@dataclass(frozen=True)
class GeneralitySuite:
    encoder: Encoder

    @property
    def rows(self) -> list[str]:
        return [f"general/{name}" for name in (*CONDITIONS, *GROWTHS)]

    def measure(self, rows: list[str], scratch: Path) -> Iterator[Result]:
        corpus = Corpus(peer_folder(self.encoder))
        ours = Contender(BURNISH, "burnish", compile_checkpoint(self.encoder, scratch), self.encoder.output)
        for row in rows:
            name = row.removeprefix("general/")
            if name in CONDITIONS:
                calls = save_calls(corpus.calls(CONDITIONS[name].workload), scratch / name)
                yield Result(row, self._race_under(CONDITIONS[name], ours, calls), goal=1)
            else:
                yield from self._grow(row, GROWTHS[name], ours, corpus, scratch / name)

    def _race_under(self, condition: Condition, ours: Contender, calls: list[Path]) -> list[Score]:
        peers = [each for each in fp32_peers(self.encoder) if each.runtime == "openvino" or not condition.variables]
        with contextlib.ExitStack() as stack:
            workers = {}
            for each in (*peers, ours):
                held = replace(each, threads=condition.threads, variables=condition.variables)
                workers[each.name] = stack.enter_context(start_worker(held))
                workers[each.name].set_calls(calls)
            if condition.beside_busy_process:
                stack.enter_context(busy_process())
            return race(workers)

    def _grow(
        self, row: str, lengths: tuple[list[int], list[int]], ours: Contender, corpus: Corpus, scratch: Path
    ) -> Iterator[Result]:
        scratch.mkdir()
        usual, large = lengths
        with start_worker(ours) as small, start_worker(ours) as big:
            small.set_calls(save_calls(corpus.calls(Workload(row, [usual] * 10, 1)), scratch / "usual"))
            big.set_calls(save_calls(corpus.calls(Workload(row, [large], 1)), scratch / "large"))
            scores = race({"usual calls of that work": small, BURNISH: big}, lambda *_: None)
            memory = [Score("ten usual calls'", [10 * small.bytes_taken()]), Score(BURNISH, [big.bytes_taken()])]
        # Attention's work grows with the square of the length.
        more_work = self.encoder.cost(large).flops / (10 * self.encoder.cost(usual).flops)
        scores[0].samples = [more_work * seconds for seconds in scores[0].samples]
        yield Result(f"{row} time", scores, SCALING_GOAL)
        yield Result(f"{row} memory", memory, SCALING_GOAL, unit="B")
