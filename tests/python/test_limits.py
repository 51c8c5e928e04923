"""Input past the limits in docs/limits.md is refused with its cause, in little memory and processor time."""

import io
import json
import resource
import struct
import zipfile

import numpy as np
import pytest
from checkpoints import save_checkpoint
from command_line import refusal
from workflows import layers

DEEP = b"[" * 1_000_000 + b"]" * 1_000_000


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


def refused(*arguments):
    return refusal(*arguments, "--threads", 1, plain=True, preexec_fn=cap)


def safetensors(header):
    return struct.pack("<Q", len(header)) + header


def tensor(shape):
    return {"dtype": "F32", "shape": shape, "data_offsets": [0, 4 * int(np.prod(shape))]}


def crowded():
    return safetensors(json.dumps({f"tensor.{number:07}": tensor([0]) for number in range(300_000)}).encode()) + b"!"


def npz(shape, stated_size=None):
    header, archive = io.BytesIO(), io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": shape})
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
        writer.writestr("x.npy", header.getvalue())
        writer.filelist[0].file_size = stated_size or writer.filelist[0].file_size
    return archive.getvalue()


@pytest.mark.parametrize(
    ("name", "make", "words"),
    [
        ("config.json", lambda: b'{"model_type": ' + DEEP + b"}", "nested more than 512 deep"),
        ("model.safetensors", lambda: safetensors(DEEP), "nested more than 512 deep"),
        ("model.safetensors", lambda: struct.pack("<Q", 1 << 40), "not a safetensors file"),
        ("model.safetensors", lambda: safetensors(json.dumps({"w": tensor([1 << 40])}).encode()), "truncated"),
        ("model.safetensors", lambda: safetensors(json.dumps({"w": tensor([1] * 11)}).encode()), "10"),
        ("model.safetensors", crowded, "belong to no tensor"),
    ],
)
def test_in_a_checkpoint(tmp_path, name, make, words):
    save_checkpoint(tmp_path / "model")
    (tmp_path / "model" / name).write_bytes(make())
    assert words in refused("compile", tmp_path / "model", "-o", tmp_path / "out").replace(str(tmp_path), "")


@pytest.mark.parametrize(
    ("name", "make", "words"),
    [
        ("rows.jsonl", lambda: b'{"text": "a", "label": ' + DEEP + b"}\n", "nested more than 512 deep"),
        ("rows.npz", lambda: npz((1 << 30, 64)), "truncated"),
        ("rows.npz", lambda: npz((1 << 23, 64), stated_size=1 << 31), "damaged"),
    ],
)
def test_in_samples(tmp_path, name, make, words):
    (tmp_path / name).write_bytes(make())
    assert words in refused("bench", layers(tmp_path / "model.onnx"), "--data", tmp_path / name)


@pytest.mark.parametrize(("make", "words"), [(lambda: DEEP, "more than 64 deep"), (lambda: b" " * 17_000_000, "16 MB")])
def test_in_a_config(tmp_path, make, words):
    (tmp_path / "config.json").write_bytes(make())
    assert words in refused("run", "--config", tmp_path / "config.json")
