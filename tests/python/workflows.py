"""Small models, data and configs for the tests of `burnish run`."""

import atexit
import functools
import json
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import burnish
import numpy as np
import onnx
from small_onnx import node, normal, on_onnxruntime, port, save

SHARED_CONFIGS = Path(__file__).resolve().parents[3] / "shared" / "olive-configs"
CONVERT = {"type": "OnnxConversion"}
PEEPHOLE = {"type": "OnnxPeepholeOptimizer"}
# Under a search, six points.
BLOCKS = {"type": "OnnxBlockWiseRtnQuantization", "bits": [4, 8], "block_size": [16, 32, 64], "is_symmetric": True}
LATENCY = {"name": "latency", "type": "latency", "sub_types": [{"name": "avg"}]}
SIZE = {"name": "size", "type": "size_on_disk", "sub_types": [{"name": "bytes", "priority": 1}]}


@functools.cache
def _folder() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="workflows-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@functools.cache
def classifier(labels: int = 2) -> tuple[Path, Any]:
    """A BERT's folder, and the model. The tests of a run share it."""
    from checkpoints import save_checkpoint

    folder = _folder() / f"bert-{labels}"
    model = save_checkpoint(folder, "bert", "text-classification", id2label={i: f"c{i}" for i in range(labels)})
    # Else it would give nearly every text the same class.
    model.classifier.bias.data -= logits_of(model, folder, rows()).mean(axis=0)
    model.save_pretrained(folder)
    return folder, model


@functools.cache
def decoder(family: str = "llama") -> tuple[Path, Any]:
    from decoders import save_decoder

    return _folder() / family, save_decoder(_folder() / family, family, tie_word_embeddings=family != "gpt_neox")


def rows(count: int = 60, labels: int = 2) -> list[dict[str, Any]]:
    from checkpoints import WORDS

    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(WORDS, random.integers(2, 9))) for _ in range(2 * count)]
    return [
        {"sentence1": a, "sentence2": b, "label": int(random.integers(labels))}
        for a, b in zip(texts[::2], texts[1::2], strict=True)
    ]


def tokens_of(folder: Path, pairs: list[dict[str, Any]]) -> dict[str, np.ndarray]:
    import transformers

    columns = ([row[name] for row in pairs] for name in ("sentence1", "sentence2"))
    return dict(transformers.AutoTokenizer.from_pretrained(folder)(*columns, padding=True, return_tensors="np"))


def logits_of(model: Any, folder: Path, pairs: list[dict[str, Any]]) -> Any:
    import torch

    with torch.no_grad():
        return model(**{name: torch.from_numpy(array) for name, array in tokens_of(folder, pairs).items()}).logits


def save_rows(file: Path, table: list[dict[str, Any]]) -> Path:
    file.write_text("".join(json.dumps(row) + "\n" for row in table))
    return file


def pairs_data(file: Path, batch_size: int = 1, **load: Any) -> dict[str, Any]:
    return {
        "name": "pairs",
        "type": "HuggingfaceContainer",
        "load_dataset_config": {"data_name": "json", "data_files": str(file), "split": "train", **load},
        "pre_process_data_config": {"input_cols": ["sentence1", "sentence2"]},
        "dataloader_config": {"batch_size": batch_size},
    }


def layers(file: Path, seed: int = 0, **saving: Any) -> Path:
    """x[n, 64] through two products with biases, to y[n, 32]."""
    nodes = [
        node("MatMul", ["x", "w1"], ["p"], "/first/MatMul"),
        node("Add", ["p", "b1"], ["h"], "/first/Add"),
        node("Tanh", ["h"], ["t"], "squash"),
        node("MatMul", ["t", "w2"], ["q"], "/second/MatMul"),
        node("Add", ["q", "b2"], ["y"], "/second/Add"),
    ]
    weights = {
        "w1": normal(64, 128, seed=seed) / 8,
        "b1": normal(128),
        "w2": normal(128, 32, seed=1) / 11,
        "b2": normal(32),
    }
    return save(file, nodes, [port("x", ["n", 64])], [port("y", ["n", 32])], weights, **saving)


def config_for(model: Path, *passes: dict[str, Any], provider: str | None = None, **rest: Any) -> dict[str, Any]:
    """Its passes are named p0, p1 and so on. `metrics` become its evaluator, and `model_options` go to the model."""
    kind = "ONNXModel" if model.suffix == ".onnx" else "HfModel"
    config = {
        "input_model": {"type": kind, "model_path": str(model), **rest.pop("model_options", {})},
        "passes": {f"p{index}": each for index, each in enumerate(passes)},
    }
    if provider:
        config["target"] = {"type": "LocalSystem", "accelerators": [{"execution_providers": [provider]}]}
    if metrics := rest.pop("metrics", None):
        config["evaluator"] = {"metrics": metrics}
    return config | rest


def run(output: Path, model: Path, *passes: dict[str, Any], **rest: Any) -> dict[str, Any]:
    """The report of a workflow that must succeed."""
    report = burnish.run(config_for(model, *passes, **rest), output=output, threads=1)
    assert report["ok"], report["reason"]
    return report


def best(report: dict[str, Any]) -> dict[str, Any]:
    [candidate] = (each for each in report["candidates"] if each["name"] == report["best"])
    return candidate


def warned(report: dict[str, Any], *words: str) -> bool:
    return any(all(word in warning for word in words) for warning in report["warnings"])


def operators(file: Path | str) -> Counter[str]:
    return Counter(each.op_type for each in onnx.load(file, load_external_data=False).graph.node)


def ports(file: Path | str) -> dict[str, tuple[Any, list[Any]]]:
    """The type and shape of each input and output."""
    graph = onnx.load(file, load_external_data=False).graph
    types = {each.name: each.type.tensor_type for each in [*graph.input, *graph.output]}
    return {
        name: (
            onnx.helper.tensor_dtype_to_np_dtype(own.elem_type),
            [dim.dim_param or dim.dim_value for dim in own.shape.dim],
        )
        for name, own in types.items()
    }


def prompt_outputs(file: Path | str, model: Any) -> tuple[list[np.ndarray], np.ndarray]:
    """Those of the file, and the logits of transformers."""
    import torch

    ids = np.arange(5, 17).reshape(2, 6)
    feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": np.tile(np.arange(6), (2, 1))}
    feeds["use_cache_branch"] = np.array([False])
    for name, (dtype, shape) in ports(file).items():
        if name.startswith("past"):
            feeds[name] = np.zeros([2, shape[1], 0, shape[3]], dtype)
    with torch.no_grad():
        expected = model(torch.from_numpy(ids)).logits.numpy()
    return on_onnxruntime(file, {name: array for name, array in feeds.items() if name in ports(file)}), expected


def read(file: Path) -> Any:
    return json.loads(file.read_text())


def loss(actual: np.ndarray, expected: np.ndarray) -> float:
    """Half the squared relative error."""
    return float(np.square(actual.astype(float) - expected).sum() / np.square(expected).sum() / 2)
