"""The surgeons of GraphSurgeries, against ONNX Runtime on the model as it was."""

import burnish
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from small_onnx import BOOL, INT64, assert_close, node, normal, on_onnxruntime, port, save
from workflows import CONVERT, best, classifier, config_for, layers, operators, ports, run, warned

X = {"x": normal(5, 64, seed=9)}
MICROSOFT = {"domain": "com.microsoft"}


def surgeries(*each):
    return {"type": "GraphSurgeries", "surgeries": [{"surgeon": own} if isinstance(own, str) else own for own in each]}


@pytest.fixture
def operate(tmp_path):
    def on(source, *each, status="ok"):
        report = run(tmp_path / "out", source, surgeries(*each))
        assert best(report)["status"] == status, best(report)["reason"]
        assert not warned(report, "nothing to change")
        return report["model_path"]

    return on


def same_answers(source, result, feeds, tolerance=1e-4):
    assert_close(on_onnxruntime(result, feeds), on_onnxruntime(source, feeds), tolerance)


@pytest.mark.parametrize("shape", [["n", 6], ["n", "m", 6], [2, 3, 6]])
def test_matmul_and_add_become_gemm(tmp_path, operate, shape):
    nodes = [node("MatMul", ["x", "w"], ["p"]), node("Add", ["b", "p"], ["y"])]
    source = save(
        tmp_path / "m.onnx",
        nodes,
        [port("x", shape)],
        [port("y", [*shape[:-1], 4])],
        {"w": normal(6, 4), "b": normal(4)},
        opset=13,
    )
    result = operate(source, "matmuladdtogemm")
    onnx.checker.check_model(result, full_check=True)
    assert (operators(result)["Gemm"], operators(result)["MatMul"]) == (1, 0)
    same_answers(source, result, {"x": normal(*[2, 3, 6][-len(shape) :])})


@pytest.mark.parametrize("attributes", [{}, {"transB": 1}, {"transA": 1, "alpha": 0.5, "beta": 2.0}])
def test_gemm_becomes_matmul_and_add(tmp_path, operate, attributes):
    source = save(
        tmp_path / "m.onnx",
        [node("Gemm", ["x", "w", "b"], ["y"], **attributes)],
        [port("x", [6, 6])],
        [port("y", [6, 6])],
        {"w": normal(6, 6), "b": normal(6)},
    )
    result = operate(source, "GemmToMatMulAdd")
    assert "Gemm" not in operators(result)
    same_answers(source, result, {"x": normal(6, 6, seed=1)})


def test_a_product_with_a_reciprocal_becomes_a_division(tmp_path, operate):
    nodes = [node("Exp", ["x"], ["e"]), node("Reciprocal", ["e"], ["r"]), node("Mul", ["r", "x"], ["y"])]
    source = save(tmp_path / "m.onnx", nodes, [port("x", ["n", 64])], [port("y", ["n", 64])])
    result = operate(source, "ReciprocalMulToDiv")
    assert set(operators(result)) == {"Exp", "Div"}
    same_answers(source, result, X)


def test_simplified_norms_become_l2_norms(tmp_path, operate):
    nodes = [
        node("SimplifiedLayerNormalization", ["x", "g"], ["n"], epsilon=1e-6),
        node("SkipSimplifiedLayerNormalization", ["n", "x", "h"], ["y", "", "", "sum"], epsilon=1e-6, **MICROSOFT),
    ]
    shape = ["b", "s", 8]
    source = save(
        tmp_path / "m.onnx",
        nodes,
        [port("x", shape)],
        [port("y", shape), port("sum", shape)],
        {"g": normal(8), "h": normal(8, seed=1)},
    )
    result = operate(source, "SimplifiedLayerNormToL2Norm")
    assert operators(result) == {"LpNormalization": 2, "Mul": 2, "Add": 1}
    same_answers(source, result, {"x": normal(2, 3, 8)})


def test_the_masks_fill_is_replaced(tmp_path):
    def least(file):
        return min(
            numpy_helper.to_array(each).min()
            for each in onnx.load(file).graph.initializer
            if each.data_type == TensorProto.FLOAT
        )

    report = run(
        tmp_path, classifier()[0], CONVERT, surgeries({"surgeon": "ReplaceAttentionMaskValue", "replacement": -50.0})
    )
    assert least(best(report)["steps"][0]["model_path"]) < -3e30
    assert least(report["model_path"]) == -50
    assert best(report)["loss"] < 1e-8


