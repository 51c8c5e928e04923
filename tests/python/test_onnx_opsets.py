"""Each old form of an operator keeps its meaning: written back for its own opset, and run on the engine."""

import burnish
import numpy as np
import onnx
import pytest
from rewriting import answers, assert_same, graph, model, node, noise, port, round_trip, saved, tensor


def integers(*values):
    return np.array(values, np.int64)


def reals(*values):
    return np.array(values, np.float32)


def case(op, opset, *constants, shape=(2, 3, 4), outputs=1, **attributes):
    return pytest.param(op, opset, shape, constants, outputs, attributes, id=f"{op}-{opset}")


IMAGE = (1, 2, 5, 6)
STATISTICS = [noise(3, seed=1), noise(3, seed=2), noise(3, seed=3), reals(1, 2, 3)]
BOXES = [reals([0.5, 1, 4, 3.5]), integers(0)]

CONVERTED = [
    case("Squeeze", 11, shape=(2, 1, 4, 1), axes=[-1]),
    case("Squeeze", 7, shape=(2, 1, 4, 1)),
    case("Unsqueeze", 9, axes=[0, 4]),
    case("Split", 11, outputs=2, axis=2, split=[1, 3]),
    case("Split", 7, outputs=3, axis=1),
    case("Split", 13, outputs=2, axis=-1),
    case("Slice", 9, starts=[1, -3], ends=[99, -1], axes=[1, 2]),
    case("Slice", 7, starts=[1], ends=[2]),
    case("Pad", 10, pads=[0, 1, 2, 0, 0, 1], value=1.5),
    case("Pad", 7, pads=[0, 0, 2, 0, 0, 1], mode="reflect"),
    case("Pad", 13, integers(0, 1, 0, 0, 0, 2)),
    case("Clip", 10, min=-0.25, max=0.5),
    case("Clip", 7, max=0.1),
    case("TopK", 9, outputs=2, k=2),
    case("TopK", 10, integers(2), outputs=2, axis=1),
    case("ReduceSum", 12, axes=[1], keepdims=0),
    case("ReduceSum", 13, integers(0, 2)),
    case("ReduceMean", 17, axes=[-1]),
    case("ReduceMean", 18, integers(-1)),
    case("ReduceMax", 9),
    case("ReduceL2", 13, axes=[0, 1]),
    case("ArgMax", 11, axis=1),
    case("Dropout", 10, ratio=0.25),
    case("DFT", 17, shape=(2, 4, 3, 1)),
    case("DFT", 19, shape=(2, 4, 3, 2), axis=2, inverse=1),
    case("Softmax", 11),
    case("Softmax", 9, axis=2),
    case("Softmax", 12, shape=(2, 3)),
    case("Softmax", 11, axis=0),
    case("Softmax", 11, shape=(2, 3, 0)),
    case("LogSoftmax", 11, axis=-2),
    case("Hardmax", 7),
    case("Upsample", 7, shape=IMAGE, scales=[1.0, 1.0, 2.0, 1.5]),
    case("Upsample", 9, reals(1, 1, 2, 2.5), shape=IMAGE, mode="linear"),
    case("Resize", 10, reals(1, 1, 1.7, 2), shape=IMAGE),
    case("Resize", 10, reals(1, 1, 0.6, 0.7), shape=IMAGE),
    case("Resize", 10, reals(1, 1, 0.6, 1.5), shape=IMAGE, mode="linear"),
    case("Resize", 11, reals(), reals(), integers(1, 2, 7, 4), shape=IMAGE),
    case("Resize", 12, reals(), reals(1, 1, 2, 2), shape=IMAGE, mode="cubic"),
    case("Scatter", 9, integers([1, 0]), reals([7, 8]), shape=(2, 3), axis=1),
    case("GridSample", 16, noise(1, 3, 3, 2), shape=IMAGE),
    case("GridSample", 19, noise(1, 3, 3, 2), shape=IMAGE, mode="bicubic"),
    case("RoiAlign", 10, *BOXES, shape=IMAGE, output_height=2, output_width=2, sampling_ratio=2),
    case("BatchNormalization", 7, *STATISTICS, spatial=1),
    case("BatchNormalization", 9, *STATISTICS, epsilon=0.5),
    case("Gemm", 7, noise(3, 4), noise(4), shape=(2, 3), alpha=2.0),
    case("MaxPool", 7, shape=IMAGE, kernel_shape=[2, 2]),
    case("AveragePool", 10, shape=IMAGE, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1),
    case("Reshape", 13, integers(0, -1)),
    case("Concat", 7, noise(1, 3, 4), axis=0),
    case("DepthToSpace", 9, shape=(1, 4, 2, 3), blocksize=2),
]

