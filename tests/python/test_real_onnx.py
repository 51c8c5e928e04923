"""Files that other tools wrote give ONNX Runtime's answers, on the engine and after `optimize`."""

import burnish
import numpy as np
import pytest
from command_line import MINILM, statuses
from small_onnx import assert_close, normal, on_onnxruntime

from tools.real_onnx import DOWNLOADS, EXPORTS, real_onnx

pytestmark = pytest.mark.slow

IDS = np.random.default_rng(0).integers(1000, 20000, (3, 21))
INPUTS = {
    "input_ids": IDS,
    "attention_mask": np.int64(np.arange(21) < [[21], [9], [14]]),
    "token_type_ids": 0 * IDS,
    "pixel_values": normal(2, 3, 224, 224),
    # A voice's phonemes, with its noise turned off.
    "input": IDS[:1] % 100,
    "input_lengths": np.array([21]),
    "scales": np.float32([0, 1, 0]),
}
TEXTS = ["A cat sat.", "The ferry was cancelled because of high winds."]


@pytest.mark.parametrize("name", [*DOWNLOADS, *EXPORTS])
def test_answers(name, tmp_path):
    path = real_onnx(name)
    session = burnish.InferenceSession(path, device="cpu")
    feeds = {port.name: INPUTS[port.name] for port in session.get_inputs()}
    expected = on_onnxruntime(path, feeds)
    report = burnish.optimize(path, tmp_path / "out", precision="fp32")
    assert set(statuses(report)) == {"ok"}, report["warnings"]
    assert (report["check"]["values_from"], report["check"]["probes"] >= 5) == ("ONNX Runtime", True)

    # In the quantized file, one flipped rounding moves every later value.
    tolerance = max(1e-4, report["check"]["noise_floor"] or 0)
    assert tolerance == 1e-4 or name in ("xenova-minilm-quantized", "piper")
    assert_close(session.run(None, feeds), expected, tolerance)
    assert_close(burnish.InferenceSession(tmp_path / "out" / "model.burnish").run(None, feeds), expected, tolerance)
    assert_close(on_onnxruntime(tmp_path / "out" / "model.onnx", feeds), expected, tolerance)
    assert burnish.verify(tmp_path / "out")["ok"]


def test_an_export_and_a_repository_of_onnx_files_embed_as_their_checkpoint_does():
    expected = burnish.Embedder(MINILM).encode(TEXTS)
    assert_close([burnish.Embedder(real_onnx("optimum-minilm").parent).encode(TEXTS)], [expected])
    with pytest.warns(UserWarning, match="mean pooling"):
        embedder = burnish.Embedder("Xenova/all-MiniLM-L6-v2")
    assert_close([embedder.encode(TEXTS, normalize_embeddings=True)], [expected])
