"""A race among many peers, of which only the fastest matters: a short heat picks those that run the whole workload."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from benchmarks.contenders import Worker, save_calls
from benchmarks.race import MIN_ROUNDS, run_round
from benchmarks.rows import BURNISH, Score
from benchmarks.runtimes import Feeds

HEAT_TOKENS = 768
HEAT_ROUNDS = 2
# How many times as long as the fastest peer another may take, and go on.
HEAT_MARGIN = 1.5
FINALISTS = 2
MIN_SECONDS = 4.0
# Past this much of the final, only the leading peer goes on.
CROWDED_SECONDS = 10.0

Check = Callable[[str, list[Feeds], list[np.ndarray], list[np.ndarray]], str | None]
"""Takes a contender's name, some calls, its answers and the right ones, and says how they are wrong, if they are."""


def knockout(workers: Mapping[str, Worker], calls: list[Feeds], check: Check, scratch: Path) -> list[Score]:
    """The first worker is the baseline, whose answers in the heat count as right. The heat is also the warm-up."""
    scores = [Score(name) for name in workers]
    heat = _heat_of(calls)

    def start(stage: str, feeds: list[Feeds]) -> None:
        files = save_calls(feeds, scratch / stage)
        for score in scores:
            score.samples.clear()
            workers[score.contender].set_calls(files)
        run_round(workers, scores)

    def check_answers() -> None:
        for score in (score for score in scores if not score.failure):
            answers = workers[score.contender].answers()
            shared = [answer[: len(right)] for answer, right in zip(answers, expected, strict=False)]
            if failure := check(score.contender, heat, shared, expected):
                score.fail(failure)

    start("heat", heat)
    expected = workers[scores[0].contender].answers()
    check_answers()
    for score in scores:
        score.samples.clear()
    for _ in range(HEAT_ROUNDS):
        run_round(workers, scores)
        _narrow(scores, len(scores), "the heat", HEAT_MARGIN)
    _narrow(scores, FINALISTS, "the heat")

    began = time.monotonic()
    start("final", calls)
    check_answers()
    rounds = 1
    while rounds < MIN_ROUNDS or time.monotonic() - began < MIN_SECONDS:
        if time.monotonic() - began > CROWDED_SECONDS:
            _narrow(scores, 1, "the whole workload")
        run_round(workers, scores)
        rounds += 1
    return scores


def _heat_of(calls: list[Feeds]) -> list[Feeds]:
    """The first rows of a workload, padded as they are in it."""
    heat = []
    tokens_left = HEAT_TOKENS
    for feeds in calls:
        rows, length = feeds["input_ids"].shape
        rows = min(rows, tokens_left // length)
        if not rows:
            break
        heat.append({name: array[:rows] for name, array in feeds.items()})
        tokens_left -= rows * length
    return heat


def _narrow(scores: list[Score], places: int, stage: str, margin: float = np.inf) -> None:
    peers = sorted((score for score in scores if score.samples and score.contender != BURNISH), key=lambda s: s.best)
    for place, score in enumerate(peers):
        behind = score.best / peers[0].best
        if place >= places or behind > margin:
            score.fail(f"left out: {behind:.2f}x the fastest peer's time on {stage}")
