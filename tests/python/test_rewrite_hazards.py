"""Graphs on which fusing or simplifying is apt to go wrong, in every form that Burnish gives them."""

import itertools

import burnish
import numpy as np
import onnxruntime
import pytest
from onnx import helper
from small_onnx import BOOL, FLOAT, INT64, assert_close, node, normal, port, save

LOWEST = float(np.finfo(np.float32).min)
MASKS = np.array([[1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 1, 0], [1, 1, 1, 1]])
TOKENS = [port("x", ["batch", "length", 8]), port("mask", ["batch", "length"], INT64)]


class Sketch:
    """`sketch.Op(operands)` adds a node and gives its output. An operand that is not a name is stored."""

    def __init__(self, outer=None):
        self.nodes = []
        self.weights, self.numbers = (outer.weights, outer.numbers) if outer else ({}, itertools.count())

    def __getattr__(self, op):
        def add(*operands, **attributes):
            names = [each if isinstance(each, str) else self.stored(each) for each in operands]
            self.nodes.append(node(op, names, [f"value_{next(self.numbers)}"], **attributes))
            return self.nodes[-1].output[0]

        return add

    def stored(self, value):
        name = f"weight_{next(self.numbers)}"
        self.weights[name] = np.float32(value) if isinstance(value, float) else value
        return name

    def random(self, *shape):
        return normal(*shape, seed=next(self.numbers))

    def linear(self, x, gain=0.4):
        return self.Add(self.MatMul(x, self.random(8, 8) * gain), self.random(8))

    def attention(self, fill, gain=0.4, guard=False):
        query, key, value = (self.Reshape(self.linear("x", gain), [0, 0, 2, 4]) for _ in range(3))
        scores = self.MatMul(self.Transpose(query, perm=[0, 2, 1, 3]), self.Transpose(key, perm=[0, 2, 3, 1]))
        bias = self.Mul(self.Sub(1.0, self.Cast(self.Unsqueeze("mask", [1, 2]), to=FLOAT)), fill)
        weights = self.Softmax(self.Add(self.Div(scores, 2.0), bias))
        if guard:
            weights = self.Where(self.IsNaN(weights), 0.0, weights)
        mixed = self.Transpose(self.MatMul(weights, self.Transpose(value, perm=[0, 2, 1, 3])), perm=[0, 2, 1, 3])
        return self.LayerNormalization(self.Add(self.linear(self.Reshape(mixed, [0, 0, 8])), "x"), self.random(8))

    def norm(self, x, epsilon_first=False, **axes):
        centred = self.Sub(x, self.ReduceMean(x, **axes))
        terms = [self.ReduceMean(self.Pow(centred, 2.0), **axes), 1e-3]
        unit = self.Div(centred, self.Sqrt(self.Add(*(terms[::-1] if epsilon_first else terms))))
        return self.Add(self.Mul(unit, self.random(4)), self.random(4))

    def mean(self, tokens, weights):
        total = self.Clip(self.ReduceSum(weights, [1], keepdims=0), 1e-9)
        return self.Div(self.ReduceSum(self.Mul(tokens, weights), [1], keepdims=0), total)

    def branch(self, result):
        return helper.make_graph(self.nodes, "branch", [], [port(result, None)])

    def save(self, folder, inputs, outputs):
        return save(folder / "source.onnx", self.nodes, inputs, [port(name, None) for name in outputs], self.weights)


