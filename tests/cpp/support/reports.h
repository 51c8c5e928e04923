#pragma once

#include "workflow/report.h"

namespace burnish {

inline Candidate timed_candidate(const std::string& name, double loss, std::optional<double> latency_ms) {
  const bool lossy = loss > 1e-9;
  return {.name = name,
          .runtime = name.starts_with("engine") ? "burnish" : "onnxruntime",
          .precision = lossy ? "int8" : "fp32",
          .status = Status::kOk,
          .loss = loss,
          .latency_ms = latency_ms,
          .size_bytes = lossy ? 23'000'000 : 90'000'000,
          .method = lossy ? "int8 weights and activations" : ""};
}

/// An embedder, whose last candidate is the best, in mixed precision.
inline Report mixed_report() {
  Candidate rejected = timed_candidate("engine-int4", 0.02, std::nullopt);
  rejected.status = Status::kRejected;
  rejected.reason = "its loss is over the budget";
  Candidate best = timed_candidate("engine-int8", 0.0004, 10);
  best.files = {"model.burnish"};
  best.share_in_precision = 0.875;
  best.kept = {{"layer.5.output", "it is the most sensitive", 0.0021}, {"pooler", "--keep-node names it"}};
  best.meaning.neighbours = {0.962, 120, 119};
  best.profile = {{"QuantizedLinear", 24, 7.5, 0.75}, {"Attention", 6, 2.5, 0.25}};
  return {.command = "optimize",
          .ok = true,
          .model = "some/model",
          .task = "feature-extraction",
          .target = "cpu",
          .output = "out",
          .files = {"model.burnish", "tokenizer.json"},
          .candidates = {timed_candidate("onnx", 0, 40), timed_candidate("engine", 1e-13, 20), rejected, best},
          .baseline = "onnx",
          .best = "engine-int8",
          .inputs = {"input_ids", "attention_mask"},
          .outputs = {{.name = "sentence_embedding", .budget = 0.001}},
          .split = SplitRecord{130, 110, 120}};
}

}  // namespace burnish
