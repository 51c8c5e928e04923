"""ONNX files as the MODEL of sessions, `optimize`, `export` and `compile`."""

import json
import resource
import shutil

import burnish
import numpy as np
import onnx
import pytest
from command_line import assert_holds_just, candidates, contents, document, refusal, run, statuses
from onnx import TensorProto, helper, numpy_helper
from small_onnx import BOOL, INT64, assert_close, block, node, normal, on_onnxruntime, port, save

ORT = {"providers": ["CPUExecutionProvider"]}
FEEDS = {"x": normal(3, 8)}
# ONNX Runtime has the first, and nobody the second.
LACKED, CUSTOM = ("Scaler", "ai.onnx.ml"), ("Mystery", "com.example")


def optimize(model, output, **flags):
    return burnish.optimize(model, output, threads=1, **flags)


def scaled(path):
    nodes = [node("Identity", ["x"], ["h"]), node(LACKED[0], ["h"], ["y"], domain=LACKED[1], offset=[1.0], scale=[2.0])]
    return save(path, nodes, [port("x", ["batch", 8])], [port("y", ["batch", 8])])


@pytest.fixture
def model(tmp_path):
    return block(tmp_path / "in" / "x.onnx")


def test_a_file_or_its_folder_runs_on_the_engine(model, tmp_path):
    nested = block(tmp_path / "repository" / "onnx" / "model.onnx")
    for name in (model, model.parent, nested.parents[1]):
        session = burnish.InferenceSession(name, threads=1)
        assert (session.runtime, session.get_inputs()[0].shape) == ("burnish", ["batch", 8])
        assert_close(session.run(None, FEEDS), on_onnxruntime(model, FEEDS))
    with pytest.raises(burnish.Error, match="takes the bytes of an ONNX file"):
        burnish.InferenceSession(model.read_bytes())
    block(model.with_name("other.onnx"))
    with pytest.raises(burnish.Error, match="several ONNX files"):
        burnish.InferenceSession(model.parent)


def test_an_operator_that_the_engine_lacks_is_named(tmp_path):
    path = scaled(tmp_path / "x.onnx")
    with pytest.warns(UserWarning, match=r"lacks the operator ai\.onnx\.ml\.Scaler"):
        assert burnish.InferenceSession(path).runtime == "onnxruntime"
    assert "ai.onnx.ml.Scaler" in refusal("bench", path, "--device", "cpu")
    assert "ai.onnx.ml.Scaler" in refusal("compile", path, "-o", tmp_path / "x.burnish")

    report = optimize(path, tmp_path / "out")
    assert statuses(report) == ["ok", "ok", "ok", "failed"]
    assert report["rewrite"]["missing_operators"] == ["ai.onnx.ml.Scaler"]
    assert_close(burnish.InferenceSession(tmp_path / "out").run(None, FEEDS), [(FEEDS["x"] - 1) * 2])


@pytest.mark.parametrize(
    ("dtype", "nodes", "blamed"),
    [
        (TensorProto.STRING, [node("Equal", ["x", "x"], ["y"])], "Equal (on string)"),
        (
            INT64,
            [node("Cast", ["x"], ["s"], to=TensorProto.STRING), node("Equal", ["s", "s"], ["y"])],
            "Cast (to string)",
        ),
        (BOOL, [node("Not", ["x"], ["y"], twice=1)], "Not (in this form)"),
        (BOOL, [node("Mystery", ["x"], ["h"], domain="my"), node("Not", ["h"], ["y"])], "my.Mystery"),
    ],
)
def test_only_the_cause_of_a_refusal_is_blamed(tmp_path, dtype, nodes, blamed):
    path = save(tmp_path / "x.onnx", nodes, [port("x", [2], dtype)], [port("y", [2], BOOL)], opset=19, ir_version=9)
    assert burnish.inspect(path)["missing_operators"] == [blamed]


def test_a_sequence_that_simplifies_away_does_not_stop_the_engine(tmp_path):
    nodes = [node("SplitToSequence", ["x", "two"], ["parts"], axis=1), node("SequenceAt", ["parts", "two"], ["y"])]
    path = save(tmp_path / "x.onnx", nodes, [port("x", ["batch", 8])], [port("y", ["batch", 2])], {"two": np.int64(2)})
    assert_close(burnish.InferenceSession(path, device="cpu").run(None, FEEDS), [FEEDS["x"][:, 4:6]])
    report = optimize(path, tmp_path / "out")
    assert (statuses(report), report["rewrite"]["missing_operators"]) == (["ok"] * 4, [])


