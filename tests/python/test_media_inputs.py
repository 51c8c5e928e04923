"""Images and audio become what transformers' processors make of them. A model that returns its input shows that."""

import json
import struct

import burnish
import numpy as np
import onnx
import pytest
import soundfile
import transformers
from command_line import call
from media_models import RATE, picture, save_picture, sound
from onnx import helper
from PIL import Image

SQUARE = {"height": 16, "width": 16}
AS_IT_IS = {"image_processor_type": "ViTImageProcessor", "do_resize": False, "do_rescale": False, "do_normalize": False}
RANKS = {"pixel_values": 4, "input_features": 3, "input_values": 2}


class Mirror:
    def __init__(self, folder, name, settings, shape=None):
        self.folder = folder / "mirror"
        self.folder.mkdir()
        self.flag = "image" if name == "pixel_values" else "audio"
        shape = shape or list("abcd")[: RANKS[name]]
        ports = [[helper.make_tensor_value_info(each, onnx.TensorProto.FLOAT, shape)] for each in (name, "seen")]
        graph = helper.make_graph([helper.make_node("Identity", [name], ["seen"])], "mirror", *ports)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), self.folder / "model.onnx")
        (self.folder / "preprocessor_config.json").write_text(json.dumps(settings))

    def __call__(self, *files):
        call("infer", self.folder, output=self.folder / "seen.npz", **{self.flag: files})
        with np.load(self.folder / "seen.npz") as arrays:
            return arrays["seen"]


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("ViT", {}),
        ("ViT", {"size": 18, "image_mean": 0.3, "image_std": 2.0, "resample": 0}),
        ("ViT", {"size": {"height": 11, "width": 30}, "do_normalize": False, "rescale_factor": 0.5}),
        ("ViT", {"size": [12, 19], "do_center_crop": True, "crop_size": 9, "do_rescale": False}),
        ("CLIP", {}),
        ("CLIP", {"size": 21, "crop_size": 16, "resample": 1}),
        ("CLIP", {"size": {"shortest_edge": 13}, "do_center_crop": False}),
        ("Bit", {"size": {"shortest_edge": 19}, "crop_size": SQUARE, "image_mean": [0.1, 0.2, 0.3]}),
        ("Bit", {"do_resize": False, "crop_size": {"height": 34, "width": 36}}),
        ("ConvNext", {}),
        ("ConvNext", {"size": 224, "crop_pct": 0.875}),
        ("ConvNext", {"size": {"shortest_edge": 19}, "crop_pct": 0.95}),
    ],
    ids=str,
)
def test_image_processor(tmp_path, kind, settings):
    is_old = isinstance(settings.get("size"), int)
    key, ending = (
        ("feature_extractor_type", "FeatureExtractor") if is_old else ("image_processor_type", "ImageProcessor")
    )
    mirror = Mirror(tmp_path, "pixel_values", {key: kind + ending, **settings})
    processor = getattr(transformers, f"{kind}ImageProcessorPil").from_pretrained(mirror.folder)
    for size in (41, 29), (30, 77), (33, 33), (5, 4):
        file = save_picture(tmp_path / "picture.png", *size)
        expected = processor(picture(*size), return_tensors="np")["pixel_values"]
        np.testing.assert_array_equal(mirror(file), expected)


def test_images_as_people_save_them(tmp_path):
    mirror = Mirror(tmp_path, "pixel_values", AS_IT_IS)
    image = picture(12, 8)
    grey = image.convert("L")
    clear = image.convert("RGBA")
    clear.paste((9, 9, 9, 0), (0, 0, 4, 4))
    on_white = image.copy()
    on_white.paste("white", (0, 0, 4, 4))
    exif = Image.Exif()
    exif[0x0112] = 6  # The camera was turned.
    for name, saved, options, seen in [
        ("grey.png", grey, {}, grey),
        ("deep.png", Image.fromarray(np.asarray(grey).astype(np.uint16) * 257), {}, grey),
        ("clear.png", clear, {}, on_white),
        ("palette.gif", image.quantize(), {}, image.quantize()),
        ("print.tif", image.convert("CMYK"), {}, image),
        ("写真 é.webp", image, {"lossless": True}, image),
        ("turned.png", image.transpose(Image.ROTATE_90), {"exif": exif}, image),
        ("misnamed.jpg", image, {"format": "BMP"}, image),
    ]:
        saved.save(tmp_path / name, **options)
        np.testing.assert_array_equal(mirror(tmp_path / name)[0].transpose(1, 2, 0), seen.convert("RGB"), name)


def test_a_model_of_one_channel_gets_the_brightness(tmp_path):
    mirror = Mirror(tmp_path, "pixel_values", AS_IT_IS, ["rows", 1, 29, 41])
    np.testing.assert_array_equal(mirror(save_picture(tmp_path / "a.png"))[0, 0], picture(41, 29).convert("L"))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"image_processor_type": "DetrImageProcessor"}, "DetrImageProcessor.* is not supported; supported: Bit, CLIP"),
        ({"image_processor_type": None}, "class is not named"),
        ({"do_resize": True, "size": {"shortest_edge": 9, "longest_edge": 20}}, "shortest_edge alone"),
        ({"do_pad": True}, "do_pad = true is not supported"),
        ({"do_normalize": True, "image_std": [1, 0, 1]}, "other than zero"),
    ],
)
def test_settings_that_are_refused(tmp_path, settings, words):
    with pytest.raises(burnish.Error, match=words):
        Mirror(tmp_path, "pixel_values", {**AS_IT_IS, **settings})(save_picture(tmp_path / "a.png"))


