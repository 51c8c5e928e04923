"""ONNX files that other tools wrote, for tests and benchmarks. Each is downloaded or exported once, and cached.

`python -m tools.real_onnx NAME...` prints their paths.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from tools.cache import cache_folder
from tools.environments import python_of

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
BERT = "google-bert/bert-base-uncased"
RESNET = "microsoft/resnet-50"
VIT = "google/vit-base-patch16-224"
PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"

DOWNLOADS = {
    "xenova-minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "xenova-minilm-quantized": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "piper": ("rhasspy/piper-voices", PIPER_VOICE),
}


def _by_optimum(hub_id: str, library: str) -> Callable[[Path], None]:
    def export(folder: Path) -> None:
        command: list[str | Path] = [python_of("optimum").with_name("optimum-cli"), "export", "onnx", "--model", hub_id]
        options = ["--task", "feature-extraction", "--library-name", library]
        subprocess.run([*command, *options, folder], check=True, stdout=sys.stderr)

    return export


def _by_pytorch(hub_id: str, *, dynamo: bool) -> Callable[[Path], None]:
    def export(folder: Path) -> None:
        import torch
        from transformers import AutoModelForImageClassification

        class Logits(torch.nn.Module):
            def __init__(self) -> None:
                super().__init__()
                self.model = AutoModelForImageClassification.from_pretrained(hub_id)

            def forward(self, pixel_values: torch.Tensor) -> torch.Tensor:
                return self.model(pixel_values=pixel_values).logits

        folder.mkdir()
        batch = {"dynamic_shapes": ({0: "batch"},)} if dynamo else {"dynamic_axes": {"pixel_values": {0: "batch"}}}
        names = {"input_names": ["pixel_values"], "output_names": ["logits"]}
        example = (torch.zeros(2, 3, 224, 224),)
        torch.onnx.export(
            Logits().eval(), example, folder / "model.onnx", dynamo=dynamo, verbose=False, **names, **batch
        )

    return export


EXPORTS = {
    "optimum-minilm": _by_optimum(MINILM, "sentence_transformers"),
    "optimum-bert": _by_optimum(BERT, "transformers"),
    "resnet-50": _by_pytorch(RESNET, dynamo=True),
    "resnet-50-traced": _by_pytorch(RESNET, dynamo=False),
    "vit": _by_pytorch(VIT, dynamo=True),
    "vit-traced": _by_pytorch(VIT, dynamo=False),
}


def real_onnx(name: str) -> Path:
    if name in DOWNLOADS:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(*DOWNLOADS[name]))
    folder = cache_folder("onnx") / name
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            partial = Path(scratch) / "export"
            EXPORTS[name](partial)
            partial.rename(folder)
    return folder / "model.onnx"


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        print(real_onnx(argument))