def test_nodes_are_counted_as_the_file_spells_them(tmp_path):
    ports = [port("x", ["batch", 2, 3])], [port("y", ["batch", 2, 3])]
    path = save(tmp_path / "x.onnx", [node("Softmax", ["x"], ["y"], axis=1)], *ports, opset=11)
    report = burnish.export(path, tmp_path / "out")
    assert report["rewrite"]["nodes_after"] == len(onnx.load(tmp_path / "out" / "model.onnx").graph.node) == 1


@pytest.mark.parametrize("command", ["optimize", "export"])
def test_a_file_that_onnxruntime_cannot_load_is_named_in_the_reason(tmp_path, command):
    path = block(tmp_path / "x.onnx", last=CUSTOM)
    report = document(command, path, "-o", tmp_path / "out")
    (reason,) = {each["reason"] for each in report["candidates"] if each["status"] == "unverified"}
    assert f"'{path}'" in reason


@pytest.mark.parametrize("options", [{}, ORT])
def test_an_input_with_a_preset_is_not_listed_but_may_be_fed(tmp_path, options):
    ports = [port("x", ["batch", 8]), port("bias", [8])]
    path = save(tmp_path / "x.onnx", [node("Add", ["x", "bias"], ["y"])], ports, [port("y", None)], {"bias": normal(8)})
    session = burnish.InferenceSession(path, **options)
    assert [each.name for each in session.get_inputs()] == ["x"]
    assert_close(session.run(None, FEEDS), [FEEDS["x"] + normal(8)])
    assert_close(session.run(None, FEEDS | {"bias": np.ones(8, np.float32)}), [FEEDS["x"] + 1])


def test_optimize(model, tmp_path):
    before, output = contents(model.parent), tmp_path / "out"
    summary = run("optimize", model, "-o", output, "--threads", 1).stdout
    report = json.loads((output / "report.json").read_text())
    assert list(candidates(report)) == ["onnx", "onnx-simplified", "onnx-fused", "engine"]
    assert set(statuses(report)) == {"ok"}
    assert (report["rewrite"]["nodes_before"], report["rewrite"]["fused"]["LayerNorm"]) == (15, 1)
    assert report["rewrite"]["nodes_after"] <= 12
    assert "1 LayerNorm" in summary
    assert "1 LayerNorm" in (output / "report.html").read_text()
    assert_holds_just(output, report)
    assert contents(model.parent) == before
    written = onnx.load(output / "model.onnx")
    assert (written.ir_version, written.opset_import[0].version) == (8, 17)
    for answers in (on_onnxruntime(output / "model.onnx", FEEDS), burnish.InferenceSession(output).run(None, FEEDS)):
        assert_close(answers, on_onnxruntime(model, FEEDS))


def test_an_older_opset_gains_no_newer_operator(tmp_path):
    model = block(tmp_path / "in" / "x.onnx", opset=11, ir_version=6)
    assert burnish.compile(model, tmp_path / "raised.burnish")["rewrite"]["fused"]["LayerNorm"] == 1
    assert burnish.export(tmp_path / "raised.burnish", tmp_path / "out")["candidates"][0]["status"] == "ok"
    written = onnx.load(tmp_path / "out" / "model.onnx")
    onnx.checker.check_model(written, full_check=True)
    assert (written.ir_version, [each.version for each in written.opset_import]) == (6, [11])
    assert_close(on_onnxruntime(tmp_path / "out" / "model.onnx", FEEDS), on_onnxruntime(model, FEEDS))


def test_a_near_match_has_its_reason(tmp_path):
    model = onnx.load(block(tmp_path / "x.onnx"))
    for each in model.graph.node:
        if each.op_type == "ReduceMean":
            each.attribute[0].ints[0] = 0
    onnx.save(model, tmp_path / "x.onnx")
    rewrite = burnish.compile(tmp_path / "x.onnx", tmp_path / "x.burnish")["rewrite"]
    assert "LayerNorm" not in rewrite["fused"]
    assert any("Norm" in match["pattern"] and "ax" in match["reason"] for match in rewrite["near_matches"])


