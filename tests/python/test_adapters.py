"""LoRA adapters, against peft."""

import re
import shutil

import burnish
import numpy as np
import onnxruntime
import peft
import pytest
import safetensors.torch
import torch
import transformers
from checkpoints import VOCABULARY, WIDTH, assert_close, edit_json, make_tokenizer, save_checkpoint
from command_line import run
from test_models import assert_matches

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUERY = "base_model.model.bert.encoder.layer.0.attention.self.query"


def save_adapter(folder, model, *, saving=None, **settings):
    """Trains nothing, but moves every trainable value. Returns the model with the adapter, not merged."""
    settings = {"r": 3, "lora_alpha": 5, "target_modules": ["query", "value", "intermediate.dense"], **settings}
    adapted = peft.get_peft_model(model, peft.LoraConfig(**settings)).eval()
    generator = torch.Generator().manual_seed(1)
    with torch.no_grad():
        for parameter in filter(lambda each: each.requires_grad, adapted.parameters()):
            parameter.add_(0.2 * torch.randn(parameter.shape, generator=generator))
    adapted.save_pretrained(folder, **{"save_embedding_layers": False, **(saving or {})})
    return adapted


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"use_rslora": True},
        {"rank_pattern": {"value": 5}, "alpha_pattern": {r"1\.attention.*query": 11, "^query": 2, "dense": 1}},
        {"target_modules": "all-linear", "task_type": "SEQ_CLS"},
        {"target_modules": ["word_embeddings", "key"]},
        {"target_modules": ["word_embeddings", "intermediate.dense", "key"], "use_dora": True},
        {"modules_to_save": ["classifier", "LayerNorm"]},
        {"bias": "all"},
        {"lora_bias": True},
        {"layers_to_transform": [1], "fan_in_fan_out": True},
        {"saving": {"safe_serialization": False}},
    ],
    ids=lambda settings: "-".join(settings),
)
def test_settings(tmp_path, settings):
    model = save_checkpoint(tmp_path / "base", "bert", "text-classification")
    merged = save_adapter(tmp_path / "adapter", model, **settings).merge_and_unload()
    assert_matches(burnish.InferenceSession(tmp_path / "base", adapter=tmp_path / "adapter"), merged)


@pytest.mark.parametrize(
    "settings",
    [
        {"target_modules": ["word_embeddings"]},
        {"target_modules": ["word_embeddings"], "saving": {"save_embedding_layers": True}},
        {"target_modules": ["decoder"]},
        {"modules_to_save": ["word_embeddings"]},
        {"modules_to_save": ["decoder"]},
    ],
    ids=str,
)
def test_one_of_two_tied_weights_changes_alone_as_in_training(tmp_path, settings):
    adapted = save_adapter(tmp_path / "adapter", save_checkpoint(tmp_path / "base", "bert", "fill-mask"), **settings)
    assert_matches(burnish.InferenceSession(tmp_path / "base", adapter=tmp_path / "adapter"), adapted)


@pytest.mark.parametrize("family", ["distilbert", "roberta"])
def test_classifier_on_a_base_with_no_such_head(tmp_path, family):
    save_checkpoint(tmp_path / "base", family, "fill-mask")
    model = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path / "base", num_labels=5)
    merged = save_adapter(tmp_path / "adapter", model, task_type="SEQ_CLS", target_modules="all-linear")
    burnish.export(tmp_path / "adapter", tmp_path / "out")
    assert_matches(onnxruntime.InferenceSession(tmp_path / "out/model.onnx"), merged)
    config = transformers.AutoConfig.from_pretrained(tmp_path / "out")
    assert (config.architectures, config.num_labels) == ([type(model).__name__], 5)
    assert burnish.Classifier(tmp_path / "adapter").predict(["the cat"]).shape == (1, 5)


def test_new_tokens_and_the_adapters_tokenizer(tmp_path):
    model = save_checkpoint(tmp_path / "base")
    model.resize_token_embeddings(VOCABULARY + 4)
    merged = save_adapter(tmp_path / "adapter", model, saving={"save_embedding_layers": True}).merge_and_unload()
    tokenizer = make_tokenizer("bert")
    tokenizer.add_tokens(["newword"])
    tokenizer.save_pretrained(tmp_path / "adapter")
    with torch.no_grad():
        expected = merged(**tokenizer("a newword", return_tensors="pt")).last_hidden_state[0].mean(0).numpy()
    burnish.compile(tmp_path / "base", tmp_path / "out", adapter=tmp_path / "adapter")
    assert_close(burnish.Embedder(tmp_path / "out").encode("a newword"), expected)
    assert_close(burnish.Embedder(tmp_path / "base", adapter=tmp_path / "adapter").encode("a newword"), expected)
    assert_matches(burnish.InferenceSession(tmp_path / "out"), merged)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved")
    return path, save_adapter(path / "adapter", save_checkpoint(path / "base", "bert", "text-classification"))


