"""A checkpoint that cannot be built exactly gets one message that names the cause."""

import re
import shutil

import burnish
import pytest
import torch
from checkpoints import edit_json, edit_tensors, save_checkpoint

QUERY = "bert.encoder.layer.1.attention.self.query.weight"


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    path = tmp_path_factory.mktemp("classifier")
    save_checkpoint(path, "bert", "text-classification")
    return path


@pytest.fixture
def folder(classifier, tmp_path):
    return shutil.copytree(classifier, tmp_path / "model")


def assert_refused(folder, cause, **arguments):
    with pytest.raises(burnish.Error, match=re.escape(cause)):
        burnish.InferenceSession(folder, **arguments)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model_type": "mamba"}, "'mamba' is not supported; supported: "),
        ({"model_type": None}, "model_type is missing"),
        (
            {"model_type": None, "pretrained_cfg": {"tag": "a1_in1k"}},
            "timm's checkpoints are not supported: export it to ONNX",
        ),
        ({"position_embedding_type": "relative_key"}, 'position_embedding_type = "relative_key" is not supported'),
        ({"is_decoder": True}, "is_decoder = true is not supported"),
        ({"add_cross_attention": True}, "add_cross_attention = true is not supported"),
        ({"pruned_heads": {"0": [1]}}, "pruned_heads"),
        ({"quantization_config": {"quant_method": "gptq"}}, "quantization_config"),
        ({"auto_map": {"AutoModel": "modeling.Custom"}}, "remote code"),
        ({"transformers_weights": "other.safetensors"}, "transformers_weights"),
        ({"hidden_act": "mish"}, 'hidden_act = "mish" is not supported; supported: gelu'),
        ({"hidden_size": "24"}, 'expected hidden_size to be a positive whole number, got "24"'),
        ({"num_attention_heads": 0}, "expected num_attention_heads to be a positive whole number, got 0"),
        ({"num_attention_heads": 5}, "5 attention heads, which do not divide its width of 24"),
        ({"intermediate_size": 41}, "has the shape [40, 24], but config.json implies [41, 24]"),
        ({"vocab_size": 10**40}, "word_embeddings.weight' has the shape [331, 24]"),
        ({"id2label": {"0": "only"}}, "'classifier.weight' has the shape [3, 24], but config.json implies [1, 24]"),
        ({"num_hidden_layers": 3}, "lacks the tensor 'encoder.layer.2.attention.self.query.weight'"),
        ({"num_hidden_layers": 1}, "does not use: 'bert.encoder.layer.1."),
        ({"architectures": ["BertForMultipleChoice"]}, "the head of BertForMultipleChoice is not supported"),
        ({"architectures": ["BertForMaskedLM"]}, "no head for fill-mask"),
        ({"model_type": "mpnet", "relative_attention_num_buckets": 16}, "relative_attention_num_buckets = 16"),
        ({"model_type": "roberta", "pad_token_id": 69, "architectures": None}, "no room in its position table"),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_config(folder, settings, cause):
    edit_json(folder / "config.json", **settings)
    assert_refused(folder, cause)


@pytest.mark.parametrize(
    ("name", "tensor", "cause"),
    [
        (QUERY, None, "lacks the tensor 'encoder.layer.1.attention.self.query.weight'"),
        (QUERY, torch.zeros(24, 24, dtype=torch.int8), f"'{QUERY}' holds int8"),
        (QUERY, torch.zeros(24, 24, dtype=torch.float8_e4m3fn), "the element type F8_E4M3 is not supported"),
        (QUERY.removeprefix("bert."), torch.zeros(24, 24), "has one tensor twice"),
        (
            "bert.pooler.dense.weight",
            None,
            "no head for text-classification: it lacks the tensor 'pooler.dense.weight'",
        ),
        ("classifier.hidden.weight", torch.zeros(1), "does not use: 'classifier.hidden.weight'"),
        ("crf.transitions", torch.zeros(1), "does not use: 'crf.transitions'"),
    ],
)
def test_tensor(folder, name, tensor, cause):
    edit_tensors(folder, lambda tensors: tensors | {name: tensor})
    assert_refused(folder, cause)


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        ("question-answering", "no head for question-answering: it lacks the tensor 'qa_outputs.weight'"),
        ("fill-mask", "no head for fill-mask"),
        ("token-classification", "its classifier is that of BertForSequenceClassification"),
        ("text-generation", "the task 'text-generation' is not supported for bert; supported: feature-extraction"),
    ],
)
def test_task(folder, task, cause):
    assert_refused(folder, cause, task=task)


def test_truncated_weights(folder):
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1])
    assert_refused(folder, "model.safetensors': the file is truncated")


def test_weights_only_for_another_framework(folder):
    (folder / "model.safetensors").rename(folder / "tf_model.h5")
    assert_refused(folder, "only as tf_model.h5")


@pytest.mark.parametrize(
    ("name", "cause"), [("model.safetensors", "has no weights"), ("config.json", "no config.json")]
)
def test_missing_file(folder, name, cause):
    (folder / name).unlink()
    assert_refused(folder, cause)


@pytest.mark.parametrize(("contents", "cause"), [('{"model_type": "be', "not valid JSON"), ("[]", "to be an object")])
def test_malformed_config(folder, contents, cause):
    (folder / "config.json").write_text(contents)
    assert_refused(folder, cause)


def test_adapter_beside_the_weights(folder):
    edit_json(folder / "adapter_config.json", peft_type="LORA")
    assert_refused(folder, "PEFT adapter")
