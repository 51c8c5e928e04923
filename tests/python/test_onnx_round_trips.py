"""Every part of the format survives reading and writing, as the onnx package and ONNX Runtime see it."""

import shutil

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, TensorProto, helper, numpy_helper
from rewriting import (
    BOOL,
    FLOAT,
    INT64,
    answers,
    assert_same,
    graph,
    model,
    node,
    noise,
    port,
    rewritten,
    round_trip,
    saved,
    tensor,
)

X = {"x": noise(2, 4)}


def by_name(items):
    return {item.name: item for item in items}


def test_the_header_and_interface_are_kept(tmp_path):
    nodes = [node("Concat", ["past", "x"], ["joined"], name="join", axis=1), node("Relu", ["x"], ["a"], name="relu")]
    inputs = [port("x", [1, "S", 4]), port("past", [1, "P", 4]), port("unused", [None, "?"])]
    inputs[0].doc_string = "the tokens"
    body = graph(nodes, inputs, [port("joined", [1, "total", 4]), port("a", [1, "S", 4])], doc_string="a graph")
    proto = model(body, producer_name="other", producer_version="2", doc_string="a model", model_version=5, domain="d")
    helper.set_model_props(proto, {"author": "é"})
    written = round_trip(proto, tmp_path)
    for field in "producer_name", "producer_version", "doc_string", "model_version", "domain", "metadata_props":
        assert getattr(written, field) == getattr(proto, field)
    for field in "name", "doc_string", "input", "output":
        assert getattr(written.graph, field) == getattr(proto.graph, field)
    assert set(by_name(written.graph.node)) == {"join", "relu"}


@pytest.mark.parametrize("raw", [True, False])
def test_every_element_type(raw, tmp_path):
    weights = []
    for number in sorted(helper.get_all_tensor_dtypes()):
        dtype = helper.tensor_dtype_to_np_dtype(number)
        values = np.array([b"", "é".encode(), b"ab"] * 101, object) if dtype == "O" else np.arange(303) % 7 - 2
        values = values.astype(dtype)
        name = f"t{number}"
        weights.append(
            numpy_helper.from_array(values, name) if raw else helper.make_tensor(name, number, [303], values)
        )
    nodes = [node("Sink", [weight.name for weight in weights], ["y"], domain="custom")]
    written = round_trip(model(graph(nodes, [], [port("y", [1])], weights), 28, ["custom"]), tmp_path).graph
    for name, weight in zip(written.node[0].input, weights, strict=True):
        strings = weight.data_type == TensorProto.STRING
        expected = weight if strings else numpy_helper.from_array(numpy_helper.to_array(weight), name)
        assert by_name(written.initializer)[name] == expected


def sparse(name, indices):
    return helper.make_sparse_tensor(tensor(name, [5, 6, 7]), tensor("", indices, np.int64), [20, 40])


@pytest.mark.parametrize("as_node", [True, False])
@pytest.mark.parametrize("indices", [[1, 45, 799], [[0, 1], [1, 5], [19, 39]]])
def test_a_sparse_tensor_stays_sparse(indices, as_node, tmp_path):
    body = graph([node("Add", ["x", "w"], ["y"])], [port("x", [40])], [port("y", [20, 40])])
    if as_node:
        body.node.insert(0, node("Constant", [], ["w"], sparse_value=sparse("w", indices)))
    else:
        body.sparse_initializer.append(sparse("w", indices))
    written = round_trip(model(body), tmp_path, {"x": noise(40)}, check=as_node)
    assert len(written.graph.sparse_initializer) == (not as_node)
    assert written.ByteSize() < 20 * 40


def test_constants_inputs_and_repeats_as_outputs(tmp_path):
    forms = {
        "value": (tensor("", [[1, 2]]), [1, 2], FLOAT),
        "value_int": (3, [], INT64),
        "value_ints": ([3, -4], [2], INT64),
        "value_float": (0.5, [], FLOAT),
        "value_floats": ([0.5, 2.0], [2], FLOAT),
        "value_string": ("é", [], TensorProto.STRING),
        "value_strings": (["a", ""], [2], TensorProto.STRING),
    }
    nodes = [node("Constant", [], [name], **{name: form[0]}) for name, form in forms.items()]
    nodes += [node("Neg", ["x"], ["a"]), node("Neg", ["x"], ["b"])]
    outputs = [port(name, *form[1:]) for name, form in forms.items()] + [port(name, [2, 4]) for name in "xab"]
    round_trip(model(graph(nodes, [port("x", [2, 4])], outputs)), tmp_path, X)


