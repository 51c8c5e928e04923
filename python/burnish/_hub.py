"""Downloading from the Hugging Face hub."""

import glob
import json
import logging
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import ContextVar, copy_context
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, TypeVar

from huggingface_hub import constants, errors, list_repo_files, snapshot_download
from huggingface_hub.utils.tqdm import tqdm

from burnish import _core

_Result = TypeVar("_Result")

# In place of the hub's own, for this thread's downloads.
cache_folder: ContextVar[str | None] = ContextVar("cache_folder", default=None)

_WEIGHTS = ["model.safetensors", "model.safetensors.index.json", "model-*-of-*.safetensors"]
_PICKLES = ["pytorch_model.bin", "pytorch_model.bin.index.json", "pytorch_model-*-of-*.bin"]
_SETTINGS = [
    "config.json",
    "adapter_config.json",
    "modules.json",
    "config_sentence_transformers.json",
    "sentence_*_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
]
# Other libraries leave these out of their cached copies when they can do without them.
_VOCABULARIES = ["vocab.txt", "vocab.json", "merges.txt", "special_tokens_map.json", "added_tokens.json"]
_SPARES = [
    *_VOCABULARIES,
    "spiece.model",
    "spm.model",
    "tokenizer.model",
    "sentencepiece.bpe.model",
    "source.spm",
    "target.spm",
    "target_vocab.json",
    "normalizer.json",
    "generation_config.json",
    "chat_template.jinja",
    "chat_template.json",
    "additional_chat_templates/*.jinja",
    "preprocessor_config.json",
    "processor_config.json",
]
# The repository's own folder, and those of sentence-transformers' modules, such as 1_Pooling.
_FOLDERS = ["", "[0-9]_*/"]

_PIPELINE_INDEX = "model_index.json"
_DIFFUSERS_STEM = "diffusion_pytorch_model"
# How the weight files of each component of a pipeline are named.
_STEMS = {"text_encoder": "model", "text_encoder_2": "model", "unet": _DIFFUSERS_STEM, "vae": _DIFFUSERS_STEM}
# In the order in which the builders look for them.
_ENDINGS = [
    "safetensors",
    "safetensors.index.json",
    "fp16.safetensors",
    "safetensors.index.fp16.json",
    "safetensors.fp16.index.json",
]
_PICKLE_ENDINGS = [ending.replace("safetensors", "bin") for ending in _ENDINGS]
_ONNX_PARTS = ["text_encoder", "text_encoder_2", "unet", "vae_decoder", "vae_encoder"]
_SEQ2SEQ_PARTS = ["encoder_model", "decoder_model", "decoder_with_past_model"]
_PIPELINE_SETTINGS = [
    _PIPELINE_INDEX,
    "scheduler/scheduler_config.json",
    "feature_extractor/preprocessor_config.json",
    *(f"{component}/config.json" for component in _STEMS),
    *(
        f"{tokenizer}/{name}"
        for tokenizer in ("tokenizer", "tokenizer_2")
        for name in ("tokenizer.json", "tokenizer_config.json", *_VOCABULARIES)
    ),
]

_THREAD = "burnish-hub"
# Asking for a form of weights that a model lacks is no mistake here.
logging.getLogger(snapshot_download.__module__).addFilter(
    lambda record: record.threadName != _THREAD or "No files matched" not in record.getMessage()
)


def settings_folder(model_id: str, revision: str | None) -> Path:
    """The cached folder, with all that building the model needs but its weights."""
    return _download(model_id, revision, _SETTINGS + _PIPELINE_SETTINGS, _SPARES)


