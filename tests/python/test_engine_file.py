"""model.burnish over time and across machines."""

import json
import os
import shutil
import signal
import threading
import time
from pathlib import Path

import burnish
import numpy as np
import pytest
from checkpoints import assert_close, padded_inputs, save_checkpoint

# A folder from `optimize` for each format version, with sentence-transformers' own answers. Never regenerate one.
STORED = sorted((Path(__file__).parent / "stored").iterdir())


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: folder.name)
def test_a_stored_folder_still_opens(folder):
    answers = json.loads((folder / "answers.json").read_text())
    embedder = burnish.Embedder(folder)
    assert embedder.session.runtime == "burnish"
    assert_close(embedder.encode(list(answers)), np.array(list(answers.values()), np.float32))


@pytest.mark.parametrize("folder", sorted((Path(__file__).parent / "stored-from-onnx").iterdir()), ids=lambda f: f.name)
def test_a_stored_file_from_onnx_still_opens(folder):
    """It has a convolution, norms, a loop and an input with a default. The answers are ONNX Runtime's."""
    session = burnish.InferenceSession(folder / "model.burnish")
    assert [(port.name, port.shape) for port in session.get_inputs()] == [("image", ["batch", 2, "height", 4])]
    with np.load(folder / "answers.npz") as answers:
        assert_close(session.run(None, {"image": answers["image"]})[0], answers["y"])


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """Two models' files, each with its answer to the same inputs."""
    root = tmp_path_factory.mktemp("compiled")
    results = []
    for seed in (1, 2):
        model = save_checkpoint(root / str(seed), task="text-classification", seed=seed)
        file = root / f"{seed}.burnish"
        assert burnish.compile(root / str(seed), file)["ok"]
        feeds = padded_inputs(model.config)
        results.append((file, burnish.InferenceSession(file).run(None, feeds)[0]))
    return feeds, *results


@pytest.mark.parametrize("isa", ["portable", "avx2", "AVX512"])
def test_another_instruction_set_repacks(compiled, monkeypatch, isa):
    feeds, (file, answer), _ = compiled
    monkeypatch.setenv("BURNISH_ISA", isa)
    assert_close(burnish.InferenceSession(file).run(None, feeds)[0], answer)


def test_an_unknown_instruction_set_is_named(compiled, monkeypatch):
    monkeypatch.setenv("BURNISH_ISA", "mmx")
    with pytest.raises(burnish.Error, match="BURNISH_ISA is 'mmx'"):
        burnish.InferenceSession(compiled[1][0])


def test_a_live_session_keeps_a_model_that_is_compiled_over(compiled, tmp_path):
    feeds, (first, first_answer), (second, second_answer) = compiled
    path = shutil.copy(first, tmp_path / "model.burnish")
    session = burnish.InferenceSession(path)
    assert burnish.compile(second, path)["ok"]
    assert_close(session.run(None, feeds)[0], first_answer)
    assert_close(burnish.InferenceSession(path).run(None, feeds)[0], second_answer)


@pytest.mark.parametrize("kept", [None, 100])
def test_a_file_overwritten_in_place_is_named(compiled, tmp_path, kept):
    feeds, (first, _), (second, _) = compiled
    path = shutil.copy(first, tmp_path / "model.burnish")
    os.utime(path, (0, 0))  # File times are too coarse to tell two writes in the same instant apart.
    session = burnish.InferenceSession(path)
    path.write_bytes(second.read_bytes()[:kept])
    with pytest.raises(burnish.Error, match="was overwritten while it was open"):
        session.run(None, feeds)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_a_first_call_can_use_the_session(compiled):
    feeds, (file, answer), _ = compiled
    for attempt in range(20):
        session = burnish.InferenceSession(file, threads=2)
        first_call = threading.Thread(target=session.run, args=(None, feeds))
        first_call.start()
        time.sleep(attempt * 5e-5)
        if (child := os.fork()) == 0:
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(30)
                os._exit(0 if np.array_equal(session.run(None, feeds)[0], answer) else 1)
            finally:
                os._exit(2)
        first_call.join()
        assert os.waitpid(child, 0)[1] == 0


def test_a_lone_file_refuses_another_models_tokenizer(compiled, tmp_path):
    file = compiled[1][0]
    save_checkpoint(tmp_path / "other", "roberta")
    beside_other = shutil.copy(file, tmp_path / "other")
    with pytest.raises(burnish.Error, match="is another model's"):
        burnish.Classifier(beside_other)
    report = burnish.compile(beside_other, tmp_path / "out")
    assert report["files"] == ["model.burnish"]
    assert "are another model's" in report["warnings"][0]

    beside_own = shutil.copy(file, file.with_suffix(""))
    assert_close(burnish.Classifier(beside_own).predict("cat"), burnish.Classifier(file.with_suffix("")).predict("cat"))


def test_one_file_of_an_output_folder_is_not_replaced_alone(compiled, tmp_path):
    _, (first, _), (second, _) = compiled
    burnish.compile(first, tmp_path)
    before = (tmp_path / "model.burnish").read_bytes()
    with pytest.raises(burnish.Error, match="would not match the rest of the folder"):
        burnish.compile(second, tmp_path / "model.burnish")
    assert (tmp_path / "model.burnish").read_bytes() == before


def test_skipped_padding_stays_in_the_report_of_a_rebuilt_file(tmp_path):
    save_checkpoint(tmp_path / "model")
    burnish.compile(tmp_path / "model", tmp_path / "skip.burnish", padding="skip")
    report = burnish.compile(tmp_path / "skip.burnish", tmp_path / "again.burnish")
    assert report["padding"] == "skip"
    assert "cannot be undone" in report["warnings"][0]
