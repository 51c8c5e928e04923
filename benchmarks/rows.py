"""What a row of the benchmark holds, and when its goal is met."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Protocol

from benchmarks.limits import Bound

BURNISH = "burnish"
# Some CPUs leave no room for a goal's ratio, so coming this close to the machine's limit also meets it.
SUFFICIENT_SHARE = 0.85


@dataclass
class Score:
    """One contender's measurements, of which less is better, or the reason why it has none."""

    contender: str
    samples: list[float] = field(default_factory=list)
    failure: str | None = None
    note: str = ""

    @property
    def best(self) -> float:
        return min(self.samples)

    @property
    def spread(self) -> float:
        return max(self.samples) / self.best - 1

    def fail(self, reason: str) -> None:
        self.samples.clear()
        self.failure = reason


@dataclass(frozen=True)
class Result:
    row: str
    scores: list[Score]
    goal: float
    """How many times better than the best peer Burnish should be."""
    unit: str = "s"
    bound: Bound | None = None
    shortfall: str | None = None
    """Why the goal is missed, however fast Burnish is."""

    @property
    def ours(self) -> Score | None:
        return next((score for score in self.scores if score.contender == BURNISH and score.samples), None)

    @property
    def best_peer(self) -> Score | None:
        peers = [score for score in self.scores if score.contender != BURNISH and score.samples]
        return min(peers, key=lambda score: score.best, default=None)

    @property
    def ratio(self) -> float | None:
        return self.best_peer.best / self.ours.best if self.ours and self.best_peer else None

    @property
    def typical_ratio(self) -> float | None:
        """The median ratio within a round, against the peer that makes it least. One lucky round cannot move it."""
        if not (self.ours and self.best_peer):
            return None
        peers = [score for score in self.scores if score.contender != BURNISH and score.samples]
        rounds = [zip(peer.samples, self.ours.samples, strict=True) for peer in peers]
        return min(median(theirs / ours for theirs, ours in pairs) for pairs in rounds)

    @property
    def share(self) -> float | None:
        return self.bound.seconds / self.ours.best if self.bound and self.ours else None

    @property
    def met(self) -> bool:
        if self.ratio is None or self.shortfall:
            return False
        return self.ratio >= self.goal or (self.ratio >= 1 and (self.share or 0) >= SUFFICIENT_SHARE)


class Suite(Protocol):
    """Rows that share their preparation, such as those of one model."""

    @property
    def rows(self) -> list[str]: ...

    def measure(self, rows: list[str], scratch: Path) -> Iterator[Result]: ...
