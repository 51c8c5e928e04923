"""Optimum's flags: each is followed, noted or refused."""

import json
import re

import burnish
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from checkpoints import assert_close, padded_inputs, save_checkpoint, save_sentence_transformer
from command_line import document, statuses
from decoders import save_decoder


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    return folder, save_checkpoint(folder, task="token-classification")


@pytest.fixture(scope="module")
def decoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decoder")
    save_decoder(folder)
    return folder


def logits_of(folder, model):
    """What the file gives, and what transformers does."""
    inputs = padded_inputs(model.config)
    with torch.no_grad():
        expected = model(**{name: torch.from_numpy(array) for name, array in inputs.items()}).logits.numpy()
    return onnxruntime.InferenceSession(folder / "model.onnx").run(None, inputs)[0], expected


def ports(folder):
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    return {port.name: port for port in [*session.get_inputs(), *session.get_outputs()]}


def test_each_flag_that_changes_nothing_gets_a_note(encoder, tmp_path):
    idle = ["--trust-remote-code", "--no-constant-folding", "--slim", "--dynamo", "--monolith", "--no-post-process"]
    idle += ["--device=cuda", "--optimize=O1", "--batch_size=3", "--nb_max_frames=9", "--cache_dir=x"]
    usual = ["--framework=pt", "--variant=default", "--library-name=transformers", "--model-kwargs={}", "--dtype=fp32"]
    report = document("export", "onnx", "-m", encoder[0], tmp_path / "out", *idle, *usual, cwd=tmp_path)
    assert sorted(note.split()[0] for note in report["notes"]) == sorted(flag.split("=")[0] for flag in idle)
    assert burnish.export(encoder[0], tmp_path / "plain", slim=False, legacy=False, model_kwargs={})["notes"] == []
    assert (tmp_path / "out/model.onnx").read_bytes() == (tmp_path / "plain/model.onnx").read_bytes()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"optimize": "O4", "device": "cuda"}, "--optimize O4 for a GPU"),
        ({"variant": "split"}, "--variant"),
        ({"framework": "tf"}, "--framework"),
        ({"device": "tpu"}, "--device"),
        ({"opset": 99}, "--opset"),
        ({"model_kwargs": {"output_attentions": True}}, "--model-kwargs"),
        ({"library_name": "timm"}, "--library-name timm"),
        ({"task": "object-detection"}, "'object-detection' is not supported"),
        ({"no_dynamic_axes": True}, "--no-dynamic-axes cannot fix a cache"),
        ({"layout": "transformers.js", "legacy": True}, "--legacy does not go with"),
        ({"rename_output": {"scores": "y"}}, "no output 'scores'"),
        ({"rename_output": {"logits": "input_ids"}}, "'input_ids' is taken"),
    ],
    ids=str,
)
def test_refused_flags(decoder, tmp_path, flags, words):
    with pytest.raises(burnish.Error, match=re.escape(words)):
        burnish.export(decoder, tmp_path / "out", **flags)
    assert not (tmp_path / "out").exists()


def test_an_onnx_file_refuses_what_needs_a_checkpoint(encoder, tmp_path):
    burnish.export(encoder[0], tmp_path / "first", no_check=True)
    for flag, value in {"opset": 17, "dtype": "fp16", "legacy": True, "layout": "transformers.js"}.items():
        with pytest.raises(burnish.Error, match=f"--{flag} needs a checkpoint"):
            burnish.export(tmp_path / "first/model.onnx", tmp_path / "second", **{flag: value})


@pytest.mark.parametrize(("opset", "ir_version"), [(12, 7), (13, 7), (17, 8), (18, 8), (21, 10)])
def test_nodes_are_spelled_for_the_opset_under_the_lowest_ir_version(encoder, decoder, tmp_path, opset, ir_version):
    for source in decoder, encoder[0]:
        assert statuses(burnish.export(source, tmp_path, opset=opset)) == ["ok"]
        written = onnx.load(tmp_path / "model.onnx")
        onnx.checker.check_model(written, full_check=True)
        assert ([each.version for each in written.opset_import], written.ir_version) == ([opset], ir_version)
    assert_close(*logits_of(tmp_path, encoder[1]))
    burnish.export(tmp_path / "model.onnx", tmp_path / "again")
    again = onnx.load(tmp_path / "again/model.onnx")
    assert (again.opset_import, again.ir_version) == (written.opset_import, ir_version)


