"""burnish.backend, and through it the arithmetic that ONNX's conformance tests leave out."""

import subprocess
import sys

import burnish
import ml_dtypes
import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper, parser

NARROW_TYPES = ["bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
NARROW_TYPES += ["float6_e2m3fn", "float6_e3m2fn", "float4_e2m1fn", "int4", "uint4", "int2", "uint2"]


def model_of(op, inputs, outputs=1, opset=21, **attributes):
    """One node. An input that is None is left out."""
    names = [f"x{i}" if x is not None else "" for i, x in enumerate(inputs)]
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in zip(names, inputs, strict=True)
        if name
    ]
    node = helper.make_node(op, names, [f"y{i}" for i in range(outputs)], **attributes)
    graph = helper.make_graph([node], op, ports, [helper.make_empty_tensor_value_info(name) for name in node.output])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def expect_as_onnxruntime(op, inputs, tolerance=0.0, **arguments):
    model = model_of(op, inputs, **arguments)
    feeds = {f"x{i}": np.asarray(x) for i, x in enumerate(inputs) if x is not None}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    expected = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)
    for got, wanted in zip(burnish.backend.run_model(model, feeds), expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance, strict=True)


@pytest.fixture
def normal():
    generator = np.random.default_rng(0)
    return lambda *shape: generator.standard_normal(shape, np.float32)


def test_importing_burnish_does_not_need_onnx():
    check = "import sys, burnish; assert 'onnx' not in sys.modules; assert burnish.backend.supports_device('CPU')"
    subprocess.run([sys.executable, "-c", check], check=True, cwd=f"{burnish.__path__[0]}/..")


def test_inputs_go_by_name_in_order_or_alone():
    x = np.float32([1, -2])
    prepared = burnish.backend.prepare(model_of("Neg", [x]))
    for inputs in ({"x0": x}, [x], x, [[1, -2]]):
        outputs = prepared.run(inputs)
        assert outputs[0].tolist() == outputs["y0"].tolist() == [-1, 2]
    with pytest.raises(burnish.Error, match=r"expected 1 inputs \(x0\), got 2"):
        prepared.run([x, x])


def test_weights_outlive_the_temporary_file(normal):
    x, weights = normal(4096), normal(4096)
    model = model_of("Add", [x, weights])
    model.graph.input.pop()
    model.graph.initializer.append(numpy_helper.from_array(weights, "x1"))
    np.testing.assert_array_equal(burnish.backend.run_model(model, x)[0], x + weights)


def test_runs_a_node_in_a_chosen_opset():
    node = helper.make_node("ReduceSum", ["x"], ["y"], axes=[1], keepdims=0)
    assert burnish.backend.run_node(node, [np.ones((2, 3), np.float32)], opset_version=11)[0].tolist() == [3, 3]
    assert burnish.backend.run_node(helper.make_node("Mul", ["x", "x"], ["y"]), [np.int8(3), np.int8(3)])[0] == 9


def test_says_what_it_cannot_run():
    x = np.float32([1])
    assert burnish.backend.is_compatible(model_of("Relu", [x]))
    assert not burnish.backend.is_compatible(model_of("Relu", [x]), "CUDA")
    assert not burnish.backend.is_compatible(model_of("Frobnicate", [x]))
    with pytest.raises(burnish.Error, match="Frobnicate"):
        burnish.backend.prepare(model_of("Frobnicate", [x]))


