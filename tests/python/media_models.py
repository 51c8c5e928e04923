"""Tiny random models of images and sound with their processors, as transformers saves them, and files to give them."""

import json
import string
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import torch
import transformers
from checkpoints import randomize
from PIL import Image

RATE = 16000
LABELS = {0: "cat", 1: "dog", 2: "sea bird"}
LETTERS = ["<pad>", "<s>", "</s>", "<unk>", "|", *"ETAON'"]

_LAYERS = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 3, "layer_norm_eps": 1e-3}
_WORDS = [*string.ascii_lowercase, *(f"{letter}</w>" for letter in string.ascii_lowercase)]
_TOKENS = [*_WORDS, "<|startoftext|>", "<|endoftext|>"]
_PATCHES = {**_LAYERS, "intermediate_size": 40, "image_size": 20, "patch_size": 5}
_TEXT = {
    **_LAYERS,
    "hidden_size": 18,
    "intermediate_size": 28,
    "vocab_size": len(_TOKENS),
    "max_position_embeddings": 30,
    "bos_token_id": len(_TOKENS) - 2,
    "eos_token_id": len(_TOKENS) - 1,
}
_SETTINGS = {
    "vit": _PATCHES,
    "dinov2": {**_LAYERS, "image_size": 30, "patch_size": 5, "mlp_ratio": 3},
    "resnet": {"embedding_size": 6, "hidden_sizes": [8, 16, 16], "depths": [2, 1, 2]},
    "clip": {"text_config": _TEXT, "vision_config": _PATCHES, "projection_dim": 10},
    "clip_text_model": {**_TEXT, "projection_dim": 10},
    "clip_vision_model": {**_PATCHES, "projection_dim": 10},
    "wav2vec2": {
        **_LAYERS,
        "intermediate_size": 40,
        "vocab_size": len(LETTERS),
        "conv_dim": [8, 12, 10],
        "conv_kernel": [20, 9, 4],
        "conv_stride": [10, 8, 3],
        "num_conv_pos_embeddings": 6,
        "num_conv_pos_embedding_groups": 4,
        "classifier_proj_size": 7,
        "codevector_dim": 8,
        "num_codevectors_per_group": 5,
        "tdnn_dim": [4, 4, 4, 4, 4],
    },
}


def make_processor(family: str) -> Any:
    square = {"height": 20, "width": 20}
    if family == "wav2vec2":
        return transformers.Wav2Vec2FeatureExtractor()
    if family == "vit":
        return transformers.ViTImageProcessorPil(size=square)
    if family == "resnet":
        return transformers.ConvNextImageProcessorPil(size={"shortest_edge": 36})
    kind = transformers.BitImageProcessorPil if family == "dinov2" else transformers.CLIPImageProcessorPil
    return kind(size={"shortest_edge": 23}, crop_size=square)


def make_tokenizer(folder: Path, family: str, **settings: Any) -> Any:
    if family != "wav2vec2":
        return transformers.CLIPTokenizer(vocab={token: index for index, token in enumerate(_TOKENS)}, merges=[])
    (folder / "vocab.json").write_text(json.dumps({token: index for index, token in enumerate(LETTERS)}))
    return transformers.Wav2Vec2CTCTokenizer(folder / "vocab.json", **settings)


def save_media_model(folder: Path, class_name: str, **settings: Any) -> Any:
    """Saves a model of that class of transformers, with its processor and tokenizer, and returns it."""
    kind = getattr(transformers, class_name)
    family = kind.config_class.model_type
    config = kind.config_class(**{**_SETTINGS[family], "id2label": LABELS, **settings})
    model = kind._from_config(config, attn_implementation="eager").eval()
    randomize(model, seed=0)
    generator = torch.Generator().manual_seed(1)
    for name, buffer in model.named_buffers():
        if "running_" in name:
            buffer.uniform_(0.5, 2, generator=generator)
    model.save_pretrained(folder)
    if family != "clip_text_model":
        make_processor(family).save_pretrained(folder)
    if family in ("clip", "clip_text_model") or class_name.endswith("ForCTC"):
        make_tokenizer(folder, family).save_pretrained(folder)
    return model


def answers(model: Any, inputs: Any) -> dict[str, np.ndarray]:
    with torch.no_grad():
        outputs = model(**{name: torch.as_tensor(np.asarray(array)) for name, array in inputs.items()})
    return {name: value.numpy() for name, value in outputs.items() if torch.is_tensor(value)}


def picture(width: int, height: int, seed: int = 0) -> Image.Image:
    """Blurred colours under a little noise."""
    random = np.random.default_rng(seed)
    smooth = Image.fromarray(random.integers(0, 200, (4, 4, 3), np.uint8)).resize((width, height), Image.BILINEAR)
    return Image.fromarray(np.asarray(smooth) + random.integers(0, 50, (height, width, 3), np.uint8))


def save_picture(path: Path, width: int = 41, height: int = 29, seed: int = 0) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    picture(width, height, seed).save(path)
    return path


def sound(count: int, seed: int = 0) -> np.ndarray:
    """A rising tone that swells, over noise, in steps that 8 bits hold exactly."""
    time = np.arange(count) / RATE
    tone = np.sin(2 * np.pi * (200 + 40 * seed + 90 * time) * time) * np.sin(9 * time) ** 2
    noise = np.random.default_rng(seed).uniform(-1, 1, count)
    return (np.round(60 * tone + 12 * noise + 5) / 128).astype(np.float32)


def save_sound(path: Path, count: int, seed: int = 0) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, sound(count, seed), RATE)
    return path
