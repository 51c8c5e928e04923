"""The engine's own tests, cross-compiled for 64-bit Arm and run under emulation."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
COMPILER = "aarch64-linux-gnu-g++"
EMULATOR = "qemu-aarch64"
GOOGLETEST = Path("/usr/src/googletest")
CROSS = [
    "-GNinja",
    "-DCMAKE_SYSTEM_NAME=Linux",
    "-DCMAKE_SYSTEM_PROCESSOR=aarch64",
    f"-DCMAKE_CXX_COMPILER={COMPILER}",
    "-DCMAKE_EXE_LINKER_FLAGS=-static",
]


def run(*command):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, done.stdout[-4000:]
    return done.stdout


@pytest.mark.slow
@pytest.mark.skipif(
    not (all(map(shutil.which, [COMPILER, EMULATOR, "cmake", "ninja"])) and GOOGLETEST.is_dir()),
    reason="needs Debian's g++-aarch64-linux-gnu, qemu-user, googletest, cmake and ninja-build",
)
def test_neon_kernels_match_the_evaluator():
    build = ROOT / "build-arm"
    gtest = build / "googletest"
    run("cmake", "-S", GOOGLETEST, "-B", gtest, *CROSS, "-DBUILD_GMOCK=OFF", f"-DCMAKE_INSTALL_PREFIX={gtest / 'root'}")
    run("cmake", "--build", gtest, "--target", "install")
    options = ["-DBURNISH_PYTHON=OFF", "-DBURNISH_TESTS=ON", f"-DPython_EXECUTABLE={sys.executable}"]
    run("cmake", "-S", ROOT, "-B", build, *CROSS, *options, f"-DGTest_DIR={gtest / 'root/lib/cmake/GTest'}")
    run("cmake", "--build", build, "--target", "compiler_test")
    printed = run(EMULATOR, build / "tests/cpp/compiler_test", "--gtest_filter=-*/portable")
    assert "[       OK ] EveryIsa/Kernels.AttentionOfAnySizeWithAnyMask/neon" in printed
    assert "[       OK ] EveryIsa/NarrowKernels.NeverSaturate/neon_dot" in printed
