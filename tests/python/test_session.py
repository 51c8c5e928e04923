"""InferenceSession: which file and runtime it opens, and what it takes."""

import json
import os
import shutil
import sys
import threading
from collections import UserDict
from concurrent.futures import ThreadPoolExecutor

import burnish
import numpy as np
import onnxruntime
import pytest
import torch
from checkpoints import POSITIONS, VOCABULARY, WIDTH, edit_tensors, padded_inputs, save_checkpoint

ORT = {"providers": ["CPUExecutionProvider"]}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("模型 é")


@pytest.fixture(scope="module")
def reference(root):
    return save_checkpoint(root / "checkpoint", task="text-classification")


@pytest.fixture(scope="module")
def checkpoint(root, reference):
    return root / "checkpoint"


@pytest.fixture(scope="module")
def optimized(root, checkpoint):
    assert burnish.optimize(checkpoint, root / "optimized", precision="fp32")["ok"]
    return root / "optimized"


@pytest.fixture(scope="module", params=[{}, ORT], ids=["engine", "onnxruntime"])
def session(request, checkpoint):
    return burnish.InferenceSession(checkpoint, **request.param)


@pytest.fixture
def feeds(reference):
    return padded_inputs(reference.config)


def assert_right(session, reference, feeds, given=None):
    with torch.no_grad():
        expected = reference(**{name: torch.tensor(array) for name, array in feeds.items()}).logits.numpy()
    (logits,) = session.run(None, feeds if given is None else given)
    np.testing.assert_allclose(logits, expected, atol=1e-4 * np.abs(expected).max())


def test_ports_read_as_in_onnxruntime(session, optimized):
    def described(ports):
        return [(port.name, port.type, port.shape) for port in ports]

    theirs = onnxruntime.InferenceSession(optimized / "model.onnx", **ORT)
    assert described(session.get_inputs()) == described(theirs.get_inputs())
    assert described(session.get_outputs()) == described(theirs.get_outputs())
    assert session.get_providers() == ([] if session.runtime == "burnish" else theirs.get_providers())


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        torch.tensor,
        read_only,
        unaligned,
        lambda array: array.astype(">i8"),
        lambda array: array.astype(np.longlong),
        lambda array: np.repeat(array, 2, axis=1)[:, ::2],
    ],
)
def test_takes_any_form_of_array(session, reference, feeds, form):
    assert_right(session, reference, feeds, UserDict({name: form(array) for name, array in feeds.items()}))


def with_id(value):
    return lambda feeds: feeds["input_ids"].__setitem__((1, 2), value)


def replacing(**makers):
    return lambda feeds: feeds.update({name: make(feeds["input_ids"]) for name, make in makers.items()})


def too_long(_):
    return np.ones((1, POSITIONS + 1), np.int64)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (with_id(-1), r"holds -1 at \[1, 2\], which is outside the vocabulary"),
        (with_id(VOCABULARY), f"holds {VOCABULARY} .* outside the vocabulary"),
        (replacing(token_type_ids=lambda ids: np.full_like(ids, 3)), "outside the model's token types"),
        (replacing(input_ids=too_long, attention_mask=too_long, token_type_ids=too_long), "past the model's position"),
        (replacing(attention_mask=lambda ids: np.ones_like(ids)[:, 1:]), "must agree on sequence_length"),
        (replacing(attention_mask=lambda ids: np.ones_like(ids)[:1]), "must agree on batch_size"),
        (lambda feeds: feeds.pop("attention_mask"), "'attention_mask' is missing"),
        (replacing(labels=lambda ids: ids.tolist()), "no input 'labels'"),
        (replacing(input_ids=lambda ids: ids[0]), r"must have the shape \[batch_size, sequence_length\]"),
        (replacing(input_ids=lambda ids: ids.astype(np.int32)), "must be int64, but it is int32"),
        (replacing(input_ids=lambda ids: np.asfortranarray(ids, np.float32)), "must be int64, but it is float32"),
        (replacing(input_ids=lambda ids: (ids / 2).tolist()), "must be int64, but it is float64"),
        (replacing(input_ids=lambda ids: ids.astype(object)), "must be int64, but it is object"),
        (replacing(input_ids=lambda _: [[2**63]]), "does not fit in int64"),
        (replacing(input_ids=lambda _: [[1, 2], [3]]), "cannot be read as an array"),
        (replacing(input_ids=lambda _: "hello"), "must be an array"),
    ],
)
def test_names_what_is_wrong_with_an_input(session, feeds, spoil, message):
    spoil(feeds)
    with pytest.raises(burnish.Error, match=message):
        session.run(None, feeds)


def test_names_what_is_wrong_with_a_call(session, feeds):
    for names, given, message in [
        (["pooled"], feeds, "no output 'pooled'; its outputs are: logits"),
        ("logits", feeds, "must be a list of names"),
        (None, list(feeds.values()), "must be a dict"),
        (None, {0: feeds["input_ids"]}, "must be a string"),
    ]:
        with pytest.raises(burnish.Error, match=message):
            session.run(names, given)


def test_empty_batch(session, feeds):
    (logits,) = session.run(None, {name: array[:0] for name, array in feeds.items()})
    assert (logits.shape, logits.dtype) == ((0, 3), np.float32)


def test_row_of_padding_alone(session, reference, feeds):
    feeds["attention_mask"][1] = 0
    assert_right(session, reference, feeds)


