"""Reading configs: their formats, their mistakes, and the flags that override them."""

import json
from pathlib import Path

import burnish
import pytest
import yaml
from command_line import document, refusal
from command_line import run as command
from workflows import (
    CONVERT,
    LATENCY,
    PEEPHOLE,
    best,
    classifier,
    config_for,
    layers,
    pairs_data,
    read,
    rows,
    run,
    save_rows,
    warned,
)

COMMENTED = """// The best so far
{
  "input_model": {"type": "onnxmodel", "model_path": "a//b#c,].onnx",}, /* not "a, }
  comment */
  "passes": {
    "z": {"type": "onnxdynamicquantization", "per_channel": "true"},  # first
    "a": {"type": "OnnxPeepholeOptimizer"},
  },
}
"""
AS_YAML = """# The best so far
input_model: {type: ONNXModel, model_path: "a//b#c,].onnx"}
passes:
  z:
    type: OnnxDynamicQuantization
    config: {per_channel: yes}
  a:
    type: OnnxPeepholeOptimizer
"""


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plan(config, **flags):
    return burnish.run(config, dry_run=True, **flags)


@pytest.mark.parametrize(
    ("name", "source"),
    [("c.json", COMMENTED), ("c.YML", AS_YAML), ("config", COMMENTED), ("config", AS_YAML)],
    ids=["json", "yaml", "bare-json", "bare-yaml"],
)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_config_reads_the_same_however_it_is_saved(tmp_path, name, source, encoding, newline):
    (tmp_path / name).write_text(source, encoding=encoding, newline=newline)
    report = plan(tmp_path / name)
    assert report["model"] == "a//b#c,].onnx"
    assert [(step["name"], step["options"]) for step in report["plan"][0]["steps"]] == [
        ("z", {"per_channel": True, "quant_mode": "dynamic"}),
        ("a", {}),
    ]


@pytest.mark.parametrize(
    ("name", "source", "cause"),
    [
        ("c.json", "", "empty"),
        ("c.json", '{\n// one\n"passes": }', "line 3"),
        ("c.json", "[]", "a config is an object"),
        ("c.json", "[" * 10_000, "nested"),
        ("c.yaml", "passes:\n  a: [\n", "line 3"),
        ("c.yaml", "a: &a [*a]", "YAML"),
        ("c.yaml", "a: !!python/object/apply:os.getcwd []", "line 1"),
    ],
    ids=range(7),
)
def test_a_file_that_is_no_config_is_one_error(tmp_path, name, source, cause):
    (tmp_path / name).write_text(source)
    message = refusal("run", "--config", name)
    assert f"'{name}'" in message
    assert cause in message


