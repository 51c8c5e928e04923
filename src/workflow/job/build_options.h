#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "workflow/calls/output_roles.h"
#include "workflow/samples/samples.h"

namespace burnish {

/// The flags of `optimize`, of which `export` and `compile` take some.
struct BuildOptions {
  std::string model;
  std::filesystem::path output;
  std::string revision;
  std::string task;
  /// A PEFT LoRA adapter to merge in: a folder or a hub id.
  std::string adapter;
  std::string target = "cpu";
  std::string arch;
  std::string precision = "auto";
  /// "blocks", "qdq", "qoperator" or "dynamic". Empty leaves it to Burnish.
  std::string onnx_form;
  /// "minmax", "percentile" or "entropy". Empty leaves it to Burnish.
  std::string calibration;
  bool keep_io_types = true;
  /// These stay in fp32.
  std::vector<std::string> keep_operators;
  std::vector<std::string> keep_nodes;
  DataSource data;
  std::vector<LossLimit> max_loss;
  DimSizes shape;
  DimSizes workload;
  int threads = 0;
  double timeout_seconds = 600;
  /// Of each worker, in bytes. Zero means what is free when it starts.
  int64_t max_memory = 0;
  bool check = true;
  bool skip_padding = false;
  /// The model takes hidden states in place of ids.
  bool encoders_only = false;
};

/// Fails where the flags of precision contradict each other.
void check_precision_flags(const BuildOptions& options);

/// Whether the options name a lossy precision, which is an order.
bool orders_loss(const BuildOptions& options);

}  // namespace burnish
