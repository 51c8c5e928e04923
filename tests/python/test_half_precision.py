"""fp16 and bf16 ONNX files, on ONNX Runtime and on onnx's reference evaluator, which really computes in those types."""

import re
from pathlib import Path

import burnish
import numpy as np
import onnx
import pytest
from onnx import TensorProto, defs, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from small_onnx import BOOL, FLOAT, INT64, block, node, normal, on_onnxruntime, port, save

FLOAT16, BFLOAT16 = TensorProto.FLOAT16, TensorProto.BFLOAT16
# A few roundings of 2^-11 each, as a share of an output's largest value.
TOLERANCE = 8 * 2.0**-11
f32 = np.float32


class Converted:
    """The checked file that `optimize` writes. `samples` has a sample in each row."""

    def __init__(self, source: Path, samples=None, precision="fp16", **options):
        folder = source.parent
        if samples:
            np.savez(folder / "samples.npz", **samples)
            options["data"] = folder / "samples.npz"
        self.report = burnish.optimize(source, output=folder / "out", precision=precision, threads=1, **options)
        self.candidate = next(each for each in self.report["candidates"] if each["name"] == f"onnx-{precision}")
        assert self.candidate["files"] == ["model.onnx"], self.candidate
        self.source, self.path = source, folder / "out" / "model.onnx"
        onnx.checker.check_model(self.path, full_check=True)
        self.model = onnx.shape_inference.infer_shapes(onnx.load(self.path))
        graph = self.model.graph
        self.types = {each.name: each.type.tensor_type.elem_type for each in [*graph.input, *graph.value_info]}
        self.types |= {each.name: each.data_type for each in graph.initializer}
        self.constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
        self.reasons = " ".join(each["reason"] for each in self.candidate["kept"])

    def nodes(self, op):
        return [each for each in self.model.graph.node if each.op_type == op]

    def computes_in(self, op):
        """The type of the first operand of each such node, or of a Where's second."""
        return [self.types[each.input[op == "Where"]] for each in self.nodes(op)]

    def assert_right(self, feeds, tolerance=TOLERANCE):
        expected = on_onnxruntime(self.source, feeds)
        for answers in on_onnxruntime(self.path, feeds), ReferenceEvaluator(self.model).run(None, feeds):
            for found, wanted in zip(answers, expected, strict=True):
                assert found.dtype == wanted.dtype
                np.testing.assert_allclose(
                    found, wanted, rtol=0, atol=tolerance * np.abs(wanted).max(), equal_nan=False
                )


def converted(folder, nodes, inputs, outputs, weights=None, samples=None, opset=17, **options):
    return Converted(save(folder / "in.onnx", nodes, inputs, outputs, weights, opset), samples, **options)


def constant(name, values):
    return node("Constant", [], [name], value=numpy_helper.from_array(np.asarray(values, f32)))


def rows_of_table():
    text = (Path(__file__).parents[2] / "src/passes/precision/narrow_forms.cpp").read_text()
    for float16, bfloat16, shared, names in re.findall(r'\{(\d+), (\d+), (\w+),((?:\s*"[^"]*")+)\}', text):
        for name in re.sub(r'"\s*"|"', "", names).split():
            yield name.removeprefix("ai.onnx."), int(float16), int(bfloat16), 99 if shared == "kAll" else int(shared)


def has_narrow_form(schema, shared, dtype):
    allowed = {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints}

    def floats(ports):
        return {each.type_str for each in ports if "tensor(float)" in allowed.get(each.type_str, [each.type_str])}

    narrow = floats([*schema.inputs[:shared], *schema.outputs])
    apart = not narrow & floats(schema.inputs[shared:])
    return bool(narrow) and apart and all(f"tensor({dtype})" in allowed.get(each, []) for each in narrow)


def test_the_table_of_forms_agrees_with_the_schemas():
    rows = list(rows_of_table())
    assert len(rows) == len({row[0] for row in rows}) > 140
    opsets = range(7, defs.onnx_opset_version() + 1)
    for name, float16, bfloat16, shared in rows:
        for dtype, first in ("float16", float16), ("bfloat16", bfloat16):
            found = []
            for opset in opsets:
                spelled = "Upsample" if name == "Resize" and opset < 10 else name
                if defs.has(spelled, opset) and has_narrow_form(defs.get_schema(spelled, opset), shared, dtype):
                    found.append(opset)
            assert found == list(range(first, opsets.stop)), (name, dtype)


@pytest.mark.parametrize("as_node", [False, True])
def test_the_scales_of_a_resize_stay_float32(tmp_path, as_node):
    scales = np.array([1, 1, 2, 2], f32)
    nodes = [constant("scales", scales)] * as_node + [node("Resize", ["x", "", "scales"], ["y"])]
    ports = [port("x", [1, 1, 2, 2])], [port("y", [1, 1, 4, 4])]
    result = converted(tmp_path, nodes, *ports, {} if as_node else {"scales": scales})
    assert result.computes_in("Resize") == [FLOAT16]
    assert result.types[result.nodes("Resize")[0].input[2]] == FLOAT
    result.assert_right({"x": normal(1, 1, 2, 2)})


