"""Decoding images and audio. The caller names the file in any error."""

from __future__ import annotations

import os
import warnings
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from burnish._core import Error

Pixels = NDArray[np.uint8]


def read_image(path: bytes) -> Pixels:
    from PIL import Image, ImageOps, UnidentifiedImageError

    try:
        # Pillow warns of damaged metadata and of large pictures, and raises where it cannot go on.
        with Path(os.fsdecode(path)).open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            image = ImageOps.exif_transpose(Image.open(file))
    except UnidentifiedImageError:
        raise Error("it is not an image in a format that pillow reads, such as JPEG, PNG or WebP") from None
    if image.mode.startswith("I"):  # Pillow's own conversion would clip 16 bits to 8.
        image = Image.fromarray((np.asarray(image).clip(0, 0xFFFF) >> 8).astype(np.uint8))
    if image.mode == "F":
        raise Error("its pixels are floating-point numbers, whose range is not known; save it with 8 or 16 bits")
    if image.mode != "RGB" or "transparency" in image.info:  # What shows through is white, as in transformers.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.array(image.convert("RGB"))


def resize_image(pixels: Pixels, height: int, width: int, resample: int) -> Pixels:
    from PIL import Image

    return np.array(Image.fromarray(pixels).resize((width, height), resample))


def read_audio(path: bytes) -> tuple[NDArray[np.float32], int]:
    try:
        import soundfile  # type: ignore[import-untyped]
    except (ImportError, OSError):  # The second is for a package that lacks its library.
        raise Error("it is not plain WAV, and other audio needs soundfile: install Burnish's `audio` extra") from None

    try:
        frames, rate = soundfile.read(path, dtype="float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        cause = error.error_string.rstrip(".")
        raise Error(f"soundfile, which reads WAV, FLAC, Ogg, MP3 and AIFF, cannot read it: {cause}") from None
    return frames, rate
