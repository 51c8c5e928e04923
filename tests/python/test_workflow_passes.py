"""Each pass of a workflow, against transformers, ONNX Runtime and ONNX's checker."""

import burnish
import numpy as np
import onnx
import pytest
import torch
from checkpoints import assert_close
from onnx import numpy_helper
from small_onnx import node, normal, on_onnxruntime, port, save
from workflows import (
    CONVERT,
    best,
    classifier,
    config_for,
    decoder,
    layers,
    logits_of,
    loss,
    operators,
    pairs_data,
    ports,
    prompt_outputs,
    read,
    rows,
    run,
    save_rows,
    tokens_of,
    warned,
)

X = {"x": normal(5, 64, seed=9)}


def bert_logits(file):
    folder, model = classifier()
    feeds = {
        name: array.astype(ports(file)[name][0])
        for name, array in tokens_of(folder, rows(6)).items()
        if name in ports(file)
    }
    return on_onnxruntime(file, feeds)[0], logits_of(model, folder, rows(6)).numpy()


def initializers(file):
    return {each.name: each for each in onnx.load(file).graph.initializer}


def attribute(file, op, name):
    nodes = [each for each in onnx.load(file).graph.node if each.op_type == op]
    return [next((own.i for own in each.attribute if own.name == name), None) for each in nodes]


@pytest.mark.parametrize("opset", [13, 17, 20])
def test_a_conversion_has_its_opset_and_transformers_answers(tmp_path, opset):
    report = run(tmp_path, classifier()[0], CONVERT | {"target_opset": opset})
    onnx.checker.check_model(report["model_path"], full_check=True)
    assert onnx.load(report["model_path"]).opset_import[0].version == opset
    assert_close(*bert_logits(report["model_path"]))
    assert best(report)["status"] == "ok"
    assert not report["warnings"]


def test_weights_go_to_the_data_file_that_is_named(tmp_path):
    report = run(
        tmp_path, classifier()[0], CONVERT | {"save_as_external_data": "true", "external_data_name": "weights.pb"}
    )
    assert best(report)["files"] == ["model.onnx", "weights.pb"]
    assert_close(*bert_logits(report["model_path"]))


def test_io_config_names_types_and_fixes_the_ports(tmp_path):
    io_config = {
        "input_names": ["attention_mask", "input_ids"],
        "input_shapes": [[1, 9], [1, 9]],
        "input_types": ["int32", "int32"],
        "output_names": ["scores"],
        "dynamic_axes": {"attention_mask": {"0": "rows"}, "input_ids": {"0": "rows"}},
    }
    folder, model = classifier()
    file = run(tmp_path, folder, CONVERT, model_options={"io_config": io_config})["model_path"]
    assert list(ports(file).items()) == [
        ("attention_mask", (np.int32, ["rows", 9])),
        ("input_ids", (np.int32, ["rows", 9])),
        ("scores", (np.float32, ["rows", 2])),
    ]
    ids = np.arange(18, dtype=np.int32).reshape(2, 9)
    with torch.no_grad():
        expected = model(torch.from_numpy(ids)).logits.numpy()
    assert_close(on_onnxruntime(file, {"input_ids": ids, "attention_mask": np.ones_like(ids)})[0], expected)


def test_a_pass_that_needs_onnx_gets_a_conversion_before_it(tmp_path):
    report = run(tmp_path, classifier()[0], {"type": "OrtTransformersOptimization", "input_int32": True})
    assert [step["type"] for step in best(report)["steps"]] == ["OnnxConversion", "OrtTransformersOptimization"]
    assert {"Attention", "BiasGelu"} <= set(operators(report["model_path"]))
    assert ports(report["model_path"])["input_ids"][0] == np.int32
    assert_close(*bert_logits(report["model_path"]))


def test_a_fusion_that_is_switched_off_is_not_made_then_or_later(tmp_path):
    switches = {"enable_attention": False, "enable_bias_gelu": False, "enable_gelu_approximation": True}
    fuse = {"type": "OrtTransformersOptimization", "optimization_options": switches}
    report = run(
        tmp_path,
        classifier()[0],
        CONVERT,
        fuse,
        {"type": "OnnxDynamicQuantization", "op_types_to_quantize": ["Gather"]},
    )
    assert not {"Attention", "BiasGelu"} & set(operators(report["model_path"]))
    assert warned(report, "enable_gelu_approximation", "not honoured")