def test_empty_placeholders_are_left_alone(tmp_path):
    weights = {"roi": np.zeros(0, f32), "scales": np.zeros(0, f32), "sizes": np.array([1, 1, 4, 4])}
    nodes = [node("Resize", ["x", *weights], ["y"])]
    result = converted(tmp_path, nodes, [port("x", [1, 1, 2, 2])], [port("y", [1, 1, 4, 4])], weights, opset=11)
    assert [each.op_type for each in result.model.graph.node] == ["Cast", "Resize", "Cast"]
    assert [result.constants[name].size for name in result.nodes("Resize")[0].input[1:]] == [0, 0, 4]
    assert result.model.opset_import[0].version == 11
    result.assert_right({"x": normal(1, 1, 2, 2)})


def test_attributes_that_name_a_type_are_rewritten(tmp_path):
    nodes = [
        node("Cast", ["m"], ["real"], to=FLOAT),
        node("Mul", ["real", "x"], ["masked"]),
        node("Shape", ["x"], ["shape"]),
        node("ConstantOfShape", ["shape"], ["filled"], value=numpy_helper.from_array(np.array([0.5], f32))),
        node("RandomUniformLike", ["x"], ["drawn"], dtype=FLOAT, low=2.0, high=2.0001),
        node("Concat", ["masked", "filled", "drawn"], ["y"], axis=1),
    ]
    result = converted(tmp_path, nodes, [port("m", ["n", 4], INT64), port("x", ["n", 4])], [port("y", ["n", 12])])
    assert [result.types[name] for name in result.nodes("Concat")[0].input] == [FLOAT16] * 3
    assert len(result.nodes("Cast")) == 3
    result.assert_right({"m": np.array([[1, 0, 1, 1]]), "x": normal(1, 4)})


@pytest.mark.parametrize(("opset", "shape"), [(13, [1, 4]), (17, [1, "width"])])
def test_a_norm_of_plain_operators_stays_float32_even_on_small_samples(tmp_path, opset, shape):
    nodes = [
        node("Pow", ["x", "two"], ["squares"]),
        node("ReduceMean", ["squares"], ["mean"], axes=[-1]),
        node("Add", ["mean", "epsilon"], ["padded"]),
        node("Sqrt", ["padded"], ["root"]),
        node("Div", ["x", "root"], ["unit"]),
        node("Relu", ["unit"], ["y"]),
    ]
    weights = {"two": f32(2), "epsilon": f32(1e-6)}
    result = converted(tmp_path, nodes, [port("x", shape)], [port("y", shape)], weights, opset=opset)
    assert result.computes_in("Relu") == [FLOAT16]
    assert "norm" in result.reasons
    result.assert_right({"x": np.array([[300, -300, 300, -300]], f32)})


def test_only_the_nodes_whose_values_come_near_the_limit_stay_float32(tmp_path):
    nodes = [
        node("MatMul", ["x", "up"], ["large"], "grow"),
        node("MatMul", ["large", "down"], ["small"], "shrink"),
        node("Tanh", ["small"], ["bounded"]),
        node("MatMul", ["bounded", "last"], ["y"], "head"),
    ]
    weights = {"up": normal(8, 8) * 3000, "down": normal(8, 8, seed=1) / 3e4, "last": normal(8, 8, seed=2)}
    samples = {"x": normal(40, 8, seed=3)}
    assert 65504 / 4 < np.abs(samples["x"] @ weights["up"]).max() < 65504
    result = converted(tmp_path, nodes, [port("x", ["n", 8])], [port("y", ["n", 8])], weights, samples)
    assert result.computes_in("MatMul") == [FLOAT, FLOAT, FLOAT16]
    assert [each["name"] for each in result.candidate["kept"]] == ["grow (MatMul)", "shrink (MatMul)"]
    assert result.candidate["share_in_precision"] == pytest.approx(1 / 3, abs=1e-3)
    result.assert_right({"x": samples["x"] * 3})


def test_the_first_node_that_is_not_finite_is_named_and_mended(tmp_path):
    nodes = [node("Mul", ["x", "x"], ["square"], "squaring"), node("Log", ["square"], ["y"], "logarithm")]
    x = normal(40, 4)
    x[:, 0] = 1e-4
    result = converted(tmp_path, nodes, [port("x", ["n", 4])], [port("y", ["n", 4])], samples={"x": x})
    assert "logarithm (Log) gives a value that is not finite in float16" in result.reasons
    result.assert_right({"x": x})


