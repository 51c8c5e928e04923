"""Each command, from the outside, on good input."""

import itertools
import json
import os
import pty
from contextlib import suppress
from pydoc_data.topics import topics

import burnish
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from checkpoints import padded_inputs, save_checkpoint, save_sentence_transformer
from command_line import LOSSLESS, MINILM, assert_holds_just, candidates, document, run, start, statuses
from transformers import AutoTokenizer

CONTRACT = {"name", "runtime", "precision", "status", "reason", "loss", "latency_ms", "size_bytes", "files"}


@pytest.fixture(scope="module")
def embedder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "моя 模型 <b>&"
    return folder, save_sentence_transformer(folder)


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifier")
    return folder, save_checkpoint(folder, task="text-classification")


@pytest.fixture(scope="module")
def optimized(embedder, tmp_path_factory):
    output = tmp_path_factory.mktemp("optimized") / "deep" / "结果 é"
    return output, run("optimize", *LOSSLESS, embedder[0], "-o", output)


def expected_of(model, inputs):
    with torch.no_grad():
        return model(**{name: torch.from_numpy(array) for name, array in inputs.items()})[0].numpy()


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


def test_optimize_keeps_the_contract(optimized):
    output, result = optimized
    report = json.loads((output / "report.json").read_text())
    assert (report["format_version"], report["ok"], report["baseline"]) == (1, True, "onnx")
    assert statuses(report) == ["ok"] * 3
    for candidate in report["candidates"]:
        assert set(candidate) >= CONTRACT
        assert set(candidate["parts"][0]) >= CONTRACT
        assert candidate["loss"] < 1e-9
        assert not candidate["files"] or candidate["size_bytes"] == (output / candidate["files"][0]).stat().st_size
    assert sorted(name for each in report["candidates"] for name in each["files"]) == ["model.burnish", "model.onnx"]
    assert_holds_just(output, report)
    best = candidates(report)[report["best"]]
    assert best["latency_ms"] <= candidates(report)["onnx"]["latency_ms"]
    assert str(output / best["files"][0]) in result.stdout
    assert burnish.InferenceSession(output).runtime == best["runtime"]

    assert [each["name"] for each in report["outputs"] if each["counted"]] == ["sentence_embedding"]
    assert report["workload"]["outputs"] == ["sentence_embedding"]
    assert report["check"]["values_from"] == "ONNX Runtime"
    assert report["versions"]["onnxruntime"] == onnxruntime.__version__
    assert report["padding_gain"]["speedup"] > 0
    assert "\r" not in result.stderr
    assert "warning" not in result.stderr


@pytest.mark.parametrize("flags", [["--device", "cpu"], ["--provider", "cpu"]])
def test_both_files_give_the_models_embeddings(embedder, optimized, flags):
    texts = ["the cat sat on the mat", "", "[a, b]", "--help", "{}"]
    result = document("infer", optimized[0], *flags, *(f"--text={text}" for text in texts))
    assert result["runtime"] == ("burnish" if flags[0] == "--device" else "onnxruntime")
    assert_close(result["outputs"]["sentence_embedding"]["values"], embedder[1].encode(texts))


def test_the_page_stands_alone_and_escapes_names(optimized):
    page = (optimized[0] / "report.html").read_text()
    assert "моя 模型 &#60;b&#62;&#38;" in page
    assert "模型 <b>" not in page
    assert not any(word in page for word in ["<script", "src=", "href=", "url(", "{{", "{%"])


@pytest.mark.parametrize(
    ("task", "settings", "kinds"),
    [
        ("feature-extraction", {}, ["tensor"]),
        ("text-classification", {}, ["logits"]),
        ("text-classification", {"num_labels": 1}, ["scores"]),
        ("text-classification", {"problem_type": "multi_label_classification"}, ["scores"]),
        ("token-classification", {}, ["logits"]),
        ("question-answering", {}, ["logits", "logits"]),
        ("fill-mask", {}, ["logits"]),
    ],
)
def test_every_task_passes_and_names_its_kind(tmp_path, task, settings, kinds):
    save_checkpoint(tmp_path / "model", "roberta", task, **settings)
    report = document("optimize", *LOSSLESS, tmp_path / "model", "-o", tmp_path / "out")
    assert statuses(report) == ["ok"] * 3
    assert (report["task"], [each["kind"] for each in report["outputs"]]) == (task, kinds)
    assert (report["padding_gain"] is None) == (task == "text-classification")


