"""The families of images and sound against transformers, on the engine and as ONNX files."""

import burnish
import numpy as np
import onnxruntime
import pytest
from checkpoints import assert_close, edit_json, edit_tensors
from media_models import answers, make_tokenizer, save_media_model

STABLE = {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True}
CLIP_OUTPUTS = "logits_per_image logits_per_text text_embeds image_embeds"
MODELS = [
    ("ViTModel", {"qkv_bias": False, "image_size": [22, 16], "patch_size": [5, 4]}, "last_hidden_state"),
    ("ViTForImageClassification", {"hidden_act": "relu", "num_channels": 1}, "logits"),
    ("Dinov2Model", {"use_swiglu_ffn": True}, "last_hidden_state"),
    ("Dinov2ForImageClassification", {}, "logits"),
    ("ResNetModel", {"layer_type": "basic", "downsample_in_first_stage": True}, "last_hidden_state"),
    ("ResNetModel", {"downsample_in_bottleneck": True, "hidden_act": "silu"}, "last_hidden_state"),
    ("ResNetForImageClassification", {}, "logits"),
    ("CLIPModel", {}, CLIP_OUTPUTS),
    ("CLIPForImageClassification", {}, "logits"),
    ("CLIPTextModel", {}, "last_hidden_state pooler_output"),
    ("CLIPTextModelWithProjection", {}, "text_embeds last_hidden_state"),
    ("CLIPVisionModel", {}, "last_hidden_state pooler_output"),
    ("CLIPVisionModelWithProjection", {}, "image_embeds last_hidden_state"),
    ("Wav2Vec2Model", {"num_conv_pos_embeddings": 5, "feat_extract_activation": "relu"}, "last_hidden_state"),
    ("Wav2Vec2Model", {"feat_extract_norm": "layer"}, "last_hidden_state"),
    ("Wav2Vec2ForCTC", {}, "logits"),
    ("Wav2Vec2ForCTC", STABLE, "logits"),
    ("Wav2Vec2ForSequenceClassification", {"use_weighted_layer_sum": True}, "logits"),
    ("Wav2Vec2ForSequenceClassification", STABLE, "logits"),
    ("Wav2Vec2ForSequenceClassification", {**STABLE, "use_weighted_layer_sum": True}, "logits"),
]


def calls_for(session, config):
    """Free sides are smaller than DINOv2's table of positions, equal to it, and larger."""
    random = np.random.default_rng(0)
    texts = make_tokenizer(None, "clip")(["a cat", "two dogs on a mat", "x"], padding=True, return_tensors="np")
    for rows, height, width, length in (2, 17, 23, 1500), (1, 30, 30, 340), (4, 52, 35, 2111):
        sizes = {"batch_size": rows, "height": height, "width": width, "sequence_length": length}
        call = {
            port.name: texts[port.name]
            if port.name in texts
            else random.standard_normal([sizes.get(size, size) for size in port.shape], np.float32)
            for port in session.get_inputs()
        }
        yield call
    if getattr(config, "feat_extract_norm", "") == "layer":
        # The middle two end just at a frame, and one sample before it.
        yield {**call, "attention_mask": (np.arange(length) < np.c_[[length, 820, 819, 400]]).astype(np.int64)}


def assert_matches(session, model):
    for call in calls_for(session, model.config):
        expected = answers(model, call)
        for port, actual in zip(session.get_outputs(), session.run(None, call), strict=True):
            assert_close(actual, expected[port.name])


@pytest.mark.parametrize(("name", "settings", "outputs"), MODELS, ids=lambda value: str(value)[:35])
def test_class(tmp_path, name, settings, outputs):
    model = save_media_model(tmp_path / "in", name, **settings)
    assert burnish.export(tmp_path / "in", tmp_path / "out")["ok"]
    inputs = ["input_ids", "pixel_values", "attention_mask"] if name == "CLIPModel" else [model.main_input_name]
    for session in burnish.InferenceSession(tmp_path / "in"), onnxruntime.InferenceSession(tmp_path / "out/model.onnx"):
        assert [port.name for port in session.get_inputs()] == inputs
        assert [port.name for port in session.get_outputs()] == outputs.split()
        assert_matches(session, model)


def test_an_engine_file_keeps_the_optional_mask(tmp_path):
    model = save_media_model(tmp_path / "in", "Wav2Vec2ForCTC", **STABLE)
    assert burnish.compile(tmp_path / "in", tmp_path / "out")["ok"]
    session = burnish.InferenceSession(tmp_path / "out")
    assert_matches(session, model)
    with pytest.raises(burnish.Error, match="900"):
        session.run(None, {"input_values": np.ones((1, 800), np.float32), "attention_mask": np.ones((1, 900), int)})


def test_weight_norm_in_either_spelling(tmp_path):
    model = save_media_model(tmp_path, "Wav2Vec2ForCTC")
    spellings = {"parametrizations.weight.original0": "weight_g", "parametrizations.weight.original1": "weight_v"}
    for pairs in spellings.items(), [pair[::-1] for pair in spellings.items()]:
        for old, new in pairs:
            edit_tensors(tmp_path, lambda all, old=old, new=new: {name.replace(old, new): all[name] for name in all})
        assert_matches(burnish.InferenceSession(tmp_path), model)


def test_clip_as_it_was_first_published(tmp_path):
    model = save_media_model(tmp_path, "CLIPModel")
    text = {**model.config.text_config.to_dict(), "eos_token_id": 2}
    edit_json(tmp_path / "config.json", text_config={"num_attention_heads": 1}, text_config_dict=text)
    buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
    assert len(buffers) == 2
    edit_tensors(tmp_path, lambda tensors: {**tensors, **buffers})
    assert_matches(burnish.InferenceSession(tmp_path), model)


@pytest.mark.parametrize(
    "name",
    ["ViTForMaskedImageModeling", "ResNetForImageClassification", "Wav2Vec2ForPreTraining", "Wav2Vec2ForXVector"],
)
def test_features_without_the_head(tmp_path, name):
    model = save_media_model(tmp_path / "in", name)
    burnish.compile(tmp_path / "in", tmp_path / "out", task="feature-extraction", no_check=True)
    assert_matches(burnish.InferenceSession(tmp_path / "out"), model.base_model)


@pytest.mark.parametrize(
    ("name", "changes", "task", "words"),
    [
        ("ViTModel", {}, "image-classification", "no head for image-classification"),
        ("ViTModel", {}, "fill-mask", "supported: feature-extraction, image-classification"),
        ("ViTModel", {"image_size": 25}, None, r"position_embeddings' has the shape \[1, 17, 24\]"),
        ("ViTModel", {"patch_size": 21}, None, "patch_size = 21 is not supported"),
        ("ViTModel", {"num_hidden_layers": 1}, None, "does not use: 'encoder.layer.1"),
        ("ResNetModel", {"depths": [2, 1]}, None, "one for each of hidden_sizes"),
        ("Wav2Vec2ForCTC", {"add_adapter": True}, None, "add_adapter = true is not supported"),
        ("Wav2Vec2ForCTC", {"feat_extract_norm": "batch"}, None, "supported: group, layer"),
        ("Wav2Vec2ForXVector", {}, None, "the head of Wav2Vec2ForXVector is not supported"),
    ],
)
def test_refusal(tmp_path, name, changes, task, words):
    save_media_model(tmp_path / "in", name)
    edit_json(tmp_path / "in/config.json", **changes)
    with pytest.raises(burnish.Error, match=words):
        burnish.export(tmp_path / "in", tmp_path / "out", task=task)
    assert not (tmp_path / "out").exists()