def weights_folder(model_id: str, revision: str) -> Path:
    folder = settings_folder(model_id, revision)
    if stems := _diffusers_stems(folder):
        return _download_components(model_id, revision, stems)
    is_adapter = (folder / "adapter_config.json").is_file()
    for names in (["adapter_model.safetensors"], ["adapter_model.bin"]) if is_adapter else (_WEIGHTS, _PICKLES):
        _download(model_id, revision, names, [])
        if any(path for prefix in ("", "0_*/") for name in names for path in folder.glob(prefix + name)):
            break
    else:
        wanted = "adapter_model.safetensors" if is_adapter else "model.safetensors or pytorch_model.bin"
        raise _core.Error(f"the hub's model, or its cached copy, has no {wanted}; other weights cannot be read")
    # Many sentence-transformers models got safetensors for their transformer alone.
    if dense := [each.name for each in folder.glob("[0-9]_Dense") if not (each / _WEIGHTS[0]).exists()]:
        _download(model_id, revision, [f"{name}/{_PICKLES[0]}" for name in dense], [])
    return folder


def onnx_file(model_id: str, revision: str) -> Path | None:
    """The model of a repository that has ONNX files and no weights, with the data files that are named after it.

    For a pipeline or an encoder-decoder it is the folder, with the model of each part.
    """
    names = _file_names(model_id, revision)
    if any(f"{folder}{_DIFFUSERS_STEM}.{ending}" in names for folder in ("", "unet/") for ending in _ENDINGS):
        return None
    if _PIPELINE_INDEX in names:
        files = ["config.json", "model.onnx", "model.onnx?data*", "weights.pb"]
        wanted = [f"{part}/{file}" for part in _ONNX_PARTS for file in files]
        return _download(model_id, revision, wanted, []) if "unet/model.onnx" in names else None
    models = sorted(name for name in names if name.endswith(".onnx"))
    if not models or any(
        fnmatch(name, prefix + each) for name in names for prefix in ("", "0_*/") for each in _WEIGHTS
    ):
        return None
    for place in "", "onnx/":
        if {f"{place}encoder_model.onnx", f"{place}decoder_model.onnx"} <= set(models):
            wanted = [f"{place}{part}.onnx{ending}" for part in _SEQ2SEQ_PARTS for ending in ("", "?data*")]
            return _download(model_id, revision, wanted, [])
    usual = [name for name in ("model.onnx", "onnx/model.onnx") if name in models]
    if not usual and len(models) > 1:
        raise _core.Error(f"the hub's model has several ONNX files, so download one: {', '.join(models[:8])}")
    chosen = (usual or models)[0]
    return _download(model_id, revision, [glob.escape(chosen) + ending for ending in ("", "?data*")], []) / chosen


def _diffusers_stems(folder: Path) -> list[str]:
    """How the path of each component's weights begins. Empty for a model that is not diffusers'."""
    if index := _read_object(folder / _PIPELINE_INDEX):
        return [f"{component}/{stem}" for component, stem in _STEMS.items() if any(index.get(component) or [])]
    config = _read_object(folder / "config.json")
    return [_DIFFUSERS_STEM] if config.get("_class_name") and not config.get("model_type") else []


def _download_components(model_id: str, revision: str, stems: list[str]) -> Path:
    """One form of each. Repositories hold the same weights several times over, in other precisions and formats."""
    names = _file_names(model_id, revision)
    chosen = []
    for stem in stems:
        pickled = stem.replace("/model", "/pytorch_model")
        forms = [f"{stem}.{ending}" for ending in _ENDINGS] + [f"{pickled}.{ending}" for ending in _PICKLE_ENDINGS]
        if not (found := [name for name in forms if name in names]):
            raise _core.Error(
                f"the hub's model, or its cached copy, has no {stem}.safetensors or {pickled}.bin; "
                "other weights cannot be read"
            )
        chosen.append(found[0])
    folder = _download(model_id, revision, chosen, [])
    shards = set()
    for index in (Path(name) for name in chosen if name.endswith(".json")):
        if isinstance(places := _read_object(folder / index).get("weight_map"), dict):
            shards |= {glob.escape(str(index.parent / str(shard))) for shard in places.values()}
    return _download(model_id, revision, sorted(shards), []) if shards else folder


