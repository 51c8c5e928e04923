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
import ml_dtypes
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
    ROUNDING = "outside the tolerance by a rounding"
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
    pairs = []
    try:
        prepared = burnish.backend.prepare(case.model, threads=1)
        for inputs, expected in case.data_sets:
            pairs += zip(prepared.run([_as_array(x) for x in inputs]), map(_as_array, expected), strict=True)
    except burnish.Error as error:
        cause = re.sub(r"\S*model\.onnx\S* ", "", str(error))
        named = set(re.findall(r"\w+", cause)) & (operators | UNSUPPORTED_TYPES)
        return Result(case.name, Verdict.REFUSED if named else Verdict.UNEXPLAINED, cause)
    for got, wanted in pairs:
        if _type_of(got) != _type_of(wanted):
            return Result(case.name, Verdict.WRONG, f"an output is {_type_of(got)}, not {_type_of(wanted)}")
    if operators & RANDOM_OPERATORS:
        return Result(case.name, Verdict.RANDOM)
    for verdict, roundings in ((Verdict.WRONG, 2), (Verdict.ROUNDING, 0)):
        for got, wanted in pairs:
            if not np.all(same := _agreement(got, wanted, case, roundings)):
                first = int(np.argmin(same))
                return Result(case.name, verdict, f"element {first} is {got.flat[first]!s}, not {wanted.flat[first]!s}")
    return Result(case.name, Verdict.PASSED)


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


def _type_of(value: Any) -> str:
    return f"{value.dtype}{list(value.shape)}" if isinstance(value, np.ndarray | np.generic) else type(value).__name__


def _agreement(got: NDArray[Any], wanted: NDArray[Any], case: TestCase, roundings: int) -> Any:
    """Which elements are within the test's tolerance, plus so many roundings of the largest one."""
    if "float" not in got.dtype.name:
        return got == wanted
    exact = wanted.astype(np.float64)
    largest = np.max(np.abs(exact), initial=0, where=np.isfinite(exact))
    slack = roundings * float(ml_dtypes.finfo(got.dtype).eps) / 2 * largest
    rtol = max(case.rtol, 2**-6) if got.dtype.name == "bfloat16" else case.rtol  # As in ONNX's own test runner.
    return np.isclose(got.astype(np.float64), exact, rtol, case.atol + slack, equal_nan=True)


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
