"""Olive's own configs, from 2023 on, with small models and data in place of theirs."""

import json
import shutil
from pathlib import Path

import burnish
import numpy as np
import onnx
import pytest
import torch
from checkpoints import assert_close
from command_line import document
from media_models import save_media_model
from pipelines import load_pipeline, saved_pipeline
from small_onnx import normal, on_onnxruntime
from workflows import (
    SHARED_CONFIGS,
    best,
    classifier,
    decoder,
    logits_of,
    loss,
    operators,
    ports,
    read,
    rows,
    save_rows,
    warned,
)

pytestmark = pytest.mark.skipif(not SHARED_CONFIGS.is_dir(), reason=f"there are no configs in {SHARED_CONFIGS}")

IMAGES = """
import torch
from olive.data.registry import Registry

@Registry.register_pre_process()
def dataset_pre_process(output_data, **kwargs):
    random = torch.Generator().manual_seed(0)
    return [({"pixel_values": torch.randn(3, SIDE, SIDE, generator=random)}, row["label"]) for row in output_data]

@Registry.register_post_process()
def dataset_post_process(output):
    return output.argmax(axis=1)
"""


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shared(name):
    return read(SHARED_CONFIGS / f"{name}.json")


def without_goals_on_time(config):
    """A model this small takes no measurable time."""
    for metric in config["evaluators"]["common_evaluator"]["metrics"]:
        for figure in metric["sub_types"] if metric["type"] == "latency" else []:
            figure.pop("goal", None)
    return config


def succeed(config, model, status="ok"):
    report = burnish.run(config, model=model, threads=1)
    assert report["ok"], report["reason"]
    assert best(report)["status"] == status
    assert all(step["checked"] for step in best(report)["steps"] if step["type"] != "SelectiveMixedPrecision")
    return report


@pytest.mark.parametrize("file", sorted(SHARED_CONFIGS.glob("*.json")), ids=lambda file: file.stem)
def test_each_parses_and_a_dry_run_touches_nothing(file, tmp_path, cache):
    report = document("run", "--config", file, "--dry-run", env={"HF_HUB_OFFLINE": "1"})
    assert [step["name"] for step in report["plan"][0]["steps"]] == list(read(file)["passes"])
    assert all("script" in obstacle or "input model" in obstacle for obstacle in report["obstacles"])
    assert not [*tmp_path.iterdir(), *cache.iterdir()]


def labelled_pairs():
    folder, model = classifier()
    labels = logits_of(model, folder, rows()).argmax(axis=1).tolist()
    return str(
        save_rows(Path("pairs.jsonl"), [row | {"label": label} for row, label in zip(rows(), labels, strict=True)])
    )


def test_bert_of_2023():
    config = without_goals_on_time(shared("2023_bert_ptq_cpu"))
    config["input_model"]["config"]["hf_config"]["dataset"] |= {"data_name": labelled_pairs(), "subset": None}
    report = succeed(config, classifier()[0])
    assert [each["accelerator"] for each in report["candidates"]] == ["cpu-cpu"] * 3 + ["cpu-openvino"] * 3
    assert best(report)["metrics"]["accuracy-accuracy"] >= 0.95
    for name in (
        "cpu-cpu_footprints.json",
        "cpu-cpu_pareto_frontier_footprints.json",
        "cpu-cpu_input_model_metrics.json",
        "run_history_cpu-openvino.txt",
    ):
        assert Path("models/bert_ptq_cpu", name).is_file()


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("2024_bert_ptq_cpu_flat", "models/bert_ptq_cpu/cpu-cpu/output_model/model.onnx"),
        ("2026_bert_ptq_cpu", "models/ptq_cpu/model.onnx"),
    ],
)
def test_bert_of_later_years(name, model):
    config = without_goals_on_time(shared(name))
    config["data_configs"][0]["load_dataset_config"] = {"data_name": "json", "data_files": labelled_pairs()}
    report = succeed(config, classifier()[0])
    assert report["model_path"] == str(Path(model).absolute())
    assert best(report)["precision"] == "int8"
    assert best(report)["input_metrics"]["accuracy-f1"] == 1


@pytest.mark.parametrize("present", [False, True])
def test_bert_with_pass_flows_for_cuda(mock_runtime, present):
    config = shared("2024_bert_pass_flows_cuda")
    config["input_model"]["config"]["hf_config"]["dataset"] |= {"data_name": labelled_pairs(), "subset": None}
    mock_runtime(*["cuda"] * present)
    report = succeed(
        without_goals_on_time(config) if present else config, classifier()[0], "ok" if present else "unverified"
    )
    assert [each["precision"] for each in report["candidates"]] == ["fp16", "fp32"]
    assert ("latency-avg" in best(report)["metrics"]) == present
    assert warned(report, "latency is not measured", "goal is not checked") != present