def test_a_foreign_node_is_untouched(tmp_path):
    inner = graph([node("Neg", ["x"], ["n"])], [], [port("n", [2, 4])])
    other = graph([node("Abs", ["item"], ["m"])], [port("item", [3])], [port("m", [3])])
    kind = helper.make_sequence_type_proto(helper.make_tensor_type_proto(FLOAT, [1]))
    attributes = {"i": -1, "f": 0.5, "s": b"\xff", "ints": [1, -2], "floats": [1.5], "strings": ["a", "b"]}
    attributes |= {"t": tensor("", [1]), "ts": [tensor("p", [1]), tensor("q", [2])], "tp": kind, "tps": [kind]}
    attributes |= {"sp": sparse("v", [1, 2, 3]), "sps": [sparse("v", [1, 2, 3])], "g": inner, "gs": [other]}
    foreign = node("Odd", ["x", "", "x", ""], ["", "h", ""], "odd", "its doc", "custom", "v2", **attributes)
    foreign.attribute.append(AttributeProto(name="none", type=AttributeProto.INTS))
    body = graph([foreign, node("Softmax", ["h"], ["y"])], [port("x", [2, 4])], [port("y", [2, 4])])
    got = by_name(round_trip(model(body, 11, ["custom"], ir_version=10), tmp_path).graph.node)["odd"]
    for field in "input", "output", "op_type", "domain", "doc_string", "overload":
        assert getattr(got, field) == getattr(foreign, field)
    given, kept = by_name(foreign.attribute), by_name(got.attribute)
    assert [each.op_type for each in kept.pop("g").g.node] == ["Neg"]
    assert [list(each.input) for each in kept.pop("gs").graphs] == [list(other.input)]
    assert kept == {name: given[name] for name in given.keys() - {"g", "gs"}}


@pytest.mark.parametrize("ir_version", [3, 4])
def test_an_initializer_that_is_an_input(ir_version, tmp_path):
    body = graph([node("Add", ["x", "w"], ["y"])], [port("x", [2, 4]), port("w", [4])], [port("y", [2, 4])])
    body.initializer.append(tensor("w", [1, 2, 3, 4]))
    calls = [X] if ir_version == 3 else [X, {**X, "w": noise(4)}]
    assert round_trip(model(body, 8, ir_version=ir_version), tmp_path, *calls).graph.input == body.input


def test_functions_are_inlined(tmp_path):
    def referring(op, inputs, outputs, name, reference, domain=""):
        made = node(op, inputs, outputs, domain=domain)
        made.attribute.append(AttributeProto(name=name, ref_attr_name=reference, type=AttributeProto.FLOAT))
        return made

    def function(name, inputs, nodes, **fields):
        imports = [helper.make_opsetid("", 17), helper.make_opsetid("local", 1)]
        return helper.make_function("local", name, inputs, ["y"], nodes, imports, **fields)

    leaky = [referring("LeakyRelu", ["x"], ["y"], "alpha", "slope")]
    nested = [referring("Leak", ["x"], ["t"], "slope", "k", "local"), node("Clip", ["t", "", "top"], ["y"])]
    functions = [
        function("Leak", ["x"], leaky, attribute_protos=[helper.make_attribute("slope", 0.5)]),
        function("Leak", ["x"], [node("Neg", ["x"], ["y"])], overload="other"),
        function("Outer", ["x", "top"], nested, attributes=["k"]),
    ]
    nodes = [
        node("Leak", ["x"], ["a"], domain="local"),
        node("Leak", ["x"], ["b"], domain="local", overload="other"),
        node("Outer", ["x", "one"], ["c"], domain="local", k=0.25),
        node("Outer", ["x"], ["t"], domain="local"),
    ]
    body = graph(nodes, [port("x", [2, 4])], [port(name, [2, 4]) for name in "abct"], [tensor("one", 0.125)])
    written = round_trip(model(body, 17, ["local"], functions=functions, ir_version=10), tmp_path)
    assert not written.functions
    x = X["x"]
    half, quarter = np.maximum(x, x / 2), np.maximum(x, x / 4)
    assert_same(answers(tmp_path / "out" / "model.onnx", X), [half, -x, np.minimum(quarter, 0.125), half])


