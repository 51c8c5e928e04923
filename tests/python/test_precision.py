"""Choosing a precision: the budget, mixes, orders, and what is written."""

import json
from pydoc_data.topics import topics

import burnish
import numpy as np
import onnx
import pytest
from checkpoints import WORDS, padded_inputs, save_checkpoint
from command_line import MINILM, assert_holds_just, candidates, contents, refusal, run
from small_onnx import FLOAT, INT64, node, normal, on_onnxruntime, port, save

WIDTH = 256
LAYERS = 6


def loss(expected, actual):
    return float(np.mean(((actual - expected) ** 2).sum(-1) / (expected**2).sum(-1) / 2))


def residual_chain(folder, fragile=None):
    """Layers that each add a little to their input. The `fragile` one adds a small difference of large products."""
    nodes, weights = [], {}
    for i in range(LAYERS):
        x = f"x{i}"
        weights[f"w{i}"] = normal(WIDTH, WIDTH, seed=i) / (3 * WIDTH**0.5)
        if i == fragile:
            large = 20 * normal(WIDTH // 2, WIDTH, seed=99) / WIDTH**0.5
            weights[f"w{i}"] += np.concatenate([large, -large])
            weights["twice"] = np.tile(np.arange(WIDTH // 2), 2)
            nodes.append(node("Gather", [x, "twice"], ["doubled"], axis=-1))
        nodes.append(node("MatMul", ["doubled" if i == fragile else x, f"w{i}"], [f"h{i}"], f"layer{i}"))
        nodes.append(node("Add", [x, f"h{i}"], [f"x{i + 1}"]))
    shape = ["batch", 64, WIDTH]
    return save(folder / "chain.onnx", nodes, [port("x0", shape)], [port(f"x{LAYERS}", shape)], weights)


def samples(folder, rows=48):
    np.savez(folder / "data.npz", x0=normal(rows, 64, WIDTH, seed=50))
    return folder / "data.npz"


UNSEEN = {"x0": normal(5, 64, WIDTH, seed=60)}


def engine_loss(model, folder):
    [actual] = burnish.InferenceSession(folder / "model.burnish", threads=1).run(None, UNSEEN)
    return loss(on_onnxruntime(model, UNSEEN)[0], actual)


def test_auto_reports_the_loss_that_unseen_inputs_show(tmp_path):
    model, out = residual_chain(tmp_path), tmp_path / "out"
    report = burnish.optimize(model, out, data=samples(tmp_path), threads=1)
    assert_holds_just(out, report)
    assert report["split"] == {"calibration": 16, "selection": 16, "held_out": 16}
    int8 = candidates(report)["engine-int8"]
    assert (int8["status"], int8["share_in_precision"], int8["kept"]) == ("ok", 1, [])
    assert not any("dynamic" in name for name in candidates(report))
    [delivered] = [each for each in report["candidates"] if "model.burnish" in each["files"]]
    assert engine_loss(model, out) == pytest.approx(delivered["loss"], rel=0.3, abs=1e-10)
    assert burnish.verify(out)["ok"]


@pytest.mark.parametrize(
    ("rows", "reason"), [(0, "made-up inputs"), (31, "it takes 32 different samples to judge a lower precision")]
)
def test_auto_stays_lossless_without_enough_samples(tmp_path, rows, reason):
    data = samples(tmp_path, rows) if rows else None
    report = burnish.optimize(residual_chain(tmp_path), tmp_path / "out", data=data, threads=1)
    assert {each["precision"] for each in report["candidates"]} == {"fp32"}
    assert any("stayed lossless" in note and reason in note for note in report["notes"])


def test_auto_rejects_what_misses_the_budget(tmp_path):
    model, out = residual_chain(tmp_path), tmp_path / "out"
    report = burnish.optimize(model, out, data=samples(tmp_path), max_loss=1e-11, threads=1)
    lossy = [each for each in report["candidates"] if each["precision"] != "fp32"]
    assert lossy
    assert all(each["status"] == "rejected" and "budget" in each["reason"] and not each["files"] for each in lossy)
    assert engine_loss(model, out) < 1e-11


def test_only_the_sensitive_layer_stays_in_fp32(tmp_path):
    model, out = residual_chain(tmp_path, fragile=3), tmp_path / "out"
    report = burnish.optimize(model, out, data=samples(tmp_path), precision="int8", onnx_form="blocks", threads=1)
    for name in ["engine-int8", "onnx-int8-blocks"]:
        mixed = candidates(report)[name]
        [kept] = mixed["kept"]
        assert kept["name"] == "layer3"
        assert kept["loss"] > 0.001
        assert "of the budget" in kept["reason"]
        assert mixed["share_in_precision"] == pytest.approx(5 / 6)
    assert engine_loss(model, out) < 0.001
    assert loss(on_onnxruntime(model, UNSEEN)[0], on_onnxruntime(out / "model.onnx", UNSEEN)[0]) < 0.001
    assert "layer3" in (out / "report.html").read_text()


@pytest.mark.parametrize(("precision", "bits"), [("bf16", 16), ("fp16", 16), ("int8", 9), ("int4", 5)])
def test_a_named_precision_is_written_for_both_runtimes(tmp_path, precision, bits):
    model, out = residual_chain(tmp_path), tmp_path / "out"
    report = burnish.optimize(model, out, data=samples(tmp_path, 12), precision=precision, threads=1)
    results = [each for each in report["candidates"] if each["files"]]
    assert [(each["precision"], each["status"]) for each in results] == [(precision, "ok")] * 2
    onnx.checker.check_model(out / "model.onnx", full_check=True)
    [expected] = on_onnxruntime(model, UNSEEN)
    for result in results:
        # At most one layer stays in fp32.
        assert result["size_bytes"] < 1.1 * model.stat().st_size * (1 / 6 + 5 / 6 * bits / 32)
        [actual] = burnish.InferenceSession(out / result["files"][0], threads=1).run(None, UNSEEN)
        assert actual.dtype == np.float32
        assert loss(expected, actual) < 1.5 * result["loss"]
        over = any(result["name"] in warning and "over budget" in warning for warning in report["warnings"])
        assert over == (precision == "int4")
    assert burnish.verify(out)["ok"]


def test_an_order_that_misses_a_max_loss_fails_and_writes_nothing(tmp_path):
    arguments = ["--precision", "int4", "--max-loss", "0.0001", "--data", samples(tmp_path, 6), "--json"]
    result = run("optimize", residual_chain(tmp_path), "-o", tmp_path / "out", *arguments, code=1)
    report = json.loads(result.stdout)
    assert report["best"] is None
    assert "over the budget of 0.0001" in candidates(report)["engine-int4"]["reason"]
    assert not (tmp_path / "out").exists()


def test_an_outlier_beside_unread_weights_does_not_spoil_int4(tmp_path):
    weights = np.tile(np.float32([1, -1]), (32, 1))
    weights[0] = 0
    nodes = [node("MatMul", ["x", "w"], ["y"])]
    model = save(tmp_path / "m.onnx", nodes, [port("x", ["n", 32])], [port("y", ["n", 2])], {"w": weights})
    x = 1 + normal(40, 32) / 4
    x[:, 0] *= 1000
    np.savez(tmp_path / "data.npz", x=x)
    assert burnish.optimize(model, tmp_path / "out", data=tmp_path / "data.npz", precision="int4", threads=1)["ok"]
    probe = {"x": np.float32([[1000] + [1] * 31])}
    for file in ["model.onnx", "model.burnish"]:
        [y] = burnish.InferenceSession(tmp_path / "out" / file).run(None, probe)
        np.testing.assert_allclose(y, [[31, -31]], rtol=0.02)


def test_named_layers_stay_in_fp32(tmp_path):
    model = residual_chain(tmp_path)
    report = burnish.compile(model, tmp_path / "m.burnish", precision="int8", keep_node="layer2", threads=1)
    assert [each["name"] for each in report["candidates"][0]["kept"]] == ["layer2"]
    operators = burnish.inspect(tmp_path / "m.burnish")["operators"]
    assert (operators["QuantizedLinear"], operators["Linear"]) == (LAYERS - 1, 1)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--onnx-form", "dynamic"], "--onnx-form dynamic needs --precision int8"),
        (["--precision", "fp16", "--calibration", "entropy"], "--calibration is for static int8"),
        (["--keep-io-types=false"], "needs --precision fp16 or bf16"),
        (["--precision", "int8", "--keep-node", "layer9"], "the model has no 'layer9'"),
    ],
)
def test_contradicting_flags_are_refused(tmp_path, flags, message):
    assert message in refusal("optimize", residual_chain(tmp_path), "-o", tmp_path / "out", *flags)


def test_an_unchecked_order_is_written_and_marked(tmp_path):
    model, out = residual_chain(tmp_path), tmp_path / "out"
    report = burnish.optimize(model, out, precision="int8", no_check=True)
    best = candidates(report)[report["best"]]
    assert (best["precision"], best["status"], best["loss"]) == ("int8", "unverified", None)
    assert engine_loss(model, out) < 0.001


@pytest.mark.parametrize("precision", ["int8", "int4", "fp16", "bf16"])
def test_one_file_gives_the_same_answers_on_every_instruction_set(tmp_path, monkeypatch, precision):
    model = residual_chain(tmp_path)
    burnish.compile(model, tmp_path / "model.burnish", precision=precision, no_check=True)
    [best] = burnish.InferenceSession(tmp_path / "model.burnish").run(None, UNSEEN)
    own_loss = engine_loss(model, tmp_path)
    for isa in ["portable", "neon", "avx2", "avx512", "avx512_vnni"]:
        monkeypatch.setenv("BURNISH_ISA", isa)
        [capped] = burnish.InferenceSession(tmp_path / "model.burnish").run(None, UNSEEN)
        # A last bit that differs can round a few activations the other way.
        assert loss(best, capped) < own_loss / 10


def test_a_lossy_result_can_be_built_from_with_a_warning(tmp_path):
    burnish.compile(residual_chain(tmp_path), tmp_path / "first", precision="int8", no_check=True)
    report = burnish.optimize(tmp_path / "first", tmp_path / "second", threads=1)
    assert candidates(report)["engine"]["status"] == "ok"
    assert any("cannot be undone" in warning for warning in report["warnings"])


def test_fixed_sizes_and_skipped_padding_reach_the_lossy_files(tmp_path):
    config = save_checkpoint(tmp_path / "model", task="token-classification").config
    flags = {"shape": {"sequence_length": 11, "batch_size": 5}, "padding": "skip", "precision": "int8", "threads": 1}
    assert burnish.optimize(tmp_path / "model", tmp_path / "out", **flags)["ok"]
    feeds = padded_inputs(config)
    [expected] = burnish.InferenceSession(tmp_path / "model").run(None, feeds)
    real = feeds["attention_mask"].astype(bool)
    for file in ["model.onnx", "model.burnish"]:
        [actual] = burnish.InferenceSession(tmp_path / "out" / file).run(None, feeds)
        assert not actual[~real].any()
        assert 0 < loss(expected[real], actual[real]) < 0.01


def test_flipped_labels_are_shown_and_the_users_text_is_not_stored(tmp_path):
    save_checkpoint(tmp_path / "model", task="text-classification", num_labels=40)
    words = np.random.default_rng(0).choice(WORDS, (600, 6))
    (tmp_path / "texts.txt").write_text("".join(f"{' '.join(row)} secret\n" for row in words))
    flags = ["--precision", "int4", "--data", tmp_path / "texts.txt", "--threads", 1]
    result = run("optimize", tmp_path / "model", "-o", tmp_path / "out", *flags)
    report = json.loads((tmp_path / "out" / "report.json").read_text())
    flips = candidates(report)[report["best"]]["meaning"]["flips"]
    assert 0 < flips["count"] < flips["of"] == report["split"]["held_out"]
    assert " ".join(words[flips["examples"][0]["sample"] - 1]) in result.stdout
    assert not any(b"secret" in stored for stored in contents(tmp_path / "out").values())


@pytest.mark.slow
def test_what_auto_picks_for_minilm_holds_on_other_text(tmp_path):
    from sentence_transformers import SentenceTransformer

    report = burnish.optimize(MINILM, tmp_path / "out")
    assert candidates(report)["engine-int8"]["share_in_precision"] == 1
    texts = [" ".join(part.split()) for topic in topics.values() for part in topic.split("\n\n") if len(part) > 40]
    texts = sorted(set(texts))[::8]
    expected = SentenceTransformer(MINILM).encode(texts)
    embedder = burnish.Embedder(tmp_path / "out")
    actual = embedder.encode(texts)
    assert loss(expected, actual) < 0.001
    np.testing.assert_array_equal(embedder.encode(texts[5:6])[0], actual[5])


@pytest.mark.parametrize("length", [1, 128])
def test_each_precision_is_timed_at_the_length_that_was_asked_for(tmp_path, length):
    shape = [1, "length", WIDTH]
    nodes, weights = [node("MatMul", ["x", "w"], ["y"])], {"w": normal(WIDTH, WIDTH)}
    model = save(tmp_path / "m.onnx", nodes, [port("x", shape)], [port("y", shape)], weights)
    report = burnish.optimize(model, tmp_path / "out", precision="int4", workload={"length": length}, threads=1)
    assert report["workload"]["sizes"] == {"length": length}
    int4 = candidates(report)["onnx-int4-blocks"]
    assert int4["speedup"] == pytest.approx(candidates(report)["onnx"]["latency_ms"] / int4["latency_ms"])


def small_head(folder, last, shape, name="logits", dtype=FLOAT, width=4):
    """One layer on x[n, 64], and 36 samples for it."""
    nodes = [node("MatMul", ["x", "w"], ["h"]), last]
    weights = {"w": normal(64, width) / 4, "axis": np.int64([1])}
    np.savez(folder / "data.npz", x=normal(36, 64, seed=5))
    return save(folder / "m.onnx", nodes, [port("x", ["n", 64])], [port(name, shape, dtype)], weights)


def int4_report(model, **flags):
    flags = {"data": model.parent / "data.npz", "precision": "int4", "threads": 1, **flags}
    return burnish.optimize(model, model.parent / "out", **flags)


def test_a_lone_logit_is_a_score(tmp_path):
    report = int4_report(small_head(tmp_path, node("Squeeze", ["h", "axis"], ["logits"]), ["n"], width=1))
    assert report["outputs"][0]["kind"] == "scores"
    assert candidates(report)["engine-int4"]["loss"] > 1e-4


@pytest.mark.parametrize(("op", "kind"), [("Identity", "logits"), ("Softmax", "tensor")])
def test_the_task_names_the_kind_of_an_output(tmp_path, op, kind):
    model = small_head(tmp_path, node(op, ["h"], ["y"]), ["n", 4], "y")
    assert int4_report(model, task="text-classification", no_check=True)["outputs"][0]["kind"] == kind


def test_copies_that_fill_a_fixed_batch_do_not_count(tmp_path):
    model = small_head(tmp_path, node("Identity", ["h"], ["logits"]), ["n", 4])
    # Twelve samples go five times into 60 rows, so calibration sees the same means.
    free, fixed = (candidates(int4_report(model, shape=shape))["engine-int4"] for shape in [None, {"n": 60}])
    assert fixed["loss"] == pytest.approx(free["loss"], rel=0.01)
    assert fixed["meaning"]["flips"]["of"] == 12


def test_too_few_integers_to_judge_by_get_a_warning(tmp_path):
    model = small_head(tmp_path, node("ArgMax", ["h"], ["label"], axis=1, keepdims=0), ["n"], "label", INT64)
    assert any("too few to show a share of 0.01" in each for each in int4_report(model)["warnings"])


def test_samples_that_the_baseline_cannot_answer_are_left_out(tmp_path):
    model = small_head(tmp_path, node("Identity", ["h"], ["logits"]), ["n", 4])
    x = normal(1200, 64)
    # The lossless check runs 32 of the 150 batches, and none of these.
    x[[8 * (batch * 150 // 32 + 1) for batch in range(32)], 0] = np.nan
    np.savez(tmp_path / "data.npz", x=x)
    report = int4_report(model, precision="int8")
    assert candidates(report)["engine-int8"]["loss"] < 0.01
    assert any("no answer for" in line for line in report["check"]["not_checked"])


def test_a_lone_calibration_sample_is_not_stored(tmp_path):
    model = small_head(tmp_path, node("Identity", ["h"], ["logits"]), ["n", 4])
    rows = normal(3, 64)
    np.savez(tmp_path / "data.npz", x=rows)
    assert int4_report(model, precision="int8")["ok"]
    assert not any(row.tobytes() in stored for row in rows for stored in contents(tmp_path / "out").values())


def test_an_unchecked_bf16_file_loads(tmp_path):
    model = residual_chain(tmp_path)
    burnish.optimize(model, tmp_path / "out", precision="bf16", no_check=True)
    assert 0 < loss(on_onnxruntime(model, UNSEEN)[0], on_onnxruntime(tmp_path / "out" / "model.onnx", UNSEEN)[0]) < 1e-4


def test_a_model_that_has_the_named_precision_already_fills_the_order(tmp_path):
    nodes, weights = [node("MatMul", ["x", "w"], ["y"])], {"w": normal(8, 8).astype(np.float16)}
    ports = [[port(name, ["n", 8], onnx.TensorProto.FLOAT16)] for name in "xy"]
    model = save(tmp_path / "m.onnx", nodes, *ports, weights)
    report = burnish.optimize(model, tmp_path / "out", precision="fp16", threads=1)
    assert ({each["precision"] for each in report["candidates"]}, report["split"]) == ({"fp16"}, None)
    assert not any("fp16" in warning for warning in report["warnings"])
