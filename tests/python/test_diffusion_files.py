"""The files around a pipeline's models: tokenizers, side files, what is refused, and what the hub is asked for."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import burnish
import onnx
import pytest
import safetensors.torch
import torch
import transformers
from burnish._tokenizer import TextTokenizer
from checkpoints import edit_json
from mock_hub import MockHub
from pipelines import END, PROMPT_LENGTH, save_tokenizer, saved_pipeline

WEIGHTS = "diffusion_pytorch_model.safetensors"
PROMPTS = [
    "",
    "A Photo of an ASTRONAUT riding a horse",
    "  the\tcat\r\nin\u00a0a  photo ",
    "CAFÉ café cafe\u0301 Straße ΟΔΟΣ",
    "中文 日本語 🙂👩\u200d🚀 ﬁ ① \x00",
    "it's the dog's, we'll've 1024x768 (red:1.2)",
    "a cat! a dog!!! ?!",
    f"a {END} b <|ENDOFTEXT|>c<|startoftext|>",
    "a red horse, " * 40,
]


@pytest.fixture
def pipeline(tmp_path):
    return shutil.copytree(saved_pipeline("sd1"), tmp_path / "pipeline")


def assert_refused(model, message, **options):
    with pytest.raises(burnish.Error, match=re.escape(message)):
        burnish.InferenceSession(model, **{"part": "unet", **options})


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("pad_token", [END, "!"])
def test_clip_tokenizer(tmp_path, pad_token, saved_again):
    save_tokenizer(tmp_path, pad_token=pad_token)
    expected = transformers.CLIPTokenizer.from_pretrained(tmp_path)
    if saved_again:
        shutil.rmtree(tmp_path)
        expected.save_pretrained(tmp_path)
    # A session gives the tokenizer that lies beside its model, whatever that is.
    ids, y = (
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.INT64, ["b", "s"]) for name in ["input_ids", "y"]
    )
    graph = onnx.helper.make_graph([onnx.helper.make_node("Abs", ["input_ids"], ["y"])], "any", [ids], [y])
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 18)]), tmp_path / "model.onnx")
    session = burnish.InferenceSession(tmp_path, device="cpu")

    settings = session._text_settings()
    encodings = TextTokenizer(session._tokenizer_json(), settings).encode([(prompt,) for prompt in PROMPTS])
    ids = session._padded_feeds(encodings, settings)["input_ids"]
    assert (ids.shape[1], expected.pad_token) == (PROMPT_LENGTH, pad_token)
    assert ids.tolist() == expected(PROMPTS, truncation=True, padding="max_length")["input_ids"]


@pytest.mark.parametrize(
    ("component", "key", "value"),
    [
        ("unet", "_class_name", "UNet2DModel"),
        ("unet", "act_fn", "mish"),
        ("unet", "addition_embed_type", "text_image"),
        ("unet", "attention_head_dim", 5),
        ("unet", "attention_head_dim", [2, 2]),
        ("unet", "attention_type", "gated"),
        ("unet", "class_embed_type", "projection"),
        ("unet", "conv_in_kernel", 2),
        ("unet", "cross_attention_dim", [32, 32, 64]),
        ("unet", "cross_attention_norm", "layer_norm"),
        ("unet", "down_block_types", ["DownBlock2D"]),
        ("unet", "downsample_padding", 2),
        ("unet", "dual_cross_attention", True),
        ("unet", "encoder_hid_dim", 16),
        ("unet", "layers_per_block", 10**12),
        ("unet", "mid_block_type", "UNetMidBlock2DSimpleCrossAttn"),
        ("unet", "norm_num_groups", 5),
        ("unet", "num_attention_heads", 2),
        ("unet", "num_class_embeds", 1000),
        ("unet", "quantization_config", {"quant_method": "bitsandbytes"}),
        ("unet", "resnet_time_scale_shift", "scale_shift"),
        ("unet", "setting_of_a_later_release", True),
        ("unet", "time_embedding_act_fn", "silu"),
        ("unet", "time_embedding_type", "fourier"),
        ("unet", "timestep_post_act", "silu"),
        ("vae", "_class_name", "AutoencoderTiny"),
        ("vae", "block_out_channels", []),
        ("vae", "up_block_types", ["UpDecoderBlock2D"]),
        ("text_encoder", "model_type", "t5"),
        ("text_encoder", "num_attention_heads", 5),
        ("text_encoder", "use_attention_mask", True),
    ],
)
def test_setting_is_refused_by_name(pipeline, component, key, value):
    edit_json(pipeline / component / "config.json", **{key: value})
    assert_refused(pipeline, f"{component}/config.json': {key} = {json.dumps(value, separators=(',', ':'))} is not")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"_class_name": "FluxPipeline"}, '"FluxPipeline" is not supported; supported: StableDiffusionPipeline'),
        ({"_class_name": "StableDiffusion3Pipeline"}, '"StableDiffusion3Pipeline" is not supported'),
        ({"_class_name": "StableDiffusionXLPipeline"}, "names no text_encoder_2"),
        ({"vae": [None, None]}, "names no vae"),
        ({"unet": ["diffusers"]}, "supported: [library, class]"),
        ({"text_encoder": ["transformers", "T5EncoderModel"]}, '"T5EncoderModel" is not supported'),
    ],
)
def test_index_is_refused(pipeline, changes, message):
    edit_json(pipeline / "model_index.json", **changes)
    assert_refused(pipeline, message)


@pytest.mark.parametrize("component", ["text_encoder", "tokenizer", "unet", "vae", "scheduler"])
def test_missing_component(pipeline, component):
    shutil.rmtree(pipeline / component)
    assert_refused(pipeline, f"lacks its {component}: there is no {component}/")


def test_components_of_different_pipelines(pipeline):
    shutil.copytree(saved_pipeline("sd2") / "text_encoder", pipeline / "text_encoder", dirs_exist_ok=True)
    assert_refused(pipeline, "give vectors of 48, and a UNet that takes vectors of 32")


@pytest.mark.parametrize(
    ("file", "name", "tensor", "message"),
    [
        (f"unet/{WEIGHTS}", "conv_out.bias", None, "lacks the tensor 'conv_out.bias'"),
        (f"unet/{WEIGHTS}", "class_embedding.weight", torch.ones(2), "does not use: 'class_embedding.weight'"),
        (f"vae/{WEIGHTS}", "quant_conv.bias", torch.ones(7), "'quant_conv.bias' has the shape [7], but config.json"),
        (f"vae/{WEIGHTS}", "encoder.extra", torch.ones(2), "does not use: 'encoder.extra'"),
        ("text_encoder/model.safetensors", "logit_scale", torch.ones(1), "does not use: 'logit_scale'"),
    ],
)
def test_tensor_is_refused(pipeline, file, name, tensor, message):
    tensors = safetensors.torch.load((pipeline / file).read_bytes()) | {name: tensor}
    safetensors.torch.save_file({key: value for key, value in tensors.items() if value is not None}, pipeline / file)
    assert_refused(pipeline, message)


def test_weights_only_as_pickles(pipeline, tmp_path):
    burnish.export(pipeline, tmp_path / "safe", no_check=True)
    for file in list(pipeline.rglob("*.safetensors")):
        stem = "pytorch_model" if file.stem == "model" else file.stem
        torch.save(safetensors.torch.load_file(file), file.with_name(f"{stem}.bin"))
        file.unlink()
    burnish.export(pipeline, tmp_path / "pickled", no_check=True)
    for part in "text_encoder", "unet", "vae_decoder":
        assert files_in(tmp_path / "pickled" / part) == files_in(tmp_path / "safe" / part)


@pytest.mark.parametrize("name", ["v1-5-pruned.safetensors", "v1-5-pruned.ckpt"])
def test_single_file_checkpoint(tmp_path, name):
    (tmp_path / name).write_bytes(b"weights")
    for model in (tmp_path, tmp_path / name):
        assert_refused(model, f"{name}' is a single-file checkpoint")


def test_other_lone_model_and_other_task(pipeline):
    assert_refused(pipeline, "the task 'fill-mask' is not supported for a diffusion model", task="fill-mask")
    edit_json(pipeline / "unet" / "config.json", _class_name="ControlNetModel")
    assert_refused(pipeline / "unet", '"ControlNetModel" is not supported; supported: UNet2DConditionModel, Auto')


OPEN = """
import sys, burnish
try:
    print(burnish.InferenceSession("me/model", part=sys.argv[1], threads=1).get_outputs()[0].name)
