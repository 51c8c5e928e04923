"""Files that ONNX Runtime's quantizers wrote, on the engine's integer kernels."""

import burnish
import numpy as np
import onnx
import onnxruntime
import pytest
from command_line import document
from onnx import TensorProto, helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from small_onnx import INT64, assert_close, node, normal, port, save

MICROSOFT = "com.microsoft"
FLOAT_PRODUCTS = {"MatMul", "Gemm", "PackedGemm", "TransposedMatMul", "ImageConv"}


def weights_of(**shapes):
    return {
        name: normal(*shape, seed=seed) / np.float32(np.sqrt(max(shape[0], np.prod(shape[1:]))))
        for seed, (name, shape) in enumerate(shapes.items())
    }


def text_model(path):
    nodes = [
        node("Gather", ["table", "ids"], ["rows"]),
        node("MatMul", ["rows", "w1"], ["product"]),
        node("Add", ["product", "b1"], ["hidden"]),
        node("Transpose", ["hidden"], ["keys"], perm=[0, 2, 1]),
        node("MatMul", ["hidden", "keys"], ["scores"]),
        node("Softmax", ["scores"], ["shares"], axis=-1),
        node("MatMul", ["shares", "hidden"], ["mixed"]),
        node("Sigmoid", ["mixed"], ["gate"]),
        node("Mul", ["gate", "hidden"], ["gated"]),
        node("MatMul", ["gated", "w2"], ["y"]),
    ]
    weights = weights_of(w1=(64, 40), b1=(40,), w2=(40, 24)) | {"table": normal(50, 64) / 2}
    ports = [port("ids", ["batch", "length"], INT64)], [port("y", ["batch", "length", 24])]
    return save(path, nodes, *ports, weights), lambda seed: {"ids": np.random.default_rng(seed).integers(0, 50, (3, 9))}


def image_model(path):
    nodes = [
        node("Conv", ["x", "w1", "b1"], ["first"], pads=[1, 1, 1, 1], strides=[2, 2]),
        node("Relu", ["first"], ["positive"]),
        node("MaxPool", ["positive"], ["pooled"], kernel_shape=[2, 2]),
        node("Conv", ["pooled", "w2", "b2"], ["depthwise"], pads=[1, 1, 1, 1], group=16),
        node("LeakyRelu", ["depthwise"], ["leaky"], alpha=0.2),
        node("Conv", ["leaky", "w3"], ["pointwise"]),
        node("Add", ["pointwise", "pooled"], ["sum"]),
        node("Concat", ["sum", "leaky"], ["both"], axis=1),
        node("AveragePool", ["both"], ["smooth"], kernel_shape=[3, 3]),  # Means of an even count are often ties.
        node("GlobalAveragePool", ["smooth"], ["means"]),
        node("Flatten", ["means"], ["features"]),
        node("Gemm", ["features", "w4", "b4"], ["y"], transB=1),
    ]
    weights = weights_of(
        w1=(16, 3, 3, 3), b1=(16,), w2=(16, 1, 3, 3), b2=(16,), w3=(16, 16, 1, 1), w4=(20, 32), b4=(20,)
    )
    ports = [port("x", ["batch", 3, 13, 12])], [port("y", ["batch", 20])]
    return save(path, nodes, *ports, weights), lambda seed: {"x": normal(4, 3, 13, 12, seed=seed)}


class Samples(quantization.CalibrationDataReader):
    def __init__(self, sample):
        self.samples = map(sample, range(4))

    def get_next(self):
        return next(self.samples, None)


def on_onnxruntime(path, feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    # Its fusions depart from the file: they round a softmax's scale, and the input of quantized weights.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"]).run(None, feeds)


def on_engine(path, feeds):
    return burnish.InferenceSession(path, device="cpu", threads=1).run(None, feeds)


def assert_same_but_for_flips(path, feeds):
    """A near tie may round either way, which moves a few results by a step or two of their 255."""
    [actual], [expected] = on_engine(path, feeds), on_onnxruntime(path, feeds)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    errors = np.abs(actual.astype(float) - expected) / np.ptp(expected.astype(float))
    assert errors.max() < 2.5 / 255
    assert np.mean(errors > 1e-5) < 0.02


def kernels_of(path):
    [result] = document("bench", path, "--device", "cpu", "--profile", "--threads", 1, plain=True)["results"]
    calls = {row["operator"]: row["calls"] for row in result["profile"]}
    assert not [name for name in calls if "reference" in name]
    return calls


def operators_of(path):
    return {each.op_type for each in onnx.load(path).graph.node}


@pytest.mark.parametrize("model", [text_model, image_model])
@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator])
@pytest.mark.parametrize(
    ("activations", "weights", "per_channel"),
    [
        (QuantType.QUInt8, QuantType.QInt8, True),
        (QuantType.QUInt8, QuantType.QUInt8, False),
        (QuantType.QInt8, QuantType.QInt8, False),
    ],
)
def test_static_files(tmp_path, model, form, activations, weights, per_channel):
    source, sample = model(tmp_path / "float.onnx")
    path = tmp_path / "model.onnx"
    types = {"activation_type": activations, "weight_type": weights, "reduce_range": weights == QuantType.QInt8}
    quantization.quantize_static(source, path, Samples(sample), quant_format=form, per_channel=per_channel, **types)
    assert_same_but_for_flips(path, sample(9))
    if per_channel:
        kernels = kernels_of(path)
        assert "MatMulInteger" in kernels
        assert FLOAT_PRODUCTS & set(kernels) == ({"ImageConv"} if model is image_model else set())  # The depthwise one.


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (text_model, {"weight_type": QuantType.QInt8, "reduce_range": True, "per_channel": True}),
        (image_model, {"weight_type": QuantType.QUInt8}),
    ],
)
def test_dynamic_files(tmp_path, model, options):
    source, sample = model(tmp_path / "float.onnx")
    path = tmp_path / "model.onnx"
    quantization.quantize_dynamic(source, path, **options)
    assert_same_but_for_flips(path, sample(9))
    assert {"MatMulInteger", "DynamicQuantizeLinear"} <= set(kernels_of(path))


