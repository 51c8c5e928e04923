"""Every decoder family and task against transformers, on the engine and, once exported, on ONNX Runtime."""

import json
import re

import burnish
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import transformers
from checkpoints import assert_close, edit_json, edit_tensors
from decoders import CONTEXT, EOS, FAMILIES, PAD, VOCABULARY, WIDTH, WINDOW, auto_class, save_decoder

TOKENS = ["batch_size", "sequence_length"]
TOTAL = "past_sequence_length + sequence_length"
# Each run is a prompt and then cached steps. The first grows past the window, and the second starts past it.
RUNS = [(WINDOW - 2, 1, 1, 1, 1), (2 * WINDOW + 1, 1, 3)]


def exported(folder, **arguments):
    output = folder.with_name(folder.name + "-onnx")
    burnish.export(folder, output, no_check=True, **arguments)
    return output / "model.onnx"


def both_runtimes(folder, **arguments):
    return burnish.InferenceSession(folder, **arguments), onnxruntime.InferenceSession(exported(folder, **arguments))


def reload(folder, task="text-generation"):
    return auto_class(task).from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")


def prompts(length, vocabulary=VOCABULARY):
    """Three rows: full, padded on the left, and padded on the right."""
    mask = np.ones((3, length), np.int64)
    mask[1, : length // 2] = 0
    mask[2, length - length // 3 :] = 0
    ids = np.random.default_rng(length).integers(4, vocabulary, mask.shape)
    return {"input_ids": np.where(mask, ids, PAD), "attention_mask": mask}


def steps(lengths, vocabulary=VOCABULARY):
    """The inputs, but for the caches, of a prompt and of the calls that follow it."""
    ids, mask = prompts(lengths[0], vocabulary).values()
    for step, length in enumerate(lengths):
        if step > 0:
            ids = np.random.default_rng(step).integers(4, vocabulary, (len(mask), length))
            mask = np.concatenate([mask, np.ones_like(ids)], axis=1)
        yield {"input_ids": ids, "attention_mask": mask, "position_ids": (mask.cumsum(1) - 1).clip(0)[:, -length:]}


def call(model, feeds, **arguments):
    with torch.no_grad():
        return model(**{name: torch.from_numpy(array) for name, array in feeds.items()}, **arguments)


def run_steps(session, calls):
    """Yields the outputs of each call, whose caches go to the next."""
    pasts = [port for port in session.get_inputs() if port.name.startswith("past_key_values")]
    caches = None
    for feeds in calls:
        caches = caches or [np.zeros((len(feeds["input_ids"]), p.shape[1], 0, p.shape[3]), np.float32) for p in pasts]
        first, *caches = session.run(None, feeds | {port.name: c for port, c in zip(pasts, caches, strict=True)})
        yield first, caches


def assert_decodes(sessions, model, runs=RUNS):
    for lengths in runs:
        calls = list(steps(lengths, model.config.get_text_config().vocab_size))
        cache = transformers.DynamicCache()  # With no config, it keeps what has left a window.
        expected = [call(model, feeds, cache=cache, use_cache=True)[0].numpy() for feeds in calls]
        stored = [tensor.numpy() for layer in cache.layers for tensor in (layer.keys, layer.values)]
        for session in sessions:
            results = list(run_steps(session, calls))
            for feeds, (actual, _), wanted in zip(calls, results, expected, strict=True):
                real = feeds["attention_mask"][:, -actual.shape[1] :] == 1
                assert np.isfinite(actual).all()
                assert_close(actual[real], wanted[real])
            real = calls[-1]["attention_mask"] == 1
            for actual, wanted in zip(results[-1][1], stored, strict=True):
                assert_close(actual.swapaxes(1, 2)[real], wanted.swapaxes(1, 2)[real])


def assert_engine_decodes(folder, model=None):
    assert_decodes([burnish.InferenceSession(folder)], model or reload(folder), RUNS[1:])


def assert_matches(sessions, model, feeds):
    expected = call(model, feeds)[0].numpy()
    real = feeds["attention_mask"] == 1 if expected.ndim == 3 else slice(None)
    for session in sessions:
        assert [(port.name, port.shape) for port in session.get_inputs()] == [(name, TOKENS) for name in feeds]
        [actual] = session.run(None, feeds)
        assert_close(actual[real], expected[real])


def assert_refused(folder, cause, **arguments):
    with pytest.raises(burnish.Error, match=re.escape(cause)):
        burnish.InferenceSession(folder, **arguments)


def set_settings(folder, **settings):
    """Unlike `edit_json`, writes None as null."""
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


@pytest.mark.parametrize("family", FAMILIES)
def test_generation_with_past(tmp_path, family):
    model = save_decoder(tmp_path / "in", family)
    assert_decodes(both_runtimes(tmp_path / "in"), model)


@pytest.mark.parametrize("family", FAMILIES)
def test_other_tasks(tmp_path, family):
    model = save_decoder(tmp_path / "lm", family)
    assert_matches(both_runtimes(tmp_path / "lm", task="text-generation"), model, next(steps([11])))
    assert_matches(both_runtimes(tmp_path / "lm", task="feature-extraction"), model.base_model, prompts(11))
    classifier = save_decoder(tmp_path / "classifier", family, "text-classification")
    assert_matches(both_runtimes(tmp_path / "classifier"), classifier, prompts(11))


@pytest.mark.parametrize("family", ["gpt2", "gpt_neox", "qwen3", "gemma3", "opt"])
def test_checkpoint_with_no_head(tmp_path, family):
    model = save_decoder(tmp_path, family, "feature-extraction")
    assert_matches([burnish.InferenceSession(tmp_path)], model, prompts(11))
    assert_decodes([burnish.InferenceSession(tmp_path, task="feature-extraction-with-past")], model, RUNS[1:])


def test_names_and_shapes_follow_head_dim(tmp_path):
    save_decoder(tmp_path / "in", "qwen3", hidden_size=16, head_dim=8, num_hidden_layers=1)
    for session in both_runtimes(tmp_path / "in"):
        assert [(port.name, port.shape) for port in session.get_inputs()] == [
            ("input_ids", TOKENS),
            ("attention_mask", ["batch_size", TOTAL]),
            ("position_ids", TOKENS),
            ("past_key_values.0.key", ["batch_size", 2, "past_sequence_length", 8]),
            ("past_key_values.0.value", ["batch_size", 2, "past_sequence_length", 8]),
        ]
        assert [(port.name, port.shape) for port in session.get_outputs()] == [
            ("logits", [*TOKENS, VOCABULARY]),
            ("present.0.key", ["batch_size", 2, TOTAL, 8]),
            ("present.0.value", ["batch_size", 2, TOTAL, 8]),
        ]


@pytest.mark.parametrize("family", ["gpt2", "opt", "llama"])
def test_left_padding_changes_nothing(tmp_path, family):
    save_decoder(tmp_path / "in", family)

    def calls(ids, mask):
        ids, mask = np.array(ids), np.array(mask)
        for start, end in (0, -2), (-2, -1), (-1, None):
            positions = (mask.cumsum(1) - 1)[:, start:end]
            yield {"input_ids": ids[:, start:end], "attention_mask": mask[:, :end], "position_ids": positions}

    for session in both_runtimes(tmp_path / "in"):
        padded = run_steps(session, calls([[0, 0, 5, 6, 7, 8], [3, 4, 5, 6, 7, 8]], [[0, 0, 1, 1, 1, 1], [1] * 6]))
        for (batch, _), (alone, _) in zip(padded, run_steps(session, calls([[5, 6, 7, 8]], [[1] * 4])), strict=True):
            assert_close(batch[0, -alone.shape[1] :], alone[0])


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True, "n_inner": None, "tie_word_embeddings": False}),
        ("gpt2", {"scale_attn_weights": False, "activation_function": "relu"}),
        ("gpt_neox", {"use_parallel_residual": False, "attention_bias": False, "tie_word_embeddings": True}),
        ("gpt_neox", {"rotary_pct": 0.4}),
        ("stablelm", {"use_parallel_residual": True, "qk_layernorm": True, "use_qkv_bias": False}),
        ("llama", {"attention_bias": True, "mlp_bias": True, "num_key_value_heads": 1, "tie_word_embeddings": False}),
        ("mistral", {"sliding_window": None, "head_dim": 6}),
        ("mistral", {"sliding_window": 1}),
        ("qwen2", {"use_sliding_window": False}),
        ("qwen3", {"layer_types": ["sliding_attention", "full_attention"], "attention_bias": True}),
        ("gemma2", {"attn_logit_softcapping": None, "final_logit_softcapping": None, "attention_bias": True}),
        ("gemma3_text", {"attn_logit_softcapping": 2.0, "final_logit_softcapping": 3.0}),
        ("gemma3", {"final_logit_softcapping": 3.0, "tie_word_embeddings": False}),
        ("opt", {"do_layer_norm_before": False, "word_embed_proj_dim": 12}),
        ("opt", {"enable_bias": False, "layer_norm_elementwise_affine": False}),
        ("opt", {"_remove_final_layer_norm": True, "tie_word_embeddings": False}),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else value,
)
def test_setting(tmp_path, family, settings):
    assert_engine_decodes(tmp_path, save_decoder(tmp_path, family, **settings))


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("gpt_neox", {"rotary_pct": 0.75, "rotary_emb_base": 40}),
        ("gpt_neox", {}),
        ("stablelm", {"partial_rotary_factor": 0.75, "rope_theta": 40}),
        ("stablelm", {}),
        ("mistral", {"layer_types": ["full_attention", "sliding_attention"], "head_dim": 8}),
        ("qwen2", {"rope_theta": 40}),
        ("gemma2", {"hidden_act": "relu", "hidden_activation": None}),
        ("gemma3_text", {"sliding_window_pattern": 2}),
        ("gemma3_text", {"rope_theta": 40, "rope_local_base_freq": 7}),
        (
            "gemma3_text",
            {"sliding_window_pattern": 2, "rope_theta": 40, "rope_scaling": {"rope_type": "linear", "factor": 8.0}},
        ),
        ("phi3", {"rope_theta": 40, "auto_map": {"AutoModelForCausalLM": "modeling_phi3.Phi3ForCausalLM"}}),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else value,
)
def test_config_of_transformers_4(tmp_path, family, settings):
    save_decoder(tmp_path, family)
    newer = ["rope_parameters", "layer_types", "partial_rotary_factor", "sliding_window_pattern"]
    edit_json(tmp_path / "config.json", **dict.fromkeys(newer) | settings)
    assert_engine_decodes(tmp_path)


