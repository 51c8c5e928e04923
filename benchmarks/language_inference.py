"""The rows that run a decoder at 8 and at 4 bits: a prompt, and decoding."""

import contextlib
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.contenders import Contender, Worker, compile_model, save_calls, start_worker
from benchmarks.language_models import LanguageModel
from benchmarks.language_peers import language_peers
from benchmarks.limits import Cost, Limits
from benchmarks.passages import prose_ids
from benchmarks.race import ContenderError, race
from benchmarks.rows import BURNISH, Result

# The tokens given, the tokens made, and the goal.
WORKLOADS = {"prompt": (512, 1, 1.8), "decode": (1, 128, 1.15)}
PASSAGES, PASSAGE_TOKENS = 6, 256


@dataclass(frozen=True)
class Quality:
    size: int
    divergence: float | None
    agreement: float | None

    def __str__(self) -> str:
        loss = "" if self.divergence is None else f", KL {self.divergence:.3g}, top-1 {self.agreement:.1%}"
        return f"{self.size / 1e6:.1f} MB{loss}"

    def shortfall_against(self, peer: "Quality") -> str | None:
        if self.size > peer.size:
            return "it has more bytes"
        return None if (self.divergence or 0) <= (peer.divergence or 0) else "it has more loss"


@dataclass(frozen=True)
class LanguageSuite:
    model: LanguageModel
    precision: str

    @property
    def rows(self) -> list[str]:
        return [f"{self.model.name}.{self.precision}/{workload}" for workload in WORKLOADS]

    def measure(self, rows: list[str], scratch: Path) -> Iterator[Result]:
        checkpoint = self.model.checkpoint()
        ours = Contender(BURNISH, "burnish", self._compile(checkpoint, scratch), "tokens")
        contenders = [*language_peers(self.model.name, checkpoint, self.precision), ours]
        text = prose_ids(checkpoint, PASSAGES * PASSAGE_TOKENS)
        passages = [] if self.model.shape else np.split(text, PASSAGES, axis=1)
        right = _right_logits(checkpoint, passages)
        passage_files = save_calls([{"input_ids": ids} for ids in passages], scratch / "passages")
        with contextlib.ExitStack() as stack:
            workers = {contender.name: stack.enter_context(start_worker(contender)) for contender in contenders}
            qualities = {
                each.name: _quality(each.model, workers[each.name], passage_files, right) for each in contenders
            }
            for row in rows:
                yield self._race(row, workers, qualities, text, scratch)

    def _compile(self, checkpoint: Path, scratch: Path) -> Path:
        if not self.model.shape:
            return compile_model(checkpoint, scratch / "model.burnish", precision=self.precision)
        # Random weights are not worth calibrating.
        bare = scratch / "checkpoint"
        bare.mkdir()
        shutil.copy(checkpoint / "config.json", bare)
        (bare / "model.safetensors").symlink_to(checkpoint / "model.safetensors")
        return compile_model(bare, scratch / "model.burnish", precision=self.precision, no_check=True)

    def _race(
        self, row: str, workers: dict[str, Worker], qualities: dict[str, Quality], text: np.ndarray, scratch: Path
    ) -> Result:
        workload = row.rpartition("/")[2]
        given, made, goal = WORKLOADS[workload]
        calls = save_calls([{"input_ids": text[:, :given], "new_tokens": np.array(made)}], scratch / workload)
        for worker in workers.values():
            worker.set_calls(calls)
        # Limits count bytes as if they were fp32's, of which int8 has a quarter.
        weights = 4 * qualities[BURNISH].size
        limits = Limits(weights, "int8")
        limits.measure()
        scores = race(workers, find_wrong_count)
        limits.measure()
        for score in scores:
            quality = qualities[score.contender]
            speed = f"{max(given, made) / score.best:.1f} tokens/s, " if score.samples else ""
            score.note = f"{speed}{quality}"
        bound = limits.bound([Cost(self.model.flops(given, made), made * weights)])
        result = Result(row, scores, goal, bound=bound)
        shortfall = result.best_peer and qualities[BURNISH].shortfall_against(qualities[result.best_peer.contender])
        return Result(row, scores, goal, bound=bound, shortfall=shortfall)


def find_wrong_count(answers: list[np.ndarray], expected: list[np.ndarray]) -> str | None:
    """Quantized models soon write different text, so their answers are judged by their logits."""
    return None if answers[0].shape == expected[0].shape else f"{answers[0].size} tokens, not {expected[0].size}"


def _right_logits(checkpoint: Path, passages: list[np.ndarray]) -> list[np.ndarray]:
    if not passages:
        return []
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    with torch.no_grad():
        return [model(torch.from_numpy(ids)).logits[0].numpy() for ids in passages]


def _quality(path: Path, worker: Worker, passages: list[Path], right: list[np.ndarray]) -> Quality:
    size = sum(file.stat().st_size for file in (path.glob("*.onnx*") if path.is_dir() else [path]))
    if not passages:
        return Quality(size, None, None)
    worker.set_calls(passages)
    worker.run()
    divergences, agreements = [], []
    for found, wanted in zip(worker.answers(), right, strict=True):
        if found.shape != wanted.shape:
            raise ContenderError(f"logits of shape {found.shape} where {wanted.shape} is right")
        log_found, log_wanted = _log_softmax(found), _log_softmax(wanted)
        divergences.append((np.exp(log_wanted) * (log_wanted - log_found)).sum(-1))
        agreements.append(found.argmax(-1) == wanted.argmax(-1))
    return Quality(size, float(np.mean(divergences)), float(np.mean(agreements)))


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
