"""Tiny random encoder-decoders, saved by transformers itself with a tokenizer and a generation config."""

import io
import json
import string
from pathlib import Path
from typing import Any

import burnish
import numpy as np
import torch
import transformers
from checkpoints import WORDS, assert_close, byte_pairs, make_tokenizer, randomize

FAMILIES = ["t5", "flan-t5", "mt5", "bart", "marian", "whisper"]
PARTS = ["encoder_model", "decoder_model", "decoder_with_past_model"]
ONNXRUNTIME = {"providers": ["CPUExecutionProvider"]}

VOCABULARY = 331
WIDTH = 24
POSITIONS = 70
MEL_BINS = 20
# One second of audio.
FRAMES = 100

_T5 = {
    "d_kv": 10,
    "d_ff": 40,
    "num_layers": 2,
    "num_decoder_layers": 3,
    "num_heads": 3,
    "relative_attention_num_buckets": 12,
    "relative_attention_max_distance": 20,
    "layer_norm_epsilon": 1e-3,
    "decoder_start_token_id": 0,
}
_BART = {
    "encoder_layers": 2,
    "decoder_layers": 3,
    "encoder_attention_heads": 3,
    "decoder_attention_heads": 2,
    "encoder_ffn_dim": 40,
    "decoder_ffn_dim": 36,
}
_WHISPER_TOKENS = [
    f"<|{name}|>"
    for name in (
        *("endoftext", "startoftranscript", "en", "zh", "de", "translate", "transcribe"),
        *("startoflm", "startofprev", "nospeech", "notimestamps"),
    )
]
_WHISPER_IDS = {token: VOCABULARY - len(_WHISPER_TOKENS) + index for index, token in enumerate(_WHISPER_TOKENS)}
_SETTINGS = {
    "t5": _T5,
    "flan-t5": {**_T5, "feed_forward_proj": "gated-gelu", "tie_word_embeddings": False},
    "mt5": _T5,
    "bart": {**_BART, "max_position_embeddings": POSITIONS, "scale_embedding": True},
    "marian": {
        **_BART,
        "max_position_embeddings": POSITIONS,
        "activation_function": "swish",
        "scale_embedding": True,
        "pad_token_id": VOCABULARY - 1,
        "decoder_start_token_id": VOCABULARY - 1,
    },
    "whisper": {
        **_BART,
        "num_mel_bins": MEL_BINS,
        "max_source_positions": FRAMES // 2,
        "max_target_positions": POSITIONS,
        **dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id"), _WHISPER_IDS["<|endoftext|>"]),
        "decoder_start_token_id": _WHISPER_IDS["<|startoftranscript|>"],
        "begin_suppress_tokens": None,
    },
}


def save_seq2seq(folder: Path, family: str = "t5", *, seed: int = 0, **settings: Any) -> Any:
    """Saves a model and what goes with it, and returns the model. `settings` go into its config."""
    sizes = {"vocab_size": VOCABULARY, "d_model": WIDTH}
    config = transformers.AutoConfig.for_model(
        family.removeprefix("flan-"), **{**sizes, **_SETTINGS[family], **settings}
    )
    auto_class = transformers.AutoModelForSpeechSeq2Seq if family == "whisper" else transformers.AutoModelForSeq2SeqLM
    model = auto_class.from_config(config, attn_implementation="eager").eval()
    if family in ("flan-t5", "mt5"):
        model.lm_head.weight = torch.nn.Parameter(torch.empty_like(model.lm_head.weight))
    randomize(model, seed)
    if family == "marian":
        # It is not saved, so it has to be the one that is computed.
        for stack in model.model.encoder, model.model.decoder:
            stack.embed_positions.weight.data = stack.embed_positions.create_weight()
        model.final_logits_bias.normal_(generator=torch.Generator().manual_seed(seed))
    if family == "whisper":
        _configure_whisper(model.generation_config)
    model.save_pretrained(folder)
    _save_processor(Path(folder), family)
    return model


