#pragma once

#include <gtest/gtest.h>

#include <cstdlib>

#include "base/temporary_folder.h"
#include "formats/onnx/writer.h"
#include "runners/ort_runner.h"

namespace burnish {

/// Tests that run ONNX files on BURNISH_ORT_LIBRARY, or else on the ONNX Runtime of CMake's Python environment.
class OnnxRuntimeTest : public testing::Test {
 protected:
  void SetUp() override {
    if (const char* chosen = std::getenv("BURNISH_ORT_LIBRARY")) options_.library = chosen;
    if (options_.library.empty()) GTEST_SKIP() << "the Python environment has no onnxruntime package";
  }

  std::filesystem::path write(const Graph& graph, const OnnxWriteOptions& options = {}) const {
    return write_onnx(graph, folder_.path() / "模型 é.onnx", options).front();
  }
  std::unique_ptr<Runner> open(const Graph& graph) const { return open_onnxruntime(write(graph), options_); }

  TemporaryFolder folder_;
  OrtOptions options_{.library = BURNISH_TEST_ORT_LIBRARY, .threads = 1};
};

}  // namespace burnish
