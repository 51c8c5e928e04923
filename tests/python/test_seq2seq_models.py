"""Every encoder-decoder against transformers: the encoder, the first step and cached steps."""

import burnish
import numpy as np
import pytest
import torch
import transformers
from checkpoints import assert_close, edit_json, edit_tensors
from seq2seq import (
    FAMILIES,
    ONNXRUNTIME,
    PARTS,
    POSITIONS,
    VOCABULARY,
    WIDTH,
    assert_matches,
    call,
    encoder_inputs,
    save_seq2seq,
)


def reload(folder):
    config = transformers.AutoConfig.from_pretrained(folder)
    kind = (
        transformers.AutoModelForSpeechSeq2Seq if config.model_type == "whisper" else transformers.AutoModelForSeq2SeqLM
    )
    return kind.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")


def ports(listed):
    return [(port.name, port.shape) for port in listed]


@pytest.mark.parametrize("family", FAMILIES)
def test_family_on_both_runtimes(tmp_path, family):
    save_seq2seq(tmp_path, family)
    model = reload(tmp_path)
    assert_matches(tmp_path, model)
    assert_matches(tmp_path, model, **ONNXRUNTIME)


def test_names_and_axes_are_optimums(tmp_path):
    save_seq2seq(tmp_path, "t5", num_decoder_layers=1)
    encoder, first, later = (burnish.InferenceSession(tmp_path, part=part) for part in PARTS)
    source, target = ["batch_size", "encoder_sequence_length"], ["batch_size", "decoder_sequence_length"]

    def caches(prefix, side, length):
        return [(f"{prefix}.0.{side}.{kind}", ["batch_size", 3, length, 10]) for kind in ("key", "value")]

    assert ports(encoder.get_inputs()) == [("input_ids", source), ("attention_mask", source)]
    assert ports(encoder.get_outputs()) == [("last_hidden_state", [*source, WIDTH])]
    tokens = [("input_ids", target), ("encoder_attention_mask", source)]
    assert ports(first.get_inputs()) == [*tokens, ("encoder_hidden_states", [*source, WIDTH])]
    assert ports(first.get_outputs()) == [
        ("logits", [*target, VOCABULARY]),
        *caches("present", "decoder", target[1]),
        *caches("present", "encoder", source[1]),
    ]
    assert ports(later.get_inputs()) == [
        *tokens,
        *caches("past_key_values", "decoder", "past_decoder_sequence_length"),
        *caches("past_key_values", "encoder", source[1]),
    ]
    assert [port.name for port in later.get_outputs()] == ["logits", "present.0.decoder.key", "present.0.decoder.value"]


def test_a_task_without_past_has_no_caches(tmp_path):
    save_seq2seq(tmp_path, "bart")
    decoder = burnish.InferenceSession(tmp_path, part="decoder_model", task="text2text-generation")
    assert [port.name for port in decoder.get_outputs()] == ["logits"]
    with pytest.raises(burnish.Error, match=r"encoder_model, decoder_model$"):
        burnish.InferenceSession(tmp_path, part="decoder_with_past_model", task="text2text-generation")


@pytest.mark.parametrize(("buckets", "reach"), [(12, 20), (32, 128)])
def test_t5_buckets_at_every_distance(tmp_path, buckets, reach):
    settings = {"relative_attention_num_buckets": buckets, "relative_attention_max_distance": reach}
    model = save_seq2seq(tmp_path, "t5", num_layers=1, num_decoder_layers=1, **settings)
    assert_matches(tmp_path, model, steps=(reach + 2, 1, 3), inputs=encoder_inputs(model.config, reach + 5))


@pytest.mark.parametrize("family", ["bart", "marian", "whisper"])
def test_whole_position_table_and_no_more(tmp_path, family):
    model = save_seq2seq(tmp_path, family)
    assert_matches(tmp_path, model, steps=(POSITIONS - 1, 1), inputs=encoder_inputs(model.config, POSITIONS))
    too_long = {
        "input_ids": np.ones((1, POSITIONS + 1), np.int64),
        "encoder_attention_mask": np.ones((1, 2), np.int64),
        "encoder_hidden_states": np.ones((1, 2, WIDTH), np.float32),
    }
    with pytest.raises(burnish.Error, match="position table"):
        call(burnish.InferenceSession(tmp_path, part="decoder_model"), too_long)


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("t5", {"feed_forward_proj": "gated-silu"}),
        ("t5", {"feed_forward_proj": "gelu"}),
        ("bart", {"scale_embedding": False, "activation_function": "relu"}),
        ("whisper", {"scale_embedding": True}),
        ("marian", {"share_encoder_decoder_embeddings": False, "decoder_vocab_size": VOCABULARY + 9}),
        ("marian", {"d_model": 27, "decoder_attention_heads": 3}),
        *((family, {"tie_word_embeddings": False}) for family in ("bart", "marian", "whisper")),
    ],
    ids=str,
)
def test_setting(tmp_path, family, settings):
    assert_matches(tmp_path, save_seq2seq(tmp_path, family, **settings))


