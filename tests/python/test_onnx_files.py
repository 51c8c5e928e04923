"""The ONNX files that Burnish writes, as the onnx package, ONNX Runtime and their other users see them."""

import itertools
import json
import math
import os
import subprocess

import burnish
import numpy as np
import onnx
import onnxruntime
import pytest
from checkpoints import (
    FAMILIES,
    POSITIONS,
    TASKS,
    VOCABULARY,
    WIDTH,
    edit_json,
    padded_inputs,
    save_checkpoint,
    save_sentence_transformer,
)
from environments import python_of
from safetensors.numpy import load_file

EMBEDDINGS = "embeddings.word_embeddings.weight"


def assert_valid_and_like_the_engine(file, checkpoint, config):
    onnx.checker.check_model(file, full_check=True)
    session = onnxruntime.InferenceSession(file)
    engine = burnish.InferenceSession(checkpoint)
    names = [output.name for output in engine.get_outputs()]
    assert [output.name for output in session.get_outputs()] == names
    inputs = padded_inputs(config)
    inputs["attention_mask"][0] = 0
    for rows in [slice(None), slice(0)]:
        feeds = {port.name: inputs[port.name][rows] for port in session.get_inputs()}
        for actual, expected in zip(session.run(names, feeds), engine.run(names, feeds), strict=True):
            np.testing.assert_allclose(actual, expected, atol=1e-4 * np.abs(expected).max(initial=0), strict=True)


@pytest.mark.parametrize(("family", "task"), list(zip(FAMILIES, itertools.cycle(TASKS))))
def test_every_family_in_plain_and_fused_form(tmp_path, family, task):
    checkpoint = tmp_path / "checkpoint"
    config = save_checkpoint(checkpoint, family, task).config
    assert burnish.export(checkpoint, tmp_path / "plain")["ok"]
    report = burnish.optimize(checkpoint, tmp_path / "best", precision="fp32")
    assert {each["name"]: each["status"] for each in report["candidates"]}["onnx-fused"] == "ok"
    for folder in ["plain", "best"]:
        assert_valid_and_like_the_engine(tmp_path / folder / "model.onnx", checkpoint, config)


def test_a_classifier_opens_an_onnx_file_on_the_engine(tmp_path):
    save_checkpoint(tmp_path / "checkpoint", task="text-classification")
    burnish.export(tmp_path / "checkpoint", tmp_path / "plain", no_check=True)
    texts = ["the cat sat on the mat", "hello"]
    classifier = burnish.Classifier(tmp_path / "plain" / "model.onnx", device="cpu")
    expected = burnish.Classifier(tmp_path / "checkpoint").predict(texts)
    np.testing.assert_allclose(classifier.predict(texts), expected, atol=1e-4 * np.abs(expected).max(), strict=True)


def test_padding_is_skipped_in_an_onnx_file(tmp_path):
    config = save_checkpoint(tmp_path / "checkpoint", task="token-classification").config
    burnish.export(tmp_path / "checkpoint", tmp_path / "plain", no_check=True)
    file, feeds = tmp_path / "plain" / "model.onnx", padded_inputs(config)
    report = burnish.optimize(file, tmp_path / "out", padding="skip", precision="fp32", threads=1)
    assert {each["status"] for each in report["candidates"]} == {"ok"}
    expected = onnxruntime.InferenceSession(file).run(None, feeds)[0] * feeds["attention_mask"][..., None].astype(bool)
    for runtime in [{"device": "cpu"}, {"providers": ["cpu"]}]:
        (actual,) = burnish.InferenceSession(tmp_path / "out", **runtime).run(None, feeds)
        np.testing.assert_allclose(actual, expected, atol=1e-4 * np.abs(expected).max(), strict=True)


def test_a_sentence_pipeline_is_standard_onnx_with_named_axes(tmp_path):
    checkpoint = tmp_path / "checkpoint"
    model = save_sentence_transformer(checkpoint, pooling=["max", "lasttoken"], dense=[{"out_features": 7}])
    burnish.export(checkpoint, tmp_path / "out")
    assert_valid_and_like_the_engine(tmp_path / "out/model.onnx", checkpoint, model[0].auto_model.config)
    written = onnx.load(tmp_path / "out/model.onnx")
    assert written.ir_version == 8
    assert [(opset.domain, opset.version) for opset in written.opset_import] == [("", 18)]
    shapes = {
        port.name: [dim.dim_param or dim.dim_value for dim in port.type.tensor_type.shape.dim]
        for port in [*written.graph.input, *written.graph.output]
    }
    assert shapes["input_ids"] == ["batch_size", "sequence_length"]
    assert shapes["last_hidden_state"] == ["batch_size", "sequence_length", WIDTH]
    assert shapes["sentence_embedding"] == ["batch_size", 7]


