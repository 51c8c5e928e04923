"""Weights that torch.save wrote."""

import json
import pickle
import random
import re
import shutil
import zipfile

import burnish
import numpy as np
import pytest
import torch
from checkpoints import assert_close, padded_inputs, save_checkpoint, save_sentence_transformer
from safetensors.torch import load_file
from test_models import assert_matches

NAME = "pytorch_model.bin"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("original")
    model = save_checkpoint(path, "bert", "fill-mask")
    (path / "model.safetensors").unlink()
    return path, model


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original[0], tmp_path / "模型 é")


@pytest.fixture
def model(original):
    return original[1]


def assert_refused(folder, cause):
    with pytest.raises(burnish.Error, match=re.escape(cause)):
        burnish.InferenceSession(folder)


def rewrite(path, change=lambda name, contents: contents, **options):
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", **options) as archive:
        for name, contents in entries.items():
            if (changed := change(name.partition("/")[2], contents)) is not None:
                archive.writestr(name, changed)


def in_one_storage(tensors):
    flat = torch.cat([torch.zeros(3), *(tensor.flatten() for tensor in tensors.values())])
    parts = flat[3:].split([tensor.numel() for tensor in tensors.values()])
    return {name: part.view(tensor.shape) for (name, tensor), part in zip(tensors.items(), parts, strict=True)}


def transposed(tensors):
    return {name: tensor.t().contiguous().t() for name, tensor in tensors.items()}


def strided(tensors):
    return {name: torch.stack([-tensor, tensor, tensor + 1], -1)[..., 1] for name, tensor in tensors.items()}


def parameters(tensors):
    return {name: torch.nn.Parameter(tensor.clone()) for name, tensor in tensors.items()}


def with_attributes(tensors):
    marked = parameters(tensors) | {name: tensor.clone() for name, tensor in tensors.items() if "bias" in name}
    for tensor in marked.values():
        tensor.note = {"rate": 0.5, "steps": [2**40, -1]}
    return marked


def with_an_expanded_buffer(tensors):
    return tensors | {"bert.embeddings.position_ids": torch.arange(70).expand(2, -1)}


@pytest.mark.parametrize(
    "change", [in_one_storage, transposed, strided, parameters, with_attributes, with_an_expanded_buffer]
)
def test_views(folder, model, change):
    torch.save(change(model.state_dict()), folder / NAME)
    assert_matches(burnish.InferenceSession(folder), model)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_protocol(folder, model, protocol):
    torch.save(model.state_dict(), folder / NAME, pickle_protocol=protocol)
    assert_matches(burnish.InferenceSession(folder), model)


@pytest.mark.parametrize(
    "dtype", [torch.float16, torch.bfloat16, torch.float64, torch.float8_e4m3fn, torch.float8_e5m2], ids=str
)
def test_type(tmp_path, dtype):
    model = save_checkpoint(tmp_path).to(dtype)
    (tmp_path / "model.safetensors").unlink()
    torch.save(model.state_dict(), tmp_path / NAME)
    assert_matches(burnish.InferenceSession(tmp_path), model.float())


def test_zip64_with_unaligned_storages(folder, model, monkeypatch):
    torch.save(model.state_dict(), folder / NAME)
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    rewrite(folder / NAME)
    assert b"PK\x06\x06" in (folder / NAME).read_bytes()
    assert_matches(burnish.InferenceSession(folder), model)


def test_exports_as_safetensors_do(folder, model, tmp_path):
    torch.save(model.state_dict(), folder / NAME)
    burnish.export(folder, tmp_path / "pickled", no_check=True)
    assert burnish.inspect(folder)["size_bytes"] == (folder / NAME).stat().st_size
    model.save_pretrained(folder)
    (folder / NAME).write_bytes(b"not read")
    burnish.export(folder, tmp_path / "safe", no_check=True)
    assert (tmp_path / "pickled/model.onnx").read_bytes() == (tmp_path / "safe/model.onnx").read_bytes()


def test_shards(folder, model):
    tensors = model.state_dict()
    places = {name: f"pytorch_model-0000{1 + index % 3}-of-00003.bin" for index, name in enumerate(tensors)}
    for shard in set(places.values()):
        torch.save({name: tensors[name] for name in places if places[name] == shard}, folder / shard)
    (folder / f"{NAME}.index.json").write_text(json.dumps({"weight_map": places}))
    assert_matches(burnish.InferenceSession(folder), model)
    (folder / "pytorch_model-00002-of-00003.bin").unlink()
    assert_refused(folder, "pytorch_model-00002-of-00003.bin' is missing")