@pytest.mark.slow  # Importing the quantizer takes seconds.
@pytest.mark.parametrize(
    ("form", "bits", "symmetric"),
    [(QuantFormat.QOperator, 4, False), (QuantFormat.QOperator, 8, True), (QuantFormat.QDQ, 4, True)],
)
def test_block_files(tmp_path, form, bits, symmetric):
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    source, sample = text_model(tmp_path / "float.onnx")
    whole = form == QuantFormat.QOperator and bits == 4
    quantizer = MatMulNBitsQuantizer(
        onnx.load(source),
        bits=bits,
        block_size=32,
        is_symmetric=symmetric,
        accuracy_level=4 if bits == 8 else None,  # Rows of a 4-bit table would be full of ties.
        quant_format=form,
        op_types_to_quantize=("MatMul", "Gather") if whole else ("MatMul",),
    )
    quantizer.process()
    path = tmp_path / "model.onnx"
    onnx.save(quantizer.model.model, path)
    assert_same_but_for_flips(path, sample(9))
    assert "PackedGemm" in kernels_of(path)
    if whole:
        burnish.compile(path, output=tmp_path / "model.burnish")
        assert_close(on_engine(tmp_path / "model.burnish", sample(9)), on_engine(path, sample(9)), 0)
        burnish.export(path, tmp_path / "again")
        assert {"MatMulNBits", "GatherBlockQuantized"} <= operators_of(tmp_path / "again" / "model.onnx")


def test_a_file_with_an_outlier_channel_is_run_as_it_is(tmp_path):
    """Its one scale drowns the other channels. That is the file's meaning, and `verify` tells it from the original."""
    weights = normal(64, 4)
    weights[0] = 0
    ports = [port("x", [2, 64])], [port("y", [2, 4])]
    source = save(tmp_path / "float.onnx", [node("MatMul", ["x", "w"], ["y"])], *ports, {"w": weights})
    path = tmp_path / "model.onnx"
    quantization.quantize_dynamic(source, path, weight_type=QuantType.QUInt8)
    x = normal(2, 64, seed=1)
    x[:, 0] = 1000
    assert_close(on_engine(path, {"x": x}), on_onnxruntime(path, {"x": x}), 1e-6)
    assert np.abs(on_engine(path, {"x": x})[0] - x @ weights).max() > np.abs(x @ weights).max() / 2
    np.savez(tmp_path / "x.npz", x=x)
    assert not burnish.verify(source, path, data=tmp_path / "x.npz")["ok"]


RANDOM = np.random.default_rng(8)


def numbers(dtype, *shape, span=None):
    low, high = span or (np.iinfo(dtype).min, np.iinfo(dtype).max + 1)
    return RANDOM.integers(low, high, shape).astype(dtype)


def one_node(path, op, inputs, fed, result, domain="", **attributes):
    """The inputs at the positions `fed` are the graph's, and the others are constants."""
    arrays = {f"x{position}": np.asarray(array) for position, array in enumerate(inputs) if array is not None}
    feeds = {f"x{position}": arrays.pop(f"x{position}") for position in fed}
    names = ["" if array is None else f"x{position}" for position, array in enumerate(inputs)]
    ports = [port(name, array.shape, helper.np_dtype_to_tensor_dtype(array.dtype)) for name, array in feeds.items()]
    nodes = [node(op, names, ["y"], domain=domain, **attributes)]
    return save(path, nodes, ports, [port("y", None, result)], arrays), feeds


