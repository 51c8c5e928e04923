"""The rows of `optimize` with its defaults: how long it takes, and its result beside the peers that are as accurate."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks.contenders import Contender, start_worker
from benchmarks.encoder_inference import fp32_peers, workloads_of
from benchmarks.encoder_models import BERT_BASE, MINILM, Encoder
from benchmarks.knockout import knockout
from benchmarks.limits import Limits
from benchmarks.lossy_peers import HeldOutText, lossy_peers
from benchmarks.optimized_folders import Optimized, optimize, optimized_before
from benchmarks.peer_files import peer_folder
from benchmarks.race import ContenderError, find_mismatch
from benchmarks.rows import BURNISH, Result, Score
from benchmarks.runtimes import Feeds
from benchmarks.text_workloads import Corpus, Workload

ROW_GOAL = 1
MEAN_GOAL = 1.8
SECONDS_ALLOWED = {MINILM: 60, BERT_BASE: 240}
AUTO = ".auto/"


@dataclass(frozen=True)
class AutoSuite:
    encoder: Encoder
    reuse: bool
    """Whether the folder of another build will do."""

    @property
    def rows(self) -> list[str]:
        return ([self._time_row] if self.encoder in SECONDS_ALLOWED else []) + list(self._workloads)

    def measure(self, rows: list[str], scratch: Path) -> Iterator[Result]:
        timed = self._time_row in rows
        try:
            ours = (None if timed else optimized_before(self.encoder, self.reuse)) or optimize(self.encoder)
        except ContenderError as error:
            yield from (Result(row, [Score(BURNISH, failure=f"failed to optimize: {error}")], ROW_GOAL) for row in rows)
            return
        if timed:
            allowed = Score("the time allowed", [SECONDS_ALLOWED[self.encoder]])
            yield Result(self._time_row, [allowed, Score(BURNISH, [ours.seconds], note=ours.description)], 1)
        workloads = {row: workload for row, workload in self._workloads.items() if row in rows}
        if workloads:
            yield from self._race(ours, workloads, scratch)

    def _race(self, ours: Optimized, workloads: dict[str, Workload], scratch: Path) -> Iterator[Result]:
        encoder = self.encoder
        held_out = HeldOutText(encoder, scratch)
        contenders = fp32_peers(encoder)
        lossless = {peer.name for peer in contenders}
        notes = dict.fromkeys(lossless, "lossless")
        absent = []
        for contender in [*lossy_peers(encoder), Contender(BURNISH, "burnish", ours.folder, encoder.output)]:
            try:
                loss = held_out.loss_of(contender)
            except ContenderError as error:
                absent.append(Score(contender.name, failure=f"failed: {error}"))
                continue
            note = f"{loss}; {ours.description}" if contender.name == BURNISH else str(loss)
            if loss.fits:
                contenders.append(contender)
                notes[contender.name] = note
            else:
                absent.append(Score(contender.name, failure=f"outside the budget of {loss.budget:g}", note=note))
        if BURNISH not in notes:
            yield from (Result(row, absent, ROW_GOAL) for row in workloads)
            return

        def check(name: str, calls: list[Feeds], answers: list[np.ndarray], expected: list[np.ndarray]) -> str | None:
            if name in lossless:
                return find_mismatch(answers, expected)
            return held_out.judge.find_breakage(calls, answers, expected)

        corpus = Corpus(peer_folder(encoder))
        limits = Limits(encoder.weight_bytes, ours.precision)
        limits.measure()
        with contextlib.ExitStack() as stack:
            workers = {contender.name: stack.enter_context(start_worker(contender)) for contender in contenders}
            for row, workload in workloads.items():
                (scratch / workload.name).mkdir()
                scores = knockout(workers, corpus.calls(workload), check, scratch / workload.name)
                for score in scores:
                    score.note = notes[score.contender]
                limits.measure()
                bound = limits.bound([encoder.cost(lengths) for lengths in workload.lengths])
                yield Result(row, absent + scores, ROW_GOAL, bound=bound)

    @property
    def _workloads(self) -> dict[str, Workload]:
        return {f"{self.encoder.name}{AUTO}{each.name}": each for each in workloads_of(self.encoder)}

    @property
    def _time_row(self) -> str:
        return f"{self.encoder.name}/optimize"


def mean_of_auto_rows(results: list[Result]) -> list[Result]:
    """One more row, where there are several to take a mean of. It is not measured unless all of them were."""
    rows = [result for result in results if AUTO in result.row]
    if len(rows) < 2:
        return []
    scores = []
    if all(row.ratio is not None for row in rows):
        scores.append(Score("the best peers", [geometric_mean(row.best_peer.best for row in rows)]))
        scores.append(Score(BURNISH, [geometric_mean(row.ours.best for row in rows)]))
    return [Result(f"auto, geometric mean of {len(rows)}", scores, MEAN_GOAL)]
