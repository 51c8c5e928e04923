"""The files that peers run: Optimum's export, and what their own tools make of it. Made once and cached."""

import hashlib
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.encoder_models import Encoder
from benchmarks.processes import run_command
from tools.cache import cache_folder
from tools.environments import python_of

EXPORTED = "model.onnx"
OPTIMIZED = "optimized.onnx"


def optimum_export_command(encoder: Encoder, source: str | Path, folder: Path) -> list[str | Path]:
    library = "sentence_transformers" if encoder.output == "sentence_embedding" else "transformers"
    return optimum_export_command_for(source, encoder.task, library, folder)


def optimum_export_command_for(source: str | Path, task: str, library: str, folder: Path) -> list[str | Path]:
    program = python_of("optimum").with_name("optimum-cli")
    return [program, "export", "onnx", "--model", source, "--task", task, "--library-name", library, folder]


def made_once(name: str, make: Callable[[Path], object]) -> Path:
    """The folder that `make` creates, which is kept for as long as the exporter's packages are the same."""
    folder = cache_folder("peers") / _tool_versions() / name.replace("/", "--")
    if folder.exists():
        return folder
    print(f"Exporting {name} for the peers, into {folder}", file=sys.stderr)
    folder.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        partial = Path(scratch) / "export"
        make(partial)
        partial.rename(folder)
    return folder


def peer_folder(encoder: Encoder) -> Path:
    """A folder with EXPORTED, OPTIMIZED, and the model's config and tokenizer."""

    def export(folder: Path) -> None:
        run_command(optimum_export_command(encoder, encoder.hub_id, folder))
        _optimize(encoder, folder / EXPORTED, folder / OPTIMIZED)

    return made_once(encoder.hub_id, export)


def optimized_with_matmuls(encoder: Encoder) -> Path:
    """As OPTIMIZED, but attention's weights are in MatMul nodes, and not inside a fused operator."""
    path = peer_folder(encoder) / "optimized-matmuls.onnx"
    if not path.exists():
        partial = path.with_suffix(".partial.onnx")
        _optimize(encoder, path.with_name(EXPORTED), partial, "--use_multi_head_attention")
        partial.rename(path)
    return path


def _optimize(encoder: Encoder, source: Path, target: Path, *flags: str) -> None:
    optimizer = [str(python_of("optimum")), "-m", "onnxruntime.transformers.optimizer", "--model_type=bert"]
    shape = [f"--num_heads={encoder.heads}", f"--hidden_size={encoder.width}"]
    run_command([*optimizer, *shape, *flags, "--input", source, "--output", target])


def package_versions(environment: str) -> list[str]:
    return sorted(path.name for path in python_of(environment).parents[1].glob("lib/*/site-packages/*.dist-info"))


def _tool_versions() -> str:
    packages = package_versions("optimum")
    tools = [name for name in packages if name.startswith(("onnx", "optimum", "sentence", "torch", "transformers"))]
    return hashlib.sha256(" ".join(tools).encode()).hexdigest()[:12]
