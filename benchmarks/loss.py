"""Loss as docs/report.md defines it, computed with none of Burnish's code."""

from dataclasses import dataclass

import numpy as np

from benchmarks.runtimes import Feeds

BUDGETS = {"tensor": 0.001, "logits": 0.01, "scores": 0.002}
OUTLIER_BUDGETS = 10
BROKEN_BUDGETS = 100


@dataclass(frozen=True)
class Loss:
    of_samples: np.ndarray
    budget: float

    @property
    def mean(self) -> float:
        return float(self.of_samples.mean())

    @property
    def outliers(self) -> int:
        return int(np.count_nonzero(self.of_samples > OUTLIER_BUDGETS * self.budget))

    @property
    def fits(self) -> bool:
        return self.mean <= self.budget and 100 * self.outliers <= len(self.of_samples)

    def __str__(self) -> str:
        outliers = f", {self.outliers} of {len(self.of_samples)} samples past {OUTLIER_BUDGETS} times the budget"
        return f"loss {self.mean:.2g}{outliers if self.outliers else ''}"


class Judge:
    """Holds the right answers on the held-out calls."""

    def __init__(self, kind: str, calls: list[Feeds], expected: list[np.ndarray]) -> None:
        self.budget = BUDGETS[kind]
        self._kind = kind
        self._calls = calls
        self._expected = expected

    def held_out_loss(self, answers: list[np.ndarray]) -> Loss:
        return self._loss(self._calls, answers, self._expected)

    def find_breakage(self, calls: list[Feeds], answers: list[np.ndarray], expected: list[np.ndarray]) -> str | None:
        """Says how the answers to a workload are broken, if they are. Its few rows can show no more than that."""
        for answer, right in zip(answers, expected, strict=True):
            if answer.shape != right.shape:
                return f"wrong answers: shape {answer.shape} where {right.shape} is right"
        loss = self._loss(calls, answers, expected)
        return None if loss.mean <= BROKEN_BUDGETS * self.budget else f"wrong answers: {loss} on this workload"

    def _loss(self, calls: list[Feeds], answers: list[np.ndarray], expected: list[np.ndarray]) -> Loss:
        losses = []
        for feeds, answer, right in zip(calls, answers, expected, strict=True):
            for mask, found, wanted in zip(feeds["attention_mask"], answer, right, strict=True):
                counted = mask == 1 if wanted.ndim > 1 else ...
                losses.append(self._of_sample(found[counted].astype(np.float64), wanted[counted].astype(np.float64)))
        divisor = np.concatenate(self._expected).var() if self._kind == "scores" else 1
        return Loss(np.array(losses) / divisor, self.budget)

    def _of_sample(self, found: np.ndarray, wanted: np.ndarray) -> float:
        if self._kind == "logits":
            log_found, log_wanted = (logits - np.logaddexp.reduce(logits) for logits in (found, wanted))
            return float(np.exp(log_wanted) @ (log_wanted - log_found))
        error = np.mean((found - wanted) ** 2)
        return float(error if self._kind == "scores" else error / np.mean(wanted**2) / 2)