TRAINED = 24
_LONG = {"short_factor": [1.0, 1.1, 1.5, 2.0], "long_factor": [1.2, 2.0, 3.0, 7.0]}
_TRAINED = {"original_max_position_embeddings": TRAINED}
SCALINGS = {
    "linear": ("llama", "linear", {"factor": 3.0}, {}),
    "dynamic": ("llama", "dynamic", {"factor": 3.0}, {"max_position_embeddings": TRAINED}),
    "dynamic-partial": ("stablelm", "dynamic", {"factor": 2.0}, {"max_position_embeddings": TRAINED}),
    "yarn": ("qwen3", "yarn", {"factor": 4.0, **_TRAINED}, {}),
    "yarn-untruncated": ("llama", "yarn", {"factor": 4.0, "truncate": False, "beta_fast": 8, "beta_slow": 2}, {}),
    "yarn-mscale": ("llama", "yarn", {"factor": 4.0, "mscale": 2.0, "mscale_all_dim": 0.5, **_TRAINED}, {}),
    "yarn-gain": ("llama", "yarn", {"factor": None, "attention_factor": 0.8, **_TRAINED}, {}),
    "llama3": ("llama", "llama3", {"factor": 8.0, "low_freq_factor": 0.5, "high_freq_factor": 3.0, **_TRAINED}, {}),
    "longrope": ("mistral", "longrope", {"factor": 2.0, **_LONG, **_TRAINED}, {}),
    **{f"phi3-{name}": ("phi3", name, _LONG, _TRAINED) for name in ("longrope", "su", "yarn")},
}