@pytest.mark.parametrize("name", NARROW_TYPES)
def test_narrow_types_cross_both_ways_and_round_as_ml_dtypes_does(name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    # Every half is a number of the type, a tie, or near one. An odd count ends within a byte.
    x = np.arange(2**16 - 1, dtype=np.uint16).view(np.float16).astype(np.float32)
    x = x[np.isfinite(x)][1:] if "float" in name else np.arange(-9, 16, dtype=np.int32)
    narrowing = helper.make_node("Cast", ["x"], ["y"], to=helper.np_dtype_to_tensor_dtype(dtype), saturate=0)
    (narrow,) = burnish.backend.run_node(narrowing, [x])
    assert narrow.dtype == dtype
    widening = helper.make_node("Cast", ["x"], ["y"], to=TensorProto.FLOAT)
    for given, expected in ((narrow, x.astype(dtype)), (narrow[::-2], narrow[::-2]), (narrow[3], narrow[3])):
        np.testing.assert_array_equal(burnish.backend.run_node(widening, [given])[0], np.float32(expected), strict=True)


@pytest.mark.parametrize(
    ("scales", "axis", "block"), [((), 0, 0), ((7,), 1, 0), ((50,), -1, 0), ((3, 3, 50), 1, 3), ((3, 7, 4), 2, 16)]
)
def test_quantization_rounds_as_onnxruntime_does(normal, scales, axis, block):
    scale = np.full(scales, 0.1, np.float32) * (1 + (normal(*scales) > 0)).astype(np.float32)
    zero = (normal(*scales) * 20).astype(np.int8)
    near_ties = np.round(normal(3, 7, 50) * 200) * np.float32(0.05)
    expect_as_onnxruntime("QuantizeLinear", [near_ties, scale, zero], axis=axis, block_size=block)
    expect_as_onnxruntime("DequantizeLinear", [near_ties.astype(np.int8), scale, zero], axis=axis, block_size=block)
    expect_as_onnxruntime("DynamicQuantizeLinear", [near_ties], outputs=3)


def test_quantized_products_take_parameters_for_each_column(normal):
    a, b, zeros = (np.abs(normal(*shape) * 40).astype(np.uint8) for shape in [(2, 5, 33), (33, 9), (9,)])
    zero, scale = np.uint8(31), np.float32(0.02)
    expect_as_onnxruntime("MatMulInteger", [a, b, zero, zeros])
    expect_as_onnxruntime("QLinearMatMul", [a, scale, zero, b, np.abs(normal(9)) / 50, zeros, scale * 3, zero])


@pytest.mark.parametrize(
    ("op", "gates", "attributes"),
    [
        ("RNN", 1, {"activations": ["LeakyRelu", "Softsign"], "activation_alpha": [0.3], "activation_beta": [0.0]}),
        ("GRU", 3, {}),
        ("GRU", 3, {"linear_before_reset": 1, "clip": 0.7}),
        ("LSTM", 4, {"clip": 0.7}),
        ("LSTM", 4, {"input_forget": 1}),
    ],
)
def test_recurrences_on_ragged_batches(normal, op, gates, attributes):
    steps, batch, width, hidden = 6, 3, 4, 5
    weights = [normal(2, gates * hidden, width), normal(2, gates * hidden, hidden) / 3, normal(2, 2 * gates * hidden)]
    inputs = [normal(steps, batch, width), *weights, np.int32([6, 1, 4]), normal(2, batch, hidden)]
    if op == "LSTM":
        inputs += [normal(2, batch, hidden), normal(2, 3 * hidden)]
    outputs = 3 if op == "LSTM" else 2
    expect_as_onnxruntime(
        op, inputs, 1e-5, outputs=outputs, direction="bidirectional", hidden_size=hidden, **attributes
    )


@pytest.mark.parametrize("length", [1, 7, 64, 400])
def test_dft_of_any_length(normal, length):
    x = normal(2, 100, 3, 2).astype(np.float64)
    (y,) = burnish.backend.run_node(helper.make_node("DFT", ["x", "n", "axis"], ["y"]), [x, length, 1])
    np.testing.assert_allclose(
        y[..., 0] + 1j * y[..., 1], np.fft.fft(x[..., 0] + 1j * x[..., 1], length, 1), atol=1e-12
    )


@pytest.mark.parametrize("equation", ["bij,bjk,kl->bli", "...j,...jk->k...", "bii,bij", "Zij,aik"])
def test_einsum_as_numpy(normal, equation):
    operands = [normal(2, 3, 3), normal(1, 3, 4), normal(4, 2)][: equation.count(",") + 1]
    (y,) = burnish.backend.run_model(model_of("Einsum", operands, equation=equation), operands)
    np.testing.assert_allclose(y, np.einsum(equation, *operands), atol=1e-5, strict=True)


@pytest.mark.parametrize("ending", ["y = Div(e, total)", "l = Log(total)  y = Sub(s, l)"])
@pytest.mark.parametrize("summed_axis", [0, 1])
def test_a_spelled_out_softmax_keeps_its_axes(normal, ending, summed_axis):
    model = parser.parse_model(f"""<ir_version: 8, opset_import: ["" : 13]>
        g (float[4, 4] x) => (float[4, 4] y) <int64[1] axes = {{{summed_axis}}}> {{
            m = ReduceMax<axes = [-1]>(x)  s = Sub(x, m)  e = Exp(s)  total = ReduceSum(e, axes)  {ending}
        }}""")
    x = normal(4, 4)
    (expected,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})
    np.testing.assert_allclose(burnish.backend.run_model(model, x)[0], expected, atol=1e-6)