def test_an_opset_that_is_too_old_is_raised_aloud(encoder, tmp_path):
    [note] = burnish.export(encoder[0], tmp_path, opset=7)["notes"]
    assert f"raised from 7 to {onnx.load(tmp_path / 'model.onnx').opset_import[0].version}" in note
    assert_close(*logits_of(tmp_path, encoder[1]))


def test_half_precision(encoder, decoder, tmp_path):
    report = burnish.export(encoder[0], tmp_path, dtype="fp16")
    assert (statuses(report), report["candidates"][0]["precision"]) == (["ok"], "fp16")
    actual, expected = logits_of(tmp_path, encoder[1])
    assert actual.dtype == np.float16
    np.testing.assert_allclose(actual, expected, atol=2**-6 * np.abs(expected).max())

    assert statuses(burnish.export(decoder, tmp_path, dtype="fp16")) == ["ok"]
    assert {port.type for port in ports(tmp_path).values()} == {"tensor(int64)", "tensor(float16)"}
    assert burnish.export(decoder, tmp_path, dtype="bf16")["ok"]
    written = onnx.load(tmp_path / "model.onnx")
    onnx.checker.check_model(written, full_check=True)
    assert {port.type.tensor_type.elem_type for port in written.graph.output} == {onnx.TensorProto.BFLOAT16}


def test_fused_operators(encoder, tmp_path):
    assert statuses(burnish.export(encoder[0], tmp_path, optimize="O2")) == ["ok"]
    assert "com.microsoft" in {node.domain for node in onnx.load(tmp_path / "model.onnx").graph.node}
    assert_close(*logits_of(tmp_path, encoder[1]))


def test_fixed_axes(encoder, tmp_path):
    report = burnish.export(encoder[0], tmp_path, no_dynamic_axes=True, batch_size=5, shape={"sequence_length": 11})
    assert (statuses(report), report["notes"], ports(tmp_path)["logits"].shape) == (["ok"], [], [5, 11, 3])
    assert_close(*logits_of(tmp_path, encoder[1]))
    burnish.export(encoder[0], tmp_path, no_dynamic_axes=True)
    assert ports(tmp_path)["input_ids"].shape == [2, 16]


def test_atol_only_warns(encoder, tmp_path):
    assert "within --atol 0.01" in burnish.export(encoder[0], tmp_path, atol=1e-2)["notes"][0]
    report = burnish.export(encoder[0], tmp_path, atol=1e-12)
    assert report["ok"]
    assert "past --atol 1e-12" in report["warnings"][0]


def test_pad_token_id(decoder, tmp_path):
    burnish.export(decoder, tmp_path, pad_token_id=7, no_check=True)
    config, generation, genai = (
        json.loads((tmp_path / f"{name}.json").read_text()) for name in ("config", "generation_config", "genai_config")
    )
    assert config["pad_token_id"] == generation["pad_token_id"] == genai["model"]["pad_token_id"] == 7


def test_a_sentence_models_outputs_keep_their_names_until_told_otherwise(tmp_path):
    model = save_sentence_transformer(tmp_path / "model")
    feeds = {name: padded_inputs(model[0].auto_model.config)[name] for name in ("input_ids", "attention_mask")}

    def outputs(**flags):
        assert statuses(burnish.export(tmp_path / "model", tmp_path / "out", **flags)) == ["ok"]
        session = onnxruntime.InferenceSession(tmp_path / "out/model.onnx")
        return dict(zip([port.name for port in session.get_outputs()], session.run(None, feeds), strict=True))

    usual = outputs(task="feature-extraction")
    assert list(usual) == list(outputs()) == ["token_embeddings", "sentence_embedding", "last_hidden_state"]
    np.testing.assert_allclose(np.linalg.norm(usual["sentence_embedding"], axis=1), 1, rtol=1e-5)
    assert list(outputs(library_name="transformers")) == ["last_hidden_state"]
    assert_close(outputs(rename_output={"sentence_embedding": "vector"})["vector"], usual["sentence_embedding"])
