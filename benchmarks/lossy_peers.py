"""The peers' lossy settings for an encoder, and their losses on held-out text. Files and answers are cached."""

import hashlib
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.contenders import Contender, FreshStart, save_calls
from benchmarks.encoder_inference import fp32_peers
from benchmarks.encoder_models import Encoder
from benchmarks.loss import Judge, Loss
from benchmarks.machine import FEATURES, HAS_BF16, HAS_BYTE_DOT_PRODUCT
from benchmarks.passages import read_passages
from benchmarks.peer_files import EXPORTED, OPTIMIZED, optimized_with_matmuls, package_versions, peer_folder
from benchmarks.processes import run_command
from benchmarks.runtimes import Feeds
from tools.cache import cache_folder
from tools.environments import python_of

# The default is the faster, and the other the more accurate.
BLOCK_SIZES = (128, 32)


class HeldOutText:
    """Measures the loss of any contender against ONNX Runtime on the fp32 export."""

    def __init__(self, encoder: Encoder, scratch: Path) -> None:
        calls = read_passages(peer_folder(encoder), encoder.takes_pairs).held_out
        self._files = save_calls(calls, scratch / "held-out")
        self._digest = _digest_of_calls(calls)
        baseline = fp32_peers(encoder)[0]
        self.judge = Judge(encoder.loss_kind, calls, self._cached_answers(baseline))

    def loss_of(self, contender: Contender) -> Loss:
        answers = self._answers if contender.runtime == "burnish" else self._cached_answers
        return self.judge.held_out_loss(answers(contender))

    def _answers(self, contender: Contender) -> list[np.ndarray]:
        reader = FreshStart(contender, self._files)
        reader.run()
        return reader.answers()

    def _cached_answers(self, peer: Contender) -> list[np.ndarray]:
        # A peer's kernels, and so its rounding, depend on the CPU. Its file's path tells how that was made.
        key = _digest(str(peer.model), peer.settings, package_versions(peer.runtime), sorted(FEATURES), self._digest)
        path = cache_folder("peers/answers") / f"{key}.npz"
        if not path.exists():
            partial = path.with_suffix(".partial.npz")
            np.savez(partial, *self._answers(peer))
            partial.rename(path)
        with np.load(path) as arrays:
            return list(arrays.values())


def lossy_peers(encoder: Encoder) -> list[Contender]:
    """ONNX Runtime's start from its optimizer's file, whose fusions quantizing would prevent."""
    folder = peer_folder(encoder)
    output = encoder.output
    with_matmuls = optimized_with_matmuls(encoder)
    seven_bits = not HAS_BYTE_DOT_PRODUCT

    def on_onnxruntime(name: str, quantizer: str, source: Path, **keywords: object) -> Contender:
        file = _quantized("onnxruntime", quantizer, source, "model.onnx", keywords)
        return Contender(f"onnxruntime, {name}", "onnxruntime", file, output)

    def on_openvino(name: str, quantizer: str, **keywords: object) -> Contender:
        file = _quantized("openvino", quantizer, folder / EXPORTED, "model.xml", {"output": output, **keywords})
        return Contender(f"openvino, {name}", "openvino", file, output, {"precision": "bf16" if HAS_BF16 else "f32"})

    peers = [
        on_onnxruntime("dynamic", "dynamic_int8", folder / OPTIMIZED, seven_bits=seven_bits),
        *(on_onnxruntime(f"blocks {size}", "int8_blocks", with_matmuls, block_size=size) for size in BLOCK_SIZES),
        on_openvino("static int8", "static_int8", calibration=str(_calibration(encoder)), seven_bits=seven_bits),
        on_openvino("int8 weights", "int8_weights"),
    ]
    if seven_bits:
        # Slower, but it keeps all eight bits and cannot saturate.
        peers.append(on_onnxruntime("unsigned", "dynamic_int8", folder / OPTIMIZED, seven_bits=False, unsigned=True))
    if HAS_BF16:
        peers.append(Contender("openvino, bf16", "openvino", folder / EXPORTED, output, {"precision": "bf16"}))
    return peers


def _quantized(environment: str, quantizer: str, source: Path, name: str, keywords: dict[str, object]) -> Path:
    key = _digest(str(source), keywords, package_versions(environment))
    folder = cache_folder("peers/quantized") / f"{source.parent.name}-{quantizer}-{key}"
    if not folder.exists():
        print(f"Quantizing for the peers, into {folder}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            partial = Path(scratch) / "files"
            partial.mkdir()
            arguments = json.dumps({"source": str(source), "target": str(partial / name), **keywords})
            run_command([python_of(environment), "-m", "benchmarks.quantizers", quantizer, arguments])
            partial.rename(folder)
    return folder / name


def _calibration(encoder: Encoder) -> Path:
    calls = read_passages(peer_folder(encoder), encoder.takes_pairs).calibration
    folder = cache_folder("peers/calibration") / _digest_of_calls(calls)
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            partial = Path(scratch) / "calls"
            save_calls(calls, partial)
            partial.rename(folder)
    return folder


def _digest_of_calls(calls: list[Feeds]) -> str:
    return _digest([{name: array.tolist() for name, array in feeds.items()} for feeds in calls])


def _digest(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:12]