except burnish.Error as error:
    print(error)
"""
UNWANTED = [
    "v1-5-pruned.safetensors",
    "v1-5-pruned.ckpt",
    "model.safetensors",
    "safety_checker/config.json",
    "safety_checker/model.safetensors",
    "text_encoder/model.fp16.safetensors",
    "text_encoder/model.onnx",
    "text_encoder/pytorch_model.bin",
    "unet/diffusion_pytorch_model.bin",
    "unet/diffusion_pytorch_model.non_ema.safetensors",
    "unet/model.onnx",
    "vae_1_0/diffusion_pytorch_model.safetensors",
    "vae_decoder/model.onnx",
]


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def hub():
    server = MockHub({})
    yield server
    server.close()


@pytest.fixture
def download(hub, tmp_path):
    """Opens a part of the mock's model, and gives its first output's name, or the error, and the files asked for."""

    def download(part, **settings):
        environment = {
            "PYTHONPATH": str(Path(burnish.__file__).parents[1]),
            "HOME": str(tmp_path / "home"),
            "HF_ENDPOINT": hub.url,
            "HF_HUB_DISABLE_TELEMETRY": "1",
            **{name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ},
            **settings,
        }
        hub.requests.clear()
        done = subprocess.run([sys.executable, "-c", OPEN, part], env=environment, capture_output=True, text=True)
        assert done.stderr == ""
        return done.stdout.strip(), {each.split("/", 5)[5] for each in hub.requests if "/resolve/" in each}

    return download


def test_hub_gives_one_form_of_each_component(hub, download):
    files = files_in(saved_pipeline("sdxl"))
    files["vae/diffusion_pytorch_model.fp16.safetensors"] = files.pop(f"vae/{WEIGHTS}")
    shard = "diffusion_pytorch_model-00001-of-00001.safetensors"
    files[f"unet/{shard}"] = files.pop(f"unet/{WEIGHTS}")
    places = dict.fromkeys(safetensors.torch.load(files[f"unet/{shard}"]), shard)
    files[f"unet/{WEIGHTS}.index.json"] = json.dumps({"weight_map": places}).encode()
    hub.files = files | dict.fromkeys(UNWANTED, b"unwanted")
    assert download("unet") == ("out_sample", files.keys())
    assert download("unet", HF_HUB_OFFLINE="1") == ("out_sample", set())


def test_hub_gives_a_lone_vae(hub, download):
    files = files_in(saved_pipeline("sd1") / "vae")
    hub.files = files | dict.fromkeys(["diffusion_pytorch_model.bin", "sdxl_vae.safetensors"], b"unwanted")
    assert download("vae_decoder") == ("sample", files.keys())


def test_hub_gives_a_pipeline_of_onnx_files(hub, download, tmp_path):
    burnish.export(saved_pipeline("sd1"), tmp_path / "exported", no_check=True)
    files = {name: contents for name, contents in files_in(tmp_path / "exported").items() if name[0] != "."}
    hub.files = files | {"safety_checker/model.onnx": b"unwanted"}
    assert download("vae_decoder") == ("sample", files.keys())


def test_hub_is_asked_for_no_weights_of_a_refused_pipeline(hub, download, pipeline):
    edit_json(pipeline / "unet" / "config.json", dual_cross_attention=True)
    hub.files = files_in(pipeline) | dict.fromkeys(UNWANTED, b"unwanted")
    message, fetched = download("unet")
    assert "dual_cross_attention = true is not supported" in message
    assert all(name.endswith((".json", ".txt")) for name in fetched)


def test_hub_is_asked_for_no_weights_when_some_are_only_pickles(hub, download):
    hub.files = files_in(saved_pipeline("sd1"))
    hub.files["vae/diffusion_flax_model.msgpack"] = hub.files.pop(f"vae/{WEIGHTS}")
    message, fetched = download("unet")
    assert f"has no vae/{WEIGHTS} or vae/diffusion_pytorch_model.bin; other weights cannot be read" in message
    assert all(name.endswith((".json", ".txt")) for name in fetched)
