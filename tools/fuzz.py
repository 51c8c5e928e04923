"""Runs libFuzzer's targets from fresh seeds and their earlier corpus. `make fuzz` builds them first."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.cache import cache_folder
from tools.environments import ROOT
from tools.fuzz_seeds import SEEDS

BUILD = ROOT / "build-address-sanitizer"
LIMITS = ["-timeout=10", "-rss_limit_mb=3000", "-malloc_limit_mb=1100", "-max_len=16384"]


def fuzz(target: str, seconds: int) -> bool:
    corpus, found = cache_folder(f"fuzz/{target}"), BUILD / "found" / target
    found.mkdir(parents=True, exist_ok=True)
    log = found.with_suffix(".log")
    # Each input is written as a file, so in memory where that can be.
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as scratch:
        seeds = Path(scratch) / "seeds"
        seeds.mkdir()
        for number, seed in enumerate(SEEDS[target]()):
            (seeds / str(number)).write_bytes(seed)
        flags = [*LIMITS, f"-max_total_time={seconds}", f"-artifact_prefix={found}/", "-print_final_stats=1"]
        environment = {**os.environ, "BURNISH_FUZZ_TARGET": target, "TMPDIR": scratch}
        with log.open("w") as output:
            run = subprocess.run([BUILD / "tests/cpp/fuzzer", *flags, corpus, seeds], env=environment, stderr=output)
    printed = log.read_text(errors="replace")
    inputs = re.findall(r"number_of_executed_units: (\d+)", printed)
    verdict = f"a finding; see {log.relative_to(ROOT)}" if run.returncode else "no finding"
    print(f"{target}: {int(inputs[-1]) if inputs else 0:,} inputs, {verdict}", flush=True)
    return run.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=list(SEEDS), help=f"of {', '.join(SEEDS)} (all)")
    parser.add_argument("--seconds", type=int, default=120, help="for each target")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - SEEDS.keys():
        parser.error(f"no such target: {', '.join(sorted(unknown))}")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda target: fuzz(target, arguments.seconds), arguments.targets))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
