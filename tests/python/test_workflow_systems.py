"""Where a workflow runs: another Python's ONNX Runtime, and a Ray cluster of two nodes on loopback."""

import contextlib
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import burnish
import pytest
from command_line import PACKAGE, document, start, wait_for
from command_line import run as command
from mock_runtime import LIBRARY, PROVIDERS
from small_onnx import assert_close, normal, on_onnxruntime
from workflows import (
    BLOCKS,
    CONVERT,
    LATENCY,
    PEEPHOLE,
    SIZE,
    best,
    classifier,
    config_for,
    layers,
    pairs_data,
    rows,
    run,
    save_rows,
    warned,
)

# On loopback, and not 127.0.0.1, which Ray would swap for the machine's own address.
HOST = "127.0.0.2"
# Notes where and when it ran. On the node named in the file "hold", it writes its process's id there and waits.
SCRIPT = """
import os, pathlib, time

def score(model, device, providers, notes):
    notes, node, began = pathlib.Path(notes), os.environ["NODE_NAME"], time.time()
    if (notes / "hold").exists() and (notes / "hold").read_text() == node:
        (notes / "hold").write_text(str(os.getpid()))
        time.sleep(600)
    time.sleep(0.2)
    with (notes / "calls").open("a") as calls:
        calls.write(f"{node} {began} {time.time()} {model.model_path} {__file__}\\n")
    return 1
"""


def test_a_python_environment_lends_its_onnxruntime(tmp_path, mock_runtime, monkeypatch):
    runtime = mock_runtime("cuda")
    monkeypatch.delenv("BURNISH_ORT_LIBRARY")
    script = os.environ["BURNISH_MOCK_RUNTIME"]
    # So only a worker that got the config's variable leaves a record.
    monkeypatch.setenv("BURNISH_MOCK_RUNTIME", json.dumps(json.loads(script) | {"record": os.devnull}))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    target = {
        "type": "PythonEnvironment",
        "python_environment_path": str(tmp_path / "env" / "bin"),
        "environment_variables": {"BURNISH_MOCK_RUNTIME": script},
        "accelerators": [{"device": "gpu"}],
    }
    source = layers(tmp_path / "m.onnx")
    with pytest.raises(burnish.Error, match="no ONNX Runtime"):
        run(tmp_path / "out", source, PEEPHOLE, target=target)

    [packages] = (tmp_path / "env").glob("lib/*/site-packages")
    (packages / "onnxruntime" / "capi").mkdir(parents=True)
    (packages / "onnxruntime" / "__init__.py").touch()
    (packages / "onnxruntime" / "capi" / "libonnxruntime.so.1.24.0").symlink_to(LIBRARY)
    assert best(run(tmp_path / "out", source, PEEPHOLE, target=target, metrics=[LATENCY]))["status"] == "ok"
    assert runtime.calls("run_bound")
    assert best(run(tmp_path / "out", source, PEEPHOLE, provider="CUDAExecutionProvider"))["status"] == "unverified"


def free_port():
    with socket.socket() as listener:
        listener.bind((HOST, 0))
        return listener.getsockname()[1]


def test_a_cluster_that_is_not_there_is_one_error(tmp_path):
    config = json.dumps(config_for(layers(tmp_path / "m.onnx"), PEEPHOLE, output_dir=str(tmp_path / "out")))
    assert "cannot reach Ray" in command("run", "--config", config, "--ray", f"{HOST}:{free_port()}", code=2).stderr


