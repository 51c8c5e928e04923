"""The cache that `run` and `optimize` share."""

import json
import os
import shutil
import time
from pathlib import Path

import command_line
import numpy as np
import pytest
from command_line import call, candidates, contents, document, killed_at, refusal, start, wait_for
from small_onnx import node, on_onnxruntime, port, save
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

QUANTIZE = {"type": "OnnxDynamicQuantization"}
EXTERNAL = {"save_as_external_data": True, "location": "weights.bin", "size_threshold": 0}
# Each measurement notes its start, and waits until there is a file named "go".
WAITING = """
import pathlib, time

def score(model, device, providers):
    here = pathlib.Path(__file__).parent
    with (here / "calls").open("a") as calls:
        calls.write(".")
    while len((here / "calls").read_text()) > 2 and not (here / "go").exists():
        time.sleep(0.01)
    return 1
"""


def hits(report):
    return [step["cached"] for step in best(report)["steps"]]


def optimized(model, output, **flags):
    report = call("optimize", model, output=output, precision="fp32", threads=1, **flags)
    assert report["ok"]
    return any("from the cache" in note for note in report["notes"])


def product(file, value, **saving):
    file.with_name("weights.bin").unlink(missing_ok=True)
    return save(
        file,
        [node("MatMul", ["x", "w"], ["y"])],
        [port("x", ["n", 2])],
        [port("y", ["n", 2])],
        {"w": np.full((2, 2), value, np.float32)},
        **saving,
    )


@pytest.mark.parametrize("saving", [{}, EXTERNAL], ids=["inline", "external"])
@pytest.mark.parametrize("command", ["run", "optimize"])
def test_other_weights_under_the_same_name_and_time_give_another_model(tmp_path, saving, command):
    for value in (1, 2, 1):
        source = product(tmp_path / "m.onnx", value, **saving)
        for file in tmp_path.glob("*.*"):
            os.utime(file, (1e9, 1e9))
        run(tmp_path / "out", source, PEEPHOLE) if command == "run" else optimized(source, tmp_path / "out")
        assert on_onnxruntime(tmp_path / "out" / "model.onnx", {"x": np.ones((1, 2), np.float32)})[0].tolist() == [
            [2 * value] * 2
        ]


def test_fresh_processes_find_a_model_that_has_moved(tmp_path):
    layers(tmp_path / "0" / "m.onnx", **EXTERNAL)
    reports = []
    for place in range(3):
        config = config_for(tmp_path / str(place) / "m.onnx", PEEPHOLE, QUANTIZE, metrics=[LATENCY])
        reports.append(document("run", "--config", json.dumps(config), "-o", tmp_path / f"out{place}"))
        (tmp_path / str(place)).rename(tmp_path / str(place + 1))
    assert [hits(each) for each in reports] == [[False] * 2, [True] * 2, [True] * 2]
    assert len({best(each)["latency_ms"] for each in reports}) == 1
    assert len({Path(each["model_path"]).read_bytes() for each in reports}) == 1


def test_only_what_a_change_touches_is_made_again(tmp_path):
    folder = shutil.copytree(classifier()[0], tmp_path / "bert")
    file = save_rows(tmp_path / "rows.jsonl", rows())
    static = {"type": "OnnxStaticQuantization", "data_config": pairs_data(file)}

    def again(quantize=static, **rest):
        return hits(run(tmp_path / "out", folder, CONVERT, quantize, **rest))

    assert again() == [False, False]
    assert again() == [True, True]
    assert again(static | {"per_channel": False}) == [True, False]
    save_rows(file, rows(50))
    assert again() == [True, False]
    assert again(provider="CUDAExecutionProvider") == [False, False]
    assert again(clean_cache=True) == [False, False]
    assert again(cache_dir=str(tmp_path / "own")) == [False, False]
    assert again() == [True, True]