def test_a_constant_that_float16_holds_is_not_clamped(tmp_path):
    ports = [port("x", ["n", 1])], [port("y", ["n", 1])]
    samples = {"x": normal(40, 1) / 10}
    result = converted(tmp_path, [node("Mul", ["x", "c"], ["y"])], *ports, {"c": f32(30000)}, samples)
    assert (result.constants["c"].dtype, result.constants["c"]) == (np.float16, 30000)
    result.assert_right({"x": np.array([[2]], f32)})


def test_an_epsilon_does_not_become_zero(tmp_path):
    nodes = [node("Add", ["d", "epsilon"], ["padded"]), node("Div", ["x", "padded"], ["y"])]
    ports = [port("x", ["n", 2]), port("d", ["n", 2])], [port("y", ["n", 2])]
    result = converted(tmp_path, nodes, *ports, {"epsilon": f32(1e-12)})
    assert "1e-12 is too small" in result.reasons
    result.assert_right({"x": np.array([[0, 1]], f32), "d": np.zeros((1, 2), f32)})


@pytest.mark.parametrize(("precision", "fill"), [("fp16", -3.4028e38), ("bf16", -3.4028e38)])
def test_a_fully_masked_row_stays_finite_though_no_sample_masks_anything(tmp_path, precision, fill):
    nodes = [
        node("MatMul", ["x", "w"], ["scores"]),
        node("Sub", ["one", "mask"], ["hidden"]),
        node("Mul", ["hidden", "fill"], ["bias"]),
        node("Add", ["scores", "bias"], ["masked"]),
        node("Softmax", ["masked"], ["y"]),
    ]
    weights = {"w": np.eye(4, dtype=f32) * 2, "one": f32(1), "fill": f32(fill)}
    samples = {"x": normal(40, 4), "mask": np.ones((40, 4), f32)}
    ports = [port("x", ["n", 4]), port("mask", ["n", 4])], [port("y", ["n", 4])]
    result = converted(tmp_path, nodes, *ports, weights, samples, precision=precision, keep_io_types=False)
    assert result.computes_in("MatMul") != [FLOAT]
    assert f"{fill:g} is too large" in result.reasons
    feeds = {"x": np.array([[-20, -21, -22, -23]] * 2, f32), "mask": np.array([[0, 0, 0, 0], [1, 1, 0, 1]], f32)}
    dtype = helper.tensor_dtype_to_np_dtype(result.types["x"])
    found = ReferenceEvaluator(result.model).run(None, {name: each.astype(dtype) for name, each in feeds.items()})[0]
    # Only the output's own rounding is left, as these scores are exact.
    np.testing.assert_allclose(
        found.astype(f32), on_onnxruntime(result.source, feeds)[0], rtol=2.0**-8, equal_nan=False
    )


def test_positions_stay_float32_up_to_the_sine(tmp_path):
    nodes = [
        node("Size", ["x"], ["count"]),
        node("Cast", ["count"], ["limit"], to=FLOAT),
        node("Range", ["zero", "limit", "one"], ["positions"]),
        node("Mul", ["positions", "frequency"], ["angles"]),
        node("Sin", ["angles"], ["wave"]),
        node("Add", ["x", "wave"], ["y"]),
    ]
    weights = {"zero": f32(0), "one": f32(1), "frequency": f32(0.75)}
    result = converted(tmp_path, nodes, [port("x", ["n"])], [port("y", ["n"])], weights)
    assert [result.computes_in(op) for op in ("Range", "Mul", "Sin", "Add")] == [[FLOAT]] * 3 + [[FLOAT16]]
    result.assert_right({"x": normal(4100)})


def test_sizes_that_are_worked_out_in_floats_stay_exact(tmp_path):
    nodes = [
        node("Shape", ["x"], ["shape"]),
        node("Cast", ["shape"], ["real"], to=FLOAT),
        node("Mul", ["real", "share"], ["part"]),
        node("Cast", ["part"], ["end"], to=INT64),
        node("Slice", ["x", "start", "end"], ["y"]),
    ]
    weights = {"share": f32(0.75), "start": np.array([0])}
    converted(tmp_path, nodes, [port("x", ["n"])], [port("y", ["m"])], weights).assert_right({"x": normal(4099)})


def test_inputs_and_outputs_change_type_when_asked(tmp_path):
    result = Converted(block(tmp_path / "in.onnx"), {"x": normal(40, 8)}, keep_io_types=False)
    graph = result.model.graph
    assert [(each.name, each.type.tensor_type.elem_type) for each in [*graph.input, *graph.output]] == [
        ("x", FLOAT16),
        ("y", FLOAT16),
    ]
    x = normal(3, 8, seed=9)
    expected = on_onnxruntime(result.source, {"x": x})[0]
    np.testing.assert_allclose(on_onnxruntime(result.path, {"x": x.astype(np.float16)})[0], expected, atol=TOLERANCE)
    assert result.candidate["status"] == "ok"


