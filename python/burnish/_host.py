"""What the extension asks of Python; src/workflow/host/host.h describes each function."""

from __future__ import annotations

import io
import json
import os
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from burnish import _core

if TYPE_CHECKING:
    from tokenizers import Encoding

    from burnish._tokenizer import TextCodec


def use_hub_cache(folder: bytes) -> None:
    from burnish._hub import cache_folder

    cache_folder.set(os.fsdecode(folder) or None)


def download_settings(model_id: bytes, revision: bytes) -> bytes:
    from burnish._hub import settings_folder

    return os.fsencode(settings_folder(model_id.decode(), revision.decode(errors="replace") or None))


def download_weights(model_id: bytes, revision: bytes) -> bytes:
    from burnish._hub import weights_folder

    return os.fsencode(weights_folder(model_id.decode(), revision.decode()))


def download_onnx(model_id: bytes, revision: bytes) -> bytes:
    from burnish._hub import onnx_file

    return os.fsencode(onnx_file(model_id.decode(), revision.decode()) or "")


def tokenize(tokenizer_json: bytes, samples: list[tuple[bytes, ...]], settings: _core.TextSettings) -> list[Encoding]:
    from burnish._tokenizer import TextTokenizer

    try:
        texts = [tuple(text.decode() for text in sample) for sample in samples]
    except UnicodeDecodeError as error:
        raise _core.Error(f"the text {error.object[:60]!r} is not UTF-8") from None
    return TextTokenizer(tokenizer_json, settings).encode(texts)


def open_codec(tokenizer_json: bytes) -> TextCodec:
    from burnish._tokenizer import TextCodec

    return TextCodec(tokenizer_json)


def render_template(jinja: bytes, variables: bytes) -> bytes:
    from burnish._chat_template import render

    return render(jinja.decode(), json.loads(variables)).encode()


def encode_image(rgb: bytes, height: int, width: int, extension: str) -> bytes:
    from PIL import Image

    file = io.BytesIO()
    kind = Image.registered_extensions()[extension]
    options = {"quality": 95} if kind in ("JPEG", "WEBP") else {}
    Image.frombytes("RGB", (width, height), rgb).save(file, kind, **options)
    return file.getvalue()


def adapt(function: str, arguments: bytes) -> bytes:
    from burnish import _workflows

    return _workflows.adapt(function, arguments)


def onnxruntime_library() -> bytes:
    """Found without importing the package, which is slow."""
    spec = find_spec("onnxruntime")
    folders = (spec and spec.submodule_search_locations) or []
    libraries = (library for folder in folders for library in Path(folder, "capi").glob("libonnxruntime.so*"))
    return os.fsencode(next(libraries, ""))


def worker_executable() -> bytes:
    return os.fsencode(Path(_core.__file__).parent / "bin" / "burnish")