def test_a_changed_script_is_run_again(tmp_path):
    metric = {
        "name": "own",
        "type": "custom",
        "sub_types": ["score"],
        "user_script": str(tmp_path / "mine.py"),
        "evaluate_func": "score",
    }
    (tmp_path / "mine.py").write_text("import helper\ndef score(*arguments):\n    return helper.VALUE\n")
    source = layers(tmp_path / "m.onnx")
    for value in (1, 2):
        (tmp_path / "helper.py").write_text(f"VALUE = {value}\n")
        assert best(run(tmp_path / "out", source, PEEPHOLE, metrics=[metric]))["metrics"] == {"own-score": value}


def test_optimize_gives_its_earlier_result_for_the_same_request(tmp_path):
    folder, _ = classifier()
    assert not optimized(folder, tmp_path / "first")
    assert optimized(shutil.copytree(folder, tmp_path / "moved"), tmp_path / "second")
    first, second = (
        {
            name: own
            for name, own in contents(tmp_path / each).items()
            if "report" not in name and name != ".burnish-files"
        }
        for each in ("first", "second")
    )
    assert first == second
    assert document("verify", folder, tmp_path / "second")["ok"]
    assert not optimized(folder, tmp_path / "second", shape="batch_size=2")
    assert not optimized(folder, tmp_path / "second", clean_cache=True)


@pytest.mark.parametrize("damage", ["flip", "cut", "remove", "manifest"])
def test_a_damaged_entry_is_made_again(tmp_path, cache, damage):
    source = layers(tmp_path / "m.onnx")
    right = Path(run(tmp_path / "out", source, QUANTIZE)["model_path"]).read_bytes()
    [file] = cache.rglob("model.onnx")
    if damage == "manifest":
        next(each for each in file.parents if each.parent.name == "entries").joinpath("entry.json").write_text("{")
    elif damage == "remove":
        file.unlink()
    else:
        file.write_bytes(right[:5000] + (bytes([right[5000] ^ 1]) + right[5001:]) * (damage == "flip"))
    report = run(tmp_path / "out", source, QUANTIZE)
    assert warned(report, "damaged")
    assert Path(report["model_path"]).read_bytes() == right
    assert hits(run(tmp_path / "out", source, QUANTIZE)) == [True]


def test_editing_the_output_leaves_the_cache_whole(tmp_path):
    source = layers(tmp_path / "m.onnx")
    with Path(run(tmp_path / "out", source, QUANTIZE)["model_path"]).open("r+b") as file:
        file.write(b"mine")
    assert hits(run(tmp_path / "other", source, QUANTIZE)) == [True]


@pytest.fixture
def waiting_search(tmp_path):
    """Starts a search of six points, and returns when it has stopped in its third measurement."""
    (tmp_path / "mine.py").write_text(WAITING)
    metric = {
        "name": "own",
        "type": "custom",
        "sub_types": ["score"],
        "user_script": str(tmp_path / "mine.py"),
        "evaluate_func": "score",
    }
    config = config_for(
        layers(tmp_path / "m.onnx"), BLOCKS, metrics=[SIZE, metric], search_strategy=True, evaluate_input_model=False
    )
    arguments = ["--config", json.dumps(config), "-o", tmp_path / "out"]
    process = start("run", *arguments)
    wait_for(lambda: (tmp_path / "calls").exists() and len((tmp_path / "calls").read_text()) == 3)
    yield process, arguments
    process.kill()
    process.communicate()


def test_a_killed_search_resumes_where_it_stopped(tmp_path, waiting_search):
    process, arguments = waiting_search
    process.kill()
    (tmp_path / "go").touch()
    report = document("run", *arguments)
    assert [each["steps"][0]["cached"] for each in report["candidates"]] == [True] * 3 + [False] * 3
    assert len((tmp_path / "calls").read_text()) == 7


def test_prune_leaves_what_a_live_run_uses(tmp_path, waiting_search, cache):
    process, _ = waiting_search
    pruned = document("cache", "prune", plain=True)
    assert (pruned["removed"], pruned["in_use"] > 0) == ([], True)
    process.kill()
    process.wait()
    assert document("cache", "prune", plain=True)["entries"] == []
    assert contents(cache) == {}


