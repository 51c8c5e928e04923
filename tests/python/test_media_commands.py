"""`infer` on images and audio, and the other commands on such models, with a folder as `--data` and without."""

import burnish
import numpy as np
import pytest
import transformers
from checkpoints import assert_close, save_checkpoint
from command_line import call, run, statuses
from media_models import (
    LABELS,
    RATE,
    answers,
    make_processor,
    make_tokenizer,
    picture,
    save_media_model,
    save_picture,
    save_sound,
    sound,
)

STABLE = {"feat_extract_norm": "layer", "do_stable_layer_norm": True}


def values(document, name):
    return np.array(document["outputs"][name]["values"], np.float32)


@pytest.fixture
def images(tmp_path):
    """Two files, and their pictures."""
    sizes = [(41, 29, 0), (25, 60, 1)]
    return [save_picture(tmp_path / f"{size[2]}.png", *size) for size in sizes], [picture(*size) for size in sizes]


@pytest.mark.parametrize("family", ["ViT", "Dinov2", "ResNet"])
def test_labels_of_images(tmp_path, images, family):
    model = save_media_model(tmp_path / "in", f"{family}ForImageClassification")
    expected = answers(model, make_processor(family.lower())(images[1]))["logits"]
    document = call("infer", tmp_path / "in", image=images[0])
    assert_close(values(document, "logits"), expected)
    assert document["labels"] == [LABELS[index] for index in expected.argmax(-1)]


def test_zero_shot_scores(tmp_path, images):
    model = save_media_model(tmp_path / "in", "CLIPModel")
    burnish.export(tmp_path / "in", tmp_path / "out", no_check=True)
    texts = ["a cat", "two dogs on a mat", "sea"]
    inputs = {**make_processor("clip")(images[1]), **make_tokenizer(tmp_path, "clip")(texts, padding=True)}
    exponentials = np.exp(answers(model, inputs)["logits_per_image"])
    expected = exponentials / exponentials.sum(-1, keepdims=True)
    for folder in "in", "out":
        document = call("infer", tmp_path / folder, image=images[0], text=texts)
        assert_close(np.float32(document["scores"]), expected)
        assert document["labels"] == [texts[index] for index in expected.argmax(-1)]
    printed = run("infer", tmp_path / "in", "--image", images[0][0], *(f"--text={text}" for text in texts)).stdout
    assert f"{expected[0, 1]:.1%}  two dogs on a mat\n" in printed
    for flags, words in ({"image": images[0]}, "give --text too"), ({"text": texts}, "give --image too"):
        with pytest.raises(burnish.Error, match=words):
            call("infer", tmp_path / "in", **flags)


@pytest.mark.parametrize("settings", [{}, {"do_lower_case": True, "word_delimiter_token": "E", "pad_token": "T"}])
def test_each_clip_is_heard_alone(tmp_path, settings):
    model = save_media_model(tmp_path, "Wav2Vec2ForCTC", layer_norm_eps=1e-6)
    tokenizer = make_tokenizer(tmp_path, "wav2vec2", **settings)
    tokenizer.save_pretrained(tmp_path)
    counts = [9000, 20000]
    document = call("infer", tmp_path, audio=[save_sound(tmp_path / f"{count}.wav", count) for count in counts])
    for row, count in enumerate(counts):
        [expected] = answers(model, make_processor("wav2vec2")([sound(count)], sampling_rate=RATE))["logits"]
        assert_close(values(document, "logits")[row, : len(expected)], expected)
        assert not values(document, "logits")[row, len(expected) :].any()
        assert document["transcripts"][row] == tokenizer.decode(expected.argmax(-1)) != ""


def test_labels_of_audio_need_no_python(tmp_path):
    model = save_media_model(tmp_path, "Wav2Vec2ForSequenceClassification", **STABLE)
    logits = answers(model, make_processor("wav2vec2")([sound(5000)], sampling_rate=RATE))["logits"]
    printed = run("infer", tmp_path, "--audio", save_sound(tmp_path / "a.wav", 5000), plain=True).stdout
    assert f"labels: {LABELS[logits.argmax()]}\n" in printed


def test_input_of_the_wrong_kind(tmp_path, images):
    save_media_model(tmp_path / "vit", "ViTModel")
    save_media_model(tmp_path / "wave", "Wav2Vec2Model")
    save_checkpoint(tmp_path / "bert")
    short = save_sound(tmp_path / "sounds/short.wav", 100)
    for command, model, flags, words in [
        ("infer", "vit", {"audio": short}, "does not take audio; its inputs are: pixel_values"),
        ("infer", "vit", {"image": images[0], "text": "a"}, "no --text"),
        ("infer", "bert", {"image": images[0]}, "does not take images"),
        ("infer", "wave", {"audio": short}, "short.wav'.*too short"),
        ("bench", "vit", {"data": short.parent}, "holds no images"),
        ("bench", "vit", {"data": tmp_path, "column": "a"}, "--column is for a table"),
        ("bench", "bert", {"data": tmp_path}, "is a folder, which is for images or audio"),
    ]:
        with pytest.raises(burnish.Error, match=words):
            call(command, tmp_path / model, **flags)
    (tmp_path / "vit/preprocessor_config.json").unlink()
    with pytest.raises(burnish.Error, match=r"has no preprocessor_config\.json"):
        call("infer", tmp_path / "vit", image=images[0])


