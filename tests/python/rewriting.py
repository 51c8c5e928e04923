"""Builds small ONNX models, sends them through Burnish's reader and writer, and runs them on ONNX Runtime."""

from pathlib import Path

import burnish
import numpy as np
import onnx
import onnxruntime as ort
from onnx import TensorProto, helper, numpy_helper

FLOAT, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
node = helper.make_node


def port(name, shape=None, dtype=FLOAT):
    return helper.make_tensor_value_info(name, dtype, shape)


def tensor(name, values, dtype=np.float32):
    return numpy_helper.from_array(np.asarray(values, dtype), name)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def graph(nodes, inputs, outputs, initializers=(), **fields):
    return helper.make_graph(nodes, "graph", inputs, outputs, list(initializers), **fields)


def model(body, opset=17, domains=(), **fields):
    standard = [helper.make_opsetid("", opset)]
    fields.setdefault("ir_version", helper.find_min_ir_version_for(standard))
    imports = [*standard, *(helper.make_opsetid(domain, 1) for domain in domains)]
    return helper.make_model(body, opset_imports=imports, **fields)


def saved(proto, folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    (folder / "in.onnx").write_bytes(proto.SerializeToString())
    return folder / "in.onnx"


def rewritten(source: Path, folder: Path) -> Path:
    burnish.export(source, folder, no_check=True)
    return folder / "model.onnx"


def answers(path: Path, feeds):
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return ort.InferenceSession(path, options, providers=["CPUExecutionProvider"]).run(None, feeds)


def assert_same(got, expected, tolerance=1e-5):
    for one, other in zip(got, expected, strict=True):
        if isinstance(other, list):
            assert_same(one, other, tolerance)
        elif other.dtype.kind == "f":
            np.testing.assert_allclose(one, other, rtol=tolerance, atol=tolerance, strict=True)
        else:
            np.testing.assert_array_equal(one, other, strict=True)


def versions(proto):
    return proto.ir_version, {each.domain: each.version for each in proto.opset_import}


def round_trip(proto, folder: Path, *calls, check=True) -> onnx.ModelProto:
    """The rewritten model, which has the same versions and gives the same answers for each of `calls`."""
    source = saved(proto, folder)
    result = rewritten(source, folder / "out")
    if check:
        onnx.checker.check_model(result, full_check=True)
    for feeds in calls:
        assert_same(answers(result, feeds), answers(source, feeds))
    written = onnx.load(result)
    assert versions(written) == versions(proto)
    return written
