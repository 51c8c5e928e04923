"""Static and dynamic int8 ONNX files, as ONNX Runtime loads and runs them."""

from collections import Counter
from pydoc_data.topics import topics

import burnish
import numpy as np
import onnx
import onnxruntime
import pytest
from command_line import MINILM, candidates
from onnx import numpy_helper
from small_onnx import INT64, node, normal, on_onnxruntime, port, save

from tools.real_onnx import real_onnx

STATIC = ["qdq", "qoperator"]
FORMS = [*STATIC, "dynamic"]
FP32_PRODUCTS = {"Conv", "FusedConv", "Gemm", "FusedGemm", "MatMul", "FusedMatMul"}
# So loose that no layer is kept in fp32.
ANY_LOSS = 1
TEXTS = [
    "The ferry was cancelled because of high winds.",
    "How long should bread dough rest before it is baked?",
    "She repaired the fence with wire, two posts and a borrowed hammer, and then painted it green.",
    "Interest rates rose for the third time this year.",
]


def quantize(model, form, arrays=None, check=False, **flags):
    """The report, and the file of that form, which has passed ONNX's checker. Burnish's own check takes seconds."""
    folder = model.parent
    if arrays is not None:
        flags["data"] = folder / "data.npz"
        np.savez(flags["data"], **arrays)
    flags = {"precision": "int8", "onnx_form": form, "max_loss": ANY_LOSS, "threads": 1, "no_check": not check, **flags}
    report = burnish.optimize(model, folder / "out", **flags)
    candidate = candidates(report)[f"onnx-int8-{form}"]
    assert (candidate["status"], candidate["files"]) == ("ok" if check else "unverified", ["model.onnx"]), candidate
    onnx.checker.check_model(folder / "out" / "model.onnx", full_check=True)
    return report, folder / "out" / "model.onnx"


def operators(path):
    return Counter(each.op_type for each in onnx.load(path).graph.node)


