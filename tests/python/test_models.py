"""Every family and head against transformers, and the ways in which checkpoints are saved."""

import burnish
import numpy as np
import onnxruntime
import pytest
import torch
import transformers
from checkpoints import (
    AUTO_CLASSES,
    FAMILIES,
    POSITIONS,
    TASKS,
    VOCABULARY,
    WIDTH,
    assert_close,
    edit_json,
    edit_tensors,
    padded_inputs,
    save_checkpoint,
)

TOKENS = ["batch_size", "sequence_length"]
OUTPUTS = {
    "feature-extraction": {"last_hidden_state": [*TOKENS, WIDTH]},
    "text-classification": {"logits": ["batch_size", 3]},
    "token-classification": {"logits": [*TOKENS, 3]},
    "question-answering": {"start_logits": TOKENS, "end_logits": TOKENS},
    "fill-mask": {"logits": [*TOKENS, VOCABULARY]},
}


def assert_matches(session, model, inputs=None):
    inputs = inputs or padded_inputs(model.config)
    feeds = {port.name: inputs[port.name] for port in session.get_inputs()}
    with torch.no_grad():
        expected = model(**{name: torch.from_numpy(array) for name, array in feeds.items()})
    for port, actual in zip(session.get_outputs(), session.run(None, feeds), strict=True):
        wanted = expected[port.name].numpy()
        # Padding with no real token in its window has no right value: each of transformers' attentions gives another.
        if model.config.model_type == "modernbert" and actual.shape[:2] == feeds["input_ids"].shape:
            assert np.isfinite(actual).all()
            actual, wanted = (each[feeds["attention_mask"] == 1] for each in (actual, wanted))
        assert_close(actual, wanted)


def reload(folder, task):
    auto_class = getattr(transformers, AUTO_CLASSES[task])
    return auto_class.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("family", FAMILIES)
def test_family_and_head(tmp_path, family, task):
    model = save_checkpoint(tmp_path / "in", family, task)
    burnish.export(tmp_path / "in", tmp_path / "out")
    names = ["input_ids", "attention_mask"] + ["token_type_ids"] * (family in ("bert", "electra", "albert"))

    for session in burnish.InferenceSession(tmp_path / "in"), onnxruntime.InferenceSession(tmp_path / "out/model.onnx"):
        inputs = [(port.name, port.type, port.shape) for port in session.get_inputs()]
        assert inputs == [(name, "tensor(int64)", TOKENS) for name in names]
        assert [(port.name, port.shape) for port in session.get_outputs()] == list(OUTPUTS[task].items())
        assert_matches(session, model)


@pytest.mark.parametrize(("family", "longest"), [("bert", POSITIONS), ("roberta", POSITIONS - 2)])
def test_whole_position_table_and_no_more(tmp_path, family, longest):
    model = save_checkpoint(tmp_path, family)
    session = burnish.InferenceSession(tmp_path)
    assert_matches(session, model, padded_inputs(model.config, longest))
    with pytest.raises(burnish.Error, match="position table"):
        session.run(None, {port.name: np.ones((1, longest + 1), np.int64) for port in session.get_inputs()})


def test_mpnet_buckets_at_every_distance(tmp_path):
    model = save_checkpoint(tmp_path, "mpnet", max_position_embeddings=160, num_hidden_layers=1)
    assert_matches(burnish.InferenceSession(tmp_path), model, padded_inputs(model.config, 150))


def test_deberta_buckets_at_every_distance_and_past_them(tmp_path):
    settings = {"position_buckets": 256, "max_relative_positions": -1, "max_position_embeddings": 512}
    model = save_checkpoint(tmp_path, "deberta-v2", num_hidden_layers=1, **settings)
    assert_matches(burnish.InferenceSession(tmp_path), model, padded_inputs(model.config, 530))


@pytest.mark.parametrize(
    ("family", "settings"),
    [("modernbert", {"classifier_pooling": "mean"}), ("deberta-v2", {"pooler_hidden_act": "tanh"})],
)
def test_setting_of_a_classifier(tmp_path, family, settings):
    model = save_checkpoint(tmp_path, family, "text-classification", **settings)
    assert_matches(burnish.InferenceSession(tmp_path), model)