def test_equal_embeddings_are_tied_and_others_are_left(tmp_path, operate):
    def language_model(file, head):
        nodes = [node("Gather", ["table", "input_ids"], ["h"]), node("MatMul", ["h", "head"], ["logits"])]
        return save(
            file,
            nodes,
            [port("input_ids", ["b", "s"], INT64)],
            [port("logits", ["b", "s", 300])],
            {"table": normal(300, 16), "head": head},
        )

    source = language_model(tmp_path / "tied.onnx", normal(300, 16).T)
    result = operate(source, "TieWordEmbeddings")
    assert [each.name for each in onnx.load(result).graph.initializer] == ["table"]
    same_answers(source, result, {"input_ids": np.array([[1, 299]])})
    assert warned(
        run(
            tmp_path / "other",
            language_model(tmp_path / "untied.onnx", normal(16, 300)),
            surgeries("TieWordEmbeddings"),
        ),
        "found nothing",
    )


def test_equal_quantized_embeddings_are_tied(tmp_path, operate):
    codes = np.random.default_rng(0).integers(0, 256, (300, 16), np.uint8)
    scales = np.abs(normal(300, 1))
    nodes = [
        node("GatherBlockQuantized", ["table", "input_ids", "table_scales"], ["h"], bits=4, block_size=32, **MICROSOFT),
        node("MatMulNBits", ["h", "head", "scales"], ["logits"], K=32, N=300, bits=4, block_size=32, **MICROSOFT),
    ]
    weights = {"table": codes, "table_scales": scales, "head": codes.reshape(300, 1, 16), "scales": scales.ravel()}
    source = save(
        tmp_path / "m.onnx", nodes, [port("input_ids", ["b", "s"], INT64)], [port("logits", ["b", "s", 300])], weights
    )
    result = operate(source, "TieWordEmbeddings")
    assert sum(len(each.raw_data) > 1000 for each in onnx.load(result).graph.initializer) == 2
    same_answers(source, result, {"input_ids": np.array([[1, 299]])})


def grouped_attention(file):
    """As onnxruntime-genai's builder writes a decoder with two rotary tables."""

    def branch(name, length, base):
        angles = np.outer(np.arange(length), base ** -(np.arange(8) / 8)).astype(np.float32)
        tables = {f"cos_cache_{name}": np.cos(angles), f"sin_cache_{name}": np.sin(angles)}
        nodes = [node("Constant", [], [own], value=numpy_helper.from_array(table)) for own, table in tables.items()]
        return helper.make_graph(nodes, name, [], [port(own, [length, 8]) for own in tables])

    nodes = [
        node("Gather", ["table", "input_ids"], ["h"]),
        node("ReduceSum", ["attention_mask", "ones"], ["count"]),
        node("Sub", ["count", "ones"], ["last"]),
        node("Cast", ["last"], ["lasts"], to=TensorProto.INT32),
        node("Shape", ["attention_mask"], ["shape"]),
        node("Gather", ["shape", "one"], ["length"]),
        node("Cast", ["length"], ["total"], to=TensorProto.INT32),
        node("Greater", ["length", "limit"], ["is_long"]),
        node(
            "If",
            ["is_long"],
            ["cos", "sin"],
            then_branch=branch("large", 2048, 110.0),
            else_branch=branch("small", 1024, 100.0),
        ),
        node(
            "GroupQueryAttention",
            ["h", "h", "h", "past_key_values.0.key", "past_key_values.0.value", "lasts", "total", "cos", "sin"],
            ["logits", "present.0.key", "present.0.value"],
            num_heads=1,
            kv_num_heads=1,
            do_rotary=1,
            **MICROSOFT,
        ),
    ]
    inputs = [
        port("input_ids", [1, "s"], INT64),
        port("attention_mask", [1, "total"], INT64),
        *(port(f"past_key_values.0.{own}", [1, 1, "past", 16]) for own in ("key", "value")),
    ]
    outputs = [
        port("logits", [1, "s", 16]),
        *(port(f"present.0.{own}", [1, 1, "total", 16]) for own in ("key", "value")),
    ]
    weights = {"table": normal(70, 16), "ones": np.array([1]), "one": np.array(1), "limit": np.array(1024)}
    feeds = {"input_ids": np.array([[3, 9, 4]]), "attention_mask": np.ones((1, 3), np.int64)}
    return save(file, nodes, inputs, outputs, weights), feeds | {
        f"past_key_values.0.{own}": np.zeros((1, 1, 0, 16), np.float32) for own in ("key", "value")
    }


@pytest.mark.parametrize(("large", "length"), [(False, 1024), (True, 2048)])
def test_one_rotary_table_is_kept(tmp_path, operate, large, length):
    source, feeds = grouped_attention(tmp_path / "m.onnx")
    result = operate(source, {"surgeon": "RemoveRopeMultiCache", "use_large_cache": large})
    assert "If" not in operators(result)
    assert [each.dims[0] for each in onnx.load(result).graph.initializer if each.dims[-1:] == [8]] == [length] * 2
    same_answers(source, result, feeds, 0.05 if large else 1e-4)


