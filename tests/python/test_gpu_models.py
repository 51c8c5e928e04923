"""Models on the GPU engine, against transformers and diffusers.

BURNISH_TEST_DEVICE names the device, which must then be here. Without it they use OpenCL, and skip where there is none.
"""

import os
import re

import burnish
import numpy as np
import pytest
import torch
from checkpoints import assert_close, padded_inputs, save_checkpoint
from command_line import call, statuses
from decoders import save_decoder

DEVICE = os.environ.get("BURNISH_TEST_DEVICE", "opencl")
IN_BOTH_PRECISIONS = pytest.mark.parametrize("precision", ["fp32", "fp16"])


@pytest.fixture(autouse=True, scope="module")
def _device(tmp_path_factory):
    [health] = [each for each in burnish.doctor()["devices"] if DEVICE.startswith(each["device"])]
    if health["problem"] and "BURNISH_TEST_DEVICE" not in os.environ:
        pytest.skip(health["problem"])
    assert not health["problem"]


def compiled(folder, precision, **flags):
    report = burnish.compile(folder / "model", folder / "out", device=DEVICE, precision=precision, **flags)
    assert statuses(report) == ["ok"]
    assert (report["target"], report["candidates"][0]["precision"]) == (DEVICE, precision)
    assert not [warning for warning in report["warnings"] if "run on the CPU" in warning]
    session = burnish.InferenceSession(folder / "out")
    assert (session.runtime, session.device) == ("burnish", DEVICE)
    return session


def assert_right(actual, expected, precision):
    """In fp16, to a tenth of the default budget for a tensor."""
    expected = expected.detach().numpy()
    if precision == "fp32":
        assert_close(actual, expected)
    assert (actual.dtype, actual.shape) == (np.float32, expected.shape)
    assert np.square(actual - expected).sum() / np.square(expected).sum() / 2 < 1e-4


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


@IN_BOTH_PRECISIONS
def test_bert(tmp_path, precision):
    model = save_checkpoint(tmp_path / "model", hidden_act="gelu_new")
    session = compiled(tmp_path, precision)
    inputs = padded_inputs(model.config)
    right = model(**{name: torch.from_numpy(array) for name, array in inputs.items()}).last_hidden_state
    assert_right(session.run(None, inputs)[0], right, precision)
    assert_right(burnish.InferenceSession(tmp_path / "out", device="cpu").run(None, inputs)[0], right, precision)

    [timed] = call("bench", tmp_path / "out", profile=True)["results"]
    launches = {each["operator"]: each["calls"] for each in timed["profile"] if not each["operator"].endswith("(CPU)")}
    assert (timed["device"], launches) == (DEVICE, {"Product": 8, "TiledAttention": 2, "RowNorm": 5, "Elementwise": 1})


@pytest.mark.slow
def test_a_tuned_encoder_that_takes_hidden_states(tmp_path):
    model = save_checkpoint(tmp_path / "model")
    session = compiled(tmp_path, "fp16", encoders_only=True, tune=True, workload="batch_size=2")
    assert re.search(rb'"Product\(gelu\(x\)\) [\dx]+ float16 on ', (tmp_path / "out/model.burnish").read_bytes())
    states = normal(2, 19, model.config.hidden_size)
    [result] = session.run(None, {"hidden_states": states, "attention_mask": np.ones((2, 19), np.int64)})
    assert_right(result, model.encoder(torch.from_numpy(states)).last_hidden_state, "fp16")


@pytest.mark.slow
def test_an_onnx_file(tmp_path):
    save_checkpoint(tmp_path / "model", "roberta", "text-classification")
    burnish.export(tmp_path / "model", tmp_path / "onnx")
    verdict = burnish.verify(tmp_path / "onnx/model.onnx", device=DEVICE)
    assert verdict["ok"]
    assert [side["device"] for side in verdict["models"]] == ["CPUExecutionProvider", DEVICE]


@pytest.mark.slow
@IN_BOTH_PRECISIONS
@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_decoders(tmp_path, family, precision):
    model = save_decoder(tmp_path / "model", family)
    session = compiled(tmp_path, precision)
    prompts = [[5, 9, 33, 7, 21], [8, 4]]
    for prompt, tokens in zip(prompts, session.generate(prompts, max_new_tokens=12), strict=True):
        logits = model(torch.tensor([prompt + tokens])).logits[0, len(prompt) - 1 : -1]
        behind_best = logits.max(-1).values - logits[range(len(tokens)), tokens]
        assert behind_best.max() <= (0 if precision == "fp32" else 0.05)


@pytest.mark.slow
@IN_BOTH_PRECISIONS
@pytest.mark.parametrize("class_name", ["ViTForImageClassification", "ResNetForImageClassification"])
def test_image_models(tmp_path, class_name, precision):
    from media_models import save_media_model

    model = save_media_model(tmp_path / "model", class_name)
    pixels = normal(3, 3, 20, 20)
    [logits] = compiled(tmp_path, precision).run(None, {"pixel_values": pixels})
    assert_right(logits, model(torch.from_numpy(pixels)).logits, precision)


@pytest.mark.slow
@IN_BOTH_PRECISIONS
def test_unet(tmp_path, precision):
    pytest.importorskip("diffusers")
    from pipelines import make_component

    model = make_component("sd1", "unet")
    model.save_pretrained(tmp_path / "model")
    states = normal(2, 7, model.config.cross_attention_dim)
    inputs = {"sample": normal(2, 4, 8, 12), "timestep": np.array(981, np.float32), "encoder_hidden_states": states}
    [noise] = compiled(tmp_path, precision).run(None, inputs)
    assert_right(noise, model(*map(torch.from_numpy, inputs.values())).sample, precision)
