"""Files that arrive with MatMulNBits and GatherBlockQuantized, on the engine and on ONNX Runtime."""

import platform

import burnish
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from small_onnx import INT64, assert_close, node, normal, on_onnxruntime, port, save

MICROSOFT = "com.microsoft"
OUTPUTS = 24


def skip_where_rows_may_be_rounded(level):
    if level == 4 and platform.machine() != "x86_64":
        pytest.skip("ONNX Runtime's Arm kernels may round whole rows at accuracy level 4")


def on_engine(path, feeds):
    return burnish.InferenceSession(path, device="cpu", threads=1).run(None, feeds)


def packed(codes, bits):
    per_byte = 8 // bits
    whole = np.pad(codes, [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % per_byte)])
    return (whole.reshape(*codes.shape[:-1], -1, per_byte) << np.arange(per_byte) * bits).sum(-1).astype(np.uint8)


def product(
    path, *, bits=4, block=32, width=64, zeros=None, level=0, dtype=np.float32, groups=False, shape=..., **more
):
    random = np.random.default_rng(5)
    blocks = -(-width // block)
    weights = {
        "codes": packed(random.integers(0, 2**bits, (OUTPUTS, blocks, block)), bits),
        "scales": (random.uniform(0.5, 2, (OUTPUTS, blocks)) / 2**bits).astype(dtype),
        "bias": normal(OUTPUTS).astype(dtype),
    }
    if zeros == "packed":
        weights["zeros"] = packed(random.integers(0, 2**bits, (OUTPUTS, blocks)), bits).ravel()
    if zeros == "float":
        weights["zeros"] = random.uniform(0, 2**bits, (OUTPUTS, blocks)).astype(dtype)
    if groups:
        weights["groups"] = random.permutation(np.arange(width, dtype=np.int32) // block)
    weights |= more
    inputs = ["x", *(name if name in weights else "" for name in ("codes", "scales", "zeros", "groups", "bias"))]
    settings = {"K": width, "N": OUTPUTS, "bits": bits, "block_size": block, "accuracy_level": level}
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    ports = [port("x", ["batch", "length", width] if shape is ... else shape, element)], [port("y", None, element)]
    return save(path, [node("MatMulNBits", inputs, ["y"], domain=MICROSOFT, **settings)], *ports, weights)


PRODUCTS = [
    *(
        {"bits": bits, "block": block, "width": width, "zeros": zeros, "level": level}
        for bits in (2, 4, 8)
        for block, width, zeros in ((16, 40, "packed"), (32, 70, None), (128, 384, "packed"), (256, 256, None))
        for level in (0, 4)
    ),
    {"zeros": "float", "level": 4},
    {"groups": True, "level": 4},
    {"groups": True, "zeros": "float"},
    {"level": 2},
    {"shape": None, "level": 4},
    {"shape": ["batch", "length", "width"]},
]


@pytest.mark.parametrize("options", PRODUCTS, ids=lambda options: "-".join(f"{k}={v}" for k, v in options.items()))
def test_a_product_agrees_with_onnxruntime(tmp_path, options):
    skip_where_rows_may_be_rounded(options.get("level"))
    path = product(tmp_path / "model.onnx", **options)
    feeds = {"x": normal(2, 5, options.get("width", 64))}
    # A hundredth of what rounding the input changes, so this also tells whether the two round in the same cases.
    assert_close(on_engine(path, feeds), on_onnxruntime(path, feeds), 2e-5)


@pytest.mark.parametrize("level", [0, 4])
def test_a_product_in_half_precision(tmp_path, level):
    skip_where_rows_may_be_rounded(level)
    path = product(tmp_path / "model.onnx", dtype=np.float16, zeros="packed", level=level)
    feeds = {"x": normal(2, 5, 64).astype(np.float16)}
    assert_close(on_engine(path, feeds), on_onnxruntime(path, feeds), 2**-10)


def test_a_vector_is_multiplied(tmp_path):
    path = product(tmp_path / "model.onnx", shape=[64])
    assert_close(on_engine(path, {"x": normal(64)}), on_onnxruntime(path, {"x": normal(64)}), 2e-5)


@pytest.mark.parametrize(("level", "expected"), [(0, 31), (3, 31), (4, 0)])
def test_only_the_byte_level_loses_what_is_beside_an_outlier(tmp_path, level, expected):
    skip_where_rows_may_be_rounded(level)
    codes = np.full((OUTPUTS, 1, 32), 8)
    codes[0, 0, 1:], codes[1, 0, 1:] = 9, 7
    weights = {"codes": packed(codes, 4), "scales": np.ones((OUTPUTS, 1), "f"), "bias": np.zeros(OUTPUTS, "f")}
    path = product(tmp_path / "model.onnx", width=32, level=level, **weights)
    feeds = {"x": np.float32([[[1000] + [1] * 31]])}
    for run in (on_engine, on_onnxruntime):
        np.testing.assert_allclose(run(path, feeds)[0][0, 0, :2], [expected, -expected], atol=1e-3)


def test_the_check_sees_the_rounding_that_users_get(tmp_path):
    skip_where_rows_may_be_rounded(4)
    path = product(tmp_path / "model.onnx", level=4)
    report = burnish.optimize(path, output=tmp_path / "out", precision="fp32", threads=1)
    assert {candidate["status"] for candidate in report["candidates"]} == {"ok"}
    assert not [note for note in report["notes"] if "evaluator" in note]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"scales": np.ones(5, "f")}, "the scales"),
        ({"codes": np.ones(5, np.uint8)}, "the weights"),
        ({"block": 24}, "power of two"),
    ],
)
def test_a_damaged_product_is_refused(tmp_path, options, cause):
    with pytest.raises(burnish.Error, match=cause):
        on_engine(product(tmp_path / "model.onnx", **options), {"x": normal(1, 2, 64)})