def test_the_mask_gives_way_to_sequence_lengths(tmp_path, operate):
    source, feeds = grouped_attention(tmp_path / "m.onnx")
    result = operate(source, "RemoveRopeMultiCache", "AttentionMaskToSequenceLengths")
    expected = on_onnxruntime(source, feeds)
    del feeds["attention_mask"]
    assert_close(
        on_onnxruntime(
            result, feeds | {"past_seq_len": np.array([[2]], np.int32), "total_seq_len": np.array(3, np.int32)}
        ),
        expected,
    )


def test_packed_attention_becomes_a_loop_over_its_segments(tmp_path, operate):
    import torch

    shape = [1, 2, "s", 8]
    packed = node("PackedAttention", ["q", "k", "v", "bounds"], ["y"], scale=0.3, num_heads=2, domain="custom")
    source = save(
        tmp_path / "m.onnx",
        [packed],
        [*(port(name, shape) for name in "qkv"), port("bounds", ["n"], TensorProto.INT32)],
        [port("y", [1, "s", 2, 8])],
    )
    # Nothing can run the model as it was.
    result = operate(source, "PackedAttentionToLoopMHA", status="unverified")
    feeds = {name: normal(1, 2, 7, 8, seed=seed) for seed, name in enumerate("qkv")}
    segments = zip(*(torch.from_numpy(each).split([3, 4], dim=2) for each in feeds.values()), strict=True)
    expected = torch.cat(
        [torch.nn.functional.scaled_dot_product_attention(*each, scale=0.3) for each in segments], dim=2
    ).transpose(1, 2)
    assert_close(on_onnxruntime(result, feeds | {"bounds": np.array([0, 3, 7], np.int32)}), [expected.numpy()])


def test_ports_and_their_axes_are_renamed(tmp_path, operate):
    source = layers(tmp_path / "m.onnx")
    result = operate(
        source,
        {"surgeon": "RenameInputs", "old_names": ["x"], "new_names": ["first"]},
        {"surgeon": "RenameInputs", "old_names": ["first"], "new_names": ["features"]},
        {"surgeon": "RenameOutputs", "old_names": ["y"], "new_names": ["h"]},
        {"surgeon": "RenameInputDims", "input_idx": 0, "dim_idx": 0, "dim_name": "rows"},
        {"surgeon": "RenameOutputDims", "output_idx": 0, "dim_idx": 0, "dim_name": "results"},
    )
    assert {name: shape for name, (_, shape) in ports(result).items()} == {
        "features": ["rows", 64],
        "h": ["results", 32],
    }
    assert_close(on_onnxruntime(result, {"features": X["x"]}), on_onnxruntime(source, X))


def test_inner_values_are_exposed_by_node_or_by_name(tmp_path, operate):
    result = operate(
        layers(tmp_path / "m.onnx"),
        {"surgeon": "ExposeOutputs", "names": ["squash"]},
        {"surgeon": "AddIntermediateTensorsToOutputs", "intermediate_tensor_to_add": ["h"]},
    )
    assert list(ports(result)) == ["x", "y", "t", "h"]
    _, squashed, raw = on_onnxruntime(result, X)
    assert_close([squashed], [np.tanh(raw)])


def quantized(file):
    nodes = [
        node("DequantizeLinear", ["codes", "scale", "zero"], ["w"]),
        node("Add", ["x", "w"], ["sum"]),
        node("QuantizeLinear", ["sum", "scale", "zero"], ["bytes"]),
        node("DequantizeLinear", ["bytes", "scale", "zero"], ["y"]),
    ]
    return save(
        file,
        nodes,
        [port("x", ["n", 64])],
        [port("y", ["n", 64])],
        {"codes": np.arange(96, 160, dtype=np.uint8), "scale": np.float32(0.05), "zero": np.uint8(128)},
    )


def test_a_quantized_output_is_exposed_with_its_scale_and_zero_point(tmp_path, operate):
    source = quantized(tmp_path / "m.onnx")
    result = operate(source, {"surgeon": "ExposeQuantizedOutput", "output_name": "y"})
    assert list(ports(result))[1:] == ["bytes", "y_exposed_scale_output", "y_exposed_zero_point_output"]
    integers, scale, zero = on_onnxruntime(result, X)
    assert_close([(integers.astype(np.float32) - zero) * scale], on_onnxruntime(source, X))


