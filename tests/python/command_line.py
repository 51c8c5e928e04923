"""Runs the `burnish` command as a user does."""

import json
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from burnish import _commands

PACKAGE = Path(__file__).resolve().parents[2] / "python" / "burnish"
EXECUTABLE = PACKAGE / "bin" / "burnish"
LOSSLESS = ("--precision", "fp32")
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def start(
    *arguments: object,
    plain: bool = False,
    env: dict[str, str] | None = None,
    prefix: Sequence[str] = (),
    **options: Any,
) -> subprocess.Popen:
    """`plain` runs the executable, which has no Python, and no ONNX Runtime unless one is named."""
    program = [EXECUTABLE] if plain else [sys.executable, "-m", "burnish"]
    environment = {**os.environ, "PYTHONPATH": str(PACKAGE.parent), **(env or {})}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.Popen([*prefix, *program, *map(str, arguments)], env=environment, text=True, **options)


def run(*arguments: object, code: int = 0, **options: Any) -> subprocess.CompletedProcess:
    process = start(*arguments, **options)
    stdout, stderr = process.communicate()
    assert process.returncode == code, stderr
    assert "Traceback" not in stderr
    return subprocess.CompletedProcess(arguments, code, stdout, stderr)


def killed_at(step: str, *arguments: object) -> None:
    """Runs a command until it announces that step."""
    process = start(*arguments)
    assert any(step in line for line in process.stderr)
    process.kill()
    process.communicate()


def document(command: str, *arguments: object, **options: Any) -> dict[str, Any]:
    return json.loads(run(command, "--json", *arguments, **options).stdout)


def call(command: str, model: object, **flags: object) -> dict[str, Any]:
    """In this process, as the package's own functions run theirs, which saves starting Python."""
    return _commands._call(command, {"model": model}, flags)


def refusal(*arguments: object, **options: Any) -> str:
    """The one line that a command prints for bad input."""
    result = run(*arguments, code=2, **options)
    assert result.stdout == ""
    [message] = result.stderr.splitlines()
    assert message.startswith("error: ")
    return message


def candidates(report: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {candidate["name"]: candidate for candidate in report["candidates"]}


def statuses(report: dict[str, Any]) -> list[str]:
    return [candidate["status"] for candidate in report["candidates"]]


def contents(folder: Path) -> dict[str, bytes]:
    """Every file, hidden ones too."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_holds_just(folder: Path, report: dict[str, Any], *others: str) -> None:
    assert set(contents(folder)) == {*report["files"], ".burnish-files", *others}
    assert not any(path.is_symlink() or (path.is_file() and path.stat().st_nlink > 1) for path in folder.rglob("*"))
    assert {name for each in report["candidates"] for name in each["files"]} <= set(report["files"])


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def with_faulty_workers(folder: Path, faults: dict[int | str, str]) -> dict[str, str]:
    """The environment of a package whose Nth worker, counted from 0, first runs the shell command `faults[N]`."""
    package = folder / "burnish"
    (package / "bin").mkdir(parents=True)
    for entry in PACKAGE.iterdir():
        if entry.is_file():
            (package / entry.name).symlink_to(entry)
    counter = shlex.quote(str(folder / "started"))
    cases = "".join(f"{number}) {fault};;\n" for number, fault in faults.items())
    worker = package / "bin" / "burnish"
    worker.write_text(
        f"#!/bin/sh\necho >> {counter}\ncase $(($(wc -l < {counter}) - 1)) in\n{cases}esac\n"
        f'exec {shlex.quote(str(EXECUTABLE))} "$@"\n'
    )
    worker.chmod(0o755)
    return {"PYTHONPATH": str(folder)}