def test_dense_module(tmp_path):
    expected = save_sentence_transformer(tmp_path / "in", dense=[{"out_features": 10}]).encode("the cat")
    for file in list(tmp_path.rglob("model.safetensors")):
        torch.save(load_file(file), file.with_name(NAME))
        file.unlink()
    burnish.export(tmp_path / "in", tmp_path / "out", no_check=True)
    assert (tmp_path / "out/2_Dense" / NAME).exists()
    assert_close(burnish.Embedder(tmp_path / "in").encode("the cat"), expected)


def test_no_pickled_code_runs(folder, model, tmp_path):
    class Marker:
        def __reduce__(self):
            return shutil.copy, (str(folder / "config.json"), str(tmp_path / "ran"))

    torch.save(model.state_dict() | {"extra": Marker()}, folder / NAME)
    assert_refused(folder, "names 'shutil.copy', which plain tensors do not need")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda model: model, "names 'transformers.models.bert.modeling_bert.BertForMaskedLM'"),
        (lambda model: {"epoch": 3, "model": model.state_dict()}, "the entry 'epoch': it is not a tensor"),
        (lambda _: [torch.ones(1)], "does not hold a state dict"),
        (lambda _: {"x": torch.ones(2).to_sparse()}, "names 'torch._utils._rebuild_sparse_tensor'"),
        (lambda _: {"x": torch.ones(2, dtype=torch.complex64)}, "names 'torch.ComplexFloatStorage'"),
        (lambda _: {"x": torch.ones(2)._neg_view()}, "lazily negated"),
    ],
)
def test_other_contents(folder, model, make, cause):
    torch.save(make(model), folder / NAME)
    assert_refused(folder, cause)


def test_old_format(folder, model, tmp_path):
    model.save_pretrained(tmp_path / "safe")
    torch.save(model.state_dict(), folder / NAME, _use_new_zipfile_serialization=False)
    assert_refused(folder, "the format of PyTorch before 1.6")
    burnish.export(tmp_path / "safe", tmp_path / "out", no_check=True)
    shutil.copy(tmp_path / "out/model.onnx", folder)
    assert_matches(burnish.InferenceSession(folder), model)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda contents: contents[: len(contents) // 2], "truncated"),
        (lambda contents: contents[:-1], "truncated"),
        (lambda _: b"", "truncated"),
        (lambda _: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ],
)
def test_damaged_file(folder, model, change, cause):
    torch.save(model.state_dict(), folder / NAME)
    (folder / NAME).write_bytes(change((folder / NAME).read_bytes()))
    with pytest.raises(burnish.Error, match=f"{NAME}': .*{cause}"):
        burnish.InferenceSession(folder)


@pytest.mark.parametrize(
    ("entry", "contents", "cause"),
    [
        ("data/1", None, "lacks data/1"),
        ("data/1", b"1234", "reaches past its storage"),
        ("data.pkl", None, "lacks data.pkl"),
        ("data.pkl", pickle.dumps({"x": 1}, 0), "has the instruction"),
        ("byteorder", b"big", "big-endian"),
    ],
)
def test_damaged_entry(folder, model, entry, contents, cause):
    torch.save(model.state_dict(), folder / NAME)
    rewrite(folder / NAME, lambda name, stored: contents if name == entry else stored)
    assert_refused(folder, cause)


def test_any_damage_to_the_pickle_is_an_error_or_harmless(folder, model):
    generator = random.Random(0)

    def damaged(name, contents):
        at = generator.randrange(len(contents))
        return contents[:at] + generator.randbytes(1) + contents[at + 1 :] if name == "data.pkl" else contents

    refusals = 0
    for _ in range(100):
        torch.save(model.state_dict(), folder / NAME)
        rewrite(folder / NAME, damaged)
        try:
            session = burnish.InferenceSession(folder, threads=1)
        except burnish.Error:
            refusals += 1
        else:
            assert isinstance(session.run(None, padded_inputs(model.config))[0], np.ndarray)
    assert refusals > 50
