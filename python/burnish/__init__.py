"""The fastest version of a neural network that still gives the right answers."""

from importlib import import_module
from typing import TYPE_CHECKING

from burnish._chat import Chat
from burnish._commands import compile, doctor, export, generate, inspect, optimize, run, verify
from burnish._core import Error, __version__
from burnish._session import InferenceSession

__all__ = [
    "Chat",
    "Classifier",
    "Embedder",
    "Error",
    "InferenceSession",
    "__version__",
    "compile",
    "doctor",
    "export",
    "generate",
    "inspect",
    "optimize",
    "run",
    "verify",
]

if TYPE_CHECKING:
    from burnish import backend as backend
    from burnish._classifier import Classifier
    from burnish._embedder import Embedder
else:

    def __getattr__(name):
        # These import NumPy and tokenizers, which would slow down every command.
        if name in ("Classifier", "Embedder"):
            return getattr(import_module(f"burnish._{name.lower()}"), name)
        if name == "backend":  # It needs the onnx package, so it is left out of __all__.
            return import_module("burnish.backend")
        raise AttributeError(f"module 'burnish' has no attribute {name!r}")

    def __dir__():
        return __all__
