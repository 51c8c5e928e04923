"""model.burnish over time and across machines."""

import json
import os
import shutil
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