def test_data_workload_and_max_loss(classifier, tmp_path):
    data = tmp_path / "texts.txt"
    data.write_text("".join(f"a secret cat {number}\n" for number in range(300)))
    flags = ["--data", data, "--workload", "batch_size=3", "--max-loss", "logits=1e-6", "--threads", 1]
    report = document("optimize", classifier[0], "-o", tmp_path / "out", "--precision", "fp32", *flags)
    assert report == json.loads((tmp_path / "out" / "report.json").read_text())
    assert (report["workload"]["sizes"]["batch_size"], report["threads"], report["notes"]) == (3, 1, [])
    assert report["outputs"][0]["budget"] == 1e-6
    assert report["check"]["samples"] == 256
    assert "256 of the 300" in report["check"]["not_checked"][0]
    assert "secret" not in json.dumps(report)


def test_shape_and_padding_reach_both_files(tmp_path):
    model = save_checkpoint(tmp_path / "model")
    output = tmp_path / "out"
    flags = ["--shape", "sequence_length=11", "--shape=batch_size=5", "--padding", "skip"]
    assert statuses(document("optimize", *LOSSLESS, tmp_path / "model", "-o", output, *flags)) == ["ok"] * 3
    inputs = padded_inputs(model.config)
    expected = expected_of(model, inputs) * inputs["attention_mask"][..., None]
    for session in (
        onnxruntime.InferenceSession(output / "model.onnx"),
        burnish.InferenceSession(output, device="cpu"),
    ):
        assert session.get_inputs()[0].shape == [5, 11]
        assert_close(session.run(None, inputs)[0], expected)


def test_a_fixed_length_equal_to_the_width_does_not_make_an_embedding_per_token(embedder, tmp_path):
    report = document(
        "optimize", *LOSSLESS, embedder[0], "-o", tmp_path, "--shape", "sequence_length=24", "--padding", "skip"
    )
    assert statuses(report) == ["ok"] * 3
    assert [each["name"] for each in report["outputs"] if not each["per_token"]] == ["sentence_embedding"]


@pytest.mark.parametrize("spelling", [[], ["onnx", "-m"], ["onnx", "--task", "text-classification", "--model"]])
def test_export(classifier, tmp_path, spelling):
    folder, model = classifier
    report = document("export", *spelling, folder, tmp_path)
    assert (statuses(report), report["check"]["values_from"]) == (["ok"], "the engine")
    assert_holds_just(tmp_path, report)
    assert {"config.json", "model.onnx", "tokenizer.json"} <= set(report["files"])
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    assert {node.domain for node in onnx.load(tmp_path / "model.onnx").graph.node} == {""}
    inputs = padded_inputs(model.config)
    assert_close(onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, inputs)[0], expected_of(model, inputs))


def test_compile_to_a_folder_then_infer_on_pairs(classifier, tmp_path):
    folder, model = classifier
    report = document("compile", folder, "-o", tmp_path)
    assert (statuses(report), report["check"]["values_from"]) == (["ok"], "ONNX Runtime")
    assert_holds_just(tmp_path, report)
    first, second = ["the cat", "hello"], ["sat on the mat", "world"]
    flags = ["--text", first[0], "--pair", second[0], "--text", first[1], "--pair", second[1]]
    result = document("infer", tmp_path, *flags)
    inputs = AutoTokenizer.from_pretrained(folder)(first, second, padding=True, return_tensors="np")
    expected = expected_of(model, inputs)
    assert_close(result["outputs"]["logits"]["values"], expected)
    assert result["labels"] == [f"LABEL_{label}" for label in expected.argmax(1)]
    assert f"labels: {', '.join(result['labels'])}" in run("infer", tmp_path, *flags).stdout


def test_the_plain_executable_compiles_and_runs_tensor_files(classifier, tmp_path):
    folder, model = classifier
    for _ in range(2):
        assert (
            "matches the unfused engine" in run("compile", folder, "-o", "m.burnish", plain=True, cwd=tmp_path).stdout
        )
    assert [path.name for path in tmp_path.iterdir()] == ["m.burnish"]
    inputs = padded_inputs(model.config)
    np.savez(tmp_path / "some.npz", input_ids=inputs["input_ids"])
    np.save(tmp_path / "attention_mask.npy", inputs["attention_mask"])
    np.save(tmp_path / "t.npy", inputs["token_type_ids"])
    files = ["--input", "some.npz", "--input", "attention_mask.npy", "--input", "token_type_ids=t.npy"]
    run("infer", *files, "m.burnish", "-o", "out.npz", plain=True, cwd=tmp_path)
    assert_close(np.load(tmp_path / "out.npz")["logits"], expected_of(model, inputs))


