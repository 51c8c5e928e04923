"""What the page, the terminal, `verify` and `inspect` make of a result in a lower precision."""

import ast
import json
import os
import shutil
from html.parser import HTMLParser

import burnish
import numpy as np
import onnx
import pytest
from command_line import candidates, document, run
from onnx import numpy_helper
from small_onnx import node, normal, port, save

WIDTH, HIDDEN = 72, 256


def two_layers(path, outputs=32, seed=0):
    result = "logits" if outputs == 1 else "y"  # A single logit is a score.
    nodes = [
        node("MatMul", ["x", "w1"], ["h"], "first"),
        node("Tanh", ["h"], ["t"]),
        node("MatMul", ["t", "w2"], [result], "second"),
    ]
    weights = {"w1": normal(WIDTH, HIDDEN, seed=seed) / 8, "w2": normal(HIDDEN, outputs, seed=seed + 1) / 16}
    return save(path, nodes, [port("x", ["n", WIDTH])], [port(result, ["n", outputs])], weights)


def optimize(folder, precision, name="out", outputs=32, seed=0, **flags):
    model = two_layers(folder / "source" / "model.onnx", outputs, seed)
    np.savez(folder / "rows.npz", x=normal(96, WIDTH, seed=7))
    burnish.optimize(model, folder / name, precision=precision, data=folder / "rows.npz", threads=1, **flags)
    return folder / name


def report_of(folder):
    return json.loads((folder / "report.json").read_text(errors="replace"))


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    return optimize(tmp_path_factory.mktemp("int8"), "int8", 'it\'s "<b>" \\n 模型')


@pytest.fixture
def copy(written, tmp_path):
    return shutil.copytree(written, tmp_path / "copy")


@pytest.mark.parametrize("isa", ["", "portable"])
def test_a_sound_lossy_folder_passes_on_any_instruction_set(written, isa):
    result = document("verify", written, "--threads=1", env={"BURNISH_ISA": isa} if isa else {})
    assert [each["precision"] for each in result["models"]] == ["int8", "int8"]
    assert result["max_error"] > 1e-4


@pytest.mark.parametrize(
    ("precision", "flags"), [("int4", {"outputs": 1}), ("fp16", {"keep_io_types": False}), ("bf16", {})]
)
def test_so_do_other_precisions(tmp_path, precision, flags):
    result = burnish.verify(optimize(tmp_path, precision, **flags), threads=1)
    assert result["ok"]
    assert {each["precision"] for each in result["models"]} == {precision}


def test_one_damaged_scale_fails(copy):
    model = onnx.load(copy / "model.onnx")
    scales = next(each for each in model.graph.initializer if each.data_type == onnx.TensorProto.FLOAT and each.dims)
    values = numpy_helper.to_array(scales).copy()
    values.flat[0] *= 1.01
    stored = (copy / "model.onnx").read_bytes()
    (copy / "model.onnx").write_bytes(stored.replace(scales.raw_data, values.tobytes()))
    assert "checksum" in burnish.verify(copy, threads=1)["mismatch"]["message"]


def test_another_models_files_fail_by_their_answers_too(copy, tmp_path):
    other = optimize(tmp_path, "int8", seed=5)
    for name in ("model.burnish", "model.onnx"):
        shutil.copy(other / name, copy / name)
    assert "checksum" in burnish.verify(copy, threads=1)["mismatch"]["message"]
    shutil.copy(other / "report.json", copy / "report.json")
    for runtime in ({"device": "cpu"}, {"provider": "cpu"}):
        assert burnish.verify(copy, threads=1, **runtime)["mismatch"]["output"] == "y"


@pytest.mark.parametrize(("factor", "ok"), [(1.03, True), (1.08, False)])
def test_answers_may_stray_as_far_as_the_budget(copy, factor, ok):
    """The default budget is a relative error of 4.5%."""
    with np.load(copy / "probes.npz") as stored:
        probes = {name: array * np.float32(factor) if ".output." in name else array for name, array in stored.items()}
    np.savez(copy / "probes.npz", **probes)
    assert burnish.verify(copy, threads=1)["ok"] == ok


def test_two_models_that_differ_get_their_loss(tmp_path):
    ports = [port("x", ["n", 4])], [port("y", ["n", 4])]
    plain = save(tmp_path / "a.onnx", [node("Identity", ["x"], ["y"])], *ports)
    scaled = save(tmp_path / "b.onnx", [node("Mul", ["x", "factor"], ["y"])], *ports, {"factor": np.float32(1.01)})
    [found] = burnish.verify(plain, scaled)["losses"]
    assert found == {"output": "y", "kind": "tensor", "loss": pytest.approx(5e-5, 1e-3), "budget": 0.001, "fits": True}
    assert "The loss of 'y' is 5e-05, inside" in run("verify", plain, scaled, code=1).stdout
    assert burnish.verify(plain, plain)["losses"] == []


def test_inspect_counts_what_the_source_had(written):
    source = burnish.inspect(written.parent / "source" / "model.onnx")
    engine_file = burnish.inspect(written / "model.burnish")
    assert engine_file["operators"]["QuantizedLinear"] == 2
    assert engine_file["flops"] == source["flops"]
    # Rounding may be made up for by a bias.
    assert 0 <= engine_file["parameters"] - source["parameters"] <= HIDDEN + 32


def test_the_winner_and_the_baseline_are_profiled(written):
    report = report_of(written)
    profiles = {name: each["profile"] for name, each in candidates(report).items() if each["profile"]}
    assert set(profiles) == {report["best"], report["baseline"]}
    for profile in profiles.values():
        assert sum(row["share"] for row in profile) == pytest.approx(1)
        assert [row["ms"] for row in profile] == sorted((row["ms"] for row in profile), reverse=True)


class Snippet(HTMLParser):
    source = ""
    inside = False

    def handle_starttag(self, tag, attrs):
        self.inside |= tag == "pre"

    def handle_endtag(self, tag):
        self.inside &= tag != "pre"

    def handle_data(self, data):
        self.source += data if self.inside else ""


def test_the_pages_snippet_runs(written):
    snippet = Snippet()
    snippet.feed((written / "report.html").read_text())
    names = {}
    exec(snippet.source, names)
    assert names["session"].runtime == candidates(report_of(written))[report_of(written)["best"]]["runtime"]
    assert ast.parse(snippet.source).body[1].value.args[0].value == os.fspath(written)


def test_the_terminal_gives_the_loss_and_what_was_kept(written, tmp_path):
    source, data = written.parent / "source" / "model.onnx", written.parent / "rows.npz"
    flags = ["--precision=int8", "--keep-node=second", "--threads=1", "--data", data]
    shown = run("optimize", source, "-o", tmp_path / "out", *flags).stdout
    report = report_of(tmp_path / "out")
    best = candidates(report)[report["best"]]
    assert f"{best['loss']:.2g} on {report['split']['held_out']} held-out samples, inside the budget of 0.001" in shown
    assert f"Kept in fp32: {best['kept'][0]['name']}" in shown