@pytest.mark.parametrize("location", ["w.bin", "parts/w.bin", "report.json"])
@pytest.mark.parametrize("command", [burnish.optimize, burnish.export])
def test_the_output_loads_without_the_input(tmp_path, command, location):
    shift = node("Constant", [], ["c"], value=numpy_helper.from_array(normal(32, seed=1)))
    nodes = [shift, node("MatMul", ["x", "w"], ["h"]), node("Add", ["h", "c"], ["y"])]
    (tmp_path / "in" / "parts").mkdir(parents=True)
    external = {"save_as_external_data": True, "location": location, "size_threshold": 0, "convert_attribute": True}
    path = save(
        tmp_path / "in" / "x.onnx", nodes, [port("x", [2, 32])], [port("y", None)], {"w": normal(32, 32)}, **external
    )
    report = command(path, tmp_path / "out", no_check=True)
    assert_holds_just(tmp_path / "out", report)
    shutil.rmtree(tmp_path / "in")
    x = normal(2, 32)
    assert_close(on_onnxruntime(tmp_path / "out" / "model.onnx", {"x": x}), [x @ normal(32, 32) + normal(32, seed=1)])


def test_a_sample_size_is_not_frozen_but_a_fixed_one_is(tmp_path):
    nodes = [
        node("Shape", ["x"], ["shape"]),
        node("Gather", ["shape", "zero"], ["rows"]),
        node("Unsqueeze", ["rows", "axes"], ["first"]),
        node("Concat", ["first", "eight"], ["target"], axis=0),
        node("Reshape", ["x", "target"], ["y"]),
    ]
    weights = {"zero": 0, "axes": [0], "eight": [8]}
    path = save(tmp_path / "in" / "x.onnx", nodes, [port("x", ["N", 4, 2])], [port("y", ["N", 8])], weights)
    assert set(statuses(optimize(path, tmp_path / "free", workload={"N": 8}))) == {"ok"}
    x = normal(3, 4, 2)
    for name in ("model.onnx", "model.burnish"):
        assert_close(burnish.InferenceSession(tmp_path / "free" / name).run(None, {"x": x}), [x.reshape(3, 8)])

    assert optimize(path, tmp_path / "fixed", shape={"N": 5})["best"] != "onnx"
    for options in (ORT, {"device": "cpu"}):
        assert burnish.InferenceSession(tmp_path / "fixed", **options).get_inputs()[0].shape == [5, 4, 2]


def test_declared_names_stay(tmp_path):
    inputs = [port("past", [1, "P", 4]), port("x", [1, "S", 4])]
    path = save(
        tmp_path / "x.onnx", [node("Concat", ["past", "x"], ["y"], axis=1)], inputs, [port("y", [1, "total", 4])]
    )
    assert statuses(burnish.export(path, tmp_path / "out")) == ["ok"]
    assert burnish.InferenceSession(tmp_path / "out").get_outputs()[0].shape == [1, "total", 4]


