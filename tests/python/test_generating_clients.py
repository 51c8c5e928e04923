"""Optimum and onnxruntime-genai open the folders of generating, image and audio models unchanged."""

import json
import re
import subprocess

import burnish
import numpy as np
import pytest
import torch
import transformers
from decoders import FAMILIES, save_decoder
from environments import python_of
from media_models import save_media_model
from seq2seq import FRAMES, MEL_BINS, save_seq2seq

pytestmark = pytest.mark.slow

PROMPT = [5, 9, 200, 17, 17, 40, 41]
NEW = 10
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
# By folder: the attributes that Burnish says to set in Optimum.
ADVICE = {}

# Each script defines `answer(folder, **case)`.
EPILOGUE = """
import json, sys
print(json.dumps({folder: answer(folder, **case) for folder, case in json.load(sys.stdin).items()}))
"""
OPTIMUM = """
import optimum.onnxruntime, torch
def answer(folder, kind, inputs, new=None, settings=(), **loading):
    model = getattr(optimum.onnxruntime, "ORTModelFor" + kind).from_pretrained(folder, **loading)
    for name, value in settings:
        setattr(model, name, int(value))
    inputs = {name: torch.tensor(value) for name, value in inputs.items()}
    if new is None:
        return model(**inputs)[0].tolist()
    return model.generate(**inputs, max_new_tokens=new, min_new_tokens=new, do_sample=False)[0, -new:].tolist()
"""
GENAI = """
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime_genai as genai
def answer(folder, prompt, new):
    model = genai.Model(folder)
    ids = genai.Tokenizer(model).encode(prompt) if isinstance(prompt, str) else prompt
    settings = genai.GeneratorParams(model)
    settings.set_search_options(do_sample=False, max_length=len(ids) + new, min_length=len(ids) + new)
    generator = genai.Generator(model, settings)
    generator.append_tokens(ids)
    while not generator.is_done():
        generator.generate_next_token()
    return generator.get_sequence(0)[len(ids):].tolist()
"""


def answers(client, script, cases):
    """All in one process, which takes long to start."""
    command = [python_of(client), "-c", script + EPILOGUE]
    result = subprocess.run(command, input=json.dumps(cases), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])


def greedy(model, inputs):
    inputs = {name: torch.tensor(value) for name, value in inputs.items()}
    return model.generate(**inputs, max_new_tokens=NEW, min_new_tokens=NEW, do_sample=False)[0, -NEW:].tolist()


def written(source, name, command=burnish.export, **flags):
    folder = source.with_name(f"{source.name}-{name}")
    report = command(source, folder, **flags)
    assert report["ok"]
    ADVICE[str(folder)] = re.findall(r"model\.(\w+) = (\d+)", " ".join(report["notes"]))
    return str(folder)


def test_optimum_generates(tmp_path):
    tokens = {"input_ids": [PROMPT], "attention_mask": [[1] * len(PROMPT)]}
    features = {"input_features": np.random.default_rng(0).normal(size=(1, MEL_BINS, FRAMES)).tolist()}
    cases, expected = {}, {}

    def add(folder, model, kind, inputs, **loading):
        cases[folder] = {"kind": kind, "inputs": inputs, "new": NEW, "settings": ADVICE[folder], **loading}
        expected[folder] = greedy(model, inputs)

    for family in set(FAMILIES) - {"gemma3"}:
        model = save_decoder(source := tmp_path / family, family)
        add(written(source, "export"), model, "CausalLM", tokens)
        if family == "llama":
            add(written(source, "optimize", burnish.optimize, precision="fp32"), model, "CausalLM", tokens)
            add(written(source, "no-cache", task="text-generation"), model, "CausalLM", tokens, use_cache=False)
    for family in "t5", "bart", "marian", "whisper":
        # transformers needs T5's halves to be equally deep, and Optimum the others' to have as many heads.
        alike = {"num_decoder_layers": 2} if family == "t5" else {"decoder_attention_heads": 3}
        model = save_seq2seq(source := tmp_path / family, family, **alike)
        kind, inputs = ("SpeechSeq2Seq", features) if family == "whisper" else ("Seq2SeqLM", tokens)
        add(written(source, "merged"), model, kind, inputs)
        add(written(source, "split", no_post_process=True), model, kind, inputs)
    assert answers("optimum", OPTIMUM, cases) == expected
    advised = {family for family in FAMILIES if ADVICE.get(str(tmp_path / f"{family}-export"))}
    assert advised == {"llama", "qwen3", "gemma2", "phi3"}


def test_optimum_runs_images_and_audio(tmp_path):
    random = np.random.default_rng(0)
    image = {"pixel_values": random.normal(size=(2, 3, 20, 20)).tolist()}
    audio = {"input_values": random.normal(size=(1, 3000)).tolist()}
    cases, expected = {}, {}
    for name, kind, inputs in [
        ("ViTForImageClassification", "ImageClassification", image),
        ("Dinov2ForImageClassification", "ImageClassification", image),
        ("ResNetForImageClassification", "ImageClassification", image),
        (
            "CLIPModel",
            "ZeroShotImageClassification",
            {**image, "input_ids": [[52, 3, 53]], "attention_mask": [[1] * 3]},
        ),
        ("Wav2Vec2ForCTC", "CTC", audio),
        ("Wav2Vec2ForSequenceClassification", "AudioClassification", audio),
    ]:
        model = save_media_model(tmp_path / name, name)
        folder = written(tmp_path / name, "export")
        cases[folder] = {"kind": kind, "inputs": inputs}
        expected[folder] = model(**{key: torch.tensor(value) for key, value in inputs.items()})[0].detach().numpy()
    for folder, actual in answers("optimum", OPTIMUM, cases).items():
        np.testing.assert_allclose(actual, expected[folder], atol=1e-4 * np.abs(expected[folder]).max(), err_msg=folder)


def test_genai_generates(tmp_path):
    expected = {}
    for family in set(FAMILIES) - {"gemma3"}:
        model = save_decoder(source := tmp_path / family, family)
        folders = [written(source, "export")]
        if family in ("llama", "mistral"):
            folders += [
                written(source, "fused", optimize="O2"),
                written(source, "best", burnish.optimize, precision="fp32"),
            ]
        expected |= dict.fromkeys(folders, greedy(model, {"input_ids": [PROMPT]}))
    assert (
        answers("onnxruntime-genai", GENAI, {folder: {"prompt": PROMPT, "new": NEW} for folder in expected}) == expected
    )


def test_genai_reads_a_real_tokenizer_and_a_quantized_model(tmp_path):
    burnish.optimize(SMOLLM2, tmp_path, precision="int8", onnx_form="blocks", no_check=True)
    prompt = "The capital of France is"
    ids = transformers.AutoTokenizer.from_pretrained(SMOLLM2)(prompt)["input_ids"]
    session = burnish.InferenceSession(tmp_path, providers=["cpu"])
    expected = {str(tmp_path): session.generate(ids, NEW, min_new_tokens=NEW)}
    assert answers("onnxruntime-genai", GENAI, {str(tmp_path): {"prompt": prompt, "new": NEW}}) == expected
