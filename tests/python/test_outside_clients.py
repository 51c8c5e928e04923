"""The field's own loaders open Burnish's folders unchanged, and get the answers that PyTorch gives them."""

import subprocess

import pytest
from command_line import LOSSLESS, MINILM, contents, run
from environments import python_of

pytestmark = pytest.mark.slow

PRELUDE = """
import sys
import numpy as np
source, *folders = sys.argv[1:]
texts = ["What a lovely film.", "The plot never quite decides what it is about, and nor did I. " * 30, "Née à Paris"]
"""
SENTENCE_TRANSFORMERS = """
from sentence_transformers import SentenceTransformer
expected = SentenceTransformer(source).encode(texts)
for folder in folders:
    actual = SentenceTransformer(folder, backend="onnx", model_kwargs={"export": False}).encode(texts)
    np.testing.assert_allclose(actual, expected, atol=1e-5)
    np.testing.assert_array_equal(SentenceTransformer(folder, backend="onnx").encode(texts), actual)
"""
OPTIMUM = """
from optimum.onnxruntime import ORTModelForSequenceClassification
from transformers import AutoModelForSequenceClassification, AutoTokenizer
def logits(loader, name):
    inputs = AutoTokenizer.from_pretrained(name)(texts, padding=True, truncation=True, return_tensors="pt")
    return loader.from_pretrained(name)(**inputs).logits.detach().numpy()
expected = logits(AutoModelForSequenceClassification, source)
for folder in folders:
    np.testing.assert_allclose(logits(ORTModelForSequenceClassification, folder), expected, atol=1e-4)
"""


@pytest.mark.parametrize(
    ("model", "script"),
    [(MINILM, SENTENCE_TRANSFORMERS), ("distilbert/distilbert-base-uncased-finetuned-sst-2-english", OPTIMUM)],
    ids=["sentence-transformers", "optimum"],
)
def test_folders_load_unchanged(tmp_path, model, script):
    folders = [tmp_path / "optimize", tmp_path / "export"]
    for folder in folders:
        run(folder.name, model, "-o", folder, *(LOSSLESS if folder.name == "optimize" else ()))
    before = contents(tmp_path).keys()
    client = subprocess.run([python_of("optimum"), "-c", PRELUDE + script, model, *folders], capture_output=True)
    assert client.returncode == 0, client.stderr.decode()
    assert contents(tmp_path).keys() == before


def test_a_quantized_folder_loads_unchanged(tmp_path):
    run("optimize", MINILM, "-o", tmp_path, "--precision", "int8", "--onnx-form", "blocks")
    script = """
from sentence_transformers import SentenceTransformer
actual = SentenceTransformer(folders[0], backend="onnx", model_kwargs={"export": False}).encode(texts)
assert 0 < np.mean(1 - (actual * SentenceTransformer(source).encode(texts)).sum(-1)) < 0.001
"""
    client = subprocess.run([python_of("optimum"), "-c", PRELUDE + script, MINILM, tmp_path], capture_output=True)
    assert client.returncode == 0, client.stderr.decode()
