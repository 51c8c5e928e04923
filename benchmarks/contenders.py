"""Contenders, and the worker processes that run them."""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import numpy as np

from benchmarks.machine import CORES
from benchmarks.processes import describe_exit, run_command
from benchmarks.race import ContenderError
from benchmarks.runtimes import Feeds
from tools.environments import ROOT, python_of


@dataclass(frozen=True)
class Contender:
    name: str
    runtime: str
    """A key of runtimes.RUNTIMES. A peer's is also the name of its environment."""
    model: Path
    output: str
    settings: dict[str, str] = field(default_factory=dict)
    """Keywords of the runtime's function."""
    threads: int = CORES
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Build:
    seconds: float
    """Of the whole process."""
    report: dict[str, Any]


def run_burnish(command: str, model: str | Path, output: Path, **keywords: str | bool) -> Build:
    with tempfile.TemporaryDirectory() as scratch:
        saved = Path(scratch) / "report.json"
        call = f"burnish.{command}({str(model)!r}, {str(output)!r}, **{keywords!r})"
        script = (
            f"import json, pathlib, burnish; report = {call}; assert report['ok'], 'not ok';"
            f"pathlib.Path({str(saved)!r}).write_text(json.dumps(report))"
        )
        # An empty cache, so that the output is always that of the code being measured.
        usage = run_command([sys.executable, "-c", script], {"BURNISH_CACHE": str(Path(scratch) / "cache")})
        return Build(usage.seconds, json.loads(saved.read_text()))


def compile_model(model: str | Path, path: Path, **keywords: str | bool) -> Path:
    run_burnish("compile", model, path, **keywords)
    return path


def save_calls(calls: list[Feeds], folder: Path) -> list[Path]:
    """Writes each call's inputs to a file, for workers to read."""
    folder.mkdir()
    paths = [folder / f"{index}.npz" for index in range(len(calls))]
    for path, feeds in zip(paths, calls, strict=True):
        np.savez(path, **feeds)
    return paths


class Worker:
    """An entrant that keeps its model open from one run to the next."""

    def __init__(self, process: subprocess.Popen[bytes], log: IO[bytes]) -> None:
        self._process = process
        self._log = log
        self._unsent_calls: list[Path] = []
        self._bytes_before = 0

    def set_calls(self, calls: list[Path]) -> None:
        # Sent with the next run, so that a worker which cannot start fails in the race, where it is reported.
        self._unsent_calls = calls

    def run(self) -> float:
        if self._unsent_calls:
            self._request("load_calls", [str(path) for path in self._unsent_calls])
            self._unsent_calls = []
            self._bytes_before = self._private_bytes()
        return float(self._request("run"))

    def answers(self) -> list[np.ndarray]:
        with tempfile.NamedTemporaryFile(suffix=".npz") as file:
            self._request("save_answers", file.name)
            with np.load(file.name) as arrays:
                return list(arrays.values())

    def bytes_taken(self) -> int:
        """The private memory that it has gained since it was given its calls."""
        return self._private_bytes() - self._bytes_before

    def _private_bytes(self) -> int:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return 1024 * int(re.findall(r"RssAnon:\s*(\d+)", status)[0])

    def _request(self, method: str, *arguments: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps([method, *arguments]).encode() + b"\n")
        reply = self._process.stdout.readline()
        if not reply:
            raise ContenderError(describe_exit(self._process.wait(), self._log))
        return json.loads(reply)


@contextlib.contextmanager
def start_worker(contender: Contender) -> Iterator[Worker]:
    python = sys.executable if contender.runtime == "burnish" else python_of(contender.runtime)
    arguments = [
        contender.runtime,
        contender.model,
        contender.output,
        str(contender.threads),
        json.dumps(contender.settings),
    ]
    command = [python, "-m", "benchmarks.worker", *arguments]
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            command,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd=ROOT,
            env=os.environ | contender.variables,
        ) as process,
    ):
        yield Worker(process, log)


class FreshStart:
    """An entrant that opens its model in a new process for every run. The process's start is not timed."""

    def __init__(self, contender: Contender, calls: list[Path]) -> None:
        self._contender = contender
        self._calls = calls
        self._answers: list[np.ndarray] = []

    def run(self) -> float:
        with start_worker(self._contender) as worker:
            worker.set_calls(self._calls)
            seconds = worker.run()
            self._answers = worker.answers()
        return seconds

    def answers(self) -> list[np.ndarray]:
        return self._answers
