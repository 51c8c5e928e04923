"""Runs ONNX's node conformance tests on the engine, and lists by cause those that do not pass.

PYTHONPATH=python python -m tools.conformance [FILTER...]
"""

import argparse
import pickle
import re
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

import burnish
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.backend.test.case.test_case import TestCase
from onnx.backend.test.loader import load_model_tests

from tools.cache import cache_folder

# A test of these expects the draws of NumPy's generator, which ONNX does not ask a runtime to repeat.
RANDOM_OPERATORS = {
    "Bernoulli",
    "Multinomial",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
}
UNSUPPORTED_TYPES = {"string", "sequence", "optional", "map", "complex64", "complex128"}


class Verdict(Enum):
    PASSED = "passed"
    RANDOM = "random, with the right types and shapes"
    REFUSED = "refused by name"
    UNEXPLAINED = "refused without naming an operator or type"
    WRONG = "wrong"


class Result(NamedTuple):
    name: str
    verdict: Verdict
    cause: str = ""


def load_cases() -> list[TestCase]:
    """The onnx package computes them on each load, which takes half a minute, so they are kept."""
    path = cache_folder("conformance") / f"onnx-{onnx.__version__}-numpy-{np.__version__}.pickle"
    if not path.exists():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Some overflow on purpose.
            generated = load_model_tests(kind="node")
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as partial:
            pickle.dump(generated, partial)
        Path(partial.name).replace(path)
    cases: list[TestCase] = pickle.loads(path.read_bytes())
    return cases


def run_case(case: TestCase) -> Result:
    operators = {node.op_type for node in _nodes(case.model.graph)}
    random = bool(operators & RANDOM_OPERATORS)
    try:
        prepared = burnish.backend.prepare(case.model, threads=1)
        for inputs, expected in case.data_sets:
            outputs = prepared.run([_as_array(value) for value in inputs])
            if difference := _difference(outputs, [_as_array(value) for value in expected], case, values=not random):
                return Result(case.name, Verdict.WRONG, difference)
    except burnish.Error as error:
        cause = re.sub(r"\S*model\.onnx\S* ", "", str(error))
        named = set(re.findall(r"\w+", cause)) & (operators | UNSUPPORTED_TYPES)
        return Result(case.name, Verdict.REFUSED if named else Verdict.UNEXPLAINED, cause)
    return Result(case.name, Verdict.RANDOM if random else Verdict.PASSED)


def summary(results: Sequence[Result]) -> str:
    counts = Counter(result.verdict for result in results)
    return f"{len(results)} tests of onnx {onnx.__version__}: " + "; ".join(f"{counts[v]} {v.value}" for v in Verdict)


def _nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from _nodes(attribute.g)


def _as_array(value: Any) -> Any:
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def _difference(outputs: Sequence[NDArray[Any]], expected: Sequence[Any], case: TestCase, values: bool) -> str:
    if len(outputs) != len(expected):
        return f"{len(outputs)} outputs for {len(expected)}"
    for position, (got, wanted) in enumerate(zip(outputs, expected, strict=True)):
        if not isinstance(wanted, np.ndarray | np.generic):
            return f"output {position} is an array, not {type(wanted).__name__}"
        if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
            return f"output {position} is {got.dtype}{list(got.shape)}, not {wanted.dtype}{list(wanted.shape)}"
        if "float" in got.dtype.name:
            same = np.isclose(got.astype(np.float64), wanted.astype(np.float64), case.rtol, case.atol, equal_nan=True)
        else:
            same = got == wanted
        if values and not np.all(same):
            first = int(np.argmin(same))
            return f"element {first} of output {position} is {got.flat[first]!s}, not {wanted.flat[first]!s}"
    return ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("filters", nargs="*", metavar="FILTER", help="run only tests with one of these in their name")
    parser.add_argument("--trace", action="store_true", help="name each test before it runs, to find one that crashes")
    arguments = parser.parse_args()
    results = []
    for case in load_cases():
        if not arguments.filters or any(part in case.name for part in arguments.filters):
            if arguments.trace:
                print(case.name, file=sys.stderr, flush=True)
            results.append(run_case(case))
    for verdict in list(Verdict)[1:]:
        by_cause = defaultdict(list)
        for result in results:
            if result.verdict is verdict:
                by_cause[result.cause].append(result.name)
        for cause, names in sorted(by_cause.items(), key=lambda entry: -len(entry[1])):
            print(f"{verdict.name} {len(names)}: {cause} [{', '.join(names[:3])}{', ...' * (len(names) > 3)}]")
    print(summary(results))
    return int(any(result.verdict in (Verdict.WRONG, Verdict.UNEXPLAINED) for result in results))


if __name__ == "__main__":
    sys.exit(main())
