"""The fused operators that ONNX Runtime's optimizer writes, on the engine and on ONNX Runtime."""

import burnish
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper

RANDOM = np.random.default_rng(3)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def wholes(dtype, high, *shape):
    return RANDOM.integers(0, high, shape).astype(dtype)


X, ROW = floats(2, 5, 8), floats(8)
EMBEDDING = [
    wholes(np.int32, 9, 2, 5),
    wholes(np.int32, 2, 2, 5),
    floats(9, 8),
    floats(7, 8),
    floats(2, 8),
    ROW,
    floats(8),
]
MASK = np.array([[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]], np.int32)
MATRIX = wholes(np.int8, 60, 8, 6)
# The operator, its inputs, which of its outputs to compare, and its attributes.
CASES = [
    ("Gelu", [X], [0], {}),
    ("BiasGelu", [X, ROW], [0], {}),
    ("FastGelu", [X, ROW], [0], {}),
    ("QuickGelu", [X], [0], {}),
    ("QuickGelu", [X], [0], {"alpha": 1.0}),
    ("SkipLayerNormalization", [X, floats(1, 5, 8), ROW], [0], {"epsilon": 0.1}),
    ("SkipLayerNormalization", [X, floats(2, 5, 8), ROW, floats(8), floats(8)], [0, 3], {}),
    ("SkipSimplifiedLayerNormalization", [X, floats(2, 5, 8), ROW, floats(8)], [0, 3], {"epsilon": 0.1}),
    ("EmbedLayerNormalization", [*EMBEDDING, MASK], [0, 1, 2], {"epsilon": 0.1}),
    ("EmbedLayerNormalization", [*EMBEDDING, None, wholes(np.int32, 7, 2, 5)], [0, 1], {}),
    ("FusedMatMul", [X, floats(2, 3, 8)], [0], {"transB": 1, "alpha": 0.3}),
    ("FusedMatMul", [floats(4, 2, 3, 5), floats(4, 2, 3, 6)], [0], {"transA": 1, "transBatchA": 1, "transBatchB": 1}),
    ("FusedGemm", [floats(3, 8), floats(8, 8), ROW], [0], {"activation": "LeakyRelu", "activation_alpha": 0.2}),
    (
        "FusedConv",
        [floats(1, 2, 4, 4), floats(3, 2, 3, 3), floats(3), floats(1, 3, 4, 4)],
        [0],
        {"activation": "Clip", "activation_params": [0.0, 2.0], "pads": [1, 1, 1, 1]},
    ),
    ("DynamicQuantizeMatMul", [X, MATRIX, floats(6), None, floats(6)], [0], {}),
    (
        "MatMulIntegerToFloat",
        [wholes(np.uint8, 255, 3, 8), MATRIX, floats(1), floats(6), wholes(np.uint8, 99, 1)],
        [0],
        {},
    ),
]


@pytest.mark.parametrize(("op", "inputs", "wanted", "attributes"), CASES, ids=[case[0] for case in CASES])
def test_the_engine_agrees_with_onnxruntime(tmp_path, op, inputs, wanted, attributes):
    names = ["" if array is None else f"x{position}" for position, array in enumerate(inputs)]
    feeds = {name: array for name, array in zip(names, inputs, strict=True) if name}
    outputs = [f"y{position}" if position in wanted else "" for position in range(max(wanted) + 1)]
    graph = helper.make_graph(
        [helper.make_node(op, names, outputs, domain="com.microsoft", **attributes)],
        op,
        [helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape) for n, a in feeds.items()],
        [
            helper.make_tensor_value_info(n, TensorProto.INT32 if n == "y1" else TensorProto.FLOAT, None)
            for n in outputs
            if n
        ],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    path = tmp_path / "model.onnx"
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)

    expected = onnxruntime.InferenceSession(path).run(None, feeds)
    for result, right in zip(burnish.InferenceSession(path, device="cpu").run(None, feeds), expected, strict=True):
        np.testing.assert_allclose(result, right, rtol=0, atol=1e-5 * np.abs(right).max(), strict=True)