def table(path, element, bits, shape, gather_axis, block_axis, zeros):
    random = np.random.default_rng(6)
    blocks = tuple(-(-size // 16) if axis == block_axis else size for axis, size in enumerate(shape))

    def tensor(name, sizes):
        codes = random.integers(0, 2**bits, sizes)
        if element == TensorProto.UINT8:
            return onnx.numpy_helper.from_array(packed(codes, bits), name)
        return helper.make_tensor(name, element, sizes, packed(codes.ravel(), bits).tobytes(), raw=True)

    inputs = ["table", "ids", "scales", *(["zeros"] if zeros else [])]
    settings = {"bits": bits, "block_size": 16, "gather_axis": gather_axis, "quantize_axis": block_axis}
    lookup = node("GatherBlockQuantized", inputs, ["y"], domain=MICROSOFT, **settings)
    ports = [port("ids", ["batch", "length"], INT64)], [port("y", None)]
    model = onnx.load(save(path, [lookup], *ports, {"scales": normal(*blocks)}, opset=21, ir_version=10))
    model.graph.initializer.extend([tensor("table", shape), *([tensor("zeros", blocks)] if zeros else [])])
    onnx.save(model, path)
    return path


@pytest.mark.parametrize("zeros", [False, True])
@pytest.mark.parametrize(
    "layout",
    [
        (TensorProto.UINT8, 8, (40, 40), 0, 1),
        (TensorProto.UINT8, 4, (40, 48), 0, 1),
        (TensorProto.UINT8, 2, (40, 2, 80), 0, 2),
        (TensorProto.UINT4, 4, (40, 35), 0, 1),
        (TensorProto.INT4, 4, (40, 16), 0, 1),
        (TensorProto.INT4, 4, (40, 7), 0, 0),
        (TensorProto.INT4, 4, (35, 41), 1, 0),
        (TensorProto.UINT4, 4, (3, 40, 33), 1, 2),
    ],
    ids=str,
)
def test_a_table_agrees_with_onnxruntime(tmp_path, layout, zeros):
    path = table(tmp_path / "model.onnx", *layout, zeros)
    feeds = {"ids": np.array([[0, 39, 17], [-1, 16, -40]])}
    assert_close(on_engine(path, feeds), on_onnxruntime(path, feeds), 0)


@pytest.mark.parametrize("shape", [["batch", "length", 70], ["batch", "length", "width"]])
def test_inspect_counts_packed_weights_as_the_matrix_that_they_stand_for(tmp_path, shape):
    path = product(tmp_path / "model.onnx", width=70, zeros="packed", shape=shape)
    facts = burnish.inspect(path, workload={"batch": 2, "length": 5})
    assert facts["parameters"] == 70 * OUTPUTS + OUTPUTS
    assert (facts["flops"], facts["flops_is_lower_bound"]) == (2 * 2 * 5 * 70 * OUTPUTS, False)