@pytest.mark.parametrize("release", [4, 5])
@pytest.mark.parametrize("case", SCALINGS)
def test_rotary_scaling(tmp_path, case, release):
    family, kind, parameters, settings = SCALINGS[case]
    folder = tmp_path / "in"
    save_decoder(folder, family)
    share = {"partial_rotary_factor": 0.75 if family == "stablelm" else 1.0}
    edit_json(folder / "config.json", rope_parameters=None, partial_rotary_factor=None, **settings)
    if release == 4:
        set_settings(folder, rope_theta=70.0, rope_scaling={"type": kind, **parameters}, **share)
    else:
        set_settings(folder, rope_parameters={"rope_type": kind, "rope_theta": 70.0, **parameters, **share})
    sessions = both_runtimes(folder) if release == 5 else [burnish.InferenceSession(folder)]
    assert_decodes(sessions, reload(folder), [(TRAINED - 1, 1, 1, 1), (TRAINED + 9, 1)])


def test_far_positions_need_no_table(tmp_path):
    scaling = {
        "factor": 32.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 8192,
    }
    parameters = {"rope_type": "llama3", "rope_theta": 500000.0, **scaling}
    model = save_decoder(tmp_path / "in", max_position_embeddings=131072, rope_parameters=parameters)
    feeds = next(steps([8]))
    feeds["position_ids"] *= 18_000
    assert_matches(both_runtimes(tmp_path / "in", task="text-generation"), model, feeds)
    assert (tmp_path / "in-onnx/model.onnx").stat().st_size < 1.5 * (tmp_path / "in/model.safetensors").stat().st_size


