"""Models that are larger than the memory, or than the disk."""

import os
import resource
import shutil
import sys

import numpy as np
import onnx
import pytest
from command_line import PACKAGE, document, refusal, run, statuses

from benchmarks.processes import run_command
from tools.large_checkpoint import SEVEN_BILLION, Shape, write_checkpoint

GIGABYTE = 10**9
ONE_GIGABYTE_MODEL = Shape(1024, 21, 8, 8000)


@pytest.fixture
def room(tmp_path):
    """pytest keeps its folders, and these files are large."""
    yield tmp_path / "room"
    shutil.rmtree(tmp_path / "room", ignore_errors=True)


def within(size):
    return {"plain": True, "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (size, size))}


def written_marks(model):
    """The shape of the weight that holds each number but zero, and its place there. Holes are not read."""
    found = {}
    with model.with_suffix(".onnx_data").open("rb", buffering=0) as file:
        for weight in onnx.load(model, load_external_data=False).graph.initializer:
            entries = {entry.key: entry.value for entry in weight.external_data}
            start = position = int(entries.get("offset", 0))
            end = start + int(entries.get("length", 0))
            while position < end and (position := os.lseek(file.fileno(), position, os.SEEK_DATA)) < end:
                size = min(os.lseek(file.fileno(), position, os.SEEK_HOLE), end) - position
                values = np.frombuffer(os.pread(file.fileno(), size, position), np.float32)
                for index in np.flatnonzero(values.view(np.uint32) != 0):
                    place = np.unravel_index((position - start) // 4 + index, weight.dims)
                    assert found.setdefault(float(values[index]), (tuple(weight.dims), place))[1] is place
                position += size
    return found


def place_in_onnx(mark, shape):
    """MatMul takes a matrix transposed, and GPT-NeoX stores each head's query, key and value together."""
    sizes, index = mark.shape, mark.index
    if "query_key_value" in mark.tensor:
        size = shape.width // shape.heads
        sizes, index = (shape.width, *sizes[1:]), (index[0] // (3 * size) * size + index[0] % size, *index[1:])
    return (sizes, index) if "embed_in" in mark.tensor else (sizes[::-1], index[::-1])


def assert_exports_its_marks(room, shape, memory):
    marks = write_checkpoint(room / "checkpoint", shape, dense=False)
    run("export", room / "checkpoint", room / "out", "--no-check", **within(memory))
    assert written_marks(room / "out/model.onnx") == {value: place_in_onnx(marks[value], shape) for value in marks}


def test_weights_of_several_pieces_keep_their_places(room):
    assert_exports_its_marks(room, Shape(1144, 1, 11, 25013), 100_000_000)


@pytest.mark.slow
def test_seven_billion_parameters_in_a_gigabyte(room):
    assert_exports_its_marks(room, SEVEN_BILLION, GIGABYTE)
    assert (room / "out/model.onnx_data").stat().st_size > 30 * GIGABYTE


@pytest.mark.slow
def test_a_gigabyte_is_split_merged_and_checked_in_little_memory(room):
    write_checkpoint(room / "checkpoint", ONE_GIGABYTE_MODEL, dense=False)
    pair = document("export", room / "checkpoint", room / "pair", "--legacy", "--no-post-process", **within(GIGABYTE))
    assert statuses(pair) == ["unverified"]
    assert "MB of memory" in pair["warnings"][0]
    merged = document("export", room / "pair", room / "merged", **within(GIGABYTE // 10))
    assert GIGABYTE < merged["candidates"][0]["size_bytes"] < 1.01 * pair["candidates"][0]["size_bytes"]
    assert "decoder_model_merged.onnx" in merged["files"]

    command = [sys.executable, "-m", "burnish", "export", room / "checkpoint", room / "out"]
    usage = run_command(command, {"PYTHONPATH": str(PACKAGE.parent)})
    assert GIGABYTE / 2 < usage.peak_private_bytes < 1.5 * GIGABYTE


@pytest.mark.slow
def test_a_large_model_with_a_nan_is_refused_as_it_is_written(room):
    write_checkpoint(room / "checkpoint", ONE_GIGABYTE_MODEL, dense=False)
    with min((room / "checkpoint").glob("*.safetensors")).open("r+b") as file:
        file.seek(1 << 20)
        file.write(np.float32("nan").tobytes())
    message = run("export", room / "checkpoint", room / "out", "--no-check", code=2, plain=True).stderr
    assert "'gpt_neox.embed_in.weight' is not finite: it holds NaN" in message
    assert not (room / "out").exists()


@pytest.mark.parametrize(
    "command", [["export"], ["export", "--legacy"], ["optimize"], ["compile"], ["compile", "--no-check"]], ids=" ".join
)
def test_too_little_disk_is_found_before_any_work(room, command):
    width = 8192
    layers = shutil.disk_usage(room.parent).free // (48 * width**2) + 10
    write_checkpoint(room / "checkpoint", Shape(width, layers, 64, 100), dense=False)
    assert "too little disk space" in refusal(*command, room / "checkpoint", "-o", room / "out", plain=True)
    assert not (room / "out").exists()