def test_bad_images(tmp_path):
    mirror = Mirror(tmp_path, "pixel_values", {"image_processor_type": "CLIPImageProcessor"})
    whole = save_picture(tmp_path / "a.jpg", 200, 200).read_bytes()
    narrow = save_picture(tmp_path / "a.png", 9000, 1).read_bytes()
    for contents, words in (b"", "empty"), (b"<html>", "not an image"), (whole[:2000], "truncated"), (narrow, "narrow"):
        (tmp_path / "bad.jpg").write_bytes(contents)
        with pytest.raises(burnish.Error, match=f"bad.jpg'.*{words}"):
            mirror(tmp_path / "bad.jpg")
    with pytest.raises(burnish.Error, match=r"absent\.jpg"):
        mirror(tmp_path / "absent.jpg")


@pytest.mark.parametrize(("bins", "count"), [(80, 21011), (80, 150), (128, 30 * RATE - 7), (80, 31 * RATE)])
def test_whisper_features(tmp_path, bins, count):
    extractor = transformers.WhisperFeatureExtractor(feature_size=bins)
    soundfile.write(tmp_path / "a.wav", sound(count), RATE)
    expected = extractor(sound(count), sampling_rate=RATE, return_tensors="np")["input_features"]
    actual = Mirror(tmp_path, "input_features", extractor.to_dict())(tmp_path / "a.wav")
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4, strict=True)


def test_wav2vec2_values(tmp_path):
    extractor = transformers.Wav2Vec2FeatureExtractor()
    clips = {tmp_path / "long.wav": sound(3000), tmp_path / "short.wav": sound(700, 1), tmp_path / "0.wav": np.zeros(9)}
    for file, samples in clips.items():
        soundfile.write(file, samples, RATE)
    expected = extractor(list(clips.values()), sampling_rate=RATE, padding=True, return_attention_mask=True)
    actual = Mirror(tmp_path, "input_values", extractor.to_dict())(*clips)
    np.testing.assert_allclose(actual, expected["input_values"], rtol=0, atol=1e-6)


@pytest.fixture
def hear(tmp_path):
    mirror = Mirror(tmp_path, "input_values", {"do_normalize": False})

    def samples_of(contents):
        (tmp_path / "heard.wav").write_bytes(contents)
        return mirror(tmp_path / "heard.wav")[0]

    return samples_of


def encoded(tmp_path, samples, rate=RATE, **options):
    soundfile.write(tmp_path / "encoded.wav", samples, rate, **options)
    return (tmp_path / "encoded.wav").read_bytes()


def test_audio_in_every_encoding(tmp_path, hear):
    samples = sound(999)
    forms = [("WAV", each) for each in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")]
    forms += [("WAVEX", "PCM_24"), ("WAVEX", "FLOAT"), ("RF64", "PCM_16"), ("FLAC", "PCM_16"), ("AIFF", "PCM_16")]
    for form, subtype in forms:
        for channels in samples, np.stack([samples + 0.125, samples - 0.125], 1):
            contents = encoded(tmp_path, channels, format=form, subtype=subtype)
            np.testing.assert_array_equal(hear(contents), samples, f"{form} {subtype}")
    telephone = encoded(tmp_path, samples, subtype="ULAW")
    np.testing.assert_array_equal(hear(telephone), soundfile.read(tmp_path / "encoded.wav")[0])


def test_wav_headers_as_programs_write_them(tmp_path, hear):
    samples = sound(999)
    plain = encoded(tmp_path, samples)
    start, form, data = plain[:12], plain[12:36], plain[36:]

    def streamed(size):
        return b"RIFF" + struct.pack("<I", size) + b"WAVE" + form + b"data" + struct.pack("<I", size) + data[8:]

    odd = b"LIST\3\0\0\0abc"
    for contents in (
        start + b"JUNK\4\0\0\0\0\0\0\0" + form + odd + b"\0" + data + b"id3 \2\0\0\0ab",
        start + form + odd + data,
        start + data + form,
        *map(streamed, (0, 0x7FFFFFFF, 0xFFFFFFFF)),
    ):
        np.testing.assert_array_equal(hear(contents), samples)


@pytest.mark.parametrize("rate", [8000, 22050, 44100, 48000, 44101])
def test_resampling_keeps_tones_and_drops_what_would_alias(tmp_path, hear, rate):
    def tones(per_second, *frequencies):
        return sum(np.sin(2 * np.pi * each * np.arange(per_second) / per_second) for each in frequencies) / 4

    too_high = [8100] if rate > RATE else []
    heard = hear(encoded(tmp_path, tones(rate, 440, 3500, *too_high), rate, subtype="FLOAT"))
    assert len(heard) == RATE
    np.testing.assert_allclose(heard[200:-200], tones(RATE, 440, 3500)[200:-200], rtol=0, atol=1e-4)


def test_bad_audio(tmp_path, hear):
    plain = encoded(tmp_path, sound(999))
    for contents, words in [
        (b"", "the file is empty"),
        (b"<html>" * 50, "cannot read it"),
        (plain[:500], "truncated: it has 456 of its 1998 bytes"),
        (plain[:30], "no data chunk"),
        (encoded(tmp_path, np.zeros(0)), "no samples"),
        (encoded(tmp_path, np.r_[0, np.nan], subtype="FLOAT"), "not a finite number"),
        (encoded(tmp_path, sound(99), 10), "10 Hz is not supported"),
    ]:
        with pytest.raises(burnish.Error, match=f"heard.wav'.*{words}"):
            hear(contents)