@pytest.mark.parametrize("family", ["gpt2", "opt", "llama"])
def test_whole_context_and_no_more(tmp_path, family):
    model = save_decoder(tmp_path, family)
    session = burnish.InferenceSession(tmp_path)
    assert_decodes([session], model, [(CONTEXT - 1, 1)])
    for lengths in [CONTEXT + 1], [CONTEXT, 1]:
        with pytest.raises(burnish.Error, match="the model's context"):
            list(run_steps(session, steps(lengths)))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("family", ["gpt2", "gpt_neox", "phi3", "gemma2"])
def test_shards_of_each_type(tmp_path, family, dtype):
    save_decoder(tmp_path / "whole", family).to(dtype).save_pretrained(tmp_path / "shards", max_shard_size="16KB")
    assert len(list(tmp_path.glob("shards/*.safetensors"))) > 2
    assert_engine_decodes(tmp_path / "shards")


def with_buffers(*names):
    buffers = {name.format(layer): torch.ones(2, dtype=torch.bool) for name in names for layer in range(2)}
    return lambda tensors: tensors | buffers


def renamed(*pairs):
    def rename(name):
        return next((new + name.removeprefix(old) for old, new in pairs if name.startswith(old)), name)

    return lambda tensors: {rename(name): tensor for name, tensor in tensors.items()}


@pytest.mark.parametrize(
    ("family", "change"),
    [
        ("gpt2", with_buffers("transformer.h.{}.attn.bias", "transformer.h.{}.attn.masked_bias")),
        ("gpt2", renamed(("transformer.", ""))),
        ("gpt_neox", with_buffers(*(f"gpt_neox.layers.{{}}.attention.{n}" for n in ("bias", "masked_bias")))),
        ("gpt_neox", with_buffers("gpt_neox.layers.{}.attention.rotary_emb.inv_freq")),
        ("gpt_neox", renamed(("lm_head.", "embed_out."))),
        ("gpt_neox", renamed(("embed_out.", "lm_head."))),
        ("llama", with_buffers("model.layers.{}.self_attn.rotary_emb.inv_freq")),
        ("llama", renamed(("model.embed_tokens.", "lm_head."))),
        ("gemma3", renamed(("language_model.model.", "model.language_model."), ("vision", "model.vision"))),
        ("opt", renamed(("model.", ""))),
    ],
)
def test_spelling_of_tensors(tmp_path, family, change):
    model = save_decoder(tmp_path, family)
    edit_tensors(tmp_path, change)
    assert_engine_decodes(tmp_path, model)


