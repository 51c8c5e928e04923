"""What goes wrong during a run costs a candidate, or at worst the run, and never an earlier result."""

import json
import resource
import shlex
import shutil
import signal
from pathlib import Path

import pytest
from checkpoints import save_checkpoint, save_sentence_transformer
from command_line import (
    LOSSLESS,
    assert_holds_just,
    candidates,
    contents,
    document,
    run,
    start,
    statuses,
    wait_for,
    with_faulty_workers,
)

CRASH = "kill -SEGV $$"
HANG = "exec sleep 600"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    save_checkpoint(folder, task="text-classification")
    return folder


@pytest.fixture(scope="module")
def other_output(tmp_path_factory):
    """That of a model of the same form, with other weights."""
    folder = tmp_path_factory.mktemp("other")
    save_checkpoint(folder / "model", task="text-classification", seed=1)
    run("optimize", *LOSSLESS, folder / "model", "-o", folder / "out")
    return folder / "out"


@pytest.fixture
def output(other_output, tmp_path):
    """A folder that holds an earlier result."""
    return shutil.copytree(other_output, tmp_path / "out")


def swap_in_wrong(output, name):
    """A fault that gives the candidate that was written last the weights of the earlier result."""
    folder = shlex.quote(str(output))
    return f'cp {folder}/{name} "$(ls {folder}/.burnish-staging/scratch/*/{name} | tail -n 1)"'


def limited(kind, size):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (size, size))}


def test_a_crash_and_a_hang_cost_their_candidates(model, output, tmp_path):
    env = with_faulty_workers(tmp_path, {1: HANG, 2: CRASH})
    report = document("optimize", *LOSSLESS, model, "-o", output, "--timeout", 4, env=env)
    assert (statuses(report), report["best"]) == (["ok", "failed", "failed"], "onnx")
    assert "4 s" in candidates(report)["onnx-fused"]["reason"]
    assert "crashed" in candidates(report)["engine"]["reason"]
    assert len(report["warnings"]) == 2
    assert "model.burnish" not in report["files"]
    assert_holds_just(output, report)


def test_a_lossy_candidate_that_crashes_costs_only_itself(model, output, tmp_path):
    report = document("optimize", model, "-o", output, env=with_faulty_workers(tmp_path, {3: CRASH}))
    failed = [each for each in report["candidates"] if each["status"] == "failed"]
    assert [each["name"] for each in failed] == ["engine-int8"]
    assert "crashed" in failed[0]["reason"]
    assert {"model.burnish", "model.onnx"} <= set(report["files"])
    assert_holds_just(output, report)


def test_without_its_baseline_no_speedup_is_claimed(model, output, tmp_path):
    report = document("optimize", *LOSSLESS, model, "-o", output, env=with_faulty_workers(tmp_path, {0: CRASH}))
    assert statuses(report) == ["failed", "ok", "ok"]
    assert report["check"]["values_from"] == "the unfused engine"
    assert candidates(report)["onnx-fused"]["files"] == ["model.onnx"]
    assert [each["speedup"] for each in report["candidates"]] == [None] * 3


@pytest.mark.parametrize(
    ("worker", "name", "expected"),
    [(0, "model.onnx", ["rejected", "ok", "ok"]), (2, "model.burnish", ["ok", "ok", "rejected"])],
)
def test_the_reference_evaluator_finds_who_is_wrong(model, output, tmp_path, worker, name, expected):
    env = with_faulty_workers(tmp_path, {worker: swap_in_wrong(output, name)})
    report = document("optimize", *LOSSLESS, model, "-o", output, env=env)
    assert statuses(report) == expected
    assert "'logits' is" in report["candidates"][worker]["reason"]
    assert report["candidates"][worker]["files"] == []
    assert any("reference evaluator" in note for note in report["notes"])


@pytest.mark.parametrize(("command", "worker", "name"), [("export", 0, "model.onnx"), ("compile", 1, "model.burnish")])
def test_a_wrong_file_is_not_delivered(model, output, tmp_path, command, worker, name):
    before = contents(output)
    env = with_faulty_workers(tmp_path, {worker: swap_in_wrong(output, name)})
    report = document(command, model, "-o", output, env=env, code=1)
    assert (report["ok"], statuses(report), report["files"]) == (False, ["rejected"], [])
    assert contents(output) == before


