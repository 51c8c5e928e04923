"""The method of every row: a warm-up whose answers are checked, then rounds in which the contenders take turns."""

import time
from collections.abc import Callable, Mapping
from typing import Protocol

import numpy as np

from benchmarks.rows import Score

MIN_ROUNDS = 3
# A shared machine has fast and slow spells of some seconds, and every contender should meet a fast one.
MIN_SECONDS = 12.0
# Long enough for the last contender's threads to stop spinning.
PAUSE_SECONDS = 0.1
LOSSLESS_TOLERANCE = 1e-4


class ContenderError(Exception):
    """A contender could not do its work. It gets no time, and the others go on."""


class Entrant(Protocol):
    def run(self) -> float:
        """Does the row's work once, and returns the seconds it took."""

    def answers(self) -> list[np.ndarray]:
        """The outputs of the last run."""


Check = Callable[[list[np.ndarray], list[np.ndarray]], str | None]
"""Takes some answers and the right ones, and says how they are wrong, if they are."""


def race(entrants: Mapping[str, Entrant], check: Check | None = None) -> list[Score]:
    """Times the entrants. The first is the baseline, whose answers count as right. The default check is lossless."""
    scores = [Score(name) for name in entrants]
    baseline, *others = scores
    entrants[baseline.contender].run()
    expected = entrants[baseline.contender].answers()
    for score in others:
        try:
            entrants[score.contender].run()
            score.failure = (check or find_mismatch)(entrants[score.contender].answers(), expected)
        except ContenderError as error:
            score.fail(f"failed: {error}")

    rounds = 0
    start = time.monotonic()
    while rounds < MIN_ROUNDS or time.monotonic() - start < MIN_SECONDS:
        run_round(entrants, scores)
        rounds += 1
    return scores


def run_round(entrants: Mapping[str, Entrant], scores: list[Score]) -> None:
    for score in scores:
        if score.failure:
            continue
        time.sleep(PAUSE_SECONDS)
        try:
            score.samples.append(entrants[score.contender].run())
        except ContenderError as error:
            score.fail(f"failed: {error}")


def find_mismatch(answers: list[np.ndarray], expected: list[np.ndarray]) -> str | None:
    """Says how the answers break the lossless rule, if they do."""
    largest = max(np.abs(array).max() for array in expected)
    for answer, right in zip(answers, expected, strict=True):
        if answer.shape != right.shape:
            return f"wrong answers: shape {answer.shape} where {right.shape} is right"
        error = np.abs(answer - right).max() / largest
        if not error <= LOSSLESS_TOLERANCE:  # Written so that NaN fails.
            return f"wrong answers: off by {error:.1e} of the largest value"
    return None
