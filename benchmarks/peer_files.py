"""The files that peers run: Optimum's export, and what their own tools make of it. Made once and cached."""

import hashlib
import sys
import tempfile
from pathlib import Path

from benchmarks.encoder_models import Encoder
from benchmarks.processes import run_command
from tools.cache import cache_folder
from tools.environments import python_of

EXPORTED = "model.onnx"
OPTIMIZED = "optimized.onnx"


def optimum_export_command(encoder: Encoder, source: str | Path, folder: Path) -> list[str | Path]:
    library = "sentence_transformers" if encoder.output == "sentence_embedding" else "transformers"
    program = python_of("optimum").with_name("optimum-cli")
    return [program, "export", "onnx", "--model", source, "--task", encoder.task, "--library-name", library, folder]


def peer_folder(encoder: Encoder) -> Path:
    """A folder with EXPORTED, OPTIMIZED, and the model's config and tokenizer."""
    folder = cache_folder("peers") / _tool_versions() / encoder.hub_id.replace("/", "--")
    if folder.exists():
        return folder
    print(f"Exporting {encoder.hub_id} for the peers, into {folder}", file=sys.stderr)
    folder.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        partial = Path(scratch) / "export"
        run_command(optimum_export_command(encoder, encoder.hub_id, partial))
        optimizer = [str(python_of("optimum")), "-m", "onnxruntime.transformers.optimizer", "--model_type=bert"]
        shape = [f"--num_heads={encoder.heads}", f"--hidden_size={encoder.width}"]
        run_command([*optimizer, *shape, "--input", partial / EXPORTED, "--output", partial / OPTIMIZED])
        partial.rename(folder)
    return folder


def _tool_versions() -> str:
    packages = sorted(path.name for path in python_of("optimum").parents[1].glob("lib/*/site-packages/*.dist-info"))
    tools = [name for name in packages if name.startswith(("onnx", "optimum", "sentence", "torch", "transformers"))]
    return hashlib.sha256(" ".join(tools).encode()).hexdigest()[:12]
