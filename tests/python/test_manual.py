"""The examples of the README and the manual run as they are written, each page's in order, on small stand-ins."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import burnish
import diffusers
import numpy as np
import pytest
import torch
from checkpoints import WORDS, save_checkpoint, save_sentence_transformer
from command_line import PACKAGE
from decoders import CHAT_TEMPLATE, save_decoder
from media_models import save_media_model, save_picture, save_sound
from pipelines import saved_pipeline
from seq2seq import save_seq2seq
from small_onnx import node, normal, port, save
from workflows import config_for, layers, rows, save_rows

from tools.gpu_compilers import library_folders

ROOT = PACKAGE.parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sh|python|c|yaml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# They install, work on the checkout or reach another machine.
NOT_RUN = re.compile(r"^(pip|make|PYTHONPATH=|\.venv/|build/)|--ray head-node")
# An example may stop for want of a GPU alone.
NO_GPU = re.compile(r"ONNX Runtime \S+ has no provider|the device \w+ is not here")
C_PROGRAM = """
#include <stdio.h>
#include <stdlib.h>
#include "burnish.h"
static void fail(const char* message) {{ puts(message); exit(1); }}
int main(void) {{ {} return 0; }}
"""


def tame(model, folder):
    """With small weights a random model survives rounding, as a trained one does."""
    for parameter in model.parameters():
        parameter.data /= 8 if parameter.ndim > 1 else 1
    model.save_pretrained(folder)


def classifier(path, labels=2):
    tame(save_checkpoint(path, "distilbert", "text-classification", num_labels=labels, vocab_size=8000), path)


def chat_model(path):
    tame(save_decoder(path, chat_template=CHAT_TEMPLATE, hidden_size=64, max_position_embeddings=1024), path)


def pipeline(path, structure="sd1"):
    path.symlink_to(saved_pipeline(structure))


def table(path, header, second):
    path.write_text("\n".join([header, *(f"{row['sentence1']},{row[second]}" for row in rows())]))


def rows_model(path):
    nodes = [node("MatMul", ["x", "w"], ["y"])]
    return save(path, nodes, [port("x", ["batch_size", 64])], [port("y", ["batch_size", 8])], {"w": normal(64, 8)})


def chats(path):
    save_rows(path, [{"messages": [{"role": "user", "content": row["sentence1"]}]} for row in rows()])


def lora(path):
    import peft

    base = save_decoder(path.with_name("base"))
    peft.get_peft_model(base, peft.LoraConfig(r=2, target_modules=["q_proj"])).save_pretrained(path)


# A hub's id is a path too, where there is such a folder.
STAND_INS = {
    "sentence-transformers/all-MiniLM-L6-v2": save_sentence_transformer,
    "HuggingFaceTB/SmolLM2-135M-Instruct": chat_model,
    "cross-encoder/ms-marco-MiniLM-L6-v2": lambda path: classifier(path, 1),
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": classifier,
    "facebook/wav2vec2-base-960h": lambda path: save_media_model(path, "Wav2Vec2ForCTC"),
    "google-bert/bert-base-uncased": lambda path: save_checkpoint(path, max_position_embeddings=512),
    "google-t5/t5-small": save_seq2seq,
    "google/flan-t5-small": lambda path: save_seq2seq(path, "flan-t5"),
    "microsoft/resnet-50": lambda path: save_media_model(path, "ResNetForImageClassification"),
    "openai/whisper-tiny": lambda path: save_seq2seq(path, "whisper"),
    "stabilityai/sd-turbo": pipeline,
    "stable-diffusion-v1-5/stable-diffusion-v1-5": pipeline,
    "sdxl": lambda path: pipeline(path, "sdxl"),
    "pipeline": pipeline,
    "pipeline-out": lambda path: burnish.export(saved_pipeline("sd1"), path),
    "model.burnish": lambda path: burnish.compile(rows_model(path.with_name("rows.onnx")), path),
    "MODEL": classifier,
    "classifier": classifier,
    "model": classifier,
    "reranker": lambda path: classifier(path, 1),
    "clip": lambda path: save_media_model(path, "CLIPModel"),
    "my-lora": lora,
    **dict.fromkeys(["model.onnx", "resnet.onnx", "original.onnx", "rewritten.onnx"], rows_model),
    **dict.fromkeys(["rows.npz", "batch.npz"], lambda path: np.savez(path, x=normal(8, 64))),
    **dict.fromkeys(["cat.jpg", "dog.png"], save_picture),
    "photos": lambda path: [save_picture(path / f"{seed}.png", seed=seed) for seed in range(4)],
    "speech.wav": lambda path: save_sound(path, 8000),
    "samples.txt": lambda path: path.write_text("\n".join(row["sentence1"] for row in rows())),
    "reviews.csv": lambda path: table(path, "text,label", "label"),
    "log.csv": lambda path: table(path, "search,snippet", "sentence2"),
    "chats.jsonl": chats,
    "bert_ptq_cpu.json": lambda path: path.write_text(
        json.dumps(
            config_for(layers(path.with_name("m.onnx")), {"type": "OnnxDynamicQuantization"}, output_dir="models")
        )
    ),
}


def free_variables():
    ids = np.arange(5, 5 + len(WORDS))[None]
    return {
        "burnish": burnish,
        "torch": torch,
        "ids": ids,
        "mask": np.ones_like(ids),
        "prompt_ids": ids[0].tolist(),
        "x": normal(2, 64),
        "prompt": "a cat",
        "EulerDiscreteScheduler": diffusers.EulerDiscreteScheduler,
        "pipeline": diffusers.DiffusionPipeline.from_pretrained(saved_pipeline("sd1")),
    }


def run_shell(line):
    line = line.replace(" /mnt/", " mnt/").replace(
        "=1024", "=32"
    )  # Inside the test's folder, and at a stand-in's size.
    command = f'burnish() {{ {shlex.quote(sys.executable)} -m burnish "$@"; }}\n' + line
    environment = {**os.environ, "PYTHONPATH": str(PACKAGE.parent), "HF_HUB_OFFLINE": "1"}
    result = subprocess.run(["bash", "-ec", command], env=environment, input="Hello", capture_output=True, text=True)
    if result.returncode != 0 and not (result.returncode == 2 and NO_GPU.search(result.stderr)):
        pytest.fail(f"{line}\n{result.stderr}")


def examples_of(page):
    for language, code in BLOCK.findall(page.read_text()):
        if language == "sh":
            yield from ((language, line) for line in code.splitlines() if not NOT_RUN.search(line))
        else:
            yield language, code


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if any(examples_of(page))], ids=lambda page: page.stem)
def test_examples_run(page, tmp_path, monkeypatch):
    if page.stem == "gpu":
        monkeypatch.setenv("BURNISH_GPU_LIBRARIES", os.pathsep.join(map(str, library_folders())))
    monkeypatch.chdir(tmp_path)
    variables = {}
    for language, code in examples_of(page):
        for word in re.findall(r"[\w./-]+", code.split("  #")[0] if language == "sh" else code):
            path = tmp_path / word
            if word.removeprefix("./").rstrip("/") in STAND_INS and not path.exists():
                path.parent.mkdir(exist_ok=True)
                STAND_INS[word.removeprefix("./").rstrip("/")](path)
        if language == "sh":
            run_shell(code)
        elif language == "python":
            variables = variables or free_variables()
            exec(code, variables)
        elif language == "c":
            Path("snippet.c").write_text(C_PROGRAM.format(code))
            run_shell("cc snippet.c -Iout -Lout -lburnish -Wl,-rpath,out -o snippet && ./snippet")
        else:
            Path(code.split()[1]).write_text(code)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_and_paths_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), link
    for path in re.findall(r"`((?:src|tests|tools|benchmarks)/[a-z_/.]*)`", page.read_text()):
        assert (ROOT / path).exists(), path