def test_results_are_the_callers_own(checkpoint, feeds):
    session = burnish.InferenceSession(checkpoint, task="feature-extraction")
    references = sys.getrefcount(feeds["input_ids"])
    (first,) = session.run(None, feeds)
    kept = first.copy()
    session.run(None, {name: array[::-1] for name, array in feeds.items()})
    del session
    assert first.shape == (5, 11, WIDTH)
    assert first.flags.writeable
    assert np.array_equal(first, kept)
    references -= sys.getrefcount(feeds["input_ids"])
    assert references == 0


def test_threads_share_a_session(session, reference):
    calls = [padded_inputs(reference.config, length) for length in range(3, 35)]
    expected = [session.run(None, call)[0] for call in calls]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda call: session.run(None, call)[0], calls * 8))
    np.testing.assert_allclose(results, expected * 8, atol=1e-5)


def test_run_releases_the_gil(session, feeds):
    started, seen = threading.Event(), []
    other = threading.Thread(target=lambda: seen.append(started.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # From here on, this thread loses the GIL only by giving it up.
    try:
        other.start()
        started.set()
        ran_meanwhile = any(session.run(None, feeds) and seen for _ in range(20_000))
    finally:
        sys.setswitchinterval(interval)
        other.join()
    assert ran_meanwhile


@pytest.mark.parametrize("runtime", ["burnish", "onnxruntime"])
def test_folder_opens_its_best_candidate(optimized, reference, feeds, tmp_path, runtime):
    folder = shutil.copytree(optimized, tmp_path / os.fsdecode(b"caf\xe9"))
    report = json.loads((folder / "report.json").read_text())
    written = (entry for entry in report["candidates"] if entry["files"])
    report["best"] = next(entry["name"] for entry in written if entry["runtime"] == runtime)
    (folder / "report.json").write_text(json.dumps(report))
    for options, expected in [({}, runtime), ({"device": "cpu"}, "burnish"), (ORT, "onnxruntime")]:
        session = burnish.InferenceSession(folder, **options)
        assert session.runtime == expected
        assert_right(session, reference, feeds)


def test_opens_files_and_exports(checkpoint, optimized, reference, feeds, tmp_path):
    burnish.export(checkpoint, tmp_path)
    for model, device in [
        (optimized / "model.burnish", "cpu"),
        (optimized / "model.onnx", "CPUExecutionProvider"),
        (tmp_path, "CPUExecutionProvider"),
    ]:
        session = burnish.InferenceSession(model, threads=1)
        assert session.device == device
        assert_right(session, reference, feeds)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("model.burnish", ORT, "providers cannot run"),
        ("model.burnish", {"task": "fill-mask"}, "already built"),
        ("model.burnish", {"part": "decoder"}, "no part 'decoder'"),
        ("model.onnx", {"part": "decoder"}, "no part 'decoder'"),
        ("config.json", {}, "name its folder"),
        ("modle.onnx", {}, "there is no file or folder"),
        (os.fsdecode(b"caf\xe9"), {}, r"there is no file or folder '.*caf\\xe9'"),
        ("", {"device": "tpu"}, "no device 'tpu'"),
        ("", {"device": "cpu", **ORT}, "name only one"),
        ("", {"providers": ["CUDAExecutionProvider"]}, "CUDAExecutionProvider"),
        ("", {"providers": "CPUExecutionProvider"}, "must be a list"),
        ("", {**ORT, "provider_options": []}, "a dict for each"),
        ("", {"revision": "main"}, "only a hub model has revisions"),
        ("", {"threads": -1}, "threads must be"),
    ],
)
def test_names_what_cannot_be_opened(optimized, name, options, message):
    with pytest.raises(burnish.Error, match=message):
        burnish.InferenceSession(optimized / name, **options)


def test_names_what_a_folder_lacks(optimized, tmp_path):
    with pytest.raises(burnish.Error, match="holds no model"):
        burnish.InferenceSession(tmp_path)
    shutil.copy(optimized / "report.json", tmp_path)
    with pytest.raises(burnish.Error, match=r"is missing, and report\.json names it"):
        burnish.InferenceSession(tmp_path)


def test_names_the_missing_extra(optimized, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(burnish.Error, match="`cpu` extra"):
        burnish.InferenceSession(optimized / "model.onnx", **ORT)


def test_rows_of_no_tokens(session, feeds):
    with pytest.raises(burnish.Error, match="has sequence_length 0"):
        session.run(None, {name: array[:, :0] for name, array in feeds.items()})
    assert session.run(None, {name: array[:0, :0] for name, array in feeds.items()})[0].shape == (0, 3)


def test_onnxruntimes_options_must_be_none(session, checkpoint, feeds):
    assert len(session.run(None, feeds, None)) == 1
    with pytest.raises(burnish.Error, match="run_options are not supported"):
        session.run(None, feeds, onnxruntime.RunOptions())
    with pytest.raises(burnish.Error, match="pass threads="):
        burnish.InferenceSession(checkpoint, onnxruntime.SessionOptions())


@pytest.mark.parametrize("options", [{}, ORT])
def test_a_checkpoint_with_nan_weights_does_not_open(checkpoint, tmp_path, options):
    broken = shutil.copytree(checkpoint, tmp_path / "broken")
    edit_tensors(broken, lambda tensors: tensors | {"classifier.bias": tensors["classifier.bias"] * torch.nan})
    with pytest.raises(burnish.Error, match=r"classifier\.bias"):
        burnish.InferenceSession(broken, **options)


@pytest.mark.parametrize(("flags", "words"), [({"check": False}, "--check"), ({"data": ["a.txt", "b.txt"]}, "--data")])
def test_no_keyword_of_a_command_is_dropped(checkpoint, tmp_path, flags, words):
    with pytest.raises(burnish.Error, match=words):
        burnish.optimize(checkpoint, tmp_path / "out", **flags)