@pytest.mark.parametrize(
    ("change", "path", "advice"),
    [
        ({"pases": {}}, "pases", "'passes'"),
        ({"engine": {"ouput_dir": "x"}}, "engine.ouput_dir", "'output_dir'"),
        ({"input_model": {"type": "HfModl", "model_path": "m"}}, "input_model.type", "'HfModel'"),
        (
            {"input_model": {"type": "HfModel", "config": {"model_pth": "m"}}},
            "input_model.config.model_pth",
            "'model_path'",
        ),
        ({"passes": {"q": {"type": "OnnxQuantisation"}}}, "passes.q.type", "'OnnxQuantization'"),
        (
            {"passes": {"q": {"type": "OnnxQuantization", "config": {"quant_format": "QOperators"}}}},
            "passes.q.config.quant_format",
            "'QOperator'",
        ),
        ({"passes": {"q": {"type": "OnnxQuantization", "per_channel": 3}}}, "passes.q.per_channel", "true or false"),
        (
            {
                "passes": {"q": {"type": "OnnxQuantization", "data_config": "pair"}},
                "data_configs": [pairs_data("rows.jsonl")],
            },
            "passes.q.data_config",
            "'pairs'",
        ),
        (
            {"passes": {"s": {"type": "GraphSurgeries", "surgeries": [{"surgeon": "RenameInput"}]}}},
            "passes.s.surgeries[0].surgeon",
            "'RenameInputs'",
        ),
        ({"pass_flows": [["p00"]]}, "pass_flows[0][0]", "'p0'"),
        (
            {"target": {"accelerators": [{"execution_providers": ["CudaExecutionProvder"]}]}},
            "target.accelerators[0].execution_providers[0]",
            "'CUDAExecutionProvider'",
        ),
        ({"evaluator": "comon", "evaluators": {"common": {"metrics": [LATENCY]}}}, "evaluator", "'common'"),
        (
            {"evaluator": {"metrics": [LATENCY | {"sub_types": [{"name": "p91"}]}]}},
            "evaluator.metrics[0].sub_types[0].name",
            "'p90'",
        ),
        ({"search_strategy": True}, "search_strategy", "needs an evaluator"),
        ({"packaging_config": {"name": "../up"}}, "packaging_config.name", "no folder"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_one_message_with_its_path_and_the_nearest_name(tmp_path, change, path, advice):
    with pytest.raises(burnish.Error) as caught:
        plan(config_for(tmp_path / "m.onnx", PEEPHOLE) | change)
    [message] = str(caught.value).splitlines()
    assert message.startswith(f"{path}: ")
    assert advice in message


def test_options_that_are_not_honoured_are_named(tmp_path):
    quantize = {"type": "OnnxDynamicQuantization", "per_chanel": True, "EnableSubgraph": True, "WeightSymmetric": True}
    report = plan(config_for(tmp_path / "m.onnx", quantize, log_to_file=True, plot_pareto_frontier=False))
    assert len(report["warnings"]) == 3
    assert warned(report, "passes.p0.per_chanel", "'per_channel'")
    assert warned(report, "passes.p0.EnableSubgraph", "not honoured")
    assert warned(report, "log_to_file", "not honoured")


def test_refused_passes_are_all_named_before_any_work(tmp_path, cache):
    config = config_for(tmp_path / "absent", CONVERT, {"type": "qlora"}, {"type": "QNNConversion"}, output_dir="out")
    (tmp_path / "c.json").write_text(json.dumps(config))
    shown = command("run", "--config", "c.json", "--dry-run").stdout
    for words in (shown, refusal("run", "--config", "c.json")):
        assert "QLoRA is refused: it trains" in words
        assert "QNNConversion is refused: it needs Qualcomm" in words
    assert [each.name for each in [*tmp_path.iterdir(), *cache.iterdir()]] == ["c.json"]


def test_a_data_config_may_have_a_dot_in_its_name_and_no_type(tmp_path):
    name = "speech_commands_v0.02"
    data = {"name": name, "load_dataset_config": {"type": "dummy_dataset", "input_shapes": [[3, 64]]}}
    passes = [
        PEEPHOLE,
        {"type": "OnnxOpVersionConversion", "target_opset": 18},
        {"type": "OnnxDynamicQuantization"},
        PEEPHOLE,
    ]
    report = run(
        tmp_path / "out",
        layers(tmp_path / "m.onnx"),
        *passes,
        data_configs=[data],
        metrics=[LATENCY | {"data_config": name}],
        engine={"output_name": "named"},
    )
    assert report["model_path"] == str(tmp_path / "out" / "p0-p1-p2-p3" / "named_cpu-cpu_model.onnx")


def test_old_keys_are_taken_with_a_note(tmp_path):
    config = config_for(tmp_path / "m.onnx", PEEPHOLE, engine={"output_name": "named"})
    assert "keys of Olive 0.6 or earlier" in command("run", "--dry-run", "--config", json.dumps(config)).stderr


@pytest.mark.slow
def test_the_manuals_example_runs(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "workflows.md").read_text()
    (tmp_path / "bert.yaml").write_text(manual.partition("```yaml")[2].partition("```")[0])
    opinions = [("Dull and far too long", 0), ("A wonderful film", 1), ("I hated it", 0), ("I loved every minute", 1)]
    lines = [f"{words}{ending},{label}\n" for words, label in opinions for ending in (".", "!", ". Really.")]
    (tmp_path / "reviews.csv").write_text("".join(["text,label\n", *lines]))
    result = best(document("run", "--config", "bert.yaml"))
    assert (result["precision"], result["metrics"]["accuracy-accuracy_score"]) == ("int8", 1)


def test_flags_override_the_file_and_success_prints_the_models_path(tmp_path):
    (tmp_path / "c.yaml").write_text(
        yaml.safe_dump(config_for(tmp_path / "absent.onnx", PEEPHOLE, output_dir="unused"))
    )
    result = command("run", "--config", "c.yaml", "-m", layers(tmp_path / "m.onnx"), "-o", "out")
    assert "out/model.onnx" in result.stdout
    assert (tmp_path / "out" / "model.onnx").is_file()
    assert not (tmp_path / "unused").exists()


def test_one_runs_output_is_the_next_ones_model(tmp_path):
    run(tmp_path / "first", classifier()[0], CONVERT)
    data = pairs_data(save_rows(tmp_path / "rows.jsonl", rows()))
    config = config_for(tmp_path / "absent", {"type": "OnnxStaticQuantization", "data_config": data})
    report = burnish.run(config, model=tmp_path / "first", output="second")
    assert [step["type"] for step in best(report)["steps"]] == ["OnnxStaticQuantization"]
    assert report["ok"]


def test_the_executable_runs_a_config_with_no_python(tmp_path):
    (tmp_path / "c.json").write_text(json.dumps(config_for(layers(tmp_path / "m.onnx"), PEEPHOLE, output_dir="out")))
    assert document("run", "--config", "c.json", plain=True)["model_path"] == str(tmp_path / "out" / "model.onnx")


def test_a_saved_config_runs_what_optimize_would(tmp_path):
    flags = ["--precision", "fp32", "--shape", "n=3", "--threads", "1"]
    command("optimize", layers(tmp_path / "m.onnx"), "-o", "out", *flags, "--save-config", "saved.json")
    assert not (tmp_path / "out").exists()
    assert document("run", "--config", "saved.json")["ok"]
    # Only the same options find the same entry.
    assert "from the cache" in command("optimize", "m.onnx", "-o", "other", *flags).stderr


@pytest.mark.parametrize(
    ("olives", "ours"),
    [
        ("-m m.onnx", "m.onnx -o optimized-model"),
        ("--model_name_or_path m --output_path o -t fill-mask -a lora", "m -o o --task fill-mask --adapter lora"),
        ("--model_id m --provider dml --optimize --clean_cache", "m -o optimized-model --target dml"),
        (
            "-m m -o o --provider CUDAExecutionProvider --device gpu --precision fp16",
            "m -o o --target CUDAExecutionProvider --precision fp16",
        ),
        ("-m m -o o --dim_param a,b --dim_value 1,2", "m -o o --shape a=1 --shape b=2"),
        ("-m m -o o --precision int8 --use_qdq_format", "m -o o --precision int8 --onnx-form qdq"),
    ],
)
def test_optimize_takes_olives_spellings(tmp_path, olives, ours):
    for name, flags in (("olives", olives), ("ours", ours)):
        command("optimize", *flags.split(), "--save-config", name, plain=True)
    assert read(tmp_path / "olives") == read(tmp_path / "ours")


def test_optimize_names_olives_flags_that_it_does_not_honour():
    assert (
        "--exporter is not honoured"
        in command("optimize", "-m", "m", "--exporter", "model_builder", "--dry_run", plain=True).stderr
    )
