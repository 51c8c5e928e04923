"""The files that llama.cpp and onnxruntime-genai make of a decoder's checkpoint, with their own tools."""

import ctypes
import sys
from pathlib import Path

from benchmarks.contenders import Contender
from benchmarks.generators import import_llama_cpp
from benchmarks.llama_cpp_build import CONVERTER, llama_cpp_folder
from benchmarks.peer_files import made_once
from benchmarks.processes import run_command
from tools.environments import ROOT, python_of

GGUF_TYPES = {"int8": "Q8_0", "int4": "Q4_0"}


def language_peers(name: str, checkpoint: Path, precision: str) -> list[Contender]:
    gguf = _gguf_files(name, checkpoint) / f"{GGUF_TYPES[precision]}.gguf"
    peers = [
        Contender(label, "llama-cpp", gguf, "tokens", {"folder": str(llama_cpp_folder()), "flash_attention": flash})
        for label, flash in (("llama.cpp", "DISABLED"), ("llama.cpp, flash", "ENABLED"))
    ]
    return [
        *peers,
        Contender("onnxruntime-genai", "onnxruntime-genai", _genai_folder(name, checkpoint, precision), "tokens"),
    ]


def _gguf_files(name: str, checkpoint: Path) -> Path:
    def convert(folder: Path) -> None:
        folder.mkdir()
        python, built, whole = python_of("llama-cpp"), llama_cpp_folder(), folder / "whole.gguf"
        run_command([python, built / CONVERTER, checkpoint, "--outtype", "bf16", "--outfile", whole])
        run_command([python, "-m", "benchmarks.language_peers", built, whole], {"PYTHONPATH": str(ROOT)})
        whole.unlink()

    return made_once(f"{name}-gguf", convert)


def _genai_folder(name: str, checkpoint: Path, precision: str) -> Path:
    def build(folder: Path) -> None:
        builder = [python_of("onnxruntime-genai"), "-m", "onnxruntime_genai.models.builder", "-e", "cpu"]
        places = ["-i", checkpoint, "-o", folder, "-c", folder.with_name("scratch")]
        run_command([*builder, *places, "-p", precision, "--extra_options", "prune_lm_head=true", "hf_token=false"])

    return made_once(f"{name}-genai-{precision}", build)


def _quantize(built: str, whole: str) -> None:
    """As llama-quantize does."""
    llama = import_llama_cpp(built)
    for kind in GGUF_TYPES.values():
        settings = llama.llama_model_quantize_default_params()
        settings.ftype = getattr(llama, f"LLAMA_FTYPE_MOSTLY_{kind}")
        target = Path(whole).with_name(f"{kind}.gguf")
        if llama.llama_model_quantize(whole.encode(), bytes(target), ctypes.byref(settings)):
            sys.exit(f"could not write {target}")


if __name__ == "__main__":
    _quantize(*sys.argv[1:])
