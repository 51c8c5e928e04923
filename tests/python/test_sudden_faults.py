"""Each command that writes is killed, or has its disk filled, at random moments."""

import json
import os
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import burnish
import numpy as np
import pytest
from command_line import LOSSLESS, contents, run, start
from small_onnx import normal
from workflows import BLOCKS, PEEPHOLE, config_for, layers

COMMANDS = pytest.mark.parametrize("command", ["optimize", "export", "run"])
MOMENTS = pytest.mark.parametrize("moments", [4, pytest.param(30, marks=pytest.mark.slow)])
OUTPUT = "my résultat 模型 $x"
FEEDS = {"x": normal(3, 64)}


def answer_of(file):
    return burnish.InferenceSession(file, threads=1).run(None, FEEDS)[0]


class Scene:
    """An earlier result, and a command that replaces it with another model's. Its cache is on the same disk."""

    def __init__(self, command, sources, disk, seen_at=None, prefix=()):
        self.command = command
        self.models = {name: layers(sources / f"{name} модель.onnx", seed) for seed, name in enumerate(["old", "new"])}
        self.answers = {name: answer_of(file) for name, file in self.models.items()}
        self.output, self.disk = disk / OUTPUT, seen_at or disk
        environment = {"BURNISH_CACHE": str(disk / "cache"), "TMPDIR": str(disk)}
        environment["BURNISH_ORT_LIBRARY"] = burnish.doctor()["onnxruntime"]["library"]
        self.options = {"plain": True, "env": environment, "prefix": prefix}
        began = time.monotonic()
        run(*self.arguments("old"), **self.options)
        self.seconds = time.monotonic() - began
        self.earlier = shutil.copytree(self.disk / OUTPUT, sources / "earlier")

    def arguments(self, name):
        model = self.models[name]
        if self.command == "run":
            return (
                "run",
                "--config",
                json.dumps(config_for(model, PEEPHOLE, BLOCKS | {"bits": 8, "block_size": 32})),
                "-o",
                self.output,
            )
        if self.command == "export":
            return "export", model, self.output
        return "optimize", model, "-o", self.output, *LOSSLESS, "--threads", 1

    def begin(self, delay):
        for folder in OUTPUT, "cache":
            shutil.rmtree(self.disk / folder, ignore_errors=True)
        shutil.copytree(self.earlier, self.disk / OUTPUT)
        process = start(*self.arguments("new"), **self.options)
        time.sleep(delay)
        return process

    def delays(self, count):
        """Half of them near the end, where files are put in place."""
        random = np.random.default_rng(0)
        return self.seconds * np.concatenate([random.uniform(0, 1, count // 2), random.uniform(0.8, 1.1, count // 2)])

    def models_held(self):
        """Whose answers the folder's files give. Each must be whole."""
        held = set()
        for file in (self.disk / OUTPUT).iterdir():
            if file.suffix == ".json":
                json.loads(file.read_text())
            elif file.suffix in (".onnx", ".burnish"):
                answer = answer_of(shutil.copy(file, self.earlier.parent))
                [name] = [name for name, right in self.answers.items() if np.allclose(answer, right, atol=0.1)]
                held.add(name)
        assert held
        assert len(held) == 1 or not (self.disk / OUTPUT / "report.json").exists()
        return held

    def assert_a_rerun_succeeds(self):
        assert "damaged" not in run(*self.arguments("new"), **self.options).stderr
        assert self.models_held() == {"new"}
        assert contents(self.disk / OUTPUT).keys() == contents(self.earlier).keys()


@COMMANDS
@MOMENTS
def test_a_kill_leaves_whole_files(tmp_path, command, moments):
    scene = Scene(command, tmp_path, tmp_path)
    for delay in scene.delays(moments):
        process = scene.begin(delay)
        process.kill()
        process.communicate()
        scene.models_held()
        scene.assert_a_rerun_succeeds()


@pytest.fixture
def small_disk(tmp_path):
    """Its path for commands that start with the prefix, and for this process. No other process sees it."""
    disk = tmp_path / "disk"
    disk.mkdir()
    script = f"mount -t tmpfs -o size=8m none {shlex.quote(str(disk))} && echo mounted && exec cat"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(["unshare", "--map-root-user", "--mount", "sh", "-c", script], text=True, **pipes) as holder:
        if (said := holder.stdout.readline().strip()) != "mounted":
            pytest.skip(f"no private file system can be mounted: {said}")
        prefix = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        yield disk, Path(f"/proc/{holder.pid}/root{disk}"), prefix


def fill(disk, spared):
    with (disk / "filler").open("wb") as filler:
        while (free := shutil.disk_usage(disk).free) > spared:
            try:
                os.posix_fallocate(filler.fileno(), filler.seek(0, os.SEEK_END), free - spared)
            except OSError:
                continue  # The command took some of it first.


@COMMANDS
@MOMENTS
def test_a_full_disk_is_named_and_loses_nothing(tmp_path, small_disk, command, moments):
    scene = Scene(command, tmp_path, *small_disk)
    spared = np.random.default_rng(1).choice([0, 0, 8192, 65536, 200_000], moments)
    failures = 0
    for delay, room in [(0, 0), *zip(scene.delays(moments), spared, strict=True)]:
        process = scene.begin(delay)
        fill(scene.disk, int(room))
        printed = "".join(process.communicate())
        assert process.returncode in (0, 1, 2), printed
        assert scene.models_held() == {"old" if process.returncode else "new"}, printed
        if process.returncode:
            failures += 1
            assert "space" in printed
        (scene.disk / "filler").unlink()
        scene.assert_a_rerun_succeeds()
    assert failures > 0
