"""burnish.h through ctypes."""

import ctypes
from ctypes import POINTER, byref, c_char_p, c_double, c_int32, c_int64, c_size_t, c_uint64, c_void_p

import numpy as np

BAD_ARGUMENT, BAD_MODEL, BAD_INPUT, NO_DEVICE, FAILED = range(1, 6)
TYPES = {1: np.float32, 6: np.int32, 7: np.int64, 9: np.bool_}
OnToken = ctypes.CFUNCTYPE(ctypes.c_int, c_int64, c_void_p)


class Tensor(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("type", c_int32),
        ("rank", c_int32),
        ("shape", POINTER(c_int64)),
        ("data", c_void_p),
    ]


class Options(ctypes.Structure):
    _fields_ = [("size", c_size_t), ("device", c_char_p), ("part", c_char_p), ("threads", c_int32)]


class Generation(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("max_new_tokens", c_int64),
        ("temperature", c_double),
        ("top_k", c_int64),
        ("top_p", c_double),
        ("seed", c_uint64),
        ("on_token", OnToken),
        ("user", c_void_p),
    ]


class StatusError(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


def tensor_of(name, array):
    [number] = [number for number, dtype in TYPES.items() if dtype == array.dtype]
    return Tensor(name.encode(), number, array.ndim, (c_int64 * array.ndim)(*array.shape), array.ctypes.data)


class Library:
    def __init__(self, path):
        self.functions = ctypes.CDLL(str(path))
        self.functions.burnish_last_error.restype = c_char_p

    def call(self, name, *arguments):
        if status := getattr(self.functions, f"burnish_{name}")(*arguments):
            raise StatusError(status, self.functions.burnish_last_error().decode())

    def open(self, path, size=None, **options):
        model = c_void_p()
        self.call("open", bytes(path), byref(Options(size or ctypes.sizeof(Options), **options)), byref(model))
        return model

    def ports(self, model, which):
        tensors = POINTER(Tensor)()
        count = getattr(self.functions, f"burnish_{which}")(model, byref(tensors))
        return {each.name.decode(): (TYPES[each.type], each.shape[: each.rank]) for each in tensors[:count]}

    def context(self, model):
        context = c_void_p()
        self.call("create_context", model, byref(context))
        return context

    def run(self, context, inputs, *names):
        """`inputs` are arrays by name, or Tensors."""
        given = [tensor_of(*each) for each in inputs.items()] if isinstance(inputs, dict) else inputs
        outputs = (Tensor * len(names))(*(Tensor(name.encode()) for name in names))
        self.call("run", context, (Tensor * len(given))(*given), c_size_t(len(given)), outputs, c_size_t(len(names)))
        arrays = [np.empty(each.shape[: each.rank], TYPES[each.type]) for each in outputs]
        for array, output in zip(arrays, outputs, strict=True):
            ctypes.memmove(array.ctypes.data, output.data, array.nbytes)
        return arrays

    def generate(self, context, prompt, **options):
        tokens, count = POINTER(c_int64)(), c_size_t()
        settings = byref(Generation(ctypes.sizeof(Generation), **options))
        ids = (c_int64 * len(prompt))(*prompt)
        self.call("generate", context, ids, c_size_t(len(prompt)), settings, byref(tokens), byref(count))
        return tokens[: count.value]