@dataclass
class Cluster:
    address: str
    folder: Path
    nodes: dict[str, subprocess.Popen]

    def add(self, name, **variables):
        role = (
            ["--address", self.address]
            if self.nodes
            else [
                "--head",
                "--port",
                self.address.split(":")[1],
                "--include-dashboard=false",
                "--disable-usage-stats",
                "--temp-dir",
                self.folder / "ray",
            ]
        )
        environment = os.environ | {
            "HOME": str(self.folder),
            "NODE_NAME": name,
            "BURNISH_CACHE": str(self.folder / name),
            "PYTHONPATH": str(PACKAGE.parent),
            **variables,
        }
        limits = ["--num-cpus", "1", "--num-gpus", "0", "--object-store-memory", "100000000", "--node-ip-address", HOST]
        with (self.folder / f"{name}.log").open("w") as log:
            self.nodes[name] = subprocess.Popen(
                [sys.executable, "-m", "ray.scripts.scripts", "start", "--block", *role, *limits],
                env=environment | {"PYTHONUNBUFFERED": "1"},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        wait_for(lambda: "Ray runtime started" in Path(log.name).read_text() or self.nodes[name].poll() is not None)
        assert self.nodes[name].poll() is None, Path(log.name).read_text()

    def kill(self, name):
        # Its workers have process groups of their own, within its session.
        for process in (int(each.name) for each in Path("/proc").glob("[0-9]*")):
            with contextlib.suppress(ProcessLookupError):
                if os.getsid(process) == self.nodes[name].pid:
                    os.kill(process, signal.SIGKILL)
        self.nodes.pop(name).wait()


@pytest.fixture(scope="module")
def cluster():
    """Only its second node has CUDA. Each has a cache of its own."""
    # Ray's sockets need a short path.
    with (
        tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder,
        pytest.MonkeyPatch.context() as patch,
    ):
        # Without this file its head asks the clouds' metadata addresses where it is, even with usage stats off.
        Path(folder, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
        cluster = Cluster(f"{HOST}:{free_port()}", Path(folder), {})
        script = {
            "real": os.fsdecode(burnish._host.onnxruntime_library()),
            "record": f"{folder}/record",
            "providers": [PROVIDERS["cuda"]],
            "version": "1.24.0",
            "fault": "",
            "faulty_provider": "",
            "operator": "",
            "after_runs": 0,
            "in_trial": False,
            "on_cpu": [],
        }
        try:
            cluster.add("head")
            cluster.add("second", BURNISH_ORT_LIBRARY=str(LIBRARY), BURNISH_MOCK_RUNTIME=json.dumps(script))
            yield cluster
        finally:
            for name in list(cluster.nodes)[::-1]:
                cluster.kill(name)


def search_arguments(tmp_path, cluster, **rest):
    (tmp_path / "mine.py").write_text(SCRIPT)
    metric = {
        "name": "own",
        "type": "custom",
        "sub_types": ["score"],
        "user_script": str(tmp_path / "mine.py"),
        "evaluate_func": "score",
        "evaluate_func_kwargs": {"notes": str(tmp_path)},
    }
    config = config_for(
        layers(tmp_path / "m.onnx"),
        BLOCKS,
        metrics=[SIZE, LATENCY, metric],
        search_strategy=True,
        evaluate_input_model=False,
        **rest,
    )
    return ["--config", json.dumps(config), "--ray", cluster.address, "-o", tmp_path / "out", "--threads", 1]


def calls_in(tmp_path):
    return [line.split() for line in (tmp_path / "calls").read_text().splitlines()]


def test_trials_are_spread_and_need_no_shared_disk(tmp_path, cluster):
    arguments = search_arguments(tmp_path, cluster)
    report = document("run", *arguments)
    assert [each["status"] for each in report["candidates"]] == ["ok"] * 6
    assert len({each["node"] for each in report["candidates"]}) == 2
    calls = calls_in(tmp_path)
    for name in ("head", "second"):
        own = [call for call in calls if call[0] == name]
        times = [float(time) for call in own for time in call[1:3]]
        assert times == sorted(times)
        assert all(cluster.folder / name in Path(path).parents for call in own for path in call[3:])
    x = {"x": normal(3, 64)}
    local = run(tmp_path / "local", tmp_path / "m.onnx", BLOCKS, metrics=[SIZE], search_strategy=True, clean_cache=True)
    assert_close(on_onnxruntime(report["model_path"], x), on_onnxruntime(local["model_path"], x))
    assert document("run", *arguments)["ok"]
    assert calls_in(tmp_path) == calls


def test_a_checkpoint_and_its_data_travel(tmp_path, cluster):
    data = pairs_data(save_rows(tmp_path / "rows.jsonl", rows()))
    metrics = [{"name": "a", "type": "accuracy", "data_config": data, "sub_types": ["auroc"]}]
    config = config_for(
        classifier()[0], CONVERT, {"type": "OnnxStaticQuantization", "data_config": data}, metrics=metrics
    )
    remote = document("run", "--config", json.dumps(config), "--ray", cluster.address, "-o", tmp_path / "out")
    local = burnish.run(config, output=tmp_path / "local", clean_cache=True)
    assert best(remote)["metrics"] == best(local)["metrics"]
    assert remote["files"] == local["files"]


def test_a_trial_goes_to_the_node_that_has_its_accelerator(tmp_path, cluster):
    report = document("run", *search_arguments(tmp_path, cluster, provider="CUDAExecutionProvider"))
    assert [each["status"] for each in report["candidates"]] == ["ok"] * 6
    assert {call[0] for call in calls_in(tmp_path)} == {"second"}


@pytest.mark.parametrize("lost", ["worker", "node"])
def test_a_search_survives_a_loss(tmp_path, cluster, lost):
    (tmp_path / "hold").write_text("second")
    process = start("run", "--json", *search_arguments(tmp_path, cluster))
    wait_for(lambda: (tmp_path / "hold").read_text().isdigit())
    cluster.kill("second") if lost == "node" else os.kill(int((tmp_path / "hold").read_text()), signal.SIGKILL)
    report = json.loads(process.communicate()[0])
    assert [each["status"] for each in report["candidates"]] == ["ok"] * 6
    assert warned(report, "a trial was lost", "tried again")