def unoptimized(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def check(sketch, folder, outputs, feeds, inputs=None):
    """On the engine, and on ONNX Runtime both simplified and raised. Gives the report on the rewrite."""
    source = sketch.save(folder, inputs or [port(name, array.shape) for name, array in feeds.items()], outputs)
    report = burnish.compile(source, folder / "model.burnish", no_check=True)
    sessions = [burnish.InferenceSession(path, device="cpu", threads=1) for path in (source, folder / "model.burnish")]
    for path in (source, folder / "model.burnish"):
        burnish.export(path, folder / path.stem, no_check=True)
        sessions.append(unoptimized(folder / path.stem / "model.onnx"))
    for session in sessions:
        assert_close(session.run(outputs, feeds), unoptimized(source).run(outputs, feeds))
    return report["rewrite"]


@pytest.mark.parametrize(
    "settings",
    [{"fill": -1e4}, {"fill": -2.0}, {"fill": LOWEST, "gain": 100}, {"fill": LOWEST, "guard": True}],
    ids=["usual fill", "mild fill", "scores beyond the usual fill", "guard against NaN"],
)
def test_attention_keeps_its_whole_mask_and_its_fill(settings, tmp_path):
    sketch = Sketch()
    outputs = [sketch.attention(**settings)]
    assert check(sketch, tmp_path, outputs, {"x": normal(4, 4, 8), "mask": MASKS}, TOKENS)["fused"]["Attention"] == 1


def test_so_does_the_attention_that_is_fused_for_onnx_runtime(tmp_path):
    sketch = Sketch()
    source = sketch.save(tmp_path, TOKENS, [sketch.attention(-2.0, guard=True)])
    np.savez(tmp_path / "rows.npz", x=normal(4, 4, 8), mask=MASKS)
    report = burnish.optimize(source, tmp_path / "out", data=tmp_path / "rows.npz", threads=1)
    candidates = {each["name"]: each for each in report["candidates"]}
    assert {each["status"] for each in candidates.values()} == {"ok"}
    assert candidates["onnx-fused"]["nodes"] < candidates["onnx-simplified"]["nodes"] / 2


@pytest.mark.parametrize("axes", [{"axes": [1]}, {}])
def test_a_norm_over_other_axes_keeps_them(axes, tmp_path):
    sketch = Sketch()
    inputs = [port("x", ["batch", 4, 4])]
    report = check(sketch, tmp_path, [sketch.norm("x", **axes)], {"x": normal(2, 4, 4)}, inputs)
    assert (report["fused"], len(report["near_matches"])) == ({}, 1)


@pytest.mark.parametrize("spelling", ["epsilon last", "epsilon first", "one node", "parameters of rank 3"])
@pytest.mark.parametrize("gives_sum", [False, True])
def test_a_norm_of_a_sum_keeps_its_epsilon_and_its_outputs(spelling, gives_sum, tmp_path):
    sketch = Sketch()
    total = sketch.Add("a", "b")
    if spelling.startswith("epsilon"):
        normed = sketch.norm(total, spelling == "epsilon first", axes=[-1])
    else:
        shape = (4,) if spelling == "one node" else (1, 1, 4)
        normed = sketch.LayerNormalization(total, sketch.random(*shape), sketch.random(*shape), epsilon=1e-3)
    feeds = {"a": normal(1, 2, 4) / 1000, "b": normal(1, 2, 4, seed=1) / 1000}
    assert check(sketch, tmp_path, [normed, total] if gives_sum else [normed], feeds)["fused"] == {"LayerNorm": 1}


def test_skipping_padding_leaves_a_branch_the_rows_that_it_reads(tmp_path):
    sketch = Sketch()
    pooled = sketch.mean(sketch.attention(LOWEST), sketch.Cast(sketch.Unsqueeze("mask", [2]), to=FLOAT))
    then, otherwise = Sketch(sketch), Sketch(sketch)
    starts = sketch.If(
        "which",
        then_branch=then.branch(then.Gather("x", 0, axis=1)),
        else_branch=otherwise.branch(otherwise.Gather("x", 1, axis=1)),
    )
    feeds = {"x": normal(4, 4, 8), "mask": MASKS, "which": np.array(True)}
    assert check(sketch, tmp_path, [pooled, starts], feeds, [*TOKENS, port("which", [], BOOL)])["fused"]["Pool"] == 1


@pytest.mark.parametrize(
    ("query", "key", "value", "reason"),
    [((3, 4), (4, 5), (2, 5, 4), "broadcast"), ((2, 3, 4), (2, 4, 5), (2, 5, 0), "empty")],
)
def test_products_that_attention_cannot_do_are_left(query, key, value, reason, tmp_path):
    sketch = Sketch()
    output = sketch.MatMul(sketch.Softmax(sketch.MatMul("query", "key")), "value")
    inputs = [port("query", query), port("key", key), port("value", ["batch", *value[1:]])]
    feeds = {"query": normal(*query), "key": normal(*key), "value": normal(*value)}
    assert reason in check(sketch, tmp_path, [output], feeds, inputs)["near_matches"][0]["reason"]


@pytest.mark.parametrize("tokens", [(1, 3, 4), (2, 1, 4)])
def test_a_mean_may_repeat_its_tokens(tokens, tmp_path):
    sketch = Sketch()
    weights = sketch.Expand("weights", sketch.Shape("like"))
    feeds = {"x": normal(*tokens), "weights": normal(1, 3, 1) ** 2, "like": normal(2, 1, 1)}
    inputs = [port("x", tokens), port("weights", [1, "length", 1]), port("like", ["batch", 1, 1])]
    check(sketch, tmp_path, [sketch.mean("x", weights)], feeds, inputs)


@pytest.mark.parametrize("shape", [(2, 0, 8), (0, 2, 8), (2, 3, 8)])
def test_a_computed_zero_beside_a_minus_one_copies_its_axis(shape, tmp_path):
    sketch = Sketch()
    rows = sketch.Reshape("x", sketch.Concat(sketch.Gather(sketch.Shape("x"), [1]), [-1], axis=0))
    outputs = [sketch.ReduceSum(rows, [0]), sketch.Cast(sketch.Shape(rows), to=FLOAT)]
    check(sketch, tmp_path, outputs, {"x": normal(*shape)}, [port("x", ["batch", "length", 8])])