def test_resnet_of_2023_through_pytorch():
    torch.manual_seed(0)
    network = torch.nn.Sequential(
        torch.nn.Conv2d(3, 8, 3),
        torch.nn.ReLU(),
        torch.nn.Conv2d(8, 8, 3),
        torch.nn.AdaptiveAvgPool2d(1),
        torch.nn.Flatten(),
        torch.nn.Linear(8, 10),
    )
    Path("models").mkdir()
    torch.save(network, "models/resnet_trained_for_cifar10.pt")
    Path("data").mkdir()
    images = torch.randn(32, 3, 32, 32)
    torch.save((images, network(images).argmax(1)), "data/set.pt")
    Path("user_script.py").write_text("""
import torch
from olive.constants import Framework
from olive.model import OliveModel

def create_dataloader(data_dir, batch_size, *args, **kwargs):
    return torch.utils.data.DataLoader(torch.utils.data.TensorDataset(*torch.load(f"{data_dir}/set.pt")), batch_size)

class Reader:
    def __init__(self, batches):
        self.batches = iter(batches)

    def get_next(self):
        return next(({"input": images.numpy()} for images, _ in self.batches), None)

def resnet_calibration_reader(data_dir, batch_size=16, *args, **kwargs):
    return Reader(create_dataloader(data_dir, batch_size))

def eval_accuracy(model: OliveModel, data_dir, batch_size, device, execution_providers):
    assert model.framework == Framework.ONNX
    session = model.prepare_session(inference_settings=None, device=device, execution_providers=execution_providers)
    [name] = model.get_io_config()["input_names"]
    batches = create_dataloader(data_dir, batch_size)
    right = [session.run(None, {name: x.numpy()})[0].argmax(1) == y.numpy() for x, y in batches]
    return sum(each.sum() for each in right) / 32
""")
    config = without_goals_on_time(shared("2023_resnet_ptq_cpu"))
    config["engine"]["search_strategy"]["max_iter"] = 3
    report = succeed(config, None)
    assert best(report)["input_metrics"]["accuracy-accuracy_custom"] == 1
    assert ports(report["model_path"])["input"][1] == ["batch_size", 3, 32, 32]
    assert (
        loss(on_onnxruntime(report["model_path"], {"input": images.numpy()})[0], network(images).detach().numpy())
        < 1e-3
    )


def with_small_images(config, side):
    Path("imagenet.py").write_text(f"SIDE = {side}\n{IMAGES}")
    labels = save_rows(Path("labels.jsonl"), [{"label": index % 3} for index in range(20)])
    config["data_configs"][0]["load_dataset_config"] |= {"data_name": "json", "data_files": str(labels)}
    config["input_model"]["io_config"]["input_shapes"] = [[1, 3, side, side]]
    return config


def test_vit_with_sixteen_bit_activations():
    model = save_media_model(Path("vit"), "ViTForImageClassification")
    report = succeed(with_small_images(shared("2025_vit_qdq_cpu"), 20), "vit")
    file = onnx.load(report["model_path"])
    assert file.graph.name == "vit-base-patch16-224"
    assert onnx.TensorProto.UINT16 in {each.data_type for each in file.graph.initializer}
    assert not {"Attention", "BiasGelu"} & set(operators(report["model_path"]))
    image = normal(1, 3, 20, 20)
    assert (
        loss(
            on_onnxruntime(report["model_path"], {"pixel_values": image})[0],
            model(torch.from_numpy(image)).logits.detach().numpy(),
        )
        < 1e-3
    )


def test_resnet_with_a_sequential_search():
    save_media_model(Path("resnet"), "ResNetForImageClassification")
    report = succeed(with_small_images(shared("2026_resnet50_cpu"), 36), "resnet")
    # Eight static points, and four dynamic ones that have no format.
    assert [each["status"] for each in report["candidates"]] == ["ok"] * 12


def test_clip_for_a_provider_that_burnish_has_no_table_for():
    save_media_model(Path("clip"), "CLIPModel")
    Path("user_script.py").write_text("""
import torch
from olive.data.registry import Registry

@Registry.register_dataset()
def clip_dataset(model_name, dataset_name, start, length):
    ids = torch.arange(70).reshape(10, 7) % 50
    texts = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
    return [(texts | {"pixel_values": torch.full((1, 3, 20, 20), i / 3)}, torch.tensor([i])) for i in range(3)]

@Registry.register_post_process()
def clip_post_process(output):
    return output["logits_per_image"].argmax(axis=-1)
""")
    config = shared("2026_clip_b32_fp32")
    config["input_model"]["io_config"]["input_shapes"] = [[10, 7], [1, 3, 20, 20], [10, 7]]
    report = succeed(config, "clip", "unverified")
    assert [shape for _, shape in ports(report["model_path"]).values()][:4] == [
        [10, 7],
        [1, 3, 20, 20],
        [10, 7],
        [1, 10],
    ]
    assert {each.domain for each in onnx.load(report["model_path"]).graph.node} == {""}
    assert list(best(report)["metrics"]) == ["accuracy-accuracy"]