def kernels(path):
    """The operators that are left once ONNX Runtime has optimized the file."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.optimized_model_filepath = str(path.parent.parent / "optimized.onnx")
    onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return operators(options.optimized_model_filepath)


def loss(model, path, feeds):
    [expected], [actual] = on_onnxruntime(model, feeds), on_onnxruntime(path, feeds)
    return ((actual - expected) ** 2).sum() / (expected**2).sum() / 2


def matmul(folder, weights, shape=("batch",)):
    ports = [port("x", [*shape, len(weights)])], [port("y", [*shape, weights.shape[1]])]
    return save(folder / "model.onnx", [node("MatMul", ["x", "w"], ["y"])], *ports, {"w": np.float32(weights)})


def perceptron(folder, shape, opset=17):
    nodes = [
        node("MatMul", ["x", "w1"], ["product"]),
        node("Add", ["product", "b1"], ["hidden"]),
        node("Relu", ["hidden"], ["active"]),
        node("MatMul", ["active", "w2"], ["change"]),
        node("Add", ["change", "x"], ["y"]),
    ]
    weights = {"w1": normal(33, 48, seed=1) / 6, "b1": normal(48, seed=2), "w2": normal(48, 33, seed=3) / 6}
    return save(folder / "model.onnx", nodes, [port("x", [*shape, 33])], [port("y", [*shape, 33])], weights, opset)


def residual_net(folder, opset=17):
    def conv(name, x, inputs, outputs, size, group=1):
        weights[f"{name}.w"] = normal(outputs, inputs, size, size, seed=len(weights)) / (size * inputs**0.5)
        weights[f"{name}.b"] = normal(outputs, seed=len(weights)) / 4
        return node("Conv", [x, f"{name}.w", f"{name}.b"], [name], name, pads=[size // 2] * 4, group=group)

    weights = {"zero": np.float32(0), "six": np.float32(6)}
    nodes = [
        conv("stem", "x", 3, 16, 3),
        node("Relu", ["stem"], ["active"]),
        node("MaxPool", ["active"], ["pooled"], kernel_shape=[2, 2], strides=[2, 2]),
        conv("depthwise", "pooled", 1, 16, 3, group=16),
        node("Clip", ["depthwise", "zero", "six"], ["clipped"]),
        conv("pointwise", "clipped", 16, 16, 1),
        node("Add", ["pointwise", "pooled"], ["sum"]),
        node("Relu", ["sum"], ["block"]),
        node("Concat", ["block", "clipped"], ["both"], axis=1),
        node("AveragePool", ["both"], ["mean"], kernel_shape=[2, 2], strides=[2, 2]),
        conv("y", "mean", 32, 8, 3),
    ]
    weights["depthwise.w"][0] *= 1e-12  # A channel that a batch normalization silenced: its bias must still fit.
    ports = [port("x", ["batch", 3, 16, 16])], [port("y", ["batch", 8, 4, 4])]
    return save(folder / "model.onnx", nodes, *ports, weights, opset)


@pytest.mark.parametrize(
    ("form", "shape", "opset", "expected"),
    [
        ("qdq", ["batch"], 9, {"QGemm": 2}),
        ("qdq", ["batch", "length"], 17, {"MatMulIntegerToFloat": 2}),
        ("qdq", [1, 5], 17, {"QGemm": 1, "MatMulIntegerToFloat": 1}),
        ("qoperator", ["batch"], 9, {"QLinearMatMul": 2}),
        ("dynamic", ["batch", "length"], 9, {"DynamicQuantizeMatMul": 2}),
    ],
)
def test_linears_run_on_integer_kernels(form, shape, opset, expected, tmp_path):
    model = perceptron(tmp_path, shape, opset)
    samples = normal(97, *[5] * (len(shape) - 1), 33)
    _, path = quantize(model, form, {"x": samples[1:]})
    found = kernels(path)
    assert {name: found[name] for name in expected} == expected, found
    assert not FP32_PRODUCTS & set(found)
    assert loss(model, path, {"x": samples[:1]}) < 1e-3


@pytest.mark.parametrize("form", STATIC)
def test_a_convolutional_net_stays_in_eight_bits(form, tmp_path):
    model = residual_net(tmp_path, opset=11)
    report, path = quantize(model, form, {"x": normal(48, 3, 16, 16)})
    assert candidates(report)[f"onnx-int8-{form}"]["method"].endswith("calibrated by percentile")
    assert operators(path)["QLinearConv"] == (4 if form == "qoperator" else 0)
    found = kernels(path)
    assert (found["QLinearConv"], found["QuantizeLinear"], found["DequantizeLinear"]) == (4, 1, 1), found
    assert not {"Relu", "Clip", "Add", "AveragePool", *FP32_PRODUCTS} & set(found)
    assert loss(model, path, {"x": normal(4, 3, 16, 16, seed=1)}) < 1e-3


@pytest.mark.parametrize("form", STATIC)
def test_onnxruntime_does_not_round_a_layer_that_is_kept(form, tmp_path):
    _, path = quantize(residual_net(tmp_path), form, {"x": normal(48, 3, 16, 16)}, keep_node="pointwise")
    assert kernels(path)["QLinearConv"] == 3


@pytest.mark.parametrize("form", FORMS)
def test_only_the_dynamic_form_depends_on_the_batch_and_says_so(form, tmp_path):
    report, path = quantize(perceptron(tmp_path, ["batch"]), form, {"x": normal(96, 33)}, check=form == "dynamic")
    rows = normal(2, 33, seed=1) * np.float32([[1], [50]])
    [alone], [together] = on_onnxruntime(path, {"x": rows[:1]}), on_onnxruntime(path, {"x": rows})
    warned = any("depends on the other rows" in warning for warning in report["warnings"])
    assert (warned, np.array_equal(alone[0], together[0])) == (form == "dynamic", form != "dynamic")


def signs(*shape):
    """Weights of the greatest size, many with a neighbour of their own sign, and one output's all positive."""
    weights = np.sign(normal(*shape))
    weights[0] = 1
    # Here the pairs that are summed cancel, so the scale is the finest, and any other pairing would saturate.
    weights[1] = np.resize([1, -1, -1, 1], shape[1]).reshape(-1, *[1] * (len(shape) - 2))
    return weights


def assert_exact_sums(model, form, shape):
    """Inputs of 0 and 255, for which a saturated pair is off by nearly half."""
    sample = np.float32(normal(1, *shape) > -1)
    _, path = quantize(model, form, {"x": sample}, **({} if form == "dynamic" else {"calibration": "minmax"}))
    # One row of a matrix has a kernel of its own.
    for rows in (sample, np.repeat(sample, 7, axis=0)):
        [expected], [actual] = on_onnxruntime(model, {"x": rows}), on_onnxruntime(path, {"x": rows})
        # A weight of 63.5 steps is rounded by 1 in 127, and a result of either sign by 1 in 255.
        np.testing.assert_allclose(actual, expected, rtol=0, atol=(1 / 127 + 1 / 255) * np.abs(expected).max())
    return path