@pytest.fixture
def pair(saved, tmp_path):
    return [shutil.copytree(saved[0] / name, tmp_path / name) for name in ("base", "adapter")]


def test_commands(pair, saved, tmp_path):
    base, adapter = pair
    report = burnish.optimize(base, tmp_path / "out", adapter=adapter, precision="fp32")
    assert f"The adapter '{adapter}' is merged in." in report["notes"]
    assert_matches(burnish.InferenceSession(tmp_path / "out"), saved[1])
    assert_matches(burnish.InferenceSession(base, adapter=adapter, providers=["CPUExecutionProvider"]), saved[1])
    assert burnish.verify(base, tmp_path / "out", adapter=adapter)["ok"]
    assert not burnish.verify(base, tmp_path / "out")["ok"]
    run("infer", base, "--adapter", adapter, "--text", "the cat", "-o", tmp_path / "logits.npz")
    with torch.no_grad():
        expected = saved[1](**make_tokenizer("bert")("the cat", return_tensors="pt")).logits.numpy()
    assert_close(np.load(tmp_path / "logits.npz")["logits"], expected)
    assert_refused(tmp_path / "out", adapter, "only into a checkpoint")


def assert_refused(base, adapter, cause):
    with pytest.raises(burnish.Error, match=re.escape(cause)):
        burnish.InferenceSession(base, adapter=adapter)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"peft_type": "IA3"}, 'peft_type = "IA3" is not supported; supported: LORA'),
        ({"init_lora_weights": "pissa"}, 'init_lora_weights = "pissa" is not supported'),
        ({"alora_invocation_tokens": [1]}, "alora_invocation_tokens"),
        ({"use_qalora": True}, "use_qalora"),
        ({"layer_replication": [[0, 1], [0, 2]]}, "layer_replication"),
        ({"use_dora": True}, "are incomplete"),
        ({"alpha_pattern": {"(": 1}}, "regular expressions"),
    ],
)
def test_refused_setting(pair, settings, cause):
    edit_json(pair[1] / "adapter_config.json", **settings)
    assert_refused(*pair, cause)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda tensors: {name.replace("layer.1", "layer.7"): t for name, t in tensors.items()}, "match nothing in"),
        (lambda tensors: tensors | {f"{QUERY}.lora_E": torch.ones(1)}, "query.lora_E"),
        (lambda tensors: tensors | {f"{QUERY}.lora_A.weight": torch.ones(3, WIDTH + 1)}, "is for another model"),
        (lambda tensors: tensors | {f"{QUERY}.lora_A.weight": torch.ones(2, WIDTH)}, "do not fit together"),
        (lambda tensors: {name: t for name, t in tensors.items() if "lora_B" not in name}, "are incomplete"),
        (lambda _: {}, "has no tensors"),
    ],
)
def test_refused_tensors(pair, change, cause):
    file = pair[1] / "adapter_model.safetensors"
    safetensors.torch.save_file(change(safetensors.torch.load(file.read_bytes())), file)
    assert_refused(*pair, cause)


def test_refused_names(pair, tmp_path):
    base, adapter = pair
    assert_refused(base, base, "is not a PEFT adapter")
    assert_refused(base, tmp_path / "absent", "there is no file or folder")
    assert_refused(base, adapter / "adapter_model.safetensors", "name its folder")
    assert_refused(adapter, None, "names no base model")
    edit_json(adapter / "adapter_config.json", base_model_name_or_path=str(tmp_path / "moved"))
    assert_refused(adapter, None, f"the base model of the adapter '{adapter}': there is no file or folder")
    edit_json(adapter / "adapter_config.json", base_model_name_or_path=str(adapter))
    assert_refused(adapter, None, "is an adapter too")
    (adapter / "adapter_model.safetensors").unlink()
    assert_refused(base, adapter, "expected adapter_model.safetensors")


def test_a_workflow_merges_an_adapter_or_names_what_does_not_fit(tmp_path):
    from decoders import save_decoder
    from workflows import config_for, prompt_outputs

    base = save_decoder(tmp_path / "base", "qwen2")
    projections = [f"{name}_proj" for name in "qkvo"]
    merged = save_adapter(tmp_path / "adapter", base, r=8, lora_alpha=16, target_modules=projections).merge_and_unload()
    builder = {"type": "ModelBuilder", "precision": "fp32"}
    config = config_for(tmp_path / "base", builder, model_options={"adapter_path": str(tmp_path / "adapter")})
    outputs, expected = prompt_outputs(burnish.run(config, output=tmp_path / "out")["model_path"], merged)
    assert_close(outputs[0], expected)

    save_decoder(tmp_path / "shallow", "qwen2", num_hidden_layers=1)
    with pytest.raises(burnish.Error, match=r"layers\.1\.self_attn"):
        burnish.run(config, model=tmp_path / "shallow", output=tmp_path / "other")