def test_a_tied_embedding_is_stored_once_and_keeps_its_limits(tmp_path):
    save_checkpoint(tmp_path / "checkpoint", task="fill-mask")
    burnish.export(tmp_path / "checkpoint", tmp_path / "out")
    weights = onnx.load(tmp_path / "out/model.onnx").graph.initializer
    assert sum(math.prod(weight.dims) == VOCABULARY * WIDTH for weight in weights) == 1

    session = burnish.InferenceSession(tmp_path / "out/model.onnx", providers=["cpu"])
    for ids, cause in [([[-1]], "outside the vocabulary"), ([[1] * (POSITIONS + 1)], "position table")]:
        feeds = {port.name: np.ones_like(ids) for port in session.get_inputs()}
        with pytest.raises(burnish.Error, match=cause):
            session.run(None, {**feeds, "input_ids": np.array(ids)})


def grow_vocabulary(checkpoint, size):
    """Puts rows of zeros, as a hole in the file, in front of the word embeddings."""
    tensors = load_file(checkpoint / "model.safetensors")
    header, end = {}, 0
    for name, tensor in tensors.items():
        shape = [size, WIDTH] if name == EMBEDDINGS else tensor.shape
        start, end = end, end + 4 * math.prod(shape)
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [start, end]}
    encoded = json.dumps(header).encode()
    (checkpoint / "model.safetensors").unlink()
    with (checkpoint / "model.safetensors").open("wb") as file:
        file.write(len(encoded).to_bytes(8, "little") + encoded)
        for name, tensor in tensors.items():
            file.seek(4 * math.prod(header[name]["shape"]) - tensor.nbytes, os.SEEK_CUR)
            file.write(tensor.tobytes())
    edit_json(checkpoint / "config.json", vocab_size=size)


@pytest.mark.slow
def test_weights_past_four_gigabytes(tmp_path):
    checkpoint = tmp_path / "checkpoint"
    feeds = padded_inputs(save_checkpoint(checkpoint).config)
    burnish.export(checkpoint, tmp_path / "small")
    expected = onnxruntime.InferenceSession(tmp_path / "small/model.onnx").run(None, feeds)

    added = 2**32 // (4 * WIDTH) + 1
    grow_vocabulary(checkpoint, added + VOCABULARY)
    file = tmp_path / "模型 é" / "model.onnx"
    data = file.with_suffix(".onnx_data")
    try:
        assert burnish.export(checkpoint, file.parent, no_check=True)["ok"]
        onnx.checker.check_model(file, full_check=True)
        weights = onnx.load(file, load_external_data=False).graph.initializer
        offsets = [int(entry.value) for weight in weights for entry in weight.external_data if entry.key == "offset"]
        assert max(offsets) > 2**32
        assert all(offset % 4096 == 0 for offset in offsets)
        actual = onnxruntime.InferenceSession(file).run(None, {**feeds, "input_ids": feeds["input_ids"] + added})
        np.testing.assert_array_equal(actual[0], expected[0])
    finally:
        data.unlink(missing_ok=True)


CLIENTS = """
import json, sys
from optimum.onnxruntime import ORTModelForFeatureExtraction
from sentence_transformers import SentenceTransformer

folder, *texts = sys.argv[1:]
model = SentenceTransformer(folder, backend="onnx", model_kwargs={"export": False})
hidden = ORTModelForFeatureExtraction.from_pretrained(folder)(**model.tokenizer(texts[0], return_tensors="pt"))[0]
print(json.dumps([model.encode(texts).tolist(), hidden[0].mean(0).tolist()]))
"""


@pytest.mark.slow
def test_optimum_and_sentence_transformers_load_a_model_with_a_data_file(tmp_path):
    model, texts = "sentence-transformers/all-mpnet-base-v2", ["A cat sat on the mat.", "Hello"]
    assert "model.onnx_data" in burnish.export(model, tmp_path)["files"]
    output = subprocess.check_output([python_of("optimum"), "-c", CLIENTS, tmp_path, *texts], text=True)
    embeddings, mean = json.loads(output.splitlines()[-1])
    expected = burnish.Embedder(model).encode(texts)
    np.testing.assert_allclose(embeddings, expected, atol=1e-5)
    np.testing.assert_allclose(mean / np.linalg.norm(mean), expected[0], atol=1e-5)
