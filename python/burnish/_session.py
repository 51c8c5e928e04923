"""Running a model on arrays."""

import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral

from burnish import _core
from burnish._commands import PathLike, encoded

Provider = str | tuple[str, Mapping[str, object]]
_CPU_PROVIDER = "CPUExecutionProvider"


class InferenceSession(_core.Session):
    """A model that is ready to run, with the interface of ONNX Runtime's class of this name.

    `model` is a hub id, a checkpoint folder, an .onnx or .burnish file, or a folder that Burnish wrote. Naming a
    `device` asks for Burnish's engine, and naming `providers` for ONNX Runtime.
    """

    def __init__(
        self,
        model: PathLike,
        sess_options: None = None,
        *,
        threads: int | None = None,
        device: str | None = None,
        part: str | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, object]] | None = None,
        revision: str | None = None,
        task: str | None = None,
        adapter: PathLike | None = None,
    ) -> None:
        if sess_options is not None:
            raise _core.Error("sess_options are not supported; pass threads= and providers= instead")
        if isinstance(model, bytes) and b"\0" in model:
            raise _core.Error("model must be a path; burnish.backend.prepare takes the bytes of an ONNX file")
        if threads is not None and not (isinstance(threads, Integral) and 0 <= threads < 2**31):
            raise _core.Error(f"threads must be a whole number, or 0 for one on each core, not {threads!r}")
        chosen = _with_options(providers or [], provider_options)
        super().__init__(
            encoded("model", model),
            int(threads or 0),
            optional_name("device", device),
            optional_name("part", part),
            chosen,
            optional_name("revision", revision),
            optional_name("task", task),
            b"" if adapter is None else encoded("adapter", adapter),
        )
        if self._warning:
            warnings.warn(self._warning, stacklevel=2)


def optional_name(keyword: str, value: object) -> str:
    if value is not None and not isinstance(value, str):
        raise _core.Error(f"{keyword} must be a string, not {value!r}")
    return value or ""


def _with_options(
    providers: Sequence[Provider], options: Sequence[Mapping[str, object]] | None
) -> list[tuple[str, dict[str, str]]]:
    if not isinstance(providers, list | tuple):
        raise _core.Error(f"providers must be a list, such as ['{_CPU_PROVIDER}'], not {providers!r}")
    if options is not None and (not isinstance(options, list | tuple) or len(options) != len(providers)):
        raise _core.Error("provider_options must be a list with a dict for each of the providers")
    result: list[tuple[str, dict[str, str]]] = []
    for provider in providers if options is None else zip(providers, options, strict=True):
        match provider:
            case str(name):
                result.append((name, {}))
            case (str(name), Mapping() as settings):
                result.append((name, {str(key): str(value) for key, value in settings.items()}))
            case _:
                raise _core.Error(f"a provider must be a name, with its options in one dict, not {provider!r}")
    return result