def test_modernbert_config_of_transformers_4(tmp_path):
    model = save_checkpoint(tmp_path, "modernbert")
    old = {"global_rope_theta": 500.0, "local_rope_theta": 30.0, "global_attn_every_n_layers": 2}
    edit_json(
        tmp_path / "config.json", rope_parameters=None, layer_types=None, position_embedding_type="absolute", **old
    )
    assert_matches(burnish.InferenceSession(tmp_path), model)


def test_a_head_is_not_taken_for_another_of_the_same_name(tmp_path):
    save_checkpoint(tmp_path, "modernbert", "token-classification", num_labels=2)
    with pytest.raises(burnish.Error, match="its classifier is that of ModernBertForTokenClassification"):
        burnish.InferenceSession(tmp_path, task="question-answering")


@pytest.mark.parametrize("precision", ["fp32", "int8", "int4"])
def test_layers_that_share_weights_store_them_once(tmp_path, precision):
    sizes = {"hidden_size": 192, "intermediate_size": 768, "num_hidden_layers": 12}
    save_checkpoint(tmp_path / "in", "albert", **sizes)
    burnish.optimize(tmp_path / "in", tmp_path / "out", precision=precision, no_check=True)
    most = (tmp_path / "in/model.safetensors").stat().st_size * (1.1 if precision == "fp32" else 0.45)
    assert all((tmp_path / "out" / name).stat().st_size < most for name in ("model.onnx", "model.burnish"))


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("roberta", {"pad_token_id": 4}),
        ("mpnet", {"pad_token_id": 4}),
        ("electra", {"embedding_size": WIDTH}),
        ("albert", {"num_hidden_layers": 5, "num_hidden_groups": 2, "inner_group_num": 2, "hidden_act": "relu"}),
        ("deberta-v2", {"position_buckets": -1, "max_relative_positions": 4, "norm_rel_ebd": "none"}),
        ("deberta-v2", {"position_buckets": 7, "share_att_key": False, "legacy": False}),
        ("deberta-v2", {"pos_att_type": ["c2p"], "conv_kernel_size": 3, "conv_act": "gelu", "conv_groups": 2}),
        (
            "deberta-v2",
            {"pos_att_type": "p2c", "position_biased_input": True, "type_vocab_size": 2, "embedding_size": 10},
        ),
        ("deberta-v2", {"relative_attention": False}),
        ("modernbert", {"norm_bias": True, "attention_bias": True, "mlp_bias": True, "classifier_bias": True}),
        ("modernbert", {"decoder_bias": False, "tie_word_embeddings": False, "classifier_activation": "silu"}),
        ("modernbert", {"layer_types": ["sliding_attention", "full_attention"], "hidden_activation": "relu"}),
        *((family, {"tie_word_embeddings": False}) for family in ("bert", "distilbert", "roberta", "electra")),
        *(
            ("bert", {"hidden_act": name})
            for name in ("gelu_fast", "gelu_pytorch_tanh", "swish", "leaky_relu", "tanh", "sigmoid", "linear")
        ),
    ],
    ids=str,
)
def test_setting(tmp_path, family, settings):
    model = save_checkpoint(tmp_path, family, "fill-mask", **settings)
    assert_matches(burnish.InferenceSession(tmp_path), model)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("family", ["roberta", "mpnet"])
def test_shards_of_each_type(tmp_path, family, dtype):
    model = save_checkpoint(tmp_path / "whole", family, "fill-mask").to(dtype)
    folder = tmp_path / "模型 é"
    model.save_pretrained(folder, max_shard_size="8KB")
    assert len(list(folder.glob("*.safetensors"))) > 2
    assert_matches(burnish.InferenceSession(folder), model.float())


def old_norm_names(tensors):
    return {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): t for name, t in tensors.items()
    }


def without_prefix(tensors):
    return {name.removeprefix("bert."): tensor for name, tensor in tensors.items()}