def test_t5_config_as_transformers_4_wrote_it(tmp_path):
    model = save_seq2seq(tmp_path, "flan-t5")
    absent = dict.fromkeys(("scale_decoder_outputs", "dense_act_fn", "is_gated_act"))
    edit_json(tmp_path / "config.json", tie_word_embeddings=False, **absent)
    assert_matches(tmp_path, model)


@pytest.mark.parametrize("stored", [["encoder.embed_tokens"], ["decoder.embed_tokens", "shared", "lm_head"]], ids=str)
def test_any_copies_of_a_tied_table(tmp_path, stored):
    model = save_seq2seq(tmp_path, "t5")
    copies = {f"{name}.weight": model.shared.weight.detach().clone() for name in stored}
    unread = {"decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight": torch.ones(12, 3)}
    edit_tensors(tmp_path, lambda tensors: {**tensors, "shared.weight": None, **copies, **unread})
    assert_matches(tmp_path, model)


def test_marian_reads_the_positions_that_it_has_stored(tmp_path):
    save_seq2seq(tmp_path, "marian")
    tables = {f"model.{side}.embed_positions.weight": torch.randn(POSITIONS, WIDTH) for side in ("encoder", "decoder")}
    edit_tensors(tmp_path, lambda tensors: tensors | tables)
    assert_matches(tmp_path, reload(tmp_path))


def test_bart_saved_with_no_head(tmp_path):
    save_seq2seq(tmp_path, "bart").model.save_pretrained(tmp_path)
    assert_matches(tmp_path, reload(tmp_path))


def test_t5_encoder_alone_gives_features(tmp_path):
    model = save_seq2seq(tmp_path / "whole", "flan-t5")
    transformers.T5EncoderModel.from_pretrained(tmp_path / "whole").save_pretrained(tmp_path / "alone")
    inputs = encoder_inputs(model.config)
    with torch.no_grad():
        expected = model.encoder(**{name: torch.from_numpy(array) for name, array in inputs.items()})
    for folder, task in ("whole", "feature-extraction"), ("alone", "auto"):
        [actual] = burnish.InferenceSession(tmp_path / folder, task=task).run(None, inputs)
        assert_close(actual, expected.last_hidden_state.numpy())


@pytest.mark.parametrize(
    ("family", "settings", "message"),
    [
        ("t5", {"feed_forward_proj": "gated-mish", "dense_act_fn": None}, "feed_forward_proj"),
        ("t5", {"relative_attention_max_distance": 6}, "relative_attention_max_distance"),
        ("t5", {"num_decoder_layers": 2}, "does not use: 'decoder.block.2"),
        ("bart", {"decoder_attention_heads": 5}, "a divisor of d_model"),
        ("bart", {"tie_word_embeddings": False}, "lacks the tensor 'lm_head.weight'"),
        ("bart", {"architectures": ["BartForSequenceClassification"]}, "head of BartForSequenceClassification"),
        ("whisper", {"num_mel_bins": 80}, "conv1.weight' has the shape"),
    ],
    ids=str,
)
def test_refusal(tmp_path, family, settings, message):
    save_seq2seq(tmp_path, family)
    edit_json(tmp_path / "config.json", **settings)
    with pytest.raises(burnish.Error, match=message):
        burnish.InferenceSession(tmp_path, part="encoder_model")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["google-t5/t5-small", "google/flan-t5-small", "openai/whisper-tiny"])
def test_real_checkpoint(name):
    model = reload(name)
    inputs = None
    if model.config.model_type == "whisper":
        inputs = {"input_features": np.random.default_rng(0).normal(size=(1, 80, 3000)).astype(np.float32)}
    assert_matches(name, model, inputs=inputs)
