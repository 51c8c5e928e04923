"""Compiling for GPUs that are not here, and the C++ tests of kernels that take minutes."""

import json
import os
import struct
import subprocess

import burnish
import pytest
from checkpoints import assert_close, padded_inputs, save_checkpoint
from command_line import document, refusal, statuses

from tools.environments import ROOT
from tools.gpu_compilers import library_folders

ARCHITECTURES = ["sm_80", "sm_90", "gfx90a", "gfx942", "gfx1100", "gfx1150"]
DRIVERS = {"cuda": "libcuda.so.1", "hip": "libamdhip64.so"}


@pytest.fixture
def compilers(monkeypatch):
    monkeypatch.setenv("BURNISH_GPU_LIBRARIES", os.pathsep.join(map(str, library_folders())))


def hints_of(file):
    contents = file.read_bytes()
    offset, size = struct.unpack("<qq", contents[-32:-16])
    return json.loads(contents[offset : offset + size]).get("hints")


def run_slow_tests(names):
    command = [ROOT / "build/tests/cpp/gpu_test", f"--gtest_filter={names}", "--gtest_brief=1"]
    result = subprocess.run(command, env={**os.environ, "BURNISH_TEST_SLOW": "1"}, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "[  PASSED  ] 0 tests" not in result.stdout


@pytest.mark.parametrize("device", DRIVERS)
def test_a_missing_driver_is_named(tmp_path, device):
    [health] = [each for each in document("doctor", plain=True)["devices"] if each["device"] == device]
    if "was not found" not in (health["problem"] or ""):
        pytest.skip(f"{DRIVERS[device]} is installed")
    save_checkpoint(tmp_path / "bert")
    assert DRIVERS[device] in refusal("bench", tmp_path / "bert", "--device", device, plain=True)
    message = refusal("compile", tmp_path / "bert", "-o", tmp_path / "out", "--device", device, plain=True)
    assert DRIVERS[device] in message
    assert "name its GPU, as in --arch" in message


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"arch": "sm_90"}, "--arch is for the devices cuda and hip"),
        ({"device": "hip", "arch": "sm_90"}, "is an NVIDIA architecture"),
        ({"device": "cuda", "arch": "sm_90", "precision": "int8"}, "fp32 or fp16"),
        ({"device": "opencl:99", "tune": True}, "--tune needs the device"),
        ({"device": "cuda:x"}, "no device 'cuda:x'"),
    ],
)
def test_refusals(tmp_path, flags, words):
    with pytest.raises(burnish.Error, match=words):
        burnish.compile(tmp_path / "absent", tmp_path / "out", **flags)


@pytest.mark.slow
# sm_75 has no kernel with matrix instructions, so it takes the plain form.
@pytest.mark.parametrize(("device", "arch"), [("cuda:99", "sm_90"), ("cuda:99", "sm_75"), ("hip:99", "gfx90a")])
def test_bert_compiles_with_no_gpu_and_cannot_go_stale(tmp_path, compilers, device, arch):
    model = save_checkpoint(tmp_path / "bert")
    file = tmp_path / "out/model.burnish"

    def compile_kernels(*flags):
        arguments = ("-o", file.parent, "--device", device, "--arch", arch, "--emit", "library", *flags)
        report = document("compile", tmp_path / "bert", *arguments)
        assert (statuses(report), report["target"], report["arch"]) == (["unverified"], device, arch)
        code = hints_of(file)["code"]
        assert all(name.startswith(f"{arch}/") for name in code)
        assert {file.read_bytes()[place["offset"] :][:4] for place in code.values()} == {b"\x7fELF"}
        return code

    first = compile_kernels("--encoders-only", "--precision", "fp16")
    second = compile_kernels()
    assert len(first.keys() & second.keys()) == 1, "only the mask's kernel is the same in both"

    with pytest.raises(burnish.Error, match=r"is not here: .* also runs on the device cpu"):
        burnish.InferenceSession(file)
    inputs = padded_inputs(model.config)
    [result] = burnish.InferenceSession(file, device="cpu").run(None, inputs)
    assert_close(result, burnish.InferenceSession(tmp_path / "bert").run(None, inputs)[0])
    burnish.compile(file, tmp_path / "cpu.burnish")
    assert hints_of(tmp_path / "cpu.burnish") is None

    damaged = bytearray(file.read_bytes())
    damaged[next(iter(second.values()))["offset"] + 99] ^= 1
    file.write_bytes(damaged)
    with pytest.raises(burnish.Error, match=r"the kernel .* does not match its checksum"):
        burnish.InferenceSession(file, device="cpu")


@pytest.mark.slow
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_every_kernel_compiles_with_no_spill(compilers, arch):
    run_slow_tests(f"*Compilers*/{arch}")


@pytest.mark.slow
@pytest.mark.parametrize("names", ["*MatrixModels*", "*RandomGraphs*"])
def test_at_full_length(names):
    run_slow_tests(names)
