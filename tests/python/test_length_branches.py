"""A branch on the length, as windowed attention has, is not frozen at the length of the samples."""

import burnish
import numpy as np
import onnx
import onnxruntime

WINDOWED = """
<ir_version: 8, opset_import: ["" : 17]>
windowed (float[length] x) => (float[length] y) {
  window = Constant<value_int = 4>()
  size = Size(x)
  long = Greater(size, window)
  y = If(long) <
    then_branch = chunked () => (float[length] a) { a = Neg(x) },
    else_branch = whole () => (float[length] b) { b = Relu(x) }
  >
}
"""


def test_both_sides_of_a_window_survive_optimizing_at_one_length(tmp_path):
    source, output = tmp_path / "model.onnx", tmp_path / "out"
    onnx.save(onnx.parser.parse_model(WINDOWED), source)
    assert burnish.optimize(source, output=output, workload={"length": 4})["ok"]
    burnish.export(source, tmp_path / "simplified")
    sessions = [
        burnish.InferenceSession(output / "model.burnish"),
        onnxruntime.InferenceSession(output / "model.onnx"),
        onnxruntime.InferenceSession(tmp_path / "simplified" / "model.onnx"),
    ]
    for length in (3, 4, 5, 12):
        x = np.linspace(-1, 2, length, dtype=np.float32)
        for session in sessions:
            np.testing.assert_array_equal(session.run(None, {"x": x})[0], -x if length > 4 else np.maximum(x, 0))
