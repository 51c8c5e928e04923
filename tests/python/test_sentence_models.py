"""The pipelines of sentence-transformers folders, against that library."""

import json
import re
import shutil

import burnish
import numpy as np
import onnxruntime
import pytest
import torch
from checkpoints import WIDTH, assert_close, edit_json, padded_inputs, save_checkpoint, save_sentence_transformer
from sentence_transformers import CrossEncoder, SentenceTransformer

MODES = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
TEXTS = ["the cat sat on the mat", "hello", "a dog is in the world of a cat, and so on"]


def assert_matches(session, model):
    inputs = padded_inputs(model[0].config)
    del inputs["token_type_ids"]
    with torch.no_grad():
        expected = model.eval()({name: torch.from_numpy(array) for name, array in inputs.items()})
    tokens, sentences, hidden = session.run(None, inputs)
    assert_close(tokens, expected["token_embeddings"].numpy())
    assert_close(sentences, expected["sentence_embedding"].numpy())
    np.testing.assert_array_equal(hidden, tokens)


def assert_engine_and_export_match(folder, model):
    output = folder.with_name("out")
    burnish.export(folder, output)
    assert_matches(burnish.InferenceSession(folder), model)
    assert_matches(onnxruntime.InferenceSession(output / "model.onnx"), model)


def edit_module(folder, index, **changes):
    modules = json.loads((folder / "modules.json").read_text())
    modules[index].update(changes)
    (folder / "modules.json").write_text(json.dumps(modules))


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    path = tmp_path_factory.mktemp("pipeline")
    save_sentence_transformer(path, dense=[{"out_features": 7}])
    return path


@pytest.fixture
def folder(pipeline, tmp_path):
    return shutil.copytree(pipeline, tmp_path / "model")


def test_signature(folder):
    session = burnish.InferenceSession(folder)
    assert [port.name for port in session.get_inputs()] == ["input_ids", "attention_mask"]
    assert [(port.name, port.shape) for port in session.get_outputs()] == [
        ("token_embeddings", ["batch_size", "sequence_length", WIDTH]),
        ("sentence_embedding", ["batch_size", 7]),
        ("last_hidden_state", ["batch_size", "sequence_length", WIDTH]),
    ]


@pytest.mark.parametrize("pooling", [*MODES, MODES[::-1]], ids=str)
def test_pooling(tmp_path, pooling):
    model = save_sentence_transformer(tmp_path / "in", pooling=pooling, normalize=False)
    assert_engine_and_export_match(tmp_path / "in", model)


@pytest.mark.parametrize("chosen", [[], ["max_tokens"], ["lasttoken", "weightedmean_tokens", "cls_token"]], ids=str)
def test_old_pooling_flags(tmp_path, chosen):
    save_sentence_transformer(tmp_path, "mpnet")
    flags = {f"pooling_mode_{name}": name in chosen for name in [*chosen, "mean_tokens", "mean_sqrt_len_tokens"]}
    (tmp_path / "1_Pooling/config.json").write_text(json.dumps({"word_embedding_dimension": WIDTH, **flags}))
    assert_matches(burnish.InferenceSession(tmp_path), SentenceTransformer(str(tmp_path)))


def test_dense_modules(tmp_path):
    names = ["Identity", "Tanh", "ReLU", "LeakyReLU", "GELU", "SiLU", "Sigmoid"]
    dense = [{"out_features": 16 + i, "activation_function": getattr(torch.nn, name)()} for i, name in enumerate(names)]
    dense += [{"out_features": 9, "use_residual": True}, {"out_features": 9, "use_residual": True, "bias": False}]
    model = save_sentence_transformer(tmp_path / "in", "distilbert", dense=dense)
    assert_engine_and_export_match(tmp_path / "in", model)


@pytest.mark.parametrize("side", ["right", "left"])
def test_pooling_that_leaves_out_the_prompt(tmp_path, side):
    save_sentence_transformer(tmp_path, pooling=MODES, include_prompt=False, dense=[{"out_features": 7}])
    edit_json(tmp_path / "tokenizer_config.json", padding_side=side)
    expected = SentenceTransformer(str(tmp_path)).encode(TEXTS, prompt="query of the world: ")
    assert_close(burnish.Embedder(tmp_path).encode(TEXTS, prompt="query of the world: "), expected)