def test_runs_that_are_killed_at_any_point_leave_a_sound_cache(tmp_path):
    config = json.dumps(config_for(layers(tmp_path / "m.onnx"), PEEPHOLE, BLOCKS, metrics=[SIZE], search_strategy=True))
    arguments = ["--config", config, "-o", tmp_path / "out"]
    for delay in np.random.default_rng(0).uniform(0.01, 0.15, 12):
        process = start("run", *arguments, plain=True)
        time.sleep(delay)
        process.kill()
        process.communicate()
    resumed = document("run", *arguments, plain=True)
    model = Path(resumed["model_path"]).read_bytes()
    assert not warned(resumed, "damaged")
    assert Path(document("run", *arguments, "--clean-cache", plain=True)["model_path"]).read_bytes() == model


def test_a_killed_optimize_keeps_the_candidates_that_it_finished(tmp_path, cache):
    flags = [classifier()[0], "--precision", "int8", "--threads", 1]
    killed_at("timing them", "optimize", *flags, "-o", tmp_path / "out")
    resumed = command_line.run("optimize", "--json", *flags, "-o", tmp_path / "out")
    report = json.loads(resumed.stdout)
    lossy = [name for name in candidates(report) if "int8" in name]
    assert len(lossy) == 3
    assert all(f"taking {name} from the cache" in resumed.stderr for name in lossy)
    assert document("verify", tmp_path / "out")["ok"]
    assert len(document("cache")["entries"]) == 1

    unbroken = document("optimize", *flags, "-o", tmp_path / "other", "--clean-cache")
    for key in ("status", "loss", "size_bytes", "kept"):
        assert [each[key] for each in report["candidates"]] == [each[key] for each in unbroken["candidates"]]
    assert report["split"] == unbroken["split"]
    assert all(each["latency_ms"] for each in report["candidates"] if each["status"] == "ok")


def test_two_runs_at_once_make_each_entry_once(tmp_path):
    config = json.dumps(config_for(layers(tmp_path / "m.onnx"), BLOCKS, metrics=[SIZE], search_strategy=True))
    processes = [start("run", "--json", "--config", config, "-o", tmp_path / name) for name in "ab"]
    reports = [json.loads(each.communicate()[0]) for each in processes]
    made = [[not each["steps"][0]["cached"] for each in report["candidates"]] for report in reports]
    assert np.sum(made, axis=0).tolist() == [1] * 6
    assert (tmp_path / "a" / "model.onnx").read_bytes() == (tmp_path / "b" / "model.onnx").read_bytes()


def test_the_cache_is_listed_and_pruned_by_age_and_size(tmp_path, cache):
    source = layers(tmp_path / "m.onnx")
    run(tmp_path / "out", source, PEEPHOLE, QUANTIZE)
    optimized(source, tmp_path / "optimized")
    (cache / "entries" / "notes.txt").write_text("mine")
    entries = document("cache", plain=True)["entries"]
    assert {"optimize", "pass"} <= {each["kind"] for each in entries}
    for days, entry in zip((9, 3), entries, strict=False):
        for path in (cache / "entries" / entry["key"] / "entry.json", cache / "entries" / entry["key"]):
            os.utime(path, (time.time() - days * 86400,) * 2)

    def removed(*limit):
        return [each["key"] for each in document("cache", "prune", "--dir", cache, *limit, plain=True)["removed"]]

    assert removed("--older-than", 5) == [entries[0]["key"]]
    assert removed("--max-size", (sum(each["size_bytes"] for each in entries[1:]) - 1) / 1e9) == [entries[1]["key"]]
    assert len(removed()) == len(entries) - 2
    assert contents(cache) == {"entries/notes.txt": b"mine"}
    assert "prune" in refusal("cache", "--older-than", 1, plain=True)


def test_optimize_works_where_no_cache_can_be(tmp_path, monkeypatch):
    source = layers(tmp_path / "m.onnx")
    monkeypatch.setenv("BURNISH_CACHE", str(source / "cache"))
    assert not optimized(source, tmp_path / "out")