@pytest.mark.parametrize(
    ("name", "settings", "workload"),
    [
        ("ViTForImageClassification", {}, {}),
        ("Dinov2Model", {}, {"height": 20, "width": 20}),
        ("ResNetForImageClassification", {}, {"height": 36, "width": 36}),
        ("CLIPModel", {}, {"text_batch_size": 1, "sequence_length": 30}),
        ("Wav2Vec2ForCTC", {}, {"sequence_length": 5 * RATE}),
        ("Wav2Vec2ForSequenceClassification", STABLE, {"sequence_length": 5 * RATE}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_optimize_with_no_data(tmp_path, name, settings, workload):
    save_media_model(tmp_path / "in", name, **settings)
    report = burnish.optimize(tmp_path / "in", tmp_path / "out")
    assert report["ok"]
    assert set(statuses(report)) == {"ok"}
    assert report["workload"]["sizes"] == {"batch_size": 1, **workload}
    assert burnish.verify(tmp_path / "out")["ok"]


def save_albums(folder):
    for index in range(36):
        subject = ["cat", "Dog", "sea_bird"][index % 3]
        save_picture(folder / subject / f"{index}.{['png', 'JPG'][index % 2]}", 30 + index, 40, index)
    for stray in "cat/._0.png", "cat/Thumbs.db", "notes.txt", ".thumbnails/a.png":
        (folder / stray).parent.mkdir(exist_ok=True)
        (folder / stray).write_text("Not a picture.")
    (folder / "cat/again").symlink_to(folder)
    return folder


@pytest.mark.parametrize("name", ["ViTForImageClassification", "CLIPModel"])
def test_a_folder_of_images_judges_a_precision(tmp_path, name):
    save_media_model(tmp_path / "in", name)
    report = burnish.optimize(
        tmp_path / "in", tmp_path / "out", data=save_albums(tmp_path / "albums"), precision="int8"
    )
    assert report["check"]["samples_from"] == "36 images in 'albums'"
    [best] = [candidate for candidate in report["candidates"] if candidate["name"] == report["best"]]
    assert best["precision"] == "int8"
    assert best["meaning"]["accuracy"]["of"] == 12


def test_a_damaged_file_stops_the_work(tmp_path):
    save_media_model(tmp_path / "in", "ViTModel")
    (save_albums(tmp_path / "albums") / "cat/3.JPG").write_text("Not a picture.")
    with pytest.raises(burnish.Error, match=r"cat/3\.JPG': it is not an image"):
        burnish.optimize(tmp_path / "in", tmp_path / "out", data=tmp_path / "albums")
    assert not (tmp_path / "out").exists()


def test_a_folder_of_clips_of_any_length(tmp_path):
    save_media_model(tmp_path / "in", "Wav2Vec2ForCTC")
    for index in range(300):
        save_sound(tmp_path / f"clips/{index:03}.{['wav', 'flac'][index % 2]}", 1000 + 10 * (index % 3), index)
    report = burnish.optimize(tmp_path / "in", tmp_path / "out", data=tmp_path / "clips", precision="int8")
    assert report["ok"]
    assert report["check"]["samples_from"] == "256 of the 300 audio files in 'clips'"
    assert report["workload"]["sizes"] == {"batch_size": 1, "sequence_length": 1010}
    [result] = call("bench", tmp_path / "out", data=tmp_path / "clips", workload="batch_size=4")["results"]
    assert result["workload"] == {"batch_size": 4, "sequence_length": 1020}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "auto_class", "output"),
    [
        ("microsoft/resnet-50", "AutoModelForImageClassification", "logits"),
        ("google/vit-base-patch16-224", "AutoModelForImageClassification", "logits"),
        ("facebook/dinov2-small", "AutoModel", "last_hidden_state"),
        ("facebook/wav2vec2-base-960h", "AutoModelForCTC", "logits"),
    ],
)
def test_real_checkpoint(tmp_path, name, auto_class, output):
    if "wav2vec2" in name:
        flags = {"audio": save_sound(tmp_path / "a.wav", 2 * RATE)}
        inputs = transformers.AutoFeatureExtractor.from_pretrained(name)([sound(2 * RATE)], sampling_rate=RATE)
    else:
        flags = {"image": save_picture(tmp_path / "a.png", 640, 427)}
        inputs = transformers.AutoImageProcessor.from_pretrained(name, backend="pil")([picture(640, 427)])
    expected = answers(getattr(transformers, auto_class).from_pretrained(name), inputs)[output]
    assert burnish.export(name, tmp_path / "out")["ok"]
    assert_close(values(call("infer", name, **flags), output), expected)
    assert_close(values(call("infer", tmp_path / "out", provider="cpu", **flags), output), expected)