def branching(then_nodes, else_nodes, name="r", before=(), after=()):
    then_branch, else_branch = (graph(nodes, [], [port(name)]) for nodes in (then_nodes, else_nodes))
    nodes = [*before, node("If", ["c"], ["logits"], else_branch=else_branch, then_branch=then_branch), *after]
    inputs = [port("x", [2, 4]), port("c", [], BOOL)]
    return model(graph(nodes, inputs, [port("logits", [None, None])], [tensor("w", noise(4, 4))]))


BOTH_WAYS = [{**X, "c": np.array(True)}, {**X, "c": np.array(False)}]


def test_a_branch_returns_a_constant_or_an_outer_value(tmp_path):
    constant = [node("Constant", [], ["r"], value=tensor("", [[1.0]]))]
    written = round_trip(branching(constant, [node("Identity", ["x"], ["r"])]), tmp_path, *BOTH_WAYS)
    for branch in written.graph.node[0].attribute:
        assert branch.g.output[0].name in branch.g.node[-1].output


def test_inner_names_repeat_outer_ones(tmp_path):
    then_nodes = [node("MatMul", ["x", "w"], ["logits"])]
    else_nodes = [node("Neg", ["x"], ["x"]), node("Relu", ["x"], ["logits"])]
    round_trip(branching(then_nodes, else_nodes, "logits"), tmp_path)
    for feeds, expected in zip(BOTH_WAYS, [X["x"] @ noise(4, 4), np.maximum(-X["x"], 0)], strict=True):
        assert_same(answers(tmp_path / "out" / "model.onnx", feeds), [expected])


def test_nodes_are_sorted_by_what_their_subgraphs_read(tmp_path):
    late = [node("Neg", ["later"], ["late"]), node("Exp", ["x"], ["later"])]
    proto = branching([node("Abs", ["late"], ["r"])], [node("Sin", ["x"], ["r"])], after=late)
    round_trip(proto, tmp_path, *BOTH_WAYS)


@pytest.mark.parametrize("control", [[], [1]])
def test_a_loop_whose_carried_value_grows(control, tmp_path):
    nodes = [
        node("Constant", [], ["true"], value=tensor("", np.ones(control), bool)),
        node("Identity", ["true"], ["again"]),
        node("Concat", ["carried", "x"], ["longer"], axis=0),
        node("Cast", ["turn"], ["stacked"], to=FLOAT),
    ]
    inputs = [port("turn", control, INT64), port("going", control, BOOL), port("carried", [None, 4])]
    body = graph(nodes, inputs, [port("again", control, BOOL), port("longer", [None, 4]), port("stacked", control)])
    outputs = [port("y", [None, 4]), port("turns", [None, *control])]
    loop = node("Loop", ["n", "start", "x"], ["y", "turns"], body=body)
    proto = model(graph([loop], [port("x", [2, 4]), port("n", [], INT64), port("start", control, BOOL)], outputs))
    round_trip(proto, tmp_path, *({**X, "n": np.array(n), "start": np.ones(control, bool)} for n in (3, 0)))


@pytest.mark.parametrize("opset", [8, 9, 16])
def test_a_scan(opset, tmp_path):
    nodes = [node("Add", ["sum", "row"], ["next"]), node("Neg", ["next"], ["each"])]
    body = graph(nodes, [port("sum", [4]), port("row", [4])], [port("next", [4]), port("each", [4])])
    batch = [1] if opset == 8 else []
    scan = node("Scan", [""] * len(batch) + ["first", "x"], ["last", "all"], body=body, num_scan_inputs=1)
    inputs = [port("first", [*batch, 4]), port("x", [*batch, "n", 4])]
    proto = model(graph([scan], inputs, [port("last", [*batch, 4]), port("all", [*batch, "n", 4])]), opset)
    round_trip(proto, tmp_path, {"first": noise(*batch, 4), "x": noise(*batch, 3, 4)})


def test_a_loop_that_carries_a_sequence(tmp_path):
    def sequence(name):
        return helper.make_tensor_sequence_value_info(name, FLOAT, None)

    nodes = [node("SequenceInsert", ["list", "x"], ["longer"]), node("Identity", ["going"], ["again"])]
    inputs = [port("turn", [], INT64), port("going", [], BOOL), sequence("list")]
    body = graph(nodes, inputs, [port("again", [], BOOL), sequence("longer")])
    nodes = [node("SequenceEmpty", [], ["empty"]), node("Loop", ["n", "", "empty"], ["y"], body=body)]
    round_trip(model(graph(nodes, [port("x", [2, 4])], [sequence("y")], [tensor("n", 2, np.int64)]), 13), tmp_path, X)