@pytest.mark.parametrize("name", ["2026_qwen3_0.6b_cpu_int4", "2026_qwen3_embedding_0.6b_cpu_int4"])
def test_qwen3_in_int4(name):
    shutil.copytree(decoder("qwen3")[0], "qwen3")
    if "embedding" in name:
        modules = [
            {"idx": 0, "name": "0", "path": "", "type": "sentence_transformers.models.Transformer"},
            {"idx": 1, "name": "1", "path": "1_Pooling", "type": "sentence_transformers.models.Pooling"},
        ]
        Path("qwen3/modules.json").write_text(json.dumps(modules))
        Path("qwen3/1_Pooling").mkdir()
        Path("qwen3/1_Pooling/config.json").write_text(
            json.dumps(
                {
                    "word_embedding_dimension": read(Path("qwen3/config.json"))["hidden_size"],
                    "pooling_mode_lasttoken": True,
                    "pooling_mode_mean_tokens": False,
                }
            )
        )
    report = succeed(shared(name), "qwen3")
    assert operators(report["model_path"])["MatMulNBits"] == 15
    assert ("hidden_states" in ports(report["model_path"])) == ("embedding" in name)
    assert not warned(report, "TieWordEmbeddings")
    assert "genai_config.json" in report["files"]
    assert "footprint.json" not in report["files"]
    assert len(burnish.InferenceSession(report["output"]).generate([5, 6, 7], max_new_tokens=2)) == 2


def test_whisper_in_int8():
    from seq2seq import save_seq2seq

    save_seq2seq(Path("whisper"), "whisper")
    report = succeed(shared("2026_whisper_tiny_cpu_int8"), "whisper")
    assert best(report)["precision"] == "int8"
    assert all(
        operators(Path(report["output"], name))["MatMulNBits"]
        for name in best(report)["files"]
        if name.endswith(".onnx")
    )


def test_dolly_is_converted_fused_and_merged_for_directml():
    report = succeed(shared("2023_dolly_v2_optimum"), decoder("gpt_neox")[0], "unverified")
    assert operators(report["model_path"])["If"] == 1
    assert best(report)["precision"] == "fp16"
    nodes = read(Path("footprints/dolly_v2_gpu-dml_footprints.json")).values()
    assert [each["from_pass"] for each in nodes] == [
        None,
        "OptimumConversion",
        "OrtTransformersOptimization",
        "OptimumMerging",
    ]


@pytest.mark.parametrize("provider", ["Dml", "ROCM"])
def test_stable_diffusions_four_files_share_a_folder_as_its_script_expects(provider):
    source = saved_pipeline("sd1")
    pipeline = load_pipeline(source)
    models = {}
    for part in ("text_encoder", "unet", "vae_encoder", "vae_decoder"):
        config = shared(f"2023_sd_config_{part}")
        config["engine"]["execution_providers"] = [f"{provider}ExecutionProvider"]
        report = succeed(config, source, "unverified")
        assert warned(report, "group_norm_channels_last", "corrected") == (provider == "ROCM")
    for part in ("text_encoder", "unet", "vae_encoder", "vae_decoder"):
        nodes = {
            each["from_pass"]: each["model_config"]["config"]
            for each in read(Path(f"footprints/{part}_gpu-{provider.lower()}_footprints.json")).values()
        }
        assert set(nodes["OnnxConversion"]) == {
            "model_path",
            "onnx_file_name",
            "inference_settings",
            "use_ort_extensions",
            "model_attributes",
        }
        models[part] = [nodes[name]["model_path"] for name in ("OnnxConversion", "OrtTransformersOptimization")]
        assert burnish.inspect(models[part][1], target=provider)["ok"]

    plain, optimized = models["unet"]
    layouts = {
        own.i
        for each in onnx.load(optimized).graph.node
        if each.op_type == "GroupNorm"
        for own in each.attribute
        if own.name == "channels_last"
    }
    assert layouts - {1} == ({0} if provider == "Dml" else set())
    assert {dtype for dtype, _ in ports(optimized).values()} == {np.dtype(np.float16)}
    assert Path(plain).with_name("weights.pb").is_file()
    feeds = {
        "sample": normal(2, 4, 8, 8),
        "timestep": np.array([900, 30], np.float32),
        "encoder_hidden_states": normal(2, 5, pipeline.unet.config.cross_attention_dim),
    }
    with torch.no_grad():
        assert_close(
            on_onnxruntime(plain, feeds)[0], pipeline.unet(*map(torch.from_numpy, feeds.values())).sample.numpy()
        )
        image = normal(1, 3, 16, 16)
        latents = pipeline.vae.encode(torch.from_numpy(image)).latent_dist
    [drawn] = on_onnxruntime(models["vae_encoder"][0], {"sample": np.tile(image, (200, 1, 1, 1))})
    standard = (drawn - latents.mean.numpy()) / latents.std.numpy()
    assert abs(standard.mean()) < 0.05
    assert abs(standard.std() - 1) < 0.05
    assert ports(models["text_encoder"][0])["input_ids"] == (np.int32, ["batch", "sequence"])
