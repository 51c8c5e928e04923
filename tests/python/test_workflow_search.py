"""Searches, and what a run leaves in its output folder."""

import html.parser
import json
import zipfile
from pathlib import Path

import burnish
import pytest
from command_line import contents, document
from command_line import run as command
from small_onnx import normal, on_onnxruntime
from workflows import BLOCKS, LATENCY, PEEPHOLE, SIZE, best, config_for, layers, loss, read, run, warned

X = {"x": normal(50, 64, seed=9)}


@pytest.fixture
def source(tmp_path):
    return layers(tmp_path / "m.onnx")


@pytest.fixture
def metrics(source):
    """Size first, and then loss, which pulls the other way."""

    def measure(model, device, providers):
        return loss(on_onnxruntime(model.model_path, X)[0], on_onnxruntime(source, X)[0])

    return [
        SIZE,
        {
            "name": "own",
            "type": "custom",
            "evaluate_func": measure,
            "sub_types": [{"name": "loss", "priority": 2, "higher_is_better": False}],
        },
    ]


def points(report):
    return [
        tuple(each["steps"][-1]["options"][name] for name in ("bits", "block_size")) for each in report["candidates"]
    ]


def with_goal(metric, value):
    return metric | {"sub_types": [metric["sub_types"][0] | {"goal": {"type": "threshold", "value": value}}]}


def test_a_sequential_search_ranks_by_priority_and_finds_the_front(tmp_path, source, metrics):
    report = run(tmp_path / "out", source, BLOCKS, metrics=metrics, search_strategy=True)
    assert points(report) == [(bits, block) for bits in (4, 8) for block in (16, 32, 64)]
    figures = [(each["metrics"]["size-bytes"], each["metrics"]["own-loss"]) for each in report["candidates"]]
    assert [each["rank"] for each in report["candidates"]] == [sorted(figures).index(own) + 1 for own in figures]
    is_beaten = [
        any(other != own and other[0] <= own[0] and other[1] <= own[1] for other in figures) for own in figures
    ]
    assert [not each["pareto"] for each in report["candidates"]] == is_beaten
    assert len(read(tmp_path / "out" / "pareto_frontier_footprints.json")) == is_beaten.count(False)
    assert (tmp_path / "out" / "model.onnx").stat().st_size == min(figures)[0]


def test_a_goal_rules_candidates_out_and_can_stop_the_search(tmp_path, source, metrics):
    metrics[1] = with_goal(metrics[1], 1e-4)
    whole = run(tmp_path / "out", source, BLOCKS, metrics=metrics, search_strategy=True)
    assert [each["meets_goals"] for each in whole["candidates"]] == [False] * 3 + [True] * 3
    assert best(whole)["steps"][0]["options"]["block_size"] == 64
    assert (
        len(
            run(tmp_path / "out", source, BLOCKS, metrics=metrics, search_strategy={"stop_when_goals_met": True})[
                "candidates"
            ]
        )
        == 4
    )


@pytest.mark.parametrize("sampler", ["random", "tpe"])
def test_samplers_follow_their_seed_and_repeat_no_point(tmp_path, source, sampler):
    def search(**settings):
        report = run(tmp_path / "out", source, BLOCKS, metrics=[SIZE], search_strategy={"sampler": sampler, **settings})
        assert not warned(report, "optuna")
        return points(report)

    assert len(search()) == len(set(search())) == 6
    assert search(max_samples=4) == search()[:4]
    assert len({tuple(search(seed=seed)) for seed in range(4)}) > 1


@pytest.mark.parametrize(
    ("limits", "count"),
    [
        ({"max_iter": 2}, 2),
        ({"max_time": 0}, 1),
        ({"search_algorithm": "random", "search_algorithm_config": {"num_samples": 3}}, 3),
        ({"include_pass_params": False}, 1),
    ],
)
def test_limits_end_a_search(tmp_path, source, limits, count):
    blocks = {"type": BLOCKS["type"]} if "include_pass_params" in limits else BLOCKS
    assert len(run(tmp_path / "out", source, blocks, metrics=[SIZE], search_strategy=limits)["candidates"]) == count


def test_pass_by_pass_keeps_each_passs_best_for_the_next(tmp_path, source):
    naming = {"type": "AddOliveMetadata", "graph_name": ["a long name", "short"]}
    report = run(
        tmp_path / "out", source, BLOCKS, naming, metrics=[SIZE], search_strategy={"execution_order": "pass-by-pass"}
    )
    assert [each["whole"] for each in report["candidates"]] == [False] * 6 + [True] * 2
    first, second = (step["options"] for step in best(report)["steps"])
    assert (first["bits"], first["block_size"], second["graph_name"]) == (4, 64, "short")


