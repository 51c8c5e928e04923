"""Evaluators, their goals and their data, against scikit-learn and transformers."""

import csv

import burnish
import numpy as np
import pytest
import sklearn.metrics
import torch
import transformers
from small_onnx import node, normal, on_onnxruntime, port, save
from workflows import (
    CONVERT,
    LATENCY,
    PEEPHOLE,
    SIZE,
    best,
    classifier,
    config_for,
    decoder,
    layers,
    logits_of,
    pairs_data,
    rows,
    run,
    save_rows,
    warned,
)


def accuracy(data, *figures, **rest):
    sub_types = [{"name": each} if isinstance(each, str) else each for each in figures]
    return {"name": "a", "type": "accuracy", "data_config": data, "sub_types": sub_types, **rest}


def test_binary_scores_are_scikit_learns(tmp_path):
    folder, model = classifier()
    data = pairs_data(save_rows(tmp_path / "rows.jsonl", rows()), batch_size=7)
    report = run(
        tmp_path / "out",
        folder,
        CONVERT,
        metrics=[accuracy(data, "accuracy_score", "f1_score", "precision", "recall", "auroc")],
    )
    labels, logits = [row["label"] for row in rows()], logits_of(model, folder, rows())
    expected = {
        f"a-{name.removesuffix('_score') if name[0] in 'pr' else name}": getattr(sklearn.metrics, name)(
            labels, logits.argmax(1)
        )
        for name in ("accuracy_score", "f1_score", "precision_score", "recall_score")
    }
    expected["a-auroc"] = sklearn.metrics.roc_auc_score(labels, logits.softmax(1)[:, 1])
    assert best(report)["metrics"] == best(report)["input_metrics"] == pytest.approx(expected)


@pytest.mark.parametrize("average", ["micro", "macro", "weighted"])
def test_scores_of_several_classes_are_scikit_learns(tmp_path, average):
    folder, model = classifier(3)
    table = rows(labels=3)
    figures = [
        {"name": name, "metric_config": {"compute_params": {"average": average}}}
        for name in ("precision", "recall", "f1")
    ]
    report = run(
        tmp_path / "out",
        folder,
        CONVERT,
        metrics=[
            accuracy(pairs_data(save_rows(tmp_path / "rows.jsonl", table)), *figures, backend="huggingface_metrics")
        ],
    )
    expected = sklearn.metrics.precision_recall_fscore_support(
        [row["label"] for row in table], logits_of(model, folder, table).argmax(1), average=average
    )
    assert [best(report)["metrics"][f"a-{each['name']}"] for each in figures] == pytest.approx(expected[:3])


@pytest.mark.parametrize("form", ["csv", "parquet", "sliced"])
def test_a_table_gives_the_same_score_in_any_form(tmp_path, form, monkeypatch):
    monkeypatch.setenv("HF_DATASETS_CACHE", str(tmp_path / "datasets"))
    folder, model = classifier()
    table = rows(30)
    file = tmp_path / f"rows.{form}"
    if form == "csv":
        with file.open("w", encoding="utf-8-sig", newline="") as stream:
            writer = csv.DictWriter(stream, list(table[0]))
            writer.writeheader()
            writer.writerows(row | {"label": f"c{row['label']}"} for row in table)
        data = pairs_data(file, data_name="csv")
    elif form == "parquet":
        import datasets

        datasets.Dataset.from_list(table).to_parquet(file)
        data = pairs_data(file, data_name="parquet")
    else:
        data = pairs_data(save_rows(tmp_path / "rows.jsonl", [*table, *rows(9)]), split="train[:30]")
    report = run(tmp_path / "out", folder, CONVERT, metrics=[accuracy(data, "auroc")])
    assert best(report)["metrics"]["a-auroc"] == pytest.approx(
        sklearn.metrics.roc_auc_score([row["label"] for row in table], logits_of(model, folder, table).softmax(1)[:, 1])
    )


