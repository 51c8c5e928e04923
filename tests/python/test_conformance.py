"""ONNX's own node tests, on the engine."""

import pytest

from tools.conformance import Verdict, load_cases, run_case, summary

# The count that docs/operators.md gives. A broken operator fails with its name too, so only this would notice.
PUBLISHED = 2096

# These expect the rounding errors of NumPy's FFT in float32, where the exact value is zero. They do not count.
ROUNDED_BY_NUMPY = {"test_dft_inverse", "test_dft_inverse_opset19"}


@pytest.fixture(scope="module")
def results():
    return [run_case(case) for case in load_cases()]


def having(results, verdict):
    return {result.name: result.cause for result in results if result.verdict is verdict}


def test_the_published_number_pass(results, capsys):
    with capsys.disabled():
        print(f"\n{summary(results)}")
    assert len(having(results, Verdict.PASSED)) >= PUBLISHED


def test_none_gives_a_wrong_answer(results):
    assert having(results, Verdict.WRONG) == {}


def test_only_the_documented_tests_differ_by_a_rounding(results):
    assert having(results, Verdict.ROUNDING).keys() <= ROUNDED_BY_NUMPY


def test_every_refusal_names_an_operator_or_type(results):
    assert having(results, Verdict.UNEXPLAINED) == {}
