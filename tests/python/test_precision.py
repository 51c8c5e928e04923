"""Choosing a precision: the budget, mixes, orders, and what is written."""

import json
from pydoc_data.topics import topics

import numpy as np
import onnx
import pytest
from command_line import MINILM, assert_holds_just, candidates, refusal, run
from small_onnx import node, normal, on_onnxruntime, port, save

import burnish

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