@pytest.mark.parametrize("form", FORMS)
def test_products_do_not_saturate(form, tmp_path):
    path = assert_exact_sums(matmul(tmp_path, signs(16, 64).T), form, [64])
    # What makes that true of every CPU, and not only of this one.
    [weights] = [numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer if len(each.dims) == 2]
    assert weights.dtype == np.int8
    assert np.abs(weights.reshape(32, 2, 16).sum(1, dtype=int)).max() * 255 < 2**15
    assert np.abs(weights).max() == 127


@pytest.mark.parametrize(("channels", "size", "group"), [(16, 3, 1), (6, 3, 2), (3, 3, 1), (5, 1, 1), (1, 3, 8)])
def test_convolutions_do_not_saturate(channels, size, group, tmp_path):
    shape = [channels * group, 6, 6]
    nodes = [node("Conv", ["x", "w"], ["y"], group=group, pads=[size // 2] * 4)]
    outputs = 8 if channels == 1 else 16
    ports = [port("x", ["batch", *shape])], [port("y", ["batch", outputs, 6, 6])]
    model = save(tmp_path / "model.onnx", nodes, *ports, {"w": signs(outputs, channels, size, size)})
    assert "QLinearConv" in kernels(assert_exact_sums(model, "qdq", shape))


def test_the_dynamic_form_leaves_convolutions_alone(tmp_path):
    nodes = [
        node("Conv", ["x", "filters"], ["image"]),
        node("Flatten", ["image"], ["flat"]),
        node("MatMul", ["flat", "w"], ["y"]),
    ]
    weights = {"filters": normal(1, 1, 3, 3), "w": normal(4, 32, seed=1)}
    model = save(tmp_path / "model.onnx", nodes, [port("x", ["batch", 1, 4, 4])], [port("y", ["batch", 32])], weights)
    _, path = quantize(model, "dynamic")
    assert (operators(path)["Conv"], operators(path)["ConvInteger"], operators(path)["MatMulInteger"]) == (1, 0, 1)
    assert loss(model, path, {"x": normal(1, 1, 4, 4)}) < 1e-3


@pytest.mark.parametrize("form", FORMS)
def test_an_outlier_channel_does_not_drown_the_others(form, tmp_path):
    weights, samples = normal(64, 4), normal(200, 64, seed=1)
    weights[5] = 0
    samples[:, 5] *= 1000
    model = matmul(tmp_path, weights)
    _, path = quantize(model, form, {"x": samples[8:]})
    assert loss(model, path, {"x": samples[:8]}) < 2e-3


def test_an_outlier_among_the_results_does_not_drown_the_others(tmp_path):
    weights, samples = normal(32, 16), normal(400, 32, seed=1)
    weights[:, 0] *= 1000
    _, path = quantize(matmul(tmp_path, weights), "qoperator", {"x": samples[8:]})
    [actual], expected = on_onnxruntime(path, {"x": samples[:8]}), samples[:8] @ weights
    assert np.all(np.linalg.norm(actual - expected, axis=0) < 0.1 * np.linalg.norm(expected, axis=0))


def test_a_norm_takes_the_factors_and_a_table_is_rounded_by_row(tmp_path):
    nodes = [
        node("Gather", ["table", "ids"], ["rows"]),
        node("LayerNormalization", ["rows", "gamma", "beta"], ["normed"]),
        node("MatMul", ["normed", "w"], ["y"]),
    ]
    outlier = np.float32([100] + [1] * 31)
    weights = {"table": normal(100, 32) * np.geomspace(0.1, 100, 100, dtype=np.float32)[:, None]}
    weights |= {"gamma": outlier, "beta": normal(32, seed=1), "w": normal(32, 8, seed=2) / outlier[:, None]}
    ports = [port("ids", ["batch", 6], INT64)], [port("y", ["batch", 6, 8])]
    model = save(tmp_path / "model.onnx", nodes, *ports, weights)
    ids = np.random.default_rng(0).integers(0, 100, (100, 6))
    _, path = quantize(model, "qdq", {"ids": ids[4:]})
    graph = onnx.load(path).graph
    [norm] = [each for each in graph.node if each.op_type == "LayerNormalization"]
    assert [each.op_type for each in graph.node if norm.output[0] in each.input] == ["QuantizeLinear"]
    assert [each.data_type for each in graph.initializer if each.dims == [100, 32]] == [onnx.TensorProto.INT8]
    assert loss(model, path, {"ids": ids[:4]}) < 1e-3


def test_shared_weights_are_stored_once(tmp_path):
    nodes = [node("MatMul", ["x", "w"], ["h"]), node("Tanh", ["h"], ["t"]), node("MatMul", ["t", "w"], ["y"])]
    ports = [port("x", ["batch", 32])], [port("y", ["batch", 32])]
    model = save(tmp_path / "model.onnx", nodes, *ports, {"w": normal(32, 32) / 20})
    _, path = quantize(model, "qdq", {"x": normal(96, 32) * np.float32([20] + [1] * 31)})
    assert sum(each.dims == [32, 32] for each in onnx.load(path).graph.initializer) == 1


def test_a_layer_that_sees_only_zeros(tmp_path):
    nodes = [
        node("Conv", ["x", "w", "far_below"], ["first"]),
        node("Clip", ["first", "zero", "small"], ["dead"]),
        node("Conv", ["dead", "w", "b"], ["second"]),
        node("Add", ["second", "x"], ["y"]),
    ]
    weights = {"w": normal(4, 4, 1, 1), "far_below": np.full(4, -100, np.float32), "b": normal(4)}
    weights |= {"zero": np.float32(0), "small": np.float32(0.01)}
    ports = [port("x", ["batch", 4, 3, 3])], [port("y", ["batch", 4, 3, 3])]
    model = save(tmp_path / "model.onnx", nodes, *ports, weights)
    _, path = quantize(model, "qdq", {"x": normal(48, 4, 3, 3)})
    assert loss(model, path, {"x": normal(2, 4, 3, 3, seed=1)}) < 1e-4


def test_minilm(tmp_path):
    lines = [line for topic in topics.values() for line in topic.splitlines() if len(line) > 60 and line[0].isalpha()]
    (tmp_path / "lines.txt").write_text("\n".join(lines[:: len(lines) // 120]))
    flags = {"precision": "int8", "onnx_form": "qdq", "data": tmp_path / "lines.txt", "no_check": True, "threads": 1}
    report = burnish.optimize(MINILM, tmp_path / "out", **flags)
    assert candidates(report)["onnx-int8-qdq"]["share_in_precision"] == 1
    rounded = burnish.Embedder(tmp_path / "out", providers=["CPUExecutionProvider"], threads=1).encode(TEXTS)
    # With SmoothQuant's usual half of the outliers moved, it is over 0.01.
    assert 1e-4 < 1 - (rounded * burnish.Embedder(MINILM, threads=1).encode(TEXTS)).sum(1).mean() < 0.006
    path = tmp_path / "out" / "model.onnx"
    onnx.checker.check_model(path, full_check=True)
    assert path.stat().st_size < 24e6
    assert kernels(path)["MatMulIntegerToFloat"] == 36


@pytest.mark.slow
@pytest.mark.parametrize("form", STATIC)
def test_resnet_50(form, tmp_path):
    # Noise with the spectrum of photographs.
    frequencies = np.fft.fftfreq(224)
    falloff = (np.hypot(frequencies[:, None], frequencies) + 1 / 224) ** 1.3
    images = np.fft.ifft2(np.fft.fft2(normal(38, 1, 224, 224) + 0.4 * normal(38, 3, 224, 224, seed=1)) / falloff).real
    images = np.float32(np.clip(images / images.std(), -2, 2.5))
    model = tmp_path / "model.onnx"
    model.write_bytes(real_onnx("resnet-50-traced").read_bytes())
    _, path = quantize(model, form, {"pixel_values": images[2:]}, check=True)
    found = kernels(path)
    assert (found["QLinearConv"], found["QLinearAdd"], found["QuantizeLinear"]) == (53, 15, 2), found
    assert not FP32_PRODUCTS & set(found)
    assert loss(model, path, {"pixel_values": images[:2]}) < 2e-3