def encoder_inputs(config: Any, length: int = 11, seed: int = 0) -> dict[str, np.ndarray]:
    """Three rows: of audio features, or of tokens that are full, padded on the right and padded on the left."""
    random = np.random.default_rng(seed)
    if config.model_type == "whisper":
        return {"input_features": random.normal(size=(3, config.num_mel_bins, FRAMES)).astype(np.float32)}
    mask = np.ones((3, length), np.int64)
    mask[1, length // 2 :] = 0
    mask[2, : length // 3] = 0
    ids = random.integers(0, config.vocab_size, mask.shape)
    return {"input_ids": np.where(mask, ids, config.pad_token_id), "attention_mask": mask}


def call(session, values):
    names = [port.name for port in session.get_outputs()]
    feeds = {port.name: values[port.name] for port in session.get_inputs()}
    return dict(zip(names, session.run(None, feeds), strict=True))


def assert_matches(folder, model, *, steps=(3, 1, 1, 2), inputs=None, **options):
    """Compares all three parts with transformers, on random tokens that are decoded in calls of `steps` positions."""
    encoder, first, later = (burnish.InferenceSession(folder, part=part, **options) for part in PARTS)
    inputs = inputs or encoder_inputs(model.config)
    rows = len(next(iter(inputs.values())))
    ids = np.random.default_rng(1).integers(0, model.get_output_embeddings().out_features, (rows, sum(steps)))
    with torch.no_grad():
        tensors = {name: torch.from_numpy(array) for name, array in inputs.items()}
        expected = model(**tensors, decoder_input_ids=torch.from_numpy(ids), use_cache=True)

    states = call(encoder, inputs)["last_hidden_state"]
    assert_close(states, expected.encoder_last_hidden_state.numpy())
    values = {"encoder_hidden_states": states, "encoder_attention_mask": inputs.get("attention_mask")}
    logits = []
    for tokens in np.split(ids, np.cumsum(steps)[:-1], axis=1):
        outputs = call(later if logits else first, {**values, "input_ids": tokens})
        logits.append(outputs.pop("logits"))
        values |= {name.replace("present", "past_key_values"): array for name, array in outputs.items()}
    assert_close(np.concatenate(logits, axis=1), expected.logits.numpy())

    caches = expected.past_key_values
    for side, cache in ("decoder", caches.self_attention_cache), ("encoder", caches.cross_attention_cache):
        for index, layer in enumerate(cache.layers):
            assert_close(values[f"past_key_values.{index}.{side}.key"], layer.keys.numpy())
            assert_close(values[f"past_key_values.{index}.{side}.value"], layer.values.numpy())


def _configure_whisper(generation: Any) -> None:
    ids = _WHISPER_IDS
    generation._from_model_config = False
    generation.is_multilingual = True
    generation.lang_to_id = {token: ids[token] for token in ("<|en|>", "<|zh|>", "<|de|>")}
    generation.task_to_id = {task: ids[f"<|{task}|>"] for task in ("translate", "transcribe")}
    generation.no_timestamps_token_id = ids["<|notimestamps|>"]
    generation.begin_suppress_tokens = [7, ids["<|endoftext|>"]]
    generation.suppress_tokens = [1, 2, *(ids[token] for token in _WHISPER_TOKENS[1:])]
    generation.max_length = POSITIONS


def _save_processor(folder: Path, family: str) -> None:
    if family == "bart":
        make_tokenizer("roberta").save_pretrained(folder)
    elif family == "marian":
        _save_marian_tokenizer(folder)
    elif family == "whisper":
        tokens, merges = byte_pairs()
        tokens = [token for token in tokens if not (token.startswith("<") and len(token) > 1)]
        tokens += [f"unused{index}" for index in range(VOCABULARY - len(_WHISPER_TOKENS) - len(tokens))]
        vocabulary = {token: index for index, token in enumerate(tokens + _WHISPER_TOKENS)}
        tokenizer = transformers.WhisperTokenizer(
            vocab=vocabulary, merges=merges, pad_token="<|endoftext|>", extra_special_tokens=_WHISPER_TOKENS[1:]
        )
        tokenizer.save_pretrained(folder)
        transformers.WhisperFeatureExtractor(feature_size=MEL_BINS, chunk_length=1).save_pretrained(folder)
    else:
        pieces = ["<pad>", "</s>", "<unk>", "▁", *(f"▁{word}" for word in WORDS), *string.printable[:94]]
        pieces += [f"unused{index}" for index in range(VOCABULARY - len(pieces))]
        vocabulary = [(piece, -1.0) for piece in pieces]
        transformers.T5Tokenizer(vocab=vocabulary, extra_ids=0, model_max_length=64).save_pretrained(folder)


def _save_marian_tokenizer(folder: Path) -> None:
    import sentencepiece

    trained = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([" ".join(WORDS)] * 8 + [string.printable[:94]]),
        model_writer=trained,
        vocab_size=120,
        hard_vocab_limit=False,
        character_coverage=1.0,
        minloglevel=2,
        num_threads=1,
    )
    model = sentencepiece.SentencePieceProcessor(model_proto=trained.getvalue())
    pieces = ["</s>", "<unk>", *(model.id_to_piece(index) for index in range(3, len(model)))]
    pieces += [*(f"unused{index}" for index in range(VOCABULARY - len(pieces) - 1)), "<pad>"]
    for name in "source.spm", "target.spm":
        (folder / name).write_bytes(trained.getvalue())
    (folder / "vocab.json").write_text(json.dumps({piece: index for index, piece in enumerate(pieces)}))
    settings = {"tokenizer_class": "MarianTokenizer", "model_max_length": 64}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