def test_float16_for_the_cpu_is_corrected(tmp_path):
    report = run(
        tmp_path, classifier()[0], CONVERT, {"type": "OrtTransformersOptimization", "float16": True, "use_gpu": True}
    )
    assert best(report)["precision"] == "fp32"
    assert warned(report, "p1.float16", "corrected")
    assert warned(report, "p1.use_gpu", "corrected")


@pytest.mark.parametrize(
    ("options", "types"),
    [
        ({"type": "OnnxFloatToFloat16"}, (np.float16, np.float16)),
        ({"type": "OnnxFloatToFloat16", "keep_io_types": True}, (np.float32, np.float32)),
        ({"type": "OnnxFloatToFloat16", "keep_io_types": ["y"]}, (np.float16, np.float32)),
        ({"type": "OrtMixedPrecision"}, (np.float16, np.float16)),
    ],
)
def test_half_precision_keeps_the_ports_that_it_is_told_to(tmp_path, options, types):
    source = layers(tmp_path / "source.onnx")
    report = run(tmp_path / "out", source, options)
    assert tuple(dtype for dtype, _ in ports(report["model_path"]).values()) == types
    assert best(report)["precision"] == "fp16"
    assert (
        loss(on_onnxruntime(report["model_path"], {"x": X["x"].astype(types[0])})[0], on_onnxruntime(source, X)[0])
        < 1e-5
    )


def test_a_blocked_node_stays_in_float32_and_ports_can_be_converted_back(tmp_path):
    half = {"type": "OnnxFloatToFloat16", "node_block_list": ["/second/MatMul", "absent"]}
    report = run(
        tmp_path / "out",
        layers(tmp_path / "source.onnx"),
        half,
        {"type": "OnnxIOFloat16ToFloat32", "name_pattern": "^y$"},
    )
    weights = initializers(report["model_path"])
    assert (weights["w1"].data_type, weights["w2"].data_type) == (onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT)
    assert [dtype for dtype, _ in ports(report["model_path"]).values()] == [np.float16, np.float32]
    assert warned(report, "no node 'absent'")


@pytest.mark.parametrize("opset", [11, 21])
def test_the_opset_is_converted_either_way(tmp_path, opset):
    source = run(tmp_path / "first", classifier()[0], CONVERT | {"target_opset": 17})["model_path"]
    file = run(
        tmp_path / "out", tmp_path / "first" / "model.onnx", {"type": "OnnxOpVersionConversion", "target_opset": opset}
    )["model_path"]
    onnx.checker.check_model(file, full_check=True)
    assert onnx.load(file).opset_import[0].version == opset != onnx.load(source).opset_import[0].version
    assert_close(*bert_logits(file))


def test_the_peephole_optimizer_takes_needless_nodes_out(tmp_path):
    from small_onnx import block

    source = block(tmp_path / "source.onnx")
    file = run(tmp_path / "out", source, {"type": "OnnxModelOptimizer"})["model_path"]
    assert not {"Identity", "Transpose"} & set(operators(file))
    assert_close(on_onnxruntime(file, {"x": normal(3, 8)})[0], on_onnxruntime(source, {"x": normal(3, 8)})[0])


@pytest.mark.parametrize(
    ("options", "op", "activations", "weights", "per_channel"),
    [
        ({}, "QuantizeLinear", np.uint8, np.int8, True),
        ({"per_channel": False, "calibrate_method": "Percentile"}, "QuantizeLinear", np.uint8, np.int8, False),
        ({"weight_type": "QUInt8", "activation_type": "QUInt8"}, "QuantizeLinear", np.uint8, np.uint8, True),
        (
            {"activation_type": "int8", "extra_options": {"ActivationSymmetric": True}},
            "QuantizeLinear",
            np.int8,
            np.int8,
            True,
        ),
        ({"activation_type": "uint16", "precision": "uint8"}, "QuantizeLinear", np.uint16, np.uint8, True),
        ({"quant_format": "QOperator", "reduce_range": True}, "QLinearMatMul", np.uint8, np.int8, None),
        ({"quant_mode": "dynamic", "precision": "uint8"}, "MatMulInteger", None, np.uint8, None),
    ],
)
def test_quantization_writes_the_types_that_are_asked_for(tmp_path, options, op, activations, weights, per_channel):
    data = pairs_data(save_rows(tmp_path / "rows.jsonl", rows()))
    quantize = {"type": "OnnxQuantization", "data_config": data, "op_types_to_quantize": ["MatMul"], **options}
    report = run(tmp_path / "out", classifier()[0], CONVERT | {"target_opset": 13}, quantize)
    file = report["model_path"]
    onnx.checker.check_model(file, full_check=True)
    arrays = {name: numpy_helper.to_array(each) for name, each in initializers(file).items()}
    graph = onnx.load(file).graph
    assert operators(file)[op] > 0
    assert {arrays[each.input[2]].dtype for each in graph.node if each.op_type == "QuantizeLinear"} <= {
        np.dtype(activations)
    }
    assert {array.dtype for array in arrays.values() if array.ndim == 2 and array.itemsize == 1} == {np.dtype(weights)}
    if per_channel is not None:
        of_weights = [each for each in graph.node if each.op_type == "DequantizeLinear" and each.input[0] in arrays]
        assert {arrays[each.input[1]].ndim for each in of_weights} == {int(per_channel)}
    if options.get("reduce_range"):
        assert max(np.abs(array).max() for array in arrays.values() if array.dtype == np.int8) == 63
    actual, expected = bert_logits(file)
    assert np.abs(actual - expected).max() < 0.1
    assert "12 samples of the data 'pairs'" in best(report)["steps"][-1]["checked"]