def test_when_nothing_passes_the_earlier_result_stays(model, output, tmp_path):
    before = contents(output)
    result = run("optimize", *LOSSLESS, model, "-o", output, env=with_faulty_workers(tmp_path, {"*": CRASH}), code=1)
    assert "nothing was written" in result.stdout
    assert contents(output) == before


def test_a_failed_write_costs_its_candidate(model, output):
    sizes = [each["size_bytes"] for each in json.loads((output / "report.json").read_text())["candidates"]]
    limit = limited(resource.RLIMIT_FSIZE, max(sizes) - 100)
    report = document("optimize", *LOSSLESS, model, "-o", output, **limit)
    assert statuses(report) == ["failed" if size == max(sizes) else "ok" for size in sizes]
    assert_holds_just(output, report)
    before = contents(output)
    assert "cannot write" in run("export", model, output, code=2, **limited(resource.RLIMIT_FSIZE, 30_000)).stderr
    assert contents(output) == before


@pytest.mark.parametrize("options", [{"plain": True}, {"env": {"BURNISH_ORT_LIBRARY": "/absent/libonnxruntime.so"}}])
def test_without_onnxruntime(model, tmp_path, options):
    report = document("optimize", *LOSSLESS, model, "-o", tmp_path, **options)
    assert (statuses(report), report["best"]) == (["unverified", "unverified", "ok"], "engine")
    assert report["check"]["values_from"] == "the unfused engine"
    assert [each["latency_ms"] is None for each in report["candidates"]] == [True, True, False]
    assert [each["speedup"] for each in report["candidates"]] == [None] * 3
    assert candidates(report)["onnx"]["files"] == ["model.onnx"]
    result = run("export", model, tmp_path, **options)
    assert "warning: the result is unverified" in result.stderr
    assert "ONNX Runtime" in result.stderr


@pytest.mark.parametrize("command", ["optimize", "export", "compile"])
def test_no_check_runs_nothing_and_says_so(model, tmp_path, command):
    env = with_faulty_workers(tmp_path, {})
    report = document(command, model, "-o", tmp_path / "out", "--no-check", env=env)
    assert set(statuses(report)) == {"unverified"}
    assert report["best"] == report["candidates"][0]["name"]
    assert "--no-check" in report["check"]["not_checked"][0]
    assert not (tmp_path / "started").exists()
    assert_holds_just(tmp_path / "out", report)


def test_a_check_that_would_not_fit_is_skipped(tmp_path):
    save_checkpoint(tmp_path / "model", vocab_size=400_000)
    limit = limited(resource.RLIMIT_DATA, 60_000_000)
    report = document("compile", tmp_path / "model", "-o", tmp_path / "out", plain=True, **limit)
    assert statuses(report) == ["unverified"]
    assert "MB of memory" in report["warnings"][0]


def is_alive(process_id):
    status = Path("/proc", process_id, "status")
    return status.exists() and "zombie" not in status.read_text()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_the_earlier_result(model, output, tmp_path, stop):
    before = contents(output)
    mark = tmp_path / "worker"
    fault = f"echo $$ > {shlex.quote(str(mark))}; while [ -d /proc/$PPID ]; do sleep 0.05; done"
    process = start("optimize", *LOSSLESS, model, "-o", output, env=with_faulty_workers(tmp_path, {2: fault}))
    wait_for(lambda: mark.exists() and mark.read_text())
    process.send_signal(stop)
    stderr = process.communicate()[1]
    wait_for(lambda: not is_alive(mark.read_text().strip()))
    if stop == signal.SIGKILL:
        assert {name: data for name, data in contents(output).items() if name in before} == before
        assert_holds_just(output, document("export", model, output))
    else:
        assert (process.returncode, stderr.splitlines()[-1]) == (130, "error: interrupted")
        assert contents(output) == before


def test_two_runs_into_one_folder(model, tmp_path):
    save_sentence_transformer(tmp_path / "embedder")
    output = tmp_path / "out"
    output.mkdir()
    (output / "notes.txt").write_text("mine")
    processes = [
        start("optimize", *LOSSLESS, source, "-o", output, "--json") for source in (model, tmp_path / "embedder")
    ]
    reports = [json.loads(process.communicate()[0]) for process in processes]
    assert [report["ok"] for report in reports] == [True, True]
    report = json.loads((output / "report.json").read_text())
    assert report in reports
    assert_holds_just(output, report, "notes.txt")
    assert (output / "config.json").read_bytes() == Path(report["model"], "config.json").read_bytes()
