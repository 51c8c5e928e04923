"""The rows that simplify ONNX files: bert-base beside onnxslim, and graphs of two sizes beside each other."""

import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import burnish
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from benchmarks.contenders import save_calls
from benchmarks.encoder_export import Exporter
from benchmarks.encoder_models import Encoder
from benchmarks.peer_files import EXPORTED, peer_folder
from benchmarks.race import race
from benchmarks.rows import BURNISH, Result, Score
from benchmarks.text_workloads import FULL, Corpus
from tools.environments import python_of

TIME_GOAL = 10
# A graph ten times as large no longer fits in the caches; quadratic work would give 0.1.
LINEAR_GOAL = 0.5
WIDTH = 12


@dataclass(frozen=True)
class SimplifySuite:
    encoder: Encoder

    @property
    def rows(self) -> list[str]:
        return [f"{self.encoder.name}/simplify"]

    def measure(self, rows: list[str], scratch: Path) -> Iterator[Result]:
        source = peer_folder(self.encoder) / EXPORTED
        calls = save_calls(Corpus(source.parent).calls(FULL), scratch / "calls")
        theirs, ours = scratch / "onnxslim", scratch / "burnish"
        # Neither side runs its result: onnxslim does not by default.
        slim = "import os, sys, onnxslim; os.mkdir(os.path.dirname(sys.argv[2])); onnxslim.slim(*sys.argv[1:])"
        commands: dict[str, tuple[list[str | Path], Path]] = {
            "onnxslim": ([python_of("onnxslim"), "-c", slim, source, theirs / EXPORTED], theirs),
            BURNISH: ([sys.executable, "-m", "burnish", "export", source, ours, "--no-check"], ours),
        }
        times = race({name: Exporter(*pair, self.encoder.output, calls) for name, pair in commands.items()})
        yield Result(f"{rows[0]} time", times, TIME_GOAL)
        counts = [
            score if score.failure else Score(score.contender, [_node_count(commands[score.contender][1] / EXPORTED)])
            for score in times
        ]
        yield Result(f"{rows[0]} nodes", counts, 1, unit="nodes")


def _node_count(path: Path) -> int:
    return len(onnx.load(path, load_external_data=False).graph.node)


class Rebuild:
    """An entrant that simplifies a file and compiles the result. Its time is scaled to a graph of `as_if` nodes."""

    def __init__(self, nodes: int, as_if: int, scratch: Path) -> None:
        self._scale = as_if / nodes
        self._source = scratch / f"{nodes}.onnx"
        self._output = scratch / str(nodes)
        self._answers: list[np.ndarray] = []
        onnx.save(_deep_model(nodes), self._source)

    def run(self) -> float:
        start = time.perf_counter()
        burnish.export(str(self._source), output=str(self._output), no_check=True)
        session = burnish.InferenceSession(self._output / EXPORTED, device="cpu")
        self._answers = session.run(None, {"x0": np.ones((2, 3, WIDTH), np.float32)})
        return (time.perf_counter() - start) * self._scale

    def answers(self) -> list[np.ndarray]:
        return self._answers


class ScalingSuite:
    @property
    def rows(self) -> list[str]:
        return ["nodes/100000"]

    def measure(self, rows: list[str], scratch: Path) -> Iterator[Result]:
        entrants = {"10,000 nodes, ten times": Rebuild(10_000, 100_000, scratch)}
        entrants[BURNISH] = Rebuild(100_000, 100_000, scratch)
        yield Result(rows[0], race(entrants), LINEAR_GOAL)


def _deep_model(node_count: int) -> onnx.ModelProto:
    """Layers of ten nodes with an exporter's clutter. Each only permutes columns, so any depth gives ones."""
    random = np.random.RandomState(0)
    constants = {"zero": np.array([0]), "rest": np.array([-1, WIDTH]), "bias": np.zeros(WIDTH, np.float32)}
    nodes = []
    layers = node_count // 10
    for i in range(layers):
        constants[f"w{i}"] = np.eye(WIDTH, dtype=np.float32)[random.permutation(WIDTH)]
        nodes += [
            helper.make_node("Shape", [f"x{i}"], [f"shape{i}"]),
            helper.make_node("Gather", [f"shape{i}", "zero"], [f"batch{i}"]),
            helper.make_node("Concat", [f"batch{i}", "rest"], [f"target{i}"], axis=0),
            helper.make_node("Transpose", [f"x{i}"], [f"turned{i}"], perm=[1, 0, 2]),
            helper.make_node("Transpose", [f"turned{i}"], [f"back{i}"], perm=[1, 0, 2]),
            helper.make_node("Reshape", [f"back{i}", f"target{i}"], [f"same{i}"]),
            helper.make_node("MatMul", [f"same{i}", f"w{i}"], [f"product{i}"]),
            helper.make_node("Add", [f"product{i}", "bias"], [f"sum{i}"]),
            helper.make_node("Relu", [f"sum{i}"], [f"active{i}"]),
            helper.make_node("Identity", [f"active{i}"], [f"x{i + 1}"]),
        ]
    ends = [helper.make_tensor_value_info(f"x{i}", TensorProto.FLOAT, ["batch", "length", WIDTH]) for i in (0, layers)]
    weights = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "deep", ends[:1], ends[1:], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