def test_an_omitted_output_stays_omitted(tmp_path):
    weights = [tensor("w", noise(1, 12, 4)), tensor("r", noise(1, 12, 3))]
    nodes = [node("LSTM", ["x", "w", "r"], ["", "y"], hidden_size=3)]
    proto = model(graph(nodes, [port("x", [5, 2, 4])], [port("y", [1, 2, 3])], weights), 9)
    assert list(round_trip(proto, tmp_path, {"x": noise(5, 2, 4)}).graph.node[0].output) == ["", "y"]


def test_a_model_of_another_domain_only(tmp_path):
    nodes = [node("Scaler", ["x"], ["y"], domain="ai.onnx.ml", scale=[2.0], offset=[1.0])]
    body = graph(nodes, [port("x", [2, 4])], [port("y", [2, 4])])
    round_trip(helper.make_model(body, opset_imports=[helper.make_opsetid("ai.onnx.ml", 1)], ir_version=3), tmp_path, X)


def test_external_data_everywhere_under_names_that_are_not_ascii(tmp_path):
    def product(weight):
        return [node("MatMul", ["h", weight], ["r"])]

    then_branch = graph(product("inner"), [], [port("r", [2, 32])], [tensor("inner", noise(32, 32, seed=1))])
    else_branch = graph(product("k"), [], [port("r", [2, 32])])
    scaled = [node("Constant", [], ["s"], value=tensor("s", noise(32, seed=2))), node("Mul", ["x", "s"], ["y"])]
    function = helper.make_function("local", "Scale", ["x"], ["y"], scaled, [helper.make_opsetid("", 17)])
    nodes = [
        node("Constant", [], ["k"], value=tensor("k", noise(32, 32, seed=3))),
        node("MatMul", ["x", "w"], ["m"]),
        node("Scale", ["m"], ["h"], domain="local"),
        node("If", ["c"], ["y"], then_branch=then_branch, else_branch=else_branch),
    ]
    body = graph(nodes, [port("x", [2, 4]), port("c", [], BOOL)], [port("y", [2, 32])], [tensor("w", noise(4, 32))])
    proto = model(body, 17, ["local"], functions=[function])
    expected = [answers(saved(proto, tmp_path), feeds) for feeds in BOTH_WAYS]
    folder = tmp_path / "模型 é"
    folder.mkdir()
    options = {"location": "重み.bin", "size_threshold": 0, "convert_attribute": True}
    onnx.save(proto, folder / "模型.onnx", save_as_external_data=True, **options)
    result = rewritten(folder / "模型.onnx", tmp_path / "résultat")
    shutil.rmtree(folder)
    assert_same([answers(result, feeds) for feeds in BOTH_WAYS], expected)


def marked_weights(folder, sizes):
    """A model that gathers from a uint8 vector of each size, in one sparse file. Gives each vector's marked places."""
    weights, marks, offset = [], [], 0
    with (folder / "w.bin").open("wb") as data:
        for index, size in enumerate(sizes):
            weight = TensorProto(name=f"w{index}", data_type=TensorProto.UINT8, dims=[size], data_location="EXTERNAL")
            for key, value in ("location", "w.bin"), ("offset", offset), ("length", size):
                weight.external_data.add(key=key, value=str(value))
            weights.append(weight)
            marks.append({place: 1 + 3 * index + n for n, place in enumerate([0, size // 2, size - 1])})
            for place, mark in marks[-1].items():
                data.seek(offset + place)
                data.write(bytes([mark]))
            offset += size
    nodes = [node("Gather", [weight.name, "i"], [f"y{index}"]) for index, weight in enumerate(weights)]
    outputs = [port(each.output[0], ["n"], TensorProto.UINT8) for each in nodes]
    return saved(model(graph(nodes, [port("i", ["n"], INT64)], outputs, weights)), folder), marks


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [[2**32 + 1024, 5000, 2**20], [768 << 20] * 3])
def test_weights_past_what_a_message_or_32_bits_hold(sizes, tmp_path):
    source, marks = marked_weights(tmp_path, sizes)
    result = rewritten(source, tmp_path / "out")
    weights = by_name(onnx.load(result, load_external_data=False).graph.initializer)
    for index, size in enumerate(sizes):
        info = onnx.external_data_helper.ExternalDataInfo(weights[f"w{index}"])
        assert info.length == size
        stored = np.memmap(result.parent / info.location, np.uint8, "r", info.offset, size)
        assert {place: stored[place] for place in marks[index]} == marks[index]
