"""Movement, indexing and sampling operators against ONNX Runtime, where ONNX's own node tests are thin."""

import itertools

import burnish
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def check(tmp_path):
    """Runs one node on both runtimes, with every operand as an input."""
    numbers = itertools.count()

    def run(op, operands, outputs=1, **attributes):
        feeds = {f"x{i}": np.asarray(operand) for i, operand in enumerate(operands)}
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
            for name, value in feeds.items()
        ]
        node = helper.make_node(op, list(feeds), [f"y{i}" for i in range(outputs)], **attributes)
        graph = helper.make_graph([node], op, inputs, [helper.make_empty_tensor_value_info(y) for y in node.output])
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
        path = str(tmp_path / f"{next(numbers)}.onnx")
        onnx.save(onnx.shape_inference.infer_shapes(model), path)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        expected = onnxruntime.InferenceSession(path, options).run(None, feeds)
        actual = burnish.InferenceSession(path, device="cpu", threads=1).run(None, feeds)
        for got, wanted in zip(actual, expected, strict=True):
            np.testing.assert_allclose(got, wanted, atol=1e-5, strict=True, err_msg=f"{attributes} {operands[1:]}")

    return run


def normal(rng, *shape):
    return rng.standard_normal(shape, dtype=np.float32)


def test_slice_clamps_its_bounds(check, rng):
    x = normal(rng, 5)
    for start, end, step in itertools.product([-9, -1, 2, 9], [-(2**63), -2, 0, 9], [-2, 1]):
        check("Slice", [x, [start], [end], [0], [step]])


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge"])
def test_pad_crops_before_it_adds(check, rng, mode):
    check("Pad", [normal(rng, 2, 5, 6), [0, -1, 2, 1, 2, -2]], mode=mode)


@pytest.mark.parametrize("reduction", ["add", "mul", "max", "min"])
def test_scatters_reduce_repeated_indices(check, rng, reduction):
    x = normal(rng, 4, 5)
    check("ScatterElements", [x, rng.integers(-5, 5, (3, 9)), normal(rng, 3, 9)], axis=1, reduction=reduction)
    check("ScatterND", [x, rng.integers(-4, 4, (7, 1)), normal(rng, 7, 5)], reduction=reduction)


def test_selection_by_value(check, rng):
    x = rng.integers(-1, 2, (2, 40, 2)).astype(np.float32)
    check("NonZero", [x])
    check("Compress", [x, rng.random(30) < 0.5], axis=-2)
    check("TopK", [x, [17]], outputs=2, axis=1, largest=0)
    check("Unique", [x], outputs=4, axis=1, sorted=0)


@pytest.mark.parametrize("centred", [0, 1])
def test_suppression_of_many_boxes(check, rng, centred):
    boxes = rng.random((2, 300, 4), dtype=np.float32)
    scores = rng.random((2, 3, 300), dtype=np.float32).round(2)
    check("NonMaxSuppression", [boxes, scores, [40], np.float32([0.3]), np.float32([0.5])], center_point_box=centred)


@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_grid_sample_far_outside(check, rng, mode, padding):
    operands = [normal(rng, 2, 3, 4, 5), 2 * normal(rng, 2, 6, 7, 2)]
    for aligned in (0, 1):
        check("GridSample", operands, mode=mode, padding_mode=padding, align_corners=aligned)


def test_regions_that_leave_the_image(check, rng):
    x = normal(rng, 2, 3, 9, 8)
    corners = np.sort(rng.uniform(-8, 26, (12, 2, 2)).astype(np.float32), axis=1).reshape(12, 4)
    images = rng.integers(0, 2, 12)
    for mode, ratio, origin in itertools.product(["avg", "max"], [0, 1], ["half_pixel", "output_half_pixel"]):
        settings = {"mode": mode, "sampling_ratio": ratio, "coordinate_transformation_mode": origin}
        check("RoiAlign", [x, corners, images], output_height=2, output_width=3, spatial_scale=0.5, **settings)
    boxes = np.column_stack([images, corners]).astype(np.float32)
    check("MaxRoiPool", [x, boxes], pooled_shape=[2, 3], spatial_scale=0.5)