def test_transformer_in_a_subfolder(folder):
    model = SentenceTransformer(str(folder))
    (folder / "0_Transformer").mkdir()
    for name in (
        "config.json",
        "model.safetensors",
        "sentence_bert_config.json",
        "tokenizer.json",
        "tokenizer_config.json",
    ):
        (folder / name).rename(folder / "0_Transformer" / name)
    edit_module(folder, 0, path="0_Transformer", type="sentence_transformers.models.Transformer")
    assert_engine_and_export_match(folder, model)

    # With weights in place of the ONNX file, the side files alone must make the same model.
    output = folder.with_name("out")
    shutil.copy(folder / "0_Transformer/model.safetensors", output)
    assert_close(SentenceTransformer(str(output)).encode(TEXTS), model.encode(TEXTS))


def test_cross_encoder_folder_is_a_classifier(tmp_path):
    save_checkpoint(tmp_path / "plain", "bert", "text-classification", num_labels=1)
    model = CrossEncoder(str(tmp_path / "plain"), activation_fn=torch.nn.Identity())
    model.save(str(tmp_path / "saved"), create_model_card=False)
    assert (tmp_path / "saved/modules.json").exists()
    pairs = [("hello", text) for text in TEXTS]
    feeds = dict(model.tokenizer(pairs, padding=True, return_tensors="np"))
    [logits] = burnish.InferenceSession(tmp_path / "saved").run(["logits"], feeds)
    assert_close(logits[:, 0], model.predict(pairs))


@pytest.mark.parametrize(
    ("index", "changes", "cause"),
    [
        (0, {"type": "sentence_transformers.models.StaticEmbedding"}, "the first module is StaticEmbedding"),
        (1, {"type": "sentence_transformers.models.Normalize"}, "the module Normalize is not supported in its place"),
        (2, {"type": "sentence_transformers.models.LSTM"}, "the module LSTM is not supported"),
        (2, {"type": "custom_st.Dense"}, "the module custom_st.Dense is not supported"),
        (2, {"path": "../model/2_Dense"}, "leads outside the model's folder"),
        (1, {"path": "absent"}, "absent/config.json"),
    ],
)
def test_refused_module(folder, index, changes, cause):
    edit_module(folder, index, **changes)
    with pytest.raises(burnish.Error, match=re.escape(cause)):
        burnish.InferenceSession(folder)


@pytest.mark.parametrize(
    ("file", "settings", "cause"),
    [
        ("1_Pooling/config.json", {"pooling_mode": "median"}, '"median" is not supported; supported: cls, max'),
        (
            "1_Pooling/config.json",
            {"pooling_mode": ["cls", "max"]},
            "takes 24 features, but the module before it gives 48",
        ),
        ("2_Dense/config.json", {"activation_function": "torch.nn.modules.activation.ELU"}, 'ELU" is not supported'),
        ("2_Dense/config.json", {"module_input_name": "token_embeddings"}, "module_input_name"),
        ("2_Dense/config.json", {"bias": False}, "does not use: '2_Dense/linear.bias'"),
        ("sentence_bert_config.json", {"transformer_task": "fill-mask"}, "transformer_task"),
        ("sentence_bert_config.json", {"config_args": {"is_decoder": True}}, "config_args"),
    ],
)
def test_refused_setting(folder, file, settings, cause):
    edit_json(folder / file, **settings)
    with pytest.raises(burnish.Error, match=re.escape(cause)):
        burnish.InferenceSession(folder)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["all-mpnet-base-v2", "paraphrase-multilingual-MiniLM-L12-v2"])
def test_real_pipeline(name):
    model_id = f"sentence-transformers/{name}"
    model = SentenceTransformer(model_id)
    texts = [*TEXTS, " ".join(TEXTS * 6)]
    tokens = model.tokenizer(texts, padding=True, truncation=True, return_tensors="np")
    feeds = {key: tokens[key] for key in ("input_ids", "attention_mask")}
    assert_close(burnish.InferenceSession(model_id).run(["sentence_embedding"], feeds)[0], model.encode(texts))
