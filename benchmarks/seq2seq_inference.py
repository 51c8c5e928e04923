"""The rows that run an encoder-decoder, from its input to its last token, beside CTranslate2 in the same precision."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.contenders import Contender, compile_model, save_calls, start_worker
from benchmarks.language_inference import find_wrong_count
from benchmarks.language_models import download
from benchmarks.passages import prose_ids
from benchmarks.peer_files import made_once
from benchmarks.processes import run_command
from benchmarks.race import race
from benchmarks.rows import BURNISH, Result
from benchmarks.runtimes import Feeds
from tools.environments import python_of

GOAL = 1.1
TOKENS = 64
COMPUTE_TYPES = {"fp32": "float32", "int8": "int8"}


@dataclass(frozen=True)
class Seq2SeqSuite:
    name: str
    hub_id: str
    output: str

    @property
    def rows(self) -> list[str]:
        return [f"{self.name}/{precision}" for precision in COMPUTE_TYPES]

    def measure(self, rows: list[str], scratch: Path) -> Iterator[Result]:
        checkpoint = download(self.hub_id)
        converter = python_of("ctranslate2").with_name("ct2-transformers-converter")
        converted = made_once(
            f"{self.name}-ctranslate2",
            lambda folder: run_command([converter, "--model", checkpoint, "--output_dir", folder]),
        )
        calls = save_calls([{**self._inputs(checkpoint), "new_tokens": np.array(TOKENS)}], scratch / "calls")
        for row in rows:
            precision = row.rpartition("/")[2]
            settings = {"compute_type": COMPUTE_TYPES[precision], "source": str(checkpoint)}
            ours = compile_model(checkpoint, scratch / f"{precision}.burnish", precision=precision)
            contenders = [
                Contender("ctranslate2", "ctranslate2", converted, self.output, settings),
                Contender(BURNISH, "burnish", ours, self.output),
            ]
            with contextlib.ExitStack() as stack:
                workers = {contender.name: stack.enter_context(start_worker(contender)) for contender in contenders}
                for worker in workers.values():
                    worker.set_calls(calls)
                scores = race(workers, find_wrong_count)
                if scores[-1].samples:
                    theirs, mine = (worker.answers()[0] for worker in workers.values())
                    scores[-1].note = f"the first {np.cumprod(theirs == mine).sum()} of {TOKENS} tokens are the peer's"
            yield Result(row, scores, GOAL)

    def _inputs(self, checkpoint: Path) -> Feeds:
        if self.output == "tokens":
            return {"input_ids": prose_ids(checkpoint, TOKENS)}
        # The work does not depend on what is said in the 30 seconds.
        return {"input_features": np.random.RandomState(0).normal(0, 0.4, (1, 80, 3000)).astype(np.float32)}


SEQ2SEQ_SUITES = [
    Seq2SeqSuite("whisper-tiny", "openai/whisper-tiny", "transcript"),
    Seq2SeqSuite("t5-small", "google-t5/t5-small", "tokens"),
]
