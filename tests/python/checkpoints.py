"""Tiny random checkpoints, saved by transformers and sentence-transformers themselves.

No size or setting is the library's default, and no parameter keeps its initial value, so that mistakes show.
"""

import json
import string
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
import transformers
from tokenizers import pre_tokenizers

FAMILIES = ["bert", "distilbert", "roberta", "xlm-roberta", "mpnet", "electra", "albert", "deberta-v2", "modernbert"]
AUTO_CLASSES = {
    "feature-extraction": "AutoModel",
    "text-classification": "AutoModelForSequenceClassification",
    "token-classification": "AutoModelForTokenClassification",
    "question-answering": "AutoModelForQuestionAnswering",
    "fill-mask": "AutoModelForMaskedLM",
}
TASKS = list(AUTO_CLASSES)

VOCABULARY = 331
WIDTH = 24
POSITIONS = 70
WORDS = ["the", "a", "of", "and", "is", "in", "to", "cat", "dog", "sat", "on", "mat", "query", "hello", "world"]

_BERT = {
    "hidden_size": WIDTH,
    "num_hidden_layers": 2,
    "num_attention_heads": 3,
    "intermediate_size": 40,
    "layer_norm_eps": 1e-3,
}
_SETTINGS = {
    "bert": {**_BERT, "type_vocab_size": 3},
    "distilbert": {"dim": WIDTH, "n_layers": 2, "n_heads": 3, "hidden_dim": 40, "activation": "relu"},
    "roberta": {**_BERT, "type_vocab_size": 1, "hidden_act": "silu"},
    "xlm-roberta": {**_BERT, "type_vocab_size": 2, "hidden_act": "gelu_new"},
    "mpnet": {**_BERT, "hidden_act": "relu"},
    "electra": {**_BERT, "type_vocab_size": 3, "embedding_size": 10, "hidden_act": "silu"},
    "albert": {**_BERT, "type_vocab_size": 3, "embedding_size": 10, "num_hidden_layers": 3},
    # As DeBERTa-v3 has them.
    "deberta-v2": {
        **_BERT,
        "relative_attention": True,
        "position_buckets": 6,
        "max_relative_positions": 9,
        "norm_rel_ebd": "layer_norm",
        "share_att_key": True,
        "pos_att_type": "p2c|c2p",
        "position_biased_input": False,
    },
    "modernbert": {
        **_BERT,
        "norm_eps": 1e-3,
        "local_attention": 6,
        "global_attn_every_n_layers": 2,
        "global_rope_theta": 500.0,
        "local_rope_theta": 30.0,
        **{f"{token}_token_id": 0 for token in ("pad", "bos", "eos", "cls", "sep")},
    },
}


def save_checkpoint(
    folder: Path, family: str = "bert", task: str = "feature-extraction", *, seed: int = 0, **settings: Any
) -> Any:
    """Saves a model and its tokenizer, and returns the model. `settings` go into its config, as `num_labels=1`."""
    labels = {"num_labels": 3} if task.endswith("classification") and "id2label" not in settings else {}
    sizes = {"vocab_size": VOCABULARY, "max_position_embeddings": POSITIONS}
    config = transformers.AutoConfig.for_model(family, **{**sizes, **_SETTINGS[family], **labels, **settings})
    model = getattr(transformers, AUTO_CLASSES[task]).from_config(config, attn_implementation="eager").eval()
    randomize(model, seed)
    model.save_pretrained(folder)
    make_tokenizer(family).save_pretrained(folder)
    return model


def save_sentence_transformer(
    folder: Path,
    family: str = "bert",
    *,
    pooling: str | Sequence[str] = "mean",
    include_prompt: bool = True,
    dense: Iterable[dict[str, Any]] = (),
    normalize: bool = True,
    max_seq_length: int = 48,
    **arguments: Any,
) -> Any:
    """Saves a SentenceTransformer made with `arguments`, such as `prompts`, and returns it.

    Each of `dense` holds the arguments of a Dense module, other than `in_features`.
    """
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    save_checkpoint(folder, family)
    steps = [
        modules.Transformer(str(folder), max_seq_length=max_seq_length),
        modules.Pooling(WIDTH, pooling, include_prompt=include_prompt),
    ]
    for settings in dense:
        steps.append(modules.Dense(steps[-1].get_embedding_dimension(), **settings))
        randomize(steps[-1], seed=len(steps))
    if normalize:
        steps.append(modules.Normalize())
    model = SentenceTransformer(modules=steps, device="cpu", **arguments).eval()
    model.save(str(folder), create_model_card=False)
    return model