def test_a_node_is_excluded_by_the_name_that_pytorch_would_give_it(tmp_path):
    excluded = ["/bert/encoder/layer.0/attention/self/query/MatMul", "/classifier/Gemm"]
    quantize = {"type": "OnnxDynamicQuantization", "nodes_to_exclude": excluded}
    report = run(tmp_path, classifier()[0], CONVERT, quantize)
    floats = {
        name
        for name, each in initializers(report["model_path"]).items()
        if each.data_type == onnx.TensorProto.FLOAT
        and len(each.dims) == 2
        and "weight" in name
        and "embeddings" not in name
    }
    assert floats == {"bert.encoder.layer.0.attention.self.query.weight", "classifier.weight"}


@pytest.mark.parametrize(
    ("options", "bits", "block", "has_zero_points"),
    [
        ({"type": "OnnxBlockWiseRtnQuantization"}, 4, 128, False),
        ({"type": "OnnxBlockWiseRtnQuantization", "bits": 8, "block_size": 16, "is_symmetric": False}, 8, 16, True),
        ({"type": "OnnxMatMul4Quantizer", "accuracy_level": 4}, 4, 32, False),
        ({"type": "OnnxKQuantQuantization"}, 4, 32, True),
        ({"type": "OnnxHqqQuantization", "block_size": 64}, 4, 64, True),
        ({"type": "Rtn", "group_size": 32}, 4, 32, True),
    ],
)
def test_blocks_have_the_format_that_is_asked_for(tmp_path, options, bits, block, has_zero_points):
    source = layers(tmp_path / "source.onnx")
    file = run(tmp_path / "out", source, options)["model_path"]
    assert attribute(file, "MatMulNBits", "bits") == [bits] * 2
    assert attribute(file, "MatMulNBits", "block_size") == [block] * 2
    assert [level or 0 for level in attribute(file, "MatMulNBits", "accuracy_level")] == [
        options.get("accuracy_level", 0)
    ] * 2
    assert {
        len([name for name in each.input if name])
        for each in onnx.load(file).graph.node
        if each.op_type == "MatMulNBits"
    } == {3 + has_zero_points}
    assert loss(on_onnxruntime(file, X)[0], on_onnxruntime(source, X)[0]) < (0.01 if bits == 4 else 5e-5)


def test_zero_points_serve_weights_that_are_not_centred(tmp_path):
    weights = {"w": np.abs(normal(64, 32))}
    source = save(
        tmp_path / "source.onnx",
        [node("MatMul", ["x", "w"], ["y"])],
        [port("x", ["n", 64])],
        [port("y", ["n", 32])],
        weights,
    )
    losses = [
        loss(
            on_onnxruntime(
                run(
                    tmp_path / str(symmetric),
                    source,
                    {"type": "OnnxBlockWiseRtnQuantization", "block_size": 32, "is_symmetric": symmetric},
                )["model_path"],
                X,
            )[0],
            X["x"] @ weights["w"],
        )
        for symmetric in (True, False)
    ]
    assert losses[1] < losses[0] / 2


