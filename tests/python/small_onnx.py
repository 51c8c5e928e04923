"""Small ONNX files, as another tool would write them."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

node = helper.make_node
FLOAT, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL


def port(name, shape, dtype=FLOAT):
    return helper.make_tensor_value_info(name, dtype, shape)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def save(path: Path, nodes, inputs, outputs, weights=None, opset=17, ir_version=8, **saving) -> Path:
    initializers = [numpy_helper.from_array(np.asarray(array), name) for name, array in (weights or {}).items()]
    imports = [helper.make_opsetid("", opset), *(helper.make_opsetid(d, 1) for d in {n.domain for n in nodes} - {""})]
    graph = helper.make_graph(nodes, "small", inputs, outputs, initializers)
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(helper.make_model(graph, opset_imports=imports, ir_version=ir_version), path, **saving)
    return path


def block(path: Path, *, second_seed=2, last=("Identity", ""), **options) -> Path:
    """x[batch, 8] through two layers, with a LayerNorm spelled out between them, and some needless nodes."""
    nodes = [
        node("MatMul", ["x", "w1"], ["h"], "first"),
        node("Identity", ["h"], ["same"]),
        node("ReduceMean", ["same"], ["mean"], axes=[-1]),
        node("Sub", ["same", "mean"], ["centred"]),
        node("Pow", ["centred", "two"], ["squares"]),
        node("ReduceMean", ["squares"], ["variance"], axes=[-1]),
        node("Add", ["variance", "epsilon"], ["padded"]),
        node("Sqrt", ["padded"], ["deviation"]),
        node("Div", ["centred", "deviation"], ["unit"]),
        node("Mul", ["unit", "gamma"], ["scaled"]),
        node("Add", ["scaled", "beta"], ["normed"]),
        node("Transpose", ["w2"], ["w2t"], "flip"),
        node("MatMul", ["normed", "w2t"], ["g"], "second"),
        node("Tanh", ["g"], ["t"], "squash"),
        node(last[0], ["t"], ["y"], domain=last[1]),
    ]
    weights = {"w1": normal(8, 16), "gamma": normal(16, seed=3), "beta": normal(16, seed=4)}
    weights |= {"w2": normal(4, 16, seed=second_seed) / 4, "two": np.float32(2), "epsilon": np.float32(1e-5)}
    return save(path, nodes, [port("x", ["batch", 8])], [port("y", ["batch", 4])], weights, **options)


def on_onnxruntime(path: Path, feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"]).run(None, feeds)


def assert_close(actual, expected, tolerance=1e-4):
    for found, wanted in zip(actual, expected, strict=True):
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
        np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance * np.abs(wanted.astype(float)).max(initial=0))