# Each needs something else of the inputs that are made up for it.
AWKWARD = {
    "table": ([node("Gather", ["t", "i"], ["y"])], [port("i", ["n", "m"], INT64)], {"t": normal(3, 4)}),
    "domain": ([node("Log", ["x"], ["y"])], [port("x", ["n", 8])], {}),
    "infinite": (
        [node("Where", ["c", "x", "fill"], ["y"])],
        [port("c", ["n", 8], BOOL), port("x", ["n", 8])],
        {"fill": np.float32("-inf")},
    ),
    "image": (
        [node("Conv", ["x", "w"], ["h"]), node("SpaceToDepth", ["h"], ["y"], blocksize=8)],
        [port("x", ["n", "channels", "height", "width"])],
        {"w": normal(2, 3, 1, 1)},
    ),
    "formula": (
        [node("Concat", ["a", "b"], ["h"], axis=1), node("Mul", ["h", "c"], ["y"])],
        [port("a", ["n", "p"]), port("b", ["n", "s"]), port("c", ["n", "p + s"])],
        {},
    ),
    "cache": (
        [
            node("Cast", ["input_ids"], ["ids"], to=1),
            node("Cast", ["attention_mask"], ["mask"], to=1),
            node("ReduceMax", ["past"], ["old"], axes=[2], keepdims=0),
            node("Concat", ["old", "ids"], ["all"], axis=1),
            node("Mul", ["all", "mask"], ["y"]),
        ],
        [
            port("input_ids", ["n", "s"], INT64),
            port("attention_mask", ["n", "p + 1"], INT64),
            port("past", ["n", "p", 2]),
        ],
        {},
    ),
    "data-dependent": (
        [node("Relu", ["x"], ["h"]), node("NonZero", ["h"], ["i"]), node("Cast", ["i"], ["y"], to=1)],
        [port("x", ["n", 8])],
        {},
    ),
    "random": (
        [node("RandomNormalLike", ["x"], ["noise"]), node("Add", ["x", "noise"], ["y"])],
        [port("x", ["n", "m"])],
        {},
    ),
    "no-inputs": ([node("Neg", ["w"], ["y"])], [], {"w": normal(4)}),
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_inputs_are_made_up_for(tmp_path, kind):
    nodes, inputs, weights = AWKWARD[kind]
    path = save(tmp_path / "x.onnx", nodes, inputs, [port("y", None)], weights)
    for report in (burnish.export(path, tmp_path / "out"), burnish.compile(path, tmp_path / "x.burnish")):
        assert (statuses(report), report["check"]["probes"]) == (["ok"], 5)
        assert report["check"]["values_from"] == "ONNX Runtime"
    assert (kind == "random") == ("RandomNormalLike" in burnish.inspect(tmp_path / "out")["operators"])


def test_integer_and_boolean_outputs(tmp_path):
    nodes = [node("ArgMax", ["x"], ["best"], axis=1), node("Less", ["x", "zero"], ["negative"])]
    outputs = [port("best", None, INT64), port("negative", None, BOOL)]
    path = save(tmp_path / "x.onnx", nodes, [port("x", ["n", 8])], outputs, {"zero": np.float32(0)})
    report = optimize(path, tmp_path / "out")
    assert set(statuses(report)) == {"ok"}
    assert [each["kind"] for each in report["outputs"]] == ["integers", "integers"]


def test_inputs_that_cannot_be_guessed_need_data(tmp_path):
    nodes = [node("Reshape", ["x", "shape"], ["h"]), node("Mul", ["h", "scales"], ["y"])]
    inputs = [port("x", ["n", "m"]), port("scales", [3])]
    path = save(tmp_path / "x.onnx", nodes, inputs, [port("y", None)], {"shape": [0, 37, 3]})
    stderr = run("optimize", path, "-o", tmp_path / "out", code=2).stderr
    assert "--data" in stderr.splitlines()[-1]
    assert not (tmp_path / "out").exists()

    np.savez(tmp_path / "rows.npz", x=normal(5, 111), scales=normal(3))
    report = optimize(path, tmp_path / "out", data=tmp_path / "rows.npz")
    assert (set(statuses(report)), report["check"]["samples"]) == ({"ok"}, 5)


def test_a_baseline_that_only_gives_nan_is_named(tmp_path):
    nodes = [node("Sub", ["x", "x"], ["h"]), node("Div", ["h", "h"], ["y"])]
    path = save(tmp_path / "x.onnx", nodes, [port("x", [2])], [port("y", [2])])
    assert "'y' is not finite" in run("optimize", path, "-o", tmp_path / "out", code=2).stderr


def test_what_cannot_be_run_still_gets_a_result(tmp_path):
    strings = [port("s", ["n"], TensorProto.STRING)], [port("y", ["n"], TensorProto.STRING)]
    models = {
        "Mystery": block(tmp_path / "custom.onnx", last=CUSTOM),
        "the input 's' is string": save(tmp_path / "strings.onnx", [node("Identity", ["s"], ["y"])], *strings),
    }
    for cause, path in models.items():
        for command in (burnish.optimize, burnish.export):
            report = command(path, tmp_path / "out")
            best = candidates(report)[report["best"]]
            assert (best["status"], best["files"]) == ("unverified", ["model.onnx"])
            assert cause in best["reason"]
            assert onnx.load(tmp_path / "out" / "model.onnx").graph.node[-1].op_type in ("Mystery", "Identity")


def test_names_from_a_file_stay_text(tmp_path):
    name = "<script>\x1b[2J@@"
    path = save(tmp_path / "x.onnx", [node("Relu", ["x"], [name])], [port("x", [name, 2])], [port(name, None)])
    path.write_bytes(path.read_bytes().replace(b"@@", b"\xff\xfe"))
    for arguments in (["inspect"], ["optimize", "-o", tmp_path / "out"]):
        result = run(*arguments, path)
        assert "\x1b" not in result.stdout + result.stderr
        assert r"<script>\x1b[2J\xff\xfe" in result.stdout
    assert "<script>" not in (tmp_path / "out" / "report.html").read_text()
    assert document("inspect", path)["outputs"][0]["name"].endswith("\ufffd")


def test_bad_files_get_one_line(model, tmp_path):
    def external(location):
        broken = onnx.load(model)
        onnx.external_data_helper.set_external_data(broken.graph.initializer[0], location, 0, 512)
        broken.graph.initializer[0].ClearField("raw_data")
        return broken.SerializeToString()

    cycle = [node("Relu", ["b"], ["a"]), node("Add", ["a", "x"], ["b"])]
    (model.parent / "short.bin").write_bytes(bytes(8))
    (tmp_path / "outside.bin").write_bytes(bytes(512))
    faults = {
        "truncated|garbled": model.read_bytes()[:300],
        "Git LFS": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n",
        "cycle": save(tmp_path / "c.onnx", cycle, [port("x", [1])], [port("b", [1])]).read_bytes(),
        "absent.bin": external("absent.bin"),
        "short.bin": external("short.bin"),
        "outside|leaves": external("../outside.bin"),
        "64 bits|overflow": save(tmp_path / "o.onnx", [], [port("x", [2**40] * 2)], [port("x", None)]).read_bytes(),
    }
    writers = [[command, "-o", "out"] for command in ("optimize", "export", "compile")]
    for causes, spoiled in faults.items():
        (model.parent / "bad.onnx").write_bytes(spoiled)
        for command in [*writers, ["verify"], ["inspect"], ["bench"]]:
            message = refusal(*command, "in/bad.onnx", plain=True, cwd=tmp_path)
            assert any(cause in message for cause in causes.split("|")), message
    assert not (tmp_path / "out").exists()
    assert "holds the input" in refusal("optimize", model, "-o", model.parent, plain=True)


def test_bench_profiles_both_runtimes(model):
    results = document("bench", model, "--device", "cpu", "--provider", "cpu", "--profile", "--threads", 1)["results"]
    assert [each["runtime"] for each in results] == ["onnxruntime", "burnish"]
    for result in results:
        assert sum(row["share"] for row in result["profile"]) == pytest.approx(1)
        assert any(name in row["operator"] for row in result["profile"] for name in ("MatMul", "Linear", "Gemm"))


@pytest.mark.slow
@pytest.mark.parametrize("command", ["optimize", "export"])
def test_a_file_past_4_gb_passes_through_in_little_memory(tmp_path, command):
    shape, count = (16384, 12288), 6
    size = 4 * shape[0] * shape[1]
    (tmp_path / "in").mkdir()
    weights = []
    with (tmp_path / "in" / "w.bin").open("wb") as data:
        data.truncate(count * size)
        for index in range(count):
            data.seek(index * size)
            data.write(np.float32(index + 1).tobytes())
            weights.append(TensorProto(name=f"w{index}", dims=shape, data_type=1, data_location=TensorProto.EXTERNAL))
            for key, value in {"location": "w.bin", "offset": index * size, "length": size}.items():
                weights[-1].external_data.add(key=key, value=str(value))
    nodes = [node("MatMul", ["x", f"w{index}"], [f"y{index}"]) for index in range(count)]
    outputs = [port(f"y{index}", [1, shape[1]]) for index in range(count)]
    graph = helper.make_graph(nodes, "large", [port("x", [1, shape[0]])], outputs, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), tmp_path / "in" / "x.onnx")

    def limit_private_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))

    try:
        arguments = [tmp_path / "in" / "x.onnx", "-o", tmp_path / "out", "--no-check"]
        assert "failed" not in statuses(document(command, *arguments, plain=True, preexec_fn=limit_private_memory))
        for tensor in onnx.load(tmp_path / "out" / "model.onnx", load_external_data=False).graph.initializer:
            place = {entry.key: entry.value for entry in tensor.external_data}
            mark = np.fromfile(tmp_path / "out" / place["location"], np.float32, 1, offset=int(place.get("offset", 0)))
            assert mark == int(tensor.name[1:]) + 1
    finally:
        shutil.rmtree(tmp_path)