@pytest.mark.parametrize(
    "flags",
    [(), ("use_int4",), ("use_int4", "use_signed_int"), ("use_transpose_op", "use_signed_int", "add_zero_point")],
)
@pytest.mark.parametrize("symmetric", [True, False])
def test_nbits_as_qdq_means_the_same_in_standard_operators(tmp_path, flags, symmetric):
    from onnx.reference import ReferenceEvaluator

    blocks = {"type": "OnnxBlockWiseRtnQuantization", "block_size": 32, "is_symmetric": symmetric}
    report = run(
        tmp_path / "out",
        layers(tmp_path / "source.onnx"),
        blocks,
        {"type": "MatMulNBitsToQDQ", **dict.fromkeys(flags, True)},
    )
    onnx.checker.check_model(report["model_path"], full_check=True)
    assert operators(report["model_path"])["DequantizeLinear"] == 2
    assert operators(report["model_path"])["Transpose"] == 2 * ("use_transpose_op" in flags)
    assert_close(
        ReferenceEvaluator(report["model_path"]).run(None, X)[0],
        on_onnxruntime(best(report)["steps"][0]["model_path"], X)[0],
    )


def test_gptq_loses_less_than_rounding_to_the_nearest(tmp_path):
    source = layers(tmp_path / "source.onnx")
    # A few directions carry most of the signal, as in real activations.
    samples = normal(400, 6, seed=1) @ normal(6, 64, seed=2) / 3 + normal(400, 64, seed=3) / 20

    def loader(data_dir, batch_size):
        return [({"x": each}, None) for each in np.split(samples[:320], 40)]

    losses = {}
    for kind, data in (("Rtn", {}), ("Gptq", {"dataloader_func": loader})):
        file = run(tmp_path / kind, source, {"type": kind, "group_size": 32, **data})["model_path"]
        losses[kind] = loss(
            on_onnxruntime(file, {"x": samples[320:]})[0], on_onnxruntime(source, {"x": samples[320:]})[0]
        )
    assert losses["Gptq"] < losses["Rtn"] / 3


def test_modules_get_their_own_bits_and_tied_weights_are_stored_once(tmp_path):
    folder, model = decoder()
    rtn = {
        "type": "rtn",
        "bits": 8,
        "group_size": 16,
        "sym": True,
        "lm_head": True,
        "embeds": True,
        "modules_to_not_convert": ["down_proj"],
        "overrides": {"model.layers.1.mlp.up_proj": {"bits": 4}, "absent": {"bits": 4}},
    }
    report = run(tmp_path, folder, rtn, {"type": "ModelBuilder", "precision": "fp32"})
    file = report["model_path"]
    assert sorted(attribute(file, "MatMulNBits", "bits")) == [4] + [8] * 12
    assert operators(file)["GatherBlockQuantized"] == 1
    assert (
        sum(
            each.dims[0] == model.config.vocab_size and each.data_type == onnx.TensorProto.UINT8
            for each in initializers(file).values()
            if each.dims
        )
        == 1
    )
    assert warned(report, "no module 'absent'")
    outputs, expected = prompt_outputs(file, model)
    assert loss(outputs[0], expected) < 0.01


def test_selective_mixed_precision_widens_the_share_that_it_is_told_to(tmp_path):
    folder, _ = decoder()
    mixed = {"type": "SelectiveMixedPrecision", "algorithm": "snr", "ratio": 0.6, "group_size": 16}
    file = run(tmp_path, folder, mixed, {"type": "Rtn", "group_size": 16})["model_path"]
    sizes = np.multiply(attribute(file, "MatMulNBits", "N"), attribute(file, "MatMulNBits", "K"))
    assert (
        0.1
        < sizes[np.equal(attribute(file, "MatMulNBits", "bits"), 8)].sum() / (sizes.sum() + folder_head_size(folder))
        <= 0.4
    )


def folder_head_size(folder):
    config = read(folder / "config.json")
    return config["vocab_size"] * config["hidden_size"]


@pytest.mark.parametrize(("precision", "limit"), [("fp32", 1e-8), ("fp16", 1e-4), ("int8", 1e-3), ("int4", 0.1)])
def test_the_model_builder_writes_for_genai(tmp_path, precision, limit):
    folder, model = decoder()
    builder = {
        "type": "ModelBuilder",
        "precision": precision,
        "search": {"max_length": 31},
        "extra_options": {"include_hidden_states": 1},
    }
    report = run(tmp_path, folder, builder, model_options={"task": "text-generation"})
    genai = read(tmp_path / "genai_config.json")
    assert genai["search"]["max_length"] == 31
    assert genai["model"]["decoder"]["outputs"]["hidden_states"] == "hidden_states"
    assert best(report)["precision"] == precision
    (logits, hidden, *_), expected = prompt_outputs(report["model_path"], model)
    assert loss(logits, expected) < limit
    assert loss(hidden @ model.lm_head.weight.detach().numpy().T, expected) < limit


