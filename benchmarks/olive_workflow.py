"""One config, run by Olive and by Burnish: convert, fuse, quantize and evaluate a BERT that classifies pairs."""

import contextlib
import json
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

from benchmarks.contenders import Contender, save_calls, start_worker
from benchmarks.encoder_export import CHECKPOINT_FILES
from benchmarks.encoder_models import BERT_BASE
from benchmarks.passages import sentence_pairs
from benchmarks.processes import run_command
from benchmarks.race import race, run_round
from benchmarks.rows import BURNISH, Result, Score
from benchmarks.runtimes import Feeds
from tools.environments import python_of

TIME_GOAL = 5
MOST_SECONDS_AGAIN = 2
# As many as Olive's BERT recipes take.
PAIRS = 100
ROUNDS = 3


def save_classifier(folder: Path) -> Path:
    """BERT with the head that it was trained with, which tells whether one sentence follows another."""
    shutil.copytree(snapshot_download(BERT_BASE.hub_id, allow_patterns=CHECKPOINT_FILES), folder)
    weights = {
        name.replace("cls.seq_relationship", "classifier").replace(".gamma", ".weight").replace(".beta", ".bias"): array
        for name, array in safetensors.numpy.load_file(folder / "model.safetensors").items()
        if not name.startswith("cls.predictions")
    }
    config = json.loads((folder / "config.json").read_text()) | {"architectures": ["BertForSequenceClassification"]}
    for name in ("model.safetensors", "config.json"):
        (folder / name).unlink()
    safetensors.numpy.save_file(weights, folder / "model.safetensors", {"format": "pt"})
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def workflow(checkpoint: Path, pairs: Path, folder: Path) -> dict[str, Any]:
    data = {
        "name": "pairs",
        "type": "HuggingfaceContainer",
        "load_dataset_config": {"data_name": "json", "data_files": str(pairs), "split": "train"},
        "pre_process_data_config": {"input_cols": ["first", "second"]},
    }
    accuracy = {"name": "accuracy_score", "priority": 1, "metric_config": {"task": "binary"}}
    metrics = [
        {"name": "accuracy", "type": "accuracy", "data_config": "pairs", "sub_types": [accuracy]},
        {"name": "latency", "type": "latency", "data_config": "pairs", "sub_types": [{"name": "avg", "priority": 2}]},
    ]
    # Without these two, Olive fuses nothing in a local checkpoint.
    eager = {"load_kwargs": {"attn_implementation": "eager"}}
    shape = {"model_type": "bert", "num_heads": BERT_BASE.heads, "hidden_size": BERT_BASE.width}
    return {
        "input_model": {"type": "HfModel", "model_path": str(checkpoint), "task": "text-classification", **eager},
        "data_configs": [data],
        "evaluator": {"metrics": metrics},
        "passes": {
            "convert": {"type": "OnnxConversion"},
            "fuse": {"type": "OrtTransformersOptimization", **shape},
            "quantize": {"type": "OnnxStaticQuantization", "data_config": "pairs"},
        },
        "cache_dir": str(folder / "cache"),
        "output_dir": str(folder / "output"),
    }


@dataclass
class Tool:
    """An entrant that runs the config in its folder."""

    program: list[str | Path]
    folder: Path
    keeps_cache: bool = False

    def run(self) -> float:
        for name in () if self.keeps_cache else ("cache", "output"):
            shutil.rmtree(self.folder / name, ignore_errors=True)
        variables = {"OLIVE_DISABLE_TELEMETRY": "1", "HF_HUB_OFFLINE": "1", "HF_HOME": str(self.folder / "cache/hub")}
        return run_command([*self.program, "run", "--config", self.folder / "config.json"], variables).seconds

    def answers(self) -> list[np.ndarray]:
        return []


def time_tools(tools: dict[str, Tool]) -> list[Score]:
    scores = [Score(name) for name in tools]
    for _ in range(ROUNDS):
        run_round(tools, scores)
    return scores


def calls_of(checkpoint: Path, rows: list[dict[str, Any]]) -> list[Feeds]:
    tokenizer = Tokenizer.from_file(str(checkpoint / "tokenizer.json"))
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    encodings = [tokenizer.encode(row["first"], row["second"]) for row in rows]
    return [{name: np.array([getattr(each, own)], np.int64) for name, own in fields.items()} for each in encodings]


def race_models(row: str, tools: dict[str, Tool], calls: list[Path], labels: list[int]) -> Result:
    """Both on one ONNX Runtime."""
    with contextlib.ExitStack() as stack:
        workers = {}
        for name, tool in tools.items():
            contender = Contender(name, "onnxruntime", tool.folder / "output" / "model.onnx", "logits")
            workers[name] = stack.enter_context(start_worker(contender))
            workers[name].set_calls(calls)
        scores = race(workers, lambda *_: None)
        right = {name: np.mean(np.concatenate(each.answers()).argmax(1) == labels) for name, each in workers.items()}
    for score in scores:
        score.note = f"accuracy {right[score.contender]:.3f}"
    return Result(row, scores, 1, shortfall="it is less accurate" if right[BURNISH] < max(right.values()) else None)


class WorkflowSuite:
    @property
    def rows(self) -> list[str]:
        return ["workflow/bert"]

    def measure(self, rows: list[str], scratch: Path) -> Iterator[Result]:
        checkpoint = save_classifier(scratch / "bert")
        pairs = sentence_pairs(3 * PAIRS)
        table, unseen = pairs[:PAIRS], pairs[PAIRS:]
        (scratch / "pairs.jsonl").write_text("".join(json.dumps(row) + "\n" for row in table))
        tools = {
            "olive": Tool([python_of("olive"), "-m", "olive"], scratch / "olive"),
            BURNISH: Tool([sys.executable, "-m", "burnish"], scratch / BURNISH),
        }
        for tool in tools.values():
            tool.folder.mkdir()
            config = workflow(checkpoint, scratch / "pairs.jsonl", tool.folder)
            (tool.folder / "config.json").write_text(json.dumps(config))
        first = Result(f"{rows[0]} time", time_tools(tools), TIME_GOAL)
        yield first
        if first.ratio is None:
            return

        for tool in tools.values():
            tool.keeps_cache = True
        again = time_tools(tools)
        is_slow = min(again[-1].samples, default=0) >= MOST_SECONDS_AGAIN
        yield Result(
            f"{rows[0]} again", again, 1, shortfall=f"it takes over {MOST_SECONDS_AGAIN} s" if is_slow else None
        )
        calls = save_calls(calls_of(checkpoint, unseen), scratch / "calls")
        yield race_models(f"{rows[0]} model", tools, calls, [row["label"] for row in unseen])