def test_a_point_that_fails_costs_only_itself(tmp_path, source):
    alternatives = [{"type": "DynamicToFixedShape", "dim_param": ["absent"], "dim_value": [1]}, PEEPHOLE]
    report = run(tmp_path / "out", source, alternatives, metrics=[SIZE], search_strategy=True)
    assert [each["status"] for each in report["candidates"]] == ["failed", "ok"]
    assert {"is_pruned": True} in [each["model_config"] for each in read(tmp_path / "out" / "footprints.json").values()]


def test_pass_flows_share_their_first_steps_and_each_gives_a_model(tmp_path, source):
    report = run(
        tmp_path / "out",
        source,
        PEEPHOLE,
        {"type": "OnnxDynamicQuantization"},
        {"type": "OnnxFloatToFloat16"},
        pass_flows=[["p0", "p1"], ["p0", "p2"]],
    )
    assert [each["model_path"] for each in report["candidates"]] == [
        str(tmp_path / "out" / "output_model" / name / "model.onnx") for name in ("p0-p1", "p0-p2")
    ]
    assert len(read(tmp_path / "out" / "footprints.json")) == 4


def test_each_accelerator_is_timed_on_its_own_provider_or_not_at_all(tmp_path, source, mock_runtime):
    runtime = mock_runtime("cuda")
    target = {
        "accelerators": [
            {"device": "cpu"},
            {"device": "gpu", "execution_providers": ["CUDAExecutionProvider", "DmlExecutionProvider"]},
        ]
    }
    report = run(tmp_path / "out", source, PEEPHOLE, metrics=[LATENCY], target=target)
    assert [(each["accelerator"], each["status"], each["latency_ms"] is not None) for each in report["candidates"]] == [
        ("cpu-cpu", "ok", True),
        ("gpu-cuda", "ok", True),
        ("gpu-dml", "unverified", False),
    ]
    assert all((tmp_path / "out" / name / "model.onnx").is_file() for name in ("cpu-cpu", "gpu-cuda", "gpu-dml"))
    assert runtime.calls("run_bound")


@pytest.mark.parametrize("fault", ["append", "create"])
def test_a_provider_that_fails_to_load_is_not_timed_on_the_cpu(tmp_path, source, mock_runtime, fault):
    mock_runtime("cuda", fault=fault)
    report = run(tmp_path / "out", source, PEEPHOLE, provider="CUDAExecutionProvider", metrics=[LATENCY])
    assert (best(report)["status"], best(report)["metrics"]) == ("unverified", {})
    assert warned(report, "latency is not measured for gpu-cuda")


@pytest.mark.parametrize("fault", ["wrong", "crash"])
def test_one_accelerators_fault_does_not_cost_anothers_model(tmp_path, source, mock_runtime, fault):
    mock_runtime("cuda", fault=fault)
    config = config_for(source, PEEPHOLE, target={"accelerators": [{"device": "gpu"}, {"device": "cpu"}]})
    report = burnish.run(config, output=tmp_path / "out")
    assert report["reason"].startswith("gpu-cuda: p0")
    assert [name for name in report["files"] if name.endswith(".onnx")] == ["cpu-cpu/model.onnx"]


def test_a_missed_goal_exits_with_the_closest_and_keeps_the_earlier_model(tmp_path, source):
    run(tmp_path / "out", source, PEEPHOLE)
    earlier = (tmp_path / "out" / "model.onnx").read_bytes()
    (tmp_path / "c.json").write_text(
        json.dumps(config_for(source, BLOCKS, metrics=[with_goal(SIZE, 100)], search_strategy=True))
    )
    report = document("run", "--config", tmp_path / "c.json", "-o", tmp_path / "out", code=1)
    smallest = min(report["candidates"], key=lambda each: each["size_bytes"])
    assert f"the closest is {smallest['name']}, at '{smallest['model_path']}'" in report["reason"]
    assert f"misses its goal of at most 100 by {smallest['size_bytes'] - 100}" in report["reason"]
    assert Path(smallest["model_path"]).is_file()
    assert (tmp_path / "out" / "model.onnx").read_bytes() == earlier
    assert len(read(tmp_path / "out" / "footprints.json")) == 7


def test_a_pass_that_fails_exits_with_its_reason_and_leaves_footprints(tmp_path, source):
    failing = {"type": "DynamicToFixedShape", "dim_param": ["rows"], "dim_value": [1]}
    (tmp_path / "c.json").write_text(json.dumps(config_for(source, PEEPHOLE, failing, no_artifacts=True)))
    assert (
        "p1 (DynamicToFixedShape) failed"
        in command("run", "--config", tmp_path / "c.json", "-o", tmp_path / "out", code=1).stdout
    )
    _, done, failed = read(tmp_path / "out" / "footprint.json").values()
    assert failed["parent_model_id"] == done["model_id"]
    assert not (tmp_path / "out" / "model.onnx").exists()


