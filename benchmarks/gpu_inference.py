"""bert-base in fp16 on a GPU, beside ONNX Runtime's CUDA provider and torch.compile. `make bench-gpu` runs it."""

import functools
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import burnish
import numpy as np
import onnxruntime
import torch
import transformers

from benchmarks import gpu_peers, table
from benchmarks.gpu_peers import Call, Feeds
from benchmarks.loss import BUDGETS
from benchmarks.race import ContenderError, race
from benchmarks.rows import BURNISH, Result

HUB_ID = "google-bert/bert-base-uncased"
SHAPES = [(1, 128), (64, 384)]
# Long enough for the GPU's clock to settle after a pause.
BURST_SECONDS = 0.15
# PyTorch and ONNX Runtime record their graphs on a second or third call.
WARM_UPS = 4


class Burst:
    """An entrant whose time is the median of many calls in a row."""

    def __init__(self, prepare: Callable[[], Call]) -> None:
        self.prepare = prepare
        self.call: Call | None = None

    def run(self) -> float:
        if self.call is None:
            try:
                self.call = self.prepare()
                for _ in range(WARM_UPS):
                    self.call()
            except Exception as error:
                raise ContenderError(str(error).splitlines()[0][:200]) from error
        seconds: list[float] = []
        while sum(seconds) < BURST_SECONDS:
            start = time.perf_counter()
            self.call()
            seconds.append(time.perf_counter() - start)
        return statistics.median(seconds)

    def answers(self) -> list[np.ndarray]:
        assert self.call is not None
        return [self.call().copy()]


def save_bert(folder: Path) -> transformers.BertConfig:
    try:
        model = transformers.BertModel.from_pretrained(HUB_ID, add_pooling_layer=False)
    except OSError:
        print(f"{HUB_ID} cannot be reached, so its weights are random.")
        torch.manual_seed(0)
        model = transformers.BertModel(transformers.BertConfig(), add_pooling_layer=False)
    model.save_pretrained(folder)
    return model.config


def loss_of(answers: list[np.ndarray], expected: list[np.ndarray]) -> float:
    return float(np.square(answers[0] - expected[0]).sum() / np.square(expected[0]).sum() / 2)


def over_budget(answers: list[np.ndarray], expected: list[np.ndarray]) -> str | None:
    loss = loss_of(answers, expected)
    return None if loss <= BUDGETS["tensor"] else f"wrong answers: a loss of {loss:.2g}"


def on_burnish(folder: Path, feeds: Feeds) -> Call:
    session = burnish.InferenceSession(folder)
    return lambda: session.run(None, feeds)[0]


def measure(scratch: Path, config: transformers.BertConfig, files: dict[str, Path], shape: tuple[int, int]) -> Result:
    ids = np.random.default_rng(0).integers(1000, config.vocab_size, shape)
    feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    width = config.hidden_size

    def on_pytorch(dtype: torch.dtype, compiles: bool, given: Feeds) -> Call:
        model = gpu_peers.load_model(scratch / "bert", dtype)
        compiled = torch.compile(model, mode="reduce-overhead", dynamic=False) if compiles else model
        return gpu_peers.on_pytorch(compiled, given, width)

    unmasked = {name: array for name, array in feeds.items() if name != "attention_mask"}
    ways: dict[str, Callable[[], Call]] = {
        "PyTorch, fp32": functools.partial(on_pytorch, torch.float32, False, feeds),
        "torch.compile": functools.partial(on_pytorch, torch.float16, True, feeds),
        # A mask of ones changes nothing, and without one it has a faster kernel for attention.
        "torch.compile, no mask": functools.partial(on_pytorch, torch.float16, True, unmasked),
    }
    for name, file in files.items():
        for replays in False, True:
            label = f"ORT, {name}{', graph' * replays}"
            ways[label] = functools.partial(gpu_peers.on_onnxruntime, file, feeds, width, replays)
    ways[BURNISH] = functools.partial(on_burnish, scratch / "tuned", feeds)
    entrants = {name: Burst(prepare) for name, prepare in ways.items()}
    scores = race(entrants, over_budget)
    expected = entrants[scores[0].contender].answers()
    for score in scores[1:]:
        if score.samples:
            loss = loss_of(entrants[score.contender].answers(), expected)
            score.note = f"median {1e3 * statistics.median(score.samples):.3f} ms, loss {loss:.1e}"
    return Result(f"bert-base/gpu {shape[0]}x{shape[1]}", scores, 1)


def main(device: str) -> int:
    transformers.logging.set_verbosity_error()
    print(f"{torch.cuda.get_device_name()}; PyTorch {torch.__version__}, ONNX Runtime {onnxruntime.__version__}")
    results = []
    with tempfile.TemporaryDirectory(prefix="burnish-bench-") as folder:
        scratch = Path(folder)
        config = save_bert(scratch / "bert")
        files = gpu_peers.write_onnx_files(scratch / "bert", scratch, config.num_attention_heads, config.hidden_size)
        burnish.compile(scratch / "bert", scratch / "untuned", device=device, precision="fp16")
        print(table.HEADER, flush=True)
        for shape in SHAPES:
            workload = [f"batch_size={shape[0]}", f"sequence_length={shape[1]}"]
            report = burnish.compile(
                scratch / "untuned", scratch / "tuned", device=device, tune=True, workload=workload, no_check=True
            )
            results.append(measure(scratch, config, files, shape))
            print(table.format_result(results[-1]), *report["notes"], sep="\n  ", flush=True)
    print(table.format_summary(results))
    return 0 if all(result.ratio is not None for result in results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
