"""Small sound files for each of the fuzzer's targets, written by their formats' own libraries."""

import io
import json
import os
import re
import subprocess
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import safetensors.torch
import sentencepiece
import torch
import yaml

from tools.conformance import load_cases
from tools.environments import ROOT

Seeds = Iterator[bytes]
LARGEST = 4096


def written(write: Callable[..., object], *arguments: Any, **options: Any) -> bytes:
    buffer = io.BytesIO()
    write(buffer, *arguments, **options)
    return buffer.getvalue()


def onnx_files() -> Seeds:
    """ONNX's node tests, and each again with its inputs as constants, which shape rules and folding then read."""
    for case in load_cases():
        if case.model.ByteSize() > LARGEST:
            continue
        yield case.model.SerializeToString()
        model = onnx.ModelProto.FromString(case.model.SerializeToString())
        given = case.data_sets[0][0]
        if all(isinstance(array, np.ndarray) and array.nbytes < 512 for array in given):
            for port, array in zip(model.graph.input, given, strict=True):
                model.graph.initializer.append(onnx.numpy_helper.from_array(array, port.name))
            del model.graph.input[:]
            yield model.SerializeToString()


def artifacts() -> Seeds:
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "model.onnx"), Path(folder, "model.burnish")
        for model in list(onnx_files())[::7]:
            source.write_bytes(model)
            command = [ROOT / "build/burnish", "compile", source, "-o", result, "--no-check"]
            if subprocess.run(command, capture_output=True).returncode == 0:
                yield result.read_bytes()


def state_dicts() -> list[dict[str, torch.Tensor]]:
    matrix = torch.arange(24.0).reshape(4, 6)
    return [
        {"weight": matrix, "bias": torch.ones(48, dtype=torch.bfloat16), "steps": torch.arange(12)},
        {"view": matrix[1:, ::2], "turned": matrix.T, "repeated": matrix[0].expand(3, 6), "one": matrix[2, 2]},
        torch.nn.Linear(4, 6, bias=False).state_dict(),
    ]


def safetensors_files() -> Seeds:
    for tensors in state_dicts():
        yield safetensors.torch.save({name: tensor.contiguous().clone() for name, tensor in tensors.items()}, {"a": ""})


def pytorch_files() -> Seeds:
    for tensors in state_dicts():
        for protocol in 2, 4, 5:
            buffer = io.BytesIO()
            torch.save(tensors, buffer, pickle_protocol=protocol)
            yield buffer.getvalue()


def pickles() -> Seeds:
    return (zipfile.ZipFile(io.BytesIO(file)).read("archive/data.pkl") for file in pytorch_files())


def arrays() -> list[np.ndarray]:
    matrix = np.arange(6).reshape(2, 3)
    return [matrix, np.asfortranarray(matrix, "f2"), matrix.astype(">f4"), matrix > 2, np.array(1.5), np.array(["a"])]


def npz_files() -> Seeds:
    return (written(save, x=each, labels=[0, 1]) for each in arrays() for save in (np.savez, np.savez_compressed))


def npy_files() -> Seeds:
    return (written(np.lib.format.write_array, each, version) for each in arrays() for version in [(1, 0), (3, 0)])


def sentence_piece_files() -> Seeds:
    for kind in "unigram", "bpe":
        buffer = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(os.__doc__.splitlines()),
            model_writer=buffer,
            model_type=kind,
            vocab_size=90,
            normalization_rule_name="identity",
            minloglevel=2,
        )
        yield buffer.getvalue()


def data_files() -> Seeds:
    rows = [
        {"text": "café \U0001f600", "label": [1, 2]},
        {"sentence1": "a", "sentence2": "b", "score": 0.5},
        {"messages": [{"role": "user", "content": [{"type": "text", "text": "hi"}]}], "tools": []},
        {"conversations": [{"from": "human", "value": "hi"}, {"from": "gpt", "value": "hello"}]},
        {"prompt": "a", "completion": "b"},
    ]
    tables = ['text,label\r\n"a, ""b""\nc",1\nd é,0\n', "sep=;\nid;query;passage\n1;a b;c d\n", "a b\tc d\t1\n"]
    for contents in [*tables, *(f"{json.dumps(row)}\n" * 2 for row in rows)]:
        yield from (contents.encode(encoding, "replace") for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"))


def configs() -> Seeds:
    """The manual's, and any that BURNISH_FUZZ_CONFIGS has."""
    for block in re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/workflows.md").read_text(), re.DOTALL):
        yield b"// A comment\n" + json.dumps(yaml.safe_load(block)).encode()
    if folder := os.environ.get("BURNISH_FUZZ_CONFIGS"):
        yield from (re.sub(rb"\n +", b"\n", file.read_bytes()) for file in Path(folder).rglob("*.json"))


SEEDS: dict[str, Callable[[], Seeds]] = {
    "onnx": onnx_files,
    "simplified-onnx": onnx_files,
    "artifact": artifacts,
    "safetensors": safetensors_files,
    "pytorch": pytorch_files,
    "pickle": pickles,
    "npz": npz_files,
    "npy": npy_files,
    "sentence-piece": sentence_piece_files,
    "data": data_files,
    "config": configs,
}
