"""The decoders that are measured, and what their calls cannot avoid."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download

from benchmarks.peer_files import made_once

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")
LLAMA_1B = {
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
}


@dataclass(frozen=True)
class LanguageModel:
    name: str
    shape: dict[str, int] | None = None
    """SmolLM2's config with these sizes and random weights, which show speed alone."""

    def checkpoint(self) -> Path:
        real = download(SMOLLM2)
        return made_once(self.name, lambda folder: self._save_random(real, folder)) if self.shape else real

    def flops(self, prompt: int, new: int) -> int:
        """Only the positions that give a token pass through the output layer."""
        config = json.loads((self.checkpoint() / "config.json").read_text())
        shapes = _matrix_shapes(config)
        table = np.prod(shapes.pop("model.embed_tokens.weight"))
        positions = prompt + new - 1
        attention = config["num_hidden_layers"] * config["hidden_size"] * positions * (positions + 1)
        return 2 * int(positions * sum(map(np.prod, shapes.values())) + new * table + attention)

    def _save_random(self, real: Path, folder: Path) -> None:
        import torch
        from safetensors.torch import save_file

        folder.mkdir()
        config = {**json.loads((real / "config.json").read_text()), **(self.shape or {})}
        (folder / "config.json").write_text(json.dumps(config))
        for name in TOKENIZER_FILES:
            shutil.copy(real / name, folder)
        torch.manual_seed(0)
        tensors = {name: (0.02 * torch.randn(shape)).bfloat16() for name, shape in _matrix_shapes(config).items()}
        norms = ["model.norm"]
        for layer in range(config["num_hidden_layers"]):
            norms += [f"model.layers.{layer}.{norm}_layernorm" for norm in ("input", "post_attention")]
        tensors |= {f"{norm}.weight": torch.ones(config["hidden_size"]).bfloat16() for norm in norms}
        save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def download(hub_id: str) -> Path:
    return Path(snapshot_download(hub_id, allow_patterns=["*.json", "*.txt", "*.model", "model.safetensors"]))


def _matrix_shapes(config: dict[str, int]) -> dict[str, tuple[int, int]]:
    width, inner = config["hidden_size"], config["intermediate_size"]
    keys = width // config["num_attention_heads"] * config["num_key_value_heads"]
    attention = {"q": (width, width), "k": (keys, width), "v": (keys, width), "o": (width, width)}
    mlp = {"gate": (inner, width), "up": (inner, width), "down": (width, inner)}
    shapes = {"model.embed_tokens.weight": (config["vocab_size"], width)}
    for layer in range(config["num_hidden_layers"]):
        for block, matrices in (("self_attn", attention), ("mlp", mlp)):
            shapes |= {f"model.layers.{layer}.{block}.{name}_proj.weight": shape for name, shape in matrices.items()}
    return shapes


LANGUAGE_MODELS = [LanguageModel("smollm2"), LanguageModel("llama-1b", LLAMA_1B)]
