"""Windows and Resize on random settings, which ONNX's conformance tests sample thinly, against ONNX Runtime."""

import numpy as np
import pytest
from test_backend import expect_as_onnxruntime

TRIALS = 40


def floats(rng, *shape):
    return rng.standard_normal(shape).astype(np.float32)


def random_window(rng):
    """Settings that ONNX Runtime takes: pads smaller than the window, and no dilation or gaps with auto_pad."""
    rank = int(rng.integers(1, 4))
    sizes = rng.integers(1, 4, rank)
    if rng.random() < 0.3:
        mode = str(rng.choice(["SAME_UPPER", "SAME_LOWER", "VALID"]))
        return {"kernel_shape": sizes.tolist(), "strides": rng.integers(1, sizes + 1).tolist(), "auto_pad": mode}
    return {
        "kernel_shape": sizes.tolist(),
        "strides": rng.integers(1, 4, rank).tolist(),
        "dilations": rng.integers(1, 3, rank).tolist(),
        "pads": rng.integers(0, np.tile(sizes, 2)).tolist(),
    }


def image_for(rng, window, channels):
    return floats(rng, 2, channels, *rng.integers(5, 9, len(window["kernel_shape"])))


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_convolutions(op):
    rng = np.random.default_rng(1)
    for _ in range(TRIALS):
        window = random_window(rng)
        groups, inputs, outputs = rng.integers(1, 4, 3).tolist()
        channels = (groups * outputs, inputs) if op == "Conv" else (groups * inputs, outputs)
        if op == "ConvTranspose" and "pads" in window:
            window["output_padding"] = rng.integers(0, window["strides"]).tolist()
        weights = floats(rng, *channels, *window["kernel_shape"])
        operands = [image_for(rng, window, groups * inputs), weights, floats(rng, groups * outputs)]
        expect_as_onnxruntime(op, operands, 1e-4, group=groups, **window)


@pytest.mark.parametrize(
    ("op", "setting", "outputs"),
    [("MaxPool", "storage_order", 1), ("MaxPool", "storage_order", 2), ("AveragePool", "count_include_pad", 1)],
)
def test_pools(op, setting, outputs):
    rng = np.random.default_rng(2)
    for _ in range(TRIALS):
        window = random_window(rng) | {"ceil_mode": int(rng.integers(2)), setting: int(rng.integers(2))}
        if window["ceil_mode"] and window.get("count_include_pad"):
            window["dilations"] = [1] * len(window["kernel_shape"])  # Any others are refused.
        expect_as_onnxruntime(op, [image_for(rng, window, 3)], 1e-5, outputs=outputs, **window)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(
    "mapping", ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
)
def test_resize(mode, mapping):
    rng = np.random.default_rng(3)
    for trial in range(TRIALS // 2):
        x = floats(rng, 1, 2, *rng.integers(4, 15, 2))
        scales = np.array([1, 1, *rng.choice([0.3, 0.5, 0.7, 1.5, 2, 3.3], 2)], np.float32)
        sizes = np.array([1, 2, *rng.integers(1, 25, 2)])
        expect_as_onnxruntime(
            "Resize",
            [x, None, scales] if trial % 2 else [x, None, None, sizes],
            1e-4,
            mode=mode,
            coordinate_transformation_mode=mapping,
            nearest_mode=str(rng.choice(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])),
            exclude_outside=int(mode == "cubic" and rng.integers(2)),
        )