def randomize(model: torch.nn.Module, seed: int) -> None:
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            is_scale = parameter.ndim == 1 and name.endswith("weight")
            parameter.normal_(mean=float(is_scale), std=0.25, generator=generator)


def word_pieces(special: Iterable[str] = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")) -> list[str]:
    letters = string.ascii_letters + string.digits + "éÉüß"
    pieces = [*special, *WORDS, *letters, *(f"##{letter}" for letter in letters), *string.punctuation, "中", "##文"]
    return list(dict.fromkeys(pieces))


def byte_pairs() -> tuple[list[str], list[tuple[str, str]]]:
    """Tokens and merges that spell each of the words after a space."""
    merges = list(dict.fromkeys((f"Ġ{word[:i]}", word[i]) for word in WORDS for i in range(len(word))))
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    return ["<s>", "<pad>", "</s>", "<unk>", *alphabet, *(left + right for left, right in merges), "<mask>"], merges


def make_tokenizer(family: str, **settings: Any) -> Any:
    def numbered(tokens: list[str]) -> dict[str, int]:
        return {token: index for index, token in enumerate(tokens)}

    settings = {"model_max_length": 64, **settings}
    if family == "roberta":
        tokens, merges = byte_pairs()
        return transformers.RobertaTokenizer(vocab=numbered(tokens), merges=merges, **settings)
    if family == "xlm-roberta":
        pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁", *(f"▁{word}" for word in WORDS), *string.printable[:94]]
        return transformers.XLMRobertaTokenizer(vocab=[(piece, -1.0) for piece in [*pieces, "<mask>"]], **settings)
    if family == "mpnet":
        pieces = word_pieces(["<s>", "<pad>", "</s>", "[UNK]", "<mask>"])
        return transformers.MPNetTokenizer(vocab=numbered(pieces), **settings)
    kind = transformers.DistilBertTokenizer if family in ("distilbert", "modernbert") else transformers.BertTokenizer
    return kind(vocab=numbered(word_pieces()), **settings)


def padded_inputs(config: Any, length: int = 11, seed: int = 0) -> dict[str, np.ndarray]:
    """Five rows: full, padded on the right, padded on the left, with holes, and of one token."""
    random = np.random.default_rng(seed)
    mask = np.ones((5, length), np.int64)
    mask[1, length // 2 :] = 0
    mask[2, : length // 3] = 0
    mask[3, 1::3] = 0
    mask[4, 1:] = 0
    return {
        "input_ids": np.where(mask, random.integers(0, config.vocab_size, mask.shape), config.pad_token_id),
        "attention_mask": mask,
        "token_type_ids": random.integers(0, getattr(config, "type_vocab_size", 0) or 1, mask.shape),
    }


def edit_json(path: Path, **changes: Any) -> None:
    """Sets keys of a settings file, which need not exist. None removes a key."""
    settings = json.loads(path.read_text()) if path.exists() else {}
    settings.update(changes)
    path.write_text(json.dumps({key: value for key, value in settings.items() if changes.get(key, 0) is not None}))


def edit_tensors(folder: Path, change: Callable[[dict[str, torch.Tensor]], dict[str, torch.Tensor | None]]) -> None:
    """Saves what `change` makes of the checkpoint's tensors. None removes a tensor."""
    path = folder / "model.safetensors"
    tensors = change(safetensors.torch.load(path.read_bytes()))
    kept = {name: tensor for name, tensor in tensors.items() if tensor is not None}
    safetensors.torch.save_file(kept, path, metadata={"format": "pt"})


def assert_close(actual: np.ndarray, expected: np.ndarray) -> None:
    """To the bound for a lossless result: 1e-4 of the largest value."""
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * np.abs(expected).max(), strict=True)
