"""The rows that run an image classifier from the ONNX file that PyTorch exports."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.contenders import Contender, compile_model, save_calls, start_worker
from benchmarks.encoder_models import Encoder
from benchmarks.limits import Cost, Limits
from benchmarks.race import race
from benchmarks.rows import BURNISH, Result
from tools.real_onnx import VIT, real_onnx

GOAL = 1.1
IMAGES_PER_ROUND = 8
SIDE = 224
PATCH = 16


@dataclass(frozen=True)
class ImageSuite:
    name: str
    """In tools.real_onnx."""
    transformer: Encoder | None = None
    """Of a ViT. A convolutional model gets no limit, since Winograd's method needs fewer FLOPs than it counts."""

    @property
    def rows(self) -> list[str]:
        return [f"{self.name}/batch-{batch}" for batch in (1, 8)]

    def measure(self, rows: list[str], scratch: Path) -> Iterator[Result]:
        source = real_onnx(self.name)
        contenders = [Contender(runtime, runtime, source, "logits") for runtime in ("onnxruntime", "openvino")]
        contenders.append(Contender(BURNISH, "burnish", compile_model(source, scratch / "model.burnish"), "logits"))
        images = np.random.RandomState(0).standard_normal((IMAGES_PER_ROUND, 3, SIDE, SIDE)).astype(np.float32)
        limits = Limits(self.transformer.weight_bytes) if self.transformer else None
        with contextlib.ExitStack() as stack:
            workers = {contender.name: stack.enter_context(start_worker(contender)) for contender in contenders}
            for row in rows:
                batch = int(row.rpartition("-")[2])
                feeds = [{"pixel_values": part} for part in np.split(images, IMAGES_PER_ROUND // batch)]
                calls = save_calls(feeds, scratch / str(batch))
                for worker in workers.values():
                    worker.set_calls(calls)
                if limits:
                    limits.measure()
                scores = race(workers)
                if limits:
                    limits.measure()
                yield Result(row, scores, GOAL, bound=limits and limits.bound([self._cost(batch)] * len(calls)))

    def _cost(self, batch: int) -> Cost:
        assert self.transformer
        patches = (SIDE // PATCH) ** 2
        layers = self.transformer.cost([patches + 1] * batch)
        return Cost(layers.flops + 2 * batch * 3 * SIDE**2 * self.transformer.width, layers.bytes_read)


IMAGE_SUITES = [ImageSuite("resnet-50"), ImageSuite("vit", Encoder("vit", VIT, "logits", 12, 768, 12))]
