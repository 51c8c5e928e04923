"""NumPy's files, through `burnish infer` on a model that returns its inputs."""

import os
import subprocess
import zipfile
from pathlib import Path

import burnish
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

EXECUTABLE = Path(burnish.__file__).parent / "bin" / "burnish"
ORT_LIBRARY = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*"))

NUMBERS = np.random.default_rng(0).uniform(0, 100, (2, 3, 4))
ARRAYS = {
    **{code: NUMBERS.astype(code) for code in ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]},
    "flags": NUMBERS > 50,
    "scalar": np.array(1.5),
    "vector": np.arange(300_000),
    "empty": np.zeros((0, 3), np.float32),
    "column major": np.asfortranarray(NUMBERS),
    "big endian": NUMBERS.astype(">i4"),
    "both/模型": np.asfortranarray(NUMBERS.astype(">f2")),
}


def echo(folder, arrays, *inputs):
    """Runs the executable, which writes each array NAME to out.npz as NAME.out."""

    def ports(suffix):
        types = {name: helper.np_dtype_to_tensor_dtype(np.dtype(array.dtype.name)) for name, array in arrays.items()}
        return [helper.make_tensor_value_info(name + suffix, types[name], None) for name in arrays]

    nodes = [helper.make_node("Identity", [name], [f"{name}.out"]) for name in arrays]
    graph = helper.make_graph(nodes, "echo", ports(""), ports(".out"))
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 18)]), folder / "echo.onnx")
    command = [EXECUTABLE, "infer", "echo.onnx", "--provider=cpu", "-o", "out.npz", *(f"--input={x}" for x in inputs)]
    environment = {**os.environ, "BURNISH_ORT_LIBRARY": str(ORT_LIBRARY)}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def assert_echoed(folder, arrays, *inputs):
    result = echo(folder, arrays, *inputs)
    assert result.returncode == 0, result.stderr
    with np.load(folder / "out.npz") as written:
        assert list(written) == [f"{name}.out" for name in arrays]
        for name, array in arrays.items():
            np.testing.assert_array_equal(written[f"{name}.out"], array.astype(array.dtype.name), strict=True)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_archives_of_every_type_and_order(tmp_path, save):
    save(tmp_path / "in.npz", **ARRAYS)
    assert_echoed(tmp_path, ARRAYS, "in.npz")


def test_zip64_records_and_a_comment(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 10)
        np.savez_compressed(tmp_path / "in.npz", **ARRAYS)
        with zipfile.ZipFile(tmp_path / "in.npz", "a") as archive:
            archive.comment = b"made by a test"
    assert b"PK\x06\x06" in (tmp_path / "in.npz").read_bytes()
    assert_echoed(tmp_path, ARRAYS, "in.npz")


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_single_arrays_of_each_version(tmp_path, version):
    with (tmp_path / "in.npy").open("wb") as file:
        np.lib.format.write_array(file, NUMBERS.T, version)
    assert_echoed(tmp_path, {"x": NUMBERS.T}, "x=in.npy")


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array([[1], [2, 3]], object), "it holds Python objects"),
        (np.array(["words"]), "it holds text"),
        (np.zeros(2, "i4,f4"), "it holds records"),
        (np.zeros(2, np.complex64), "its element type '<c8' is not"),
    ],
)
def test_other_elements_are_refused(tmp_path, array, cause):
    np.savez(tmp_path / "in.npz", x=array)
    result = echo(tmp_path, {"x": NUMBERS}, "in.npz")
    assert result.returncode == 2
    assert f"cannot read 'in.npz': the array 'x': {cause}" in result.stderr


def test_damaged_compressed_data_is_refused(tmp_path):
    np.savez_compressed(tmp_path / "in.npz", x=ARRAYS["vector"])
    contents = bytearray((tmp_path / "in.npz").read_bytes())
    contents[len(contents) // 2] ^= 0xFF
    (tmp_path / "in.npz").write_bytes(contents)
    result = echo(tmp_path, {"x": ARRAYS["vector"]}, "in.npz")
    assert result.returncode == 2
    assert "the array 'x': it is damaged" in result.stderr