@pytest.mark.parametrize(
    ("image", "filters", "attributes"),
    [
        ((2, 5, 9, 8), (7, 5, 3, 2), {"pads": [2, 0, 1, 3], "strides": [2, 1], "dilations": [1, 2]}),
        ((1, 4, 7, 6), (3, 4, 2, 3), {"auto_pad": "SAME_LOWER", "strides": [2, 2]}),
        ((1, 4, 3, 3), (3, 4, 1, 1), {"pads": [2, 2, 2, 2]}),
        ((2, 3, 20), (5, 3, 4), {"pads": [1, 2], "dilations": [3]}),
        ((1, 2, 4, 5, 3), (3, 2, 2, 3, 2), {"pads": [1, 0, 1, 0, 1, 1]}),
        ((2, 6, 7, 7), (4, 3, 3, 3), {"pads": [1, 1, 1, 1], "group": 2}),
    ],
)
def test_integer_convolutions_are_exact(tmp_path, image, filters, attributes):
    inputs = [numbers(np.uint8, *image), numbers(np.uint8, *filters), np.uint8(99), np.uint8(140)]
    path, feeds = one_node(tmp_path / "model.onnx", "ConvInteger", inputs, [0], TensorProto.INT32, **attributes)
    assert_close(on_engine(path, feeds), on_onnxruntime(path, feeds), 0)


def grid(scale, zero):
    return [np.float32(scale), np.uint8(zero)]


BYTES = numbers(np.uint8, 3, 5, 6, 8)
OPERAND = [BYTES, *grid(0.031, 120)]
# The operator, its inputs, those of them that are fed, and its attributes.
BYTE_CASES = [
    ("QLinearAdd", [*OPERAND, BYTES[0, 0, 0], *grid(0.01713, 9), np.float32(0.0719)], [0], {}),
    ("QLinearWhere", [BYTES[0] % 2 == 0, *OPERAND, BYTES[1], *grid(0.017, 9), *grid(0.043, 99)], [0, 1], {}),
    ("QLinearSoftmax", [BYTES[:, :2, :2], *grid(0.031, 120), *grid(1 / 256, 0)], [0], {"axis": 2, "opset": 11}),
    ("QLinearSoftmax", [*OPERAND, *grid(0.00731, 3)], [0], {"axis": 1, "opset": 13}),
    ("QLinearGlobalAveragePool", [*OPERAND, *grid(0.0071, 110)], [0], {"channels_last": 1}),
    (
        "QLinearAveragePool",
        [*OPERAND, *grid(0.0237, 110)],
        [0],
        {"channels_last": 1, "kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "count_include_pad": 1},
    ),
    (
        "QGemm",
        [BYTES[0, 0], *grid(0.03, 99), BYTES[1, 1], *grid(0.02, 130), numbers(np.int32, 8, span=(-9000, 9000))],
        [0],
        {"transA": 1, "alpha": 0.5},
    ),
    (
        "QAttention",
        [
            BYTES[0],
            numbers(np.uint8, 8, 24),
            normal(24),
            np.float32(0.01),
            np.abs(normal(24)) / 100,
            np.int32([6, 3, 1, 6, 5]),
            np.uint8(120),
            np.uint8(131),
        ],
        [0, 5],
        {"num_heads": 2},
    ),
]


@pytest.mark.parametrize(("op", "inputs", "fed", "attributes"), BYTE_CASES, ids=[case[0] for case in BYTE_CASES])
def test_operators_on_bytes(tmp_path, op, inputs, fed, attributes):
    result = TensorProto.FLOAT if op in ("QGemm", "QAttention") else TensorProto.UINT8
    assert_same_but_for_flips(*one_node(tmp_path / "model.onnx", op, inputs, fed, result, MICROSOFT, **attributes))


@pytest.mark.parametrize(
    ("dtype", "parameters", "attributes", "transposed"),
    [
        (np.int8, (), {}, False),
        (np.uint8, (24,), {"axis": 1}, False),
        (np.int8, (24,), {"axis": 0}, True),
        (np.uint8, (3, 24), {"axis": 0, "block_size": 16}, False),
        (np.int8, (24, 2), {"axis": 1, "block_size": 24}, True),
        (np.int8, (40,), {"axis": 0}, False),  # Along the sum, so it is dequantized as it is loaded.
    ],
)
def test_quantized_weights_alone(tmp_path, dtype, parameters, attributes, transposed):
    weights = {
        "q": numbers(dtype, *((24, 40) if transposed else (40, 24))),
        "scale": np.float32(RANDOM.uniform(0.01, 0.02, parameters)),
        "zero": numbers(dtype, *parameters),
        "bias": normal(24),
    }
    nodes = [
        node("DequantizeLinear", ["q", "scale", "zero"], ["w"], **attributes),
        node("Gemm", ["x", "w", "bias"], ["y"], transB=int(transposed), alpha=0.5, beta=2.0),
    ]
    ports = [port("x", ["batch", 40])], [port("y", ["batch", 24])]
    path = save(tmp_path / "model.onnx", nodes, *ports, weights, opset=21, ir_version=10)
    feeds = {"x": normal(5, 40)}
    assert_close(on_engine(path, feeds), on_onnxruntime(path, feeds), 1e-5)
