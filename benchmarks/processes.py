"""Runs a whole command, and measures its time and memory."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from benchmarks.race import ContenderError

POLL_SECONDS = 0.005


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_bytes: int
    """The most resident memory that the process and its descendants held together. Mapped files count."""
    peak_private_bytes: int
    """The same without mapped files, as far as polling shows it."""


def run_command(command: Sequence[str | Path], variables: Mapping[str, str] | None = None) -> Usage:
    environment = {**os.environ, "ORT_DISABLE_TELEMETRY": "1", **(variables or {})}
    peak_bytes = peak_private_bytes = 0
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=log, stderr=log, env=environment) as process:
            while process.poll() is None:
                statuses = _tree_statuses(process.pid)
                # A process's own high-water mark catches a peak that falls between two polls.
                marks = [_bytes_of(status, "VmHWM") for status in statuses]
                peak_bytes = max(peak_bytes, sum(_bytes_of(status, "VmRSS") for status in statuses), *marks)
                peak_private_bytes = max(peak_private_bytes, sum(_bytes_of(each, "RssAnon") for each in statuses))
                time.sleep(POLL_SECONDS)
        seconds = time.perf_counter() - start
        if process.returncode:
            raise ContenderError(describe_exit(process.returncode, log))
    return Usage(seconds, peak_bytes, peak_private_bytes)


def describe_exit(code: int, log: IO[bytes]) -> str:
    log.seek(0)
    last_line = log.read().decode(errors="replace").strip().rpartition("\n")[2]
    return f"{f'signal {-code}' if code < 0 else f'exit {code}'}: {last_line}"


def _tree_statuses(pid: int) -> list[str]:
    statuses = []
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # It may end at any moment.
        statuses.append(Path(f"/proc/{pid}/status").read_text())
        for thread in Path(f"/proc/{pid}/task").iterdir():
            for child in (thread / "children").read_text().split():
                statuses += _tree_statuses(int(child))
    return statuses


def _bytes_of(status: str, field: str) -> int:
    _, found, rest = status.partition(f"{field}:")
    return int(rest.split(maxsplit=1)[0]) * 1024 if found else 0