@pytest.mark.parametrize(
    ("options", "products", "tanh"),
    [
        ({"keep_op": ["Tanh"]}, [FLOAT16, FLOAT16], FLOAT),
        ({"keep_node": ["squash"]}, [FLOAT16, FLOAT16], FLOAT),
        ({"keep_node": ["first"]}, [FLOAT, FLOAT16], FLOAT16),
    ],
)
def test_named_nodes_and_operators_are_kept(tmp_path, options, products, tanh):
    result = Converted(block(tmp_path / "in.onnx"), {"x": normal(40, 8)}, **options)
    assert [each.name for each in result.nodes("MatMul")] == ["first", "second"]
    assert (result.computes_in("MatMul"), result.computes_in("Tanh")) == (products, [tanh])
    assert result.computes_in("LayerNormalization") == [FLOAT]
    result.assert_right({"x": normal(3, 8, seed=9)})


def test_a_name_that_the_model_lacks_is_refused(tmp_path):
    with pytest.raises(burnish.Error, match="no 'squish' to keep"):
        Converted(block(tmp_path / "in.onnx"), keep_node=["squish"])


def test_subgraphs_stay_float32_and_read_what_was_narrowed(tmp_path):
    branches = {
        f"{name}_branch": helper.make_graph([node(op, ["h"], [name])], name, [], [port(name, ["n", 8])])
        for name, op in (("then", "Relu"), ("else", "Neg"))
    }
    nodes = [node("MatMul", ["x", "w"], ["h"]), node("If", ["which"], ["y"], **branches)]
    ports = [port("x", ["n", 8]), port("which", [], BOOL)], [port("y", ["n", 8])]
    result = converted(tmp_path, nodes, *ports, {"w": normal(8, 8)})
    assert result.computes_in("MatMul") == [FLOAT16]
    assert "subgraph" in result.reasons
    for which in True, False:
        result.assert_right({"x": normal(2, 8), "which": np.array(which)})


def test_a_model_that_cannot_be_measured_is_converted_with_care_and_a_warning(tmp_path):
    nodes = [
        node("MatMul", ["x", "w"], ["h"]),
        node("Exp", ["h"], ["e"]),
        node("Scaler", ["e"], ["y"], domain="ai.onnx.ml", offset=[0.0], scale=[2.0]),
    ]
    result = converted(tmp_path, nodes, [port("x", ["n", 8])], [port("y", ["n", 8])], {"w": normal(8, 8) / 8})
    assert [result.computes_in(op) for op in ("MatMul", "Exp", "Scaler")] == [[FLOAT16], [FLOAT], [FLOAT]]
    assert any("were not measured" in warning for warning in result.report["warnings"])
    result.assert_right({"x": normal(2, 8)})


def test_bf16_raises_the_opset_for_a_convolution_and_has_a_loss_without_onnxruntime_kernels(tmp_path):
    nodes = [node("Conv", ["x", "w"], ["h"]), node("Relu", ["h"], ["y"])]
    ports = [port("x", ["n", 2, 4, 4])], [port("y", ["n", 3, 2, 2])]
    samples = {"x": normal(40, 2, 4, 4)}
    result = converted(
        tmp_path, nodes, *ports, {"w": normal(3, 2, 3, 3)}, samples, opset=11, precision="bf16", keep_io_types=False
    )
    assert (result.computes_in("Conv"), result.model.opset_import[0].version) == ([BFLOAT16], 22)
    # Half the square of an error of about 2^-9.
    assert 2.0**-24 < result.candidate["loss"] < 2.0**-15


@pytest.mark.slow
def test_minilm_in_fp16_gives_the_same_embeddings_where_it_is_really_rounded(tmp_path):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    report = burnish.optimize(name, output=tmp_path, precision="fp16", keep_io_types=False, threads=1)
    candidate = next(each for each in report["candidates"] if each["name"] == "onnx-fp16")
    assert (candidate["status"], candidate["share_in_precision"]) == ("ok", 1)
    assert candidate["loss"] < 1e-5
    assert candidate["size_bytes"] < 46e6
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    ids = np.array([[101, 7592, 2088, 999, 102], [101, 2054, 102, 0, 0]])
    session = burnish.InferenceSession(name, threads=1)
    given = {"input_ids": ids, "attention_mask": (ids > 0).astype(np.int64), "token_type_ids": 0 * ids}
    feeds = {each.name: given[each.name] for each in session.get_inputs()}
    found = ReferenceEvaluator(str(tmp_path / "model.onnx")).run(["sentence_embedding"], feeds)[0]
    assert found.dtype == np.float16
    assert ((found.astype(f32) - session.run(["sentence_embedding"], feeds)[0]) ** 2).sum(axis=1).max() / 2 < 1e-5