def _read_object(path: Path) -> dict[str, Any]:
    """Empty for a file that is absent or malformed, which building the model reports."""
    with suppress(OSError, ValueError):
        if isinstance(document := json.loads(path.read_bytes()), dict):
            return document
    return {}


def _file_names(model_id: str, revision: str) -> list[str]:
    """Those of the cached copy, when the hub does not answer."""
    with suppress(Exception):
        return _interruptibly(lambda _: list_repo_files(model_id, revision=revision))
    folder = settings_folder(model_id, revision)
    return [str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()]


def _download(model_id: str, revision: str | None, needed: list[str], spare: list[str]) -> Path:
    try:
        return _interruptibly(lambda progress: _fetch(model_id, revision, needed, spare, progress))
    except Exception as error:
        raise _core.Error(_explanation(error, revision)) from error


def _fetch(model_id: str, revision: str | None, needed: list[str], spare: list[str], progress: type[tqdm]) -> Path:
    def fetch(names: list[str], cached_only: bool) -> Path:
        patterns = [prefix + name for prefix in _FOLDERS for name in names]
        return Path(
            snapshot_download(
                model_id,
                revision=revision,
                cache_dir=cache_folder.get(),
                allow_patterns=patterns,
                local_files_only=cached_only,
                tqdm_class=progress,
                library_name="burnish",
                library_version=_core.__version__,
            )
        )

    try:
        return fetch(needed + spare, cached_only=False)
    except errors.LocalEntryNotFoundError as error:
        try:
            return fetch(needed, cached_only=True)
        except errors.LocalEntryNotFoundError:
            raise error from error.__cause__


def _interruptibly(job: Callable[[type[tqdm]], _Result]) -> _Result:
    """Runs the job on another thread, so that this one sees Ctrl-C at once. The job ends at its next progress."""
    abandoned = threading.Event()
    outcome: Future[_Result] = Future()

    class Progress(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            if sys.stderr is None or not sys.stderr.isatty():
                options["disable"] = True
            options.update(delay=0.5, leave=False)  # A model that is already cached shows no bars.
            super().__init__(*args, **options)  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> Any:
            if abandoned.is_set():
                raise KeyboardInterrupt
            return super().update(n)

    def work() -> None:
        try:
            outcome.set_result(job(Progress))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=copy_context().run, args=(work,), name=_THREAD, daemon=True).start()
    try:
        while not wait([outcome], timeout=0.05).done:
            _core.check_interrupt()
    except KeyboardInterrupt:
        abandoned.set()
        wait([outcome], timeout=0.5)  # Long enough to remove its partial files, unless it has stalled.
        raise
    return outcome.result()


def _explanation(error: BaseException, revision: str | None) -> str:
    not_cached = isinstance(error, errors.LocalEntryNotFoundError)
    cause = error.__cause__ if not_cached and error.__cause__ else error
    match cause:
        case errors.GatedRepoError():
            return "the hub's model is gated: ask for access on its page, then log in or set HF_TOKEN"
        case errors.RepositoryNotFoundError():
            return "the hub has no model of that name; for a private one, log in or set HF_TOKEN"
        case errors.RevisionNotFoundError():
            return f"the hub's model has no revision '{revision or constants.DEFAULT_REVISION}'"
        case errors.HFValidationError():
            return "it is not a valid hub id"
        case errors.OfflineModeIsEnabled():
            return "the hub's cache has no complete copy of it, while HF_HUB_OFFLINE forbids downloading"
        case errors.HfHubHTTPError() if cause.response is not None:
            status = cause.response.status_code
            hint = ": it may have no model of that name, or want a valid token" if status in (401, 403, 404) else ""
            return f"the hub at {constants.ENDPOINT} answered with the status {status}{hint}"
    detail = str(cause).strip().partition("\n")[0] or type(cause).__name__
    if not_cached:
        return f"the hub's cache has no complete copy of it, while {constants.ENDPOINT} cannot be reached: {detail}"
    return f"downloading it from the hub failed: {detail}"