def test_optimum_splits_a_decoder_and_merges_it(tmp_path):
    folder, model = decoder("gpt_neox")
    report = run(tmp_path, folder, {"type": "OptimumConversion"}, {"type": "OptimumMerging"})
    assert report["model_path"] == str(tmp_path / "decoder_model_merged.onnx")
    outputs, expected = prompt_outputs(report["model_path"], model)
    assert_close(outputs[0], expected)


def test_an_encoder_decoder_keeps_its_parts_through_the_passes(tmp_path):
    from seq2seq import save_seq2seq

    save_seq2seq(tmp_path / "t5")
    report = run(
        tmp_path / "out",
        tmp_path / "t5",
        {"type": "OptimumConversion"},
        {"type": "OrtTransformersOptimization"},
        {"type": "OptimumMerging"},
    )
    assert best(report)["files"] == ["decoder_model_merged.onnx", "encoder_model.onnx"]
    assert read(tmp_path / "out" / "model_config.json")["config"]["model_component_names"] == [
        "encoder_model",
        "decoder_model_merged",
    ]
    assert best(report)["status"] == "ok"


@pytest.mark.parametrize(
    "options",
    [
        {"dim_param": ["batch_size", "sequence_length"], "dim_value": [2, 7]},
        {"input_name": ["input_ids"], "input_shape": [[2, 7]]},
    ],
)
def test_shapes_are_fixed_by_dimension_or_by_input(tmp_path, options):
    file = run(tmp_path, classifier()[0], CONVERT, {"type": "DynamicToFixedShape", **options})["model_path"]
    assert [shape for _, shape in ports(file).values()] == [[2, 7]] * 3 + [[2, 2]]
    assert "Shape" not in operators(file)


