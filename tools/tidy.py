"""Runs clang-tidy on C++ sources, skipping those that have passed before with the same content and settings."""

import argparse
import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tools.cache import cache_folder
from tools.environments import ROOT
from tools.includes import project_files_of
from tools.tidy_batches import batches_of

BUILD = ROOT / "build"
SOURCE_FOLDERS = [ROOT / "src", ROOT / "tests", ROOT / "benchmarks"]
CLANG_TIDY = Path(sys.executable).with_name("clang-tidy")
# For a source that CMake does not build.
DEFAULT_FLAGS = ["-std=c++23"]
# Most of a source's time goes to the standard headers, so many sources are joined in batches. A usual change's are
# not, as a batch hides a missing include.
MOST_CHECKED_ALONE = 100
BATCH = 12


@dataclass(frozen=True)
class Job:
    source: Path
    flags: tuple[str, ...]
    passed_mark: Path


def clang_tidy(source: Path, flags: tuple[str, ...]) -> subprocess.CompletedProcess[str]:
    command = [str(CLANG_TIDY), "--quiet", str(source), "--", *flags]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, cwd=ROOT)


def pass_together(batch: list[Job]) -> bool:
    # Their text, as some checks skip included files. In the checkout, where clang-tidy finds its configuration.
    with tempfile.NamedTemporaryFile(suffix=".cpp", dir=BUILD) as joined:
        joined.write(b"\n".join(job.source.read_bytes() for job in batch))
        joined.flush()
        return clang_tidy(Path(joined.name), batch[0].flags).returncode == 0


def passes_alone(job: Job) -> bool:
    result = clang_tidy(job.source, job.flags)
    if result.returncode:
        print(result.stdout, flush=True)
    return result.returncode == 0


def failures_in(batch: list[Job]) -> list[Job]:
    """Only a source that is read alone can fail, so joining raises no false alarm."""
    failed = [] if len(batch) > 1 and pass_together(batch) else [job for job in batch if not passes_alone(job)]
    for job in batch:
        if job not in failed:
            job.passed_mark.touch()
    return failed


def batched(jobs: list[Job]) -> list[list[Job]]:
    if len(jobs) <= MOST_CHECKED_ALONE:
        return [[job] for job in jobs]
    alike: dict[tuple[Path, tuple[str, ...]], dict[Path, Job]] = {}
    for job in jobs:
        alike.setdefault((job.source.parent, job.flags), {})[job.source] = job
    batches = []
    for (folder, _), group in alike.items():
        # A batch gets the root's configuration.
        most = 1 if (folder / ".clang-tidy").exists() else BATCH
        batches += [[group[source] for source in batch] for batch in batches_of(group, most)]
    # The longest first, so that the cores finish together.
    return sorted(batches, key=len, reverse=True)


def flags_by_source() -> dict[Path, list[str]]:
    """The flags that decide how each source parses. The others may be GCC's alone."""
    database = BUILD / "compile_commands.json"
    flags = {}
    for entry in json.loads(database.read_text(encoding="utf-8")):
        words = shlex.split(entry["command"].replace(" -isystem ", " -isystem"))
        kept = [word for word in words if word.startswith(("-D", "-I", "-isystem", "-std=", "-m"))]
        # NDEBUG goes because assertions are code to check too.
        flags[Path(entry["file"]).resolve()] = [_as_system_if_foreign(flag) for flag in kept if flag != "-DNDEBUG"]
    return flags


def _as_system_if_foreign(flag: str) -> str:
    folder = Path(flag.removeprefix("-I"))
    foreign = flag.startswith("-I") and not any(map(folder.is_relative_to, SOURCE_FOLDERS))
    return f"-isystem{folder}" if foreign else flag


def shared_settings() -> bytes:
    version = subprocess.run([CLANG_TIDY, "--version"], check=True, stdout=subprocess.PIPE).stdout
    fetched_libraries = " ".join(sorted(path.name for path in BUILD.glob("deps/conda-meta/*.json")))
    return version + fetched_libraries.encode() + (ROOT / ".clang-tidy").read_bytes()


def content_key(source: Path, flags: list[str], settings: bytes) -> str:
    """A hash of all that the result depends on, and not of where the checkout is."""
    digest = hashlib.sha256(settings)
    portable_flags = [flag.replace(str(ROOT), "") for flag in flags]
    digest.update(json.dumps([str(source.relative_to(ROOT)), portable_flags]).encode())
    include_folders = [Path(flag.removeprefix("-I")) for flag in flags if flag.startswith("-I")]
    for path in sorted(project_files_of(source, include_folders)):
        digest.update(str(path.relative_to(ROOT)).encode() + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=SOURCE_FOLDERS, help="sources or folders (all)")
    paths = [path.resolve() for path in parser.parse_args().paths]
    sources = sorted({source for path in paths for source in ([path] if path.is_file() else path.rglob("*.cpp"))})

    known_flags, settings, cache = flags_by_source(), shared_settings(), cache_folder("clang-tidy")
    jobs = []
    for source in sources:
        flags = known_flags.get(source, DEFAULT_FLAGS)
        jobs.append(Job(source, tuple(flags), cache / content_key(source, flags, settings)))
    pending = [job for job in jobs if not job.passed_mark.exists()]
    print(f"clang-tidy: {len(pending)} sources to check, {len(jobs) - len(pending)} passed before", flush=True)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failed = [job for failures in pool.map(failures_in, batched(pending)) for job in failures]
    for job in failed:
        print(f"clang-tidy failed on {job.source.relative_to(ROOT)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