@pytest.mark.parametrize(
    ("scales", "settings"), [((64,), {"axis": 1}), ((5, 2), {"axis": 1, "block_size": 32})], ids=["channels", "blocks"]
)
def test_an_exposed_output_is_checked_through_its_scales_and_new_names(tmp_path, operate, scales, settings):
    nodes = [
        node("QuantizeLinear", ["x", "scale"], ["bytes"], **settings),
        node("DequantizeLinear", ["bytes", "scale"], ["y"], **settings),
    ]
    weights = {"scale": np.abs(normal(*scales)) / 20 + np.float32(0.01)}
    source = save(tmp_path / "m.onnx", nodes, [port("x", [5, 64])], [port("y", [5, 64])], weights, opset=21)
    result = operate(
        source,
        {"surgeon": "RenameOutputs", "old_names": ["y"], "new_names": ["z"]},
        {"surgeon": "ExposeQuantizedOutput", "output_name": "z"},
        {"surgeon": "RenameOutputs", "old_names": ["bytes"], "new_names": ["codes"]},
    )
    assert list(ports(result))[1:] == ["codes", "z_exposed_scale_output", "z_exposed_zero_point_output"]
    _, scale, zero = on_onnxruntime(result, X)
    assert np.array_equal(scale, weights["scale"]) and np.array_equal(zero, np.zeros(scales))


def test_quantization_is_taken_out(tmp_path, operate):
    result = operate(quantized(tmp_path / "m.onnx"), "RemoveQDQ", "RemoveDeqLin")
    assert set(operators(result)) == {"Add"}
    assert_close(on_onnxruntime(result, X), [X["x"] + np.arange(-32, 32, dtype=np.float32) * np.float32(0.05)])


def test_inputs_are_removed_frozen_and_reordered(tmp_path, operate):
    nodes = [node("MemcpyFromHost", ["x"], ["copy"]), node("Sum", ["copy", "other", "preset"], ["y"])]
    inputs = [port("x", ["n", 64]), port("unused", [1], BOOL), port("preset", [64]), port("other", ["n", 64])]
    source = save(tmp_path / "m.onnx", nodes, inputs, [port("y", ["n", 64])], {"preset": normal(64)})
    result = operate(
        source,
        "RemoveMemcpy",
        {"surgeon": "RemoveInputs", "names": ["unused"]},
        "RemoveInitializerFromInputs",
        {"surgeon": "ReorderInputs", "permutation": [1, 0]},
        "RemoveShapes",
    )
    assert list(ports(result)) == ["other", "x", "y"]
    assert_close(on_onnxruntime(result, X | {"other": X["x"]}), [2 * X["x"] + normal(64)])


def test_group_indices_that_say_nothing_are_removed(tmp_path, operate):
    weights = {
        "w": np.random.default_rng(0).integers(0, 256, (8, 2, 16), np.uint8),
        "scales": normal(16),
        "g_idx": np.arange(64, dtype=np.int32) // 32,
    }
    product = node(
        "MatMulNBits", ["x", "w", "scales", "", "g_idx"], ["y"], K=64, N=8, bits=4, block_size=32, **MICROSOFT
    )
    source = save(tmp_path / "m.onnx", [product], [port("x", ["n", 64])], [port("y", ["n", 8])], weights)
    result = operate(source, "RemoveGidxFromMatMulNBits")
    assert {each.name for each in onnx.load(result).graph.initializer} == {"w", "scales"}
    same_answers(source, result, X)


@pytest.mark.parametrize(
    ("surgery", "message"),
    [
        (
            {"surgeon": "RenameInputs", "old_names": ["z"], "new_names": ["a"]},
            "RenameInputs: the model has no input 'z'; its inputs are: x",
        ),
        ({"surgeon": "RenameOutputs", "old_names": ["y"], "new_names": ["x"]}, "the name 'x' is taken"),
        ({"surgeon": "RemoveInputs", "names": ["x"]}, "the input 'x' cannot be removed, as MatMul"),
        ({"surgeon": "ReorderInputs", "permutation": [1]}, "[1] is no order of the model's 1 inputs"),
        (
            {"surgeon": "RenameOutputDims", "output_idx": 3, "dim_idx": 0, "dim_name": "n"},
            "output_idx: expected a number from 0 to 0",
        ),
        ({"surgeon": "ExposeQuantizedOutput", "output_name": "y"}, "does not come from a DequantizeLinear"),
    ],
)
def test_a_surgery_that_does_not_suit_the_model_says_why(tmp_path, surgery, message):
    report = burnish.run(config_for(layers(tmp_path / "m.onnx"), surgeries(surgery)), output=tmp_path / "out")
    assert not report["ok"]
    assert message in report["reason"]