def with_buffers_and_other_heads(tensors):
    others = ["bert.pooler.dense.bias", "cls.seq_relationship.weight", "classifier.bias", "qa_outputs.weight"]
    buffers = {"bert.embeddings.position_ids": torch.arange(POSITIONS)[None]}
    return tensors | buffers | {name: torch.ones(2) for name in others}


def with_tied_copies(tensors):
    return tensors | {
        "cls.predictions.decoder.weight": tensors["bert.embeddings.word_embeddings.weight"].clone(),
        "cls.predictions.decoder.bias": tensors["cls.predictions.bias"].clone(),
    }


def with_only_the_tied_copies(tensors):
    originals = ["bert.embeddings.word_embeddings.weight", "cls.predictions.bias"]
    return {name: tensor for name, tensor in with_tied_copies(tensors).items() if name not in originals}


@pytest.mark.parametrize(
    "change",
    [old_norm_names, without_prefix, with_buffers_and_other_heads, with_tied_copies, with_only_the_tied_copies],
)
def test_spelling_of_tensors(tmp_path, change):
    model = save_checkpoint(tmp_path, "bert", "fill-mask")
    edit_tensors(tmp_path, change)
    assert_matches(burnish.InferenceSession(tmp_path), model)


def test_tied_copy_that_differs_is_used_as_stored(tmp_path):
    save_checkpoint(tmp_path, "bert", "fill-mask", tie_word_embeddings=False)
    edit_json(tmp_path / "config.json", tie_word_embeddings=True)
    assert_matches(burnish.InferenceSession(tmp_path), reload(tmp_path, "fill-mask"))


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("family", ["bert", "distilbert", "electra"])
def test_task_is_found_from_the_tensors(tmp_path, family, task):
    model = save_checkpoint(tmp_path, family, task)
    edit_json(tmp_path / "config.json", architectures=None)
    session = burnish.InferenceSession(tmp_path)
    assert {port.name: port.shape for port in session.get_outputs()} == OUTPUTS[task]
    assert_matches(session, model)


@pytest.mark.parametrize("task", TASKS[1:])
@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta", "electra"])
def test_features_of_a_checkpoint_with_a_head(tmp_path, family, task):
    model = save_checkpoint(tmp_path, family, task)
    assert_matches(burnish.InferenceSession(tmp_path, task="feature-extraction"), model.base_model)


@pytest.mark.parametrize("family", ["bert", "electra"])
def test_pretraining_checkpoint_gives_features(tmp_path, family):
    model = transformers.AutoModelForPreTraining.from_config(save_checkpoint(tmp_path, family).config).eval()
    model.save_pretrained(tmp_path)
    assert_matches(burnish.InferenceSession(tmp_path), model.base_model)


@pytest.mark.parametrize(
    ("synonym", "task"),
    [("default", "feature-extraction"), ("sequence-classification", "text-classification"), ("masked-lm", "fill-mask")],
)
def test_task_synonym(tmp_path, synonym, task):
    model = save_checkpoint(tmp_path, "bert", task)
    assert_matches(burnish.InferenceSession(tmp_path, task=synonym), model)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model_id", "task"),
    [
        ("google-bert/bert-base-uncased", "fill-mask"),
        ("dslim/bert-base-NER", "token-classification"),
        ("cross-encoder/ms-marco-MiniLM-L6-v2", "text-classification"),
        ("distilbert/distilbert-base-uncased-finetuned-sst-2-english", "text-classification"),
        ("distilbert/distilbert-base-cased-distilled-squad", "question-answering"),
        ("FacebookAI/roberta-base", "fill-mask"),
        ("FacebookAI/xlm-roberta-base", "fill-mask"),
    ],
)
def test_real_checkpoint(model_id, task):
    tokenizer = transformers.AutoTokenizer.from_pretrained(model_id)
    questions, passages = ["Where does Zoë live?", "Why?"], ["Zoë moved from Oslo to São Paulo in 1998.", "Because."]
    inputs = {name: np.array(rows) for name, rows in tokenizer(questions, passages, padding=True).items()}
    assert_matches(burnish.InferenceSession(model_id), reload(model_id, task), inputs)
