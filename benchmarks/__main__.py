"""Runs the rows whose names contain any of the filters, and prints each as it finishes."""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks import table
from benchmarks.auto_precision import AutoSuite, mean_of_auto_rows
from benchmarks.diffusion_inference import DiffusionSuite
from benchmarks.encoder_export import ExportSuite
from benchmarks.encoder_inference import InferenceSuite
from benchmarks.encoder_models import BERT_BASE, ENCODERS, MINILM
from benchmarks.generality import GeneralitySuite
from benchmarks.image_inference import IMAGE_SUITES
from benchmarks.int8_gain import Int8Suite
from benchmarks.language_inference import LanguageSuite
from benchmarks.language_models import LANGUAGE_MODELS
from benchmarks.large_export import LARGE_EXPORT_SUITES
from benchmarks.olive_workflow import WorkflowSuite
from benchmarks.onnx_parity import ParitySuite
from benchmarks.race import ContenderError
from benchmarks.rows import Suite
from benchmarks.seq2seq_inference import SEQ2SEQ_SUITES
from benchmarks.simplifying import ScalingSuite, SimplifySuite


def all_suites(reuse: bool) -> list[Suite]:
    return [
        *map(InferenceSuite, ENCODERS),
        *(AutoSuite(encoder, reuse) for encoder in ENCODERS),
        Int8Suite(BERT_BASE),
        GeneralitySuite(MINILM),
        ExportSuite(BERT_BASE),
        *LARGE_EXPORT_SUITES,
        ParitySuite(MINILM, ("query", "full", "ragged")),
        ParitySuite(BERT_BASE, ("query", "full")),
        *IMAGE_SUITES,
        *(LanguageSuite(model, precision) for model in LANGUAGE_MODELS for precision in ("int8", "int4")),
        *SEQ2SEQ_SUITES,
        DiffusionSuite(),
        SimplifySuite(BERT_BASE),
        ScalingSuite(),
        WorkflowSuite(),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(prog="benchmarks", description=__doc__)
    parser.add_argument("filters", nargs="*", default=[""], help="such as minilm, minilm/query, /full, open or export")
    parser.add_argument("--reuse", action="store_true", help="time the folders that optimize last wrote, in any build")
    arguments = parser.parse_args()
    filters = arguments.filters
    suites = all_suites(arguments.reuse)

    chosen = [(suite, [row for row in suite.rows if any(text in row for text in filters)]) for suite in suites]
    if not any(rows for _, rows in chosen):
        parser.error("no row matches. The rows are: " + ", ".join(row for suite in suites for row in suite.rows))

    results = []
    print(table.HEADER, flush=True)
    for suite, rows in chosen:
        if not rows:
            continue
        with tempfile.TemporaryDirectory(prefix="burnish-bench-") as scratch:
            for result in suite.measure(rows, Path(scratch)):
                print(table.format_result(result), flush=True)
                results.append(result)
    print(table.format_summary(results + mean_of_auto_rows(results)))
    # A missed goal is a finding; a row that could not be measured is a failure.
    return 0 if all(result.ratio is not None for result in results) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ContenderError as error:
        sys.exit(f"A peer that the benchmark cannot do without failed with {error}")