def test_a_decoders_mask_is_fixed_with_the_sizes_that_it_is_the_sum_of(tmp_path):
    sizes = {"dim_param": ["batch_size", "sequence_length", "past_sequence_length"], "dim_value": [1, 3, 8]}
    file = run(tmp_path, decoder()[0], CONVERT, {"type": "DynamicToFixedShape", **sizes})["model_path"]
    assert ports(file)["attention_mask"][1] == [1, 11]


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({"num_splits": 2}, 2),
        ({"num_splits": 2, "block_to_split": "model.layers", "unique_embeds_lm_head_splits": True}, 4),
    ],
)
def test_a_split_model_gives_the_wholes_answers_in_turn(tmp_path, options, count):
    folder, model = decoder()
    report = run(
        tmp_path,
        folder,
        {"type": "CaptureSplitInfo", **options},
        CONVERT,
        {"type": "SplitModel"},
        {"type": "OnnxPeepholeOptimizer"},
        model_options={"task": "text-generation"},
    )
    assert best(report)["files"] == [f"split_{index}.onnx" for index in range(count)]
    ids = np.arange(5, 17).reshape(2, 6)
    values = {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": np.tile(np.arange(6), (2, 1))}
    layers_in = []
    for name in best(report)["files"]:
        graph = onnx.load(tmp_path / name).graph
        outputs = on_onnxruntime(tmp_path / name, {each.name: values[each.name] for each in graph.input})
        values |= dict(zip([each.name for each in graph.output], outputs, strict=True))
        layers_in.append({each.name.split(".")[2] for each in graph.initializer if each.name.endswith("proj.weight")})
    assert [own for own in layers_in if own] == [{"0"}, {"1"}]
    assert_close(values["logits"], model(torch.from_numpy(ids)).logits.detach().numpy())


def test_a_cost_model_splits_by_the_accelerators_memory(tmp_path):
    (tmp_path / "costs.csv").write_text("module,num_params,num_bytes\nfirst,1,600\nsecond,1,600\n")
    target = {"accelerators": [{"device": "cpu", "memory": "1KB"}]}
    report = run(
        tmp_path / "out",
        layers(tmp_path / "source.onnx"),
        {"type": "CaptureSplitInfo", "cost_model": str(tmp_path / "costs.csv")},
        {"type": "SplitModel"},
        target=target,
    )
    assert [set(initializers(tmp_path / "out" / name)) for name in best(report)["files"]] == [
        {"w1", "b1"},
        {"w2", "b2"},
    ]


def test_metadata_is_added(tmp_path):
    metadata = {"type": "AddOliveMetadata", "graph_name": "named", "custom_metadata": {"owner": "team", "year": 2026}}
    model = onnx.load(run(tmp_path / "out", layers(tmp_path / "source.onnx"), metadata)["model_path"])
    assert model.graph.name == "named"
    assert {each.key: each.value for each in model.metadata_props}.items() >= {"owner": "team", "year": "2026"}.items()


def test_tuning_chooses_among_the_settings_that_are_listed(tmp_path):
    tuning = {
        "type": "OrtPerfTuning",
        "opt_level_list": [1, 99],
        "intra_thread_num_list": [1],
        "extra_session_config": {"session.intra_op.allow_spinning": "0"},
    }
    run(tmp_path / "out", layers(tmp_path / "source.onnx"), tuning)
    settings = read(tmp_path / "out" / "model_config.json")["config"]["inference_settings"]
    assert settings["execution_provider"] == ["CPUExecutionProvider"]
    assert settings["session_options"].pop("graph_optimization_level") in (1, 99)
    assert settings["session_options"] == {
        "execution_mode": 0,
        "intra_op_num_threads": 1,
        "inter_op_num_threads": 1,
        "extra_session_config": {"session.intra_op.allow_spinning": "0"},
    }


@pytest.mark.parametrize(("precision", "limit"), [("fp32", 1e-4), ("int8", 0.1)])
def test_burnish_compile_gives_a_folder_that_the_engine_opens(tmp_path, precision, limit):
    folder, model = classifier()
    report = run(tmp_path, folder, CONVERT, {"type": "BurnishCompile", "precision": precision})
    assert (best(report)["runtime"], best(report)["precision"]) == ("burnish", precision)
    [logits] = burnish.InferenceSession(tmp_path).run(None, tokens_of(folder, rows(6)))
    assert np.abs(logits - logits_of(model, folder, rows(6)).numpy()).max() < limit


def test_openvino_reads_what_its_pass_writes(tmp_path):
    from burnish._workflows.openvino_ir import _openvino
    from workflows import LATENCY

    folder, model = classifier()
    report = run(tmp_path, folder, {"type": "OpenVINOConversion", "compress_to_fp16": False}, metrics=[LATENCY])
    assert best(report)["files"] == ["ov_model.bin", "ov_model.xml"]
    assert best(report)["latency_ms"] > 0
    compiled = _openvino().compile_model(report["model_path"], "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    assert_close(compiled(tokens_of(folder, rows(6)))[0], logits_of(model, folder, rows(6)).numpy())


def test_a_composite_models_components_each_go_through_the_passes(tmp_path):
    components = [
        {"type": "ONNXModel", "model_path": str(layers(tmp_path / name / "model.onnx", seed))}
        for seed, name in enumerate("ab")
    ]
    config = config_for(tmp_path, {"type": "OnnxDynamicQuantization"})
    config["input_model"] = {
        "type": "CompositeModel",
        "model_components": components,
        "model_component_names": ["one", "two"],
    }
    assert burnish.run(config, output=tmp_path / "out")["ok"]
    for name, component in zip(("one", "two"), components, strict=True):
        assert (
            loss(on_onnxruntime(tmp_path / "out" / f"{name}.onnx", X)[0], on_onnxruntime(component["model_path"], X)[0])
            < 1e-3
        )


def test_a_pass_that_breaks_the_model_is_rejected(tmp_path):
    def tiny_samples(data_dir, batch_size):
        return [{"x": normal(4, 64, seed=seed) * (100 if seed % 5 == 4 else 1e-3)} for seed in range(10)]

    weights = {"w": normal(64, 32)}
    source = save(
        tmp_path / "source.onnx",
        [node("MatMul", ["x", "w"], ["y"])],
        [port("x", ["n", 64])],
        [port("y", ["n", 32])],
        weights,
    )
    report = burnish.run(
        config_for(source, {"type": "OnnxStaticQuantization", "dataloader_func": tiny_samples}), output=tmp_path / "out"
    )
    assert not report["ok"]
    assert report["candidates"][0]["status"] == "rejected"
    assert "p0 (OnnxStaticQuantization) was rejected: the model is broken" in report["reason"]
    assert not (tmp_path / "out" / "model.onnx").exists()