@pytest.mark.parametrize("head_is_stored", [False, True])
def test_tied_weights_are_stored_once(tmp_path, head_is_stored):
    folder = tmp_path / "in"
    model = save_decoder(folder, vocab_size=8192, num_hidden_layers=1)
    if head_is_stored:
        edit_tensors(folder, lambda tensors: tensors | {"lm_head.weight": tensors["model.embed_tokens.weight"].clone()})
    burnish.compile(folder, tmp_path / "model.burnish")
    path = exported(folder)
    assert_decodes([burnish.InferenceSession(tmp_path / "model.burnish"), onnxruntime.InferenceSession(path)], model)
    assert sum(np.prod(tensor.dims) >= 8192 * WIDTH for tensor in onnx.load(path).graph.initializer) == 1
    assert (tmp_path / "model.burnish").stat().st_size < 1.5 * 8192 * WIDTH * 4


def test_tied_head_that_differs_is_used_as_stored(tmp_path):
    save_decoder(tmp_path, tie_word_embeddings=False)
    edit_json(tmp_path / "config.json", tie_word_embeddings=True)
    assert_engine_decodes(tmp_path)


@pytest.mark.parametrize("task", ["text-generation", "feature-extraction", "text-classification"])
def test_task_is_found_from_the_tensors(tmp_path, task):
    save_decoder(tmp_path, "mistral", task)
    named = [(port.name, port.shape) for port in burnish.InferenceSession(tmp_path).get_outputs()]
    edit_json(tmp_path / "config.json", architectures=None)
    assert [(port.name, port.shape) for port in burnish.InferenceSession(tmp_path).get_outputs()] == named


def test_classifier_reads_the_token_that_transformers_reads(tmp_path):
    model = save_decoder(tmp_path / "in", "gpt2", "text-classification", pad_token_id=EOS)
    ids, mask = [[7, 8, EOS], [EOS, 7, 8], [EOS, EOS, EOS]], [[1, 1, 1], [0, 1, 1], [1, 0, 0]]
    assert_matches(
        both_runtimes(tmp_path / "in"), model, {"input_ids": np.array(ids), "attention_mask": np.array(mask)}
    )


def test_classifier_with_no_padding_token_reads_the_mask(tmp_path):
    model = save_decoder(tmp_path, "llama", "text-classification", pad_token_id=None)
    feeds = prompts(9)
    rows = [call(model, {"input_ids": ids[None, mask == 1]}).logits for ids, mask in zip(*feeds.values(), strict=True)]
    assert_close(burnish.InferenceSession(tmp_path).run(None, feeds)[0], torch.cat(rows).numpy())


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(
    ("family", "pooling", "settings"),
    [("mistral", "lasttoken", {}), ("gemma3_text", "mean", {"use_bidirectional_attention": True})],
)
def test_sentence_embeddings(tmp_path, family, pooling, settings, side):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    folder = tmp_path / "in"
    save_decoder(folder, family, "feature-extraction", **settings)
    edit_json(folder / "tokenizer_config.json", padding_side=side)
    pipeline = [modules.Transformer(str(folder)), modules.Pooling(WIDTH, pooling), modules.Normalize()]
    model = SentenceTransformer(modules=pipeline, device="cpu")
    model.save(str(folder), create_model_card=False)
    texts = ["Hello", "the cat sat on the mat, and the dog too", "a dog"]
    expected = model.encode(texts)

    assert_close(burnish.Embedder(folder).encode(texts), expected)
    feeds = dict(model.tokenizer(texts, padding=True, return_tensors="np", return_token_type_ids=False))
    assert feeds["attention_mask"][0, 0] == (side == "right")
    assert_close(onnxruntime.InferenceSession(exported(folder)).run(["sentence_embedding"], feeds)[0], expected)