CARRIED = [
    case("Resize", 10, reals(1, 1, 0.6, 1.5), shape=IMAGE),
    case("Resize", 11, reals(), reals(1, 1, 2, 2), shape=IMAGE, coordinate_transformation_mode="tf_half_pixel_for_nn"),
    case("BatchNormalization", 7, *[np.abs(noise(3, 4, seed=seed)) for seed in range(4)], spatial=0),
    case("Dropout", 10, outputs=2),
]


def one_node(op, opset, shape, constants, outputs, attributes):
    weights = [tensor(f"c{i}", values, values.dtype) for i, values in enumerate(constants)]
    names = [f"y{i}" for i in range(outputs)]
    nodes = [node(op, ["x", *(weight.name for weight in weights)], names, name="only", **attributes)]
    inputs = [port("x", shape)]
    if opset < 9:  # IR version 3 lists the initializers as inputs.
        inputs += [port(weight.name, weight.dims, weight.data_type) for weight in weights]
    proto = model(graph(nodes, inputs, [onnx.ValueInfoProto(name=name) for name in names], weights), opset)
    return onnx.shape_inference.infer_shapes(proto), {"x": noise(*shape)}


def declare_ranks(proto, results):
    for output, result in zip(proto.graph.output, results, strict=True):
        output.CopyFrom(port(output.name, [None] * result.ndim, onnx.helper.np_dtype_to_tensor_dtype(result.dtype)))


@pytest.mark.parametrize("op, opset, shape, constants, outputs, attributes", CONVERTED + CARRIED)
def test_an_old_form_is_written_back(op, opset, shape, constants, outputs, attributes, tmp_path):
    proto, feeds = one_node(op, opset, shape, constants, outputs, attributes)
    declare_ranks(proto, answers(saved(proto, tmp_path), feeds))
    written = round_trip(proto, tmp_path, feeds).graph
    read = {name for each in written.node for name in each.input}
    assert {weight.name for weight in written.initializer} <= read


@pytest.mark.parametrize("op, opset, shape, constants, outputs, attributes", CONVERTED)
def test_an_old_form_runs_on_the_engine(op, opset, shape, constants, outputs, attributes, tmp_path):
    proto, feeds = one_node(op, opset, shape, constants, outputs, attributes)
    source = saved(proto, tmp_path)
    session = burnish.InferenceSession(source, threads=1)
    assert session.runtime == "burnish"
    assert_same(session.run(None, feeds), answers(source, feeds))


@pytest.mark.parametrize("shape", [["a", "b", "c"], ["a", 3, 4]])
def test_a_softmax_over_several_free_axes_keeps_its_opset(shape, tmp_path):
    proto = model(graph([node("Softmax", ["x"], ["y"])], [port("x", shape)], [port("y", shape)]), 11)
    written = round_trip(proto, tmp_path, {"x": noise(2, 3, 4)}, {"x": noise(0, 3, 4)})
    assert [each.op_type for each in written.graph.node] == ["Softmax"]


def test_scales_for_each_group_are_written_back(tmp_path):
    nodes = [node("GroupNormalization", ["x", "scale", "bias"], ["y"], num_groups=2)]
    weights = [tensor("scale", [2, 3]), tensor("bias", [-1, 1])]
    proto = model(graph(nodes, [port("x", [2, 6, 3])], [port("y", [2, 6, 3])], weights), 18)
    round_trip(proto, tmp_path, {"x": noise(2, 6, 3)}, check=False)  # The checker calls this form deprecated.


def test_onnx_runtimes_early_norms_raise_no_opset(tmp_path):
    nodes = [
        node("LayerNormalization", ["x", "g", "g"], ["h"]),
        node("SimplifiedLayerNormalization", ["h", "g"], ["y"]),
    ]
    proto = model(graph(nodes, [port("x", [2, 4])], [port("y", [2, 4])], [tensor("g", [1, 2, 3, 4])]), 12)
    round_trip(proto, tmp_path, {"x": noise(2, 4)}, check=False)
