"""GPT-NeoX checkpoints of many gigabytes, written without PyTorch for the tests and benchmarks of `export`."""

import json
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

LAYERS_PER_SHARD = 4
# Along each of a tensor's axes.
_MARKED_SHARES = (0, 0.51, 1)


@dataclass(frozen=True)
class Shape:
    width: int
    layers: int
    heads: int
    vocabulary: int


# StableLM-Tuned-Alpha 7B has 31 GB in fp32; the other is Pythia 1.4B, cut to 5 GB.
SEVEN_BILLION = Shape(6144, 16, 48, 50432)
FIVE_GIGABYTES = Shape(2048, 21, 16, 50304)


@dataclass(frozen=True)
class Mark:
    tensor: str
    shape: tuple[int, ...]
    index: tuple[int, ...]


def write_checkpoint(folder: Path, shape: Shape, *, dense: bool) -> dict[float, Mark]:
    """Every tensor holds three whole numbers that no other does, which are returned; the rest is noise, or holes."""
    folder.mkdir(parents=True)
    config = {
        "model_type": "gpt_neox",
        "architectures": ["GPTNeoXForCausalLM"],
        "hidden_size": shape.width,
        "intermediate_size": 4 * shape.width,
        "num_hidden_layers": shape.layers,
        "num_attention_heads": shape.heads,
        "vocab_size": shape.vocabulary,
        "max_position_embeddings": 4096,
        "tie_word_embeddings": False,
    }
    (folder / "config.json").write_text(json.dumps(config))
    shards = _shards(shape)
    marks: dict[float, Mark] = {}
    places = {}
    for number, tensors in enumerate(shards, 1):
        name = f"model-{number:05}-of-{len(shards):05}.safetensors"
        _write_shard(folder / name, tensors, marks, dense)
        places |= dict.fromkeys(tensors, name)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    return marks


def _shards(shape: Shape) -> list[dict[str, tuple[int, ...]]]:
    width = shape.width
    modules = {
        "input_layernorm": (width,),
        "post_attention_layernorm": (width,),
        "attention.query_key_value": (3 * width, width),
        "attention.dense": (width, width),
        "mlp.dense_h_to_4h": (4 * width, width),
        "mlp.dense_4h_to_h": (width, 4 * width),
    }
    ends = dict.fromkeys(["gpt_neox.embed_in.weight", "embed_out.weight"], (shape.vocabulary, width))
    shards = [ends | {f"gpt_neox.final_layer_norm.{kind}": (width,) for kind in ("weight", "bias")}]
    for layer in range(shape.layers):
        if layer % LAYERS_PER_SHARD == 0:
            shards.append({})
        for module, sizes in modules.items():
            shards[-1][f"gpt_neox.layers.{layer}.{module}.weight"] = sizes
            shards[-1][f"gpt_neox.layers.{layer}.{module}.bias"] = sizes[:1]
    return shards


def _write_shard(path: Path, tensors: dict[str, tuple[int, ...]], marks: dict[float, Mark], dense: bool) -> None:
    header, end = {}, 0
    for name, sizes in tensors.items():
        start, end = end, end + 4 * math.prod(sizes)
        header[name] = {"dtype": "F32", "shape": sizes, "data_offsets": [start, end]}
    encoded = json.dumps(header).encode()
    encoded += b" " * (-len(encoded) % 8)
    noise = np.random.default_rng(len(marks)).uniform(-0.02, 0.02, 1_000_003).astype(np.float32).tobytes()
    with path.open("wb") as file:
        base = file.write(len(encoded).to_bytes(8, "little") + encoded)
        for _ in range(math.ceil(end / len(noise)) if dense else 0):
            file.write(noise)
        file.truncate(base + end)
        for name, sizes in tensors.items():
            for share in _MARKED_SHARES:
                index = tuple(round(share * (size - 1)) for size in sizes)
                value = np.float32(len(marks) + 1)
                marks[float(value)] = Mark(name, sizes, index)
                file.seek(base + header[name]["data_offsets"][0] + 4 * int(np.ravel_multi_index(index, sizes)))
                file.write(value.tobytes())