@pytest.mark.parametrize(
    ("family", "settings", "cause"),
    [
        ("llama", {"model_type": "mamba"}, "export it to ONNX with PyTorch or Optimum"),
        ("llama", {"model_type": "mamba"}, "gemma2, gemma3, gemma3_text, gpt2, gpt_neox, llama"),
        ("llama", {"head_dim": 8}, "q_proj.weight' has the shape [64, 32], but config.json implies [32, 32]"),
        ("llama", {"head_dim": 10**40}, "supported: at most"),
        ("llama", {"head_dim": 7}, "cannot be turned in pairs"),
        ("llama", {"num_hidden_layers": 10**12}, "supported: at most"),
        ("llama", {"num_hidden_layers": 1}, "does not use: 'model.layers.1."),
        ("llama", {"num_key_value_heads": 3}, "3 heads of keys and values, which do not divide its 4 attention heads"),
        ("llama", {"tie_word_embeddings": False}, "no head for text-generation: it lacks the tensor 'lm_head.weight'"),
        ("llama", {"architectures": ["LlamaForSequenceClassification"]}, "it lacks the tensor 'score.weight'"),
        ("llama", {"architectures": ["LlamaForQuestionAnswering"]}, "'question-answering' is not supported for llama"),
        ("llama", {"is_causal": False}, "is_causal = false is not supported"),
        ("llama", {"partial_rotary_factor": 0.5}, "partial_rotary_factor = 0.5 is not supported"),
        ("llama", {"rope_scaling": {"type": "mrope"}}, 'type = "mrope" is not supported; supported: default, linear'),
        ("llama", {"rope_scaling": {"type": "linear"}}, "rope_scaling.factor is missing"),
        ("llama", {"rope_scaling": {"type": "linear", "factor": 0}}, "supported: a number above zero"),
        ("llama", {"rope_parameters": {"full_attention": {}}}, "the same parameters for all layers"),
        ("phi3", {"rope_scaling": {"type": "su", **_LONG}}, "supported: a list of 3 numbers"),
        ("phi3", {"rope_scaling": {"type": "su"}}, "rope_scaling.short_factor is missing"),
        ("qwen2", {"layer_types": ["full_attention"]}, "a type for each of the 2 layers"),
        ("qwen2", {"layer_types": ["full_attention", "linear_attention"]}, '"linear_attention" is not supported'),
        ("qwen2", {"use_sliding_window": False}, "no sliding_window in use"),
        ("qwen2", {"auto_map": {"AutoModel": "modeling_qwen.Qwen2Model"}}, "remote code"),
        ("gpt2", {"add_cross_attention": True}, "add_cross_attention = true is not supported"),
        ("gpt2", {"n_head": 5}, "5 attention heads, which do not divide its width of 32"),
        ("gemma3_text", {"use_bidirectional_attention": True}, "can neither generate nor keep a past"),
        ("gemma3_text", {"rope_parameters": {"rope_theta": 5}}, "parameters for each type of layer"),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_refused_config(tmp_path, family, settings, cause):
    save_decoder(tmp_path, family)
    set_settings(tmp_path, **settings)
    assert_refused(tmp_path, cause)


def test_missing_shard(tmp_path):
    save_decoder(tmp_path / "whole", "gpt_neox").save_pretrained(tmp_path / "shards", max_shard_size="32KB")
    [shard] = tmp_path.glob("shards/model-00002-*")
    shard.unlink()
    assert_refused(tmp_path / "shards", shard.name)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model_id", ["distilbert/distilgpt2", "EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M-Instruct"]
)
def test_real_checkpoint(model_id):
    """Pythia amplifies rounding, so the bound is 1e-4 or four times transformers' own error, as in the check."""
    model = reload(model_id)
    calls = list(steps(RUNS[-1], model.config.vocab_size))

    def logits(model):
        cache = transformers.DynamicCache()
        return [call(model, feeds, cache=cache, use_cache=True)[0].numpy() for feeds in calls]

    def error(results):
        real = [feeds["attention_mask"][:, -feeds["input_ids"].shape[1] :] == 1 for feeds in calls]
        return max(np.abs(a - b)[m].max() / np.abs(b[m]).max() for a, b, m in zip(results, exact, real, strict=True))

    theirs = logits(model)
    model.set_attn_implementation("sdpa")  # The eager one takes its softmax in float32.
    exact = logits(model.double())
    ours = [first for first, _ in run_steps(burnish.InferenceSession(model_id), calls)]
    assert error(ours) <= max(1e-4, 4 * error(theirs))