@pytest.mark.parametrize("rows", [0, 2])
def test_an_empty_batch_and_a_row_of_padding_work(classifier, tmp_path, rows):
    folder, model = classifier
    inputs = {name: array[:rows] for name, array in padded_inputs(model.config).items()}
    inputs["attention_mask"][1:] = 0
    np.savez(tmp_path / "in.npz", **inputs)
    logits = document("infer", folder, "--input", tmp_path / "in.npz")["outputs"]["logits"]
    assert logits["shape"] == [rows, 3]
    assert np.isfinite(logits["values"]).all()
    assert f"float32[{rows}, 3]" in run("infer", folder, "--input", tmp_path / "in.npz").stdout


def test_an_output_is_an_input_again(optimized, tmp_path):
    report = document("export", optimized[0], tmp_path)
    assert statuses(report) == ["ok"]
    assert "1_Pooling/config.json" in report["files"]


def test_bench_sweeps_models_side_by_side(optimized):
    models = [optimized[0] / "model.onnx", optimized[0] / "model.burnish"]
    sweep = ["--workload", "batch_size=1,4", "--workload", "sequence_length=9"]
    results = document("bench", *sweep, *models, "--profile")["results"]
    assert [(each["workload"]["batch_size"], each["runtime"]) for each in results] == [
        (rows, runtime) for rows in (1, 4) for runtime in ("onnxruntime", "burnish")
    ]
    for each in results:
        assert each["samples_per_second"] == pytest.approx(1000 * each["workload"]["batch_size"] / each["latency_ms"])
        assert sum(entry["share"] for entry in each["profile"]) == pytest.approx(1)
    assert results[1]["speedup"] == pytest.approx(results[0]["latency_ms"] / results[1]["latency_ms"])


def test_bench_prints_models_that_take_different_inputs(embedder, classifier):
    lines = run("bench", embedder[0], classifier[0], "--provider", "cpu", "--profile").stdout.splitlines()
    assert lines[0].split()[:3] == ["workload", "model", "runtime"]
    assert all("onnxruntime" in line for line in lines[1:3])
    assert sum(line.startswith("operator") for line in lines) == 2


def test_a_terminal_gets_a_bar_and_a_function_prints_nothing(classifier, tmp_path, capfd):
    screen, terminal = pty.openpty()
    process = start("compile", classifier[0], "-o", tmp_path, stderr=terminal, env={"TERM": "xterm"})
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while piece := os.read(screen, 4096):
            shown += piece
    os.close(screen)
    assert "Wrote" in process.communicate()[0]
    assert b"[####" in shown
    assert shown.endswith(b"\r\x1b[K")
    capfd.readouterr()
    assert burnish.optimize(classifier[0], tmp_path)["ok"]
    assert capfd.readouterr() == ("", "")


def test_minilm(tmp_path):
    report = document("optimize", MINILM, "-o", tmp_path)
    assert statuses(report)[:3] == ["ok"] * 3
    int8 = candidates(report)["engine-int8"]
    assert (int8["status"], int8["share_in_precision"]) == ("ok", 1)
    assert int8["meaning"]["neighbours"]["kept"] > 0.95
    assert report["check"]["noise_floor"] is None
    assert_holds_just(tmp_path, report)
    texts = ["A man is playing the guitar.", "Someone makes music.", "Interest rates rose again."]
    result = document("infer", tmp_path, *(f"--text={text}" for text in texts))
    guitar, music, rates = np.array(result["outputs"]["sentence_embedding"]["values"])
    assert guitar @ music > 0.25 > guitar @ rates


@pytest.mark.slow
def test_chaos_at_padded_positions_does_not_reject_the_engine(tmp_path):
    """There even PyTorch is up to 4e-4 from its own float64 answers, and on most batches far less."""
    passages = (" ".join(each.split()) for page in topics.values() for each in page.split("\n\n") if len(each) > 80)
    (tmp_path / "texts.txt").write_text("\n".join(itertools.islice(passages, 400)))
    report = burnish.optimize("intfloat/e5-small-v2", tmp_path / "out", data=tmp_path / "texts.txt", precision="fp32")
    assert statuses(report) == ["ok"] * 3
    assert report["check"]["noise_floor"] < 0.01