@pytest.mark.parametrize(
    ("spelling", "names"),
    [
        (
            {"engine": {"output_name": "m"}},
            "p0/m_cpu-cpu_model.onnx p0/m_cpu-cpu_model.json p0/m_cpu-cpu_metrics.json "
            "m_cpu-cpu_footprints.json m_cpu-cpu_input_model_metrics.json run_history_cpu-cpu.txt",
        ),
        (
            {"pass_flows": [["p0"]]},
            "output_model/model.onnx output_model/model_config.json output_model/metrics.json footprints.json "
            "output_footprints.json input_model_metrics.json run_history.txt",
        ),
        (
            {},
            "model.onnx model_config.json metrics.json footprint.json footprints.json output_footprint.json "
            "output_footprints.json input_model_metrics.json run_history.txt",
        ),
        ({"no_artifacts": True}, "model.onnx model_config.json"),
    ],
    ids=["2023", "2024", "today", "no-artifacts"],
)
def test_the_files_are_those_of_the_configs_era(tmp_path, source, spelling, names):
    report = run(tmp_path / "out", source, PEEPHOLE, metrics=[SIZE], **spelling)
    assert (
        set(report["files"]) == {*names.split(), "report.html"} == set(contents(tmp_path / "out")) - {".burnish-files"}
    )
    model, description = (tmp_path / "out" / name for name in names.split()[:2])
    assert read(description)["type"].lower() == "onnxmodel"
    assert model in (Path(read(description)["config"]["model_path"]) / name for name in ("", "model.onnx"))
    for name in (name for name in names.split() if name.endswith("metrics.json")):
        assert read(tmp_path / "out" / name)["size-bytes"].keys() == {"value", "priority", "higher_is_better"}


@pytest.mark.parametrize(("goal", "input_meets_it"), [("max-degradation", True), ("min-improvement", False)])
@pytest.mark.parametrize("searches", [False, True])
def test_footprints_judge_the_input_too_and_have_a_front_only_in_a_search(
    tmp_path, source, goal, input_meets_it, searches
):
    metric = {**SIZE, "sub_types": [{"name": "bytes", "priority": 1, "goal": {"type": goal, "value": 1}}]}
    run(tmp_path / "out", source, {"type": "OnnxBlockWiseRtnQuantization"}, metrics=[metric], search_strategy=searches)
    first, *made = read(tmp_path / "out" / "footprint.json").values()
    assert (first["metrics"]["if_goals_met"], first["is_pareto_frontier"]) == (input_meets_it, False)
    assert any(each["is_pareto_frontier"] for each in made) == searches


def test_an_output_that_would_replace_the_input_is_refused(tmp_path):
    source = layers(tmp_path / "model.onnx")
    before = contents(tmp_path)
    with pytest.raises(burnish.Error, match=r"model\.onnx"):
        run(tmp_path, source, PEEPHOLE)
    assert contents(tmp_path) == before


def test_the_package_holds_the_front_by_rank(tmp_path, source, metrics):
    report = run(
        tmp_path / "out",
        source,
        BLOCKS,
        metrics=metrics,
        search_strategy={"output_model_num": 3},
        packaging_config={"type": "Zipfile", "name": "Best"},
    )
    with zipfile.ZipFile(tmp_path / "out" / "Best.zip") as package:
        assert package.testzip() is None
        package.extractall(tmp_path / "unpacked")
    front = sorted((each for each in report["candidates"] if each["pareto"]), key=lambda each: each["rank"])[:3]
    for rank, (entry, candidate) in enumerate(
        zip(read(tmp_path / "unpacked" / "models_rank.json"), front, strict=True), 1
    ):
        folder = tmp_path / "unpacked" / "CandidateModels" / "cpu-cpu" / f"BestCandidateModel_{rank}"
        assert set(contents(folder)) == {
            "model.onnx",
            "inference_config.json",
            "configurations.json",
            "metrics.json",
            "model_info.json",
        }
        assert (folder / "model.onnx").read_bytes() == Path(candidate["model_path"]).read_bytes()
        assert (entry["rank"], entry["metrics"]["size-bytes"]["value"]) == (rank, candidate["size_bytes"])


def test_the_users_words_stay_text_in_the_page_and_in_paths(tmp_path, source):
    words = "../<script>alert(1)</script>"
    config = config_for(source, metrics=[SIZE | {"name": words}], engine={"output_name": "m"}) | {
        "passes": {words: {"type": "AddOliveMetadata", "graph_name": words, words: 1}}
    }
    report = burnish.run(config, output=tmp_path / "out")
    assert tmp_path / "out" in Path(report["model_path"]).resolve().parents
    tags, texts = [], []
    parser = html.parser.HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed((tmp_path / "out" / "report.html").read_text())
    assert "script" not in tags
    assert words in "".join(texts)
