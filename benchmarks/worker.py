"""The process that holds one contender, in its own environment. It answers JSON requests, one a line."""

import functools
import json
import os
import sys
import time

import numpy as np

from benchmarks.generators import GENERATED, GENERATORS
from benchmarks.runtimes import RUNTIMES, Feeds, Infer


class Server:
    def __init__(self, runtime: str, model: str, output: str, threads: str, settings: str) -> None:
        open_model = (GENERATORS if output in GENERATED else RUNTIMES)[runtime](**json.loads(settings))
        self._open = functools.partial(open_model, model, output, int(threads))
        self._infer: Infer | None = None
        self._calls: list[Feeds] = []
        self._answers: list[np.ndarray] = []

    def load_calls(self, paths: list[str]) -> None:
        self._calls = [dict(np.load(path)) for path in paths]

    def run(self) -> float:
        """Seconds for all the calls. The first run also opens the model."""
        self._answers = []
        start = time.perf_counter()
        self._infer = self._infer or self._open()
        self._answers = [self._infer(feeds) for feeds in self._calls]
        return time.perf_counter() - start

    def save_answers(self, path: str) -> None:
        np.savez(path, *self._answers)


def main() -> None:
    # Whatever a runtime prints must not mix with the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    server = Server(*sys.argv[1:])
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(server, method)(*arguments)), file=replies, flush=True)


if __name__ == "__main__":
    main()
