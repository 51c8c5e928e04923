"""`verify` and `inspect`."""

from pathlib import Path

import burnish
import numpy as np
import pytest
from command_line import refusal, run
from onnx import helper
from small_onnx import BOOL, block, node, normal, port, save

STORED = Path(__file__).parent / "stored" / "format-1"


@pytest.fixture
def model(tmp_path):
    return block(tmp_path / "a.onnx")


@pytest.mark.parametrize("flags", [{}, {"device": "cpu"}])
def test_the_first_differing_value_is_named_with_its_node(model, tmp_path, flags):
    assert burnish.verify(model, block(tmp_path / "same.onnx"), **flags)["max_error"] == 0
    result = burnish.verify(model, block(tmp_path / "b.onnx", second_seed=9), **flags)
    mismatch = result["mismatch"]
    assert not result["ok"]
    assert [mismatch[key] for key in ("output", "value", "node", "operator")] == ["y", "w2t", "flip", "Transpose"]
    assert len(mismatch["index"]) == 2
    assert abs(mismatch["expected"] - mismatch["actual"]) > 0.1


def test_a_mismatch_exits_with_1_and_models_that_do_not_compare_with_2(model, tmp_path):
    changed = block(tmp_path / "b.onnx", second_seed=9)
    assert "'w2t', from Transpose in flip" in run("verify", model, changed, code=1).stdout
    other = save(tmp_path / "c.onnx", [node("Relu", ["z"], ["y"])], [port("z", [2])], [port("y", [2])])
    assert "cannot take the same inputs" in refusal("verify", model, other)


def test_a_difference_that_only_the_data_shows(tmp_path):
    ports = [port("x", ["n", 4])], [port("y", ["n", 4])]
    plain = save(tmp_path / "a.onnx", [node("Identity", ["x"], ["y"])], *ports)
    capped = save(tmp_path / "b.onnx", [node("Min", ["x", "cap"], ["y"])], *ports, {"cap": np.float32(6)})
    np.savez(tmp_path / "rows.npz", x=np.float32([[0, 1, 9, 2]]))
    assert burnish.verify(plain, capped)["ok"]
    mismatch = burnish.verify(plain, capped, data=tmp_path / "rows.npz")["mismatch"]
    assert [mismatch[key] for key in ("index", "expected", "actual")] == [[0, 2], 9, 6]


def test_one_file_is_compared_across_the_runtimes(model):
    result = burnish.verify(model)
    assert result["ok"]
    assert [each["runtime"] for each in result["models"]] == ["onnxruntime", "burnish"]


def test_a_folder_is_checked_against_its_probes(model, tmp_path):
    output, rows = tmp_path / "out", normal(6, 8, seed=77)
    np.savez(tmp_path / "rows.npz", x=rows)
    burnish.optimize(model, output, data=tmp_path / "rows.npz", threads=1)
    assert not any(row.tobytes() in (output / "probes.npz").read_bytes() for row in rows)
    result = burnish.verify(output, threads=1)
    assert result["ok"]
    assert result["calls"] == 10
    assert [each["latency_ms"] > 0 for each in result["models"]] == [True, True]

    block(output / "model.onnx", second_seed=9)
    assert "model.onnx" in burnish.verify(output, provider="cpu")["mismatch"]["message"]
    engine_file = (output / "model.burnish").read_bytes()
    (output / "model.burnish").write_bytes(engine_file.replace(normal(16, seed=3).tobytes(), bytes(64)))
    assert "checksum" in burnish.verify(output)["mismatch"]["message"]


def test_a_folder_without_probes_is_no_error():
    result = burnish.verify(STORED, threads=1)
    assert (result["ok"], result["calls"]) == (True, 0)
    assert "holds no probes" in result["warnings"][0]


def test_inspect(model):
    facts = burnish.inspect(model, workload={"batch": 5})
    assert (facts["ir_version"], facts["opsets"], facts["nodes"]) == (8, {"": 17}, 15)
    assert facts["inputs"] == [{"name": "x", "dtype": "float32", "shape": ["batch", 8], "optional": False}]
    assert (facts["operators"]["Identity"], facts["missing_operators"]) == (2, [])
    assert (facts["parameters"], facts["size_bytes"]) == (8 * 16 + 2 * 16 + 4 * 16, model.stat().st_size)
    assert (facts["flops"], facts["flops_is_lower_bound"]) == (2 * 5 * (8 * 16 + 16 * 4), False)
    assert burnish.inspect(model, shape={"batch": 5})["flops"] == facts["flops"]
    assert "no dimension 'rows'" in refusal("inspect", model, "--workload", "rows=2", plain=True)
    assert burnish.inspect(STORED)["operators"]["Attention"] > 0


def test_flops_of_convolutions(tmp_path):
    nodes = [node("Conv", ["x", "w"], ["h"], group=2), node("ConvTranspose", ["h", "v"], ["y"], strides=[2, 2])]
    weights = {"w": normal(6, 2, 3, 3), "v": normal(6, 5, 2, 2)}
    path = save(tmp_path / "x.onnx", nodes, [port("x", ["n", 4, 10, 10])], [port("y", None)], weights)
    assert burnish.inspect(path)["flops"] == 2 * (6 * 8 * 8) * (2 * 3 * 3 + 5 * 2 * 2)


def test_flops_of_a_transposed_product_over_a_batch(tmp_path):
    nodes = [node("Gemm", ["x", "w"], ["y"], transA=1)]
    path = save(tmp_path / "x.onnx", nodes, [port("x", [2, 3, 5])], [port("y", None)], {"w": normal(3, 7)}, opset=29)
    assert burnish.inspect(path)["flops"] == 2 * (2 * 5 * 7) * 3


def test_inspect_looks_into_subgraphs_and_says_what_it_could_not_count(tmp_path):
    def branch(inner):
        return helper.make_graph([inner], "branch", [], [port(inner.output[0], None)])

    branches = {
        "then_branch": branch(node("MatMul", ["x", "w"], ["a"])),
        "else_branch": branch(node("Neg", ["x"], ["b"])),
    }
    nodes = [node("If", ["c"], ["h"], **branches), node("Mystery", ["h"], ["y"], domain="com.example")]
    path = save(
        tmp_path / "x.onnx", nodes, [port("x", [1, 4]), port("c", [], BOOL)], [port("y", None)], {"w": normal(4, 4)}
    )
    facts = burnish.inspect(path)
    assert facts["operators"] == {"If": 1, "MatMul": 1, "Neg": 1, "com.example.Mystery": 1}
    assert (facts["missing_operators"], facts["flops_is_lower_bound"]) == (["com.example.Mystery"], True)
    assert "at least" in run("inspect", path, plain=True).stdout