def test_a_missing_column_is_named_with_those_there_are(tmp_path):
    data = pairs_data(save_rows(tmp_path / "rows.jsonl", [{"sentence1": "a", "second": "b"}]))
    with pytest.raises(burnish.Error, match="no column 'sentence2'; the columns are: sentence1, second"):
        run(tmp_path / "out", classifier()[0], CONVERT, metrics=[accuracy(data, "accuracy_score")])


@pytest.mark.parametrize("side", ["right", "left"])
def test_perplexity_is_that_of_transformers(tmp_path, side):
    folder, model = decoder()
    texts = ["the cat sat on the mat", "a dog", "nobody knows what it is"]
    data = {
        "type": "HuggingfaceContainer",
        "load_dataset_config": {
            "data_name": "json",
            "data_files": str(save_rows(tmp_path / "texts.jsonl", [{"text": each} for each in texts])),
        },
        "pre_process_data_config": {"strategy": "line-by-line", "padding_side": side},
        "dataloader_config": {"batch_size": 2},
    }
    report = run(tmp_path / "out", folder, CONVERT, metrics=[accuracy(data, "perplexity")])
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    ids = [torch.tensor([tokenizer.encode(each)]) for each in texts]
    losses = [model(each, labels=each).loss.item() for each in ids]
    assert best(report)["metrics"]["a-perplexity"] == pytest.approx(
        np.exp(np.average(losses, weights=[each.shape[1] - 1 for each in ids])), rel=1e-4
    )


def test_raw_files_are_read_in_the_order_of_their_annotations(tmp_path):
    source, samples = layers(tmp_path / "m.onnx"), normal(10, 64, seed=4)
    (tmp_path / "raw" / "x").mkdir(parents=True)
    for index, sample in enumerate(samples):
        sample.tofile(tmp_path / "raw" / "x" / f"{index}.bin")
    labels = on_onnxruntime(source, {"x": samples})[0].argmax(1)
    labels[:3] = (labels[:3] + 1) % 32
    np.save(tmp_path / "raw" / "labels.npy", labels)
    load = {
        "data_dir": str(tmp_path / "raw"),
        "input_names": ["x"],
        "input_shapes": [[64]],
        "input_dirs": ["x"],
        "annotations_file": "labels.npy",
    }
    data = {"type": "RawDataContainer", "load_dataset_config": load, "dataloader_config": {"batch_size": 4}}
    assert best(run(tmp_path / "out", source, PEEPHOLE, metrics=[accuracy(data, "accuracy_score")]))["metrics"] == {
        "a-accuracy_score": 0.7
    }


@pytest.mark.parametrize("last", [0.9, 3.0])
def test_lone_scores_are_logits_if_any_batch_shows_it(tmp_path, last):
    source = save(tmp_path / "m.onnx", [node("Neg", ["x"], ["y"])], [port("x", ["n"])], [port("y", ["n"])])
    batches = [({"x": -np.array([score], np.float32)}, np.array([1])) for score in (0.2, 0.7, 0.3, last)]
    metric = {"name": "a", "type": "accuracy", "sub_types": ["accuracy_score"], "dataloader_func": lambda *_: batches}
    assert best(run(tmp_path / "out", source, PEEPHOLE, metrics=[metric]))["metrics"] == {
        "a-accuracy_score": 1 if last > 1 else 0.5
    }


def test_percentiles_are_in_order_and_throughput_is_their_inverse(tmp_path):
    names = ["min", "p50", "p75", "p90", "p95", "p99", "p999", "max"]
    data = {"type": "DummyDataContainer", "load_dataset_config": {"input_shapes": [[400, 64]], "input_names": ["x"]}}
    metrics = [
        {"name": kind, "type": kind, "data_config": data, "sub_types": [{"name": each} for each in [*names, "avg"]]}
        for kind in ("latency", "throughput")
    ]
    report = run(tmp_path / "out", layers(tmp_path / "m.onnx"), PEEPHOLE, metrics=[*metrics, SIZE])
    figures = best(report)["metrics"]
    times = [figures[f"latency-{name}"] for name in names]
    assert 0 < times[0] <= figures["latency-avg"] <= times[-1]
    assert times == sorted(times)
    assert figures["throughput-avg"] == pytest.approx(400 * 1000 / figures["latency-avg"], rel=1e-3)
    assert figures["throughput-min"] == pytest.approx(400 * 1000 / figures["latency-max"], rel=1e-3)
    assert figures["size-bytes"] == (tmp_path / "out" / "model.onnx").stat().st_size


