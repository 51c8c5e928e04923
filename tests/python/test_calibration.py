"""The ranges of static int8, against their definitions in NumPy, and the memory that finding them takes."""

import math
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from command_line import PACKAGE, candidates
from onnx import numpy_helper
from small_onnx import node, normal, port, save
from test_onnx_int8 import ANY_LOSS, quantize

BINS = 4096


def limit_of(numbers):
    return 2.0 ** (math.floor(math.log2(np.abs(numbers).max())) + 1)


def by_minmax(numbers):
    return numbers.min(), numbers.max()


def by_percentile(numbers):
    return np.percentile(numbers, 0.001, method="lower"), np.percentile(numbers, 99.999, method="higher")


def by_entropy(numbers):
    counts, edges = np.histogram(np.abs(numbers[numbers != 0]), BINS, (0, limit_of(numbers)))
    levels = 128 if numbers.min() < 0 < numbers.max() else 256

    def divergence(kept):
        clipped = counts[:kept].copy()
        clipped[-1] += counts[kept:].sum()
        used = (clipped > 0).reshape(levels, -1)
        totals = np.maximum(counts[:kept].reshape(levels, -1).sum(1), 1e-4)
        rounded = np.repeat(totals / np.maximum(used.sum(1), 1), kept // levels)
        return np.sum(clipped * np.log(np.maximum(clipped, 1) / rounded))

    threshold = edges[min(range(BINS, levels, -levels), key=divergence)]
    return np.clip([-threshold, threshold], numbers.min(), numbers.max())


@pytest.mark.parametrize("rectified", [False, True])
@pytest.mark.parametrize("definition", [by_minmax, by_percentile, by_entropy])
def test_ranges(definition, rectified, tmp_path):
    name = definition.__name__.removeprefix("by_")
    numbers = np.float32(np.random.default_rng(0).laplace(size=2 * 510 * 510))
    numbers[:2] = [-25, 30]
    numbers = np.maximum(numbers, 0) if rectified else numbers
    nodes = [node("Conv", ["x", "w"], ["y"], strides=[10, 10])]
    ports = [port("x", ["batch", 2, 510, 510])], [port("y", ["batch", 4, 51, 51])]
    model = save(tmp_path / "model.onnx", nodes, *ports, {"w": normal(4, 2, 1, 1)})

    # With one sample, there is no doubt which are drawn for calibration.
    report, path = quantize(model, "qdq", {"x": numbers.reshape(1, 2, 510, 510)}, calibration=name)
    assert candidates(report)["onnx-int8-qdq"]["method"] == f"static int8 as QDQ, calibrated by {name}"
    graph = onnx.load(path).graph
    constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    [(scale, zero)] = [[constants[name] for name in each.input[1:]] for each in graph.node if each.input[0] == "x"]
    low, high = definition(numbers)
    assert (high < 20) == (name != "minmax")
    # The percentile's ends are rounded out to whole bins.
    slack = 2 * limit_of(numbers) / BINS if name == "percentile" else 1e-5
    assert scale * 255 == pytest.approx(high - low, abs=slack)
    assert zero == pytest.approx(-low / scale, abs=1)


MEASURE_PEAK = """
import burnish, pathlib, re, sys
report = burnish.optimize(sys.argv[1], sys.argv[2], data=sys.argv[3], max_loss=sys.argv[4], threads=1,
                          precision="int8", onnx_form="qdq", calibration="percentile")
peak = re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]
print(report["split"]["calibration"], 1024 * int(peak))
"""


def test_memory_does_not_grow_with_the_samples(tmp_path):
    # The samples and the answers are a few numbers each, and only the values between them are large.
    rows, width, layers = 1024, 16, 8
    nodes = [node("Mul", ["x", "spread"], ["h0"])]
    weights = {"spread": normal(rows, width)}
    for layer in range(layers):
        weights[f"w{layer}"] = normal(width, width, seed=layer) / 3
        nodes += [
            node("MatMul", [f"h{layer}", f"w{layer}"], [f"p{layer}"]),
            node("Relu", [f"p{layer}"], [f"h{layer + 1}"]),
        ]
    nodes.append(node("ReduceMean", [f"h{layers}"], ["y"], axes=[1], keepdims=0))
    model = save(
        tmp_path / "model.onnx", nodes, [port("x", ["batch", 1, width])], [port("y", ["batch", width])], weights
    )

    def measure(count):
        np.savez(tmp_path / "data.npz", x=normal(count, 1, width))
        arguments = [model, tmp_path / "out", tmp_path / "data.npz", str(ANY_LOSS)]
        environment = {**os.environ, "PYTHONPATH": str(PACKAGE.parent)}
        printed = subprocess.check_output([sys.executable, "-c", MEASURE_PEAK, *arguments], env=environment)
        return map(int, printed.split())

    (few, low_peak), (many, high_peak) = measure(48), measure(510)
    assert many > 10 * few
    assert high_peak - low_peak < 0.1 * (many - few) * layers * rows * width * 4
