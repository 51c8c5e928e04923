"""The peers on a GPU. Each is a call from arrays on the host to an array on the host, in its fastest known setting."""

from collections.abc import Callable
from pathlib import Path

import burnish
import numpy as np
import onnxruntime
import torch
import transformers
from onnxruntime.transformers import optimizer

Feeds = dict[str, np.ndarray]
Call = Callable[[], np.ndarray]
OUTPUT = "last_hidden_state"
PROVIDER = "CUDAExecutionProvider"


def load_model(checkpoint: Path, dtype: torch.dtype) -> Callable[..., torch.Tensor]:
    model = transformers.BertModel.from_pretrained(checkpoint, add_pooling_layer=False).to("cuda", dtype).eval()
    return lambda **inputs: model(**inputs)[OUTPUT].float()


def pinned_output(feeds: Feeds, width: int) -> torch.Tensor:
    return torch.empty(*feeds["input_ids"].shape, width, pin_memory=True)


def on_pytorch(model: Callable[..., torch.Tensor], feeds: Feeds, width: int) -> Call:
    output = pinned_output(feeds, width)

    @torch.inference_mode()
    def call() -> np.ndarray:
        inputs = {name: torch.from_numpy(array).cuda(non_blocking=True) for name, array in feeds.items()}
        output.copy_(model(**inputs), non_blocking=True)
        torch.cuda.synchronize()
        return output.numpy()

    return call


def write_onnx_files(checkpoint: Path, folder: Path, heads: int, width: int) -> dict[str, Path]:
    """In fp16: as ONNX Runtime's own optimizer fuses the plain export, and as Burnish does for that provider."""
    burnish.export(checkpoint, folder / "plain", no_check=True)
    fused = optimizer.optimize_model(str(folder / "plain/model.onnx"), "bert", heads, width, opt_level=0, use_gpu=True)
    fused.convert_float_to_float16(keep_io_types=True)
    fused.save_model_to_file(str(folder / "fused.onnx"))
    burnish.optimize(checkpoint, folder / "ours", target="cuda", precision="fp16", no_check=True)
    return {"its optimizer": folder / "fused.onnx", "our file": folder / "ours/model.onnx"}


def on_onnxruntime(file: Path, feeds: Feeds, width: int, replays: bool) -> Call:
    """With buffers bound on the device, and with `replays` as a CUDA graph."""
    if PROVIDER not in onnxruntime.get_available_providers():
        raise RuntimeError(f"onnxruntime {onnxruntime.__version__} has no {PROVIDER}")
    stream = torch.cuda.Stream()
    options = {"enable_cuda_graph": str(int(replays)), "user_compute_stream": str(stream.cuda_stream)}
    session = onnxruntime.InferenceSession(file, providers=[(PROVIDER, options)])
    if session.get_providers()[0] != PROVIDER:
        raise RuntimeError(f"{PROVIDER} does not start")
    inputs = {name: torch.from_numpy(array).cuda() for name, array in feeds.items()}
    output = pinned_output(feeds, width)
    result = torch.empty_like(output, device="cuda")
    binding = session.io_binding()
    for name, tensor in inputs.items():
        binding.bind_input(name, "cuda", 0, np.int64, tensor.shape, tensor.data_ptr())
    binding.bind_output(OUTPUT, "cuda", 0, np.float32, result.shape, result.data_ptr())

    def call() -> np.ndarray:
        with torch.cuda.stream(stream):
            for name, tensor in inputs.items():
                tensor.copy_(torch.from_numpy(feeds[name]), non_blocking=True)
            session.run_with_iobinding(binding)
            output.copy_(result, non_blocking=True)
        stream.synchronize()
        return output.numpy()

    return call
