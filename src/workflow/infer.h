#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "workflow/host/progress.h"
#include "workflow/sessions/session.h"

namespace burnish {

struct InferOptions {
  std::string model;
  SessionOptions session;
  std::vector<std::string> texts;
  /// The second text of each pair: none, or one for each of `texts`.
  std::vector<std::string> pairs;
  std::vector<std::string> images;
  std::vector<std::string> audio;
  /// Each is FILE.npz, NAME=FILE.npy, or a FILE.npy that is named after its input.
  std::vector<std::string> inputs;
  /// An .npz file for the results, if they are wanted in one.
  std::filesystem::path output;
};

struct Inference {
  std::string runtime;
  std::string device;
  std::vector<Placement> placement;
  std::vector<NamedTensor> outputs;
  /// A classifier's most likely label for each row.
  std::vector<std::string> labels;
  /// For each image that was compared with `texts`, the probability of each of them.
  std::vector<std::vector<double>> scores;
  std::vector<std::string> texts;
  /// What a CTC model heard in each file.
  std::vector<std::string> transcripts;
  std::filesystem::path output;
};

/// Runs a model on texts, images, audio or tensors from files.
Inference infer(Host& host, const InferOptions& options, Progress& progress);

}  // namespace burnish
