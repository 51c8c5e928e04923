#pragma once

// Choosing the file and the runtime for a MODEL.
#include <memory>
#include <string>
#include <vector>

#include "runners/ort_runner.h"
#include "workflow/sources/source.h"

namespace burnish {

struct SessionOptions {
  std::string revision;
  std::string task;
  /// A PEFT LoRA adapter to merge into a checkpoint: a folder or a hub id.
  std::string adapter;
  std::string part;
  /// Naming a device asks for the engine, and naming providers for ONNX Runtime. With neither, the model chooses.
  std::string device;
  std::vector<OrtProvider> providers;
  int threads = 0;
  bool profiling = false;
};

struct Session {
  Source source;
  std::unique_ptr<Runner> runner;
  /// Holds a graph's ONNX form while it is profiled, for which ONNX Runtime loads it again.
  std::unique_ptr<TemporaryFolder> scratch;
  /// Why it, or some of it, is not on the runtime or the device that such a model usually gets; else empty.
  std::string warning;
};

/// As `locate_model`, but of a folder's files it takes those for the runtime that `options` ask for.
Source locate_for(Host& host, const std::string& model, const SessionOptions& options);

/// Any MODEL, ready to run in this process. A checkpoint or an ONNX file is compiled as it loads.
Session open_session(Host& host, const std::string& model, const SessionOptions& options = {});
Session open_session(Host& host, const Source& source, const SessionOptions& options);

/// On ONNX Runtime, as plain ONNX, where `options` name providers; else on the engine.
Session open_graph(Host& host, const Graph& graph, const SessionOptions& options);

}  // namespace burnish
