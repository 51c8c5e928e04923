"""Tiny random decoders, saved by transformers itself.

As in `checkpoints`, no size or setting is the library's default, and no parameter keeps its initial value.
"""

from pathlib import Path
from typing import Any

import tokenizers
import transformers
from checkpoints import AUTO_CLASSES, byte_pairs, randomize

_TOKENS, _MERGES = byte_pairs()
BOS, PAD, EOS = (_TOKENS.index(token) for token in ("<s>", "<pad>", "</s>"))
VOCABULARY = len(_TOKENS)
WIDTH = 32
CONTEXT = 96
WINDOW = 5

CHAT_TEMPLATE = (
    "{% for message in messages %}{{ bos_token + message.role }}\n{{ message.content + eos_token }}\n{% endfor %}"
    "{% if add_generation_prompt %}{{ bos_token }}assistant\n{% endif %}"
)

_SIZES = {"hidden_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 4, "max_position_embeddings": CONTEXT}
_NEOX = {**_SIZES, "intermediate_size": 64, "layer_norm_eps": 1e-3}
_LLAMA = {**_SIZES, "intermediate_size": 64, "num_key_value_heads": 2, "rms_norm_eps": 1e-3, "rope_theta": 500.0}
_QWEN = {**_LLAMA, "use_sliding_window": True, "sliding_window": WINDOW, "max_window_layers": 1}
_GEMMA = {**_LLAMA, "head_dim": 16, "sliding_window": WINDOW, "query_pre_attn_scalar": 11}
_SETTINGS = {
    "gpt2": {**_SIZES, "n_inner": 64, "layer_norm_epsilon": 1e-3},
    "gpt_neox": {**_NEOX, "rotary_pct": 0.5, "rotary_emb_base": 500},
    "stablelm": {**_NEOX, "num_key_value_heads": 2, "partial_rotary_factor": 0.5, "use_qkv_bias": True},
    "llama": {**_LLAMA, "head_dim": 16, "tie_word_embeddings": True},
    "mistral": {**_LLAMA, "sliding_window": WINDOW},
    "qwen2": _QWEN,
    "qwen3": {**_QWEN, "head_dim": 16},
    "gemma2": {**_GEMMA, "attn_logit_softcapping": 2.0, "final_logit_softcapping": 3.0},
    "gemma3_text": {**_GEMMA, "sliding_window_pattern": 2, "rope_local_base_freq": 30.0},
    "phi3": {**_LLAMA, "sliding_window": WINDOW, "partial_rotary_factor": 0.75},
    "opt": {**_SIZES, "ffn_dim": 64},
}
_VISION = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "image_size": 16}
FAMILIES = [*_SETTINGS, "gemma3"]


def decoder_config(family: str, **settings: Any) -> Any:
    if family == "gemma3":
        text = decoder_config("gemma3_text", **settings)
        shared = {"num_labels": text.num_labels, "tie_word_embeddings": text.tie_word_embeddings}
        return transformers.Gemma3Config(text_config=text, vision_config=_VISION, mm_tokens_per_image=1, **shared)
    tokens = {"vocab_size": VOCABULARY, "bos_token_id": BOS, "pad_token_id": PAD, "eos_token_id": EOS}
    return transformers.AutoConfig.for_model(family, **{**tokens, **_SETTINGS[family], **settings})


def auto_class(task: str) -> Any:
    return getattr(transformers, {**AUTO_CLASSES, "text-generation": "AutoModelForCausalLM"}[task])


def save_decoder(
    folder: Path,
    family: str = "llama",
    task: str = "text-generation",
    *,
    seed: int = 0,
    chat_template: str | None = None,
    **settings: Any,
) -> Any:
    """Saves a model and its tokenizer, and returns the model. `settings` go into its config, as `head_dim=8`."""
    labels = {"num_labels": 3} if task == "text-classification" else {}
    config = decoder_config(family, **{**labels, **settings})
    model = auto_class(task).from_config(config, attn_implementation="eager").eval()
    randomize(model, seed)
    model.save_pretrained(folder)
    make_tokenizer(chat_template=chat_template).save_pretrained(folder)
    return model


def make_tokenizer(**settings: Any) -> Any:
    """Of bytes, so that it encodes any text. It adds no special tokens."""
    inner = tokenizers.Tokenizer(tokenizers.models.BPE({token: i for i, token in enumerate(_TOKENS)}, _MERGES))
    inner.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    inner.decoder = tokenizers.decoders.ByteLevel()
    special = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=inner, **special, **settings)
    tokenizer.model_input_names = ["input_ids", "attention_mask"]
    return tokenizer