@pytest.mark.parametrize("model", [classifier, decoder])
def test_dynamic_dimensions_need_no_data_to_be_timed(tmp_path, model):
    assert best(run(tmp_path, model()[0], CONVERT, metrics=[LATENCY]))["latency_ms"] > 0


def test_a_scripts_metric_gets_predictions_and_labels(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def errors(output, labels, weight):\n"
        "    return {'count': weight * int((output.logits.argmax(1) != labels).sum())}\n"
    )
    folder, model = classifier()
    metric = {
        "name": "errors",
        "type": "custom",
        "sub_types": [{"name": "count"}],
        "data_config": pairs_data(save_rows(tmp_path / "rows.jsonl", rows())),
        "user_config": {
            "user_script": str(tmp_path / "mine.py"),
            "metric_func": "errors",
            "metric_func_kwargs": {"weight": 2},
        },
    }
    wrong = (logits_of(model, folder, rows()).argmax(1).numpy() != [row["label"] for row in rows()]).sum()
    assert best(run(tmp_path / "out", folder, CONVERT, metrics=[metric]))["metrics"] == {"errors-count": 2 * wrong}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("raise KeyError('mine')", "line 2: KeyError"),
        ("return float('nan')", "no finite number"),
        ("exit(3)", "SystemExit"),
    ],
)
def test_a_script_that_fails_is_the_runs_reason(tmp_path, body, cause):
    (tmp_path / "mine.py").write_text(f"def score(model, device, providers):\n    {body}\n")
    metric = {
        "name": "own",
        "type": "custom",
        "sub_types": [{"name": "score"}],
        "user_script": str(tmp_path / "mine.py"),
        "evaluate_func": "score",
    }
    report = burnish.run(config_for(layers(tmp_path / "m.onnx"), PEEPHOLE, metrics=[metric]), output=tmp_path / "out")
    assert "the metric 'own'" in report["reason"]
    assert cause in report["reason"]


@pytest.mark.parametrize("higher_is_better", [True, False])
@pytest.mark.parametrize(
    ("kind", "value", "gain"),
    [
        ("threshold", 200, 0),
        ("max-degradation", 8, -8),
        ("min-improvement", 8, 8),
        ("percent-max-degradation", 8, -16),
        ("percent-min-improvement", 8, 16),
    ],
)
def test_each_goal_passes_at_its_bound_and_fails_beyond(tmp_path, higher_is_better, kind, value, gain):
    source, sign = layers(tmp_path / "m.onnx"), 1 if higher_is_better else -1

    def outcome(result):
        def score(model, device, providers):
            return 200 if model.model_path == str(source) else result

        figure = {"name": "score", "higher_is_better": higher_is_better, "goal": {"type": kind, "value": value}}
        metric = {"name": "own", "type": "custom", "sub_types": [figure], "evaluate_func": score}
        return burnish.run(
            config_for(source, {"type": "OnnxOpVersionConversion", "target_opset": 18}, metrics=[metric]),
            output=tmp_path / "out",
        )

    bound = 200 + sign * gain
    assert outcome(bound)["ok"]
    missed = outcome(bound - sign / 2)
    assert not missed["ok"]
    assert missed["candidates"][0]["misses"] == [
        {"metric": "own-score", "value": bound - sign / 2, "goal": bound, "by": 0.5}
    ]


def test_a_goal_with_no_priority_is_named(tmp_path):
    unranked = LATENCY | {"sub_types": [{"name": "avg", "goal": {"type": "threshold", "value": 0}}]}
    assert warned(
        run(tmp_path / "out", layers(tmp_path / "m.onnx"), PEEPHOLE, metrics=[SIZE, unranked]),
        "latency-avg",
        "no priority",
    )
